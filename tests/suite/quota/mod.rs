//! `#[quota]` and its plain call.

mod amounts;
mod crowds;
mod endings;
mod protocol;
mod sharing;
mod transactions;
mod windows;

use idem_runtime::Quota;

use crate::rig::*;

/// The quota that most tests take from.
fn prizes(limit: impl TryInto<i128>) -> Quota {
    Idem::current().unwrap().quota("prizes", limit)
}

/// Takes one of two [`prizes`].
#[quota(name = "prizes", limit = 2)]
async fn win(effect: &Effect) -> Ran {
    effect.run().await
}

/// The same, as the call [`pay`].
#[idempotent(name = "pay", key = "{order}", final_err = Fail::if_final, unsure_err = Fail::is_unsure)]
#[quota(name = "prizes", limit = 2)]
async fn win_once(effect: &Effect, order: u64) -> Ran {
    effect.run().await
}

/// Takes one of the user's two `turns`, and one of three [`prizes`].
#[quota(name = "prizes", limit = 3)]
#[quota(name = "turns", key = "{user}", limit = 2)]
async fn win_as(effect: &Effect, user: u64) -> Ran {
    effect.run().await
}

async fn prizes_used() -> u64 {
    prizes(0).left().await.unwrap().used
}

async fn turns_used(user: u64) -> u64 {
    Idem::current().unwrap().quota("turns", 2).key(key!("{user}")).left().await.unwrap().used
}

/// Takes from `quota` for a body that succeeds.
async fn take(quota: &Quota) -> Result<(), Error> {
    quota.clone().run(|| async { Ok(()) }).await
}

/// Whether `quota` has room for its cost, which is then spent.
async fn grants(quota: &Quota) -> bool {
    take(quota).await.inspect_err(|error| assert_eq!(error.kind(), QuotaExceeded)).is_ok()
}

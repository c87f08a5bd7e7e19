//! The operations that most tests call. Those named `pay` share their records, and differ in one option each.

use std::pin::pin;

use futures_util::FutureExt;
use idem_runtime::{CallId, Failure, Key, Plan, RecordHandle};

use super::{Call, Effect, Error, Idem, Ran, idempotent, key};

#[idempotent(name = "pay", key = "{order}")]
pub async fn pay(effect: &Effect, order: u64) -> Ran {
    effect.run().await
}

#[idempotent(name = "pay", key = "{order}", wait = 0)]
pub async fn pay_without_waiting(effect: &Effect, order: u64) -> Ran {
    effect.run().await
}

#[idempotent(name = "pay", key = "{order}", on_interrupt = "rerun")]
pub async fn pay_or_rerun(effect: &Effect, order: u64) -> Ran {
    effect.run().await
}

#[idempotent(name = "pay", key = "{order}", detach)]
pub async fn pay_detached(effect: &Effect, order: u64) -> Ran {
    effect.run().await
}

/// The same call as [`pay`], for a test to add options to.
pub fn payment(order: u64) -> Plan {
    Idem::current().unwrap().call("pay", key!("{order}")).compare(&Effect::new())
}

/// The record of [`pay`].
pub fn payment_record(order: u64) -> RecordHandle {
    Idem::current().unwrap().record("pay", key!("{order}"))
}

/// A status, as an endpoint would send it.
pub async fn json_of(record: &RecordHandle) -> String {
    serde_json::to_string(&record.status().await.unwrap()).unwrap()
}

pub async fn pay_by(plan: Plan, effect: &Effect) -> Ran {
    Ok(plan.run(|| effect.run()).await?.value)
}

/// The whole error with which idem refuses `plan`.
pub async fn refusal(plan: Plan, effect: &Effect) -> Error {
    match plan.try_run(|| effect.run()).await {
        Err(Failure::Refused(error)) => error,
        other => panic!("the call was not refused: {other:?}"),
    }
}

#[idempotent(key = "{token}", ttl = 30, strategy = "token")]
pub async fn submit(effect: &Effect, token: &str) -> Ran {
    effect.run().await
}

pub async fn issue() -> String {
    Idem::current().unwrap().issue_token(()).await.unwrap().into()
}

/// The result of a call on the memory store, which needs no executor when nothing waits.
pub fn immediately<F: Future>(call: F) -> F::Output {
    pin!(call).now_or_never().expect("the call waits for something")
}

/// The id that a body on the memory store sees.
pub fn id_of(idem: &Idem, name: &'static str, key: Key) -> CallId {
    let body = || async { Ok::<_, Error>(Call::current().unwrap().id()) };
    immediately(idem.call(name, key).run(body)).unwrap().value
}

pub fn payment_id(order: u64) -> CallId {
    id_of(&Idem::memory(), "pay", key!("{order}"))
}

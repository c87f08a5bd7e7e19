//! The operations that most tests call.

use std::fmt::Debug;

use idem_runtime::Failure;
use serde::{Deserialize, Serialize};

use super::*;

/// A number that is different in each run of a body, so that a replay can be told from a second run.
pub type Ran = Result<i64, Fail>;

/// An application's error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fail {
    Busy,
    Declined,
    Database,
    #[serde(skip)]
    Refused(idem_runtime::ErrorKind),
}

impl From<Error> for Fail {
    fn from(error: Error) -> Self {
        println!("refused: {error}");
        Self::Refused(error.kind())
    }
}

impl From<sqlx::Error> for Fail {
    fn from(error: sqlx::Error) -> Self {
        println!("the body's statement failed: {error}");
        Self::Database
    }
}

impl Fail {
    #[expect(clippy::trivially_copy_pass_by_ref, reason = "`final_err` passes a reference")]
    pub fn if_final(&self) -> Option<Self> {
        (*self == Self::Declined).then_some(*self)
    }
}

/// The thing that must not happen twice: a row in `effects`.
pub async fn effect(db: &mut impl Db, item: i64) -> Ran {
    db.run(format!("INSERT INTO effects VALUES ({item})")).await?;
    Ok(fastrand::i64(..))
}

/// Has its effect, and then fails.
pub async fn failing(db: &mut impl Db, fail: Fail) -> Ran {
    effect(db, 0).await?;
    Err(fail)
}

#[idempotent(name = "place", key = "{item}", strategy = "unique", db = db, wait = PATIENCE)]
pub async fn place(db: &mut impl Db, item: i64) -> Ran {
    effect(db, item).await
}

/// Holds the row of `order`.
#[idempotent(name = "touch", key = "{item}", strategy = "pessimistic", db = db, row = orders(id = C::int(order)), wait = PATIENCE)]
pub async fn touch<C: Db>(db: &mut C, item: i64, order: i64) -> Ran {
    effect(db, item).await
}

/// The same call as [`place`], for a test to give options and a body to.
pub fn placing<DB: sql::Database>(item: i64) -> sql::Plan<DB> {
    sql::unique("place", key!("{item}")).wait(PATIENCE)
}

/// The same call as [`touch`].
pub fn touching<C: Db>(item: i64, order: i64) -> sql::Plan<C::Engine> {
    guarded(item, Row::of("orders").matching("id", &C::int(order)).locked()).compare(&order)
}

pub fn guarded<DB: sql::Database>(item: i64, guard: sql::Guard<DB>) -> sql::Plan<DB> {
    sql::guarded("touch", key!("{item}"), guard).wait(PATIENCE)
}

/// Runs `plan` with an effect for its body.
pub async fn make<C: Db>(db: &mut C, plan: sql::Plan<C::Engine>) -> Ran {
    Ok(plan.run(db, async |db| effect(db, 0).await).await?.value)
}

/// The whole error with which idem refuses `plan`.
pub async fn refusal<C: Db>(db: &mut C, plan: sql::Plan<C::Engine>) -> Error {
    refused(plan.try_run(db, async |db| effect(db, 0).await).await)
}

pub fn refused(result: Result<impl Debug, Failure<Fail>>) -> Error {
    match result {
        Err(Failure::Refused(error)) => error,
        other => panic!("the call was not refused: {other:?}"),
    }
}

/// Checks that all callers got one and the same success.
#[track_caller]
pub fn assert_all_alike(results: &[Ran]) {
    assert!(results.iter().all(|result| result.is_ok() && *result == results[0]), "{results:?}");
}

/// Checks an error's kind, whether it is retryable, and a part of its message.
#[track_caller]
pub fn assert_error(error: &Error, kind: idem_runtime::ErrorKind, is_retryable: bool, words: &str) {
    assert_eq!((error.kind(), error.is_retryable()), (kind, is_retryable), "{error}");
    assert!(error.to_string().contains(words), "{error}");
}

/// Drives `plan` until its body has had its effect, and drops it there.
pub async fn drop_midway<C: Db>(db: &mut C, plan: sql::Plan<C::Engine>) {
    let (reach, reached) = tokio::sync::oneshot::channel();
    let call = plan.run(db, async |db| {
        reach.send(effect(db, 0).await).unwrap();
        std::future::pending::<Ran>().await
    });
    tokio::select! {
        result = call => panic!("the call ended: {result:?}"),
        Ok(effect) = reached => assert!(effect.is_ok()),
    }
}

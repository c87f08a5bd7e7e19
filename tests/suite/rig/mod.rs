//! What the tests stand on: the stores, an effect to count, and the operations that most of them call.
//!
//! A test that needs a store is an `async fn(&Backend)`, and one of the macros below says where it runs. A runtime
//! on that store is in scope, with a store of its own for each test.

mod backend;
mod effect;
mod journal;
mod operations;
mod process;

use std::sync::LazyLock;
pub use std::time::Duration;
use std::time::UNIX_EPOCH;

pub use backend::{Backend, Node};
pub use effect::Fail::{Busy, Declined, LostReply, Refused, Throttled};
pub use effect::{Effect, Fail, Ran};
pub use idem_runtime::ErrorKind::*;
pub use idem_runtime::store::Step;
pub use idem_runtime::testing::Fault;
pub use idem_runtime::{Call, Decision, Error, Idem, Status, idempotent, key, observed, quota, retryable};
pub use operations::*;
pub use process::{Worker, alone};
pub use tokio::join;
pub use tokio::time::{Instant, advance, sleep, timeout};

/// Runs a test on each store that processes can share. This is the list: a store is a constructor of [`Backend`].
macro_rules! on_shared_stores {
    ($test:ident $(, $also:ident)?) => {
        mod $test {
            $(on_store!($test, $also);)?
            on_store!($test, redis, ignore = "needs Redis");
            on_store!($test, sqlite);
            on_store!($test, postgres, ignore = "needs PostgreSQL");
            on_store!($test, mysql, ignore = "needs MariaDB");
        }
    };
}

/// Runs a test on the memory store and on each shared one, in real time.
macro_rules! on_every_store {
    ($test:ident) => {
        on_shared_stores!($test, memory);
    };
}

macro_rules! on_store {
    ($test:ident, $store:ident $(, $attribute:meta)?) => {
        #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
        $(#[$attribute])?
        async fn $store() {
            let backend = $crate::rig::Backend::$store().await;
            let test = backend.run(Box::pin(super::$test(&backend)));
            tokio::time::timeout($crate::rig::PATIENCE, test).await.expect("the test hangs");
        }
    };
}

/// Runs a test on the memory store, in time that passes only when every task waits for it.
macro_rules! in_paused_time {
    ($test:ident) => {
        mod $test {
            #[tokio::test(start_paused = true)]
            async fn paused() {
                let backend = $crate::rig::Backend::paused();
                backend.run(Box::pin(super::$test(&backend))).await;
            }
        }
    };
}

/// Longer than anything takes on a loaded machine.
pub const PATIENCE: Duration = Duration::from_mins(2);

/// The UTC offset at which the tests start at noon, so that no day ends under one that runs in real time.
pub static NOON: LazyLock<i32> =
    LazyLock::new(|| 43_200 - i32::try_from(UNIX_EPOCH.elapsed().unwrap().as_secs() % 86_400).unwrap());

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// Waits, in real time, for something that announces itself in no other way.
pub async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds().await {
        assert!(Instant::now() < deadline, "it never happened");
        sleep(ms(10)).await;
    }
}

//! A shop that counts its effects, and the checks that several set-ups share.

use std::collections::HashMap;
use std::sync::Mutex;
pub use std::time::Duration;

use futures_util::future::join_all;
pub use idem_runtime::ErrorKind::{Config, QuotaExceeded, Store};
use idem_runtime::{Builder, Call, ErrorKind, idempotent};
pub use idem_runtime::{Error, Idem, key};
pub use support::Transport::{Plain, Tls};
pub use support::{Redis, acl};
use tokio::time::{Instant, sleep};

/// Longer than anything takes on a loaded machine.
pub const PATIENCE: Duration = Duration::from_mins(2);

pub fn patient() -> Builder {
    Idem::builder().store_timeout(PATIENCE)
}

pub struct Shop {
    pub idem: Idem,
    runs: Mutex<HashMap<u64, usize>>,
}

impl Shop {
    pub async fn at(url: &str) -> Self {
        Self::with(patient(), url).await
    }

    /// For a test that waits for a timeout. Any call may fail on a loaded machine.
    pub async fn hasty(url: &str) -> Self {
        Self::with(Idem::builder().store_timeout(Duration::from_secs(1)), url).await
    }

    pub async fn with(builder: Builder, url: &str) -> Self {
        Self::on(eventually(async || builder.clone().connect(url).await).await)
    }

    pub fn on(idem: Idem) -> Self {
        Self { idem, runs: Mutex::default() }
    }

    /// Returns how often the order has been paid.
    #[idempotent(name = "pay", key = "{order}", runtime = self.idem, wait = PATIENCE, lease = PATIENCE)]
    pub async fn pay(&self, order: u64) -> Result<usize, Error> {
        Ok(self.effect(order))
    }

    #[idempotent(key = "{token}", strategy = "token", runtime = self.idem)]
    pub async fn submit(&self, order: u64, token: &str) -> Result<usize, Error> {
        Ok(self.effect(order))
    }

    /// Takes one of two prizes.
    pub async fn win(&self, order: u64) -> Result<usize, Error> {
        self.idem.quota("prizes", 2).run(|| async { Ok(self.effect(order)) }).await
    }

    /// Pays `orders` at once, each until it is no longer refused, and checks that each was paid once.
    pub async fn pay_all(&self, orders: impl IntoIterator<Item = u64>) {
        let pay =
            async |order| assert_eq!((eventually(async || self.pay(order).await).await, self.runs(order)), (1, 1));
        join_all(orders.into_iter().map(pay)).await;
    }

    pub fn runs(&self, order: u64) -> usize {
        self.runs.lock().unwrap().get(&order).copied().unwrap_or(0)
    }

    fn effect(&self, order: u64) -> usize {
        *self.runs.lock().unwrap().entry(order).and_modify(|runs| *runs += 1).or_insert(1)
    }
}

/// The Redis key of an order's payment.
pub async fn key_of(order: u64) -> String {
    let body = || async { Ok::<_, Error>(format!("idem:{}", Call::current().unwrap().id())) };
    Idem::memory().call("pay", key!("{order}")).run(body).await.unwrap().value
}

/// Repeats `call` for as long as its error says to.
pub async fn eventually<T>(mut call: impl AsyncFnMut() -> Result<T, Error>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match call().await {
            Ok(value) => return value,
            Err(error) => assert!(error.is_retryable() && Instant::now() < deadline, "{error}"),
        }
        sleep(Duration::from_millis(20)).await;
    }
}

/// Waits for something that announces itself in no other way.
pub async fn until(mut holds: impl AsyncFnMut() -> bool) {
    eventually(async || holds().await.then_some(()).ok_or_else(|| ErrorKind::TimedOut.into())).await;
}

/// How often `server` has run `command`.
pub fn calls(server: &Redis, command: &str) -> usize {
    let statistics = server.info(&format!("cmdstat_{command}"));
    statistics.split(['=', ',']).nth(1).map_or(0, |calls| calls.parse().unwrap())
}

/// Waits until the replicas have all that `primary` has, results too.
pub fn flush(primary: &Redis) {
    let mut connection = redis::Client::open(primary.url()).unwrap().get_connection().unwrap();
    let (key, replicas): (String, _) = (primary.run(&["RANDOMKEY"]), primary.info("connected_slaves"));
    redis::pipe().pexpire(key, 1 << 40).cmd("WAIT").arg(replicas).arg(120_000).exec(&mut connection).unwrap();
}

#[track_caller]
pub fn assert_refused<T>(result: Result<T, Error>, kind: ErrorKind, is_retryable: bool, cause: &str) {
    let Err(error) = result else { panic!("it was not refused for `{cause}`") };
    let shown = format!("{error} {error:?} {:?}", std::error::Error::source(&error));
    assert_eq!((error.kind(), error.is_retryable()), (kind, is_retryable), "{shown}");
    assert!(error.to_string().contains(cause) && !shown.contains("hunter2"), "{shown}");
}

/// Scripts are flushed and connections closed on all of `servers`, and no call notices.
pub async fn assert_mishaps_go_unnoticed(shop: &Shop, servers: &[&Redis]) {
    let mishaps = [&["PING"][..], &["SCRIPT", "FLUSH"], &["CLIENT", "KILL", "TYPE", "normal"]];
    for (first, mishap) in (0..).step_by(20).zip(mishaps) {
        for server in servers {
            server.run::<()>(mishap);
        }
        for order in (first..first + 20).chain(0..first) {
            assert_eq!(shop.pay(order).await.unwrap(), 1);
        }
    }
}

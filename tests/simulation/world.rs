//! One seed: its settings, a storm, and the audit after it.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, UNIX_EPOCH};

use futures_util::future::join_all;
use idem_runtime::testing::{FaultyStore, TestClock};
use idem_runtime::{Event, Idem, RecordHandle, Status, key};
use tokio::time::sleep;

use crate::ledger::{Ledger, Note};
use crate::process;
use crate::store::Table;

pub const STORE_TIMEOUT: Duration = Duration::from_secs(1);
pub const LEASE: Duration = Duration::from_secs(2);
/// That of the quota that resets.
pub const WINDOW: Duration = Duration::from_secs(15);

/// What a seed decides for all of its calls.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// One token, or else `keys` keys. Two tokens would be renewed in an order that the seed does not decide.
    pub by_token: bool,
    pub keys: usize,
    pub ttl: Duration,
    pub rerun: bool,
    /// Whether operators resolve and forget.
    pub operators: bool,
    /// The limit of the quota that never resets, and of the one that does.
    pub limits: [u64; 2],
    pub fault_percent: u8,
    pub longest_delay: Duration,
}

impl Settings {
    fn random() -> Self {
        let by_token = fastrand::u8(..3) == 0;
        Self {
            by_token,
            keys: if by_token { 1 } else { fastrand::usize(1..=3) },
            ttl: Duration::from_secs(pick([4, 86_400])),
            rerun: fastrand::u8(..3) == 0,
            operators: fastrand::bool(),
            limits: [pick([4, 100]), pick([2, 4])],
            fault_percent: pick([5, 20, 45]),
            longest_delay: Duration::from_secs(pick([3, 20, 299])),
        }
    }
}

pub fn pick<T, const N: usize>(choices: [T; N]) -> T {
    fastrand::choice(choices).unwrap()
}

/// Up to `seconds`, and mostly much less.
pub fn span(seconds: u64) -> Duration {
    let longest = fastrand::u64(..=seconds * 1000);
    Duration::from_millis(fastrand::u64(..=longest))
}

/// What the processes have in common.
#[derive(Clone)]
pub struct World {
    pub settings: Settings,
    pub token: Arc<str>,
    clock: TestClock,
    table: Arc<Table>,
    ledger: Arc<Mutex<Ledger>>,
}

impl World {
    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap()
    }

    /// A new process's runtime, and its network.
    pub fn connect(&self) -> (Idem, FaultyStore) {
        let (network, ledger) = (FaultyStore::new(self.table.clone()), self.ledger.clone());
        let process = self.ledger().new_process();
        let observer = move |event: &Event| ledger.lock().unwrap().note(Note::Decided(process, event.decision));
        let builder = self.clock.builder().store_timeout(STORE_TIMEOUT).token_lifetime(Duration::from_secs(40));
        (builder.observer(observer).store(network.clone()), network)
    }

    pub fn record(&self, idem: &Idem, key: usize) -> RecordHandle {
        if self.settings.by_token { idem.token_record((), &*self.token) } else { idem.record("order", key!("{key}")) }
    }

    /// Issues a token, on a network that may deliver that again long after the token is spent.
    async fn issue(&self) -> Arc<str> {
        let (idem, network) = self.connect();
        network.inject_random(fastrand::u64(..), 50, Duration::from_secs(30));
        loop {
            if let Ok(token) = idem.issue_token(()).await {
                return token.as_str().into();
            }
        }
    }

    /// Once every request has arrived and every lease has lapsed, checks what is left in the store.
    async fn audit(&self) {
        sleep(self.settings.longest_delay + LEASE).await;
        let (idem, _) = self.connect();
        for key in 0..self.settings.keys {
            let record = self.record(&idem, key);
            match record.status().await.unwrap() {
                Status::Running => self.ledger().violate(format!("key {key} is held by a call that is over")),
                Status::Interrupted if !self.table.was_exposed(record.id().unwrap()) => self.ledger().blocked(key),
                _ => {}
            }
            // By now late copies and expiry have done what they can to let a body run again.
            idem.scope(self.order(key, 0)).await;
        }
        let used = idem.quota("stock", 0).left().await.unwrap().used;
        self.ledger().counted(used);
    }
}

/// Runs the seed of this thread's `fastrand`.
pub async fn run() -> Ledger {
    let (settings, clock) = (Settings::random(), TestClock::new());
    clock.set_calendar(UNIX_EPOCH);
    let ledger = Arc::new(Mutex::new(Ledger::new(settings)));
    let mut world = World { settings, token: "".into(), clock, table: Arc::new(Table::new()), ledger };
    if settings.by_token {
        world.token = world.issue().await;
    }
    let storm = join_all((0..3).map(|_| process::live(&world)));
    match tokio::time::timeout(Duration::from_mins(4), storm).await {
        Ok(_) => world.audit().await,
        Err(_) => world.ledger().violate("a call or its background work never ends".into()),
    }
    world.ledger().clone()
}

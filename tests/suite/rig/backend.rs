//! A store for one test, and runtimes on it.

use std::any::Any;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use futures_util::future::join_all;
use idem_runtime::store::{MemoryStore, RedisOptions, SqlStore};
use idem_runtime::testing::{FaultyStore, TestClock};
use idem_runtime::{Builder, CallId, Store};

use super::journal::Journal;
use super::{Decision, Duration, Effect, Fault, Idem, PATIENCE, Step, join};

const MEMORY: &str = "memory://";

pub struct Backend {
    pub url: String,
    records: Arc<dyn Store>,
    /// The decisions of all its runtimes.
    pub journal: Journal,
    builder: Builder,
    clock: Option<TestClock>,
    _server: Box<dyn Any>,
}

impl Backend {
    #[expect(clippy::unused_async, reason = "all stores are made in the same way")]
    pub async fn memory() -> Self {
        Self::new(MEMORY.into(), MemoryStore::default(), ())
    }

    pub async fn redis() -> Self {
        let server = support::Redis::start();
        Self::new(server.url(), RedisOptions::default().timeout(PATIENCE).connect(&server.url()).await.unwrap(), server)
    }

    pub async fn sqlite() -> Self {
        Self::sql::<sqlx::Sqlite>(support::Database::sqlite().await).await
    }

    pub async fn postgres() -> Self {
        Self::sql::<sqlx::Postgres>(support::Database::postgres().await).await
    }

    pub async fn mysql() -> Self {
        Self::sql::<sqlx::MySql>(support::Database::mysql().await).await
    }

    async fn sql<DB: idem_runtime::sql::Database>(database: support::Database) -> Self {
        Self::new(database.url.clone(), SqlStore::connect::<DB>(&database.url, PATIENCE).await.unwrap(), database)
    }

    /// The memory store on tokio's clock, with the default store timeout of three seconds.
    pub fn paused() -> Self {
        let clock = TestClock::new();
        Self { builder: clock.builder(), clock: Some(clock.clone()), ..Self::new(MEMORY.into(), clock.store(), ()) }
    }

    /// Sets the calendar of paused time to this long after the start of Monday 1 January 2024, UTC.
    pub fn set_calendar(&self, since_monday: Duration) {
        let monday = UNIX_EPOCH + Duration::from_hours(19_723 * 24);
        self.clock.as_ref().expect("only paused time has a calendar").set_calendar(monday + since_monday);
    }

    fn new(url: String, records: impl Store, server: impl Any) -> Self {
        let builder = Idem::builder().store_timeout(PATIENCE);
        Self {
            url,
            records: Arc::new(records),
            journal: Journal::default(),
            builder,
            clock: None,
            _server: Box::new(server),
        }
    }

    pub async fn run(&self, test: impl Future<Output = ()>) {
        self.runtime().await.scope(test).await;
    }

    /// Another runtime on this store, which shares nothing else with the others, as if in another process.
    pub async fn runtime(&self) -> Idem {
        self.runtime_with(|builder| builder).await
    }

    pub async fn runtime_with(&self, settings: impl FnOnce(Builder) -> Builder) -> Idem {
        let builder = settings(self.builder());
        if self.url == MEMORY { builder.store(self.records.clone()) } else { builder.connect(&self.url).await.unwrap() }
    }

    /// Another runtime, behind a network that the test controls.
    pub fn node(&self) -> Node {
        let network = FaultyStore::new(self.records.clone());
        Node { idem: self.builder().store(network.clone()), network }
    }

    fn builder(&self) -> Builder {
        self.builder.clone().observer(self.journal.clone())
    }

    /// The bytes that are stored for a call.
    pub async fn record(&self, id: CallId) -> Option<Vec<u8>> {
        self.records.read(id).within(PATIENCE).await.unwrap().map(|stored| stored.record)
    }

    /// Makes `calls` numbered calls at once, on three runtimes.
    pub async fn crowd<F: Future>(&self, calls: usize, call: impl Fn(usize) -> F) -> Vec<F::Output> {
        let replicas = [self.runtime().await, self.runtime().await, self.runtime().await];
        join_all((0..calls).map(|number| replicas[number % 3].scope(call(number)))).await
    }

    /// Makes `copies` calls on three runtimes. The body does not end until all the others wait for it.
    pub async fn at_once<F: Future>(&self, copies: usize, effect: &Effect, call: impl Fn() -> F) -> Vec<F::Output> {
        let (gate, waiting) = (effect.gate(), self.journal.count(Decision::Waiting) + copies - 1);
        let calls = self.crowd(copies, |_| call());
        let open = async {
            self.journal.until(waiting, Decision::Waiting).await;
            drop(gate);
        };
        join!(calls, open).0
    }

    /// Makes `call` in a process that dies in the middle of `effect`.
    pub async fn crash_during(&self, effect: &Effect, call: impl Future) {
        let node = self.node();
        let _call = effect.midway(node.run(call)).await;
        node.network.crash();
    }
}

pub struct Node {
    pub idem: Idem,
    pub network: FaultyStore,
}

impl Node {
    pub fn run<F: Future>(&self, call: F) -> impl Future<Output = F::Output> + use<F> {
        self.idem.scope(call)
    }

    /// Makes `fault` happen to the next such step.
    pub fn once(self, step: Step, fault: Fault) -> Self {
        self.network.once(step, fault);
        self
    }

    /// Refuses every such step, until the network is healed.
    pub fn without(self, step: Step) -> Self {
        self.network.inject(move |sent| (sent == step).then_some(Fault::Refuse));
        self
    }
}

//! The store that the processes share. It has no timers of its own, so minutes of paused time cost nothing.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;
use std::time::{Duration, UNIX_EPOCH};

use idem_runtime::store::{Answer, Reply, Step, Stored, Tally, Usage, Write};
use idem_runtime::{CallId, Store, StoreError};
use tokio::time::{Instant, sleep};

pub struct Table {
    /// The start of its calendar.
    epoch: Instant,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    records: HashMap<CallId, (Vec<u8>, Instant)>,
    last_steps: HashMap<CallId, Step>,
    claims: HashSet<Vec<u8>>,
    exposed: HashSet<CallId>,
}

impl Table {
    pub fn new() -> Self {
        Self { epoch: Instant::now(), state: Mutex::default() }
    }

    /// Whether this key was written after its result had expired, or by a second copy of a claim after any record had.
    /// Nothing stops a late claim then, and it leaves the key interrupted, which is safe.
    pub fn was_exposed(&self, id: CallId) -> bool {
        self.state.lock().unwrap().exposed.contains(&id)
    }
}

impl State {
    fn live(&self, id: CallId) -> Option<Stored> {
        let (record, expiry) = self.records.get(&id)?;
        let remaining = *expiry - Instant::now();
        (!remaining.is_zero()).then(|| Stored { record: record.clone(), remaining: Some(remaining) })
    }

    fn put(&mut self, id: CallId, record: Vec<u8>, keep: Duration) {
        self.records.insert(id, (record, Instant::now() + keep));
    }
}

/// Every reply takes time, so that each step is an await at which a call can be dropped.
fn reply<T: Send + 'static>(answer: Result<T, StoreError>) -> Reply<T> {
    Reply::later(async {
        sleep(Duration::from_millis(1)).await;
        answer
    })
}

impl Store for Table {
    fn write(&self, write: &Write) -> Reply<Answer> {
        let (mut state, id) = (self.state.lock().unwrap(), write.id());
        let found = state.live(id);
        let is_copy = write.step() == Step::Claim && !state.claims.insert(write.record().into());
        if !write.expect().is_met_by(found.as_ref().map(|found| &*found.record)) {
            return reply(Ok(Answer::Found(found)));
        }
        state.put(id, write.record().into(), write.keep());
        if let (None, Some(last)) = (&found, state.last_steps.insert(id, write.step()))
            && (is_copy || matches!(last, Step::Complete | Step::Resolve))
        {
            state.exposed.insert(id);
        }
        reply(Ok(Answer::Written { replaced: found.and_then(|found| found.remaining) }))
    }

    fn read(&self, id: CallId) -> Reply<Option<Stored>> {
        reply(Ok(self.state.lock().unwrap().live(id)))
    }

    fn tally(&self, tally: &Tally) -> Reply<Usage> {
        let mut state = self.state.lock().unwrap();
        let [counter, ledger] = [tally.counter(), tally.ledger()].map(|id| state.live(id).map(|found| found.record));
        let applied = tally.apply(UNIX_EPOCH + self.epoch.elapsed(), counter.as_deref(), ledger.as_deref());
        reply(applied.map(|applied| {
            for (id, record, keep) in applied.records {
                state.put(id, record, keep);
            }
            applied.usage
        }))
    }
}

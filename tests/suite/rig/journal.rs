//! An observer that remembers.

use idem_runtime::{Decision, Event, Observer};
use tokio::sync::watch;

#[derive(Clone, Default)]
pub struct Journal(watch::Sender<Vec<Event>>);

impl Observer for Journal {
    fn observe(&self, event: &Event) {
        self.0.send_modify(|events| events.push(*event));
    }
}

impl Journal {
    /// Takes out all events so far.
    pub fn take(&self) -> Vec<Event> {
        self.0.send_replace(Vec::new())
    }

    pub fn take_decisions(&self) -> Vec<Decision> {
        self.take().iter().map(|event| event.decision).collect()
    }

    pub fn count(&self, decision: Decision) -> usize {
        self.0.borrow().iter().filter(|event| event.decision == decision).count()
    }

    /// Waits until `decision` has been made this many times.
    pub async fn until(&self, times: usize, decision: Decision) {
        let mut changes = self.0.subscribe();
        while self.count(decision) < times {
            changes.changed().await.unwrap();
        }
    }
}

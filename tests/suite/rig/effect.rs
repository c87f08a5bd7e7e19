//! The thing that must not happen twice.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard};

use idem_runtime::{CallId, ErrorKind};
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use super::{Call, Duration, Error, Instant, sleep};

/// The number of the run that made this result, counted from 1.
pub type Ran = Result<usize, Fail>;

/// An application's error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fail {
    Busy,
    Throttled(Duration),
    Declined,
    LostReply,
    #[serde(skip)]
    Refused(ErrorKind),
}

impl From<Error> for Fail {
    fn from(error: Error) -> Self {
        Self::Refused(error.kind())
    }
}

impl Fail {
    pub fn if_final(&self) -> Option<Self> {
        (*self == Self::Declined).then_some(*self)
    }

    pub fn is_unsure(&self) -> bool {
        *self == Self::LostReply
    }
}

/// A body that counts its runs. Clones share the count. As arguments, all effects compare alike.
#[derive(Clone, Default, Serialize)]
pub struct Effect {
    #[serde(skip)]
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    runs: Vec<(Instant, Option<Call>)>,
    successes: usize,
    failures: VecDeque<Fail>,
    length: Duration,
    gate: Option<(oneshot::Sender<()>, oneshot::Receiver<()>)>,
}

/// Holds up one run, until it is dropped.
pub struct Gate {
    reached: oneshot::Receiver<()>,
    _open: oneshot::Sender<()>,
}

/// A call whose body has started and is held up. Dropping it drops the call.
pub struct Midway<F> {
    call: Pin<Box<F>>,
    gate: Gate,
}

impl<F: Future> Midway<F> {
    pub async fn finish(self) -> F::Output {
        drop(self.gate);
        self.call.await
    }
}

impl Effect {
    pub fn new() -> Self {
        Self::default()
    }

    /// Its first runs end in these errors.
    pub fn failing(failures: impl IntoIterator<Item = Fail>) -> Self {
        let effect = Self::new();
        effect.state().failures.extend(failures);
        effect
    }

    /// Each run takes this long.
    pub fn lasting(self, length: Duration) -> Self {
        self.state().length = length;
        self
    }

    pub async fn run(&self) -> Ran {
        let (number, length, gate, failure) = {
            let mut state = self.state();
            state.runs.push((Instant::now(), Call::current()));
            (state.runs.len(), state.length, state.gate.take(), state.failures.pop_front())
        };
        if let Some((reached, opened)) = gate {
            _ = reached.send(());
            _ = opened.await;
        }
        if !length.is_zero() {
            sleep(length).await;
        }
        self.state().successes += usize::from(failure.is_none());
        failure.map_or(Ok(number), Err)
    }

    /// Holds up the next run.
    pub fn gate(&self) -> Gate {
        let ((reach, reached), (open, opened)) = (oneshot::channel(), oneshot::channel());
        self.state().gate = Some((reach, opened));
        Gate { reached, _open: open }
    }

    /// Drives `call` until it is in the middle of this effect.
    pub async fn midway<F: Future>(&self, call: F) -> Midway<F> {
        let mut midway = Midway { call: Box::pin(call), gate: self.gate() };
        tokio::select! {
            _ = &mut midway.call => panic!("the call ended without running its body"),
            _ = &mut midway.gate.reached => midway,
        }
    }

    /// How many runs have started.
    pub fn runs(&self) -> usize {
        self.state().runs.len()
    }

    /// How many runs have come to their end without an error.
    pub fn successes(&self) -> usize {
        self.state().successes
    }

    /// What [`Call::current`] was in each run.
    pub fn calls(&self) -> Vec<Call> {
        self.state().runs.iter().map(|(_, call)| call.clone().expect("it ran outside any call")).collect()
    }

    pub fn ids(&self) -> Vec<CallId> {
        self.calls().iter().map(Call::id).collect()
    }

    /// The milliseconds from the start of each run to that of the next.
    pub fn gaps(&self) -> Vec<u128> {
        self.state().runs.windows(2).map(|pair| (pair[1].0 - pair[0].0).as_millis()).collect()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

//! The steps of a quota.
//!
//! A quota is one counter, which knows when its window ends. Each take also leaves a short-lived ledger entry with
//! its window and its answer, which makes the take, and the give-back that may follow, safe to apply twice and in
//! either order.
//!
//! Redis runs the same rules as `redis/quotas.lua`.

use std::time::{Duration, SystemTime};

use super::Step;
use super::step::LONGEST_DELAY;
use crate::error::StoreError;
use crate::id::CallId;
use crate::time::{Clock, Millis};

/// The largest limit: Lua counts exactly up to twice this.
pub(crate) const MOST_UNITS: u64 = 1 << 52;

/// How long a give-back is repeated. Its marker outlasts that by the time that a request can be under way.
pub(crate) const GIVE_BACK_PATIENCE: Millis = LONGEST_DELAY;

/// Takes that are made within some milliseconds have ledger ids that share this many bytes, so that a store can keep
/// their entries together. It is only a label: no rule depends on it.
pub(crate) const PAGE_LEN: usize = 4;

/// One step on a quota: a take, a give-back or a count.
#[derive(Clone, Copy, Debug)]
pub struct Tally {
    step: Step,
    counter: CallId,
    ledger: CallId,
    pub(crate) limit: u64,
    pub(crate) cost: u64,
    pub(crate) window: Window,
    /// The end of the window in which the units were granted, where a give-back knows it. Otherwise zero.
    pub(crate) granted_until: Millis,
}

/// Windows end whenever the time since the epoch, plus `shift`, is a multiple of `length`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Window {
    pub length: Millis,
    pub shift: Millis,
}

impl Window {
    pub const ENDLESS: Self = Self { length: Millis::FOREVER, shift: Millis::ZERO };

    /// The end of the window that follows one which ended at `previous`.
    ///
    /// Where the shift has changed, the next boundary can come early. It is passed over, or callers who choose their
    /// time zone could have a new day every hour. A day may lose an hour, as it does when summer time begins.
    fn end(self, now: Millis, previous: Millis) -> Millis {
        let next = now + self.length - Millis((now + self.shift).0 % self.length.0);
        if previous > Millis::ZERO && next - previous < self.length - self.length / 24 {
            next + self.length
        } else {
            next
        }
    }
}

/// A store's answer to a [`Tally`]. It comes from [`Tally::apply`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Usage {
    pub(crate) granted: bool,
    pub(crate) used: u64,
    pub(crate) ends: Millis,
    pub(crate) now: Millis,
}

#[cfg(feature = "redis")]
impl Usage {
    /// The answer that `entry` stands for.
    pub(crate) fn parse(entry: &[u8], now: Millis) -> Result<Self, StoreError> {
        Entry::parse(entry).map(|entry| entry.usage(now))
    }
}

/// What a [`Tally`] comes to.
#[derive(Clone, Debug)]
pub struct Applied {
    /// The answer.
    pub usage: Usage,
    /// The records to store, all or none: id, bytes, and how long to keep them.
    pub records: Vec<(CallId, Vec<u8>, Duration)>,
}

/// A counter or a ledger entry.
#[derive(Clone, Copy)]
struct Entry {
    kind: u8,
    used: u64,
    ends: Millis,
}

const VERSION: u8 = 1;
const COUNTER: u8 = b'C';
const GRANTED: u8 = b'G';
const DENIED: u8 = b'N';
const GIVEN_BACK: u8 = b'U';

impl Entry {
    fn parse(bytes: &[u8]) -> Result<Self, StoreError> {
        match bytes.split_first_chunk().map(|(head, numbers)| (*head, numbers.as_chunks())) {
            Some(([VERSION, kind @ (COUNTER | GRANTED | DENIED | GIVEN_BACK)], (&[used, ends], []))) => {
                Ok(Self { kind, used: u64::from_be_bytes(used), ends: Millis(u64::from_be_bytes(ends)) })
            }
            _ => Err(StoreError::lasting("a quota's record is corrupt, or a newer idem wrote it")),
        }
    }

    fn usage(self, now: Millis) -> Usage {
        Usage { granted: self.kind == GRANTED, used: self.used, ends: self.ends, now }
    }

    fn stored(self, id: CallId, keep: Millis) -> (CallId, Vec<u8>, Duration) {
        (id, [&[VERSION, self.kind][..], &self.used.to_be_bytes(), &self.ends.0.to_be_bytes()].concat(), keep.into())
    }
}

impl Tally {
    /// Reads a quota.
    pub(crate) fn count(counter: CallId, limit: u64, cost: u64, window: Window) -> Self {
        Self { step: Step::Count, counter, ledger: counter, limit, cost, window, granted_until: Millis::ZERO }
    }

    /// A take with an id of its own.
    pub(crate) fn take(self) -> Self {
        let mut ledger: [u8; 16] = rand::random();
        ledger[0] = self.counter.as_bytes()[0];
        ledger[1..PAGE_LEN].copy_from_slice(&(Clock::System.now().0 / 64).to_le_bytes()[..PAGE_LEN - 1]);
        Self { step: Step::Take, ledger: CallId::from_bytes(ledger), ..self }
    }

    /// Undoes this take, whose `answer` may be unknown. Knowing it allows that after the ledger has forgotten.
    pub(crate) fn give_back(self, answer: Option<Usage>) -> Self {
        let granted_until = answer.filter(|usage| usage.granted).map_or(Millis::ZERO, |usage| usage.ends);
        Self { step: Step::GiveBack, granted_until, ..self }
    }

    /// What the step is for.
    pub fn step(&self) -> Step {
        self.step
    }

    /// The id of the quota's counter. A lock on it is enough to make the step atomic.
    pub fn counter(&self) -> CallId {
        self.counter
    }

    /// The id of the ledger entry. It starts with the same byte as the counter's, so both can live in one shard.
    pub fn ledger(&self) -> CallId {
        self.ledger
    }

    /// Decides the step, given the store's time and the live records under [`counter`](Self::counter) and
    /// [`ledger`](Self::ledger).
    pub fn apply(&self, now: SystemTime, counter: Option<&[u8]>, ledger: Option<&[u8]>) -> Result<Applied, StoreError> {
        self.apply_at(Millis::since_epoch(now), counter, ledger)
    }

    pub(crate) fn apply_at(
        &self,
        now: Millis,
        counter: Option<&[u8]>,
        ledger: Option<&[u8]>,
    ) -> Result<Applied, StoreError> {
        let last =
            counter.map(Entry::parse).transpose()?.unwrap_or(Entry { kind: COUNTER, used: 0, ends: Millis::ZERO });
        let before =
            if last.ends > now { last } else { Entry { used: 0, ends: self.window.end(now, last.ends), ..last } };
        let (mut used, mut records) = (before.used, Vec::new());
        let answer = match (self.step, ledger.map(Entry::parse).transpose()?) {
            (Step::Take, Some(earlier)) => earlier,
            (Step::Take, None) => {
                let fits = used.saturating_add(self.cost) <= self.limit;
                used += if fits { self.cost } else { 0 };
                // All grants of a window are alike, which saves Lua a string for each.
                let entry =
                    if fits { Entry { kind: GRANTED, used: 0, ..before } } else { Entry { kind: DENIED, ..before } };
                records.push(entry.stored(self.ledger, LONGEST_DELAY));
                entry
            }
            (Step::GiveBack, take) => {
                let until = take.map_or(Some(self.granted_until), |take| (take.kind == GRANTED).then_some(take.ends));
                if until == Some(before.ends) {
                    used = used.saturating_sub(self.cost);
                }
                let entry = Entry { kind: GIVEN_BACK, used, ..before };
                records.push(entry.stored(self.ledger, GIVE_BACK_PATIENCE + LONGEST_DELAY));
                entry
            }
            _ => before,
        };
        if used != before.used {
            let keep = before.ends - now + self.window.length.max(LONGEST_DELAY);
            records.push(Entry { used, ..before }.stored(self.counter, keep));
        }
        Ok(Applied { usage: answer.usage(now), records })
    }
}

//! What a store is asked to do to a record: a conditional write.

use std::time::Duration;

use smallvec::SmallVec;

use crate::id::CallId;
use crate::record::{Header, Stamp};
use crate::time::Millis;

/// How long a request can be under way, and so how long the markers that stop a late one are kept.
pub(crate) const LONGEST_DELAY: Millis = Millis::secs(5 * 60);

/// What a request to a store is for. A store need not care; a wrapper that measures or injects faults does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Step {
    /// Takes a free key, or spends a token.
    Claim,
    /// Takes a key whose holder was interrupted.
    TakeOver,
    /// Extends a lease.
    Renew,
    /// Stores a result.
    Complete,
    /// Frees a key, or hands back a token, after a call that had no effect.
    Release,
    /// Ends a lease at once, after a call that may have had its effect.
    Abandon,
    /// Stores the true result of an interrupted call.
    Resolve,
    /// Frees a key at an operator's word.
    Forget,
    /// Creates a token.
    Issue,
    /// Reads a record.
    Read,
    /// Takes units of a quota.
    Take,
    /// Returns units to a quota.
    GiveBack,
    /// Reads a quota.
    Count,
}

/// What must be stored for a [`Write`] to take place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expect<'a> {
    /// No record.
    Nothing,
    /// A record that starts with these bytes.
    Prefix(&'a [u8]),
    /// A record that starts with these bytes, or none.
    PrefixOrNothing(&'a [u8]),
}

impl Expect<'_> {
    /// Whether the write takes place where `stored` is the live record.
    #[inline]
    pub fn is_met_by(self, stored: Option<&[u8]>) -> bool {
        match (self, stored) {
            (Self::Nothing | Self::PrefixOrNothing(_), None) => true,
            (Self::Prefix(prefix) | Self::PrefixOrNothing(prefix), Some(record)) => record.starts_with(prefix),
            (Self::Nothing, Some(_)) | (Self::Prefix(_), None) => false,
        }
    }
}

/// A conditional write of one record.
#[derive(Clone)]
pub struct Write {
    step: Step,
    id: CallId,
    guard: Guard,
    record: SmallVec<[u8; Header::LEN]>,
    keep: Millis,
}

#[derive(Clone, Copy)]
pub(crate) enum Guard {
    Vacant,
    Unchanged([u8; Stamp::LEN]),
    /// Still running under this owner, however often it was renewed.
    Held([u8; Stamp::LEN]),
    HeldOrVacant([u8; Stamp::LEN]),
}

impl Write {
    /// What the write is for.
    pub fn step(&self) -> Step {
        self.step
    }

    /// Whose record it is.
    #[inline]
    pub fn id(&self) -> CallId {
        self.id
    }

    /// The condition.
    #[inline]
    pub fn expect(&self) -> Expect<'_> {
        match &self.guard {
            Guard::Vacant => Expect::Nothing,
            Guard::Unchanged(stamp) => Expect::Prefix(stamp),
            Guard::Held(stamp) => Expect::Prefix(&stamp[..Stamp::HOLDER_LEN]),
            Guard::HeldOrVacant(stamp) => Expect::PrefixOrNothing(&stamp[..Stamp::HOLDER_LEN]),
        }
    }

    /// The bytes to store.
    #[inline]
    pub fn record(&self) -> &[u8] {
        &self.record
    }

    /// How long to keep them: whole milliseconds, at least one, and less than 1,200 years.
    #[inline]
    pub fn keep(&self) -> Duration {
        self.keep_millis().into()
    }

    #[inline]
    pub(crate) fn keep_millis(&self) -> Millis {
        self.keep.max(Millis(1))
    }

    #[inline]
    pub(crate) fn new(step: Step, id: CallId, guard: Guard, header: Header, keep: Millis) -> Self {
        Self { step, id, guard, record: SmallVec::from_buf(header.to_bytes()), keep }
    }

    /// The same, with a result after the header. `record` has room for that in front.
    #[inline]
    pub(crate) fn holding(mut self, mut record: Vec<u8>) -> Self {
        record[..Header::LEN].copy_from_slice(&self.record);
        self.record = SmallVec::from_vec(record);
        self
    }

    /// The same write on another condition.
    pub(crate) fn given(self, guard: Guard) -> Self {
        Self { guard, ..self }
    }
}

impl std::fmt::Debug for Write {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Write").field("step", &self.step).field("id", &self.id).finish_non_exhaustive()
    }
}

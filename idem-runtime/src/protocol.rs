//! The protocol's steps, each as a conditional write.
//!
//! Every one of them is safe to lose, delay, reorder or apply twice, because each is conditional on a stamp that
//! its own success changes.

use serde::Serialize;

use crate::codec::{self, CodecError};
use crate::id::{CallId, Owner};
use crate::key::Fingerprint;
use crate::record::{Header, Record, Stamp, State};
use crate::store::step::{Guard, LONGEST_DELAY};
use crate::store::{Step, Write};
use crate::time::Millis;

impl Write {
    pub(crate) fn issue(id: CallId, lifetime: Millis) -> Self {
        Self::new(Step::Issue, id, Guard::Vacant, marker(Owner::ISSUER, State::Issued), lifetime)
    }

    /// Settles the call that `read` shows as interrupted, unless the record has changed since.
    pub(crate) fn resolve(id: CallId, read: &Record, result: Settlement) -> Self {
        let stamp = Stamp::new(Owner::fresh(), result.state);
        let header = Header { stamp, fingerprint: read.header.fingerprint, afterlife: Millis::ZERO };
        let guard = Guard::Unchanged(read.header.stamp.to_bytes());
        Self::new(Step::Resolve, id, guard, header, read.header.afterlife).holding(result.record)
    }

    /// Frees the key that `read` shows, unless the record has changed since.
    pub(crate) fn forget(id: CallId, read: &Record) -> Self {
        let guard = Guard::Unchanged(read.header.stamp.to_bytes());
        let keep = read.remaining.unwrap_or_default().min(Millis::DAY).max(LONGEST_DELAY);
        Self::new(Step::Forget, id, guard, marker(Owner::fresh(), State::Released), keep)
    }
}

fn marker(owner: Owner, state: State) -> Header {
    Header { stamp: Stamp::new(owner, state), fingerprint: Fingerprint::default(), afterlife: Millis::ZERO }
}

/// An encoded result, with room for its header in front.
pub struct Settlement {
    state: State,
    record: Vec<u8>,
}

impl Settlement {
    #[inline]
    pub(crate) fn new<T: Serialize + ?Sized>(state: State, value: &T, limit: usize) -> Result<Self, CodecError> {
        let mut record = Vec::with_capacity(256);
        record.resize(Header::LEN, 0);
        codec::encode(value, &mut record, limit)?;
        Ok(Self { state, record })
    }

    /// The same, but a value that cannot be stored leaves a record that says how the call ended, and no more.
    #[inline]
    pub(crate) fn or_blank<T: Serialize + ?Sized>(state: State, value: &T, limit: usize) -> Self {
        Self::new(state, value, limit).unwrap_or_else(|_| Self { state, record: vec![0; Header::LEN] })
    }

    /// The encoded result, which is empty if it could not be stored.
    #[inline]
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.record[Header::LEN..]
    }
}

/// What all claims of one call have in common.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Terms {
    pub id: CallId,
    pub fingerprint: Fingerprint,
    pub ttl: Millis,
    pub lease: Millis,
    /// How long tokens last, where the key is one.
    pub token_lifetime: Option<Millis>,
    /// When the token expires, by the calendar of the process that issued it.
    pub token_expiry: Millis,
}

impl Terms {
    /// How long a claim outlasts its lease.
    #[inline]
    pub fn afterlife(&self) -> Millis {
        self.result_keep().max(LONGEST_DELAY)
    }

    /// A spent token's record outlives the token, or an issue that arrives twice could revive it.
    #[inline]
    fn result_keep(&self) -> Millis {
        self.token_lifetime.map_or(self.ttl, |lifetime| self.ttl.max(lifetime + LONGEST_DELAY))
    }
}

/// One try to hold a key, and the steps that its holder can take.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Claim {
    pub terms: Terms,
    pub owner: Owner,
    /// The record that it replaces.
    pub over: Option<Stamp>,
}

impl Claim {
    /// A claim on a key that is expected to be unused.
    #[inline]
    pub fn first(terms: Terms) -> Self {
        let unspent = terms.token_lifetime.map(|_| Stamp::new(Owner::ISSUER, State::Issued));
        Self { terms, owner: Owner::fresh(), over: unspent }
    }

    /// A claim that succeeds only while `read` is still the record.
    pub fn over(terms: Terms, read: &Record) -> Self {
        Self { terms, owner: Owner::fresh(), over: Some(read.header.stamp) }
    }

    #[inline]
    pub fn is_takeover(&self) -> bool {
        self.over.is_some_and(|over| matches!(over.state, State::Running | State::Interrupted))
    }

    /// Whether `found`, the answer to this claim, is the claim itself: it arrived twice, and won the first time.
    #[inline]
    pub fn is(&self, found: &Record) -> bool {
        found.header.stamp == self.stamp(State::Running)
    }

    #[inline]
    pub fn take(&self) -> Write {
        let guard = self.over.map_or(Guard::Vacant, |over| Guard::Unchanged(over.to_bytes()));
        self.lease(if self.is_takeover() { Step::TakeOver } else { Step::Claim }, guard, 0)
    }

    pub fn renew(&self, beat: u16) -> Write {
        self.lease(Step::Renew, Guard::Held(self.stamp(State::Running).to_bytes()), beat)
    }

    #[inline]
    pub fn complete(&self, result: Settlement) -> Write {
        let keep = self.terms.result_keep();
        let header = Header { afterlife: keep - self.terms.ttl, ..self.header(result.state) };
        Write::new(Step::Complete, self.terms.id, self.held_or_vacant(), header, keep).holding(result.record)
    }

    pub fn abandon(&self) -> Write {
        let header = self.header(State::Interrupted);
        Write::new(Step::Abandon, self.terms.id, self.held_or_vacant(), header, header.afterlife)
    }

    /// Undoes the claim. `token_left` is what remains of the token's life, if the key is one.
    pub fn release(&self, token_left: Millis) -> Write {
        // A hand-back must not create a token where there was none.
        let guard = match self.terms.token_lifetime {
            Some(_) => Guard::Held(self.stamp(State::Running).to_bytes()),
            None => self.held_or_vacant(),
        };
        let (header, keep) = match self.terms.token_lifetime {
            // The run before this one may still have had its effect.
            _ if self.is_takeover() => (self.header(State::Interrupted), self.terms.afterlife()),
            Some(_) => (marker(self.owner, State::Issued), token_left),
            None => (marker(self.owner, State::Released), LONGEST_DELAY),
        };
        Write::new(Step::Release, self.terms.id, guard, header, keep)
    }

    /// Undoes a claim that may still be on its way: first the record that it would land on is replaced, and then,
    /// in case it has landed already, it is released.
    pub fn withdraw(&self, token_left: Millis) -> impl Iterator<Item = Write> + use<> {
        let release = self.release(token_left);
        let forestall = self.over.map(|over| release.clone().given(Guard::Unchanged(over.to_bytes())));
        forestall.into_iter().chain([release])
    }

    /// Replaces `found`, if it is another claim's release: that may expire while this claim is still on its way.
    pub fn outlast(&self, found: &Record) -> Option<Write> {
        let stamp = found.header.stamp;
        // This claim's own marker may have been here before, and must not come back for a late claim to land on.
        let renewed = Self { owner: Owner::fresh(), ..*self }.release(Millis::ZERO);
        (self.over.is_none() && stamp.state == State::Released && stamp.owner != self.owner)
            .then(|| renewed.given(Guard::Unchanged(stamp.to_bytes())))
    }

    #[inline]
    fn lease(&self, step: Step, guard: Guard, beat: u16) -> Write {
        let mut header = self.header(State::Running);
        header.stamp.beat = beat;
        Write::new(step, self.terms.id, guard, header, self.terms.lease + header.afterlife)
    }

    #[inline]
    fn stamp(&self, state: State) -> Stamp {
        Stamp::new(self.owner, state)
    }

    #[inline]
    fn header(&self, state: State) -> Header {
        Header { stamp: self.stamp(state), fingerprint: self.terms.fingerprint, afterlife: self.terms.afterlife() }
    }

    #[inline]
    fn held_or_vacant(&self) -> Guard {
        Guard::HeldOrVacant(self.stamp(State::Running).to_bytes())
    }
}

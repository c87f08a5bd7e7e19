//! What the layers round a call know of it: who it is, and how far it has come.

use crate::context::{self, Entered, Frame};
use crate::error::Error;
use crate::event::Decision;
use crate::failure::Failure;
use crate::id::CallId;
use crate::key::Operation;
use crate::runtime::{self, Idem};

/// A call that makes attempts.
pub trait Subject {
    /// Where it stands.
    fn progress(&self) -> Progress;
}

/// A call, as of its latest attempt.
pub struct Progress {
    pub(crate) idem: Option<Idem>,
    pub(crate) name: &'static str,
    pub(crate) call_id: Option<CallId>,
    pub(crate) attempt: u32,
}

impl Progress {
    pub(crate) fn report(&self, decision: Decision) {
        runtime::report(self.idem.as_ref(), self.name, self.call_id, decision);
    }

    /// Makes `error` the answer to this attempt.
    #[cold]
    pub(crate) fn refuse<E>(&self, error: Error) -> Failure<E> {
        context::note_replayed(false);
        self.report(Decision::Refused(error.kind()));
        Failure::Refused(error.in_call(self.name, self.call_id))
    }
}

/// A call that is retried and has no key.
pub struct Keyless<N> {
    /// Only called when the name is needed, which on the path of success it is not.
    operation: N,
    idem: Option<Idem>,
    frame: Frame,
}

impl<N: Fn() -> Operation> Keyless<N> {
    /// A call that reports to `idem`, or else to the current runtime.
    #[inline]
    pub fn new(idem: Option<Idem>, operation: N) -> Self {
        Self { frame: Frame::keyless(&operation), operation, idem }
    }

    /// Makes the next attempt.
    #[inline]
    pub fn attempt<Fut: Future>(&mut self, body: impl FnOnce() -> Fut) -> Entered<'_, Fut> {
        self.frame.advance();
        self.frame.enter(body)
    }
}

impl<N: Fn() -> Operation> Subject for Keyless<N> {
    fn progress(&self) -> Progress {
        Progress {
            idem: self.idem.clone().or_else(Idem::find),
            name: (self.operation)().name,
            call_id: Some(self.frame.id()),
            attempt: self.frame.attempt(),
        }
    }
}

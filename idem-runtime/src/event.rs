//! What idem reports about its decisions.

use std::time::Duration;

use tracing::Level;

use crate::error::ErrorKind;
use crate::id::CallId;

/// Receives every [`Event`] of one runtime. Closures implement it.
///
/// It is called in the path of the call, or on idem's background thread, so it must be quick and must not panic.
pub trait Observer: Send + Sync + 'static {
    /// Called once for each decision.
    fn observe(&self, event: &Event);
}

impl<F: Fn(&Event) + Send + Sync + 'static> Observer for F {
    fn observe(&self, event: &Event) {
        self(event);
    }
}

/// One decision about one call. It never holds a key, a token or a payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event {
    /// The operation's name, or the quota's.
    pub name: &'static str,
    /// The call's id, if it got far enough to have one.
    pub call_id: Option<CallId>,
    /// What was decided.
    pub decision: Decision,
}

/// What idem decided.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Decision {
    /// The call holds the key.
    Claimed,
    /// The call holds a key whose last holder was interrupted.
    TookOver,
    /// The call has no key, and runs unprotected as its options allow.
    Unprotected,
    /// The call waits for another with the same key.
    Waiting,
    /// The call got a stored result.
    Replayed,
    /// The call got an error from idem.
    Refused(ErrorKind),
    /// The result is stored.
    Completed,
    /// The result is too large or will not encode, so the record only says that the call is done.
    ResultDropped,
    /// The key is free again.
    Released,
    /// The body may have had its effect, and the record says so.
    Abandoned,
    /// The store did not acknowledge how the call ended. idem keeps trying in the background.
    Deferred,
    /// The store never acknowledged how the call ended.
    Unrecorded,
    /// The record is no longer this call's.
    LeaseLost,
    /// An attempt failed, and another follows.
    Retrying {
        /// The attempt that failed, counted from 1.
        attempt: u32,
        /// The pause before the next.
        delay: Duration,
    },
    /// An attempt failed, and it was the last.
    GaveUp {
        /// The attempt that failed, counted from 1.
        attempt: u32,
    },
    /// A token was issued.
    Issued,
    /// Units of a quota were taken.
    Granted,
    /// Units went back to their quota.
    Refunded,
    /// An operator stored the result of an interrupted call.
    Resolved,
    /// An operator freed a key.
    Forgotten,
}

impl Event {
    /// Emits the `tracing` event, under the target `idem`.
    #[inline]
    pub(crate) fn trace(&self) {
        macro_rules! emit {
            ($level:ident) => {
                tracing::event!(
                    target: "idem",
                    Level::$level,
                    name = self.name,
                    call_id = self.call_id.map(tracing::field::display),
                    decision = ?self.decision,
                )
            };
        }
        match self.decision {
            Decision::TookOver
            | Decision::ResultDropped
            | Decision::Abandoned
            | Decision::Deferred
            | Decision::Unrecorded
            | Decision::LeaseLost
            | Decision::Refused(
                ErrorKind::Store | ErrorKind::Interrupted | ErrorKind::NotInstalled | ErrorKind::Config,
            ) => emit!(WARN),
            _ => emit!(DEBUG),
        }
    }
}

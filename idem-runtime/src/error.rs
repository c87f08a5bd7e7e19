//! Why idem refused a call.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::id::CallId;

/// The reason for an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Another call with this key is still running.
    InProgress,
    /// The store failed or did not answer in time. The body did not run.
    Store,
    /// An attempt took longer than its `timeout`.
    TimedOut,
    /// A part of the key is `None` or empty.
    MissingKey,
    /// The token is unknown, expired, someone else's, or was spent on another operation.
    InvalidToken,
    /// The key was first used with other arguments.
    PayloadMismatch,
    /// An earlier call with this key stopped midway, and may have had its effect.
    Interrupted,
    /// The operation has run, but its result cannot be replayed.
    AlreadyDone,
    /// The row has changed since the caller read its version.
    StaleVersion,
    /// The row is not in a state that the transition starts from, or the record in one that allows the step. That
    /// includes a final error which cannot be replayed.
    WrongState,
    /// No row matches.
    RowNotFound,
    /// A quota has too few units left.
    QuotaExceeded,
    /// No [`Idem`](crate::Idem) is installed, in scope or named by the function.
    NotInstalled,
    /// An option, a setting or the server's set-up is wrong.
    Config,
}

impl ErrorKind {
    /// A name for it that never changes, for clients and metrics to go by: `in_progress`, `payload_mismatch`.
    pub fn code(self) -> &'static str {
        match self {
            Self::InProgress => "in_progress",
            Self::Store => "store",
            Self::TimedOut => "timed_out",
            Self::MissingKey => "missing_key",
            Self::InvalidToken => "invalid_token",
            Self::PayloadMismatch => "payload_mismatch",
            Self::Interrupted => "interrupted",
            Self::AlreadyDone => "already_done",
            Self::StaleVersion => "stale_version",
            Self::WrongState => "wrong_state",
            Self::RowNotFound => "row_not_found",
            Self::QuotaExceeded => "quota_exceeded",
            Self::NotInstalled => "not_installed",
            Self::Config => "config",
        }
    }

    fn message(self) -> &'static str {
        match self {
            Self::InProgress => "a call with this key is still running; try again shortly to get its result",
            Self::Store => "the store failed; try again when it is back",
            Self::TimedOut => "the attempt timed out; try again with the same key",
            Self::MissingKey => "the idempotency key is missing; send one",
            Self::InvalidToken => "the token is unknown, expired or spent on something else; get a new one",
            Self::PayloadMismatch => {
                "this key was first used with other arguments; send the same arguments, or use a new key"
            }
            Self::Interrupted => {
                "an earlier call with this key stopped midway and may have run; \
                 find out whether it had its effect, then resolve or forget its record"
            }
            Self::AlreadyDone => "this was already done and its result cannot be replayed; do not repeat it",
            Self::StaleVersion => "the row has changed since it was read; read it again and redo the edit",
            Self::WrongState => "the row is not in a state that allows this; check its current state",
            Self::RowNotFound => "no row matches; check the id",
            Self::QuotaExceeded => "the quota is used up; ask for less, or wait until it resets",
            Self::NotInstalled => {
                "no idem runtime is installed; call `Idem::connect(url).await?.install()?` or \
                 `Idem::memory().install()?` at start-up"
            }
            Self::Config => "idem is set up wrongly; check its options",
        }
    }
}

/// A refusal: idem did not run the body, or cannot tell how it ended.
///
/// Messages name the operation and the call id, and never a key, token, payload or password.
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: Cow<'static, str>,
    name: Option<&'static str>,
    call_id: Option<CallId>,
    quota: Option<&'static str>,
    retry_after: Option<Duration>,
    store: Option<StoreError>,
}

impl Error {
    /// The reason.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Whether the same call may succeed if it is simply made again.
    pub fn is_retryable(&self) -> bool {
        matches!(self.0.kind, ErrorKind::InProgress | ErrorKind::Store | ErrorKind::TimedOut)
            && !self.0.store.as_ref().is_some_and(StoreError::is_lasting)
    }

    /// How long to wait before trying again, where idem can tell.
    pub fn retry_after(&self) -> Option<Duration> {
        self.0.retry_after
    }

    /// The id of the refused call, if it got far enough to have one.
    pub fn call_id(&self) -> Option<CallId> {
        self.0.call_id
    }

    /// The name of the quota that refused the call, if one did.
    pub fn quota(&self) -> Option<&'static str> {
        self.0.quota
    }

    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl Into<Cow<'static, str>>) -> Self {
        let message = message.into();
        Self(Box::new(Details {
            kind,
            message,
            name: None,
            call_id: None,
            quota: None,
            retry_after: None,
            store: None,
        }))
    }

    #[cold]
    pub(crate) fn config(message: impl Into<Cow<'static, str>>) -> Self {
        Self::new(ErrorKind::Config, message)
    }

    pub(crate) fn in_call(mut self, name: &'static str, call_id: Option<CallId>) -> Self {
        (self.0.name, self.0.call_id) = (Some(name), call_id);
        self
    }

    /// The same failure as a step's: one that arose in connecting.
    #[cfg(feature = "redis")]
    pub(crate) fn into_store_error(self) -> StoreError {
        let Details { store, message, .. } = *self.0;
        store.unwrap_or_else(|| StoreError::lasting(message))
    }

    #[cfg(feature = "http")]
    pub(crate) fn message(&self) -> &str {
        &self.0.message
    }

    pub(crate) fn of_quota(mut self, name: &'static str) -> Self {
        self.0.quota = Some(name);
        self
    }

    pub(crate) fn with_retry_after(mut self, delay: Duration) -> Self {
        self.0.retry_after = Some(delay);
        self
    }
}

impl From<ErrorKind> for Error {
    fn from(kind: ErrorKind) -> Self {
        Self::new(kind, kind.message())
    }
}

impl From<StoreError> for Error {
    fn from(cause: StoreError) -> Self {
        let advice = if cause.is_lasting() { "trying again will not help until that is mended" } else { "try again" };
        let mut error = Self::new(ErrorKind::Store, format!("the store failed: {cause}; {advice}"));
        error.0.store = Some(cause);
        error
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(name) = self.0.name {
            write!(f, "{name}: ")?;
        }
        if let Some(quota) = self.0.quota {
            write!(f, "quota `{quota}`: ")?;
        }
        f.write_str(&self.0.message)?;
        self.0.call_id.map_or(Ok(()), |id| write!(f, " (call {id})"))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}({self})", self.0.kind)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.store.as_ref().map(|store| &*store.cause as _)
    }
}

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// A [`Store`](crate::Store)'s account of a step that failed.
#[derive(Clone, Debug)]
pub struct StoreError {
    cause: Arc<dyn std::error::Error + Send + Sync>,
    unsure: bool,
    lasting: bool,
}

impl StoreError {
    /// The step may have been applied, or may still be: a timeout, a broken connection. When in doubt, use this.
    pub fn unsure(cause: impl Into<Cause>) -> Self {
        Self { cause: cause.into().into(), unsure: true, lasting: false }
    }

    /// The step was not applied and never will be, but a new try may work: no connection, a full store.
    pub fn refused(cause: impl Into<Cause>) -> Self {
        Self { unsure: false, ..Self::unsure(cause) }
    }

    /// The step was not applied, and a new try will fail too: a wrong password, a damaged record.
    pub fn lasting(cause: impl Into<Cause>) -> Self {
        Self { lasting: true, ..Self::refused(cause) }
    }

    pub(crate) fn silence(timeout: Duration) -> Self {
        Self::unsure(format!("no answer within {timeout:?}"))
    }

    /// The same failure, met after an earlier try whose fate is unknown.
    #[cfg(any(feature = "redis", feature = "sql"))]
    pub(crate) fn after_unsure(self) -> Self {
        Self { unsure: true, ..self }
    }

    /// The same failure, with what was being done put in front of its message.
    #[cfg(any(feature = "redis", feature = "sql"))]
    pub(crate) fn while_doing(self, action: impl fmt::Display) -> Self {
        Self { cause: Cause::from(format!("{action}: {self}")).into(), ..self }
    }

    pub(crate) fn is_unsure(&self) -> bool {
        self.unsure
    }

    pub(crate) fn is_lasting(&self) -> bool {
        self.lasting
    }
}

impl fmt::Display for StoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cause.fmt(f)
    }
}

impl std::error::Error for StoreError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.cause.source()
    }
}

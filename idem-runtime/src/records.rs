//! A call's record, seen from outside: to poll it, or for an operator to settle it.

use std::fmt;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Serialize, Serializer};
use tokio::time::{Instant, timeout};

use crate::codec;
use crate::error::{Error, ErrorKind, StoreError};
use crate::event::Decision;
use crate::id::{CallId, Owner};
use crate::key::{Key, Operation};
use crate::protocol::Settlement;
use crate::record::{self, Meaning, Record, State};
use crate::runtime::{Idem, Place};
use crate::store::{Answer, Stored, Write};
use crate::time::Millis;

/// The name under which events report what was done through a handle.
const NAME: &str = "idem.record";

/// Where a call stands.
///
/// As JSON it is `{"status": "running"}` or `{"status": "done", "value": ..}`, whatever the operation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "status", content = "value", rename_all = "snake_case")]
pub enum Status {
    /// There is no record: the call has not been made yet, or its record has expired.
    Unknown,
    /// The body is running.
    Running,
    /// The last try had no effect, and the next one will run.
    Released,
    /// The body stopped midway, and may have had its effect.
    Interrupted,
    /// The body returned this value.
    Done(Value),
    /// The body returned a final error, which was stored as this.
    Failed(Value),
}

/// A stored value of any type. It serializes as that type would.
///
/// Where the result could not be stored, or a token's `ttl` is over, it is empty and serializes as `None`.
#[derive(Clone, PartialEq, Eq)]
pub struct Value(Vec<u8>);

impl Value {
    /// Reads it as a `T`. One that is empty or of another type is an [`AlreadyDone`](ErrorKind::AlreadyDone) error.
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T, Error> {
        codec::decode(&self.0).map_err(record::undecodable)
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.0.is_empty() { serializer.serialize_none() } else { codec::transcode(&self.0, serializer) }
    }
}

/// Shows nothing of the value, which may be a secret.
impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

impl Status {
    fn of(record: Option<&Record>) -> Self {
        let Some(record) = record else { return Self::Unknown };
        match record.meaning() {
            Meaning::Issued if record.header.stamp.owner == Owner::ISSUER => Self::Unknown,
            Meaning::Issued | Meaning::Released => Self::Released,
            Meaning::Running(_) | Meaning::Untimed => Self::Running,
            Meaning::Interrupted => Self::Interrupted,
            Meaning::Done(bytes) => Self::Done(Value(bytes.into())),
            Meaning::Failed(bytes) => Self::Failed(Value(bytes.into())),
            Meaning::Spent if record.header.stamp.state == State::Failed => Self::Failed(Value(Vec::new())),
            Meaning::Spent => Self::Done(Value(Vec::new())),
        }
    }

    /// Whether it is `Done`, `Failed` or `Interrupted`, which no ordinary call changes.
    pub fn is_settled(&self) -> bool {
        matches!(self, Self::Done(_) | Self::Failed(_) | Self::Interrupted)
    }
}

/// The record of one call, which may not exist.
///
/// ```
/// use idem_runtime::{Error, Idem, Status, idempotent, key};
///
/// #[idempotent(name = "users.register", key = "{user_id}:{call_sn}")]
/// async fn register(user_id: u64, call_sn: &str) -> Result<u32, Error> {
///     Ok(42)
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), Error> {
/// let (idem, user_id, call_sn) = (Idem::memory(), 7, "a1");
/// let record = idem.record("users.register", key!("{user_id}:{call_sn}"));
/// assert_eq!(record.status().await?, Status::Unknown);
///
/// idem.scope(register(user_id, call_sn)).await?;
/// let Status::Done(seat) = record.status().await? else { panic!() };
/// assert_eq!(seat.decode::<u32>()?, 42);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct RecordHandle {
    idem: Idem,
    id: Result<CallId, Error>,
}

impl Idem {
    /// The record of the operation `name` under `key`. Whoever can name both can read the result, so put the
    /// caller's identity in the key.
    #[expect(clippy::needless_pass_by_value, reason = "it is written as `record(name, key!(..))`")]
    pub fn record(&self, name: &str, key: Key) -> RecordHandle {
        RecordHandle { idem: self.clone(), id: key.id(self.namespace(), Operation::digest_of(name)) }
    }

    /// The record that has this id, as [`Error::call_id`] and events give it.
    pub fn record_by_id(&self, id: CallId) -> RecordHandle {
        RecordHandle { idem: self.clone(), id: Ok(id) }
    }

    /// The record of the call that `token` buys. `owner` is as for [`issue_token`](Self::issue_token).
    pub fn token_record(&self, owner: impl Serialize, token: impl Serialize) -> RecordHandle {
        RecordHandle { idem: self.clone(), id: self.token_id(&owner, &token) }
    }
}

impl RecordHandle {
    /// The call's id, unless its key is unusable.
    pub fn id(&self) -> Result<CallId, Error> {
        self.id.clone()
    }

    /// Where the call stands. It takes one round trip and changes nothing.
    pub async fn status(&self) -> Result<Status, Error> {
        Ok(Status::of(self.read().await?.as_ref()))
    }

    /// The status as soon as it [is settled](Status::is_settled), or else as it is when `patience` runs out.
    pub async fn wait(&self, patience: Duration) -> Result<Status, Error> {
        let (start, place) = (Instant::now(), Place::watch(&self.idem, self.id()?));
        loop {
            let nudged = place.nudged();
            let record = self.read().await?;
            let (status, left) = (Status::of(record.as_ref()), patience.saturating_sub(start.elapsed()));
            if status.is_settled() || left.is_zero() {
                return Ok(status);
            }
            let pause = match record.as_ref().map(|record| (record.header.stamp.owner, record.meaning())) {
                Some((holder, Meaning::Running(lease))) => place.patience(holder, lease),
                _ => place.patience(Owner::ISSUER, Millis::MAX),
            };
            _ = timeout(pause.min(left), nudged).await;
        }
    }

    /// Settles an interrupted call with its true result, which must be of the type that the function returns.
    /// Duplicates then replay it, for the longer of `ttl` and five minutes; a token's, also for the token's lifetime.
    ///
    /// | the call is | the answer is |
    /// |---|---|
    /// | running | [`InProgress`](ErrorKind::InProgress) |
    /// | done with this very result | `Ok` |
    /// | done otherwise | [`AlreadyDone`](ErrorKind::AlreadyDone) |
    /// | unknown or released | [`WrongState`](ErrorKind::WrongState) |
    pub async fn resolve<T: Serialize + ?Sized>(&self, result: &T) -> Result<(), Error> {
        let result = Settlement::new(State::Done, result, self.idem.max_result_size())
            .map_err(|flaw| self.error(Error::config(format!("the result cannot be stored: {flaw}"))))?;
        let resolved = Status::Done(Value(result.bytes().into()));
        let needs_write = |status: Status| match status {
            Status::Interrupted => Ok(true),
            _ if status == resolved => Ok(false),
            Status::Running => Err(Self::alive()),
            Status::Done(_) | Status::Failed(_) => {
                Err(Error::new(ErrorKind::AlreadyDone, "the call has a result already; read it with `status`"))
            }
            Status::Unknown | Status::Released => {
                Err(Error::new(ErrorKind::WrongState, "no interrupted call has this key; check the name and the key"))
            }
        };
        self.settle(needs_write, |id, record| Write::resolve(id, record, result), Decision::Resolved).await
    }

    /// Frees the key, so that the next call runs its body, whether the last one was interrupted or done. It refuses a
    /// running call with [`InProgress`](ErrorKind::InProgress).
    ///
    /// A token can then be spent again, also past its expiry. Units of a quota that the call took stay taken.
    pub async fn forget(&self) -> Result<(), Error> {
        let needs_write = |status| match status {
            Status::Running => Err(Self::alive()),
            status => Ok(status.is_settled()),
        };
        self.settle(needs_write, Write::forget, Decision::Forgotten).await
    }

    async fn read(&self) -> Result<Option<Record>, Error> {
        self.idem.read(NAME, self.id()?).await.map_err(|error| self.error(error.into()))
    }

    /// Reads the record and replaces it, if its status calls for that.
    ///
    /// A record that has changed in between is judged but never replaced, because the operator has not seen it.
    async fn settle(
        &self,
        needs_write: impl Fn(Status) -> Result<bool, Error>,
        write: impl FnOnce(CallId, &Record) -> Write,
        decision: Decision,
    ) -> Result<(), Error> {
        let judge = |record: Option<&Record>| needs_write(Status::of(record)).map_err(|error| self.error(error));
        let failed = |error: StoreError| self.error(error.into());
        let write = match self.read().await? {
            Some(record) if judge(Some(&record))? => write(self.id()?, &record),
            record => return judge(record.as_ref()).map(drop),
        };
        match self.idem.write(NAME, &write).await.map_err(failed)? {
            // Finding its own bytes means that the write arrived twice.
            Answer::Found(found) if found.as_ref().is_none_or(|found| found.record != write.record()) => {
                if judge(found.map(Stored::parse).transpose().map_err(failed)?.as_ref())? {
                    let message = "the record changed while it was being settled; look at its status again";
                    return Err(self.error(Error::new(ErrorKind::WrongState, message)));
                }
            }
            _ => self.idem.report(NAME, Some(write.id()), decision),
        }
        Ok(())
    }

    fn alive() -> Error {
        Error::new(ErrorKind::InProgress, "the call is still running; wait until it ends or its lease lapses")
    }

    fn error(&self, error: Error) -> Error {
        error.in_call(NAME, self.id.as_ref().ok().copied())
    }
}

//! What a call does about the record that it finds. It is the same under every strategy.

use serde::de::DeserializeOwned;

use crate::codec;
use crate::context::{self, Outcome};
use crate::error::{Error, ErrorKind};
use crate::failure::{Failure, FinalRule};
use crate::id::Owner;
use crate::protocol::{Claim, Terms};
use crate::record::{Meaning, Record};
use crate::time::Millis;

pub(crate) enum Next {
    Claim(Claim),
    Replay(Record),
    Wait(Holder),
}

/// Somebody else's claim.
#[derive(Clone, Copy)]
pub(crate) struct Holder {
    pub owner: Owner,
    /// What is left of its lease, if the store said.
    pub lease: Option<Millis>,
}

#[inline]
pub(crate) fn judge(terms: &Terms, rerun: bool, found: Option<Record>) -> Result<Next, Error> {
    let is_token = terms.token_lifetime.is_some();
    let Some(record) = found else {
        return if is_token { Err(ErrorKind::InvalidToken.into()) } else { Ok(Next::Claim(Claim::first(*terms))) };
    };
    let (ours, theirs, owner) = (terms.fingerprint, record.header.fingerprint, record.header.stamp.owner);
    Ok(match record.meaning() {
        Meaning::Issued | Meaning::Released => Next::Claim(Claim::over(*terms, &record)),
        Meaning::Spent => return Err(ErrorKind::InvalidToken.into()),
        _ if is_token && theirs.operation != ours.operation => return Err(ErrorKind::InvalidToken.into()),
        _ if theirs != ours => return Err(ErrorKind::PayloadMismatch.into()),
        Meaning::Done(_) | Meaning::Failed(_) => Next::Replay(record),
        Meaning::Running(lease) => Next::Wait(Holder { owner, lease: Some(lease) }),
        Meaning::Untimed => Next::Wait(Holder { owner, lease: None }),
        Meaning::Interrupted if rerun => Next::Claim(Claim::over(*terms, &record)),
        Meaning::Interrupted => return Err(ErrorKind::Interrupted.into()),
    })
}

/// The value or the final error that `record` holds.
#[inline]
pub(crate) fn replay<T: DeserializeOwned, E>(
    record: &Record,
    final_err: &impl FinalRule<E>,
    report: impl FnOnce(),
) -> Result<Outcome<T>, Failure<E>> {
    let result = record.replay(codec::decode, |bytes| final_err.decode(bytes)).map_err(Failure::Refused)?;
    report();
    context::note_replayed(true);
    result.map(|value| Outcome { value, replayed: true }).map_err(Failure::Final)
}

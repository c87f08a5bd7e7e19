//! The bytes stored under a call id, and what they mean.
//!
//! A record is a header and then, once there is one, the encoded result. Its first fields are ordered so that a
//! store can check every condition of the protocol by comparing a prefix.

use crate::codec::CodecError;
use crate::error::{Error, ErrorKind, StoreError};
use crate::id::Owner;
use crate::key::Fingerprint;
use crate::time::Millis;

const VERSION: u8 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum State {
    /// A token that can be spent.
    Issued = b'T',
    Running = b'R',
    /// Left by a claim that had no effect, so that the claim cannot land again late.
    Released = b'F',
    Interrupted = b'I',
    /// Holds a value, unless that could not be stored.
    Done = b'D',
    /// Holds a final error, unless that could not be stored.
    Failed = b'E',
}

impl State {
    const ALL: [Self; 6] = [Self::Done, Self::Running, Self::Issued, Self::Released, Self::Interrupted, Self::Failed];
}

/// The start of a record. Every write changes it, so it serves for compare-and-set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stamp {
    pub owner: Owner,
    pub state: State,
    /// Counts renewals, so that a takeover fails if the holder has spoken since the record was read.
    pub beat: u16,
}

impl Stamp {
    pub const LEN: usize = 12;
    /// The length of the prefix that names owner and state.
    pub const HOLDER_LEN: usize = 10;

    pub const fn new(owner: Owner, state: State) -> Self {
        Self { owner, state, beat: 0 }
    }

    #[inline]
    pub fn to_bytes(self) -> [u8; Self::LEN] {
        let mut bytes = [VERSION; Self::LEN];
        bytes[1..9].copy_from_slice(&self.owner.0);
        bytes[9] = self.state as u8;
        bytes[10..].copy_from_slice(&self.beat.to_le_bytes());
        bytes
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Header {
    pub stamp: Stamp,
    pub fingerprint: Fingerprint,
    /// How long the record is kept after its lease, or its `ttl`, has run out. Together with the time that the
    /// store says is left, this lets the store's clock judge both.
    pub afterlife: Millis,
}

impl Header {
    pub const LEN: usize = 38;

    #[inline]
    pub fn to_bytes(self) -> [u8; Self::LEN] {
        let mut bytes = [0; Self::LEN];
        bytes[..12].copy_from_slice(&self.stamp.to_bytes());
        bytes[12..16].copy_from_slice(&self.fingerprint.operation);
        bytes[16..32].copy_from_slice(&self.fingerprint.payload);
        bytes[32..].copy_from_slice(&self.afterlife.0.to_le_bytes()[..6]);
        bytes
    }

    #[inline]
    fn from_bytes(bytes: &[u8; Self::LEN]) -> Option<Self> {
        fn field<const N: usize>(bytes: &[u8]) -> [u8; N] {
            std::array::from_fn(|i| bytes.get(i).copied().unwrap_or(0))
        }
        let state = State::ALL.into_iter().find(|&state| state as u8 == bytes[9])?;
        Some(Self {
            stamp: Stamp { owner: Owner(field(&bytes[1..])), state, beat: u16::from_le_bytes(field(&bytes[10..])) },
            fingerprint: Fingerprint { operation: field(&bytes[12..]), payload: field(&bytes[16..]) },
            afterlife: Millis(u64::from_le_bytes(field(&bytes[32..]))),
        })
    }
}

/// A record as a store returned it.
#[derive(Clone, Debug)]
pub(crate) struct Record {
    pub header: Header,
    /// How much longer the store keeps it, if the store said.
    pub remaining: Option<Millis>,
    bytes: Vec<u8>,
}

/// What a record says about its key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Meaning<'a> {
    /// A token that can be spent.
    Issued,
    /// The last claim had no effect.
    Released,
    /// A holder is alive, for this long at least.
    Running(Millis),
    /// A holder stopped midway or fell silent.
    Interrupted,
    /// The value, or no bytes if it could not be stored.
    Done(&'a [u8]),
    /// The same for a final error.
    Failed(&'a [u8]),
    /// A token whose result is past its `ttl`.
    Spent,
    /// It depends on the time left, which the store did not say. A read tells.
    Untimed,
}

impl Record {
    #[inline]
    pub fn parse(bytes: Vec<u8>, remaining: Option<Millis>) -> Result<Self, StoreError> {
        match bytes.first_chunk().filter(|header| header[0] == VERSION).and_then(Header::from_bytes) {
            Some(header) => Ok(Self { header, remaining, bytes }),
            None => Err(StoreError::lasting(format!(
                "the record is corrupt, or has a format version other than {VERSION} that a newer idem wrote"
            ))),
        }
    }

    pub fn owner_of(bytes: &[u8]) -> Option<Owner> {
        bytes.first_chunk().and_then(Header::from_bytes).map(|header| header.stamp.owner)
    }

    #[inline]
    pub fn meaning(&self) -> Meaning<'_> {
        let Header { stamp, afterlife, .. } = self.header;
        let left = match self.remaining {
            _ if afterlife == Millis::ZERO => Some(Millis::MAX),
            remaining => remaining.map(|remaining| remaining - afterlife),
        };
        match (stamp.state, left) {
            (State::Issued, _) => Meaning::Issued,
            (State::Released, _) => Meaning::Released,
            (State::Interrupted, _) | (State::Running, Some(Millis::ZERO)) => Meaning::Interrupted,
            (_, None) => Meaning::Untimed,
            (State::Running, Some(lease)) => Meaning::Running(lease),
            (_, Some(Millis::ZERO)) => Meaning::Spent,
            (State::Done, _) => Meaning::Done(&self.bytes[Header::LEN..]),
            (State::Failed, _) => Meaning::Failed(&self.bytes[Header::LEN..]),
        }
    }

    /// The value or the final error of a settled record. One that cannot be had is never a miss.
    #[inline]
    pub fn replay<'a, T, E>(
        &'a self,
        value: impl FnOnce(&'a [u8]) -> Result<T, CodecError>,
        error: impl FnOnce(&'a [u8]) -> Result<E, CodecError>,
    ) -> Result<Result<T, E>, Error> {
        match self.meaning() {
            Meaning::Done(bytes) => value(bytes).map(Ok).map_err(undecodable),
            // Not `AlreadyDone`, which callers take for success.
            Meaning::Failed(bytes) => error(bytes).map(Err).map_err(|_| {
                let message = "this key's call failed for good, with an error that cannot be replayed; use a new key";
                Error::new(ErrorKind::WrongState, message)
            }),
            _ => Err(ErrorKind::AlreadyDone.into()),
        }
    }
}

/// The error for a stored value that does not decode.
pub(crate) fn undecodable(flaw: CodecError) -> Error {
    if flaw == CodecError::Empty {
        return ErrorKind::AlreadyDone.into();
    }
    let message = format!("this was already done, and its result cannot be read because {flaw}; do not repeat it");
    Error::new(ErrorKind::AlreadyDone, message)
}

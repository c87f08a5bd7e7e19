//! The digests and random numbers that stand for calls and their holders.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sha2::{Digest as _, Sha256};

/// The first 128 bits of a SHA-256 digest.
pub(crate) type Digest = [u8; 16];

/// Digests the concatenation of `pieces`.
#[inline]
pub(crate) fn digest(pieces: &[&[u8]]) -> Digest {
    let mut hasher = Sha256::new();
    for piece in pieces {
        hasher.update(piece);
    }
    let full = hasher.finalize();
    std::array::from_fn(|i| full[i])
}

/// The digest that stands for a namespace.
pub(crate) fn namespace(name: &str) -> Digest {
    digest(&[b"namespace:", name.as_bytes()])
}

/// Joins the digests of two names into one, which leaves room for a UUID key in the same SHA-256 block.
#[inline]
pub(crate) fn join(a: Digest, b: Digest) -> Digest {
    std::array::from_fn(|i| a[i] ^ b[i])
}

/// The identity of a call: a digest of its namespace, name and key.
///
/// It is the same across attempts, duplicates and processes, which makes it the idempotency key to send
/// downstream. It prints, parses and serializes as 32 hexadecimal digits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct CallId(Digest);

impl CallId {
    /// The id that has these bytes.
    pub const fn from_bytes(bytes: [u8; 16]) -> Self {
        Self(bytes)
    }

    /// The id's bytes.
    pub const fn as_bytes(&self) -> &[u8; 16] {
        &self.0
    }

    pub(crate) fn random() -> Self {
        Self(rand::random())
    }
}

impl Hash for CallId {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u128(u128::from_le_bytes(self.0));
    }
}

impl fmt::Display for CallId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}

impl fmt::Debug for CallId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CallId({self})")
    }
}

impl FromStr for CallId {
    type Err = ParseCallIdError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        hex::FromHex::from_hex(text.trim()).map(Self).map_err(|_| ParseCallIdError(()))
    }
}

impl Serialize for CallId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for CallId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

/// The text is not a [`CallId`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseCallIdError(());

impl fmt::Display for ParseCallIdError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a call id is 32 hexadecimal digits")
    }
}

impl std::error::Error for ParseCallIdError {}

/// Who wrote a record. Every claim draws a new one, so a late step of one claim cannot touch the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Owner(pub [u8; 8]);

impl Owner {
    /// The owner of a token that nobody has tried to spend yet.
    pub const ISSUER: Self = Self([0; 8]);

    /// Seven random bytes, after one that stands for this thread.
    #[inline]
    pub fn fresh() -> Self {
        static THREADS: AtomicU8 = AtomicU8::new(0);
        thread_local!(static THREAD: u8 = THREADS.fetch_add(1, Relaxed));
        Self((rand::random::<u64>() << 8 | u64::from(THREAD.with(|thread| *thread))).to_le_bytes())
    }

    /// Stands for the thread that made the claim.
    #[inline]
    pub fn thread(self) -> u8 {
        self.0[0]
    }

    /// A hash, for tables.
    #[inline]
    pub fn spread(self) -> u64 {
        u64::from_le_bytes(self.0) >> 8 | u64::from(self.0[1]) << 56
    }
}

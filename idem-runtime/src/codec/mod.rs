//! The serde format of stored results, and its canonical form for digests.
//!
//! JSON, `MessagePack` and CBOR all write `Some(None)` as `None`, so a replay through them could differ from the
//! original. This format is self-describing like they are, and marks every `Some`.

mod decode;
mod encode;
mod item;
mod octet;

use std::fmt;

pub(crate) use decode::{decode, transcode};
#[cfg(feature = "http")]
pub(crate) use encode::rearrange;
pub(crate) use encode::{encode, encode_canonical};
pub(crate) use item::Item;

/// How deeply values may nest. It keeps recursion well inside a thread's stack.
const MAX_DEPTH: u16 = 256;

/// Why a value could not be written or read.
///
/// It drops serde's own messages, because they quote the value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CodecError {
    TooDeep,
    TooLarge,
    Damaged,
    Rejected,
}

impl fmt::Display for CodecError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooDeep => write!(f, "it nests more than {MAX_DEPTH} levels deep"),
            Self::TooLarge => f.write_str("it is over the size limit"),
            Self::Damaged => f.write_str("its bytes are damaged"),
            Self::Rejected => f.write_str("its type's serde implementation rejects it"),
        }
    }
}

impl std::error::Error for CodecError {}

impl serde::ser::Error for CodecError {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self::Rejected
    }
}

impl serde::de::Error for CodecError {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self::Rejected
    }
}

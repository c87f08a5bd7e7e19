//! The serde format of stored results, and its canonical form for digests.
//!
//! JSON, `MessagePack` and CBOR all write `Some(None)` as `None`, so a replay through them could differ from the
//! original. This format is self-describing like they are, and marks every `Some`.

mod decode;
mod encode;
mod item;
mod octet;
mod transcode;

use std::fmt;

pub(crate) use decode::decode;
#[cfg(feature = "http")]
pub(crate) use encode::rearrange;
pub(crate) use encode::{encode, encode_canonical};
pub(crate) use item::Item;
pub(crate) use transcode::transcode;

/// How deeply values may nest. It keeps recursion well inside a thread's stack.
const MAX_DEPTH: u16 = 256;

/// `serde_json` passes raw text to its serializer as a struct that has such a name, as does its one field.
const RAW_JSON: [&str; 2] = ["$serde_json::private::RawValue", "$serde_json::private::Number"];

/// Why a value could not be written or read.
///
/// It drops serde's own messages, because they quote the value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CodecError {
    TooDeep,
    TooLarge,
    /// There are no bytes, which stands for a value that could not be stored.
    Empty,
    Damaged,
    Rejected,
}

impl fmt::Display for CodecError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooDeep => write!(f, "it nests more than {MAX_DEPTH} levels deep"),
            Self::TooLarge => f.write_str("it is over the size limit"),
            Self::Empty => f.write_str("it was not stored"),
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

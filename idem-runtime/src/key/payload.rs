//! The arguments that a duplicate must repeat.

use serde::Serialize;

use super::Operation;
use crate::codec::{self, CodecError};
use crate::error::Error;
use crate::id::{self, Digest};

/// The compared arguments, in canonical form.
#[derive(Clone, Default)]
pub(crate) struct Payload {
    bytes: Vec<u8>,
    flaw: Option<CodecError>,
}

impl Payload {
    #[inline]
    pub fn add<T: Serialize + ?Sized>(&mut self, value: &T) {
        if self.bytes.capacity() == 0 {
            self.bytes = Vec::with_capacity(256);
        }
        if let Err(flaw) = codec::encode_canonical(value, &mut self.bytes) {
            self.flaw = Some(flaw);
        }
    }

    #[inline]
    pub fn fingerprint(&self, operation: &Operation) -> Result<Fingerprint, Error> {
        if let Some(flaw) = self.flaw {
            return Err(Error::config(format!("an argument cannot be compared: {flaw}; leave it out with `skip(..)`")));
        }
        Ok(Fingerprint {
            operation: std::array::from_fn(|i| operation.digest[i]),
            payload: if self.bytes.is_empty() { Digest::default() } else { id::digest(&[&self.bytes]) },
        })
    }
}

/// What a record remembers of the call that wrote it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Fingerprint {
    /// The start of the name's digest. A token's id leaves the name out, so this tells which operation spent it.
    pub operation: [u8; 4],
    pub payload: Digest,
}

//! The format's alphabet.
//!
//! An item starts with one byte: three bits of kind, then five that hold a number below 16, or else 15 plus the
//! count of little-endian bytes in which the number follows.

use super::CodecError;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Item<'a> {
    Uint(u128),
    /// Below zero.
    Negative(i128),
    Text(&'a [u8]),
    Bytes(&'a [u8]),
    /// A sequence of `u8`, which as items of their own would take twice the room. Eight bytes of length come first.
    Octets(&'a [u8]),
    Char(char),
    F32(f32),
    F64(f64),
    Bool(bool),
    Unit,
    None,
    /// One value follows.
    Some,
    /// Values follow, up to `End`.
    Seq,
    /// Keys and values follow in turn, up to `End`.
    Map,
    End,
    /// The map that follows is how `serde_json` spells raw text, and not a map of the user's that looks like that.
    RawJson,
}

const UINT: u8 = 0x00;
const NEGATIVE: u8 = 0x20;
const TEXT: u8 = 0x40;
const BYTES: u8 = 0x60;
const CHAR: u8 = 0x80;
const F32: u8 = 0xa0;
const F64: u8 = 0xc0;
const FALSE: u8 = 0xe0;
const TRUE: u8 = 0xe1;
const UNIT: u8 = 0xe2;
const NONE: u8 = 0xe3;
const SOME: u8 = 0xe4;
const SEQ: u8 = 0xe5;
const MAP: u8 = 0xe6;
const END: u8 = 0xe7;
const OCTETS: u8 = 0xe8;
const RAW_JSON: u8 = 0xe9;

const KIND: u8 = 0xe0;
const INLINE: u8 = 15;

#[allow(clippy::inline_always, reason = "callers name the variant, so the match folds away")]
impl<'a> Item<'a> {
    #[inline]
    pub fn int(value: i128) -> Self {
        u128::try_from(value).map_or(Self::Negative(value), Self::Uint)
    }

    /// Whether `input` starts with this item, which must be one that is a single byte.
    #[inline(always)]
    pub fn starts(self, input: &[u8]) -> bool {
        input.first() == Some(&self.head().0)
    }

    #[inline(always)]
    fn head(self) -> (u8, u128) {
        match self {
            Self::Uint(value) => (UINT, value),
            Self::Negative(value) => (NEGATIVE, (!value).cast_unsigned()),
            Self::Text(text) => (TEXT, text.len() as u128),
            Self::Bytes(bytes) => (BYTES, bytes.len() as u128),
            Self::Char(char) => (CHAR, char.into()),
            Self::F32(value) => (F32, value.to_bits().into()),
            Self::F64(value) => (F64, value.to_bits().into()),
            Self::Bool(value) => (if value { TRUE } else { FALSE }, 0),
            Self::Unit => (UNIT, 0),
            Self::None => (NONE, 0),
            Self::Some => (SOME, 0),
            Self::Seq => (SEQ, 0),
            Self::Map => (MAP, 0),
            Self::End => (END, 0),
            Self::Octets(_) => (OCTETS, 0),
            Self::RawJson => (RAW_JSON, 0),
        }
    }

    #[inline(always)]
    pub fn write(self, out: &mut Vec<u8>) {
        let (kind, number) = self.head();
        match u8::try_from(number) {
            Ok(small @ ..=INLINE) => out.push(kind | small),
            Ok(byte) => out.extend_from_slice(&[kind | (INLINE + 1), byte]),
            Err(_) => write_wide(kind, number, out),
        }
        if let Self::Octets(bytes) = self {
            out.extend_from_slice(&(bytes.len() as u64).to_le_bytes());
        }
        if let Self::Text(bytes) | Self::Bytes(bytes) | Self::Octets(bytes) = self {
            out.extend_from_slice(bytes);
        }
    }

    #[inline(always)]
    pub fn read(input: &mut &'a [u8]) -> Result<Self, CodecError> {
        let mut take = |count: usize| input.split_off(..count).ok_or(CodecError::Damaged);
        let first = take(1)?[0];
        let number = match first & !KIND {
            small @ ..=INLINE => small.into(),
            wide if wide == INLINE + 1 => take(1)?[0].into(),
            wide => little_endian(take((wide - INLINE).into())?),
        };
        Ok(match (first & KIND, first) {
            (UINT, _) => Self::Uint(number),
            (NEGATIVE, _) => Self::Negative(!narrow::<i128>(number)?),
            (TEXT, _) => Self::Text(take(narrow(number)?)?),
            (BYTES, _) => Self::Bytes(take(narrow(number)?)?),
            (CHAR, _) => Self::Char(char::from_u32(narrow(number)?).ok_or(CodecError::Damaged)?),
            (F32, _) => Self::F32(f32::from_bits(narrow(number)?)),
            (F64, _) => Self::F64(f64::from_bits(narrow(number)?)),
            (_, FALSE | TRUE) => Self::Bool(first == TRUE),
            (_, UNIT) => Self::Unit,
            (_, NONE) => Self::None,
            (_, SOME) => Self::Some,
            (_, SEQ) => Self::Seq,
            (_, MAP) => Self::Map,
            (_, END) => Self::End,
            (_, OCTETS) => {
                let length = little_endian(take(8)?);
                Self::Octets(take(narrow(length)?)?)
            }
            (_, RAW_JSON) => Self::RawJson,
            _ => return Err(CodecError::Damaged),
        })
    }
}

#[inline]
#[expect(clippy::cast_possible_truncation, reason = "a u128 has at most 16 bytes")]
fn write_wide(kind: u8, number: u128, out: &mut Vec<u8>) {
    let width = 16 - (number.leading_zeros() / 8) as u8;
    out.push(kind | (INLINE + width));
    // A copy of fixed length, cut back afterwards, is faster than one of variable length.
    out.extend_from_slice(&number.to_le_bytes());
    out.truncate(out.len() - usize::from(16 - width));
}

#[inline]
fn little_endian(bytes: &[u8]) -> u128 {
    bytes.iter().rfold(0, |number, &byte| number << 8 | u128::from(byte))
}

#[inline]
fn narrow<T: TryFrom<u128>>(number: u128) -> Result<T, CodecError> {
    T::try_from(number).map_err(|_| CodecError::Damaged)
}

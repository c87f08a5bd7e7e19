//! What identifies a call: the operation's name, the key, and a fingerprint of the other arguments.

mod name;
mod payload;

use std::fmt;

use serde::Serialize;

pub use name::{Operation, Site};
pub(crate) use payload::{Fingerprint, Payload};

use crate::codec::{self, CodecError, Item};
use crate::error::{Error, ErrorKind};
use crate::id::{self, CallId, Digest};
use crate::time::Millis;

/// Builds a [`Key`] from a template over local variables, as `key = ".."` does over a function's arguments.
///
/// ```
/// # struct User { id: u64 }
/// let (user, order_no) = (User { id: 7 }, "A-1");
/// let key = idem_runtime::key!("{user.id}:{order_no}");
/// ```
#[macro_export]
macro_rules! key {
    ($template:literal $(,)?) => {
        $crate::__private::key!($crate $template)
    };
}

/// An idempotency key: literal text and parts, each kept apart from its neighbours.
///
/// [`key!`](crate::key) builds one from a template. A scalar part counts as its text, so `7u64` and `"7"` name one
/// key. A part that is `None`, empty or blank makes a key that every call refuses with
/// [`MissingKey`](ErrorKind::MissingKey).
///
/// ```
/// use idem_runtime::{Key, key};
///
/// let id = 7u64;
/// assert_eq!(key!("order:{id}"), Key::new().text("order:").part("7"));
/// ```
#[derive(Clone, Default, PartialEq, Eq)]
#[must_use]
pub struct Key {
    /// Literal text as `Bytes` items, and parts in canonical form with their scalars as `Text`.
    bytes: Vec<u8>,
    flaw: Option<Flaw>,
}

/// Why a key cannot be used. Where there are several reasons, the last variant wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Flaw {
    None,
    Empty,
    Unserializable,
}

impl Key {
    /// A key with nothing in it yet.
    #[inline]
    pub fn new() -> Self {
        Self { bytes: Vec::with_capacity(128), flaw: None }
    }

    /// Appends literal text, as a template has between its placeholders.
    #[inline]
    pub fn text(mut self, text: &str) -> Self {
        if !text.is_empty() {
            Item::Bytes(text.as_bytes()).write(&mut self.bytes);
        }
        self
    }

    /// Appends a value, as a template's placeholder does.
    #[inline]
    pub fn part<T: Serialize + ?Sized>(mut self, value: &T) -> Self {
        let start = self.bytes.len();
        let written = codec::encode_canonical(value, &mut self.bytes).and_then(|()| self.spell_out(start));
        if written.is_err() {
            self.flaw = Some(Flaw::Unserializable);
        }
        self
    }

    /// Rewrites the part that begins at `start` so that its scalars are text.
    fn spell_out(&mut self, start: usize) -> Result<(), CodecError> {
        // Strings and integers, which nearly all parts are, need no second buffer.
        match Item::read(&mut &self.bytes[start..])? {
            Item::Text(text) if !is_blank(text) => {}
            Item::Uint(number) => {
                self.bytes.truncate(start);
                self.scalar(itoa::Buffer::new().format(number).as_bytes());
            }
            _ => {
                let part = self.bytes.split_off(start);
                self.spell(&part)?;
            }
        }
        Ok(())
    }

    fn spell(&mut self, mut part: &[u8]) -> Result<(), CodecError> {
        while !part.is_empty() {
            let rest = part;
            match Item::read(&mut part)? {
                Item::Text(text) | Item::Bytes(text) => self.scalar(text),
                Item::Uint(value) => self.scalar(value.to_string().as_bytes()),
                Item::Negative(value) => self.scalar(value.to_string().as_bytes()),
                Item::Char(value) => self.scalar(value.to_string().as_bytes()),
                Item::F32(value) => self.scalar(value.to_string().as_bytes()),
                Item::F64(value) => self.scalar(value.to_string().as_bytes()),
                Item::Bool(value) => self.scalar(value.to_string().as_bytes()),
                Item::Some | Item::RawJson => {}
                Item::None => self.note(Flaw::None),
                Item::Unit | Item::Octets([]) => self.note(Flaw::Empty),
                Item::Octets(numbers) => {
                    Item::Seq.write(&mut self.bytes);
                    for number in numbers {
                        self.scalar(itoa::Buffer::new().format(*number).as_bytes());
                    }
                    Item::End.write(&mut self.bytes);
                }
                Item::Seq | Item::Map if Item::End.starts(part) => self.note(Flaw::Empty),
                bracket @ (Item::Seq | Item::End) => bracket.write(&mut self.bytes),
                Item::Map => {
                    part = rest;
                    let map = next_value(&mut part)?;
                    self.bytes.extend_from_slice(map);
                    if has_blank(map) {
                        self.note(Flaw::Empty);
                    }
                }
            }
        }
        Ok(())
    }

    fn scalar(&mut self, text: &[u8]) {
        if is_blank(text) {
            self.note(Flaw::Empty);
        }
        Item::Text(text).write(&mut self.bytes);
    }

    fn note(&mut self, flaw: Flaw) {
        self.flaw = self.flaw.max(Some(flaw));
    }

    /// Whether a `None` part is all that is wrong with the key.
    pub(crate) fn is_absent(&self) -> bool {
        self.flaw == Some(Flaw::None)
    }

    #[inline]
    fn usable(&self) -> Result<&[u8], Error> {
        let missing = |message| Err(Error::new(ErrorKind::MissingKey, message));
        match self.flaw {
            None if !self.bytes.is_empty() => Ok(&self.bytes),
            Some(Flaw::None) => missing("a part of the idempotency key is missing; send a value for it"),
            None | Some(Flaw::Empty) => missing("a part of the idempotency key is empty; send a value for it"),
            Some(Flaw::Unserializable) => {
                Err(Error::config("a part of the key fails to serialize; build the key from plainer values"))
            }
        }
    }

    /// The id of this key under an operation.
    #[inline]
    pub(crate) fn id(&self, namespace: Digest, operation: Digest) -> Result<CallId, Error> {
        Ok(CallId::from_bytes(id::digest(&[&id::join(namespace, operation), self.usable()?])))
    }

    /// The id of this key as owner and token, which no operation and no literal text is part of.
    ///
    /// Tuples are opened too, so that one owner `(a, b)` pairs with the placeholders `{a}` and `{b}`. The
    /// second value is the expiry that the token ends in. It can be trusted if the id has a record.
    pub(crate) fn token_id(&self, namespace: Digest) -> Result<(CallId, Millis), Error> {
        let mut input = self.usable()?;
        let mut parts = Vec::with_capacity(input.len());
        loop {
            let mut rest = input;
            match Item::read(&mut rest) {
                Ok(Item::Bytes(_) | Item::Seq | Item::End) => input = rest,
                Ok(_) => parts.extend_from_slice(next_value(&mut input).map_err(|_| ErrorKind::InvalidToken)?),
                Err(_) => break,
            }
        }
        let digits = parts.last_chunk::<12>().and_then(|digits| str::from_utf8(digits).ok());
        let expiry = digits.and_then(|digits| u64::from_str_radix(digits, 16).ok()).unwrap_or(0);
        Ok((CallId::from_bytes(id::digest(&[&namespace, &parts])), Millis(expiry)))
    }

    /// The start of a token's key. `()` names nobody.
    pub(crate) fn of_owner<T: Serialize + ?Sized>(owner: &T) -> Self {
        if std::any::type_name::<T>().trim_start_matches('&') == "()" { Self::new() } else { Self::new().part(owner) }
    }
}

#[inline]
fn is_blank(text: &[u8]) -> bool {
    text.iter().all(u8::is_ascii_whitespace)
}

fn has_blank(mut items: &[u8]) -> bool {
    std::iter::from_fn(|| Item::read(&mut items).ok()).any(|item| matches!(item, Item::Text(text) if is_blank(text)))
}

/// Splits one whole value off `input`.
fn next_value<'a>(input: &mut &'a [u8]) -> Result<&'a [u8], CodecError> {
    let start = *input;
    let mut open = 0_usize;
    loop {
        match Item::read(input)? {
            Item::Seq | Item::Map => open += 1,
            Item::End => open -= 1,
            _ => {}
        }
        if open == 0 {
            return Ok(&start[..start.len() - input.len()]);
        }
    }
}

/// Shows nothing of the key, which may be a secret.
impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Key").finish_non_exhaustive()
    }
}

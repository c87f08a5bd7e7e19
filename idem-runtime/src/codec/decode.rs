//! Bytes to values. Nothing here trusts its input: lengths are checked against it, and depth is bounded.

use serde::Deserialize;
use serde::de::value::{BorrowedStrDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeSeed, Visitor};

use super::{CodecError, Item, MAX_DEPTH};

type Decoded<T> = Result<T, CodecError>;

/// Reads the one value that `input` holds.
#[inline]
pub(crate) fn decode<'de, T: Deserialize<'de>>(input: &'de [u8]) -> Decoded<T> {
    // A type that falls back on errors must not make a value out of nothing.
    if input.is_empty() {
        return Err(CodecError::Empty);
    }
    let mut decoder = Decoder { input, depth: 0 };
    let value = T::deserialize(&mut decoder)?;
    if decoder.input.is_empty() { Ok(value) } else { Err(CodecError::Damaged) }
}

struct Decoder<'de> {
    input: &'de [u8],
    depth: u16,
}

impl Decoder<'_> {
    /// Consumes `item` if it comes next.
    #[inline]
    fn skip(&mut self, item: Item<'_>) -> bool {
        item.starts(self.input) && self.input.split_off_first().is_some()
    }

    #[inline]
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Decoded<T>) -> Decoded<T> {
        if self.depth == MAX_DEPTH {
            return Err(CodecError::TooDeep);
        }
        self.depth += 1;
        let value = read(self);
        self.depth -= 1;
        value
    }

    #[inline]
    fn collection<T>(&mut self, read: impl FnOnce(&mut Self) -> Decoded<T>) -> Decoded<T> {
        let value = self.nested(read)?;
        if self.skip(Item::End) { Ok(value) } else { Err(CodecError::Rejected) }
    }
}

#[inline]
fn text(bytes: &[u8]) -> Decoded<&str> {
    str::from_utf8(bytes).map_err(|_| CodecError::Damaged)
}

impl<'de> de::Deserializer<'de> for &mut Decoder<'de> {
    type Error = CodecError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        match Item::read(&mut self.input)? {
            Item::Uint(wide) => match wide.try_into() {
                Ok(value) => visitor.visit_u64(value),
                Err(_) => visitor.visit_u128(wide),
            },
            Item::Negative(wide) => match wide.try_into() {
                Ok(value) => visitor.visit_i64(value),
                Err(_) => visitor.visit_i128(wide),
            },
            Item::Text(bytes) => visitor.visit_borrowed_str(text(bytes)?),
            Item::Bytes(bytes) => visitor.visit_borrowed_bytes(bytes),
            Item::Octets(bytes) => {
                de::Deserializer::deserialize_any(SeqDeserializer::new(bytes.iter().copied()), visitor)
            }
            Item::Char(value) => visitor.visit_char(value),
            Item::F32(value) => visitor.visit_f32(value),
            Item::F64(value) => visitor.visit_f64(value),
            Item::Bool(value) => visitor.visit_bool(value),
            Item::Unit => visitor.visit_unit(),
            Item::None => visitor.visit_none(),
            Item::Some => self.nested(|decoder| visitor.visit_some(decoder)),
            Item::Seq => self.collection(|decoder| visitor.visit_seq(decoder)),
            Item::Map => self.collection(|decoder| visitor.visit_map(decoder)),
            Item::RawJson if Item::Map.starts(self.input) => self.deserialize_any(visitor),
            Item::End | Item::RawJson => Err(CodecError::Damaged),
        }
    }

    /// Also reads a bare value, so that results stored before a field became optional still replay.
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        if self.skip(Item::None) || self.skip(Item::Unit) {
            return visitor.visit_none();
        }
        self.skip(Item::Some);
        self.nested(|decoder| visitor.visit_some(decoder))
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Decoded<V::Value> {
        // `RawValue` writes itself as a struct, but asks for a newtype.
        if name.starts_with("$serde_json::") {
            return self.deserialize_any(visitor);
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V>(self, _: &'static str, _: &'static [&'static str], visitor: V) -> Decoded<V::Value>
    where
        V: Visitor<'de>,
    {
        match Item::read(&mut self.input)? {
            Item::Text(variant) => visitor.visit_enum(BorrowedStrDeserializer::new(text(variant)?)),
            Item::Map => self.collection(|decoder| visitor.visit_enum(de::value::MapAccessDeserializer::new(decoder))),
            _ => Err(CodecError::Rejected),
        }
    }

    #[inline]
    fn deserialize_struct<V>(self, _: &'static str, names: &'static [&'static str], visitor: V) -> Decoded<V::Value>
    where
        V: Visitor<'de>,
    {
        if !self.skip(Item::Map) {
            return self.deserialize_any(visitor);
        }
        self.collection(|decoder| visitor.visit_map(Fields { decoder, names }))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf
        unit unit_struct seq tuple tuple_struct map identifier ignored_any
    }
}

impl<'de> de::SeqAccess<'de> for Decoder<'de> {
    type Error = CodecError;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Decoded<Option<S::Value>> {
        if Item::End.starts(self.input) { Ok(None) } else { seed.deserialize(self).map(Some) }
    }
}

impl<'de> de::MapAccess<'de> for Decoder<'de> {
    type Error = CodecError;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Decoded<Option<S::Value>> {
        de::SeqAccess::next_element_seed(self, seed)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Decoded<S::Value> {
        seed.deserialize(self)
    }
}

/// A struct's entries. Their names mostly come in the order in which they are declared, and then need no check for UTF-8.
struct Fields<'d, 'de> {
    decoder: &'d mut Decoder<'de>,
    names: &'static [&'static str],
}

impl<'de> de::MapAccess<'de> for Fields<'_, 'de> {
    type Error = CodecError;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Decoded<Option<S::Value>> {
        let mut rest = self.decoder.input;
        if let [name, later @ ..] = self.names
            && matches!(Item::read(&mut rest), Ok(Item::Text(text)) if text == name.as_bytes())
        {
            (self.names, self.decoder.input) = (later, rest);
            return seed.deserialize(BorrowedStrDeserializer::new(name)).map(Some);
        }
        self.decoder.next_key_seed(seed)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Decoded<S::Value> {
        self.decoder.next_value_seed(seed)
    }
}

//! Bytes to another serde format, without knowing the value's type.

use serde::ser::{Error, Serialize, SerializeStruct, Serializer};

use super::{CodecError, Item, MAX_DEPTH, RAW_JSON};

/// Writes the value that `input` holds to `serializer`.
pub(crate) fn transcode<S: Serializer>(mut input: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    Tree::read(&mut input, 0).map_err(S::Error::custom)?.serialize(serializer)
}

/// An item, and the values inside it.
struct Tree<'a>(Item<'a>, Vec<Self>);

impl<'a> Tree<'a> {
    fn read(input: &mut &'a [u8], depth: u16) -> Result<Self, CodecError> {
        if depth > MAX_DEPTH {
            return Err(CodecError::TooDeep);
        }
        let (item, mut inside) = (Item::read(input)?, Vec::new());
        match item {
            Item::Some => inside.push(Self::read(input, depth + 1)?),
            Item::RawJson if Item::Map.starts(input) => inside = Self::read(input, depth)?.1,
            Item::Seq | Item::Map => {
                while !Item::End.starts(input) {
                    inside.push(Self::read(input, depth + 1)?);
                }
                Item::read(input)?;
            }
            _ => {}
        }
        Ok(Self(item, inside))
    }
}

impl Serialize for Tree<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match (self.0, &self.1[..]) {
            (Item::Uint(value), _) if let Ok(narrow) = value.try_into() => serializer.serialize_u64(narrow),
            (Item::Uint(value), _) => serializer.serialize_u128(value),
            (Item::Negative(value), _) if let Ok(narrow) = value.try_into() => serializer.serialize_i64(narrow),
            (Item::Negative(value), _) => serializer.serialize_i128(value),
            (Item::Text(bytes), _) if let Ok(text) = str::from_utf8(bytes) => serializer.serialize_str(text),
            (Item::Bytes(bytes), _) => serializer.serialize_bytes(bytes),
            (Item::Octets(numbers), _) => serializer.collect_seq(numbers),
            (Item::Char(value), _) => serializer.serialize_char(value),
            (Item::F32(value), _) => serializer.serialize_f32(value),
            (Item::F64(value), _) => serializer.serialize_f64(value),
            (Item::Bool(value), _) => serializer.serialize_bool(value),
            (Item::Unit, _) => serializer.serialize_unit(),
            (Item::None, _) => serializer.serialize_none(),
            (Item::Some, [value]) => serializer.serialize_some(value),
            (Item::Seq, members) => serializer.collect_seq(members),
            (Item::RawJson, [Self(Item::Text(key), _), text])
                if let Some(name) = RAW_JSON.into_iter().find(|name| name.as_bytes() == *key) =>
            {
                let mut raw = serializer.serialize_struct(name, 1)?;
                raw.serialize_field(name, text)?;
                raw.end()
            }
            (Item::Map, inside) if let (entries, []) = inside.as_chunks() => {
                serializer.collect_map(entries.iter().map(|[key, value]| (key, value)))
            }
            _ => Err(S::Error::custom(CodecError::Damaged)),
        }
    }
}

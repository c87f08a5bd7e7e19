//! Values to bytes.

use std::any::type_name;
use std::ops::Range;

use serde::ser::{self, Serialize};
use smallvec::SmallVec;

use super::octet::Octet;
use super::{CodecError, Item, MAX_DEPTH, RAW_JSON};

type Done = Result<(), CodecError>;

/// Appends `value` in the form that replays exactly, unless that takes more than `limit` bytes.
#[inline]
pub(crate) fn encode<T: Serialize + ?Sized>(value: &T, out: &mut Vec<u8>, limit: usize) -> Done {
    let limit = out.len().saturating_add(limit);
    let mut encoder = Encoder::<false> { out, depth: 0, limit, entries: SmallVec::new() };
    value.serialize(&mut encoder)?;
    encoder.check_size()
}

/// Appends `value` in the form that equal values share: fields, map entries and the members of a `HashSet` are
/// sorted, and fields that are `None` are left out.
#[inline]
pub(crate) fn encode_canonical<T: Serialize + ?Sized>(value: &T, out: &mut Vec<u8>) -> Done {
    value.serialize(&mut Encoder::<true> { out, depth: 0, limit: usize::MAX, entries: SmallVec::new() })
}

/// Rewrites `out` from `start` on as `pieces`, which cover all of that, in their order.
#[inline]
pub(crate) fn rearrange(out: &mut Vec<u8>, start: usize, pieces: impl Iterator<Item = Range<usize>> + Clone) {
    if !pieces.clone().is_sorted_by_key(|piece| piece.start) {
        let end = out.len();
        pieces.for_each(|piece| out.extend_from_within(piece));
        out.drain(start..end);
    }
}

struct Encoder<'o, const CANONICAL: bool> {
    out: &'o mut Vec<u8>,
    depth: u16,
    limit: usize,
    /// Where the entries of the unordered collections that are still open lie in `out`.
    entries: SmallVec<[Range<usize>; 8]>,
}

impl<'o, const CANONICAL: bool> Encoder<'o, CANONICAL> {
    #[inline]
    fn check_size(&self) -> Done {
        if !CANONICAL && self.out.len() > self.limit { Err(CodecError::TooLarge) } else { Ok(()) }
    }

    #[inline]
    fn descend(&mut self, item: Item<'_>) -> Done {
        item.write(self.out);
        self.depth += 1;
        if self.depth > MAX_DEPTH { Err(CodecError::TooDeep) } else { Ok(()) }
    }

    #[inline]
    fn ascend(&mut self) {
        Item::End.write(self.out);
        self.depth -= 1;
    }

    /// Opens a collection. A variant's is wrapped in a map from its name, which is what `flatten` expects.
    #[inline]
    fn open(&mut self, variant: Option<&str>, item: Item<'_>) -> Result<Collection<'_, 'o, CANONICAL>, CodecError> {
        if let Some(variant) = variant {
            self.descend(Item::Map)?;
            Item::Text(variant.as_bytes()).write(self.out);
        }
        self.descend(item)?;
        Ok(Collection {
            in_variant: variant.is_some(),
            unordered: item == Item::Map,
            flattened: false,
            first_entry: self.entries.len(),
            entry_start: self.out.len(),
            encoder: self,
        })
    }

    fn octets(&mut self, members: impl Iterator<Item: Serialize>, unordered: bool) -> Done {
        Item::Octets(&[]).write(self.out);
        let start = self.out.len();
        if members.size_hint().0 > self.limit.saturating_sub(start) {
            return Err(CodecError::TooLarge);
        }
        self.out.extend(members.map(|member| member.serialize(Octet).unwrap_or_default()));
        if unordered {
            self.out[start..].sort_unstable();
        }
        let length = (self.out.len() - start) as u64;
        self.out[start - 8..start].copy_from_slice(&length.to_le_bytes());
        Ok(())
    }

    /// Puts the entries from `first` on, which end `out`, in the order of their bytes.
    fn sort(&mut self, first: usize) {
        let (entries, out) = (&mut self.entries[first..], &mut *self.out);
        if let [head, _, ..] = entries {
            let start = head.start;
            entries.sort_unstable_by_key(|entry| &out[entry.clone()]);
            rearrange(out, start, entries.iter().cloned());
        }
        self.entries.truncate(first);
    }
}

macro_rules! scalars {
    ($($method:ident($value:ident: $type:ty) => $item:expr;)*) => {$(
        #[inline]
        fn $method(self, $value: $type) -> Done {
            $item.write(self.out);
            Ok(())
        }
    )*};
}

impl<'e, 'o, const CANONICAL: bool> ser::Serializer for &'e mut Encoder<'o, CANONICAL> {
    type Ok = ();
    type Error = CodecError;
    type SerializeSeq = Collection<'e, 'o, CANONICAL>;
    type SerializeTuple = Self::SerializeSeq;
    type SerializeTupleStruct = Self::SerializeSeq;
    type SerializeTupleVariant = Self::SerializeSeq;
    type SerializeMap = Self::SerializeSeq;
    type SerializeStruct = Self::SerializeSeq;
    type SerializeStructVariant = Self::SerializeSeq;

    scalars! {
        serialize_bool(value: bool) => Item::Bool(value);
        serialize_i8(value: i8) => Item::int(value.into());
        serialize_i16(value: i16) => Item::int(value.into());
        serialize_i32(value: i32) => Item::int(value.into());
        serialize_i64(value: i64) => Item::int(value.into());
        serialize_i128(value: i128) => Item::int(value);
        serialize_u8(value: u8) => Item::Uint(value.into());
        serialize_u16(value: u16) => Item::Uint(value.into());
        serialize_u32(value: u32) => Item::Uint(value.into());
        serialize_u64(value: u64) => Item::Uint(value.into());
        serialize_u128(value: u128) => Item::Uint(value);
        serialize_f32(value: f32) => Item::F32(value);
        serialize_f64(value: f64) => Item::F64(value);
        serialize_char(value: char) => Item::Char(value);
        serialize_str(value: &str) => Item::Text(value.as_bytes());
        serialize_bytes(value: &[u8]) => Item::Bytes(value);
        serialize_unit_struct(_name: &'static str) => Item::Unit;
    }

    fn serialize_unit(self) -> Done {
        self.serialize_unit_struct("")
    }

    fn serialize_none(self) -> Done {
        Item::None.write(self.out);
        Ok(())
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Done {
        self.descend(Item::Some)?;
        value.serialize(&mut *self)?;
        self.depth -= 1;
        Ok(())
    }

    fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> Done {
        self.serialize_str(variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, value: &T) -> Done {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T>(self, _: &'static str, _: u32, variant: &'static str, value: &T) -> Done
    where
        T: Serialize + ?Sized,
    {
        self.collect_map([(variant, value)])
    }

    #[inline]
    fn serialize_seq(self, _: Option<usize>) -> Result<Self::SerializeSeq, CodecError> {
        self.open(None, Item::Seq)
    }

    #[inline]
    fn serialize_tuple(self, _: usize) -> Result<Self::SerializeSeq, CodecError> {
        self.open(None, Item::Seq)
    }

    #[inline]
    fn serialize_tuple_struct(self, _: &'static str, _: usize) -> Result<Self::SerializeSeq, CodecError> {
        self.open(None, Item::Seq)
    }

    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Self::SerializeSeq, CodecError> {
        self.open(Some(variant), Item::Seq)
    }

    #[inline]
    fn serialize_map(self, len: Option<usize>) -> Result<Self::SerializeSeq, CodecError> {
        Ok(Collection { flattened: len.is_none(), ..self.open(None, Item::Map)? })
    }

    #[inline]
    fn serialize_struct(self, name: &'static str, _: usize) -> Result<Self::SerializeSeq, CodecError> {
        if !CANONICAL && RAW_JSON.contains(&name) {
            Item::RawJson.write(self.out);
        }
        self.open(None, Item::Map)
    }

    fn serialize_struct_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Self::SerializeSeq, CodecError> {
        self.open(Some(variant), Item::Map)
    }

    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, members: I) -> Done {
        let unordered = CANONICAL && is_hash_set(type_name::<I>());
        if type_name::<I::Item>() == "&u8" {
            return self.octets(members.into_iter(), unordered);
        }
        let mut collection = Collection { unordered, ..self.open(None, Item::Seq)? };
        members.into_iter().try_for_each(|member| collection.element(&member))?;
        collection.close();
        Ok(())
    }
}

/// serde hands over a set as a sequence. Only the name of its type shows that the order means nothing.
fn is_hash_set(name: &str) -> bool {
    // A slice of sets has an order.
    name.split(['<', '[']).next().is_some_and(|path| path.ends_with("::HashSet"))
}

struct Collection<'e, 'o, const CANONICAL: bool> {
    encoder: &'e mut Encoder<'o, CANONICAL>,
    in_variant: bool,
    unordered: bool,
    /// A map of unknown length, which is how serde presents a struct that has a `flatten` field.
    flattened: bool,
    first_entry: usize,
    entry_start: usize,
}

impl<const CANONICAL: bool> Collection<'_, '_, CANONICAL> {
    /// Writes the value that completes an entry.
    #[inline]
    fn element<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
        value.serialize(&mut *self.encoder)?;
        self.end_entry()
    }

    #[inline]
    fn field<K: Serialize + ?Sized, T: Serialize + ?Sized>(&mut self, name: &K, value: &T) -> Done {
        name.serialize(&mut *self.encoder)?;
        let value_start = self.encoder.out.len();
        value.serialize(&mut *self.encoder)?;
        if CANONICAL && Item::None.starts(&self.encoder.out[value_start..]) {
            self.encoder.out.truncate(self.entry_start);
            return Ok(());
        }
        self.end_entry()
    }

    #[inline]
    fn end_entry(&mut self) -> Done {
        if CANONICAL && self.unordered {
            let end = self.encoder.out.len();
            self.encoder.entries.push(self.entry_start..end);
            self.entry_start = end;
        }
        self.encoder.check_size()
    }

    #[inline]
    fn close(self) {
        if CANONICAL && self.unordered {
            self.encoder.sort(self.first_entry);
        }
        self.encoder.ascend();
        if self.in_variant {
            self.encoder.ascend();
        }
    }
}

macro_rules! collections {
    ($($trait:ident::$method:ident($($name:ident)?) => $write:ident;)*) => {$(
        impl<const CANONICAL: bool> ser::$trait for Collection<'_, '_, CANONICAL> {
            type Ok = ();
            type Error = CodecError;

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $($name: &'static str,)? value: &T) -> Done {
                self.$write($($name,)? value)
            }

            #[inline]
            fn end(self) -> Done {
                self.close();
                Ok(())
            }
        }
    )*};
}

collections! {
    SerializeSeq::serialize_element() => element;
    SerializeTuple::serialize_element() => element;
    SerializeTupleStruct::serialize_field() => element;
    SerializeTupleVariant::serialize_field() => element;
    SerializeStruct::serialize_field(name) => field;
    SerializeStructVariant::serialize_field(name) => field;
}

impl<const CANONICAL: bool> ser::SerializeMap for Collection<'_, '_, CANONICAL> {
    type Ok = ();
    type Error = CodecError;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Done {
        key.serialize(&mut *self.encoder)
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
        self.element(value)
    }

    fn serialize_entry<K: Serialize + ?Sized, T: Serialize + ?Sized>(&mut self, key: &K, value: &T) -> Done {
        // Only a flattened struct's fields arrive with a bare `str` as their key. In a real map, `None` is data.
        if CANONICAL && self.flattened && type_name::<K>() == "str" {
            return self.field(key, value);
        }
        self.serialize_key(key)?;
        self.element(value)
    }

    fn end(self) -> Done {
        self.close();
        Ok(())
    }
}

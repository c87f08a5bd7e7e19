//! Gets a `u8` back out of `impl Serialize`. It compiles to nothing, so a `Vec<u8>` is copied in one go.

use serde::ser::{Impossible, Serialize, Serializer};

use super::CodecError;

pub(super) struct Octet;

type Refused = Impossible<u8, CodecError>;

macro_rules! refuse {
    ($($method:ident$(<$param:ident>)?($($argument:ty),*) -> $output:ty;)*) => {$(
        fn $method$(<$param: Serialize + ?Sized>)?(self $(, _: $argument)*) -> Result<$output, CodecError> {
            Err(CodecError::Rejected)
        }
    )*};
}

impl Serializer for Octet {
    type Ok = u8;
    type Error = CodecError;
    type SerializeSeq = Refused;
    type SerializeTuple = Refused;
    type SerializeTupleStruct = Refused;
    type SerializeTupleVariant = Refused;
    type SerializeMap = Refused;
    type SerializeStruct = Refused;
    type SerializeStructVariant = Refused;

    #[inline]
    fn serialize_u8(self, value: u8) -> Result<u8, CodecError> {
        Ok(value)
    }

    refuse! {
        serialize_bool(bool) -> u8; serialize_char(char) -> u8; serialize_str(&str) -> u8; serialize_bytes(&[u8]) -> u8;
        serialize_i8(i8) -> u8; serialize_i16(i16) -> u8; serialize_i32(i32) -> u8; serialize_i64(i64) -> u8;
        serialize_u16(u16) -> u8; serialize_u32(u32) -> u8; serialize_u64(u64) -> u8;
        serialize_f32(f32) -> u8; serialize_f64(f64) -> u8;
        serialize_none() -> u8; serialize_some<T>(&T) -> u8; serialize_unit() -> u8;
        serialize_unit_struct(&'static str) -> u8;
        serialize_unit_variant(&'static str, u32, &'static str) -> u8;
        serialize_newtype_struct<T>(&'static str, &T) -> u8;
        serialize_newtype_variant<T>(&'static str, u32, &'static str, &T) -> u8;
        serialize_seq(Option<usize>) -> Refused; serialize_tuple(usize) -> Refused;
        serialize_map(Option<usize>) -> Refused;
        serialize_tuple_struct(&'static str, usize) -> Refused; serialize_struct(&'static str, usize) -> Refused;
        serialize_tuple_variant(&'static str, u32, &'static str, usize) -> Refused;
        serialize_struct_variant(&'static str, u32, &'static str, usize) -> Refused;
    }
}

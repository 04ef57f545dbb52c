//! Catches an `Err` that the type checker could not see: one behind `impl Serialize`, a type
//! parameter or a transparent wrapper.

use std::fmt::Error as NotAnError;

use serde::ser::{Impossible, Serialize, Serializer};

use crate::ToolError;
use tooldef_runtime::__private::{Encoded, Outcome};

/// Passes on `json`, the encoding of `value`, unless `value` is an `Err`.
pub(super) fn refuse_error<T: Serialize>(value: &T, json: Encoded) -> Outcome {
    // The text alone cannot tell: a map or an enum of the user's may have the same key.
    if json.as_str().starts_with(r#"{"Err":"#) && value.serialize(FindError).is_ok() {
        return Err(refusal(json.as_str()));
    }
    Ok(json)
}

fn refusal(json: &str) -> ToolError {
    ToolError::internal(format!(
        "the tool returned {json} as a value; declare its return type as a `Result`"
    ))
}

/// Succeeds only on `Result::Err`, looking through the wrappers that JSON does not show.
struct FindError;

macro_rules! refuse {
    ($($method:ident($($argument:ty),*) -> $next:ty;)*) => {$(
        fn $method(self, $(_: $argument),*) -> Result<$next, NotAnError> {
            Err(NotAnError)
        }
    )*};
}

type Name = &'static str;
type Never = Impossible<(), NotAnError>;

impl Serializer for FindError {
    type Ok = ();
    type Error = NotAnError;
    type SerializeSeq = Never;
    type SerializeTuple = Never;
    type SerializeTupleStruct = Never;
    type SerializeTupleVariant = Never;
    type SerializeMap = Never;
    type SerializeStruct = Never;
    type SerializeStructVariant = Never;

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        name: Name,
        _: u32,
        variant: Name,
        _: &T,
    ) -> Result<(), NotAnError> {
        match (name, variant) {
            ("Result", "Err") => Ok(()),
            _ => Err(NotAnError),
        }
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: Name,
        value: &T,
    ) -> Result<(), NotAnError> {
        value.serialize(self)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<(), NotAnError> {
        value.serialize(self)
    }

    refuse! {
        serialize_bool(bool) -> ();
        serialize_i8(i8) -> ();
        serialize_i16(i16) -> ();
        serialize_i32(i32) -> ();
        serialize_i64(i64) -> ();
        serialize_u8(u8) -> ();
        serialize_u16(u16) -> ();
        serialize_u32(u32) -> ();
        serialize_u64(u64) -> ();
        serialize_f32(f32) -> ();
        serialize_f64(f64) -> ();
        serialize_char(char) -> ();
        serialize_str(&str) -> ();
        serialize_bytes(&[u8]) -> ();
        serialize_none() -> ();
        serialize_unit() -> ();
        serialize_unit_struct(Name) -> ();
        serialize_unit_variant(Name, u32, Name) -> ();
        serialize_seq(Option<usize>) -> Never;
        serialize_tuple(usize) -> Never;
        serialize_tuple_struct(Name, usize) -> Never;
        serialize_tuple_variant(Name, u32, Name, usize) -> Never;
        serialize_map(Option<usize>) -> Never;
        serialize_struct(Name, usize) -> Never;
        serialize_struct_variant(Name, u32, Name, usize) -> Never;
    }
}

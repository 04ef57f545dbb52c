//! Finds NaN and the infinities in a value. serde_json would write them as `null`.

use std::fmt::{self, Display};

use serde::ser::{self, Serialize, Serializer};

/// The first float in `value` that JSON cannot hold.
pub fn first_non_finite<T: Serialize + ?Sized>(value: &T) -> Option<f64> {
    value.serialize(Search).err()?.0
}

struct Search;

/// Ends the search, with the float or with an error of the value's own.
#[derive(Debug)]
struct Found(Option<f64>);

impl Display for Found {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the search has ended")
    }
}

impl std::error::Error for Found {}

impl ser::Error for Found {
    fn custom<T: Display>(_: T) -> Self {
        Self(None)
    }
}

type Name = &'static str;
type Searched = Result<(), Found>;

/// Methods that have nothing to look at.
macro_rules! pass {
    ($next:ty = $value:expr; $($method:ident($($argument:ty),*))*) => {$(
        fn $method(self, $(_: $argument),*) -> Result<$next, Found> {
            Ok($value)
        }
    )*};
}

/// Methods that look at their last argument.
macro_rules! descend {
    ($receiver:ty; $($method:ident($($argument:ty),*))*) => {$(
        fn $method<T: Serialize + ?Sized>(self: $receiver, $(_: $argument,)* value: &T) -> Searched {
            value.serialize(Search)
        }
    )*};
}

impl Serializer for Search {
    type Ok = ();
    type Error = Found;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    fn serialize_f32(self, float: f32) -> Searched {
        self.serialize_f64(float.into())
    }

    fn serialize_f64(self, float: f64) -> Searched {
        if float.is_finite() {
            Ok(())
        } else {
            Err(Found(Some(float)))
        }
    }

    fn collect_str<T: Display + ?Sized>(self, _: &T) -> Searched {
        Ok(())
    }

    pass! { () = ();
        serialize_bool(bool) serialize_char(char) serialize_str(&str) serialize_bytes(&[u8])
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64)
        serialize_i128(i128) serialize_u128(u128) serialize_none() serialize_unit()
        serialize_unit_struct(Name) serialize_unit_variant(Name, u32, Name)
    }

    pass! { Self = Self;
        serialize_seq(Option<usize>) serialize_tuple(usize) serialize_map(Option<usize>)
        serialize_tuple_struct(Name, usize) serialize_tuple_variant(Name, u32, Name, usize)
        serialize_struct(Name, usize) serialize_struct_variant(Name, u32, Name, usize)
    }

    descend! { Self;
        serialize_some() serialize_newtype_struct(Name) serialize_newtype_variant(Name, u32, Name)
    }
}

macro_rules! container {
    ($($kind:ident { $($methods:tt)* })*) => {$(
        impl ser::$kind for Search {
            type Ok = ();
            type Error = Found;

            descend! { &mut Self; $($methods)* }
            pass! { () = (); end() }
        }
    )*};
}

container! {
    SerializeSeq { serialize_element() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeMap { serialize_key() serialize_value() }
    SerializeStruct { serialize_field(Name) }
    SerializeStructVariant { serialize_field(Name) }
}

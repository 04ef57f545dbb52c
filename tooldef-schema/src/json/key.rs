//! Decodes an object's key as a field's name or a map's typed key.

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{Deserializer, Error, Unexpected, Visitor};
use serde::forward_to_deserialize_any;

use super::mismatch::{Decoded, Mismatch};

/// An object's key, which stands for a number or a boolean where a map's key type wants one.
pub(super) struct Key<'a>(pub &'a str);

/// Only the usual spelling is read, so that `"1"` and `"01"` cannot become the same key.
macro_rules! spelt_keys {
    ($($method:ident $visit:ident $type:ty,)*) => {$(
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Decoded<V::Value> {
            match self.0.parse::<$type>() {
                Ok(value) if value.to_string() == self.0 => visitor.$visit(value),
                _ => Err(Mismatch::invalid_type(Unexpected::Str(self.0), &visitor)),
            }
        }
    )*};
}

impl<'a> Deserializer<'a> for Key<'a> {
    type Error = Mismatch;

    #[inline]
    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Decoded<V::Value> {
        visitor.visit_borrowed_str(self.0)
    }

    spelt_keys! {
        deserialize_bool visit_bool bool,
        deserialize_i8 visit_i64 i64, deserialize_i16 visit_i64 i64, deserialize_i32 visit_i64 i64,
        deserialize_u8 visit_u64 u64, deserialize_u16 visit_u64 u64, deserialize_u32 visit_u64 u64,
        deserialize_i64 visit_i64 i64, deserialize_i128 visit_i128 i128,
        deserialize_u64 visit_u64 u64, deserialize_u128 visit_u128 u128,
    }

    fn deserialize_f32<V: Visitor<'a>>(self, visitor: V) -> Decoded<V::Value> {
        self.deserialize_f64(visitor)
    }

    fn deserialize_f64<V: Visitor<'a>>(self, visitor: V) -> Decoded<V::Value> {
        let number = self.0.parse::<serde_json::Number>().ok();
        match number.and_then(|number| number.as_f64()) {
            Some(value) => visitor.visit_f64(value),
            None => Err(Mismatch::invalid_type(Unexpected::Str(self.0), &"a number")),
        }
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Decoded<V::Value> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(self, _: &str, visitor: V) -> Decoded<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Decoded<V::Value> {
        visitor.visit_enum(BorrowedStrDeserializer::new(self.0))
    }

    forward_to_deserialize_any! {
        <W: Visitor<'a>>
        char str string bytes byte_buf unit unit_struct seq tuple tuple_struct map struct
        identifier ignored_any
    }
}

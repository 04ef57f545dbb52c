//! Decodes the values that stand for nothing: an omitted argument, and a null that means "clear".

use std::cell::Cell;

use serde::de::{self, Deserialize, Deserializer, Visitor};

/// What an omitted `T` is. As for a missing field in serde's derive, only an option has a value.
pub(crate) fn omitted<'de, T: Deserialize<'de>>() -> Option<T> {
    let nothing = Nothing {
        is_inside_some: false,
        gave_none: &Cell::new(false),
    };
    T::deserialize(nothing).ok()
}

/// `Some(None)`, if `T` is an `Option<Option<_>>`. serde would read a null as the outer `None`.
pub(crate) fn cleared<'de, T: Deserialize<'de>>() -> Option<T> {
    let gave_none = Cell::new(false);
    let value = T::deserialize(Nothing {
        is_inside_some: true,
        gave_none: &gave_none,
    });
    // A type that ignores errors may decode without ever asking for the inner option.
    if gave_none.get() { value.ok() } else { None }
}

/// A `None`, which may be inside one `Some`.
struct Nothing<'a> {
    is_inside_some: bool,
    gave_none: &'a Cell<bool>,
}

impl<'de> Deserializer<'de> for Nothing<'_> {
    type Error = de::value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(de::Error::custom("not an option"))
    }

    fn deserialize_option<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Self::Error> {
        if self.is_inside_some {
            self.is_inside_some = false;
            visitor.visit_some(self)
        } else {
            self.gave_none.set(true);
            visitor.visit_none()
        }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

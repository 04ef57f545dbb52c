//! Decodes a sample, and records the errors that serde made and then swallowed.

use std::cell::RefCell;
use std::fmt::{self, Display};
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{self, Deserializer, IntoDeserializer, Visitor};
use serde_json::Value;

use super::sample::ANY_KEY;

/// Whether a parameter's type can be decoded from a sample.
pub(in crate::derive) type Trial = fn(Sample) -> bool;

#[derive(PartialEq)]
pub(super) enum Swallowed {
    Missing(&'static str),
    Other(String),
}

thread_local! {
    /// serde makes errors through functions with no receiver, so they can report nowhere else.
    static ERRORS: RefCell<Vec<Swallowed>> = const { RefCell::new(Vec::new()) };
}

/// Two values that no type accepts, since they are decoded as bytes that are not UTF-8. They are read
/// before the other members of their object, in this order, and draw different errors.
pub(super) const POISONS: [&str; 2] = ["\0first poison", "\0second poison"];

fn poison_rank(value: &Value) -> Option<usize> {
    POISONS.iter().position(|poison| value == poison)
}

/// Whether the sample was decoded, and the errors swallowed on the way.
pub(super) fn run(trial: Trial, sample: Value) -> (bool, Vec<Swallowed>) {
    // A hand-written `Deserialize` that panics on a sample must not stop the application starting.
    let decoded = catch_unwind(AssertUnwindSafe(|| trial(Sample(sample)))).unwrap_or(false);
    let mut errors = ERRORS.take();
    if !decoded {
        errors.pop();
    }
    (decoded, errors)
}

#[derive(Debug)]
pub(in crate::derive) struct Recorded;

impl Display for Recorded {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("the sample was refused")
    }
}

impl std::error::Error for Recorded {}

impl de::Error for Recorded {
    fn custom<T: Display>(message: T) -> Self {
        let error = Swallowed::Other(message.to_string());
        ERRORS.with_borrow_mut(|errors| errors.push(error));
        Self
    }

    fn invalid_type(found: de::Unexpected, _: &dyn de::Expected) -> Self {
        Self::custom(format_args!("{found:?}"))
    }

    fn invalid_value(found: de::Unexpected, expected: &dyn de::Expected) -> Self {
        Self::invalid_type(found, expected)
    }

    fn missing_field(name: &'static str) -> Self {
        ERRORS.with_borrow_mut(|errors| errors.push(Swallowed::Missing(name)));
        Self
    }
}

pub(in crate::derive) struct Sample(Value);

impl IntoDeserializer<'_, Recorded> for Sample {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

fn members<'de>(
    object: crate::derive::Keywords,
) -> MapDeserializer<'de, impl Iterator<Item = (Sample, Sample)>, Recorded> {
    let mut members: Vec<_> = object.into_iter().collect();
    members.sort_by_key(|(_, value)| poison_rank(value).unwrap_or(POISONS.len()));
    MapDeserializer::new(
        members
            .into_iter()
            .map(|(key, value)| (Sample(key.into()), Sample(value))),
    )
}

/// Reads the sample map key as a number when one is asked for.
macro_rules! integers {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Recorded> {
            if self.0 == ANY_KEY { visitor.visit_u64(1) } else { self.deserialize_any(visitor) }
        }
    )*};
}

impl<'de> Deserializer<'de> for Sample {
    type Error = Recorded;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Recorded> {
        if let Some(rank) = poison_rank(&self.0) {
            return visitor.visit_byte_buf(vec![0xff; rank + 1]);
        }
        match self.0 {
            // Borrowed, so that a `&str` field takes it too.
            Value::String(text) if text == ANY_KEY => visitor.visit_borrowed_str(ANY_KEY),
            Value::Array(items) => {
                SeqDeserializer::new(items.into_iter().map(Sample)).deserialize_any(visitor)
            }
            Value::Object(object) => visitor.visit_map(members(object)),
            scalar => scalar.deserialize_any(visitor).map_err(de::Error::custom),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Recorded> {
        if self.0.is_null() {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Recorded> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Recorded> {
        match self.0 {
            Value::String(name) => visitor.visit_enum(name.into_deserializer()),
            Value::Object(object) => {
                visitor.visit_enum(MapAccessDeserializer::new(members(object)))
            }
            _ => self.deserialize_any(visitor),
        }
    }

    integers! {
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128
    }

    serde::forward_to_deserialize_any! {
        bool f32 f64 char str string bytes byte_buf unit unit_struct seq tuple tuple_struct map
        struct identifier ignored_any
    }
}

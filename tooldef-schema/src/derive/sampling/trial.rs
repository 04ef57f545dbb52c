//! Decodes a sample, and records what serde did with it.

use std::any::type_name;
use std::cell::{Cell, RefCell};
use std::fmt::{self, Display};
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::de::value::{MapAccessDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeSeed, Deserializer, IntoDeserializer, MapAccess, Visitor};
use serde_json::Value;

use super::sample::ANY_KEY;

/// Whether a parameter's type can be decoded from a sample.
pub(in crate::derive) type Trial = fn(Sample) -> bool;

/// An error that serde made and then ignored.
#[derive(PartialEq)]
pub(super) enum IgnoredError {
    Missing(&'static str),
    Other(String),
}

thread_local! {
    /// serde makes errors through functions with no receiver, so they can report nowhere else.
    static ERRORS: RefCell<Vec<IgnoredError>> = const { RefCell::new(Vec::new()) };
    /// What the last [`Probe`] saw.
    static IS_WRAPPED: Cell<Option<bool>> = const { Cell::new(None) };
    /// The type that [`PROBE`] was last read as, where it stood as a key.
    static KEY_TYPE: Cell<&'static str> = const { Cell::new("") };
    /// The fields of each struct that has been asked for.
    static STRUCTS: RefCell<Vec<&'static [&'static str]>> = const { RefCell::new(Vec::new()) };
}

/// Two values that no type accepts, since they are decoded as bytes that are not UTF-8. They are read
/// before the other members of their object, in this order, and draw different errors.
pub(super) const POISONS: [&str; 2] = ["\0first poison", "\0second poison"];

fn poison_rank(value: &Value) -> Option<usize> {
    POISONS.iter().position(|poison| value == poison)
}

/// Whether the sample was decoded, and the errors ignored on the way.
pub(super) fn run(trial: Trial, sample: Value) -> (bool, Vec<IgnoredError>) {
    // A hand-written `Deserialize` that panics on a sample must not stop the application starting.
    let decoded = catch_unwind(AssertUnwindSafe(|| trial(Sample(sample)))).unwrap_or(false);
    let mut errors = ERRORS.take();
    if !decoded {
        errors.pop();
    }
    (decoded, errors)
}

/// Stands for the value of the field that [`is_wrapped`] asks about.
pub(super) const PROBE: &str = "\0probe";

/// Whether the type of the field that holds [`PROBE`] is something other than the `Option` that
/// reads it. `None` if no `Option` read it directly, as when serde buffers the object.
pub(super) fn is_wrapped(trial: Trial, sample: Value) -> Option<bool> {
    run(trial, sample);
    IS_WRAPPED.take()
}

/// Whether the map that has [`PROBE`] as a key reads it as a plain string.
pub(super) fn has_string_keys(trial: Trial, sample: Value) -> bool {
    run(trial, sample);
    [
        type_name::<String>(),
        type_name::<&str>(),
        type_name::<Box<str>>(),
    ]
    .contains(&KEY_TYPE.take())
}

pub(super) fn take_structs() -> Vec<&'static [&'static str]> {
    STRUCTS.take()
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
        let error = IgnoredError::Other(message.to_string());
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
        ERRORS.with_borrow_mut(|errors| errors.push(IgnoredError::Missing(name)));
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

struct Members {
    rest: std::vec::IntoIter<(String, Value)>,
    /// The value of the key that was read last.
    value: Value,
}

impl Members {
    fn new(object: crate::derive::Keywords) -> Self {
        let mut members: Vec<_> = object.into_iter().collect();
        members
            .sort_by_key(|(_, value)| (value != PROBE, poison_rank(value).unwrap_or(usize::MAX)));
        Self {
            rest: members.into_iter(),
            value: Value::Null,
        }
    }
}

impl<'de> MapAccess<'de> for Members {
    type Error = Recorded;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Recorded> {
        let Some((key, value)) = self.rest.next() else {
            return Ok(None);
        };
        self.value = value;
        if key == PROBE {
            KEY_TYPE.set(type_name::<S::Value>());
        }
        seed.deserialize(Sample(key.into())).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Recorded> {
        if self.value == PROBE {
            let field_type = type_name::<S::Value>();
            return seed.deserialize(Probe { field_type });
        }
        seed.deserialize(Sample(self.value.take()))
    }
}

/// Compares a field's type with the type that asks for its value. For a plain `Option` they are
/// the same. With `deserialize_with`, or a type such as `Patch<T>`, the first wraps the second.
struct Probe {
    field_type: &'static str,
}

impl<'de> Deserializer<'de> for Probe {
    type Error = Recorded;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Recorded> {
        Err(Recorded)
    }

    fn deserialize_option<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Recorded> {
        IS_WRAPPED.set(Some(self.field_type != type_name::<V::Value>()));
        Err(Recorded)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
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
            Value::Object(object) => visitor.visit_map(Members::new(object)),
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

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Recorded> {
        STRUCTS.with_borrow_mut(|structs| {
            if !structs.contains(&fields) {
                structs.push(fields);
            }
        });
        self.deserialize_any(visitor)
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
                visitor.visit_enum(MapAccessDeserializer::new(Members::new(object)))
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
        identifier ignored_any
    }
}

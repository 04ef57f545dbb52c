//! Decodes Rust values from a [`Document`], as serde_json would from its text.

use serde::de::value::{BorrowedStrDeserializer, MapDeserializer};
use serde::de::{
    Deserialize, DeserializeSeed, Deserializer, EnumAccess, Error, MapAccess, SeqAccess,
    Unexpected, VariantAccess, Visitor,
};
use serde::forward_to_deserialize_any;

use super::document::{Document, Items, Node, Slot};
use super::key::Key;
use super::mismatch::{Decoded, Mismatch};
use super::parse::RESERVED_PREFIX;
use super::violation::Violation;
use crate::absent;

impl Document {
    /// Whether the argument `name` is there.
    #[inline]
    pub fn contains(&self, name: &str) -> bool {
        self.root().get(name).is_some()
    }

    /// Decodes one argument. An absent one is treated as serde treats a missing field.
    #[inline]
    pub fn argument<'a, T: Deserialize<'a>>(&'a self, name: &str) -> Result<T, Violation> {
        let Some(node) = self.root().get(name) else {
            return absent::omitted().ok_or_else(|| Violation::missing(self.root(), name, None));
        };
        if matches!(node.slot, Slot::Null)
            && let Some(cleared) = absent::cleared()
        {
            return Ok(cleared);
        }
        T::deserialize(node).map_err(|mismatch| mismatch.into_violation(node))
    }
}

impl<'a> Deserializer<'a> for Node<'a> {
    type Error = Mismatch;

    #[inline]
    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Decoded<V::Value> {
        self.note_as_read();
        match *self.slot {
            Slot::Null => visitor.visit_unit(),
            Slot::Bool(value) => visitor.visit_bool(value),
            Slot::Unsigned(value) => visitor.visit_u64(value),
            Slot::Negative(value) => visitor.visit_i64(value),
            Slot::Float(value) => match self.respelt() {
                Some(decimal) => visitor.visit_borrowed_str(decimal),
                None => visitor.visit_f64(value),
            },
            Slot::String { .. } => {
                visitor.visit_borrowed_str(self.respelt().unwrap_or(self.text()))
            }
            Slot::Array(_) => {
                let mut items = self.items();
                let value = visitor.visit_seq(&mut items)?;
                self.note_as_read();
                all_read(self, items.left)?;
                Ok(value)
            }
            Slot::Object(_) => {
                let mut entries = Entries {
                    members: self.members(),
                    object: self,
                    value: self,
                };
                let value = visitor.visit_map(&mut entries)?;
                self.note_as_read();
                all_read(self, entries.members.0.left)?;
                Ok(value)
            }
        }
    }

    /// A type that asks for a float gets one, whatever its schema says.
    #[inline]
    fn deserialize_f64<V: Visitor<'a>>(self, visitor: V) -> Decoded<V::Value> {
        match *self.slot {
            Slot::Float(value) => visitor.visit_f64(value),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_f32<V: Visitor<'a>>(self, visitor: V) -> Decoded<V::Value> {
        let Slot::Float(wide) = *self.slot else {
            return self.deserialize_any(visitor);
        };
        // Halfway between two `f32`s, rounding a second time may go the wrong way.
        let is_halfway = wide.to_bits().trailing_zeros() == 28;
        let narrow = if is_halfway {
            wide.to_string().parse().unwrap_or(wide as f32)
        } else {
            wide as f32
        };
        if !narrow.is_finite() {
            return Err(Mismatch::invalid_value(Unexpected::Float(wide), &"f32"));
        }
        visitor.visit_f32(narrow)
    }

    fn deserialize_bytes<V: Visitor<'a>>(self, visitor: V) -> Decoded<V::Value> {
        match self.slot {
            Slot::String { .. } => visitor.visit_borrowed_bytes(self.text().as_bytes()),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_byte_buf<V: Visitor<'a>>(self, visitor: V) -> Decoded<V::Value> {
        self.deserialize_bytes(visitor)
    }

    #[inline]
    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Decoded<V::Value> {
        match self.slot {
            Slot::Null => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Decoded<V::Value> {
        if !name.starts_with(RESERVED_PREFIX) {
            return visitor.visit_newtype_struct(self);
        }
        // This is how serde_json's `RawValue` asks for text.
        let json = serde_json::to_string(&self).map_err(Mismatch::custom)?;
        visitor.visit_map(MapDeserializer::new([(name, json)].into_iter()))
    }

    #[inline]
    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Decoded<V::Value> {
        match (self.slot, self.members().next()) {
            (Slot::String { .. }, _) => {
                visitor.visit_enum(BorrowedStrDeserializer::new(self.text()))
            }
            (_, Some((name, content))) if self.len() == 1 => {
                visitor.visit_enum(Variant { name, content })
            }
            _ => Err(Mismatch::unknown_variant("", variants)),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Decoded<V::Value> {
        visitor.visit_unit()
    }

    forward_to_deserialize_any! {
        <W: Visitor<'a>>
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 char str string unit unit_struct
        seq tuple tuple_struct map struct identifier
    }
}

#[inline]
fn all_read(container: Node<'_>, left: u32) -> Decoded<()> {
    if left == 0 {
        return Ok(());
    }
    let wanted = format!("of length {}", container.len() - left as usize);
    Err(Mismatch::invalid_length(container.len(), &wanted.as_str()))
}

impl<'a> SeqAccess<'a> for Items<'a> {
    type Error = Mismatch;

    #[inline]
    fn next_element_seed<T: DeserializeSeed<'a>>(&mut self, seed: T) -> Decoded<Option<T::Value>> {
        self.next()
            .map(|item| seed.deserialize(item).map_err(|error| error.at(item)))
            .transpose()
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.left as usize)
    }
}

pub(super) struct Entries<'a, I> {
    pub members: I,
    pub object: Node<'a>,
    /// The value of the key that was read last.
    pub value: Node<'a>,
}

impl<'a, I: Iterator<Item = (Node<'a>, Node<'a>)>> MapAccess<'a> for Entries<'a, I> {
    type Error = Mismatch;

    #[inline]
    fn next_key_seed<T: DeserializeSeed<'a>>(&mut self, seed: T) -> Decoded<Option<T::Value>> {
        let Some((key, value)) = self.members.next() else {
            self.object.note_as_read();
            return Ok(None);
        };
        self.value = value;
        seed.deserialize(Key(key.text()))
            .map(Some)
            .map_err(|error| error.at_key(key))
    }

    #[inline]
    fn next_value_seed<T: DeserializeSeed<'a>>(&mut self, seed: T) -> Decoded<T::Value> {
        seed.deserialize(self.value)
            .map_err(|error| error.at(self.value))
    }

    fn size_hint(&self) -> Option<usize> {
        self.members.size_hint().1
    }
}

/// An externally tagged variant with content.
struct Variant<'a> {
    name: Node<'a>,
    content: Node<'a>,
}

impl<'a> EnumAccess<'a> for Variant<'a> {
    type Error = Mismatch;
    type Variant = Node<'a>;

    fn variant_seed<T: DeserializeSeed<'a>>(self, seed: T) -> Decoded<(T::Value, Node<'a>)> {
        match seed.deserialize(Key(self.name.text())) {
            Ok(variant) => Ok((variant, self.content)),
            Err(error) => Err(error.at_key(self.name)),
        }
    }
}

impl<'a> VariantAccess<'a> for Node<'a> {
    type Error = Mismatch;

    fn unit_variant(self) -> Decoded<()> {
        <()>::deserialize(self).map_err(|error| error.at(self))
    }

    fn newtype_variant_seed<T: DeserializeSeed<'a>>(self, seed: T) -> Decoded<T::Value> {
        seed.deserialize(self).map_err(|error| error.at(self))
    }

    fn tuple_variant<V: Visitor<'a>>(self, _: usize, visitor: V) -> Decoded<V::Value> {
        self.deserialize_any(visitor)
            .map_err(|error| error.at(self))
    }

    fn struct_variant<V: Visitor<'a>>(self, _: &[&str], visitor: V) -> Decoded<V::Value> {
        self.tuple_variant(0, visitor)
    }
}

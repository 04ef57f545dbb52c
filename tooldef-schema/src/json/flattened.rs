//! Decodes a struct whose fields are a tool's arguments.

use serde::de::value::MapAccessDeserializer;
use serde::de::{Deserialize, DeserializeSeed, Deserializer, MapAccess, Visitor};

use super::document::{Document, Members, Node};
use super::key::Key;
use super::mismatch::{Decoded, Mismatch};
use super::violation::Violation;

impl Document {
    /// Decodes the arguments as one value, `except` those that belong to other parameters.
    pub fn flattened<'a, T: Deserialize<'a>>(&'a self, except: &[&str]) -> Result<T, Violation> {
        let root = self.root();
        let fields = Fields {
            members: root.members(),
            value: root,
            except,
            only: None,
        };
        T::deserialize(fields).map_err(|mismatch| mismatch.into_violation(root))
    }
}

/// Some of the members of the root object. Unlike serde's `flatten`, it buffers nothing, so values
/// can be borrowed and an error keeps its path.
struct Fields<'a, 'n> {
    members: Members<'a>,
    /// The value of the key that was read last.
    value: Node<'a>,
    except: &'n [&'n str],
    /// The keys that the type asked for, if it said. The rest belong to another flattened type.
    only: Option<&'static [&'static str]>,
}

impl<'a> Deserializer<'a> for Fields<'a, '_> {
    type Error = Mismatch;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Decoded<V::Value> {
        visitor.visit_map(self)
    }

    fn deserialize_struct<V: Visitor<'a>>(
        mut self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Decoded<V::Value> {
        self.only = Some(fields);
        visitor.visit_map(self)
    }

    fn deserialize_enum<V: Visitor<'a>>(
        mut self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Decoded<V::Value> {
        self.only = Some(variants);
        visitor.visit_enum(MapAccessDeserializer::new(self))
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Decoded<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    serde::forward_to_deserialize_any! {
        <W: Visitor<'a>>
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct seq tuple tuple_struct map identifier ignored_any
    }
}

impl<'a> MapAccess<'a> for Fields<'a, '_> {
    type Error = Mismatch;

    fn next_key_seed<T: DeserializeSeed<'a>>(&mut self, seed: T) -> Decoded<Option<T::Value>> {
        let is_own = |name| {
            !self.except.contains(&name) && self.only.is_none_or(|only| only.contains(&name))
        };
        let Some((key, value)) = self.members.find(|(key, _)| is_own(key.text())) else {
            return Ok(None);
        };
        self.value = value;
        seed.deserialize(Key(key.text()))
            .map(Some)
            .map_err(|error| error.at_key(key))
    }

    fn next_value_seed<T: DeserializeSeed<'a>>(&mut self, seed: T) -> Decoded<T::Value> {
        seed.deserialize(self.value)
            .map_err(|error| error.at(self.value))
    }
}

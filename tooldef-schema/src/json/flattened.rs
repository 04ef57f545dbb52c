//! Decodes a struct whose fields are a tool's arguments.

use serde::de::value::MapAccessDeserializer;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};

use super::decode::Entries;
use super::document::{Document, Node};
use super::mismatch::{Decoded, Mismatch};
use super::violation::Violation;

impl Document {
    /// Decodes the arguments as one value, `except` those that belong to other parameters.
    pub fn flattened<'a, T: Deserialize<'a>>(&'a self, except: &[&str]) -> Result<T, Violation> {
        let root = self.root();
        let fields = Fields { root, except };
        T::deserialize(fields).map_err(|mismatch| mismatch.into_violation(root))
    }
}

/// Some of the members of the root object. Unlike serde's `flatten`, it buffers nothing, so values
/// can be borrowed and an error keeps its path.
struct Fields<'a, 'n> {
    root: Node<'a>,
    except: &'n [&'n str],
}

impl<'a> Fields<'a, '_> {
    /// `only` has the keys that the type asked for, if it said. The rest belong to another
    /// flattened type.
    fn entries(self, only: Option<&[&str]>) -> impl MapAccess<'a, Error = Mismatch> {
        let members = self.root.members().filter(move |(key, _)| {
            let name = key.text();
            !self.except.contains(&name) && only.is_none_or(|only| only.contains(&name))
        });
        Entries {
            members,
            object: self.root,
            value: self.root,
        }
    }
}

impl<'a> Deserializer<'a> for Fields<'a, '_> {
    type Error = Mismatch;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Decoded<V::Value> {
        visitor.visit_map(self.entries(None))
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Decoded<V::Value> {
        visitor.visit_map(self.entries(Some(fields)))
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Decoded<V::Value> {
        visitor.visit_enum(MapAccessDeserializer::new(self.entries(Some(variants))))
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

//! Arguments as serde_json reads them, with the facts that a `Value` loses.

use std::collections::HashSet;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Value, json};

/// What stands out in a JSON text.
#[derive(Default)]
pub struct Survey {
    level: usize,
    /// The deepest nesting.
    pub depth: usize,
    /// An object has a key twice.
    pub has_repeat: bool,
    /// A key is one that serde_json keeps for itself.
    pub has_reserved_key: bool,
    /// Something is null.
    pub has_null: bool,
    /// A number was read as a float of 2^53 or more.
    pub has_huge_float: bool,
}

/// `None` if serde_json refuses the text. Blank text and `null` are read as `{}`.
pub fn read(text: &str) -> Option<(Value, Survey)> {
    let mut survey = Survey::default();
    if matches!(text.trim_ascii(), "" | "null") {
        return Some((json!({}), survey));
    }
    let mut deserializer = serde_json::Deserializer::from_str(text);
    (&mut survey).deserialize(&mut deserializer).ok()?;
    Some((serde_json::from_str(text).ok()?, survey))
}

/// Whether `got` is `sent` but for null members left out and whole floats read as integers.
/// `reread` may put another value in the place of a string, given its path.
pub fn is_faithful(
    sent: &Value,
    got: &Value,
    path: &str,
    reread: &dyn Fn(&str, &str) -> Option<Value>,
) -> bool {
    let within = |key: &str, sent, got| {
        let key = key.replace('~', "~0").replace('/', "~1");
        is_faithful(sent, got, &format!("{path}/{key}"), reread)
    };
    match (sent, got) {
        (Value::Object(sent), Value::Object(got)) => {
            got.keys().all(|key| sent.contains_key(key))
                && sent.iter().all(|(key, sent)| match got.get(key) {
                    Some(got) => within(key, sent, got),
                    None => sent.is_null(),
                })
        }
        (Value::Array(sent), Value::Array(got)) => {
            sent.len() == got.len()
                && (0..sent.len()).all(|at| within(&at.to_string(), &sent[at], &got[at]))
        }
        (Value::Number(sent), Value::Number(got)) if sent.is_f64() => sent.as_f64() == got.as_f64(),
        (Value::String(text), _) if sent != got => {
            reread(path, text).is_some_and(|sent| is_faithful(&sent, got, path, reread))
        }
        _ => sent == got,
    }
}

impl Survey {
    fn descend(&mut self) {
        self.level += 1;
        self.depth = self.depth.max(self.level);
    }
}

impl<'de> DeserializeSeed<'de> for &mut Survey {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Survey {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_bool<E>(self, _: bool) -> Result<(), E> {
        Ok(())
    }

    fn visit_i64<E>(self, _: i64) -> Result<(), E> {
        Ok(())
    }

    fn visit_u64<E>(self, _: u64) -> Result<(), E> {
        Ok(())
    }

    fn visit_str<E>(self, _: &str) -> Result<(), E> {
        Ok(())
    }

    fn visit_f64<E>(self, float: f64) -> Result<(), E> {
        self.has_huge_float |= float.abs() >= 2_f64.powi(53);
        Ok(())
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.has_null = true;
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        self.descend();
        while items.next_element_seed(&mut *self)?.is_some() {}
        self.level -= 1;
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        self.descend();
        let mut keys = HashSet::new();
        while let Some(key) = members.next_key::<String>()? {
            self.has_reserved_key |= key.starts_with("$serde_json::private::");
            self.has_repeat |= !keys.insert(key);
            members.next_value_seed(&mut *self)?;
        }
        self.level -= 1;
        Ok(())
    }
}

//! Reads replies as JSON, but for the calls' arguments, which stay text: a parsed value would
//! have merged repeated keys and rounded long integers before the dispatcher saw them.

use std::cell::Cell;
use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use super::json::Object;
use super::{MAX_REPLY_BYTES, ReplyError, ReplyErrorKind};

/// Leaves room to wrap a value in a stored history that serde_json will read again.
const MAX_DEPTH: usize = 100;

/// About what a value takes in memory, and what an object takes besides.
const VALUE_BYTES: usize = 64;
const OBJECT_BYTES: usize = 640;

/// Where a format has its arguments, as the keys that lead there. Lists on the way are entered.
#[derive(Clone, Copy)]
pub(super) enum ArgumentsAt {
    /// They are a string of JSON, though some servers send an object.
    Text(&'static [&'static [&'static str]]),
    /// They are an object.
    Object(&'static [&'static [&'static str]]),
}

/// The memory that parsed values may still take, besides their strings. A limit on the text is not
/// enough, since `{"a":0},` takes ninety times its length.
pub(super) struct Budget(Cell<usize>);

impl Budget {
    /// About 170,000 objects, which leaves room for the `logprobs` of a long reply.
    fn for_reply() -> Self {
        Self(Cell::new(128 << 20))
    }

    /// About 40,000 objects or 500,000 numbers, which is more than a model writes in one turn.
    pub(super) fn for_arguments() -> Self {
        Self(Cell::new(32 << 20))
    }

    /// `text` as JSON, if it is that and fits.
    pub(super) fn parse(&self, text: &str) -> Option<Value> {
        read(text.as_bytes(), ArgumentsAt::Text(&[]), Some(self)).ok()
    }

    fn is_spent(&self) -> bool {
        self.0.get() == 0
    }
}

/// A reply or an event as an object, with its arguments as strings of JSON.
pub(super) fn reply(body: &[u8], arguments: ArgumentsAt) -> Result<Value, ReplyError> {
    if body.len() > MAX_REPLY_BYTES {
        return Err(ReplyError::too_large(MAX_REPLY_BYTES));
    }
    let body = without_bom(body);
    let budget = Budget::for_reply();
    let reply = match read(body, arguments, Some(&budget)) {
        Ok(reply) => reply,
        Err(_) if budget.is_spent() => {
            let message = "the reply has so many values that it would take over 128 MiB to read";
            return Err(ReplyError::new(ReplyErrorKind::TooLarge, message));
        }
        Err(cause) => return Err(ReplyError::not_json(body, cause)),
    };
    // Google wraps some errors in a list.
    let error = &reply.get(0).unwrap_or(&reply)["error"];
    let is_empty = error.as_object().is_some_and(Object::is_empty);
    if !(error.is_null() || error == "" || error == false || is_empty) {
        Err(ReplyError::reported(error))
    } else if reply["type"] == "error" || reply["object"] == "error" {
        Err(ReplyError::reported(&reply))
    } else if reply.is_object() {
        Ok(reply)
    } else {
        Err(ReplyError::lacking("an object", &reply))
    }
}

pub(super) fn without_bom(body: &[u8]) -> &[u8] {
    body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body)
}

/// What a model wrote as JSON, unless it is not JSON or would take too much memory.
pub(crate) fn value(text: &str) -> Option<Value> {
    Budget::for_arguments().parse(text)
}

/// As [`value`], for an object.
pub(crate) fn object(text: &str) -> Option<Value> {
    value(text).filter(Value::is_object)
}

/// Whether `text` is an object, found without building it.
pub(super) fn is_object(text: &str) -> bool {
    read(text.as_bytes(), ArgumentsAt::Text(&[]), None).is_ok_and(|value| value.is_object())
}

fn read(json: &[u8], arguments: ArgumentsAt, budget: Option<&Budget>) -> serde_json::Result<Value> {
    let (ArgumentsAt::Text(paths) | ArgumentsAt::Object(paths)) = arguments;
    let reader = Reader {
        paths: paths.to_vec(),
        unquote: matches!(arguments, ArgumentsAt::Text(_)),
        depth: 0,
        budget,
    };
    let mut deserializer = serde_json::Deserializer::from_slice(json);
    let value = reader.deserialize(&mut deserializer)?;
    deserializer.end()?;
    Ok(value)
}

struct Reader<'a> {
    /// What is left of the paths that lead through here.
    paths: Vec<&'static [&'static str]>,
    unquote: bool,
    depth: usize,
    /// Without one the text is only checked, and lists and objects come out empty.
    budget: Option<&'a Budget>,
}

impl Reader<'_> {
    /// The reader of the member `key` or, without a key, of a list's item.
    fn inside(&self, key: Option<&str>) -> Self {
        let mut paths = Vec::new();
        for &path in &self.paths {
            match (key, path) {
                (None, _) => paths.push(path),
                (Some(key), [first, rest @ ..]) if *first == key => paths.push(rest),
                _ => {}
            }
        }
        Self {
            paths,
            depth: self.depth + 1,
            ..*self
        }
    }

    fn spend<E: Error>(&self, bytes: usize) -> Result<(), E> {
        if let Some(budget) = self.budget {
            budget.0.set(budget.0.get().saturating_sub(bytes));
            if budget.is_spent() {
                return Err(E::custom("too many values"));
            }
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Reader<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        self.spend(VALUE_BYTES)?;
        if self.depth > MAX_DEPTH {
            return Err(Error::custom("nested too deeply"));
        } else if !self.paths.iter().any(|path| path.is_empty()) {
            return deserializer.deserialize_any(self);
        }
        let raw = <&RawValue>::deserialize(deserializer)?.get();
        Ok(match serde_json::from_str::<Option<String>>(raw) {
            Ok(None) => Value::Null,
            Ok(Some(text)) if self.unquote => text.into(),
            _ => raw.into(),
        })
    }
}

macro_rules! scalars {
    ($($visit:ident($type:ty)),*) => {$(
        fn $visit<E>(self, value: $type) -> Result<Value, E> {
            Ok(value.into())
        }
    )*};
}

impl<'de> Visitor<'de> for Reader<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    scalars!(
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let mut list = Vec::new();
        while let Some(item) = items.next_element_seed(self.inside(None))? {
            if self.budget.is_some() {
                list.push(item);
            }
        }
        Ok(list.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Value, A::Error> {
        self.spend(OBJECT_BYTES)?;
        let mut object = Object::new();
        while let Some(key) = members.next_key::<String>()? {
            // With serde_json's `arbitrary_precision`, which any crate in a build can turn on,
            // this is how a number arrives.
            if key == "$serde_json::private::Number" && object.is_empty() {
                let digits = members.next_value::<String>()?;
                return digits.parse().map(Value::Number).map_err(Error::custom);
            }
            // serde_json would read such an object as something else when a history is loaded.
            if key.starts_with("$serde_json::private::") {
                return Err(Error::custom("a key is reserved"));
            }
            let value = members.next_value_seed(self.inside(Some(&key)))?;
            if self.budget.is_some() {
                object.insert(key, value);
            }
        }
        Ok(object.into())
    }
}

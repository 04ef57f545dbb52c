//! Reads replies as JSON, but for the calls' arguments, which stay text: a parsed value would
//! have merged repeated keys and rounded long integers before the dispatcher saw them.

use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::{MAX_REPLY_BYTES, ReplyError};

pub(super) type Object = Map<String, Value>;

/// Leaves room to wrap a value in a stored history that serde_json will read again.
const MAX_DEPTH: usize = 100;

/// Where a format has its arguments, as the keys that lead there. Lists on the way are entered.
#[derive(Clone, Copy)]
pub(super) enum ArgumentsAt {
    /// They are a string of JSON, though some servers send an object.
    Text(&'static [&'static [&'static str]]),
    /// They are an object.
    Object(&'static [&'static [&'static str]]),
}

/// A reply or an event as an object, with its arguments as strings of JSON.
pub(super) fn reply(body: &[u8], arguments: ArgumentsAt) -> Result<Value, ReplyError> {
    if body.len() > MAX_REPLY_BYTES {
        return Err(ReplyError::too_large(MAX_REPLY_BYTES));
    }
    let body = without_bom(body);
    let reply = read(body, arguments).map_err(|cause| ReplyError::not_json(body, cause))?;
    // Google wraps some errors in a list.
    let error = &reply.get(0).unwrap_or(&reply)["error"];
    let is_blank = error.is_null() || error == "" || error == false;
    if !is_blank && error.as_object().is_none_or(|error| !error.is_empty()) {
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

/// `text` as an object, if it is one.
pub(crate) fn object(text: &str) -> Option<Value> {
    let value = read(text.as_bytes(), ArgumentsAt::Text(&[]));
    value.ok().filter(Value::is_object)
}

/// What goes back to a provider that takes arguments as an object.
pub(super) fn object_or_empty(text: &str) -> Value {
    object(text).unwrap_or_else(|| Object::new().into())
}

/// What goes back to a provider that takes arguments as text.
pub(super) fn text_or_empty(text: &str) -> Value {
    object(text).map_or("{}", |_| text).into()
}

/// A string member, or nothing.
pub(super) fn text<'a>(value: &'a Value, key: &str) -> &'a str {
    value[key].as_str().unwrap_or_default()
}

/// The items of a list, or none.
pub(crate) fn items(list: &Value) -> std::slice::Iter<'_, Value> {
    list.as_array().map(|list| list.iter()).unwrap_or_default()
}

/// The items of the list under `key`, or none.
pub(super) fn items_mut<'a>(value: &'a mut Value, key: &str) -> std::slice::IterMut<'a, Value> {
    let list = value.get_mut(key).and_then(Value::as_array_mut);
    list.map(|list| list.iter_mut()).unwrap_or_default()
}

/// Takes a member, and leaves `null` in its place.
pub(super) fn take(value: &mut Value, key: &str) -> Value {
    value.get_mut(key).map(Value::take).unwrap_or_default()
}

/// Takes a list of objects out of `value`. One that is missing or `null` is empty.
pub(super) fn take_list(value: &mut Value, key: &str) -> Result<Vec<Value>, ReplyError> {
    match value.as_object_mut().and_then(|value| value.remove(key)) {
        None | Some(Value::Null) => Ok(Vec::new()),
        Some(Value::Array(list)) if list.iter().all(Value::is_object) => Ok(list),
        Some(_) => Err(ReplyError::unexpected(format_args!(
            "`{key}` is not a list of objects"
        ))),
    }
}

/// The member `key`, made `null` if it is missing. Unlike indexing, it cannot panic.
pub(crate) fn member<'a>(value: &'a mut Value, key: &str) -> &'a mut Value {
    if !value.is_object() {
        *value = Object::new().into();
    }
    &mut value[key]
}

pub(crate) fn set(value: &mut Value, key: &str, to: impl Into<Value>) {
    *member(value, key) = to.into();
}

pub(crate) fn set_some(value: &mut Value, key: &str, to: Option<impl Into<Value>>) {
    if let Some(to) = to {
        set(value, key, to);
    }
}

/// Adds a streamed fragment to what came before it: strings and lists grow, and objects merge.
pub(super) fn absorb(whole: &mut Value, fragment: Value) {
    match (whole, fragment) {
        (_, Value::Null) => {}
        (Value::String(whole), Value::String(more)) => whole.push_str(&more),
        (Value::Array(whole), Value::Array(more)) => whole.extend(more),
        (Value::Array(_), Value::String(more)) if more.is_empty() => {}
        (Value::Object(whole), Value::Object(more)) => {
            for (key, more) in more {
                let is_label = matches!(key.as_str(), "role" | "type" | "id");
                let known = whole.entry(key).or_insert(Value::Null);
                if !is_label || known.is_null() {
                    absorb(known, more);
                }
            }
        }
        (whole, other) => *whole = other,
    }
}

fn read(json: &[u8], arguments: ArgumentsAt) -> serde_json::Result<Value> {
    let (ArgumentsAt::Text(paths) | ArgumentsAt::Object(paths)) = arguments;
    let reader = Reader {
        paths: paths.to_vec(),
        unquote: matches!(arguments, ArgumentsAt::Text(_)),
        depth: 0,
    };
    let mut deserializer = serde_json::Deserializer::from_slice(json);
    let value = reader.deserialize(&mut deserializer)?;
    deserializer.end().map(|()| value)
}

struct Reader {
    /// What is left of the paths that lead through here.
    paths: Vec<&'static [&'static str]>,
    unquote: bool,
    depth: usize,
}

impl Reader {
    fn inside(&self, key: Option<&str>) -> Self {
        let rest = |path: &&'static [&'static str]| match key {
            Some(key) => path.split_first().filter(|p| *p.0 == key).map(|p| p.1),
            None => Some(*path),
        };
        Self {
            paths: self.paths.iter().filter_map(rest).collect(),
            unquote: self.unquote,
            depth: self.depth + 1,
        }
    }
}

impl<'de> DeserializeSeed<'de> for Reader {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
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

impl<'de> Visitor<'de> for Reader {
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
            list.push(item);
        }
        Ok(list.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Value, A::Error> {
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
            object.insert(key, value);
        }
        Ok(object.into())
    }
}

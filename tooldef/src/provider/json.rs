//! Helpers for a `Value` of any shape, none of which can panic.

use serde_json::{Map, Value};

use super::ReplyError;

pub(super) type Object = Map<String, Value>;

/// A string member, or nothing.
pub(crate) fn text<'a>(value: &'a Value, key: &str) -> &'a str {
    value[key].as_str().unwrap_or_default()
}

/// The items of a list, or none.
pub(crate) fn items(list: &Value) -> std::slice::Iter<'_, Value> {
    list.as_array().map(|list| list.iter()).unwrap_or_default()
}

/// The items of the list under `key`, or none.
pub(crate) fn items_mut<'a>(value: &'a mut Value, key: &str) -> std::slice::IterMut<'a, Value> {
    let list = value.get_mut(key).and_then(Value::as_array_mut);
    list.map(|list| list.iter_mut()).unwrap_or_default()
}

/// The members of an object, or none.
pub(super) fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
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

/// Takes the first of the alternative answers that a reply lists under `key`.
pub(super) fn take_first(reply: &mut Value, key: &str) -> Result<Option<Value>, ReplyError> {
    let mut alternatives = take_list(reply, key)?.into_iter();
    Ok(alternatives.find(|one| one["index"].as_u64().unwrap_or(0) == 0))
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

//! A call's arguments, as a stream gives them and as a history keeps them.

use serde_json::Value;
use serde_json::value::RawValue;

use super::json::Object;
use super::reader::{self, Budget};

/// The dispatcher's default limit, which is far more than a model writes.
const MAX_BYTES: usize = 4 << 20;

/// What goes back to a provider that takes arguments as an object. The calls of one turn share a
/// `budget`, or many large ones would together exhaust memory.
pub(super) fn kept_object(text: &str, budget: &Budget) -> Value {
    if text.len() <= MAX_BYTES
        && let Some(object @ Value::Object(_)) = budget.parse(text)
    {
        return object;
    }
    Object::new().into()
}

/// What goes back to a provider that takes arguments as text.
pub(super) fn kept_text(text: &str) -> Value {
    if text.len() <= MAX_BYTES && reader::is_object(text) {
        text.into()
    } else {
        "{}".into()
    }
}

/// The arguments in a call's joined fragments. Some servers send `{}` before the arguments, and
/// some send the arguments a second time at the end. Any other text stays as it is, for the
/// dispatcher to refuse.
pub(super) fn streamed(joined: &str) -> &str {
    let mut objects = Vec::new();
    for value in serde_json::Deserializer::from_str(joined).into_iter::<&RawValue>() {
        match value.map(RawValue::get) {
            // A placeholder, the arguments and their repeat make three.
            Ok(object) if object.starts_with('{') && objects.len() < 3 => objects.push(object),
            _ => return joined,
        }
    }
    if objects.len() < 2 {
        return joined;
    }
    objects.retain(|object| !is_empty(object));
    let Some((first, repeats)) = objects.split_first() else {
        return "{}";
    };
    if repeats.iter().all(|repeat| is_same(first, repeat)) {
        first
    } else {
        joined
    }
}

/// Whether `text` is blank or `{}`.
pub(super) fn is_empty(text: &str) -> bool {
    let text = text.trim();
    match text.strip_prefix('{') {
        Some(rest) => rest.trim_start() == "}",
        None => text.is_empty(),
    }
}

/// A gateway may write the repeat with other spacing, or its keys in another order.
fn is_same(first: &str, second: &str) -> bool {
    first == second || reader::object(first).is_some_and(|one| reader::object(second) == Some(one))
}

//! Writes each formatted string in one spelling, so that equal values give equal keys.

use serde_json::{Map, Value};

use super::expected::{ExpectedTypes, Sent};
use super::graph::types;
use crate::format::Format;

pub(super) fn canonicalise(expected: ExpectedTypes<'_>, value: &mut Value) {
    if !expected.holds(|holds| holds.format) {
        return;
    }
    let canonical = match value {
        Value::String(text) => spelling(&expected, text, types::STRING),
        Value::Number(number) if number.is_f64() => {
            spelling(&expected, &number.to_string(), types::FRACTION)
        }
        Value::Number(number) => spelling(&expected, &number.to_string(), types::INTEGER),
        Value::Array(items) => {
            for (position, item) in items.iter_mut().enumerate() {
                canonicalise(expected.item(position), item);
            }
            return;
        }
        Value::Object(members) => return canonicalise_members(expected, members),
        Value::Null | Value::Bool(_) => return,
    };
    if let Some(canonical) = canonical {
        *value = canonical.into();
    }
}

fn canonicalise_members(expected: ExpectedTypes<'_>, members: &mut Map<String, Value>) {
    let sent = |name: &str| match members.get(name) {
        Some(Value::String(text)) => Sent::String(text.into()),
        Some(_) => Sent::Other,
        None => Sent::Nothing,
    };
    let expected = expected.narrowed_to(sent, &[]);
    for (key, value) in members.iter_mut() {
        canonicalise(expected.member(key), value);
    }
}

fn spelling(expected: &ExpectedTypes<'_>, text: &str, own: u8) -> Option<String> {
    let formatted = expected.formatted(text, own)?;
    let reading = formatted.format.read(text)?;
    // A spelling that the type refuses goes to the next variant, where it may be plain text.
    let is_sure = reading.is_standard || !formatted.has_fallback;
    let is_of_format = own == types::STRING || formatted.format == Format::Decimal;
    (is_sure && is_of_format).then_some(reading.canonical)
}

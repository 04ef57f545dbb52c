//! Writes a value in one spelling, so that equal values give equal keys.
//!
//! Stored keys depend on these spellings, so none may change between releases.

use std::cmp::Ordering;
use std::iter::zip;

use serde_json::{Map, Value};

use super::expected::ExpectedTypes;
use super::graph::{Id, holds, types};
use crate::derive::Omitted;
use crate::format::Format;

/// Writes each UUID, date, time, URL, IP address and decimal in one spelling.
pub(super) fn canonicalise(expected: ExpectedTypes<'_>, value: &mut Value) {
    if !expected.holds(holds::FORMAT) {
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
        Value::Object(members) => {
            let expected = expected.narrowed_to_members(members);
            for (key, member) in members {
                canonicalise(expected.member(key), member);
            }
            return;
        }
        Value::Null | Value::Bool(_) => return,
    };
    if let Some(canonical) = canonical {
        *value = canonical.into();
    }
}

/// Writes the keys of each map in one spelling. Valid arguments have no two that are the same.
pub(super) fn canonicalise_keys(expected: ExpectedTypes<'_>, value: &mut Value) {
    if !expected.holds(holds::TYPED_KEYS) {
        return;
    }
    if let Value::Array(items) = value {
        for (position, item) in items.iter_mut().enumerate() {
            canonicalise_keys(expected.item(position), item);
        }
    } else if let Value::Object(members) = value {
        let expected = expected.narrowed_to_members(members);
        let map = expected.only_object();
        for (key, mut member) in std::mem::take(members) {
            canonicalise_keys(expected.member(&key), &mut member);
            match map {
                Some(map) => members.insert(map.key_spelling(&key), member),
                None => members.insert(key, member),
            };
        }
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

/// A change that may leave a value as it was. It names a place in the schema and not in the value,
/// so a long list has no more of them than a short one.
#[derive(Clone, PartialEq)]
pub(super) struct Edit {
    pub place: Id,
    pub change: Change,
    /// Whether the schema says that it makes no difference.
    pub is_declared: bool,
}

#[derive(Clone, PartialEq)]
pub(super) enum Change {
    Sort,
    /// Leaves out a field that has this value.
    Omit(Value),
    /// Gives this value to a field that was left out.
    Fill(Value),
}

/// Offers every edit that could apply to `value`, inner ones first, and makes those that are taken.
pub(super) fn edit(
    expected: ExpectedTypes<'_>,
    value: &mut Value,
    take: &mut dyn FnMut(Edit) -> bool,
) {
    let Some(place) = expected.place() else {
        return;
    };
    match value {
        Value::Array(items) => {
            for (position, item) in items.iter_mut().enumerate() {
                if item.is_array() || item.is_object() {
                    edit(expected.item(position), item, take);
                }
            }
            let sort = Edit {
                place,
                change: Change::Sort,
                is_declared: expected.is_set(),
            };
            if items.len() > 1 && take(sort) {
                items.sort_by(order);
            }
        }
        Value::Object(members) => {
            let expected = expected.narrowed_to_members(members);
            for (key, place, guess) in expected.unknown_defaults() {
                let fill = Edit {
                    place,
                    change: Change::Fill(guess.clone()),
                    is_declared: false,
                };
                if !members.contains_key(key) && take(fill) {
                    members.insert(key.to_owned(), guess);
                }
            }
            members.retain(|key, member| {
                let expected = expected.member(key);
                if member.is_array() || member.is_object() {
                    edit(expected.clone(), member, take);
                }
                !omission(&expected, member).is_some_and(&mut *take)
            });
        }
        _ => {}
    }
}

fn omission(expected: &ExpectedTypes<'_>, value: &Value) -> Option<Edit> {
    let is_declared = expected.all(|field| match field.omitted {
        Some(Omitted::Null) => value.is_null() && field.default.as_ref().is_none_or(Value::is_null),
        Some(Omitted::Withheld) => field.default.as_ref() == Some(value),
        // serde writes the tag of a struct, and does not read it.
        _ => field.types == 0,
    });
    let may_be_default = expected.all(|field| {
        field.omitted == Some(Omitted::Unknown) && field.likely_defaults().contains(value)
    });
    if !is_declared && !may_be_default {
        return None;
    }
    Some(Edit {
        place: expected.place()?,
        change: Change::Omit(value.clone()),
        is_declared,
    })
}

/// A total order, which for numbers and strings is that of a `BTreeSet`.
fn order(left: &Value, right: &Value) -> Ordering {
    match (left, right) {
        (Value::Bool(left), Value::Bool(right)) => left.cmp(right),
        (Value::String(left), Value::String(right)) => left.cmp(right),
        (Value::Number(left), Value::Number(right)) => {
            let [left, right] = [left, right].map(|number| {
                let float = number.as_f64().unwrap_or_default();
                (number.as_i128().unwrap_or(float as i128), float)
            });
            left.partial_cmp(&right).unwrap_or(Ordering::Equal)
        }
        (Value::Array(left), Value::Array(right)) => zip(left, right)
            .map(|(one, other)| order(one, other))
            .find(|ordering| ordering.is_ne())
            .unwrap_or(left.len().cmp(&right.len())),
        (Value::Object(left), Value::Object(right)) => zip(by_key(left), by_key(right))
            .map(|(one, other)| one.0.cmp(other.0).then_with(|| order(one.1, other.1)))
            .find(|ordering| ordering.is_ne())
            .unwrap_or(left.len().cmp(&right.len())),
        _ => types::of(left.into()).cmp(&types::of(right.into())),
    }
}

/// An application may have turned on serde_json's `preserve_order`.
fn by_key(members: &Map<String, Value>) -> Vec<(&String, &Value)> {
    let mut members: Vec<_> = members.iter().collect();
    members.sort_unstable_by_key(|&(key, _)| key);
    members
}

/// The value with every array sorted. A `HashSet` is written in another order each time.
pub(super) fn unordered(mut value: Value) -> Value {
    match &mut value {
        Value::Array(items) => {
            *items = items.drain(..).map(unordered).collect();
            items.sort_by(order);
        }
        Value::Object(members) => {
            for member in members.values_mut() {
                *member = unordered(member.take());
            }
        }
        _ => {}
    }
    value
}

//! The limits of Rust's number types, and narrowing a schema's bounds.

use std::cmp::Ordering;

use serde_json::{Number, Value, json};

use super::Keywords;
use super::alternatives::{Branch, allows};
use crate::format::Decimal;

/// The keywords that bound a number, inclusively.
pub(super) const RANGE: [&str; 2] = ["minimum", "maximum"];

/// Whether this is schemars' schema for a decimal: a number, or a string that spells one.
pub(super) fn is_decimal(keywords: &Keywords) -> bool {
    keywords.contains_key("pattern")
        && keywords
            .get("type")
            .is_some_and(|own| allows(own, "number") && allows(own, "string"))
}

/// The JSON number that is nearest to some digits. `None` if they are not a finite number.
pub(super) fn nearest_number(digits: &str) -> Option<Value> {
    let integer = digits.parse().ok().and_then(Number::from_i128);
    let number = integer.or_else(|| Number::from_f64(digits.parse().ok()?))?;
    Some(number.into())
}

/// Whether the number that is nearest to some digits is written with the same ones.
pub(super) fn is_exact(digits: &str) -> bool {
    nearest_number(digits)
        .is_some_and(|number| Decimal::of_number(&number) == Decimal::parse(digits))
}

/// The `format` of a schema, or nothing.
pub(super) fn format_of(keywords: &Keywords) -> &str {
    keywords
        .get("format")
        .and_then(Value::as_str)
        .unwrap_or_default()
}

pub(super) fn is_rust_format(format: &str) -> bool {
    format == "double" || limits(format).is_some()
}

fn limits(format: &str) -> Option<[Value; 2]> {
    Some(match format {
        "int8" => [i8::MIN, i8::MAX].map(Value::from),
        "int16" => [i16::MIN, i16::MAX].map(Value::from),
        "int32" => [i32::MIN, i32::MAX].map(Value::from),
        "int64" => [i64::MIN, i64::MAX].map(Value::from),
        "int" => [isize::MIN, isize::MAX].map(Value::from),
        "uint8" => [0, u8::MAX].map(Value::from),
        "uint16" => [0, u16::MAX].map(Value::from),
        "uint32" => [0, u32::MAX].map(Value::from),
        "uint" => [0, usize::MAX].map(Value::from),
        // A longer integer would be rounded when the arguments are parsed.
        "uint64" | "uint128" => [0, u64::MAX].map(Value::from),
        "int128" => [i64::MIN.into(), u64::MAX.into()],
        "float" => [f32::MIN, f32::MAX].map(Value::from),
        _ => return None,
    })
}

/// Narrows a number's bounds to what its Rust type can hold.
pub(super) fn fit_rust_type(keywords: &mut Keywords) {
    let format = format_of(keywords);
    let is_f32 = format == "float";
    let Some(limits) = limits(format) else { return };
    narrow(keywords, RANGE, &limits.map(Some));
    for (keyword, bound) in keywords {
        if is_f32 && RANGE.contains(&keyword.as_str()) {
            shorten(bound);
        }
    }
}

/// Applies whichever of a lower and an upper bound is tighter than the one in place.
pub(super) fn narrow(keywords: &mut Keywords, names: [&str; 2], bounds: &[Option<Value>; 2]) {
    let looser = [Ordering::Less, Ordering::Greater];
    for ((name, bound), looser) in names.into_iter().zip(bounds).zip(looser) {
        let Some(bound) = bound else { continue };
        let own = keywords.get(name);
        if own.is_none_or(|own| compare(own, bound) == Some(looser)) {
            keywords.insert(name.into(), bound.clone());
        }
    }
}

/// The bounds in place, if no value lies between them.
pub(super) fn empty_between<'a>(branch: &'a Branch, names: [&str; 2]) -> Option<[&'a Value; 2]> {
    let min = branch.keywords.get(names[0])?;
    let max = branch.keywords.get(names[1])?;
    let least = match min.as_f64() {
        Some(float) if min.is_f64() && branch.is("integer") => json!(float.ceil()),
        _ => min.clone(),
    };
    (compare(&least, max) == Some(Ordering::Greater)).then_some([min, max])
}

fn compare(left: &Value, right: &Value) -> Option<Ordering> {
    let left = left.as_number()?;
    let right = right.as_number()?;
    match (left.as_i128(), right.as_i128()) {
        (Some(left), Some(right)) => Some(left.cmp(&right)),
        _ => left.as_f64()?.partial_cmp(&right.as_f64()?),
    }
}

/// Shortens `value` if it belongs to an `f32`.
pub(super) fn shorten_for(branches: &[Branch], value: &mut Value) {
    if branches
        .iter()
        .any(|branch| format_of(&branch.keywords) == "float")
    {
        shorten(value);
    }
}

/// Writes a widened `f32` as its author did: 0.1, not 0.10000000149011612.
fn shorten(value: &mut Value) {
    if value.is_f64()
        && let Some(wide) = value.as_f64()
        && f64::from(wide as f32) == wide
        && let Ok(short) = (wide as f32).to_string().parse::<f64>()
    {
        *value = short.into();
    }
}

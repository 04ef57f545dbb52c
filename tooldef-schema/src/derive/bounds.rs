//! The limits of Rust's number types, and narrowing a schema's bounds.

use std::cmp::Ordering;

use serde_json::{Value, json};

use super::Keywords;
use super::shape::Branch;

/// The keywords that bound a number, inclusively.
pub(super) const RANGE: [&str; 2] = ["minimum", "maximum"];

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
    let format = keywords
        .get("format")
        .and_then(Value::as_str)
        .unwrap_or_default();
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
    for ((name, bound), looser) in names
        .into_iter()
        .zip(bounds)
        .zip([Ordering::Less, Ordering::Greater])
    {
        if let Some(bound) = bound
            && keywords
                .get(name)
                .is_none_or(|own| compare(own, bound) == Some(looser))
        {
            keywords.insert(name.into(), bound.clone());
        }
    }
}

/// The bounds in place, if no value lies between them.
pub(super) fn empty_between<'a>(branch: &'a Branch, names: [&str; 2]) -> Option<[&'a Value; 2]> {
    let [min, max] = [
        branch.keywords.get(names[0])?,
        branch.keywords.get(names[1])?,
    ];
    let least = match min.as_f64() {
        Some(float) if min.is_f64() && branch.is("integer") => json!(float.ceil()),
        _ => min.clone(),
    };
    (compare(&least, max) == Some(Ordering::Greater)).then_some([min, max])
}

fn compare(left: &Value, right: &Value) -> Option<Ordering> {
    let (left, right) = (left.as_number()?, right.as_number()?);
    match (left.as_i128(), right.as_i128()) {
        (Some(left), Some(right)) => Some(left.cmp(&right)),
        _ => left.as_f64()?.partial_cmp(&right.as_f64()?),
    }
}

/// Shortens `value` if it belongs to an `f32`.
pub(super) fn shorten_for(branches: &[Branch], value: &mut Value) {
    if branches.iter().any(|branch| {
        branch
            .keywords
            .get("format")
            .is_some_and(|it| it == "float")
    }) {
        shorten(value);
    }
}

/// Writes a widened `f32` as its author did: 0.1, not 0.10000000149011612.
fn shorten(value: &mut Value) {
    if let Some(wide) = value
        .as_f64()
        .filter(|wide| value.is_f64() && f64::from(*wide as f32) == *wide)
        && let Ok(short) = (wide as f32).to_string().parse::<f64>()
    {
        *value = short.into();
    }
}

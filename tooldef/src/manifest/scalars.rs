//! The keywords that judge a value without a subschema: its type, listed values and bounds.

use std::cmp::Ordering::{self, Greater, Less};
use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::cases::{Case, allows_type, compare_numbers, type_names, value_lists, with_article};
use super::demand::Demand;

/// The demand of `outer` that no value of `case` meets, if its type or its one value rules it out.
pub(super) fn exclusion(case: &Case<'_>, outer: &Value, lists: &mut ValueLists) -> Option<Demand> {
    if !allows_type(outer, case.type_name) {
        let names: Vec<_> = type_names(outer)
            .iter()
            .filter_map(Value::as_str)
            .map(with_article)
            .collect();
        return Some(Demand::Type(format!("be {}", names.join(" or "))));
    }
    let value = case.value.filter(|value| is_scalar(value))?;
    let is_unlisted = value_lists(outer).any(|values| !lists.contains(values, value));
    is_unlisted.then(|| Demand::Not(value.to_string()))
}

/// The other demands of `outer` that some value of `case` may not meet.
pub(super) fn demands(case: &Case<'_>, outer: &Value, lists: &mut ValueLists) -> Vec<Demand> {
    let mut demands = Vec::new();
    for values in value_lists(outer) {
        if !case
            .value
            .is_some_and(|value| lists.contains(values, value))
        {
            demands.push(Demand::Rule(format!("be one of {}", Value::from(values))));
        }
    }
    match case.type_name {
        "integer" | "number" => demands.extend(range(case, outer)),
        "string" => {
            demands.extend(size(case, outer, "Length", "characters"));
            if let Some(pattern) = added(case, outer, "pattern") {
                demands.push(Demand::Rule(format!("match {pattern}")));
            }
            // The schema does not enforce a format, but the type that it stands for does.
            if let Some(format) = added(case, outer, "format") {
                demands.push(Demand::Type(format!("have the format {format}")));
            }
            // A decimal has a pattern, and its range holds for its strings too.
            if outer.get("pattern").is_some() {
                demands.extend(range(case, outer));
            }
        }
        "array" => {
            demands.extend(size(case, outer, "Items", "items"));
            if added(case, outer, "uniqueItems") == Some(&Value::Bool(true)) {
                demands.push(Demand::Rule("have no item twice".into()));
            }
        }
        "object" => demands.extend(size(case, outer, "Properties", "members")),
        _ => {}
    }
    demands
}

/// The value of `keyword` in `outer`, unless `case` has the same one.
fn added<'a>(case: &Case<'_>, outer: &'a Value, keyword: &str) -> Option<&'a Value> {
    let new = outer.get(keyword)?;
    case.all(keyword).all(|old| old != new).then_some(new)
}

/// Only scalars can be told apart by their [`spelling`]. Two arrays or objects can differ as JSON
/// and still be equal, as `[1]` and `[1.0]` are.
pub(super) fn is_scalar(value: &Value) -> bool {
    !value.is_array() && !value.is_object()
}

/// The lists of values that have been searched, as sets, by their addresses.
#[derive(Default)]
pub(super) struct ValueLists(HashMap<*const Value, HashSet<String>>);

impl ValueLists {
    fn contains(&mut self, values: &[Value], value: &Value) -> bool {
        let known = self.0.entry(values.as_ptr());
        let spellings = known.or_insert_with(|| values.iter().map(spelling).collect());
        spellings.contains(&spelling(value))
    }
}

/// The JSON of a value, with `1.0` written as `1`.
pub(super) fn spelling(value: &Value) -> String {
    match value.as_f64() {
        Some(float) if value.is_f64() => (float + 0.0).to_string(),
        _ => value.to_string(),
    }
}

/// Whether any of `bounds` is at `limit` or on its `inside`.
fn reaches<'a>(
    mut bounds: impl Iterator<Item = &'a Value>,
    limit: &Value,
    inside: Ordering,
) -> bool {
    bounds.any(|bound| compare_numbers(bound, limit).is_some_and(|side| side != inside.reverse()))
}

fn range(case: &Case<'_>, outer: &Value) -> Vec<Demand> {
    let ends = [
        (
            "minimum",
            "exclusiveMinimum",
            Greater,
            "at least",
            "more than",
        ),
        ("maximum", "exclusiveMaximum", Less, "at most", "less than"),
    ];
    let mut demands = Vec::new();
    for (closed, open, inside, closed_words, open_words) in ends {
        if let Some(limit) = outer.get(closed)
            && !reaches(case.all(open), limit, inside)
            && !reaches(case.all(closed).chain(case.value), limit, inside)
        {
            demands.push(Demand::Bound(format!("be {closed_words} {limit}")));
        }
        if let Some(limit) = outer.get(open)
            && !reaches(case.all(open), limit, inside)
            && !case
                .all(closed)
                .chain(case.value)
                .any(|bound| compare_numbers(bound, limit) == Some(inside))
        {
            demands.push(Demand::Bound(format!("be {open_words} {limit}")));
        }
    }
    demands
}

fn size(case: &Case<'_>, outer: &Value, suffix: &str, unit: &str) -> Vec<Demand> {
    let length = case
        .value
        .and_then(Value::as_str)
        .map(|text| Value::from(text.chars().count()));
    let mut demands = Vec::new();
    for (prefix, inside, words) in [("min", Greater, "at least"), ("max", Less, "at most")] {
        let keyword = format!("{prefix}{suffix}");
        if let Some(limit) = outer.get(&keyword)
            && !(prefix == "min" && limit == 0)
            && !reaches(case.all(&keyword).chain(&length), limit, inside)
        {
            demands.push(Demand::Bound(format!("have {words} {limit} {unit}")));
        }
    }
    demands
}

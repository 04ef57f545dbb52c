//! Spells the keywords of older drafts of JSON Schema as 2020-12 does.

use serde_json::{Map, Value};

/// Draft 4 and OpenAPI 3.0 have `minimum: 0, exclusiveMinimum: true` for `exclusiveMinimum: 0`.
pub(crate) fn modernise_bounds(keywords: &mut Map<String, Value>) {
    for (flag, bound) in [
        ("exclusiveMinimum", "minimum"),
        ("exclusiveMaximum", "maximum"),
    ] {
        if let Some(&Value::Bool(is_exclusive)) = keywords.get(flag) {
            keywords.remove(flag);
            if is_exclusive && let Some(limit) = keywords.remove(bound) {
                keywords.insert(flag.into(), limit);
            }
        }
    }
}

/// Before 2020-12, a tuple was `items` with a list, and `additionalItems` was for the rest.
pub(crate) fn modernise_tuple(keywords: &mut Map<String, Value>) {
    if keywords.get("items").is_some_and(Value::is_array) {
        let tuple = keywords.remove("items");
        let rest = keywords.remove("additionalItems");
        keywords.extend(tuple.map(|tuple| ("prefixItems".into(), tuple)));
        keywords.extend(rest.map(|rest| ("items".into(), rest)));
    }
}

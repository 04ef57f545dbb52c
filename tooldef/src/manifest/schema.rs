//! Which parts of a schema decide what it takes, and whether two schemas agree in them.

use std::collections::HashSet;
use std::ptr;

use serde_json::Value;
use tooldef_schema::walk::{self, Layout};

/// The keywords whose meaning the comparison knows.
const UNDERSTOOD: &[&str] = &[
    "$ref",
    "additionalProperties",
    "allOf",
    "anyOf",
    "const",
    "enum",
    "exclusiveMaximum",
    "exclusiveMinimum",
    "format",
    "items",
    "maxItems",
    "maxLength",
    "maxProperties",
    "maximum",
    "minItems",
    "minLength",
    "minProperties",
    "minimum",
    "oneOf",
    "pattern",
    "patternProperties",
    "prefixItems",
    "properties",
    "required",
    "type",
    "uniqueItems",
];

/// The keywords that it can only see to be unchanged, each with those that its meaning depends on.
pub(super) const OPAQUE: &[&[&str]] = &[
    &["not"],
    &["if", "then", "else"],
    &["contains", "minContains", "maxContains"],
    &["contentEncoding", "contentMediaType"],
    &["dependencies"],
    &["dependentRequired"],
    &["dependentSchemas"],
    &["multipleOf"],
    &["propertyNames"],
];

/// The keywords whose meaning depends on all that stands beside them.
pub(super) const CONTEXTUAL: &[&str] = &[
    "additionalItems",
    "unevaluatedItems",
    "unevaluatedProperties",
];

fn assertions(schema: &Value) -> impl Iterator<Item = &str> {
    let keywords = members(schema).map(|(keyword, _)| keyword.as_str());
    keywords.filter(|keyword| {
        let mut known = OPAQUE.iter().chain([&UNDERSTOOD, &CONTEXTUAL]);
        known.any(|group| group.contains(keyword))
    })
}

/// The items of a value that should be an array.
pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The members of a value that should be an object.
pub(super) fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// The first of `keywords` that `schema` has.
pub(super) fn first_of<'k>(schema: &Value, keywords: &[&'k str]) -> Option<&'k str> {
    let mut keywords = keywords.iter().copied();
    keywords.find(|keyword| schema.get(keyword).is_some())
}

pub(super) fn has_any(schema: &Value, keywords: &[&str]) -> bool {
    first_of(schema, keywords).is_some()
}

/// The schema that the `$ref` of `schema` leads to.
pub(super) fn target<'a>(root: &'a Value, schema: &Value) -> Option<&'a Value> {
    Some(walk::resolve(root, schema["$ref"].as_str()?)?.1)
}

/// What `schema` refers to, if it does nothing else.
pub(super) fn dereference<'a>(root: &'a Value, schema: &'a Value) -> &'a Value {
    match target(root, schema) {
        Some(target) if assertions(schema).count() == 1 => target,
        _ => schema,
    }
}

/// Whether every keyword means what it does in draft 2020-12, and every reference is a pointer to
/// a subschema. Draft 7, which many MCP servers declare, mostly does.
pub(super) fn is_plain(root: &Value) -> bool {
    let draft = root["$schema"].as_str().unwrap_or("2020-12");
    let is_current = draft.contains("2020-12");
    if !is_current && !draft.contains("draft-07") {
        return false;
    }
    let mut all = vec![root];
    let mut next = 0;
    while let Some(schema) = all.get(next) {
        all.extend(walk::children(schema).into_iter().map(|child| child.schema));
        next += 1;
    }
    let addresses: HashSet<_> = all.iter().map(|&schema| ptr::from_ref(schema)).collect();
    all.iter().all(|&schema| {
        let has_reference = schema.get("$ref").is_some();
        let is_followed =
            target(root, schema).is_some_and(|found| addresses.contains(&ptr::from_ref(found)));
        let starts_document = !ptr::eq(schema, root) && has_any(schema, &["$id", "$schema"]);
        // Draft 7 ignores `prefixItems`, and all that stands beside a reference.
        let is_ignored = schema.get("prefixItems").is_some()
            || (has_reference && assertions(schema).count() > 1);
        has_reference == is_followed
            && !starts_document
            && !has_any(schema, &["$dynamicRef", "$recursiveRef"])
            && (is_current || !is_ignored)
    })
}

/// The roots of two schemas, in which their references are resolved.
#[derive(Clone, Copy)]
pub(super) struct Roots<'a> {
    pub(super) inner: &'a Value,
    pub(super) outer: &'a Value,
}

impl<'a> Roots<'a> {
    /// Whether two subschemas differ only in annotations, and in the names of their definitions.
    pub(super) fn are_alike(self, inner: &'a Value, outer: &'a Value) -> bool {
        self.are_all_alike(vec![(inner, outer)])
    }

    /// The same for some of their keywords.
    pub(super) fn agree_on(self, keywords: &[&str], inner: &'a Value, outer: &'a Value) -> bool {
        let mut pairs = Vec::new();
        keywords
            .iter()
            .all(|keyword| self.pair_up(keyword, inner, outer, &mut pairs))
            && self.are_all_alike(pairs)
    }

    fn are_all_alike(self, mut pairs: Vec<(&'a Value, &'a Value)>) -> bool {
        let mut seen = HashSet::new();
        while let Some((inner, outer)) = pairs.pop() {
            let inner = dereference(self.inner, inner);
            let outer = dereference(self.outer, outer);
            if !seen.insert((ptr::from_ref(inner), ptr::from_ref(outer))) {
                continue;
            }
            let is_alike = if inner.is_object() && outer.is_object() {
                assertions(inner).count() == assertions(outer).count()
                    && assertions(inner)
                        .all(|keyword| self.pair_up(keyword, inner, outer, &mut pairs))
            } else {
                inner == outer
            };
            if !is_alike {
                return false;
            }
        }
        true
    }

    /// Whether `keyword` has the same form in both. Its subschemas go to `pairs`, to be compared.
    fn pair_up(
        self,
        keyword: &str,
        inner: &'a Value,
        outer: &'a Value,
        pairs: &mut Vec<(&'a Value, &'a Value)>,
    ) -> bool {
        let (Some(one), Some(other)) = (inner.get(keyword), outer.get(keyword)) else {
            return inner.get(keyword) == outer.get(keyword);
        };
        if keyword == "$ref" {
            pairs.extend(target(self.inner, inner).zip(target(self.outer, outer)));
            return true;
        }
        match (walk::layout(keyword, one), one, other) {
            (Some(Layout::Single), ..) => {
                pairs.push((one, other));
                true
            }
            (Some(Layout::Listed), Value::Array(one), Value::Array(other)) => {
                pairs.extend(one.iter().zip(other));
                one.len() == other.len()
            }
            (Some(Layout::Named), Value::Object(one), Value::Object(other)) => {
                pairs.extend(one.values().zip(other.values()));
                one.keys().eq(other.keys())
            }
            _ => one == other,
        }
    }
}

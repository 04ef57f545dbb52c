//! Puts into plain words what a schema wants.

use std::collections::HashSet;

use super::graph::{Assertion, Graph, Id, type_of, types};
use crate::format::{Decimal, Format, is_standard_pattern};
use crate::json::{Node, Violation, abridge, json, list, one_of};

const ANYTHING: &str = "any value";
const MAX_PATTERN_BYTES: usize = 256;

/// How a value departs from a schema. It is cheap to make, and put into words only if reported.
pub(super) enum Problem<'a> {
    WrongTypeOrValue(Id),
    /// A float that stands for several integers.
    Inexact,
    Assertion(&'a Assertion),
    Forbidden(Id),
    /// The items wanted, "least" or "most", and how many.
    Contains(Id, &'static str, u64),
    /// A property, and the object's subschema.
    Missing(&'a str, Id),
    /// A key that none of these subschemas declares.
    Undeclared(&'a [Id]),
    /// A key that breaks `propertyNames`.
    Name(Id),
    /// A wrong or missing tag, and the branches that it could select.
    Tag(&'a str, &'a [Id]),
    NoBranch(&'a [Id]),
    Ambiguous(&'a [Id]),
}

/// Whether to name only a value's type, or its bounds and keys too.
#[derive(Clone, Copy, PartialEq)]
enum Detail {
    Brief,
    Full,
}

impl Problem<'_> {
    pub fn describe(self, graph: &Graph, node: Node<'_>) -> Violation {
        let expected = match self {
            Problem::WrongTypeOrValue(id) => any_of(graph, &[id], Detail::Brief),
            Problem::Inexact => "an integer written in full, with no fraction or exponent".into(),
            Problem::Assertion(assertion) => {
                let is_decimal_text = assertion.is_on_decimal() && node.is_string();
                if is_decimal_text && Decimal::parse(node.text()).is_none() {
                    Format::Decimal.description().into()
                } else {
                    requirement(assertion)
                }
            }
            Problem::Forbidden(id) => match any_of(graph, &[id], Detail::Full) {
                forbidden if forbidden == ANYTHING => "left out".into(),
                forbidden => format!("anything but {forbidden}"),
            },
            Problem::Contains(id, bound, count) => {
                let item = any_of(graph, &[id], Detail::Full);
                format!("an array with at {bound} {count} of these among its items: {item}")
            }
            Problem::Missing(name, object) => {
                let property = graph
                    .parts(object)
                    .find_map(|part| part.properties.get(name));
                let typed = property.filter(|&&id| graph[id].types != types::ALL);
                let expected = typed.map(|&id| any_of(graph, &[id], Detail::Brief));
                return Violation::missing(node, name, expected);
            }
            Problem::Undeclared(ids) => return Violation::undeclared(node, &names(graph, ids)),
            Problem::Name(id) => {
                return Violation::of_key(node, any_of(graph, &[id], Detail::Full));
            }
            Problem::Tag(name, branches) => {
                let tags = branches.iter().flat_map(|&id| &graph[id].tags);
                let values: Vec<_> = tags.filter(|tag| tag.0 == name).map(|tag| &tag.1).collect();
                return match node.get(name) {
                    Some(tag) => Violation::of_value(tag, one_of(&values)),
                    None => Violation::missing(node, name, Some(one_of(&values))),
                };
            }
            Problem::NoBranch(branches) => match unknown_variant(graph, branches, node) {
                Some(violation) => return violation,
                None => any_of(graph, branches, Detail::Full),
            },
            Problem::Ambiguous(branches) => {
                let forms = any_of(graph, branches, Detail::Full);
                format!("just one of these, not several: {forms}")
            }
        };
        Violation::of_value(node, expected)
    }
}

/// An externally tagged enum names its variant by its only key, so that key is at fault.
fn unknown_variant(graph: &Graph, branches: &[Id], node: Node<'_>) -> Option<Violation> {
    if node.len() != 1 {
        return None;
    }
    let (key, _) = node.members().next()?;
    let objects = branches
        .iter()
        .filter(|&&id| graph[id].takes(types::OBJECT));
    let parts: Vec<Id> = objects.flat_map(|&id| &graph[id].parts).copied().collect();
    let names = names(graph, &parts);
    let are_variants = parts.iter().all(|&id| graph[id].properties.len() <= 1);
    (are_variants && !names.is_empty()).then(|| Violation::undeclared(key, &names))
}

/// The keys that any of these subschemas declares.
fn names(graph: &Graph, ids: &[Id]) -> Vec<String> {
    let names = ids
        .iter()
        .flat_map(|&id| graph[id].properties.keys())
        .map(json);
    let patterns = ids
        .iter()
        .flat_map(|&id| &graph[id].pattern_properties)
        .map(|(pattern, _)| format!("one {}", matching(pattern)));
    distinct(names.chain(patterns))
}

/// What a value may be to fit one of the subschemas: `an integer or null`.
fn any_of(graph: &Graph, ids: &[Id], detail: Detail) -> String {
    let forms = distinct(
        ids.iter()
            .flat_map(|&id| forms(graph, id, types::ALL, detail)),
    );
    if forms.is_empty() {
        "left out".into()
    } else {
        list(&forms, "or")
    }
}

/// The forms that a subschema takes, of the types that are `allowed` around it.
fn forms(graph: &Graph, id: Id, allowed: u8, detail: Detail) -> Vec<String> {
    let allowed = allowed & graph[id].types;
    if let Some(values) = graph.listed_values(id) {
        let values = values.iter().filter(|value| type_of(value) & allowed != 0);
        return values.map(json).collect();
    }
    if let Some(branches) = graph.unions(id).next() {
        let mut all = Vec::new();
        for &id in branches {
            // Its type alone would not tell such a branch from the others.
            let mut alike = branches
                .iter()
                .filter(|&&branch| graph[branch].takes(graph[id].types));
            let needs_detail = alike.nth(1).is_some() || graph[id].required.len() == 1;
            let detail = if needs_detail { Detail::Full } else { detail };
            all.extend(forms(graph, id, allowed, detail));
        }
        return all;
    }
    if detail == Detail::Full
        && allowed != 0
        && let Some(details) = details(graph, id)
    {
        if allowed != types::ALL && allowed & types::NULL != 0 {
            return vec![details, "null".into()];
        }
        return vec![details];
    }
    if allowed == types::ALL {
        return vec![ANYTHING.into()];
    }
    let format = graph[id].format;
    let string = format.map_or("a string", Format::description);
    let number = match format {
        Some(Format::Decimal) => string,
        _ if allowed & types::FRACTION == 0 => "an integer",
        _ => "a number",
    };
    let nouns = [
        (types::STRING, string),
        (types::NUMBER, number),
        (types::BOOLEAN, "a boolean"),
        (types::ARRAY, "an array"),
        (types::OBJECT, "an object"),
        (types::NULL, "null"),
    ];
    let nouns = nouns.into_iter().filter(|(own, _)| allowed & own != 0);
    nouns.map(|(_, noun)| noun.into()).collect()
}

/// A subschema's tag or required keys and its assertions, if it has any.
fn details(graph: &Graph, id: Id) -> Option<String> {
    let required = distinct(graph.required(id).map(json));
    let keys = match (graph[id].tags.first(), required.len()) {
        (Some((name, tag)), _) => Some(format!("an object with {}: {}", json(name), json(tag))),
        (None, 0) => None,
        (None, 1) => Some(format!("an object with the key {}", required[0])),
        (None, _) => Some(format!(
            "an object with the keys {}",
            list(&required, "and")
        )),
    };
    let assertions = graph
        .parts(id)
        .flat_map(|part| &part.assertions)
        .map(requirement);
    let details: Vec<String> = keys.into_iter().chain(assertions).collect();
    (!details.is_empty()).then(|| list(&details, "and"))
}

fn distinct(items: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut seen = HashSet::new();
    items
        .into_iter()
        .filter(|item| seen.insert(item.clone()))
        .collect()
}

fn matching(pattern: &Assertion) -> String {
    let pattern = pattern.operand().as_str().unwrap_or_default();
    format!("that matches `{}`", abridge(pattern, MAX_PATTERN_BYTES))
}

/// What an assertion asks for, in words that follow "must be".
fn requirement(assertion: &Assertion) -> String {
    let operand = assertion.operand();
    let plural = if operand == 1 { "" } else { "s" };
    let bound = if assertion.keyword.starts_with("min") {
        "at least"
    } else {
        "at most"
    };
    match assertion.keyword {
        _ if assertion.has("exclusiveMinimum") => format!("greater than {operand}"),
        _ if assertion.has("exclusiveMaximum") => format!("less than {operand}"),
        "minimum" | "maximum" => format!("{bound} {operand}"),
        "multipleOf" => format!("a multiple of {operand}"),
        "minLength" | "maxLength" => format!("{bound} {operand} character{plural} long"),
        "minItems" | "maxItems" => format!("an array of {bound} {operand} item{plural}"),
        "minProperties" | "maxProperties" => {
            format!("an object with {bound} {operand} key{plural}")
        }
        "uniqueItems" => WITHOUT_REPEATS.into(),
        "pattern" if assertion.is_on_decimal() && is_standard_pattern(operand) => {
            Format::Decimal.description().into()
        }
        "pattern" => format!("a string {}", matching(assertion)),
        _ => format!("a string of {operand}"),
    }
}

pub(super) const WITHOUT_REPEATS: &str = "an array without repeated items";

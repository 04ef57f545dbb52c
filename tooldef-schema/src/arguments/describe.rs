//! Puts into plain words what a schema wants.

use std::collections::HashSet;

use super::document::{Node, Slot};
use super::explain::{Violation, abridge, json, list, one_of};
use super::shape::{Choice, Id, Rule, Shape, kind, kind_of, parts};

const ANYTHING: &str = "any value";

/// How a value departs from a schema. It is cheap to make, and put into words only if reported.
pub(super) enum Problem<'a> {
    /// Of the wrong type, or not among the listed values.
    Unlike(Id),
    Inexact,
    Rule(&'a Rule),
    Forbidden(Id),
    /// The items wanted, "least" or "most", and how many.
    Contains(Id, &'static str, u64),
    /// A property, and the object's shape.
    Missing(&'a str, Id),
    /// A key that none of these shapes declares.
    Undeclared(&'a [Id]),
    /// A key that breaks `propertyNames`.
    Name(Id),
    /// A wrong or missing tag, and the branches that it could select.
    Tag(&'a str, &'a [Id]),
    NoBranch(&'a [Id]),
    Ambiguous(&'a [Id]),
}

impl Problem<'_> {
    pub fn describe(self, shapes: &[Shape], node: Node<'_>) -> Violation {
        let words = Words(shapes);
        let expected = match self {
            Problem::Unlike(id) => words.any_of(&[id], false),
            Problem::Inexact => "an integer written in full, with no fraction or exponent".into(),
            Problem::Rule(rule) => requirement(rule),
            Problem::Forbidden(id) => match words.any_of(&[id], true) {
                forbidden if forbidden == ANYTHING => "left out".into(),
                forbidden => format!("anything but {forbidden}"),
            },
            Problem::Contains(id, bound, count) => {
                let item = words.any_of(&[id], true);
                format!("an array with at {bound} {count} of these among its items: {item}")
            }
            Problem::Missing(name, object) => {
                let property = parts(shapes, object).find_map(|part| part.properties.get(name));
                let typed = property.filter(|&&id| shapes[id].kinds != kind::ALL);
                return Violation::missing(node, name, typed.map(|&id| words.any_of(&[id], false)));
            }
            Problem::Undeclared(ids) => return Violation::undeclared(node, &words.names(ids)),
            Problem::Name(id) => return Violation::of_key(node, words.any_of(&[id], true)),
            Problem::Tag(name, branches) => {
                let tags = branches.iter().flat_map(|&id| &shapes[id].tags);
                let values: Vec<_> = tags.filter(|tag| tag.0 == name).map(|tag| &tag.1).collect();
                return match node.get(name) {
                    Some(tag) => Violation::of_value(tag, one_of(&values)),
                    None => Violation::missing(node, name, Some(one_of(&values))),
                };
            }
            Problem::NoBranch(branches) => {
                let objects = branches
                    .iter()
                    .filter(|&&id| shapes[id].kinds & kind::OBJECT != 0);
                let objects: Vec<Id> = objects.flat_map(|&id| &shapes[id].parts).copied().collect();
                let is_variant = |&id: &Id| shapes[id].properties.len() <= 1;
                // An externally tagged enum names its variant by its only key.
                match (node.slot, node.members().next(), words.names(&objects)) {
                    (Slot::Object(_), Some((key, _)), names)
                        if node.len() == 1
                            && !names.is_empty()
                            && objects.iter().all(is_variant) =>
                    {
                        return Violation::undeclared(key, &names);
                    }
                    _ => words.any_of(branches, true),
                }
            }
            Problem::Ambiguous(branches) => {
                format!(
                    "just one of these, not several: {}",
                    words.any_of(branches, true)
                )
            }
        };
        Violation::of_value(node, expected)
    }
}

struct Words<'a>(&'a [Shape]);

impl Words<'_> {
    fn names(&self, ids: &[Id]) -> Vec<String> {
        let shapes = ids.iter().map(|&id| &self.0[id]);
        let names = shapes
            .clone()
            .flat_map(|shape| shape.properties.keys().map(json));
        let patterns = shapes.flat_map(|shape| &shape.patterns);
        distinct(names.chain(patterns.map(|(rule, _)| format!("one {}", matching(rule)))))
    }

    /// What a value may be to fit one of the shapes: `an integer or null`.
    fn any_of(&self, ids: &[Id], in_detail: bool) -> String {
        let mut forms = Vec::new();
        ids.iter()
            .for_each(|&id| self.forms(id, kind::ALL, in_detail, &mut forms));
        if forms.is_empty() {
            "left out".into()
        } else {
            list(&distinct(forms), "or")
        }
    }

    fn forms(&self, id: Id, allowed: u8, in_detail: bool, forms: &mut Vec<String>) {
        let shape = &self.0[id];
        let (kinds, parts) = (shape.kinds & allowed, parts(self.0, id));
        if let Some(values) = parts.clone().find_map(|part| part.values.as_ref()) {
            return forms.extend(
                values
                    .iter()
                    .filter(|value| kind_of(value) & kinds != 0)
                    .map(json),
            );
        }
        for choice in parts.clone().flat_map(|part| &part.choices) {
            if let Choice::Union { branches, .. } = choice {
                let is_needed = |id: Id| {
                    let alike = branches
                        .iter()
                        .filter(|&&other| self.0[other].kinds & self.0[id].kinds != 0);
                    in_detail || alike.count() > 1 || self.0[id].required.len() == 1
                };
                return branches
                    .iter()
                    .for_each(|&id| self.forms(id, kinds, is_needed(id), forms));
            }
        }
        if in_detail && kinds != 0 {
            let rules = parts.clone().flat_map(|part| &part.rules).map(requirement);
            let required = distinct(parts.flat_map(|part| &part.required).map(json));
            let keys = match (shape.tags.first(), required.len()) {
                (Some((name, tag)), _) => {
                    Some(format!("an object with {}: {}", json(name), json(tag)))
                }
                (None, 0) => None,
                (None, 1) => Some(format!("an object with the key {}", list(&required, "and"))),
                (None, _) => Some(format!(
                    "an object with the keys {}",
                    list(&required, "and")
                )),
            };
            let details: Vec<String> = keys.into_iter().chain(rules).collect();
            if !details.is_empty() {
                forms.push(list(&details, "and"));
                return forms.extend(
                    (kinds != kind::ALL && kinds & kind::NULL != 0).then(|| "null".into()),
                );
            }
        }
        if kinds == kind::ALL {
            return forms.push(ANYTHING.into());
        }
        let number = if kinds & kind::FRACTION == 0 {
            "an integer"
        } else {
            "a number"
        };
        let nouns = [
            (kind::STRING, "a string"),
            (kind::NUMBER, number),
            (kind::BOOLEAN, "a boolean"),
            (kind::ARRAY, "an array"),
            (kind::OBJECT, "an object"),
            (kind::NULL, "null"),
        ];
        forms.extend(
            nouns
                .iter()
                .filter(|(kind, _)| kinds & kind != 0)
                .map(|(_, noun)| noun.to_string()),
        );
    }
}

fn distinct(items: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut seen = HashSet::new();
    items
        .into_iter()
        .filter(|item| seen.insert(item.clone()))
        .collect()
}

fn matching(pattern: &Rule) -> String {
    format!(
        "that matches `{}`",
        abridge(pattern.operand.as_str().unwrap_or_default(), 256)
    )
}

/// What a rule asks for, in words that follow "must be".
fn requirement(rule: &Rule) -> String {
    let operand = &rule.operand;
    let plural = if operand == 1 { "" } else { "s" };
    let bound = if rule.keyword.starts_with("min") {
        "at least"
    } else {
        "at most"
    };
    match rule.keyword {
        "minimum" | "maximum" => format!("{bound} {operand}"),
        "exclusiveMinimum" => format!("greater than {operand}"),
        "exclusiveMaximum" => format!("less than {operand}"),
        "multipleOf" => format!("a multiple of {operand}"),
        "minLength" | "maxLength" => format!("{bound} {operand} character{plural} long"),
        "minItems" | "maxItems" => format!("an array of {bound} {operand} item{plural}"),
        "minProperties" | "maxProperties" => {
            format!("an object with {bound} {operand} key{plural}")
        }
        "uniqueItems" => "an array without repeated items".into(),
        "pattern" => format!("a string {}", matching(rule)),
        _ => format!("in the format {operand}"),
    }
}

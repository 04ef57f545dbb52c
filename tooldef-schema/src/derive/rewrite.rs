//! Reads a schema from schemars as alternatives: references followed, unions and `flatten` multiplied out.

use std::ptr;

use serde_json::{Value, json};

use super::Keywords;
use super::alternatives::{Alternatives, Branch, is_annotation};
use super::publish::{Purpose, publish};
use super::source::Source;
use crate::walk::{self, Layout};

pub(super) struct Rewriter<'a> {
    source: &'a Source,
    purpose: Purpose,
    /// The subschemas being rewritten, outermost first.
    enclosing: Vec<&'a Value>,
    /// What `$defs` must hold, by name.
    definitions: Vec<(String, &'a Value)>,
}

/// What else applies to the value that a schema describes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Siblings {
    /// Nothing, so a recursive type can stay a reference.
    None,
    /// Other constraints.
    Constraints,
    /// Other fields of the same object.
    Fields,
}

impl<'a> Rewriter<'a> {
    pub(super) fn new(source: &'a Source, purpose: Purpose) -> Self {
        Self {
            source,
            purpose,
            enclosing: Vec::new(),
            definitions: Vec::new(),
        }
    }

    /// The published form of a schema.
    pub(super) fn rewrite(&mut self, schema: &'a Value) -> Value {
        // A recursive type is inlined where it has a constraint. Its fields may then lead back to
        // this very schema, which must become a reference or it would be inlined for ever.
        if self.enclosing.iter().any(|outer| ptr::eq(*outer, schema)) {
            return self.refer("Nested", schema);
        }
        self.enclosing.push(schema);
        let alternatives = self.alternatives(schema, Siblings::None, &[]);
        self.enclosing.pop();
        publish(alternatives, self.purpose)
    }

    /// Gives `root` the definitions that the rewritten schemas refer to.
    pub(super) fn with_definitions(mut self, mut root: Value) -> Value {
        let mut done = 0;
        while let Some((name, schema)) = self.definitions.get(done).cloned() {
            root["$defs"][name] = self.rewrite(schema);
            done += 1;
        }
        root
    }

    /// `followed` lists the references that led here without going into a field or an item.
    pub(super) fn alternatives(
        &mut self,
        schema: &'a Value,
        siblings: Siblings,
        followed: &[&'a str],
    ) -> Alternatives {
        let keywords = match schema {
            Value::Object(keywords) => keywords,
            Value::Bool(true) if siblings == Siblings::Fields => {
                return Alternatives::of(vec![json!({"additionalProperties": {}}).into()]);
            }
            Value::Bool(true) => return Alternatives::of(vec![Branch::default()]),
            _ => return Alternatives::default(),
        };
        let (mut annotations, own, parts) = self.sort(keywords);
        let siblings = match siblings {
            _ if own.is("object") => Siblings::Fields,
            Siblings::None if !own.keywords.is_empty() || parts.len() > 1 => Siblings::Constraints,
            _ => siblings,
        };
        let mut own = own.split_null();
        if siblings == Siblings::Fields {
            own = own.into_iter().flat_map(Branch::into_fields).collect();
        }
        let mut factors = vec![own];
        for part in parts {
            let alternatives = match part {
                Part::Reference(reference) => self.follow(reference, siblings, followed),
                Part::Schema(schema) => self.alternatives(schema, siblings, followed),
                Part::Union(members) => {
                    let members = members
                        .iter()
                        .map(|member| self.alternatives(member, siblings, followed));
                    Alternatives::union(members.collect())
                }
            };
            for (keyword, annotation) in alternatives.annotations {
                annotations.entry(keyword).or_insert(annotation);
            }
            factors.push(alternatives.branches);
        }
        Alternatives {
            annotations,
            branches: Alternatives::product(factors, siblings == Siblings::Fields),
        }
    }

    /// Sorts keywords into annotations, plain constraints, and other schemas for the same value.
    fn sort(&mut self, keywords: &'a Keywords) -> (Keywords, Branch, Vec<Part<'a>>) {
        let mut annotations = Keywords::new();
        let mut own = Keywords::new();
        let mut parts = Vec::new();
        for (keyword, value) in keywords {
            match (keyword.as_str(), value) {
                ("$schema", _) => {}
                ("default", _) if self.purpose == Purpose::Output => {}
                _ if is_annotation(keyword) => {
                    annotations.insert(keyword.clone(), value.clone());
                }
                ("$ref", Value::String(reference)) => parts.push(Part::Reference(reference)),
                ("allOf", Value::Array(members)) => parts.extend(members.iter().map(Part::Schema)),
                // serde takes the first variant that fits, so `oneOf` has no more to say than `anyOf`.
                ("anyOf" | "oneOf", Value::Array(members)) if lists_types(members) => {
                    parts.push(Part::Union(members));
                }
                ("const", Value::String(_)) => {
                    own.insert("enum".into(), json!([value]));
                }
                // Once the parts are multiplied out, the two keywords mean the same.
                ("additionalProperties" | "unevaluatedProperties", _) => {
                    let rest = own.entry("additionalProperties").or_insert(false.into());
                    if value != false {
                        *rest = self.rewrite(value);
                    }
                }
                _ => {
                    own.insert(keyword.clone(), self.subschemas(keyword, value));
                }
            }
        }
        (annotations, Value::Object(own).into(), parts)
    }

    /// A keyword's value with any schemas in it rewritten. Names and data are left alone.
    fn subschemas(&mut self, keyword: &str, value: &'a Value) -> Value {
        // Draft 2020-12 gives these no meaning for a value, so they are kept as they were written.
        if ["$defs", "definitions", "dependencies", "additionalItems"].contains(&keyword) {
            return value.clone();
        }
        let purpose = self.purpose;
        let is_condition = [
            "not",
            "if",
            "then",
            "else",
            "contains",
            "propertyNames",
            "dependentSchemas",
            "anyOf",
            "oneOf",
        ]
        .contains(&keyword);
        if is_condition {
            self.purpose = Purpose::Condition;
        }
        let rewritten = match (walk::layout(keyword, value), value) {
            (Some(Layout::Named), Value::Object(named)) => named
                .iter()
                .map(|(name, schema)| (name.clone(), self.rewrite(schema)))
                .collect(),
            (Some(Layout::Listed), Value::Array(listed)) => {
                listed.iter().map(|schema| self.rewrite(schema)).collect()
            }
            (Some(Layout::Single), _) => self.rewrite(value),
            _ => value.clone(),
        };
        self.purpose = purpose;
        rewritten
    }

    fn follow(
        &mut self,
        reference: &'a str,
        siblings: Siblings,
        followed: &[&'a str],
    ) -> Alternatives {
        let kept = match self.source.resolve(reference) {
            // Compiling the schema reports it.
            None => json!({"$ref": reference}),
            // An untagged variant that holds the enum itself accepts nothing that the others do not.
            Some(_) if followed.contains(&reference) => return Alternatives::default(),
            Some((target, true)) if siblings == Siblings::None => {
                self.refer(reference.trim_start_matches("#/$defs/"), target)
            }
            Some((target, _)) => {
                return self.alternatives(target, siblings, &[followed, &[reference]].concat());
            }
        };
        Alternatives::of(vec![kept.into()])
    }

    /// A reference to the definition of `target`.
    fn refer(&mut self, name: &str, target: &'a Value) -> Value {
        let known = self
            .definitions
            .iter()
            .find(|(_, schema)| ptr::eq(*schema, target));
        let name = match known {
            Some((name, _)) => name.clone(),
            None => self.define(name, target),
        };
        json!({"$ref": format!("#/$defs/{name}")})
    }

    /// Adds a definition, under a free name that needs no escapes.
    fn define(&mut self, name: &str, target: &'a Value) -> String {
        let mut name = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        while self.definitions.iter().any(|(taken, _)| *taken == name) {
            name.push('_');
        }
        self.definitions.push((name.clone(), target));
        name
    }
}

enum Part<'a> {
    Reference(&'a str),
    Schema(&'a Value),
    Union(&'a [Value]),
}

/// Tells an enum's variants from a hand-written rule, such as "exactly one of these two keys".
fn lists_types(members: &[Value]) -> bool {
    let signs = ["type", "$ref", "const", "enum", "allOf", "anyOf", "oneOf"];
    members.is_empty()
        || members
            .iter()
            .any(|member| member == true || signs.iter().any(|sign| member.get(sign).is_some()))
}

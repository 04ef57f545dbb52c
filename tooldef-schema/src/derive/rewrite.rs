//! Reads a schema from schemars as a shape: references followed, unions and `flatten` multiplied out.

use serde_json::{Value, json};

use super::Keywords;
use super::publish::{Purpose, publish};
use super::shape::{Branch, Shape, is_note};
use super::source::Source;

pub(super) struct Rewriter<'a> {
    source: &'a Source,
    purpose: Purpose,
    /// The subschemas being rewritten, outermost first.
    enclosing: Vec<&'a Value>,
    /// What `$defs` must hold, by name.
    wanted: Vec<(String, &'a Value)>,
}

/// What else applies to the value that a schema describes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Company {
    /// Nothing, so a recursive type can stay a reference.
    Alone,
    /// Other constraints.
    Constrained,
    /// Other fields of the same object.
    Fields,
}

impl<'a> Rewriter<'a> {
    pub(super) fn new(source: &'a Source, purpose: Purpose) -> Self {
        Self {
            source,
            purpose,
            enclosing: Vec::new(),
            wanted: Vec::new(),
        }
    }

    /// The published form of a schema.
    pub(super) fn rewrite(&mut self, schema: &'a Value) -> Value {
        // A recursive type that is spelt out to take a constraint may hold this very schema again.
        if self
            .enclosing
            .iter()
            .any(|outer| std::ptr::eq(*outer, schema))
        {
            return self.refer("Nested", schema);
        }
        self.enclosing.push(schema);
        let shape = self.shape(schema, Company::Alone, &[]);
        self.enclosing.pop();
        publish(shape, self.purpose)
    }

    /// Gives `root` the definitions that the rewritten schemas refer to.
    pub(super) fn with_definitions(mut self, mut root: Value) -> Value {
        let mut done = 0;
        while let Some((name, schema)) = self.wanted.get(done).cloned() {
            root["$defs"][name] = self.rewrite(schema);
            done += 1;
        }
        root
    }

    /// `followed` lists the references that led here without going into a field or an item.
    pub(super) fn shape(
        &mut self,
        schema: &'a Value,
        company: Company,
        followed: &[&'a str],
    ) -> Shape {
        let keywords = match schema {
            Value::Object(keywords) => keywords,
            Value::Bool(true) if company == Company::Fields => {
                return Shape::of(vec![json!({"additionalProperties": {}}).into()]);
            }
            Value::Bool(true) => return Shape::of(vec![Branch::default()]),
            _ => return Shape::default(),
        };
        let (mut notes, own, parts) = self.sort(keywords);
        let company = match company {
            _ if own.is("object") => Company::Fields,
            Company::Alone if !own.keywords.is_empty() || parts.len() > 1 => Company::Constrained,
            _ => company,
        };
        let mut own = own.split_null();
        if company == Company::Fields {
            own = own.into_iter().flat_map(Branch::into_fields).collect();
        }
        let mut factors = vec![own];
        for part in parts {
            let shape = match part {
                Part::Reference(reference) => self.follow(reference, company, followed),
                Part::Schema(schema) => self.shape(schema, company, followed),
                Part::Union(members) => {
                    let members = members
                        .iter()
                        .map(|member| self.shape(member, company, followed));
                    Shape::union(members.collect())
                }
            };
            for (keyword, note) in shape.notes {
                notes.entry(keyword).or_insert(note);
            }
            factors.push(shape.branches);
        }
        Shape {
            notes,
            branches: Shape::product(factors, company == Company::Fields),
        }
    }

    /// Sorts keywords into annotations, plain constraints, and other schemas for the same value.
    fn sort(&mut self, keywords: &'a Keywords) -> (Keywords, Branch, Vec<Part<'a>>) {
        let (mut notes, mut own, mut parts) = (Keywords::new(), Keywords::new(), Vec::new());
        for (keyword, value) in keywords {
            match (keyword.as_str(), value) {
                ("$schema", _) => {}
                ("default", _) if self.purpose == Purpose::Output => {}
                _ if is_note(keyword) => drop(notes.insert(keyword.clone(), value.clone())),
                ("$ref", Value::String(reference)) => parts.push(Part::Reference(reference)),
                ("allOf", Value::Array(members)) => parts.extend(members.iter().map(Part::Schema)),
                // serde takes the first variant that fits, so `oneOf` has no more to say than `anyOf`.
                ("anyOf" | "oneOf", Value::Array(members)) if lists_types(members) => {
                    parts.push(Part::Union(members));
                }
                ("const", Value::String(_)) => drop(own.insert("enum".into(), json!([value]))),
                // Once the parts are multiplied out, the two keywords mean the same.
                ("additionalProperties" | "unevaluatedProperties", _) => {
                    let rest = own.entry("additionalProperties").or_insert(false.into());
                    if value != false {
                        *rest = self.rewrite(value);
                    }
                }
                _ => drop(own.insert(keyword.clone(), self.subschemas(keyword, value))),
            }
        }
        (notes, Value::Object(own).into(), parts)
    }

    /// A keyword's value with any schemas in it rewritten. Names and data are left alone.
    fn subschemas(&mut self, keyword: &str, value: &'a Value) -> Value {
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
        let rewritten = match (keyword, value) {
            ("properties" | "patternProperties" | "dependentSchemas", Value::Object(named)) => {
                named
                    .iter()
                    .map(|(name, schema)| (name.clone(), self.rewrite(schema)))
                    .collect()
            }
            ("prefixItems" | "anyOf" | "oneOf", Value::Array(listed)) => {
                listed.iter().map(|schema| self.rewrite(schema)).collect()
            }
            _ if is_condition
                || ["items", "unevaluatedItems", "contentSchema"].contains(&keyword) =>
            {
                self.rewrite(value)
            }
            _ => value.clone(),
        };
        self.purpose = purpose;
        rewritten
    }

    fn follow(&mut self, reference: &'a str, company: Company, followed: &[&'a str]) -> Shape {
        let kept = match self.source.resolve(reference) {
            // Compiling the schema reports it.
            None => json!({"$ref": reference}),
            // A type that is one of its own untagged variants gains no values by it.
            Some(_) if followed.contains(&reference) => return Shape::default(),
            Some(target) if company == Company::Alone && self.source.is_recursive(reference) => {
                self.refer(reference.trim_start_matches("#/$defs/"), target)
            }
            Some(target) => return self.shape(target, company, &[followed, &[reference]].concat()),
        };
        Shape::of(vec![kept.into()])
    }

    /// A reference to `target`, under a name that needs no escapes.
    fn refer(&mut self, name: &str, target: &'a Value) -> Value {
        let known = self
            .wanted
            .iter()
            .find(|(_, schema)| std::ptr::eq(*schema, target));
        let name = known.map(|(name, _)| name.clone()).unwrap_or_else(|| {
            let mut name = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
            while self.wanted.iter().any(|(taken, _)| *taken == name) {
                name.push('_');
            }
            self.wanted.push((name.clone(), target));
            name
        });
        json!({"$ref": format!("#/$defs/{name}")})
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

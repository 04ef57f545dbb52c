//! One argument of a tool, as the macro declares it.

use std::fmt::Display;

use schemars::{JsonSchema, SchemaGenerator};
use serde::de::{self, Deserialize, Deserializer, Visitor};
use serde_json::{Value, json};

use super::optional_groups::Trial;
use super::publish::{Purpose, publish};
use super::rewrite::{Company, Rewriter};
use super::shape::{Branch, introduce};
use super::source::Describe;
use super::{bounds, defaults, pointer};

/// A parameter's type, and what its attributes say about it.
#[derive(Debug)]
pub struct Parameter {
    pub(super) name: &'static str,
    pub(super) describe: Describe,
    pub(super) trial: Trial,
    optional: bool,
    description: Option<String>,
    default: Option<Result<Value, serde_json::Error>>,
    range: [Option<Value>; 2],
    length: [Option<Value>; 2],
    pattern: Option<String>,
}

impl Parameter {
    /// A parameter of type `T`. It is optional if `T` can be decoded from a missing field.
    pub fn of<'de, T: JsonSchema + Deserialize<'de>>(name: &'static str) -> Self {
        Self {
            name,
            describe: SchemaGenerator::subschema_for::<T>,
            trial: |sample| T::deserialize(sample).is_ok(),
            optional: T::deserialize(Missing).is_ok(),
            description: None,
            default: None,
            range: [None, None],
            length: [None, None],
            pattern: None,
        }
    }

    /// Sets the text that goes before the type's own description.
    pub fn description(mut self, text: String) -> Self {
        self.description = Some(text);
        self
    }

    /// Sets the value that stands in for an omitted argument.
    pub fn default(mut self, value: Result<Value, serde_json::Error>) -> Self {
        self.default = Some(value);
        self
    }

    /// Narrows a number to these inclusive bounds.
    pub fn range(mut self, min: Option<Value>, max: Option<Value>) -> Self {
        self.range = [min, max];
        self
    }

    /// Narrows the length of a string, an array or a map to these inclusive bounds.
    pub fn length(mut self, min: Option<usize>, max: Option<usize>) -> Self {
        self.length = [min.map(Value::from), max.map(Value::from)];
        self
    }

    /// Requires a string to match a regular expression.
    pub fn pattern(mut self, pattern: &str) -> Self {
        self.pattern = Some(pattern.to_owned());
        self
    }

    pub(super) fn is_required(&self) -> bool {
        !self.optional && self.default.is_none()
    }

    pub(super) fn fault(&self, what: impl Display) -> String {
        format!("the argument `{}` {what}", self.name)
    }

    /// The published form of the type's `schema`, narrowed and described as the attributes say.
    pub(super) fn publish<'a>(
        &self,
        schema: &'a Value,
        rewriter: &mut Rewriter<'a>,
    ) -> Result<Value, String> {
        let is_bounded = self.range.iter().chain(&self.length).any(Option::is_some);
        let is_constrained = is_bounded || self.pattern.is_some();
        let company = if is_constrained {
            Company::Constrained
        } else {
            Company::Alone
        };
        let mut shape = rewriter.shape(schema, company, &[]);
        if self.optional && !shape.branches.iter().all(|branch| branch.is("null")) {
            shape.branches.retain(|branch| !branch.is("null"));
        }
        if self.range.iter().flatten().any(|bound| !bound.is_number()) {
            return Err(self.fault("has a `range` with a bound that is not a finite number"));
        }
        self.narrow(&mut shape.branches, &RANGE, &self.range)?;
        self.narrow(&mut shape.branches, &LENGTH, &self.length)?;
        self.require_pattern(&mut shape.branches)?;
        if let Some(text) = self
            .description
            .as_deref()
            .filter(|text| !text.trim().is_empty())
        {
            introduce(&mut shape.notes, text);
        }
        match &self.default {
            Some(Err(error)) => {
                return Err(self.fault(format_args!(
                    "has a default that does not serialise: {error}"
                )));
            }
            // `None` is what an omitted option is anyway.
            Some(Ok(Value::Null)) if self.optional => {}
            Some(Ok(value)) => drop(shape.notes.insert("default".into(), value.clone())),
            None => {}
        }
        Ok(publish(shape, Purpose::Input))
    }

    /// Checks the default against the finished schema, of which this is an argument.
    pub(super) fn check_default(&self, root: &Value) -> Result<(), String> {
        match defaults::objection(root, &pointer("/properties", self.name)) {
            Some(why) if self.default.is_some() => Err(self.fault(format_args!(
                "has a default that its own schema refuses: {why}"
            ))),
            _ => Ok(()),
        }
    }

    fn narrow(
        &self,
        branches: &mut [Branch],
        measure: &Measure,
        limits: &[Option<Value>; 2],
    ) -> Result<(), String> {
        if limits.iter().all(Option::is_none) {
            return Ok(());
        }
        let Measure {
            attribute,
            suits,
            keywords,
        } = measure;
        // Why each narrowed branch is now empty, if it is.
        let mut outcomes = Vec::new();
        for branch in branches {
            for (kind, names) in *keywords {
                let is_struct = *kind == "object" && !is_map(branch);
                if branch.allows(kind) && !is_struct {
                    bounds::fit_rust_type(&mut branch.keywords);
                    bounds::narrow(&mut branch.keywords, *names, limits);
                    let empty = bounds::empty_between(branch, *names);
                    outcomes
                        .push(empty.map(|[min, max]| format!("at least {min} and at most {max}")));
                }
            }
        }
        match outcomes.into_iter().collect::<Option<Vec<_>>>().as_deref() {
            None => Ok(()),
            Some([]) => Err(self.fault(format_args!(
                "has a `{attribute}`, which only {suits} can have"
            ))),
            Some([both, ..]) => Err(self.fault(format_args!(
                "has an empty `{attribute}`: nothing is {both}"
            ))),
        }
    }

    fn require_pattern(&self, branches: &mut [Branch]) -> Result<(), String> {
        let Some(pattern) = &self.pattern else {
            return Ok(());
        };
        if jsonschema::draft202012::new(&json!({"pattern": pattern})).is_err() {
            return Err(self.fault(format_args!(
                "has a `pattern` that is not a regular expression: {pattern}"
            )));
        }
        if !branches.iter().any(|branch| branch.allows("string")) {
            return Err(self.fault("has a `pattern`, which only a string can have"));
        }
        for branch in branches.iter_mut().filter(|branch| branch.allows("string")) {
            branch.constrain("pattern", &pattern.as_str().into());
        }
        Ok(())
    }
}

/// An attribute with a lower and an upper bound, and its keywords for each JSON type.
struct Measure {
    attribute: &'static str,
    suits: &'static str,
    keywords: &'static [(&'static str, [&'static str; 2])],
}

const RANGE: Measure = Measure {
    attribute: "range",
    suits: "a number",
    // Every type of number allows integers.
    keywords: &[("integer", bounds::RANGE)],
};

const LENGTH: Measure = Measure {
    attribute: "length",
    suits: "a string, an array or a map",
    keywords: &[
        ("string", ["minLength", "maxLength"]),
        ("array", ["minItems", "maxItems"]),
        ("object", ["minProperties", "maxProperties"]),
    ],
};

fn is_map(branch: &Branch) -> bool {
    branch.has("additionalProperties") && !branch.has("required")
}

/// Stands for an absent field as serde's derive does: only an option can be read from it.
struct Missing;

impl<'de> Deserializer<'de> for Missing {
    type Error = de::value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(de::Error::custom("missing"))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        visitor.visit_none()
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

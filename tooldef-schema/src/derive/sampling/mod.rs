//! Learns what schemars does not say about a type, by decoding sample values of it.
//!
//! The search visits each object in a parameter's schema, and embeds samples of that object in a
//! whole argument, since only the parameter's own type can be decoded.

mod optional_groups;
mod sample;
mod trial;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::nulls::optional_nullable_fields;
use super::{Keywords, Parameter, property_pointer};
use crate::walk;
use optional_groups::Dependencies;
pub(super) use optional_groups::require_whole_groups;
use sample::{ANY_KEY, KEY_FORMATS, formatted, sample};
pub(super) use trial::Trial;

/// What the samples showed, by JSON Pointer.
#[derive(Default)]
pub(super) struct Findings {
    /// The objects that flatten an `Option` of a struct.
    pub(super) groups: Vec<(String, Dependencies)>,
    /// For each nullable field that a sample reached, whether its type wraps the `Option` that
    /// reads the null. If so, the field can tell null from omitted.
    pub(super) is_wrapped: BTreeMap<String, bool>,
    /// For each of the other nullable fields, whether a null is serialised as an omission is.
    pub(super) echoes_alike: BTreeMap<String, bool>,
    /// What is known of the keys of each map.
    pub(super) keys: BTreeMap<String, Keys>,
    /// The fields of each struct that a sample reached, as they were declared.
    pub(super) structs: Vec<&'static [&'static str]>,
}

pub(super) enum Keys {
    /// They are strings, so no two are the same.
    Plain,
    /// They are read in the format of this name.
    Formatted(&'static str),
}

/// Builds a whole argument around a value for the subschema being searched.
type Embed<'a> = &'a dyn Fn(Value) -> Option<Value>;

pub(super) fn examine(root: &Value, parameters: &[Parameter]) -> Findings {
    let mut findings = Findings::default();
    for parameter in parameters {
        let mut search = Search {
            root,
            parameter,
            followed: BTreeSet::new(),
            findings: &mut findings,
        };
        search.visit(&parameter.pointer(), &Some);
    }
    findings.structs = trial::take_structs();
    findings
}

struct Search<'a> {
    root: &'a Value,
    parameter: &'a Parameter,
    followed: BTreeSet<String>,
    findings: &'a mut Findings,
}

impl Search<'_> {
    fn visit(&mut self, pointer: &str, embed: Embed) {
        let root = self.root;
        let Some(schema) = root.pointer(pointer).filter(|schema| schema.is_object()) else {
            return;
        };
        if let Some(reference) = schema["$ref"].as_str()
            && let Some((target, _)) = walk::resolve(root, reference)
            && self.followed.insert(target.clone())
        {
            self.visit(&target, embed);
        }
        for index in 0..walk::items(&schema["anyOf"]).len() {
            self.visit(&format!("{pointer}/anyOf/{index}"), embed);
        }
        self.visit_items(schema, pointer, embed);
        if schema.get("additionalProperties").is_some()
            && let Some(Value::Object(minimal)) = sample(root, schema)
        {
            self.visit_object(schema, pointer, minimal, embed);
        }
    }

    fn visit_object(&mut self, schema: &Value, pointer: &str, minimal: Keywords, embed: Embed) {
        // A flattened map is offered the keys that a failed option left, and may refuse them.
        let has_map = schema["additionalProperties"].is_object();
        let decode = |object: Keywords| {
            let (decoded, errors) = trial::run(self.parameter.trial, embed(object.into())?);
            (decoded || has_map).then_some(errors)
        };
        let (dependencies, whole) = optional_groups::examine(self.root, schema, minimal, &decode);
        // This shows the fields of a struct that has nothing else to examine.
        decode(whole.clone());
        if let Some(dependencies) = dependencies {
            self.findings
                .groups
                .push((pointer.to_owned(), dependencies));
        }

        let keys = self.keys(schema, &whole, embed);
        let any_key = match keys {
            Some(Keys::Formatted(format)) => formatted(format).unwrap_or(ANY_KEY),
            _ => ANY_KEY,
        };
        if let Some(keys) = keys {
            self.findings.keys.insert(pointer.to_owned(), keys);
        }

        for (key, field) in optional_nullable_fields(schema) {
            let place = property_pointer(pointer, key);
            let argument_with = |value| embed(with(&whole, key, value).into());
            if let Some(probe) = argument_with(trial::PROBE.into())
                && let Some(is_wrapped) = trial::is_wrapped(self.parameter.trial, probe)
            {
                *self.findings.is_wrapped.entry(place).or_default() |= is_wrapped;
                continue;
            }
            let omitted = self.echo(embed(whole.clone().into()));
            let null = self.echo(argument_with(Value::Null));
            let given = self.echo(sample(self.root, field).and_then(argument_with));
            // If a value makes no difference either, the samples never reached the field.
            let is_reached = omitted.is_some() && given.is_some() && given != omitted;
            *self.findings.echoes_alike.entry(place).or_insert(true) &=
                is_reached && null == omitted;
        }

        for child in walk::children(schema) {
            let key = match (child.keyword, &child.name) {
                ("properties", Some(name)) => name,
                ("patternProperties" | "additionalProperties", _) => any_key,
                _ => continue,
            };
            self.visit(&child.pointer(pointer), &|value| {
                embed(with(&whole, key, value).into())
            });
        }
    }

    /// schemars does not say what the keys of a map are, so we see which ones it takes.
    fn keys(&self, map: &Value, object: &Keywords, embed: Embed) -> Option<Keys> {
        let values = map
            .get("additionalProperties")
            .filter(|values| values.is_object())?;
        let value = sample(self.root, values)?;
        let with_key = |key| embed(with(object, key, value.clone()).into());
        if trial::has_string_keys(self.parameter.trial, with_key(trial::PROBE)?) {
            return Some(Keys::Plain);
        } else if self.takes(with_key("any text")) {
            return None;
        }
        // A type that takes two formats, as a date that ignores a time does, may be neither.
        let mut taken = KEY_FORMATS
            .into_iter()
            .filter(|format| self.takes(formatted(format).and_then(with_key)));
        match (taken.next()?, taken.next()) {
            (only, None) => Some(Keys::Formatted(only)),
            _ => None,
        }
    }

    fn takes(&self, argument: Option<Value>) -> bool {
        argument.is_some_and(|sample| trial::run(self.parameter.trial, sample).0)
    }

    fn echo(&self, argument: Option<Value>) -> Option<Value> {
        self.parameter.echoed(&argument?)
    }

    fn visit_items(&mut self, schema: &Value, pointer: &str, embed: Embed) {
        let root = self.root;
        let fixed = walk::items(&schema["prefixItems"]).len();
        let pointers = (0..fixed).map(|index| format!("{pointer}/prefixItems/{index}"));
        for (index, inner) in pointers.chain([format!("{pointer}/items")]).enumerate() {
            self.visit(&inner, &|value| {
                let mut items = sample(root, schema)?.as_array()?.clone();
                match items.get_mut(index) {
                    Some(item) => *item = value,
                    None => items.push(value),
                }
                embed(items.into())
            });
        }
    }
}

fn with(object: &Keywords, key: &str, value: Value) -> Keywords {
    let mut object = object.clone();
    object.insert(key.to_owned(), value);
    object
}

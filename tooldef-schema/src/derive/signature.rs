//! What a derived tool's types can say about a call, beyond what its published schema does.

use std::collections::BTreeMap;
use std::panic::catch_unwind;

use schemars::SchemaGenerator;
use serde_json::{Map, Value};

use super::sampling::Keys;
use super::{
    Parameter, arguments_object, entries, flatten, is_required, property_pointer, subschemas,
};

/// The keyword that says what leaving a field out means. It is never published.
pub(crate) const OMITTED_KEYWORD: &str = "x-tooldef-omitted";

/// Stands on a map whose keys are not plain strings, with the name of their format or with `true`.
/// It is never published.
pub(crate) const KEYS_KEYWORD: &str = "x-tooldef-keys";

/// What an optional field is when it is left out, if that is not simply its published default.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Omitted {
    /// The same as null.
    Null,
    /// A default that is new each time, as a random id is.
    Drawn,
    /// A default that is secret, or that the field's own schema refuses.
    Withheld,
    /// A default that schemars does not give, since serde would not write it.
    Unknown,
}

impl Omitted {
    pub(crate) fn of(schema: &Value) -> Option<Self> {
        let all = [Self::Null, Self::Drawn, Self::Withheld, Self::Unknown];
        let mark = schema[OMITTED_KEYWORD].as_u64()?;
        all.into_iter().find(|omitted| *omitted as u64 == mark)
    }
}

/// A tool's parameters, with a schema of them that is only for reading valid arguments.
#[derive(Clone)]
pub(crate) struct Signature {
    pub parameters: Vec<Parameter>,
    pub has_typed_keys: bool,
    /// Whether the body gets just what is sent: no field has a default, and no type tidies.
    pub is_literal: bool,
    /// Whether a field can be left out, or a list may be a set.
    pub has_choices: bool,
    /// Its fields have [`OMITTED_KEYWORD`], and a flattened parameter is still one property.
    marked: Value,
    /// The pointers of the fields that have one of serde's defaults.
    defaulted: Vec<String>,
    /// What [`evaluate`](Self::evaluate) gave when the tool was declared.
    pub declared: Evaluation,
}

/// All that schemars says about some types. Two differ only if a default has changed.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Evaluation(Vec<Value>);

/// The steps of deriving that decide what an omitted field is.
pub(super) struct Omissions<'a> {
    /// The schema before any default was removed from it.
    pub original: &'a Value,
    pub drawn: &'a [String],
    pub clearable: &'a [String],
}

impl Signature {
    pub(super) fn new(
        mut parameters: Vec<Parameter>,
        root: &Value,
        omissions: &Omissions<'_>,
        declared: Evaluation,
    ) -> Self {
        let mut marks = Vec::new();
        let mut defaulted = Vec::new();
        for (object, schema) in subschemas(root) {
            for (key, field) in entries(schema, "properties") {
                if is_required(schema, key) {
                    continue;
                }
                let pointer = property_pointer(&object, key);
                let is_grouped = schema["dependentRequired"].get(key).is_some()
                    || schema["dependentSchemas"].get(key).is_some();
                let mark = omissions.of(&pointer, field, is_grouped);
                if field.get("default").is_some()
                    || matches!(mark, Some(Omitted::Drawn | Omitted::Withheld))
                {
                    defaulted.push(pointer.clone());
                }
                marks.extend(mark.map(|mark| (pointer, mark)));
            }
        }
        for parameter in &mut parameters {
            if parameter.is_flattened {
                parameter.fields = flatten::own_fields(&root["properties"][parameter.name]);
            } else if parameter.reads_null_as_omitted() {
                marks.push((parameter.pointer(), Omitted::Null));
            }
        }
        let is_literal = defaulted.is_empty()
            && marks.iter().all(|(_, mark)| *mark == Omitted::Null)
            && !parameters.iter().any(Parameter::may_tidy);
        let has_sets = subschemas(root)
            .iter()
            .any(|(_, schema)| schema["uniqueItems"] == true);
        let has_choices = !is_literal
            || !marks.is_empty()
            || has_sets
            || parameters.iter().any(Parameter::may_compare_lists);
        let mut marked = root.clone();
        for (pointer, mark) in marks {
            if let Some(Value::Object(field)) = marked.pointer_mut(&pointer) {
                field.insert(OMITTED_KEYWORD.into(), (mark as u64).into());
            }
        }
        Self {
            parameters,
            has_typed_keys: false,
            is_literal,
            has_choices,
            marked,
            defaulted,
            declared,
        }
    }

    /// Notes what the keys of each map are. A map that no sample reached counts as typed.
    pub(super) fn mark_keys(&mut self, found: &BTreeMap<String, Keys>) {
        let pointers: Vec<_> = subschemas(&self.marked)
            .into_iter()
            .filter(|(_, schema)| schema["additionalProperties"].is_object())
            .map(|(pointer, _)| pointer)
            .collect();
        for pointer in pointers {
            let mark = match found.get(&pointer) {
                Some(Keys::Plain) => continue,
                Some(&Keys::Formatted(format)) => format.into(),
                None => true.into(),
            };
            if let Some(map) = self.marked.pointer_mut(&pointer) {
                map[KEYS_KEYWORD] = mark;
                self.has_typed_keys = true;
            }
        }
    }

    /// Runs serde's default functions again.
    pub fn evaluate(&self) -> Evaluation {
        if self.defaulted.is_empty() {
            return Evaluation::default();
        }
        catch_unwind(|| Evaluation::of(&self.parameters)).unwrap_or_default()
    }

    /// Whether `now` has the defaults that the tool was declared with.
    pub fn is_unchanged(&self, now: &Evaluation) -> bool {
        self.defaulted.is_empty() || *now == self.declared
    }

    /// Whether a default that is published is no longer what it was.
    pub fn has_stale_default(&self) -> bool {
        if self.parameters.iter().any(Parameter::has_new_default) {
            return true;
        } else if self.is_unchanged(&self.evaluate()) {
            return false;
        }
        let current = self.with_current_defaults().unwrap_or_default();
        self.defaulted.iter().any(|field| {
            let pointer = format!("{field}/default");
            let declared = self.marked.pointer(&pointer);
            declared.is_some() && declared != current.pointer(&pointer)
        })
    }

    /// The marked schema of the arguments, with the defaults of this moment.
    pub fn current_schema(&self) -> Option<Value> {
        flatten::lift_fields(self.with_current_defaults()?, &self.parameters).ok()
    }

    fn with_current_defaults(&self) -> Option<Value> {
        let mut schema = self.marked.clone();
        if self.defaulted.is_empty() {
            return Some(schema);
        }
        let Ok(Ok(fresh)) = catch_unwind(|| arguments_object(&self.parameters)) else {
            return None;
        };
        for pointer in &self.defaulted {
            if let Some(default) = fresh.pointer(&format!("{pointer}/default"))
                && let Some(Value::Object(field)) = schema.pointer_mut(pointer)
            {
                field.insert("default".into(), default.clone());
            }
        }
        Some(schema)
    }

    /// The part of `arguments` that a parameter is decoded from. A null has nothing to tidy.
    pub fn part(&self, parameter: &Parameter, arguments: &Value) -> Option<Value> {
        if !parameter.is_flattened {
            let value = arguments.get(parameter.name)?;
            return (!value.is_null()).then(|| value.clone());
        }
        let mut fields = Map::new();
        for (key, value) in arguments.as_object()? {
            if parameter.takes(key, &self.parameters) {
                fields.insert(key.clone(), value.clone());
            }
        }
        Some(fields.into())
    }

    /// A parameter's part, and what its type writes for it, if the type tidies and the two differ.
    pub fn rewritten(&self, parameter: &Parameter, arguments: &Value) -> Option<(Value, Value)> {
        if !parameter.may_tidy() {
            return None;
        }
        let part = self.part(parameter, arguments)?;
        let echo = parameter.echoed(&part)?;
        (echo != part).then_some((part, echo))
    }

    /// A parameter's part of two sets of arguments, if they differ in it.
    pub fn changed(
        &self,
        parameter: &Parameter,
        before: &Value,
        after: &Value,
    ) -> Option<(Value, Value)> {
        let before = self.part(parameter, before)?;
        let after = self.part(parameter, after)?;
        (before != after).then_some((before, after))
    }

    /// Puts `part` in the place of what [`part`](Self::part) gave.
    pub fn replace(&self, parameter: &Parameter, arguments: &mut Value, part: Value) {
        match (arguments, part) {
            (Value::Object(arguments), part) if !parameter.is_flattened => {
                arguments.insert(parameter.name.to_owned(), part);
            }
            (Value::Object(arguments), Value::Object(mut fields)) => {
                arguments.retain(|key, _| !parameter.takes(key, &self.parameters));
                fields.retain(|key, _| parameter.takes(key, &self.parameters));
                arguments.append(&mut fields);
            }
            _ => {}
        }
    }
}

impl Evaluation {
    pub(super) fn of(parameters: &[Parameter]) -> Self {
        let mut generator = SchemaGenerator::default();
        let mut schemas = Vec::new();
        for parameter in parameters {
            schemas.push((parameter.describe)(&mut generator).to_value());
        }
        schemas.push(generator.take_definitions(false).into());
        Self(schemas)
    }
}

impl Omissions<'_> {
    fn of(&self, pointer: &String, field: &Value, is_grouped: bool) -> Option<Omitted> {
        let original = self.original.pointer(pointer);
        let had_default = original.is_some_and(|original| !original["default"].is_null());
        if !field["default"].is_null() {
            None
        } else if super::nulls::is_nullable(field) && !had_default {
            if self.clearable.contains(pointer) {
                Some(Omitted::Unknown)
            } else {
                Some(Omitted::Null)
            }
        } else if is_grouped {
            None
        } else if self.drawn.contains(pointer) {
            Some(Omitted::Drawn)
        } else if had_default {
            Some(Omitted::Withheld)
        } else {
            // serde never writes such a field, so two values would look alike.
            (field["writeOnly"] != true).then_some(Omitted::Unknown)
        }
    }
}

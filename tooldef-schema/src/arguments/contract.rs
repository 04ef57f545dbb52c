//! A tool's compiled schema, and the decision whether arguments meet it.

use jsonschema::Draft;
use serde_json::Value;

use super::compile::compile;
use super::document::{Document, Slot};
use super::explain::Violations;
use super::instance::Validator;
use super::judge::Judge;
use super::normalise::{Also, edits};
use super::parse::read;
use super::pattern::validator;
use super::shape::{ROOT, Shape};
use crate::{InputSchema, Limits};

/// A schema that is ready to check arguments.
pub struct CompiledSchema {
    json: Value,
    validator: Validator,
    shapes: Vec<Shape>,
    /// The parameters that have a default. A schema given at run time only describes its defaults.
    defaults: Vec<(String, Document)>,
    is_derived: bool,
    null_clears: bool,
}

impl CompiledSchema {
    /// Compiles a schema, or says in a clause what is wrong with it.
    pub fn compile(mut input: InputSchema) -> Result<Self, String> {
        let json = std::mem::replace(&mut input.json, Ok(Value::Null))?;
        Self::compile_json(json, input)
            .map_err(|reason| format!("its schema does not compile: {reason}"))
    }

    /// The schema that is published.
    pub fn json(&self) -> &Value {
        &self.json
    }

    /// Whether a derived schema has a place where null means "clear", and so must not be sent for
    /// an omitted value.
    pub fn null_clears(&self) -> bool {
        self.null_clears
    }

    fn compile_json(json: Value, input: InputSchema) -> Result<Self, String> {
        let schema = &json;
        let validator = validator(schema, Draft::default()).map_err(|error| {
            match error.instance_path().as_str() {
                "" => error.to_string(),
                path => format!("{error} (at {path})"),
            }
        })?;
        let shapes = compile(schema, validator.draft()).map_err(|error| error.to_string())?;
        let mut defaults = Vec::new();
        for (name, default) in &input.defaults {
            let default = read(default.to_string(), &Limits::default());
            let unreadable = |_| format!("the default of `{name}` would be refused as an argument");
            defaults.push((name.clone(), default.map_err(unreadable)?));
        }
        Ok(Self {
            json,
            validator,
            shapes,
            defaults,
            is_derived: input.is_derived,
            null_clears: input.null_clears,
        })
    }

    /// Normalises and validates the arguments, then adds the parameters' defaults.
    #[inline]
    pub fn validate(&self, document: &mut Document, limits: &Limits) -> Result<(), Violations> {
        let is_valid = self.validator.is_valid(document.root());
        let is_valid =
            (is_valid && !document.has_whole_float) || self.normalise(document, is_valid);
        if let Some(fault) = document.undecided_match() {
            return Err(fault.into());
        } else if !is_valid {
            return Err(Judge::new(&self.shapes).explain(ROOT, document.root(), limits.violations));
        }
        for (name, default) in &self.defaults {
            if document.root().get(name).is_none() {
                document.insert(name, default);
            }
        }
        Ok(())
    }

    /// Returns whether the document is valid afterwards.
    fn normalise(&self, document: &mut Document, was_valid: bool) -> bool {
        let also = if was_valid {
            Also::Nothing
        } else {
            Also::Nulls
        };
        let has_null = || document.slots.iter().any(|slot| matches!(slot, Slot::Null));
        if document.undecided_match().is_some() || !(document.has_whole_float || has_null()) {
            return was_valid;
        }
        let edits = edits(&self.shapes, document.root(), also);
        for &(index, integer) in &edits.integers {
            document.slots[index] = integer;
        }
        if !edits.omissions.is_empty() && document.undecided_match().is_none() {
            document.omit(&edits.omissions);
        }
        // Omitting a null can make arguments valid, and in draft 4 so can an integer's spelling.
        let may_be_mended = !edits.integers.is_empty() || !edits.omissions.is_empty();
        !edits.is_inexact
            && (was_valid || (may_be_mended && self.validator.is_valid(document.root())))
    }

    /// Valid arguments as the handler will see them, with the defaults of nested fields too.
    pub fn with_defaults(&self, document: &Document) -> Value {
        if !self.is_derived {
            return document.to_value();
        }
        let mut defaults = edits(&self.shapes, document.root(), Also::Defaults).defaults;
        defaults.sort_by_key(|&(object, ..)| object);
        document.root().to_value_with(&|node, map| {
            let first = defaults.partition_point(|&(object, ..)| object < node.index());
            let own = defaults
                .iter()
                .skip(first)
                .take_while(|&&(object, ..)| object == node.index());
            map.extend(own.map(|&(_, name, default)| (name.to_owned(), default.clone())));
        })
    }
}

//! The schema that a model is shown, which leaves out what would not help it.

use std::sync::OnceLock;

use serde_json::Value;

use crate::derive::Signature;
use crate::format::Format;
use crate::walk;

pub(super) struct Published {
    json: Value,
    /// The schema before anything was left out, if that is another.
    unabridged: Option<Value>,
    /// What is published once a default has been seen to change.
    revised: OnceLock<Value>,
}

impl Published {
    pub fn new(json: Value) -> Self {
        Self {
            json,
            unabridged: None,
            revised: OnceLock::new(),
        }
    }

    pub fn json(&self) -> &Value {
        self.revised.get().unwrap_or(&self.json)
    }

    pub fn unabridged(&self) -> &Value {
        self.unabridged.as_ref().unwrap_or(&self.json)
    }

    /// Shortens a derived schema. What is left out is still enforced.
    pub fn abridge(&mut self, signature: &Signature) {
        let whole = self.json.clone();
        walk::for_each_mut(&mut self.json, |schema| {
            // A decimal has a pattern, and no bounds but those that its author chose.
            let is_decimal = schema.get("pattern").is_some() && schema.get("format").is_none();
            if let (Value::Object(keywords), false) = (schema, is_decimal) {
                keywords.retain(|keyword, value| !is_needless(keyword, value));
            }
        });
        // A date that was worked out is most likely today's, and would be wrong tomorrow.
        remove_computed_defaults(&mut self.json, signature, is_date);
        self.unabridged = (whole != self.json).then_some(whole);
    }

    pub fn review_defaults(&self, signature: &Signature) {
        if self.revised.get().is_none() && signature.has_stale_default() {
            let mut revised = self.json.clone();
            remove_computed_defaults(&mut revised, signature, |_| true);
            self.revised.get_or_init(|| revised);
        }
    }
}

/// Providers do not know schemars' own formats, and no model needs to be told where a type ends.
fn is_needless(keyword: &str, value: &Value) -> bool {
    let ends_f32 = value.is_f64()
        && value
            .as_f64()
            .is_some_and(|bound| (bound as f32).abs() == f32::MAX);
    match keyword {
        "format" => value
            .as_str()
            .and_then(Format::named)
            .is_some_and(Format::is_private),
        "minimum" => *value == i64::MIN || ends_f32,
        "maximum" => *value == i64::MAX || *value == u64::MAX || ends_f32,
        _ => false,
    }
}

/// Removes the defaults that are `doubted`, but none that `#[arg]` gave as a constant.
fn remove_computed_defaults(root: &mut Value, signature: &Signature, doubted: fn(&Value) -> bool) {
    let mut constants = Vec::new();
    for parameter in &signature.parameters {
        if parameter.has_constant_default() {
            constants.extend(root["properties"][parameter.name].get("default").cloned());
        }
    }
    walk::for_each_mut(root, |schema| {
        if let Value::Object(keywords) = schema {
            keywords.retain(|keyword, value| {
                keyword != "default" || constants.contains(value) || !doubted(value)
            });
        }
    });
}

fn is_date(value: &Value) -> bool {
    let start = value
        .as_str()
        .and_then(|text| text.get(.."2030-01-31".len()));
    start.is_some_and(|start| Format::Date.read(start).is_some())
}

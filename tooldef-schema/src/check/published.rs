//! The schema that a model is shown, which leaves out what would not help it.

use std::sync::OnceLock;

use serde_json::Value;

use crate::derive::Signature;
use crate::format::{Format, private_format_meaning};
use crate::walk;

pub(super) struct Published {
    json: Value,
    /// The schema before anything was left out, if that is another.
    unabridged: Option<Value>,
    /// What is published once a default has been seen to change.
    revised: OnceLock<Value>,
}

impl Published {
    /// A derived schema, which has a signature, is shortened. What is left out is still enforced.
    pub fn new(mut json: Value, signature: Option<&Signature>) -> Self {
        let mut unabridged = None;
        if let Some(signature) = signature {
            let whole = json.clone();
            walk::for_each_mut(&mut json, remove_needless_keywords);
            // A date that was worked out is most likely today's, and would be wrong tomorrow.
            remove_computed_defaults(&mut json, signature, is_date);
            unabridged = (whole != json).then_some(whole);
        }
        Self {
            json,
            unabridged,
            revised: OnceLock::new(),
        }
    }

    pub fn json(&self) -> &Value {
        self.revised.get().unwrap_or(&self.json)
    }

    pub fn unabridged(&self) -> &Value {
        self.unabridged.as_ref().unwrap_or(&self.json)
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
fn remove_needless_keywords(schema: &mut Value) {
    let Value::Object(keywords) = schema else {
        return;
    };
    // A decimal has a pattern, and no bounds but those that its author chose.
    if keywords.contains_key("pattern") && !keywords.contains_key("format") {
        return;
    }
    keywords.retain(|keyword, value| match keyword.as_str() {
        "format" => value.as_str().and_then(private_format_meaning).is_none(),
        "minimum" => *value != i64::MIN && !is_f32_limit(value),
        "maximum" => *value != i64::MAX && *value != u64::MAX && !is_f32_limit(value),
        _ => true,
    });
}

fn is_f32_limit(bound: &Value) -> bool {
    bound.is_f64()
        && bound
            .as_f64()
            .is_some_and(|bound| (bound as f32).abs() == f32::MAX)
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
    value
        .as_str()
        .and_then(|text| text.get(.."2030-01-31".len()))
        .is_some_and(|start| Format::Date.read(start).is_some())
}

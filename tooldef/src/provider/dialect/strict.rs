//! What strict mode cannot express, and what it demands.

use std::collections::HashSet;

use serde_json::{Value, json};
use tooldef_schema::walk::pointer;

use super::Dialect;
use super::keywords::is_annotation;
use super::merge::{has_type, into_list, into_object, names};
use super::rewriter::{Rewriter, Rewritten};
use crate::provider::SchemaError;
use crate::provider::json::Object;

/// What counts against a provider's budgets.
#[derive(Clone, Default)]
pub(super) struct Tally {
    // Anthropic's cover a request.
    tools: usize,
    optional: usize,
    unions: usize,
    // OpenAI's cover a tool.
    properties: usize,
    values: usize,
    characters: usize,
}

impl Rewriter<'_> {
    /// Counts the tool, and resets the counts that cover only one tool.
    pub(super) fn start_tool(&mut self) -> Rewritten {
        self.tally.tools += 1;
        self.tally.properties = 0;
        self.tally.values = 0;
        self.tally.characters = 0;
        if self.dialect == Dialect::AnthropicStrict && self.tally.tools > 20 {
            let reason = "strict mode takes 20 tools in a request; choose them with `strict_if`";
            return Err(self.error("", reason));
        }
        Ok(())
    }

    pub(super) fn inexpressible(&self, path: &str, what: &str) -> SchemaError {
        let reason = format!(
            "strict mode cannot express {what}; change the type, or use `strict_where_possible`"
        );
        self.error(path, reason)
    }

    /// Refuses a shape that strict mode lacks, before the schemas inside it are rewritten.
    pub(super) fn check_shape(&mut self, schema: &mut Object, path: &str) -> Rewritten {
        if schema.contains_key("anyOf") {
            return self.distribute(schema, path);
        }
        let is_object = has_type(schema, "object");
        let declared = schema.get("properties").and_then(Value::as_object);
        let requires_undeclared = names(schema.get("required"))
            .any(|name| declared.is_none_or(|all| !all.contains_key(name)));
        let others = schema
            .get("additionalProperties")
            .or(schema.get("unevaluatedProperties"));
        let is_open = match others {
            Some(others) => others != false,
            // Most hand-written schemas leave the keyword out and mean no other keys.
            None => declared.is_none(),
        };
        let what = if !schema.contains_key("type") {
            "a value of any type"
        } else if is_object && (is_open || schema.contains_key("patternProperties")) {
            "a map, or an object that takes undeclared keys"
        } else if is_object && requires_undeclared {
            "a required key that is not among the properties"
        } else if schema.contains_key("prefixItems") {
            "a tuple"
        } else if has_type(schema, "array") && !schema.get("items").is_some_and(Value::is_object) {
            "a list of values of any type"
        } else {
            return Ok(());
        };
        Err(self.inexpressible(path, what))
    }

    /// A union must stand alone, so what is said beside it is said in each branch.
    fn distribute(&mut self, schema: &mut Object, path: &str) -> Rewritten {
        let (kept, common): (Object, Object) = std::mem::take(schema)
            .into_iter()
            .partition(|(key, _)| key == "anyOf" || is_annotation(key));
        *schema = kept;
        if !common.is_empty() {
            let common = Value::Object(common);
            let mut branches = into_list(schema.remove("anyOf"));
            for branch in &mut branches {
                *branch = json!({"allOf": [branch.take(), self.copy(&common, path)?]});
            }
            schema.insert("anyOf".into(), branches.into());
        }
        Ok(())
    }

    /// Closes a rewritten object, and counts the schema against the budgets.
    pub(super) fn close(&mut self, schema: &mut Object, path: &str) -> Rewritten {
        self.count_values(schema, path)?;
        // Anthropic's own converter drops the type of an enum too, since the values imply it.
        if self.dialect != Dialect::OpenAiStrict && schema.contains_key("enum") {
            schema.remove("type");
        }
        if !has_type(schema, "object") {
            return Ok(());
        }
        let required: HashSet<_> = names(schema.get("required")).map(str::to_owned).collect();
        let mut properties = into_object(schema.remove("properties").unwrap_or_default());
        for (name, property) in &mut properties {
            let is_optional = !required.contains(name);
            self.count_property(name, property, is_optional, path)?;
            if is_optional && self.dialect == Dialect::OpenAiStrict {
                allow_null(property);
            }
        }
        if self.dialect == Dialect::OpenAiStrict {
            schema.insert("required".into(), properties.keys().cloned().collect());
        }
        schema.insert("properties".into(), properties.into());
        schema.insert("additionalProperties".into(), false.into());
        Ok(())
    }

    fn count_property(
        &mut self,
        name: &str,
        property: &Value,
        is_optional: bool,
        parent: &str,
    ) -> Rewritten {
        let is_union = property["anyOf"].get(1).is_some() || property["type"].get(1).is_some();
        let tally = &mut *self.tally;
        // Anthropic counts only the parameters that it reaches without following a reference.
        if !self.is_in_definition {
            tally.optional += usize::from(is_optional);
            tally.unions += usize::from(is_union);
        }
        tally.properties += 1;
        tally.characters += name.chars().count();
        let past = match self.dialect {
            Dialect::AnthropicStrict if tally.optional > 24 => {
                "24 optional parameters in a request"
            }
            Dialect::AnthropicStrict if tally.unions > 16 => {
                "16 unions or nullable types in a request"
            }
            Dialect::OpenAiStrict if tally.properties > 5000 => "5,000 properties",
            Dialect::OpenAiStrict if tally.characters > 120_000 => {
                "120,000 characters of names and values"
            }
            Dialect::OpenAiStrict if self.level >= 10 => "10 levels of objects",
            _ => return Ok(()),
        };
        let path = pointer(&pointer(parent, "properties"), name);
        Err(self.error(&path, format!("strict mode takes at most {past}")))
    }

    fn count_values(&mut self, schema: &Object, path: &str) -> Rewritten {
        let values = schema.get("enum");
        let count = values.and_then(Value::as_array).map_or(0, Vec::len);
        let characters: usize = names(values).map(|value| value.chars().count()).sum();
        self.tally.values += count;
        self.tally.characters += characters;
        let past = match self.dialect {
            Dialect::OpenAiStrict if self.tally.values > 1000 => "1,000 enum values",
            Dialect::OpenAiStrict if count > 250 && characters > 15_000 => {
                "15,000 characters in an enum of over 250 values"
            }
            _ => return Ok(()),
        };
        Err(self.error(path, format!("strict mode takes at most {past}")))
    }
}

/// OpenAI requires every property, so a model omits one by sending `null`, which the dispatcher
/// reads as omitted.
fn allow_null(property: &mut Value) {
    if let Some(Value::Array(branches)) = property.get_mut("anyOf") {
        return add_once(branches, json!({"type": "null"}));
    }
    match property.get_mut("type") {
        Some(Value::Array(types)) => add_once(types, "null".into()),
        Some(kind) if kind == "null" => {}
        Some(kind) => *kind = json!([kind.take(), "null"]),
        None => *property = json!({"anyOf": [property.take(), {"type": "null"}]}),
    }
    if let Some(Value::Array(values)) = property.get_mut("enum") {
        add_once(values, Value::Null);
    }
}

fn add_once(list: &mut Vec<Value>, item: Value) {
    if !list.contains(&item) {
        list.push(item);
    }
}

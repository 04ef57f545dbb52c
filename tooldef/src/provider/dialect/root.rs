//! The root of a schema, which every provider wants as a plain object.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::merge::{into_list, into_object, merge, names};
use super::rewriter::{Rewriter, Rewritten};
use super::{Dialect, describe, loose};
use crate::provider::json::Object;

impl Rewriter<'_> {
    /// The tool's schema, and what has to be said about its root in the tool's description.
    pub(super) fn root(mut self) -> Rewritten<(Value, Vec<String>)> {
        self.start_tool()?;
        let mut schema = into_object(self.original.clone());
        let mut notes = self.flatten(&mut schema, "")?;
        for keyword in ["anyOf", "oneOf"] {
            if let Some(branches) = schema.remove(keyword) {
                let branches = self.open_union(&mut schema, keyword, into_list(Some(branches)))?;
                notes.extend(describe::keyword(keyword, &branches));
            }
        }
        notes.extend(describe::prune(&mut schema, |key, _| {
            !matches!(key, "enum" | "const" | "not")
        }));
        schema.insert("type".into(), "object".into());
        schema.entry("properties").or_insert_with(|| json!({}));
        if matches!(self.dialect, Dialect::Loose | Dialect::OpenAi) {
            let schema = Value::Object(schema);
            let inlined = loose::inlined(schema.clone(), self.original, &self.recursive_targets);
            let mut schema = inlined.unwrap_or(schema);
            loose::respell(&mut schema, self.dialect);
            return Ok((schema, notes));
        }
        notes.extend(self.rewrite(&mut schema, "")?);
        if self.dialect == Dialect::Ollama
            && let Some(Value::String(own)) = schema.remove("description")
        {
            notes.insert(0, own);
        }
        let definitions = self.definitions()?;
        if !definitions.is_empty() {
            schema.insert("$defs".into(), definitions.into());
        }
        Ok((schema.into(), notes))
    }

    /// Offers the properties of every branch at the root, and returns the branches.
    fn open_union(
        &mut self,
        root: &mut Object,
        keyword: &str,
        branches: Vec<Value>,
    ) -> Rewritten<Value> {
        let mut properties = into_object(root.remove("properties").unwrap_or_default());
        let mut offered = Object::new();
        let mut seen = HashSet::new();
        let mut always_required = Vec::new();
        let mut flat = Vec::new();
        for (number, branch) in branches.into_iter().enumerate() {
            let path = format!("/{keyword}/{number}");
            let mut branch = into_object(branch);
            let notes = self.flatten(&mut branch, &path)?;
            describe::append(&mut branch, &notes);
            let own = branch.get("properties").and_then(Value::as_object);
            for (name, schema) in own.into_iter().flatten() {
                if properties.contains_key(name) {
                    continue;
                } else if self.dialect.is_strict() {
                    return Err(self.inexpressible(&format!("/{keyword}"), "a union at the root"));
                } else if seen.insert((name.clone(), schema.to_string()))
                    && let Value::Array(forms) = offered.entry(name).or_insert_with(|| json!([]))
                {
                    forms.push(schema.clone());
                }
            }
            if number == 0 {
                always_required.extend(names(branch.get("required")).map(str::to_owned));
            }
            let required: HashSet<_> = names(branch.get("required")).collect();
            always_required.retain(|name| required.contains(name.as_str()));
            flat.push(Value::Object(branch));
        }
        for (name, forms) in offered {
            let schema = match forms {
                Value::Array(mut forms) if forms.len() == 1 => forms.remove(0),
                forms => json!({"anyOf": forms}),
            };
            properties.insert(name, schema);
        }
        root.insert("properties".into(), properties.into());
        if !always_required.is_empty() {
            merge(root, into_object(json!({"required": always_required})));
        }
        Ok(flat.into())
    }
}

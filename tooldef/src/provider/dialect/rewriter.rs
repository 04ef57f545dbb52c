//! Rewrites one tool's schema, from the root down.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::{Value, json};
use tooldef_schema::walk::{self, pointer};

use super::keywords::is_annotation;
use super::merge::{into_list, into_object, merge};
use super::references::{self, loosen_cycles};
use super::spelling::simplify;
use super::strict::Tally;
use super::{Dialect, describe};
use crate::provider::SchemaError;
use crate::provider::json::{Object, members};

pub(super) type Rewritten<T = ()> = Result<T, SchemaError>;

pub(super) const MAX_DEPTH: usize = 64;
/// Inlining can make a small schema grow without bound.
const MAX_COPIED_BYTES: usize = 4 << 20;
/// The least that a copy counts for, so that copies of tiny schemas also reach the limit soon.
const MIN_COPIED_BYTES: usize = 256;

pub(super) struct Rewriter<'a> {
    pub(super) dialect: Dialect,
    pub(super) original: &'a Value,
    pub(super) tally: &'a mut Tally,
    /// How many objects are open around the present schema.
    pub(super) level: usize,
    tool: &'a str,
    depth: usize,
    copied: usize,
    /// The pointers of the schemas that are being inlined around the present schema.
    inlining: Vec<String>,
    /// The new name of each schema that is still referred to, and those not yet rewritten.
    names: HashMap<String, String>,
    taken: HashSet<String>,
    unwritten: Vec<(String, String)>,
    /// The pointers of the original's schemas that lead back to themselves.
    pub(super) recursive_targets: BTreeSet<String>,
    /// The new references to those.
    recursive: HashSet<String>,
    pub(super) is_in_definition: bool,
}

impl<'a> Rewriter<'a> {
    pub(super) fn new(
        dialect: Dialect,
        tool: &'a str,
        original: &'a Value,
        tally: &'a mut Tally,
    ) -> Self {
        Self {
            dialect,
            original,
            tally,
            level: 0,
            tool,
            depth: 0,
            copied: 0,
            inlining: vec![String::new()],
            names: HashMap::new(),
            taken: HashSet::new(),
            unwritten: Vec::new(),
            recursive_targets: walk::recursive(original, original),
            recursive: HashSet::new(),
            is_in_definition: false,
        }
    }

    pub(super) fn error(&self, path: &str, reason: impl Into<String>) -> SchemaError {
        SchemaError::new(self.tool, path, reason)
    }

    pub(super) fn copy(&mut self, schema: &Value, path: &str) -> Rewritten<Object> {
        self.count_copy(schema.to_string().len(), path)?;
        Ok(into_object(schema.clone()))
    }

    fn count_copy(&mut self, bytes: usize, path: &str) -> Rewritten {
        self.copied += bytes.max(MIN_COPIED_BYTES);
        if self.copied > MAX_COPIED_BYTES {
            return Err(self.error(path, "written out for this provider, it is over 4 MiB"));
        }
        Ok(())
    }

    /// Rewrites a schema below the root.
    fn visit(&mut self, slot: &mut Value, path: &str) -> Rewritten {
        if self.depth >= MAX_DEPTH {
            return Err(self.error(path, "it is nested more than 64 levels deep"));
        }
        let outside = self.inlining.len();
        self.depth += 1;
        let mut schema = into_object(slot.take());
        let notes = if self.keep_reference(&mut schema, path)? {
            describe::prune(&mut schema, |key, value| self.dialect.keeps(key, value))
        } else {
            let mut notes = self.flatten(&mut schema, path)?;
            notes.extend(self.rewrite(&mut schema, path)?);
            notes
        };
        describe::append(&mut schema, &notes);
        self.depth -= 1;
        self.inlining.truncate(outside);
        *slot = schema.into();
        Ok(())
    }

    /// Points a bare reference at its place in the new `$defs`, where the dialect has references.
    fn keep_reference(&mut self, schema: &mut Object, path: &str) -> Rewritten<bool> {
        let is_bare = schema.keys().all(|key| key == "$ref" || is_annotation(key));
        if !is_bare || self.dialect == Dialect::Ollama {
            return Ok(false);
        }
        let reference = schema.get("$ref").and_then(Value::as_str);
        let Some((target, _)) = reference.and_then(|to| walk::resolve(self.original, to)) else {
            return Ok(false);
        };
        let name = self.name_for(target, path)?;
        let reference = format!("#/$defs/{name}");
        schema.remove("title");
        if self.dialect.is_strict() && schema.len() > 1 {
            schema.remove("$ref");
            schema.insert("anyOf".into(), json!([{"$ref": reference}]));
        } else {
            schema.insert("$ref".into(), reference.into());
        }
        Ok(true)
    }

    fn name_for(&mut self, target: String, path: &str) -> Rewritten<String> {
        if let Some(name) = self.names.get(&target) {
            return Ok(name.clone());
        }
        let is_recursive = self.recursive_targets.contains(&target);
        if is_recursive && self.dialect.is_strict() && self.dialect != Dialect::OpenAiStrict {
            return Err(self.inexpressible(path, "a recursive type"));
        }
        let mut name = references::name(&target);
        while !self.taken.insert(name.clone()) {
            name = format!("{name}_{}", self.taken.len());
        }
        if is_recursive {
            self.recursive.insert(format!("#/$defs/{name}"));
        }
        self.names.insert(target.clone(), name.clone());
        self.unwritten.push((target, name.clone()));
        Ok(name)
    }

    /// Rewrites every schema that is still referred to.
    pub(super) fn definitions(&mut self) -> Rewritten<Object> {
        let mut definitions = Object::new();
        self.is_in_definition = true;
        while let Some((target, name)) = self.unwritten.pop() {
            let original = self.original.pointer(&target).unwrap_or(&Value::Null);
            let mut schema = Value::Object(self.copy(original, &target)?);
            self.inlining = vec![target.clone()];
            self.visit(&mut schema, &target)?;
            definitions.insert(name, schema);
        }
        Ok(definitions)
    }

    /// Merges `$ref` and `allOf` into `schema`, and returns in words what would not merge.
    pub(super) fn flatten(&mut self, schema: &mut Object, path: &str) -> Rewritten<Vec<String>> {
        let mut notes = Vec::new();
        let mut left = Vec::new();
        let mut inlined = HashSet::new();
        let mut parts = vec![std::mem::take(schema)];
        while let Some(mut part) = parts.pop() {
            let all = into_list(part.remove("allOf"));
            parts.extend(all.into_iter().rev().map(into_object));
            if let Some(Value::String(to)) = part.remove("$ref") {
                match walk::resolve(self.original, &to) {
                    Some((target, _)) if inlined.contains(&target) => {}
                    Some((target, found)) if !self.inlining.contains(&target) => {
                        parts.push(self.copy(found, path)?);
                        inlined.insert(target);
                    }
                    Some(_) if self.dialect.is_strict() => {
                        return Err(self.inexpressible(path, "this recursive type"));
                    }
                    Some((_, found)) => {
                        if let Some(kind) = found.get("type") {
                            part.insert("type".into(), kind.clone());
                        }
                        let note = recursion_note(found);
                        self.count_copy(note.len(), path)?;
                        notes.push(note);
                    }
                    None if self.dialect.is_strict() => {
                        return Err(self.inexpressible(path, "a `$ref` that is not a JSON Pointer"));
                    }
                    None => notes.push(format!("Must fit the schema `{to}`.")),
                }
            }
            let unmerged = merge(schema, part);
            if !unmerged.is_empty() {
                left.push(unmerged);
            }
        }
        // The root's branches are flattened one after another. If two of them refer to the same
        // schema, that is no recursion.
        if self.depth > 0 {
            self.inlining.extend(inlined);
        }
        let loses_shape = left
            .iter()
            .flat_map(Object::keys)
            .any(|key| matches!(key.as_str(), "anyOf" | "oneOf" | "items"));
        if self.dialect.is_strict() && loses_shape {
            return Err(self.inexpressible(path, "an `allOf` of several unions or lists"));
        } else if !left.is_empty() {
            notes.extend(describe::keyword("allOf", &left.into()));
        }
        Ok(notes)
    }

    /// Rewrites one flat schema and all below it, and returns in words what it lost.
    pub(super) fn rewrite(&mut self, schema: &mut Object, path: &str) -> Rewritten<Vec<String>> {
        let mut notes = simplify(schema);
        if self.dialect.is_strict() {
            self.check_shape(schema, path)?;
        }
        let level = self.level;
        self.level += usize::from(schema.contains_key("properties"));
        for (keyword, value) in schema.iter_mut() {
            let path = pointer(path, keyword);
            match (keyword.as_str(), value) {
                ("properties", Value::Object(all)) => {
                    for (name, one) in all {
                        self.visit(one, &pointer(&path, name))?;
                    }
                }
                ("anyOf" | "prefixItems", Value::Array(all)) => {
                    for (number, one) in all.iter_mut().enumerate() {
                        self.visit(one, &format!("{path}/{number}"))?;
                    }
                }
                ("items" | "additionalProperties", one) if one.is_object() => {
                    self.visit(one, &path)?
                }
                _ => {}
            }
        }
        self.level = level;
        // Beside a tuple, `items` speaks only of what follows it.
        let loses_tuple = schema.contains_key("prefixItems") && self.dialect != Dialect::Gemini;
        notes.extend(describe::prune(schema, |key, value| match key {
            "items" => value.is_object() && !loses_tuple,
            _ => self.dialect.keeps(key, value),
        }));
        if self.dialect.is_strict() {
            self.close(schema, path)?;
        } else if self.dialect == Dialect::Gemini && self.is_in_definition {
            loosen_cycles(schema, &self.recursive);
        }
        Ok(notes)
    }
}

fn recursion_note(target: &Value) -> String {
    let keys: Vec<_> = members(&target["properties"])
        .map(|(key, _)| format!("`{key}`"))
        .collect();
    if keys.is_empty() {
        return "Recursive: it takes the same forms as the value around it.".into();
    }
    let keys = keys.join(", ");
    format!("Recursive: an object like the one around it with {keys}.")
}

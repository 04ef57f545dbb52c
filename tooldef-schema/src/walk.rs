//! Walks a schema as JSON: its subschemas, and where its references lead.
//!
//! Code that turns one schema into another works on [`Value`]s, because it must keep annotations
//! and unknown keywords. It shares these functions, so that all of it agrees on what a subschema is.

use std::borrow::Cow;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use percent_encoding::percent_decode_str;
use serde_json::Value;

/// How the value of a keyword holds subschemas.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// It is one, as in `not`.
    Single,
    /// It is an array of them, as in `anyOf`.
    Listed,
    /// It is an object of them, as in `properties`.
    Named,
}

/// How `value` holds subschemas under `keyword`, in any draft. `None` means that it is data, as
/// under `default` or `enum`, where an object with a `$ref` key is no reference.
pub fn layout(keyword: &str, value: &Value) -> Option<Layout> {
    match keyword {
        "properties" | "patternProperties" | "dependentSchemas" | "dependencies" | "$defs"
        | "definitions" => Some(Layout::Named),
        "allOf" | "anyOf" | "oneOf" | "prefixItems" => Some(Layout::Listed),
        // Before draft 2020-12, a tuple was `items` with a list.
        "items" if value.is_array() => Some(Layout::Listed),
        "items" | "additionalItems" | "unevaluatedItems" | "contains" => Some(Layout::Single),
        "additionalProperties" | "unevaluatedProperties" | "propertyNames" => Some(Layout::Single),
        "not" | "if" | "then" | "else" | "contentSchema" => Some(Layout::Single),
        _ => None,
    }
}

/// A subschema directly below another.
#[derive(Debug)]
pub struct Child<'a, S = &'a Value> {
    /// The keyword that holds it.
    pub keyword: &'a str,
    /// Its name or position, where the keyword holds several.
    pub name: Option<Cow<'a, str>>,
    /// The subschema: an object or a boolean.
    pub schema: S,
}

impl<'a, S> Child<'a, S> {
    fn new(keyword: &'a str, name: Option<Cow<'a, str>>, schema: S) -> Self {
        Self {
            keyword,
            name,
            schema,
        }
    }

    /// Its JSON Pointer, given that of its parent.
    pub fn pointer(&self, parent: &str) -> String {
        let keyword = pointer(parent, self.keyword);
        match &self.name {
            Some(name) => pointer(&keyword, name),
            None => keyword,
        }
    }

    /// Whether it applies only where a reference leads to it.
    pub fn is_definition(&self) -> bool {
        matches!(self.keyword, "$defs" | "definitions")
    }
}

/// The subschemas directly below `schema`, definitions included. References are not followed.
pub fn children(schema: &Value) -> Vec<Child<'_>> {
    let mut found = Vec::new();
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        match (layout(keyword, value), value) {
            (Some(Layout::Single), one) => found.push(Child::new(keyword, None, one)),
            (Some(Layout::Listed), Value::Array(all)) => {
                for (index, one) in all.iter().enumerate() {
                    found.push(Child::new(keyword, Some(index.to_string().into()), one));
                }
            }
            (Some(Layout::Named), Value::Object(all)) => {
                for (name, one) in all {
                    found.push(Child::new(keyword, Some(name.into()), one));
                }
            }
            _ => {}
        }
    }
    found.retain(|child| is_schema(child.schema));
    found
}

/// As [`children`], for changing them.
pub fn children_mut(schema: &mut Value) -> Vec<Child<'_, &mut Value>> {
    let mut found = Vec::new();
    for (keyword, value) in schema.as_object_mut().into_iter().flatten() {
        match (layout(keyword, value), value) {
            (Some(Layout::Single), one) => found.push(Child::new(keyword, None, one)),
            (Some(Layout::Listed), Value::Array(all)) => {
                for (index, one) in all.iter_mut().enumerate() {
                    found.push(Child::new(keyword, Some(index.to_string().into()), one));
                }
            }
            (Some(Layout::Named), Value::Object(all)) => {
                for (name, one) in all {
                    found.push(Child::new(keyword, Some(name.into()), one));
                }
            }
            _ => {}
        }
    }
    found.retain(|child| is_schema(child.schema));
    found
}

/// Calls `change` on `root` and on every subschema below it, parents first, without recursion.
pub fn for_each_mut(root: &mut Value, mut change: impl FnMut(&mut Value)) {
    let mut pending = vec![root];
    while let Some(schema) = pending.pop() {
        change(schema);
        pending.extend(children_mut(schema).into_iter().map(|child| child.schema));
    }
}

fn is_schema(value: &Value) -> bool {
    value.is_object() || value.is_boolean()
}

/// The names under `type`, which is one name or a list of them.
pub(crate) fn type_names(types: &Value) -> impl Iterator<Item = &str> {
    items(types).chain([types]).filter_map(Value::as_str)
}

/// The items of a keyword's value, if that is an array.
pub(crate) fn items(list: &Value) -> std::slice::Iter<'_, Value> {
    list.as_array()
        .map(|items| items.iter())
        .unwrap_or_default()
}

/// The strings in a list such as `required`.
pub(crate) fn strings(list: &Value) -> Vec<String> {
    items(list)
        .filter_map(Value::as_str)
        .map(String::from)
        .collect()
}

/// The JSON Pointer to `key` in the value at `parent`.
pub fn pointer(parent: &str, key: &str) -> String {
    format!("{parent}/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// The JSON Pointer in a reference such as `#/$defs/a%20b`, and the schema there. `None` for a
/// reference that leads nowhere, to an anchor or to another document.
pub fn resolve<'a>(root: &'a Value, reference: &str) -> Option<(String, &'a Value)> {
    let fragment = reference.strip_prefix('#')?;
    let pointer = percent_decode_str(fragment).decode_utf8().ok()?;
    let target = root.pointer(&pointer)?;
    Some((pointer.into_owned(), target))
}

/// The pointers of the schemas in `root` that references lead to from `schema`, in any number of
/// steps. A definition counts only once something refers to it.
pub fn reachable(root: &Value, schema: &Value) -> BTreeSet<String> {
    reference_graph(root, schema).into_keys().collect()
}

/// Those of the [`reachable`] schemas that can hold themselves.
///
/// Asking each one in turn would visit all others each time. So this finds the strongly connected
/// components, by Kosaraju's algorithm.
pub fn recursive(root: &Value, schema: &Value) -> BTreeSet<String> {
    let graph = reference_graph(root, schema);
    let mut reversed = Graph::new();
    let mut seen = BTreeSet::new();
    let mut order = Vec::new();
    for (from, targets) in &graph {
        for to in targets {
            reversed.entry(to.clone()).or_default().push(from.clone());
        }
        order.extend(postorder(&graph, from, &mut seen));
    }
    seen.clear();
    let mut found = BTreeSet::new();
    for start in order.into_iter().rev() {
        let component = postorder(&reversed, start, &mut seen);
        if component.len() > 1 || graph[start].contains(start) {
            found.extend(component.into_iter().cloned());
        }
    }
    found
}

/// For each schema's pointer, the pointers that it refers to directly.
type Graph = BTreeMap<String, Vec<String>>;

fn reference_graph(root: &Value, schema: &Value) -> Graph {
    let mut graph = Graph::new();
    let mut pending = targets(root, schema);
    while let Some((pointer, schema)) = pending.pop() {
        if let Entry::Vacant(entry) = graph.entry(pointer) {
            let next = targets(root, schema);
            entry.insert(next.iter().map(|(pointer, _)| pointer.clone()).collect());
            pending.extend(next);
        }
    }
    graph
}

/// Where the references in `schema` lead, without following any.
pub(crate) fn targets<'a>(root: &'a Value, schema: &Value) -> Vec<(String, &'a Value)> {
    let mut found = Vec::new();
    let mut pending = vec![schema];
    while let Some(schema) = pending.pop() {
        for child in children(schema) {
            if !child.is_definition() {
                pending.push(child.schema);
            }
        }
        found.extend(schema["$ref"].as_str().and_then(|to| resolve(root, to)));
    }
    found
}

/// The nodes that `start` leads to and that are not yet `seen`, each after those that it led to.
fn postorder<'a>(
    graph: &'a Graph,
    start: &'a String,
    seen: &mut BTreeSet<&'a String>,
) -> Vec<&'a String> {
    let mut finished = Vec::new();
    let mut path = Vec::new();
    if seen.insert(start) {
        path.push((start, graph.get(start).into_iter().flatten()));
    }
    while let Some((node, untried)) = path.last_mut() {
        if let Some(next) = untried.find(|&next| seen.insert(next)) {
            path.push((next, graph.get(next).into_iter().flatten()));
        } else {
            finished.push(*node);
            path.pop();
        }
    }
    finished
}

//! Builds the [`Graph`] of a schema. References are resolved by `jsonschema`'s own registry, so
//! they lead where the validator goes.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use jsonschema::json::cmp::equal;
use jsonschema::{Draft, Registry, Uri};
use serde_json::{Value, json};

use super::cost::{self, MAX_CHAIN};
use super::graph::{
    ANY, Applicator, Assertion, Contains, Graph, Id, SchemaNode, holds, type_of, types,
};
use crate::derive::{KEYS_KEYWORD, Omitted};
use crate::format::{DECIMAL_KEYWORD, Format};
use crate::walk;

const ASSERTIONS: [&str; 15] = [
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "pattern",
    "contentEncoding",
    "contentMediaType",
    "minItems",
    "maxItems",
    "uniqueItems",
    "minProperties",
    "maxProperties",
];

/// How many subschemas `allOf` and `$ref` may bring together for one value.
const MAX_PARTS: usize = 1024;

/// The schema need not be valid: the graph comes first, to tell whether `jsonschema` can bear it.
pub(super) fn build(schema: &Value, is_derived: bool) -> Result<Graph, String> {
    const BASE: &str = "json-schema:///";
    let draft = Draft::default().detect(schema);
    // A registry has no way to fetch anything unless it is given one.
    let registry = Registry::new()
        .draft(draft)
        .add(BASE, draft.create_resource_ref(schema))
        .and_then(|registry| registry.prepare())
        .map_err(|error| error.to_string())?;
    let base = Arc::new(jsonschema::uri::from_str(BASE).map_err(|error| error.to_string())?);
    let mut builder = Builder {
        registry: &registry,
        draft,
        is_derived,
        graph: Graph {
            nodes: Vec::new(),
            // In draft 4, `1.0` is no integer, and the graph does not know that.
            is_complete: !matches!(draft, Draft::Draft4 | Draft::Unknown),
        },
        unbuilt: Vec::new(),
        ids: HashMap::new(),
        dynamic_references: Vec::new(),
        dynamic_anchors: Vec::new(),
        chain: 0,
    };
    builder.id(&Value::Bool(true), &base);
    builder.id(schema, &base);
    let mut next = 0;
    while next < builder.graph.nodes.len() {
        builder.build(next)?;
        next += 1;
    }
    let mut graph = builder.graph;
    for id in builder.dynamic_references {
        graph.nodes[id].in_place.extend(&builder.dynamic_anchors);
    }
    find_tags(&mut graph);
    find_holdings(&mut graph);
    Ok(graph)
}

fn find_tags(graph: &mut Graph) {
    let unions = graph.nodes.iter().flat_map(SchemaNode::unions);
    let branches: HashSet<Id> = unions.flatten().copied().collect();
    for id in branches {
        let mut tags = Vec::new();
        for (key, &property) in graph.parts(id).flat_map(|part| &part.properties) {
            if let Some([only]) = graph.listed_values(property) {
                tags.push((key.clone(), only.clone()));
            }
        }
        graph.nodes[id].tags = tags;
    }
}

/// Whether serde could decode one value as two of these branches.
fn overlap(graph: &Graph, branches: &[Id]) -> bool {
    let mut taken = 0;
    let mut shared = 0;
    let mut objects = Vec::new();
    for &id in branches {
        let branch = &graph[id];
        shared |= taken & branch.types;
        taken |= branch.types;
        if branch.takes(types::OBJECT) {
            objects.push(branch);
        }
    }
    if shared == types::OBJECT {
        return !differ_by_tag(&objects) && !differ_by_key(graph, &objects);
    }
    shared != 0
}

/// Whether all have the same tag, each with a value of its own, as in `#[serde(tag = "…")]`.
fn differ_by_tag(objects: &[&SchemaNode]) -> bool {
    let mut names = HashSet::new();
    let mut values = HashSet::new();
    objects.iter().all(|object| {
        let [(name, value)] = &object.tags[..] else {
            return false;
        };
        names.insert(name);
        names.len() == 1 && values.insert(value)
    })
}

/// Whether each requires a key of its own and allows no other, as in an externally tagged enum.
///
/// The keys must be closed, because serde ignores those that it does not know. If `{ b }` also
/// allowed an `a`, serde would decode `{"a": 900, "b": 1}` as an earlier `{ a ≤ 100 }`.
fn differ_by_key(graph: &Graph, objects: &[&SchemaNode]) -> bool {
    let mut keys = HashSet::new();
    objects.iter().all(|object| {
        let [key] = &object.required[..] else {
            return false;
        };
        graph.is_closed(object.additional_properties)
            && object.pattern_properties.is_empty()
            && object.properties.keys().eq([key])
            && keys.insert(key)
    })
}

fn find_holdings(graph: &mut Graph) {
    let mut parents = vec![Vec::new(); graph.nodes.len()];
    for (id, node) in graph.nodes.iter().enumerate() {
        for child in node.successors() {
            parents[child].push(id);
        }
    }
    for id in 0..graph.nodes.len() {
        let node = &graph[id];
        let has_overlap = node.unions().any(|branches| overlap(graph, branches));
        let has_choice = node.omitted.is_some() || node.items.is_some();
        let findings = [
            (holds::SENSITIVE, node.is_sensitive),
            (holds::FORMAT, node.format.is_some()),
            (holds::EXACT, node.format == Some(Format::Decimal)),
            (holds::DATE, node.format.is_some_and(Format::has_date)),
            (holds::CHOICE, has_choice),
            (holds::OVERLAP, has_overlap),
            (holds::TYPED_KEYS, node.has_typed_keys),
        ];
        for (what, is_here) in findings {
            if is_here {
                spread(graph, &parents, id, what);
            }
        }
    }
    // Only now is it known which sets have a format somewhere in their items.
    for id in 0..graph.nodes.len() {
        if graph[id].holds(holds::FORMAT) && graph[id].wants_unique_items() {
            spread(graph, &parents, id, holds::EXACT);
        }
    }
}

/// Notes that a node holds `what`, and so do all that lead to it.
fn spread(graph: &mut Graph, parents: &[Vec<Id>], id: Id, what: u8) {
    let mut pending = vec![id];
    while let Some(id) = pending.pop() {
        if !graph[id].holds(what) {
            graph.nodes[id].holdings |= what;
            pending.extend(&parents[id]);
        }
    }
}

/// What the references in a subschema are relative to.
type Base = Arc<Uri<String>>;

/// A subschema whose node is being built.
struct Source<'s> {
    schema: &'s Value,
    base: Base,
    draft: Draft,
}

impl<'s> Source<'s> {
    /// The value of a keyword, if the draft has that keyword.
    fn get(&self, keyword: &str) -> Option<&'s Value> {
        if !self.draft.is_known_keyword(keyword) {
            return None;
        }
        self.schema.get(keyword)
    }

    fn count(&self, keyword: &str) -> Option<u64> {
        Some(self.get(keyword)?.as_f64()? as u64)
    }

    fn list(&self, keyword: &str) -> impl Iterator<Item = &'s Value> + use<'s> {
        self.get(keyword)
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
    }

    fn entries(&self, keyword: &str) -> impl Iterator<Item = (&'s String, &'s Value)> + use<'s> {
        self.get(keyword)
            .and_then(Value::as_object)
            .into_iter()
            .flatten()
    }
}

struct Builder<'s> {
    registry: &'s Registry<'s>,
    draft: Draft,
    is_derived: bool,
    graph: Graph,
    /// The source of each node whose building has not begun.
    unbuilt: Vec<Option<Source<'s>>>,
    ids: HashMap<*const Value, Id>,
    dynamic_references: Vec<Id>,
    dynamic_anchors: Vec<Id>,
    /// How many nodes are being built, one within the other.
    chain: usize,
}

impl<'s> Builder<'s> {
    /// The id of a subschema, which is built later.
    fn id(&mut self, schema: &'s Value, base: &Base) -> Id {
        let resolver = self.registry.resolver((**base).clone());
        let inner = resolver.in_subresource(self.draft.create_resource_ref(schema));
        let base = inner.map_or_else(|_| base.clone(), |inner| inner.base_uri());
        self.id_within(schema, base)
    }

    fn id_within(&mut self, schema: &'s Value, base: Base) -> Id {
        *self.ids.entry(schema).or_insert_with(|| {
            let draft = self.draft;
            self.unbuilt.push(Some(Source {
                schema,
                base,
                draft,
            }));
            self.graph.nodes.push(SchemaNode::default());
            self.graph.nodes.len() - 1
        })
    }

    /// The id of the subschema that a reference keyword leads to.
    fn target(&mut self, source: &Source<'s>, keyword: &str) -> Option<Id> {
        let reference = source.get(keyword)?.as_str()?;
        let resolver = self.registry.resolver((*source.base).clone());
        let (target, resolver, draft) = resolver.lookup(reference).ok()?.into_inner();
        self.graph.is_complete &= draft == self.draft;
        Some(self.id_within(target, resolver.base_uri()))
    }

    /// Builds a subschema that `node` applies to its own value. One that is still being built
    /// closes a cycle, and counts as `ANY`.
    fn apply(&mut self, node: &mut SchemaNode, id: Id) -> Result<Id, String> {
        node.in_place.push(id);
        self.build(id)?;
        if self.graph[id].parts.is_empty() {
            self.graph.is_complete = false;
            return Ok(ANY);
        }
        Ok(id)
    }

    fn build(&mut self, id: Id) -> Result<(), String> {
        let Some(source) = self.unbuilt[id].take() else {
            return Ok(());
        };
        self.chain += 1;
        if self.chain > MAX_CHAIN {
            return Err(cost::chain_too_long());
        }
        let mut node = SchemaNode {
            types: if source.schema == false {
                0
            } else {
                types::ALL
            },
            parts: vec![id],
            is_sensitive: source.schema["x-sensitive"] == true,
            ..SchemaNode::default()
        };
        self.graph.is_complete &= self.draft.detect(source.schema) == self.draft;
        let target = self.target(&source, "$ref");
        if let Some(target) = target {
            self.include(&mut node, target)?;
            node.is_revisited = true;
        }
        // Up to draft 7, the keywords beside a reference are ignored.
        if target.is_none() || self.draft > Draft::Draft7 {
            self.read_value_keywords(&mut node, &source);
            self.read_applicators(&mut node, &source)?;
            self.read_contents(&mut node, &source);
            self.read_dynamic_keywords(&mut node, id, &source);
        }
        self.graph.nodes[id] = node;
        self.chain -= 1;
        Ok(())
    }

    fn include(&mut self, node: &mut SchemaNode, part: Id) -> Result<(), String> {
        let part = self.apply(node, part)?;
        let part = &self.graph[part];
        node.types &= part.types;
        node.format = node.format.or(part.format);
        node.is_revisited |= part.is_revisited;
        node.has_nested_applicators |= part.has_nested_applicators;
        let known: HashSet<Id> = node.parts.iter().copied().collect();
        let new_parts = part.parts.iter().filter(|id| !known.contains(id));
        node.parts.extend(new_parts);
        if node.parts.len() > MAX_PARTS {
            return Err(format!("`allOf` joins more than {MAX_PARTS} subschemas"));
        }
        Ok(())
    }

    fn read_value_keywords(&self, node: &mut SchemaNode, source: &Source<'s>) {
        if let Some(names) = source.get("type") {
            let named = walk::type_names(names).filter_map(|name| name.parse().ok());
            node.types &= named.fold(0, |all, named| all | types::of(named));
        }
        let listed = source.get("enum").and_then(Value::as_array);
        node.values = match source.get("const") {
            Some(only) if listed.is_none_or(|all| all.iter().any(|value| equal(value, only))) => {
                Some(vec![only.clone()])
            }
            Some(_) => Some(Vec::new()),
            None => listed.cloned(),
        };
        if let Some(values) = &node.values {
            node.types &= values.iter().fold(0, |all, value| all | type_of(value));
        }
        let format = source.get("format").and_then(Value::as_str);
        node.format = format.and_then(Format::named).or(node.format);
        if self.is_derived && source.schema[DECIMAL_KEYWORD] == true {
            node.format = Some(Format::Decimal);
        }
        for keyword in ASSERTIONS {
            node.assertions
                .extend(assertion(source, keyword, self.is_derived));
        }
        node.required = walk::strings(&source.schema["required"]);
        node.default = source.schema.get("default").cloned();
        node.omitted = Omitted::of(source.schema);
        node.key_format = match source.schema[KEYS_KEYWORD].as_str() {
            Some("decimal") => Some(Format::Decimal),
            name => name.and_then(Format::named),
        };
        node.has_typed_keys = source.schema.get(KEYS_KEYWORD).is_some();
    }

    fn read_applicators(
        &mut self,
        node: &mut SchemaNode,
        source: &Source<'s>,
    ) -> Result<(), String> {
        for part in source.list("allOf") {
            let part = self.id(part, &source.base);
            self.include(node, part)?;
        }
        for (keyword, is_exclusive) in [("anyOf", false), ("oneOf", true)] {
            let mut branches = Vec::new();
            for branch in source.list(keyword) {
                branches.push(self.branch(node, branch, source)?);
            }
            if !branches.is_empty() {
                node.types &= self.graph.types_of(&branches);
                node.applicators.push(Applicator::Union {
                    branches,
                    is_exclusive,
                });
            }
        }
        if let Some(not) = source.get("not") {
            node.not = Some(self.branch(node, not, source)?);
        }
        if let Some(test) = source.get("if") {
            let test = self.branch(node, test, source)?;
            let then = self.outcome(node, "then", source)?;
            let otherwise = self.outcome(node, "else", source)?;
            node.applicators.push(Applicator::If {
                test,
                then,
                otherwise,
            });
        }
        for keyword in ["dependentSchemas", "dependentRequired", "dependencies"] {
            for (key, dependent) in source.entries(keyword) {
                let then = self.branch(node, dependent, source)?;
                if dependent.is_array() {
                    self.graph.nodes[then].required = walk::strings(dependent);
                }
                let key = key.clone();
                node.applicators.push(Applicator::Dependent { key, then });
            }
        }
        Ok(())
    }

    /// Builds a `then` or an `else`. One that is absent takes every value.
    fn outcome(
        &mut self,
        node: &mut SchemaNode,
        keyword: &str,
        source: &Source<'s>,
    ) -> Result<Id, String> {
        match source.get(keyword) {
            Some(schema) => self.branch(node, schema, source),
            None => Ok(ANY),
        }
    }

    /// Builds a subschema that is tried on the value, and may or may not apply to it.
    fn branch(
        &mut self,
        node: &mut SchemaNode,
        schema: &'s Value,
        source: &Source<'s>,
    ) -> Result<Id, String> {
        let id = self.id(schema, &source.base);
        let id = self.apply(node, id)?;
        node.is_revisited = true;
        node.has_nested_applicators |= self
            .graph
            .parts(id)
            .any(|part| !part.applicators.is_empty() || part.not.is_some());
        Ok(id)
    }

    fn read_contents(&mut self, node: &mut SchemaNode, source: &Source<'s>) {
        let base = &source.base;
        for (key, property) in source.entries("properties") {
            node.properties.insert(key.clone(), self.id(property, base));
        }
        for (pattern, property) in source.entries("patternProperties") {
            let pattern = Assertion::new("pattern", json!({ "pattern": pattern }), self.draft);
            node.pattern_properties
                .push((pattern, self.id(property, base)));
        }
        // Before 2020-12, a tuple was `items` with a list, and its rest `additionalItems`.
        let (prefix, rest) = match source.get("items") {
            Some(Value::Array(_)) => ("items", "additionalItems"),
            _ => ("prefixItems", "items"),
        };
        node.prefix_items = source
            .list(prefix)
            .map(|item| self.id(item, base))
            .collect();

        let mut optional = |keyword| source.get(keyword).map(|part| self.id(part, base));
        node.additional_properties = optional("additionalProperties");
        node.unevaluated_properties = optional("unevaluatedProperties");
        node.property_names = optional("propertyNames");
        node.items = optional(rest);
        node.unevaluated_items = optional("unevaluatedItems");
        node.contains = optional("contains").map(|item| Contains {
            item,
            min: source.count("minContains").unwrap_or(1),
            max: source.count("maxContains").unwrap_or(u64::MAX),
        });
        node.is_revisited |= node.contains.is_some();
    }

    /// A dynamic reference may lead to its own target or to any dynamic anchor. That is enough to
    /// bound its cost and to find secrets behind it, but not to explain a refusal.
    fn read_dynamic_keywords(&mut self, node: &mut SchemaNode, id: Id, source: &Source<'s>) {
        if is_anchor(source.schema) {
            self.dynamic_anchors.push(id);
        }
        for (_, definition) in source.entries("$defs") {
            if is_anchor(definition) {
                self.id(definition, &source.base);
            }
        }
        for keyword in ["$dynamicRef", "$recursiveRef"] {
            if let Some(target) = self.target(source, keyword) {
                node.in_place.push(target);
                self.dynamic_references.push(id);
                self.graph.is_complete = false;
            }
        }
    }
}

fn is_anchor(schema: &Value) -> bool {
    schema["$dynamicAnchor"].is_string() || schema["$recursiveAnchor"] == true
}

fn assertion(source: &Source<'_>, keyword: &'static str, is_derived: bool) -> Option<Assertion> {
    let operand = source.schema.get(keyword)?;
    // In draft 4, `exclusiveMinimum` is a flag that changes what `minimum` means.
    let is_flag = keyword.starts_with("exclusive") && operand.is_boolean();
    let is_annotation = keyword.starts_with("content") && source.draft > Draft::Draft7;
    if is_flag || is_annotation {
        return None;
    }
    let mut schema = json!({ keyword: operand });
    let modifier = match (keyword, source.draft) {
        ("minimum", Draft::Draft4) => Some("exclusiveMinimum"),
        ("maximum", Draft::Draft4) => Some("exclusiveMaximum"),
        ("contentMediaType", _) => Some("contentEncoding"),
        _ => is_derived.then_some(DECIMAL_KEYWORD),
    };
    if let Some(modifier) = modifier
        && let Some(value) = source.schema.get(modifier)
    {
        schema[modifier] = value.clone();
    }
    Some(Assertion::new(keyword, schema, source.draft))
}

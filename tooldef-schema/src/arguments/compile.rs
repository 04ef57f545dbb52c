//! Turns a schema into [`Shape`]s.

use std::collections::HashMap;
use std::sync::Arc;

use jsonschema::json::cmp::equal;
use jsonschema::{Draft, ReferencingError, Registry, Uri};
use serde_json::{Map, Value};

use super::shape::{ANY, Choice, Id, Rule, Shape, kind, kind_of, parts};

const RULES: [&str; 14] = [
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "pattern",
    "format",
    "minItems",
    "maxItems",
    "uniqueItems",
    "minProperties",
    "maxProperties",
];

/// Compiles a schema that `jsonschema` has accepted.
pub(super) fn compile(schema: &Value, draft: Draft) -> Result<Vec<Shape>, ReferencingError> {
    const BASE: &str = "json-schema:///";
    // A registry has no way to fetch anything unless it is given one.
    let registry = Registry::new()
        .draft(draft)
        .add(BASE, draft.create_resource_ref(schema))?
        .prepare()?;
    let mut compiler = Compiler {
        registry: &registry,
        draft,
        shapes: Vec::new(),
        sources: Vec::new(),
        ids: HashMap::new(),
    };
    let base = Arc::new(jsonschema::uri::from_str(BASE)?);
    compiler.id(&Value::Bool(true), &base);
    compiler.id(schema, &base);
    let mut next = 0;
    while next < compiler.shapes.len() {
        compiler.build(next);
        next += 1;
    }
    let mut shapes = compiler.shapes;
    for id in 0..shapes.len() {
        let properties = parts(&shapes, id).flat_map(|part| &part.properties);
        let tags = properties.filter_map(|(key, &property)| {
            match parts(&shapes, property).find_map(|part| part.values.as_deref())? {
                [only] => Some((key.clone(), only.clone())),
                _ => None,
            }
        });
        shapes[id].tags = tags.collect();
    }
    Ok(shapes)
}

type Base = Arc<Uri<String>>;

struct Compiler<'s> {
    registry: &'s Registry<'s>,
    draft: Draft,
    shapes: Vec<Shape>,
    /// For each shape whose building has not begun: its schema, and what references are relative to.
    sources: Vec<Option<(&'s Value, Base)>>,
    ids: HashMap<*const Value, Id>,
}

impl<'s> Compiler<'s> {
    /// The id of a subschema, which is built later.
    fn id(&mut self, schema: &'s Value, base: &Base) -> Id {
        let resolver = self.registry.resolver((**base).clone());
        let inner = resolver.in_subresource(self.draft.create_resource_ref(schema));
        self.id_within(
            schema,
            inner.map_or_else(|_| base.clone(), |inner| inner.base_uri()),
        )
    }

    fn id_within(&mut self, schema: &'s Value, base: Base) -> Id {
        *self.ids.entry(schema).or_insert_with(|| {
            self.shapes.push(Shape::default());
            self.sources.push(Some((schema, base)));
            self.shapes.len() - 1
        })
    }

    /// A subschema for the same value as its parent, which is built now.
    fn in_place(&mut self, schema: &'s Value, base: &Base) -> Id {
        let id = self.id(schema, base);
        self.build(id)
    }

    /// Returns `ANY` for a shape that is under way, and so cuts every cycle on one value.
    fn build(&mut self, id: Id) -> Id {
        if let Some((schema, base)) = self.sources[id].take() {
            let kinds = if schema == false { 0 } else { kind::ALL };
            let mut shape = Shape {
                kinds,
                parts: vec![id],
                ..Shape::default()
            };
            if let Value::Object(schema) = schema {
                self.read_reference(&mut shape, schema, &base);
                // Up to draft 7, a reference stands alone.
                if !shape.is_shared || self.draft > Draft::Draft7 {
                    self.read_value_keywords(&mut shape, schema);
                    self.read_applicators(&mut shape, schema, &base);
                    self.read_contents(&mut shape, schema, &base);
                }
            }
            self.shapes[id] = shape;
        }
        if self.shapes[id].parts.is_empty() {
            ANY
        } else {
            id
        }
    }

    fn include(&self, shape: &mut Shape, part: Id) {
        let part = &self.shapes[part];
        shape.kinds &= part.kinds;
        shape.is_shared |= part.is_shared;
        let new: Vec<_> = part
            .parts
            .iter()
            .filter(|id| !shape.parts.contains(id))
            .collect();
        shape.parts.extend(new);
    }

    fn read_reference(&mut self, shape: &mut Shape, schema: &Map<String, Value>, base: &Base) {
        let resolver = self.registry.resolver((**base).clone());
        let reference = schema.get("$ref").and_then(Value::as_str);
        if let Some(target) = reference.and_then(|reference| resolver.lookup(reference).ok()) {
            let id = self.id_within(target.contents(), target.resolver().base_uri());
            let id = self.build(id);
            self.include(shape, id);
            shape.is_shared = true;
        }
    }

    fn read_value_keywords(&self, shape: &mut Shape, schema: &Map<String, Value>) {
        if let Some(types) = schema.get("type") {
            let names = types
                .as_array()
                .map_or(std::slice::from_ref(types), Vec::as_slice);
            shape.kinds &= names.iter().fold(0, |kinds, name| kinds | kind_named(name));
        }
        let listed = schema.get("enum").and_then(Value::as_array);
        shape.values = match schema.get("const") {
            Some(only)
                if listed.is_none_or(|values| values.iter().any(|value| equal(value, only))) =>
            {
                Some(vec![only.clone()])
            }
            Some(_) => Some(Vec::new()),
            None => listed.cloned(),
        };
        if let Some(values) = &shape.values {
            shape.kinds &= values.iter().fold(0, |kinds, value| kinds | kind_of(value));
        }
        let rule = |keyword| Some(Rule::new(keyword, schema.get(keyword)?.clone(), self.draft));
        shape.rules = RULES.into_iter().filter_map(rule).collect();
        shape.required = strings(schema.get("required"));
        shape.default = schema.get("default").cloned();
    }

    fn read_applicators(&mut self, shape: &mut Shape, schema: &'s Map<String, Value>, base: &Base) {
        for part in list(schema.get("allOf")) {
            let part = self.in_place(part, base);
            self.include(shape, part);
        }
        for (keyword, is_exclusive) in [("anyOf", false), ("oneOf", true)] {
            let branches: Vec<Id> = list(schema.get(keyword))
                .map(|branch| self.in_place(branch, base))
                .collect();
            if !branches.is_empty() {
                shape.kinds &= branches
                    .iter()
                    .fold(0, |kinds, &id| kinds | self.shapes[id].kinds);
                shape.choices.push(Choice::Union {
                    branches,
                    is_exclusive,
                });
            }
        }
        let mut optional = |keyword| schema.get(keyword).map(|part| self.in_place(part, base));
        shape.not = optional("not");
        if let Some(test) = optional("if") {
            let [then, otherwise] =
                ["then", "else"].map(|keyword| optional(keyword).unwrap_or(ANY));
            shape.choices.push(Choice::If {
                test,
                then,
                otherwise,
            });
        }
        for keyword in ["dependentSchemas", "dependentRequired", "dependencies"] {
            for (key, dependent) in entries(schema.get(keyword)) {
                let then = self.in_place(dependent, base);
                if dependent.is_array() {
                    self.shapes[then].required = strings(Some(dependent));
                }
                shape.choices.push(Choice::WithKey {
                    key: key.clone(),
                    then,
                });
            }
        }
    }

    fn read_contents(&mut self, shape: &mut Shape, schema: &'s Map<String, Value>, base: &Base) {
        for (key, property) in entries(schema.get("properties")) {
            shape
                .properties
                .insert(key.clone(), self.id(property, base));
        }
        for (pattern, property) in entries(schema.get("patternProperties")) {
            shape.patterns.push((
                Rule::new("pattern", pattern.as_str().into(), self.draft),
                self.id(property, base),
            ));
        }
        // Before 2020-12, a tuple was `items` with a list, and its rest `additionalItems`.
        let is_old_tuple = schema.get("items").is_some_and(Value::is_array);
        let (prefix, rest) = if is_old_tuple {
            ("items", "additionalItems")
        } else {
            ("prefixItems", "items")
        };
        shape.prefix = list(schema.get(prefix))
            .map(|item| self.id(item, base))
            .collect();

        let mut optional = |keyword| schema.get(keyword).map(|part| self.id(part, base));
        shape.additional = optional("additionalProperties");
        shape.unevaluated_members = optional("unevaluatedProperties");
        shape.names = optional("propertyNames");
        let count = |keyword, default| {
            schema
                .get(keyword)
                .and_then(Value::as_f64)
                .map_or(default, |count| count as u64)
        };
        shape.contains = optional("contains")
            .map(|id| (id, count("minContains", 1), count("maxContains", u64::MAX)));
        shape.unevaluated_items = optional("unevaluatedItems");
        shape.items = optional(rest);
    }
}

fn list(value: Option<&Value>) -> impl Iterator<Item = &Value> {
    value.and_then(Value::as_array).into_iter().flatten()
}

fn entries(value: Option<&Value>) -> impl Iterator<Item = (&String, &Value)> {
    value.and_then(Value::as_object).into_iter().flatten()
}

fn strings(value: Option<&Value>) -> Vec<String> {
    list(value)
        .filter_map(Value::as_str)
        .map(String::from)
        .collect()
}

fn kind_named(name: &Value) -> u8 {
    match name.as_str() {
        Some("string") => kind::STRING,
        Some("integer") => kind::INTEGER,
        Some("number") => kind::NUMBER,
        Some("boolean") => kind::BOOLEAN,
        Some("array") => kind::ARRAY,
        Some("object") => kind::OBJECT,
        _ => kind::NULL,
    }
}

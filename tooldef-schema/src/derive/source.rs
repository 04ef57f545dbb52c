//! What schemars says about some types, and which of them are recursive.

use std::collections::BTreeSet;

use schemars::generate::{Contract, SchemaSettings};
use schemars::{Schema, SchemaGenerator, json_schema};
use serde_json::Value;

pub(super) type Describe = fn(&mut SchemaGenerator) -> Schema;

pub(super) struct Source {
    roots: Vec<Schema>,
    /// An object with only `$defs`, against which references resolve.
    document: Schema,
    /// The references that lead back to themselves.
    recursive: BTreeSet<String>,
}

impl Source {
    pub(super) fn new(contract: Contract, types: &[Describe]) -> Self {
        let settings = SchemaSettings::draft2020_12().with(|it| it.contract = contract);
        let mut generator = settings.clone().into_generator();
        let roots: Vec<_> = types.iter().map(|of| of(&mut generator)).collect();
        let document = json_schema!({"$defs": generator.take_definitions(false)});
        let mut source = Self {
            roots: Vec::new(),
            document,
            recursive: BTreeSet::new(),
        };

        // schemars ignores a field's `range` or `length` if the field's type is a reference, so it
        // does the inlining where it can. It would unroll a recursive type along every path.
        let mut inliner = settings
            .with(|it| it.inline_subschemas = true)
            .into_generator();
        for (root, of) in roots.into_iter().zip(types) {
            let leads_back = |name: &String| {
                let target = source.resolve(name);
                target.is_some_and(|target| source.reachable(target).contains(name))
            };
            let reachable = source.reachable(root.as_value());
            let cycles: Vec<_> = reachable.into_iter().filter(leads_back).collect();
            source.roots.push(if cycles.is_empty() {
                of(&mut inliner)
            } else {
                root
            });
            source.recursive.extend(cycles);
        }
        source
    }

    /// A schema for each type, in the order given.
    pub(super) fn roots(&self) -> impl Iterator<Item = &Value> {
        self.roots.iter().map(Schema::as_value)
    }

    pub(super) fn resolve(&self, reference: &str) -> Option<&Value> {
        reference
            .starts_with("#/$defs/")
            .then(|| self.document.pointer(reference))?
    }

    pub(super) fn is_recursive(&self, reference: &str) -> bool {
        self.recursive.contains(reference)
    }

    /// Every reference that can be followed from `schema`, in any number of steps.
    fn reachable(&self, schema: &Value) -> BTreeSet<String> {
        let mut found = BTreeSet::new();
        let mut pending = vec![schema];
        while let Some(value) = pending.pop() {
            pending.extend(value.as_array().into_iter().flatten());
            pending.extend(value.as_object().into_iter().flat_map(|map| map.values()));
            if let Some(reference) = value["$ref"].as_str()
                && found.insert(reference.to_owned())
            {
                pending.extend(self.resolve(reference));
            }
        }
        found
    }
}

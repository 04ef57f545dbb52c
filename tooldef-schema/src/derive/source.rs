//! What schemars says about some types, and which of them are recursive.

use std::collections::BTreeSet;

use schemars::generate::{Contract, SchemaSettings};
use schemars::{Schema, SchemaGenerator};
use serde_json::{Value, json};

use super::recursion;
use crate::walk;

pub(super) type Describe = fn(&mut SchemaGenerator) -> Schema;

pub(super) struct Source {
    /// A schema for each type, in the order given.
    pub roots: Vec<Value>,
    /// An object with only `$defs`, against which references resolve.
    document: Value,
    /// The pointers of the definitions that lead back to themselves.
    recursive: BTreeSet<String>,
}

impl Source {
    pub(super) fn new(contract: Contract, types: &[Describe]) -> Self {
        let settings =
            SchemaSettings::draft2020_12().with(|settings| settings.contract = contract.clone());
        let mut generator = settings.clone().into_generator();
        let roots: Vec<_> = types
            .iter()
            .map(|of| of(&mut generator).to_value())
            .collect();
        let document = json!({"$defs": generator.take_definitions(false)});
        let mut source = Self {
            roots: Vec::new(),
            document,
            recursive: BTreeSet::new(),
        };

        // schemars ignores a field's bounds if its type is a reference, so it does the inlining.
        let inlining = settings.with(|settings| settings.inline_subschemas = true);
        let mut inliner = inlining.clone().into_generator();
        for (root, of) in roots.into_iter().zip(types) {
            let cycles = walk::recursive(&source.document, &root);
            if cycles.is_empty() {
                source.roots.push(of(&mut inliner).to_value());
                continue;
            }
            if contract == Contract::Deserialize && recursion::can_unroll(&source.document, &root) {
                // A generator that has met a recursive type before would not unroll it alike.
                let unrolled = of(&mut inlining.clone().into_generator());
                recursion::restore_bounds(&mut source.document, &root, unrolled.as_value());
            }
            source.roots.push(root);
            source.recursive.extend(cycles);
        }
        source
    }

    /// The definition that a reference names, and whether it is recursive.
    pub(super) fn resolve(&self, reference: &str) -> Option<(&Value, bool)> {
        let (pointer, target) = walk::resolve(&self.document, reference)?;
        let is_recursive = self.recursive.contains(&pointer);
        pointer
            .starts_with("/$defs/")
            .then_some((target, is_recursive))
    }
}

//! Finds the order in which a tool's parameters and their fields were declared.
//!
//! schemars' `properties` are sorted. But its `required` lists are not, and in the schema of what a
//! type writes they name every field that cannot be skipped. serde names all of a struct's fields to
//! whoever decodes it, unless the struct is flattened or is a tagged or untagged variant.

use std::cmp::Reverse;

use serde_json::Value;

use super::{Parameter, entries, names_of, output_schema, subschemas};
use crate::{PropertyOrder, walk};

/// `root` has a property for each parameter, and `lifted` is the schema that is published. `structs`
/// are the fields of each struct that a sample reached.
pub(super) fn find(
    root: &Value,
    lifted: &Value,
    parameters: &[Parameter],
    structs: &[&[&str]],
) -> PropertyOrder {
    let mut objects = subschemas(root);
    objects.retain(|(_, schema)| entries(schema, "properties").count() > 1);
    let mut lists: Vec<Vec<String>> = Vec::new();
    if !objects.is_empty() {
        for fields in structs {
            lists.push(fields.iter().map(|&name| name.to_owned()).collect());
        }
        for parameter in parameters {
            let written = output_schema(parameter.describe);
            lists.push(required(&written));
            for (_, schema) in subschemas(&written) {
                lists.push(required(schema));
            }
        }
        lists.retain(|list| list.len() > 1);
    }

    let mut order = PropertyOrder::default();
    for form in walk::items(&lifted["anyOf"]).chain([lifted]) {
        let mut names = Vec::new();
        for parameter in parameters {
            let mut own = names_of(form);
            own.retain(|name| parameter.takes(name, parameters));
            names.extend(arranged(own, &lists, &required(form)));
        }
        order.push(names);
    }
    for (_, schema) in objects {
        order.push(arranged(names_of(schema), &lists, &required(schema)));
    }
    order
}

/// Puts `names` in the order of the list that has most of them, and fewest others.
fn arranged(mut names: Vec<String>, lists: &[Vec<String>], required: &[String]) -> Vec<String> {
    let mut best = required;
    for list in lists {
        if closeness(list, &names) > closeness(best, &names) {
            best = list;
        }
    }
    names.sort_by_cached_key(|name| {
        best.iter()
            .position(|listed| listed == name)
            .unwrap_or(usize::MAX)
    });
    names
}

fn closeness(list: &[String], names: &[String]) -> (usize, Reverse<usize>) {
    let shared = list.iter().filter(|name| names.contains(name)).count();
    (shared, Reverse(list.len()))
}

fn required(object: &Value) -> Vec<String> {
    walk::strings(&object["required"])
}

//! Finds the order in which a tool's parameters and their fields were declared.
//!
//! schemars' `properties` are sorted. But its `required` lists are not, and in the schema of what a
//! type writes they name every field that cannot be skipped. serde names all of a struct's fields to
//! whoever decodes it, unless the struct is flattened or is a tagged or untagged variant.

use serde_json::Value;

use super::{Parameter, entries, output_schema, subschemas};
use crate::PropertyOrder;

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
        lists.extend(
            structs
                .iter()
                .map(|fields| fields.iter().map(|&name| name.to_owned()).collect()),
        );
        for parameter in parameters {
            let written = output_schema(parameter.describe);
            lists.push(required(&written));
            lists.extend(
                subschemas(&written)
                    .into_iter()
                    .map(|(_, schema)| required(schema)),
            );
        }
        lists.retain(|list| list.len() > 1);
    }

    let mut order = PropertyOrder::default();
    let forms = lifted["anyOf"].as_array().into_iter().flatten();
    for form in forms.chain([lifted]) {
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
    let closeness = |list: &[String]| {
        let shared = list.iter().filter(|name| names.contains(name)).count();
        (shared, std::cmp::Reverse(list.len()))
    };
    for list in lists {
        if closeness(list) > closeness(best) {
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

fn names_of(object: &Value) -> Vec<String> {
    entries(object, "properties")
        .map(|(name, _)| name.clone())
        .collect()
}

fn required(object: &Value) -> Vec<String> {
    let names = object["required"].as_array().into_iter().flatten();
    names.filter_map(Value::as_str).map(str::to_owned).collect()
}

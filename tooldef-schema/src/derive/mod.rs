//! Turns schemars' output into the schemas that are published and enforced.
//!
//! `source` asks schemars, `rewrite` reads its answer as a list of flat `alternatives`, and
//! `publish` writes those out. The other modules then correct the finished schema, in the order
//! that [`input_schema`] calls them. All of it runs once, when a tool is declared.

mod alternatives;
mod bounds;
mod declared_order;
mod defaults;
mod flatten;
mod nulls;
mod parameter;
mod publish;
mod recursion;
mod rewrite;
mod sampling;
mod sensitive;
mod signature;
mod source;

use schemars::generate::Contract;
use serde_json::{Map, Value, json};

use crate::{InputSchema, walk};
pub use parameter::{Echo, Equality, Parameter};
use publish::Purpose;
use rewrite::Rewriter;
use signature::Omissions;
pub(crate) use signature::{Evaluation, KEYS_KEYWORD, Omitted, Signature};
use source::{Describe, Source};

type Keywords = Map<String, Value>;

/// Derives the schema of a tool's arguments, or says what is wrong with one of them.
pub(crate) fn input_schema(parameters: Vec<Parameter>) -> Result<InputSchema, String> {
    let declared = Evaluation::of(&parameters);
    // Until the last step, a flattened parameter is a property like any other.
    let original = arguments_object(&parameters)?;
    let mut root = original.clone();
    let drawn = defaults::remove_unreliable(&mut root, || arguments_object(&parameters))?;
    let findings = sampling::examine(&root, &parameters);
    let clearable = nulls::correct_clearable(&mut root, &parameters, &findings);
    sampling::require_whole_groups(&mut root, findings.groups);

    let secret = sensitive::secret_defaults(&root);
    let mut defaults = Map::new();
    for parameter in parameters.iter().filter(|each| !each.is_flattened) {
        parameter.check_default(&root, secret.contains(&parameter.pointer()))?;
        if let Some(default) = root["properties"][parameter.name].get("default") {
            defaults.insert(parameter.name.to_owned(), default.clone());
        }
    }
    for pointer in secret {
        defaults::remove(&mut root, &pointer);
    }
    let omissions = Omissions {
        original: &original,
        drawn: &drawn,
        clearable: &clearable,
    };
    let has_clearable_argument = parameters.iter().any(|parameter| parameter.is_clearable);
    let mut signature = Signature::new(parameters, &root, &omissions, declared);
    signature.mark_keys(&findings.keys);
    let mut lifted = flatten::lift_fields(root.clone(), &signature.parameters)?;
    let order = declared_order::find(&root, &lifted, &signature.parameters, &findings.structs);
    order.apply(&mut lifted);
    Ok(InputSchema {
        json: Ok(lifted),
        order,
        signature: Some(signature),
        defaults,
        null_clears: has_clearable_argument || !clearable.is_empty(),
    })
}

/// The schema of whatever a type serialises.
pub fn output_schema(of: Describe) -> Value {
    let source = Source::new(Contract::Serialize, &[of]);
    let mut rewriter = Rewriter::new(&source, Purpose::Output);
    let root = source.roots.first().map(|root| rewriter.rewrite(root));
    rewriter.with_definitions(root.unwrap_or_default())
}

fn arguments_object(parameters: &[Parameter]) -> Result<Value, String> {
    let types: Vec<_> = parameters.iter().map(|each| each.describe).collect();
    let source = Source::new(Contract::Deserialize, &types);
    let mut rewriter = Rewriter::new(&source, Purpose::Input);
    let mut properties = Map::new();
    for (parameter, schema) in parameters.iter().zip(&source.roots) {
        let schema = parameter.publish(schema, &mut rewriter)?;
        if properties.insert(parameter.name.into(), schema).is_some() {
            return Err(parameter.error("is declared twice"));
        }
    }
    let required = parameters.iter().filter(|each| each.is_required());
    let required: Vec<_> = required.map(|each| each.name).collect();
    let mut root = json!({"type": "object", "properties": properties});
    if !required.is_empty() {
        root["required"] = required.into();
    }
    root["additionalProperties"] = false.into();
    Ok(rewriter.with_definitions(root))
}

/// Every schema below `root`, with its JSON Pointer.
fn subschemas(root: &Value) -> Vec<(String, &Value)> {
    let mut found = Vec::new();
    let mut pending = vec![(String::new(), root)];
    while let Some((pointer, schema)) = pending.pop() {
        for child in walk::children(schema) {
            found.push((child.pointer(&pointer), child.schema));
            pending.push((child.pointer(&pointer), child.schema));
        }
    }
    found
}

/// The members of the object under a keyword.
fn entries<'a>(
    schema: &'a Value,
    keyword: &str,
) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
    schema[keyword].as_object().into_iter().flatten()
}

/// The names of an object's properties.
fn names_of(object: &Value) -> Vec<String> {
    entries(object, "properties")
        .map(|(name, _)| name.clone())
        .collect()
}

fn is_required(object: &Value, key: &str) -> bool {
    walk::items(&object["required"]).any(|name| name == key)
}

/// The JSON Pointer to a property's schema, given that of its object.
fn property_pointer(object: &str, key: &str) -> String {
    walk::pointer(&format!("{object}/properties"), key)
}

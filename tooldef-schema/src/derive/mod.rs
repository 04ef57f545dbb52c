//! Turns schemars' output into the schemas that are published and enforced.
//!
//! `source` asks schemars, `rewrite` reads its answer as a `shape` (a list of flat branches), and
//! `publish` writes that out. `defaults` and `optional_groups` then correct the finished schema.
//! All of it runs once, when a tool is declared.

mod bounds;
mod defaults;
mod optional_groups;
mod parameter;
mod publish;
mod rewrite;
mod shape;
mod source;

use schemars::generate::Contract;
use serde_json::{Map, Value, json};

pub use parameter::Parameter;
use publish::Purpose;
use rewrite::Rewriter;
use source::{Describe, Source};

type Keywords = Map<String, Value>;

/// The schema of a tool's arguments, or what is wrong with one of them.
pub fn input_schema(parameters: Vec<Parameter>) -> Result<Value, String> {
    let mut root = arguments_object(&parameters)?;
    defaults::keep_dependable(&mut root, || arguments_object(&parameters))?;
    for parameter in &parameters {
        optional_groups::require_whole(&mut root, parameter.name, parameter.trial);
        parameter.check_default(&root)?;
    }
    Ok(root)
}

/// The schema of whatever a type serialises.
pub fn output_schema(of: Describe) -> Value {
    let source = Source::new(Contract::Serialize, &[of]);
    let mut rewriter = Rewriter::new(&source, Purpose::Output);
    let root = source.roots().next().map(|root| rewriter.rewrite(root));
    rewriter.with_definitions(root.unwrap_or_default())
}

fn arguments_object(parameters: &[Parameter]) -> Result<Value, String> {
    let types: Vec<_> = parameters.iter().map(|each| each.describe).collect();
    let source = Source::new(Contract::Deserialize, &types);
    let mut rewriter = Rewriter::new(&source, Purpose::Input);
    let mut properties = Map::new();
    for (parameter, schema) in parameters.iter().zip(source.roots()) {
        let schema = parameter.publish(schema, &mut rewriter)?;
        if properties.insert(parameter.name.into(), schema).is_some() {
            return Err(parameter.fault("is declared twice"));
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

/// The JSON Pointer to a key of the value at `parent`.
fn pointer(parent: &str, key: &str) -> String {
    format!("{parent}/{}", key.replace('~', "~0").replace('/', "~1"))
}

//! What to write for each option of rmcp's `#[tool]` that ours lacks.

use quote::ToTokens;
use syn::parse::Parser;

use super::entry::{Form, entries};

const LISTING: &str = "return it from `mcp::Server::listing`";

pub fn replacement(option: &str, form: &Form) -> Option<String> {
    let fix = match option {
        "annotations" => &annotations(form),
        "icons" | "meta" => LISTING,
        "input_schema" => "the schema comes from the parameters; to give one, use a `DynamicTool`",
        "output_schema" => "remove it, and return a type that derives `JsonSchema`",
        "local" => "remove it, and make the tool's future `Send`",
        _ => return None,
    };
    Some(fix.to_owned())
}

fn annotations(form: &Form) -> String {
    let hints = match form {
        Form::List(hints) => entries.parse2(hints.clone()).unwrap_or_default(),
        _ => Vec::new(),
    };
    let mut options = Vec::new();
    let mut rest = String::new();
    for (name, form) in hints.into_iter().flatten() {
        let value = match form {
            Form::Value(value) => value.into_token_stream().to_string(),
            _ => "true".to_owned(),
        };
        match name.to_string().trim_end_matches("_hint") {
            "title" => options.push(format!("title = {value}")),
            "open_world" => rest = format!("; for `open_world_hint`, {LISTING}"),
            flag if value == "true" => options.push(flag.to_owned()),
            _ => {}
        }
    }
    if options.iter().any(|option| option == "read_only") {
        options.retain(|option| option != "idempotent" && option != "destructive");
    }
    if options.is_empty() {
        return format!("remove it{rest}");
    }
    format!("write `{}` in its place{rest}", options.join(", "))
}

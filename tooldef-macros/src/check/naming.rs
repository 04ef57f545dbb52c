//! Rules for the words that the model reads: names and descriptions.

use std::collections::HashSet;

use crate::errors::Errors;
use crate::model::{Name, Parameter, Slot, Tool, value};
use crate::syntax::string;

/// The longest name that every provider takes.
const LONGEST_NAME: usize = 64;

pub fn tool_name_is_portable(tool: &Tool, errors: &mut Errors) {
    if let Some(name) = tool.name() {
        is_portable(
            &name,
            "tool",
            &['_', '-'],
            "#[tool(name = \"...\")]",
            errors,
        );
    }
}

pub fn argument_names_are_portable(tool: &Tool, errors: &mut Errors) {
    for name in tool.parameters.iter().filter_map(Parameter::name) {
        is_portable(
            &name,
            "argument",
            &['_'],
            "#[arg(rename = \"...\")]",
            errors,
        );
    }
}

fn is_portable(name: &Name, kind: &str, marks: &[char], option: &str, errors: &mut Errors) {
    let text = &name.text;
    let fix = if !text
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || marks.contains(&c))
    {
        format!(
            "use only ASCII letters, digits, {}",
            crate::errors::quoted(marks)
        )
    } else if !text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
        "start it with a letter or `_`".to_owned()
    } else if text.len() > LONGEST_NAME {
        format!(
            "shorten it from {} characters to at most {LONGEST_NAME}",
            text.len()
        )
    } else {
        return;
    };
    let or_rename = if name.explicit {
        String::new()
    } else {
        format!(", or set another with `{option}`")
    };
    errors.at(
        &name.token,
        format!("providers would refuse the {kind} name {text:?}; {fix}{or_rename}"),
    );
}

pub fn tool_names_differ(tools: &[Tool], errors: &mut Errors) {
    for Name { text, token, .. } in repeats(tools.iter().filter_map(Tool::name)) {
        errors.at(
            token,
            format!(
                "two tools in this impl block are named `{text}`; rename one with `#[tool(name = \
                 \"...\")]`"
            ),
        );
    }
}

pub fn argument_names_differ(tool: &Tool, errors: &mut Errors) {
    for Name { text, token, .. } in repeats(tool.parameters.iter().filter_map(Parameter::name)) {
        errors.at(
            token,
            format!(
                "two arguments are named `{text}`; give one another name with `#[arg(rename = \
                 \"...\")]`"
            ),
        );
    }
}

/// The names that were used before. The compiler itself reports a repeated identifier.
fn repeats(names: impl Iterator<Item = Name>) -> impl Iterator<Item = Name> {
    let (mut all, mut identifiers) = (HashSet::new(), HashSet::new());
    names.filter(move |name| {
        let is_reported = !name.explicit && !identifiers.insert(name.text.clone());
        !all.insert(name.text.clone()) && !is_reported
    })
}

pub fn is_described(tool: &Tool, errors: &mut Errors) {
    let name = &tool.signature.ident;
    if has_blank_value(&tool.options.description) {
        errors.at(
            name,
            format!(
                "the `description` of `{name}` is blank; say what the tool does, there or in a \
                 doc comment"
            ),
        );
    } else if tool.options.description.is_none() && tool.docs.iter().all(is_blank) {
        errors.at(
            name,
            format!(
                "the model needs a description of `{name}`; say what it does in a doc comment, or \
                 in `#[tool(description = \"...\")]`"
            ),
        );
    }
}

pub fn labels_are_not_blank(tool: &Tool, errors: &mut Errors) {
    let descriptions = tool.arguments().map(|(_, argument)| &argument.description);
    for label in descriptions.chain([&tool.options.title]).flatten() {
        if let Some(text) = label.value.as_ref().filter(|text| is_blank(text)) {
            errors.at(
                text,
                format!(
                    "`{}` is blank; write one, or leave the option out",
                    label.key
                ),
            );
        }
    }
}

fn has_blank_value(option: &Slot<syn::Expr>) -> bool {
    value(option).is_some_and(is_blank)
}

fn is_blank(text: &syn::Expr) -> bool {
    string(text).is_some_and(|text| text.trim().is_empty())
}

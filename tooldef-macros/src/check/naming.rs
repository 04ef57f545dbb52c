//! Rules for the words that the model reads: names and descriptions.

use std::collections::HashSet;

use crate::errors::Errors;
use crate::model::{Name, Parameter, Tool, given, value};
use crate::syntax::string;

/// The longest name that every provider takes.
const MAX_NAME_LENGTH: usize = 64;

/// What every provider accepts as one kind of name.
struct Naming {
    of: &'static str,
    marks: &'static str,
    alphabet: &'static str,
    option: &'static str,
}

const TOOL: Naming = Naming {
    of: "tool",
    marks: "_-",
    alphabet: "ASCII letters, digits, `_` and `-`",
    option: r#"#[tool(name = "...")]"#,
};

const ARGUMENT: Naming = Naming {
    of: "argument",
    marks: "_",
    alphabet: "ASCII letters, digits and `_`",
    option: r#"#[arg(rename = "...")]"#,
};

pub fn tool_name_is_portable(tool: &Tool, errors: &mut Errors) {
    if let Some(name) = tool.name() {
        is_portable(&name, &TOOL, errors);
    }
}

pub fn argument_names_are_portable(tool: &Tool, errors: &mut Errors) {
    for name in tool.parameters.iter().filter_map(Parameter::name) {
        is_portable(&name, &ARGUMENT, errors);
    }
}

fn is_portable(name: &Name, naming: &Naming, errors: &mut Errors) {
    let Naming { of, option, .. } = naming;
    let text = &name.text;
    let mut marks = text.chars().filter(|c| !c.is_ascii_alphanumeric());
    let fix = if marks.any(|mark| !naming.marks.contains(mark)) {
        format!("use only {}", naming.alphabet)
    } else if !text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
        "start it with a letter or `_`".to_owned()
    } else if text.len() > MAX_NAME_LENGTH {
        let length = text.len();
        format!("shorten it from {length} characters to at most {MAX_NAME_LENGTH}")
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
        format!("providers would refuse the {of} name {text:?}; {fix}{or_rename}"),
    );
}

pub fn tool_names_differ(tools: &[Tool], errors: &mut Errors) {
    are_distinct(tools.iter().filter_map(Tool::name), &TOOL, errors);
}

pub fn argument_names_differ(tool: &Tool, errors: &mut Errors) {
    let names = tool.parameters.iter().filter_map(Parameter::name);
    are_distinct(names, &ARGUMENT, errors);
}

fn are_distinct(names: impl Iterator<Item = Name>, naming: &Naming, errors: &mut Errors) {
    let Naming { of, option, .. } = naming;
    let mut all = HashSet::new();
    let mut identifiers = HashSet::new();
    for name in names {
        let text = &name.text;
        // The compiler itself reports a repeated identifier.
        let is_reported = !name.explicit && !identifiers.insert(text.clone());
        if !all.insert(text.clone()) && !is_reported {
            let message = format!("two {of}s are named `{text}`; rename one with `{option}`");
            errors.at(name.token, message);
        }
    }
}

pub fn is_described(tool: &Tool, errors: &mut Errors) {
    let name = &tool.signature.ident;
    if value(&tool.options.description).is_some_and(is_blank) {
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
    for (option, text) in descriptions.chain([&tool.options.title]).filter_map(given) {
        if is_blank(text) {
            let message = format!("`{option}` is blank; write one, or leave the option out");
            errors.at(text, message);
        }
    }
    let tags = value(&tool.options.tags).into_iter().flatten();
    for tag in tags.filter(|tag| is_blank(tag)) {
        errors.at(tag, "this tag is blank; write one, or remove it");
    }
}

fn is_blank(text: &syn::Expr) -> bool {
    string(text).is_some_and(|text| text.trim().is_empty())
}

//! Rules for a tool's idempotency key.

use syn::LitStr;

use super::options::unfit_name;
use crate::errors::Errors;
use crate::model::{Injected, Key, Parameter, Tool, given, key, value};

/// Refuses `idempotency_key(order)` and `former_name`. The template that it suggests gives the same
/// keys as they did, so the tool still finds its records.
pub fn is_a_template(tool: &Tool, errors: &mut Errors) {
    let former_name = key(&tool.options.former_name);
    let Some((option, Key::Listed(arguments))) = given(&tool.options.idempotency_key) else {
        if let Some(option) = former_name {
            errors.at(
                option,
                "there is no `former_name`, since a named key does not hold the tool's name; remove it, \
                 and begin the key with that name, as in `idempotency_key = \"refund:{order}\"`",
            );
        }
        return;
    };
    let name = value(&tool.options.former_name).map_or_else(|| tool.name_text(), LitStr::value);
    let places: String = arguments
        .iter()
        .map(|argument| format!(":{{{argument}}}"))
        .collect();
    let mut message =
        format!("a key names its operation: write `idempotency_key = \"{name}{places}\"`");
    if former_name.is_some() {
        message.push_str(", and remove `former_name`");
    }
    message.push_str("\nthat finds the records that this tool has already made");
    errors.at(option, message);
}

pub fn names_an_operation(tool: &Tool, errors: &mut Errors) {
    let Some(template) = tool.template() else {
        return;
    };
    let literal = &template.literal;
    let text = literal.value();
    if template.arguments.is_empty() {
        let argument = tool
            .arguments()
            .find_map(|(parameter, _)| parameter.ident());
        let argument = argument.map_or_else(|| "order".to_owned(), ToString::to_string);
        return errors.at(
            literal,
            format!(
                "this key has no argument, so the tool would run only once, for good; name what tells one \
                 call from another, as in \"{text}:{{{argument}}}\""
            ),
        );
    }
    if !template.texts.concat().contains(char::is_alphanumeric) {
        let name = tool.name_text();
        let text = text.trim_start_matches(':');
        return errors.at(
            literal,
            format!("this key needs a name of its own, or other operations would share it; write \"{name}:{text}\""),
        );
    }
    let has_flattened = tool.parameters.iter().any(Parameter::is_flattened);
    for (at, name) in template.arguments.iter().enumerate() {
        let problem = match tool.parameter(name).map(Parameter::is_flattened) {
            Some(true) => Some(", which has `flatten`; name the fields that make the key".into()),
            // It may be a field of the flattened type, which only `build()` can see.
            None if has_flattened && !name.is_empty() => None,
            _ => unfit_name(tool, name, &template.arguments[..at], "idempotency_key"),
        };
        if let Some(problem) = problem {
            errors.at(
                literal,
                format!("`idempotency_key` names `{name}`{problem}"),
            );
        }
    }
}

pub fn resend_has_a_key(tool: &Tool, errors: &mut Errors) {
    let Some(option) = key(&tool.options.resend_within) else {
        return;
    };
    if tool.borrows(Injected::Key).is_none() {
        errors.at(
            option,
            "`resend_within` says how long the service remembers a forwarded key; take \
             `#[idempotency_key] key: &IdempotencyKey` and forward it, or remove `resend_within`",
        );
    } else if tool.options.idempotent.is_some() {
        errors.at(
            option,
            "an `idempotent` tool may be resent at any time; remove one of the two",
        );
    }
}

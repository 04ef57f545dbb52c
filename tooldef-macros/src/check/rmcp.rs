//! Rules for the parameters that people bring from rmcp.

use syn::{Pat, Type};

use crate::errors::Errors;
use crate::model::Tool;
use crate::syntax::{bare_type, ends_in, has_word, is_rmcp_parameters};

/// Without `flatten`, rmcp's `Parameters<T>` would be published as one nested argument. Clients
/// that send its fields at the top level, as they did to rmcp, would all be refused.
pub fn parameters_are_flattened(tool: &Tool, errors: &mut Errors) {
    for (parameter, argument) in tool.arguments() {
        if let Some(name) = parameter.ident()
            && is_rmcp_parameters(&parameter.ty)
            && argument.flatten.is_none()
            && argument.rename.is_none()
        {
            errors.at(
                name,
                format!(
                    "the fields of rmcp's `Parameters` are the arguments; write `#[arg(flatten)] \
                     {name}`\nif it is a type of your own, to be sent under this name, write `#[arg(rename = \
                     \"{name}\")]`"
                ),
            );
        }
    }
}

pub fn request_is_not_an_argument(tool: &Tool, errors: &mut Errors) {
    for (parameter, _) in tool.arguments() {
        if let Some(replacement) = replacement(&parameter.pattern, &parameter.ty) {
            errors.at(
                &parameter.ty,
                format!("the model cannot send this; {replacement}"),
            );
        }
    }
}

/// What to take in the place of something that rmcp extracts from a request.
pub fn replacement(pattern: &Pat, ty: &Type) -> Option<&'static str> {
    if matches!(pattern, Pat::TupleStruct(pattern) if ends_in(&pattern.path, "Extension")) {
        Some(
            "put it in the session's state when you identify the caller, and take `#[state] value: &T`",
        )
    } else if matches!(bare_type(ty), Type::Path(ty) if ends_in(&ty.path, "CancellationToken")) {
        Some("take `#[context] context: &tooldef::Context`, and use `context.cancellation()`")
    } else if has_word(ty, "RoleServer") {
        Some(
            "take `#[context] context: &tooldef::Context` for cancellation and progress, and a \
             `#[state]` parameter for what you know of the caller",
        )
    } else {
        None
    }
}

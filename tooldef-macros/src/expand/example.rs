//! A tool's examples, and the check that each gives every required argument.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{Expr, Generics, Ident, parse_quote_spanned};

use super::argument::hinted;
use super::{at, ends, types};
use crate::check;
use crate::model::{Example, Parameter, Setting, Tool};
use crate::syntax::{array_length, is_json, is_none};

/// An expression for each example.
pub fn all(tool: &Tool) -> Vec<TokenStream> {
    let mut all = Vec::new();
    for (_, example) in sound_examples(tool) {
        let values = tool.arguments().filter_map(|(parameter, _)| {
            Some(entry(parameter, value_for(parameter, example)?, tool))
        });
        all.push(quote!(__tooldef::example([#(#values),*])));
    }
    all
}

/// A constant assertion for each parameter that an example leaves out and that has no default.
pub fn omissions(tool: &Tool, generics: &Generics) -> Vec<TokenStream> {
    let mut checks = Vec::new();
    for (option, example) in sound_examples(tool) {
        for (parameter, argument) in tool.arguments() {
            // Whether a flattened type has a required field is for `build()` to say.
            let may_be_required = argument.default.is_none() && argument.flatten.is_none();
            if let Some(name) = parameter.ident()
                && may_be_required
                && value_for(parameter, example).is_none()
            {
                let is_optional = types::is_optional(&parameter.ty, tool, generics);
                let message =
                    format!("this `example` needs a value for `{name}`, which is required");
                let span = at(option.span());
                checks.push(quote_spanned!(span=> __tooldef::require(#is_optional, #message)));
            }
        }
    }
    checks
}

fn sound_examples(tool: &Tool) -> Vec<(&Ident, &Example)> {
    let examples = &tool.options.examples;
    if examples.is_empty() || !check::has_sound_examples(tool) {
        return Vec::new();
    }
    examples.iter().filter_map(Setting::pair).collect()
}

/// `None` leaves the argument out, since a null would mean "clear" to an `Option<Option<_>>`.
fn value_for<'a>(parameter: &Parameter, example: &'a Example) -> Option<&'a Expr> {
    let wanted = parameter.ident()?.unraw();
    let (_, value) = example.iter().find(|(name, _)| name.unraw() == wanted)?;
    (!is_none(value)).then_some(value)
}

/// The argument's name, unless it is flattened, and its JSON.
fn entry(parameter: &Parameter, value: &Expr, tool: &Tool) -> TokenStream {
    let name = if parameter.is_flattened() {
        None
    } else {
        parameter.name()
    };
    let name = super::spec::optional(name.map(|name| name.text));
    let ty = if is_json(value) {
        quote!(__tooldef::Value)
    } else {
        types::decoded(&parameter.ty, tool).into_token_stream()
    };
    let (span, _) = ends(value);
    // The compiler cannot infer the item type of `[]`, but the hint gives an empty `Vec` one.
    let value = if array_length(value) == Some(0) {
        hinted(&parse_quote_spanned!(span=> __tooldef::Vec::new()), &ty)
    } else {
        hinted(value, &ty)
    };
    quote_spanned!(span=> (#name, __tooldef::Probe::<#ty>::example(#value)))
}

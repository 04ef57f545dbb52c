//! A tool's examples, and the check that each gives every required argument.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{Expr, Generics, Ident};

use super::argument::hinted;
use super::{at, ends, types};
use crate::check;
use crate::model::{Example, Parameter, Tool};
use crate::syntax::{array_length, is_json, is_none};

/// An expression for each example.
pub fn all(tool: &Tool) -> Vec<TokenStream> {
    let write = |(_, example)| {
        let values = tool.arguments().filter_map(|(parameter, _)| {
            Some(entry(parameter, given(example, parameter, tool)?, tool))
        });
        quote!(__tooldef::example([#(#values),*]))
    };
    sound_examples(tool).map(write).collect()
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
                && given(example, parameter, tool).is_none()
            {
                let (ty, _) = types::decoded(&parameter.ty, tool);
                let ty = types::with_static_lifetimes(&ty, generics);
                let message =
                    format!("this `example` needs a value for `{name}`, which is required");
                checks.push(quote_spanned! {at(option.span())=>
                    __tooldef::require(__tooldef::Traits::<#ty>::IS_OPTIONAL, #message)
                });
            }
        }
    }
    checks
}

fn sound_examples(tool: &Tool) -> impl Iterator<Item = (&Ident, &Example)> {
    let examples = if check::has_sound_examples(tool) {
        &tool.options.examples[..]
    } else {
        &[]
    };
    examples
        .iter()
        .filter_map(|example| Some((&example.key, example.value.as_ref()?)))
}

/// `None` leaves the argument out, since a null would mean "clear" to an `Option<Option<_>>`.
fn given<'a>(example: &'a Example, parameter: &Parameter, tool: &Tool) -> Option<&'a Expr> {
    let names_it = |name| tool.parameter(name).and_then(Parameter::ident) == parameter.ident();
    let (_, value) = example.iter().find(|(name, _)| names_it(name))?;
    Some(value).filter(|value| !is_none(value))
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
        let (ty, _) = types::decoded(&parameter.ty, tool);
        quote!(#ty)
    };
    let (span, _) = ends(value);
    // Nothing could settle the item type of `[]`, but the hint settles that of a `Vec`.
    let value = if array_length(value) == Some(0) {
        hinted(
            &syn::parse_quote_spanned!(span=> __tooldef::Vec::new()),
            &ty,
        )
    } else {
        hinted(value, &ty)
    };
    quote_spanned!(span=> (#name, __tooldef::Probe::<#ty>::example(#value)))
}

//! The rules of `check` again, for values that only the compiler can evaluate.

use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Expr, Generics, Ident};

use super::spec::description;
use super::{at, ends, example, types};
use crate::check;
use crate::model::{Bounds, Role, Setting, Tool, value};
use crate::syntax::{Number, bare_expr, find_word, names_a_primitive_number, string};

/// A `const` item cannot see `Self` or the impl block's `generics`, so what uses them is left to
/// `build()`.
pub fn checks(tool: &Tool, generics: &Generics) -> TokenStream {
    let is_hidden = |word: &Ident| {
        word == "Self"
            || generics.type_params().any(|generic| generic.ident == *word)
            || generics
                .const_params()
                .any(|generic| generic.ident == *word)
    };
    // A bound of any other type may be a decimal, which no constant expression can compare.
    let bounds = tool.arguments().flat_map(|(parameter, argument)| {
        if names_a_primitive_number(&parameter.ty) {
            [argument.range.as_ref(), argument.length.as_ref()]
        } else {
            [None, argument.length.as_ref()]
        }
    });
    let checks = bounds
        .flatten()
        .filter_map(is_not_empty)
        .chain(is_described(tool))
        .chain(key_has_a_required_argument(tool, generics))
        .chain(example::omissions(tool, generics));
    let checks = checks.filter(|check| find_word(check, &is_hidden).is_none());
    quote!(#(const _: () = #checks;)*)
}

fn is_described(tool: &Tool) -> Option<TokenStream> {
    let option = &tool.options.description;
    let is_literal = |text: &Expr| string(text).is_some();
    if value(option).map_or_else(|| tool.docs.iter().all(is_literal), is_literal) {
        return None;
    }
    let text = description(option, &tool.docs)?;
    let name = &tool.signature.ident;
    let message = format!("the description of `{name}` is blank; say what the tool does");
    Some(quote_spanned!(at(name.span())=> __tooldef::require_text(#text, #message)))
}

/// Only the compiler can see through an alias of `Option`.
fn key_has_a_required_argument(tool: &Tool, generics: &Generics) -> Option<TokenStream> {
    let template = tool.template()?;
    if !check::has_sound_key(tool) {
        return None;
    }
    let mut are_optional = Vec::new();
    for name in &template.arguments {
        // Whether a flattened type's field is required is for `build()` to say.
        let parameter = tool.parameter_named(name)?;
        if matches!(&parameter.role, Role::Argument(argument) if argument.default.is_none()) {
            let (ty, _) = types::decoded(&parameter.ty, tool);
            let ty = types::with_static_lifetimes(&ty, generics);
            are_optional.push(quote!(__tooldef::Traits::<#ty>::IS_OPTIONAL));
        }
    }
    let message = "this key has no required argument, so all calls that leave its arguments out would share it; \
                   make one of them required";
    Some(
        quote_spanned!(at(template.literal.span())=> __tooldef::require(false #(|| !#are_optional)*, #message)),
    )
}

fn is_not_empty(option: &Setting<Bounds>) -> Option<TokenStream> {
    let bounds = option.value.as_ref()?;
    let min = value(&bounds.min)?;
    let max = value(&bounds.max)?;
    if Number::of(min).is_some() && Number::of(max).is_some() {
        return None;
    }
    let min = as_float(min)?;
    let max = as_float(max)?;
    let message = Bounds::empty_message(&option.key);
    Some(quote_spanned!(at(option.key.span())=> __tooldef::require(!(#min > #max), #message)))
}

/// A literal or a named constant as an `f64`. Rounding may hide an empty range but never makes one.
fn as_float(end: &Expr) -> Option<TokenStream> {
    if let Some(number) = Number::of(end).map(Number::as_float) {
        return number
            .is_finite()
            .then(|| Literal::f64_suffixed(number).into_token_stream());
    }
    let is_named = matches!(bare_expr(end), Expr::Path(_));
    is_named.then(|| quote_spanned!(ends(end).0=> (#end as __tooldef::f64)))
}

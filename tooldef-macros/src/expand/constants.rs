//! The rules of `check` again, for values that only the compiler can evaluate.

use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Expr, Generics, Ident};

use super::spec::description;
use super::{at, ends, example, types};
use crate::check;
use crate::model::{Bounds, Role, Slot, Tool, given, value};
use crate::syntax::{
    Number, bare_expr, find_word, generic_names, names_a_primitive_number, string,
};

/// A `const` item for each check. Such an item cannot see `Self` or the impl block's `generics`, so
/// a check that uses them is left to `build()`.
pub fn checks(tool: &Tool, generics: &Generics) -> TokenStream {
    let mut checks = Vec::new();
    for (parameter, argument) in tool.arguments() {
        // A bound of any other type may be a decimal, which no constant expression can compare.
        if argument.range.is_some() && names_a_primitive_number(&parameter.ty) {
            checks.extend(is_not_empty(&argument.range));
        }
        checks.extend(is_not_empty(&argument.length));
    }
    checks.extend(is_described(tool));
    checks.extend(key_has_a_required_argument(tool, generics));
    checks.extend(example::omissions(tool, generics));
    checks.retain(|check| find_word(check, &|word| is_hidden(word, generics)).is_none());
    quote!(#(const _: () = #checks;)*)
}

fn is_hidden(word: &Ident, generics: &Generics) -> bool {
    word == "Self" || generic_names(generics).any(|name| name == word)
}

fn is_described(tool: &Tool) -> Option<TokenStream> {
    let option = &tool.options.description;
    let pieces = value(option).map_or(&tool.docs[..], std::slice::from_ref);
    if pieces.iter().all(|piece| string(piece).is_some()) {
        return None;
    }
    let text = description(option, &tool.docs);
    let name = &tool.signature.ident;
    let message = format!("the description of `{name}` is blank; say what the tool does");
    Some(quote_spanned!(at(name.span())=> __tooldef::require_text(#text, #message)))
}

fn key_has_a_required_argument(tool: &Tool, generics: &Generics) -> Option<TokenStream> {
    let template = tool.template()?;
    if !check::has_sound_key(tool) {
        return None;
    }
    let mut are_optional = Vec::new();
    for name in &template.arguments {
        // Whether a flattened type's field is required is for `build()` to say.
        let parameter = tool.parameter(name)?;
        if matches!(&parameter.role, Role::Argument(argument) if argument.default.is_none()) {
            are_optional.push(types::is_optional(&parameter.ty, tool, generics));
        }
    }
    let message = "this key has no required argument, so all calls that leave its arguments out would share it; \
                   make one of them required";
    let span = at(template.literal.span());
    Some(quote_spanned!(span=> __tooldef::require(false #(|| !#are_optional)*, #message)))
}

fn is_not_empty(option: &Slot<Bounds>) -> Option<TokenStream> {
    let (option, bounds) = given(option)?;
    let min = value(&bounds.min)?;
    let max = value(&bounds.max)?;
    if Number::of(min).is_some() && Number::of(max).is_some() {
        return None;
    }
    let min = as_float(min)?;
    let max = as_float(max)?;
    let message = Bounds::empty_message(option);
    Some(quote_spanned!(at(option.span())=> __tooldef::require(!(#min > #max), #message)))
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

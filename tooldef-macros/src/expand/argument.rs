//! One argument's part of the input schema.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::{Expr, Ident, Type};

use super::spec::{description, optional};
use super::{at, ends};
use crate::model::{Argument, Parameter, given, key, value};
use crate::syntax::{array_length, literal_digits};

/// The argument's row in the tool's table. `ty` is the type that it is decoded as.
pub fn row(parameter: &Parameter, argument: &Argument, ty: &Type) -> TokenStream {
    let name = match parameter.name() {
        Some(name) => name.text,
        // A flattened parameter may be a pattern. Its name serves only in the errors of `build()`.
        None => parameter.pattern.to_token_stream().to_string(),
    };
    let description = description(&argument.description, &argument.docs);
    quote! {
        __tooldef::ArgumentSpec {
            name: #name,
            description: #description,
            parameter: <#ty as __tooldef::Argument>::parameter,
            echo: __tooldef::Traits::<#ty>::ECHO,
            equality: __tooldef::Traits::<#ty>::EQUALITY,
        }
    }
}

/// A statement for each option of the argument in row `index`.
pub fn options(index: usize, argument: &Argument, ty: &Type) -> TokenStream {
    let target = quote!(__tool.argument(#index));
    let mut code = TokenStream::new();
    if argument.sensitive.is_some() {
        code.extend(quote!(#target.sensitive();));
    }
    if let Some(flatten) = key(&argument.flatten) {
        code.extend(apply(flatten, &target, ty, &[]));
        return code;
    }
    if let Some((option, default)) = given(&argument.default) {
        let value = hinted(default, &quote!(#ty));
        let json = quote_spanned!(at(option.span())=>
            __tooldef::default(__tooldef::Probe::<#ty>::PROBE.kind(), #value)
        );
        code.extend(if is_constant(default) {
            quote!(#target.default(#json);)
        } else {
            quote!(#target.computed_default(|| #json);)
        });
    }
    if let Some((option, range)) = given(&argument.range) {
        let ends =
            [&range.min, &range.max].map(|end| optional(value(end).map(|end| bound(end, ty))));
        code.extend(apply(option, &target, ty, &ends));
    }
    if let Some((option, length)) = given(&argument.length) {
        let ends = [&length.min, &length.max].map(|end| optional(value(end)));
        code.extend(apply(option, &target, ty, &ends));
    }
    if let Some((option, pattern)) = given(&argument.pattern) {
        code.extend(apply(option, &target, ty, &[quote!(#pattern)]));
    }
    code
}

/// Whether an expression is sure to have one value. `today()` is not.
fn is_constant(value: &Expr) -> bool {
    match value {
        Expr::Lit(_) | Expr::Path(_) => true,
        Expr::Unary(unary) => matches!(*unary.expr, Expr::Lit(_)),
        Expr::Group(group) => is_constant(&group.expr),
        _ => false,
    }
}

/// Calls the runtime's function of the option's name. A type that cannot have the option is
/// reported on that name.
fn apply(option: &Ident, target: &TokenStream, ty: &Type, values: &[TokenStream]) -> TokenStream {
    let span = at(option.span());
    let function = Ident::new(&option.to_string(), span);
    let kind = quote_spanned!(span=> __tooldef::Probe::<#ty>::PROBE.kind());
    quote_spanned!(span=> __tooldef::#function(#target, #kind, #(#values),*);)
}

/// The digits of one end of the range of a `ty`.
fn bound(end: &Expr, ty: &Type) -> TokenStream {
    // As an `f64`, a long literal would lose digits before `build()` could see that it does.
    if let Some(digits) = literal_digits(end) {
        return quote!(#digits);
    }
    // A bound need not have the argument's type. With `()` as the hint, an integer is an `i128`.
    let number = hinted(end, &quote!(()));
    quote!(&__tooldef::bound(__tooldef::Probe::<#ty>::PROBE.kind(), #number))
}

/// A reference to `value`, which takes the type `ty` if it has none of its own.
pub fn hinted(value: &Expr, ty: &TokenStream) -> TokenStream {
    let (first, last) = ends(value);
    let typed = quote_spanned!(last=> typed());
    // The compiler cannot infer the item type of `[]`. Any type gives the same JSON, so use `()`.
    let value = if array_length(value) == Some(0) {
        quote!([(); 0])
    } else {
        quote!(#value)
    };
    quote_spanned!(first=> __tooldef::Hint::<#ty, _>::on(&(#value)).#typed)
}

//! One argument's part of the input schema.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::{Expr, Ident, Type};

use super::spec::{description, optional};
use super::{at, ends, types};
use crate::model::{Argument, Parameter, Setting, Slot, Tool, key, value};
use crate::syntax::{array_length, literal_digits};

/// The argument's row in the tool's table.
pub fn row(parameter: &Parameter, argument: &Argument, tool: &Tool) -> TokenStream {
    // A flattened parameter may be a pattern. Its name serves only in the errors of `build()`.
    let pattern = || parameter.pattern.to_token_stream().to_string();
    let name = parameter.name().map_or_else(pattern, |name| name.text);
    let description =
        description(&argument.description, &argument.docs).unwrap_or_else(|| quote!(""));
    let (ty, _) = types::decoded(&parameter.ty, tool);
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
pub fn options(
    index: usize,
    parameter: &Parameter,
    argument: &Argument,
    tool: &Tool,
) -> TokenStream {
    let (ty, _) = types::decoded(&parameter.ty, tool);
    let target = quote!(__tool.argument(#index));
    let mut code = TokenStream::new();
    if argument.sensitive.is_some() {
        code.extend(quote!(#target.sensitive();));
    }
    if let Some(flatten) = key(&argument.flatten) {
        code.extend(apply(flatten, &target, &ty, &[]));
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
            [&range.min, &range.max].map(|end| optional(value(end).map(|end| bound(end, &ty))));
        code.extend(apply(option, &target, &ty, &ends));
    }
    if let Some((option, length)) = given(&argument.length) {
        let ends = [&length.min, &length.max].map(|end| optional(value(end)));
        code.extend(apply(option, &target, &ty, &ends));
    }
    if let Some((option, pattern)) = given(&argument.pattern) {
        code.extend(apply(option, &target, &ty, &[quote!(#pattern)]));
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

fn given<T>(slot: &Slot<T>) -> Option<(&Ident, &T)> {
    let Setting { key, value } = slot.as_ref()?;
    Some((key, value.as_ref()?))
}

/// Calls the runtime's function of the option's name. A type that cannot have the option is
/// reported on that name.
fn apply(
    option: &Ident,
    parameter: &TokenStream,
    ty: &Type,
    values: &[TokenStream],
) -> TokenStream {
    let span = at(option.span());
    let function = Ident::new(&option.to_string(), span);
    let kind = quote_spanned!(span=> __tooldef::Probe::<#ty>::PROBE.kind());
    quote_spanned!(span=> __tooldef::#function(#parameter, #kind, #(#values),*);)
}

/// The digits of one end of the range of a `ty`.
fn bound(end: &Expr, ty: &Type) -> TokenStream {
    // As an `f64`, a long literal would lose digits before `build()` could see that it does.
    if let Some(digits) = literal_digits(end) {
        return quote!(#digits);
    }
    // A bound need not have the argument's type, so it gets no hint but the widest integer.
    let number = hinted(end, &quote!(()));
    quote!(&__tooldef::bound(__tooldef::Probe::<#ty>::PROBE.kind(), #number))
}

/// A reference to `value`, which takes the type `ty` if it has none of its own.
pub fn hinted(value: &Expr, ty: &TokenStream) -> TokenStream {
    let (first, last) = ends(value);
    let typed = quote_spanned!(last=> typed());
    // Nothing could settle the item type of `[]`, and nothing depends on it.
    let value = if array_length(value) == Some(0) {
        quote!([(); 0])
    } else {
        quote!(#value)
    };
    quote_spanned!(first=> __tooldef::Hint::<#ty, _>::on(&(#value)).#typed)
}

//! Rewrites the types of a signature so that they can be named outside it.

use proc_macro2::TokenStream;
use quote::quote;
use syn::visit_mut::{self, VisitMut};
use syn::{Generics, Ident, Lifetime, Type, TypeReference, parse_quote_spanned};

use super::ends;
use crate::model::Tool;
use crate::syntax::{Lifetimes, bare_type, reference, wrapped};

/// The type that an argument is decoded as. JSON holds no slice to borrow, so a `&[T]` is decoded
/// as a `Vec<T>`.
pub fn decoded(ty: &Type, tool: &Tool) -> Type {
    let ty = inferred(ty, tool);
    let content = wrapped(&ty, "Option");
    let Some(item) = slice_item(content.unwrap_or(&ty)) else {
        return ty;
    };
    let (first, last) = ends(&ty);
    let close = syn::Token![>](last);
    if content.is_some() {
        parse_quote_spanned!(first=> __tooldef::Option<__tooldef::Vec<#item> #close)
    } else {
        parse_quote_spanned!(first=> __tooldef::Vec<#item #close)
    }
}

/// The expression that passes the decoded value in `local` to a parameter of type `ty`.
pub fn passed(ty: &Type, local: &Ident) -> TokenStream {
    if slice_item(ty).is_some() {
        quote!(&#local)
    } else if wrapped(ty, "Option").and_then(slice_item).is_some() {
        quote!(#local.as_deref())
    } else {
        quote!(#local)
    }
}

/// A constant that says whether an argument of type `ty` may be left out. Only the compiler can
/// see through an alias of `Option`.
pub fn is_optional(ty: &Type, tool: &Tool, generics: &Generics) -> TokenStream {
    let ty = with_static_lifetimes(&decoded(ty, tool), generics);
    quote!(__tooldef::Traits::<#ty>::IS_OPTIONAL)
}

fn slice_item(ty: &Type) -> Option<&Type> {
    match bare_type(&reference(ty).filter(|ty| ty.mutability.is_none())?.elem) {
        Type::Slice(slice) => Some(&slice.elem),
        _ => None,
    }
}

/// The type with the function's own lifetimes left for the compiler to infer.
pub fn inferred(ty: &Type, tool: &Tool) -> Type {
    relabel(ty, &tool.signature.generics, "'_")
}

/// The `T` of an injected `&T`.
pub fn injected(ty: &Type, tool: &Tool) -> Type {
    let target = reference(ty).map_or(ty, |ty| bare_type(&ty.elem));
    with_static_lifetimes(target, &tool.signature.generics)
}

/// The type of something that outlives every call, so that any lifetime in it is `'static`.
pub fn with_static_lifetimes(ty: &Type, generics: &Generics) -> Type {
    relabel(ty, generics, "'static")
}

/// Whether the type shows a lifetime other than `'static`, named or elided.
pub fn borrows(ty: &Type) -> bool {
    let found = Lifetimes::of(ty);
    let is_elided = found.of_references.iter().any(Option::is_none);
    is_elided || found.written.iter().any(|name| name.ident != "static")
}

/// Replaces the lifetimes that are elided, or declared in `generics`.
fn relabel(ty: &Type, generics: &Generics, to: &str) -> Type {
    let mut ty = ty.clone();
    Relabel { generics, to }.visit_type_mut(&mut ty);
    ty
}

struct Relabel<'a> {
    generics: &'a Generics,
    to: &'a str,
}

impl VisitMut for Relabel<'_> {
    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        let mut declared = self.generics.lifetimes();
        if lifetime.ident == "_" || declared.any(|own| own.lifetime == *lifetime) {
            *lifetime = Lifetime::new(self.to, super::at(lifetime.span()));
        }
    }

    fn visit_type_reference_mut(&mut self, ty: &mut TypeReference) {
        if self.to == "'static" {
            ty.lifetime
                .get_or_insert_with(|| Lifetime::new(self.to, ty.and_token.span));
        }
        visit_mut::visit_type_reference_mut(self, ty);
    }

    // `fn(&str)` and `Fn(&str)` bind the lifetimes that they elide, so those are left alone.
    fn visit_type_fn_ptr_mut(&mut self, _: &mut syn::TypeFnPtr) {}

    fn visit_parenthesized_generic_arguments_mut(
        &mut self,
        _: &mut syn::ParenthesizedGenericArguments,
    ) {
    }
}

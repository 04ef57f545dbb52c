//! Rewrites the types of a signature so that they can be named outside it.

use syn::visit_mut::{self, VisitMut};
use syn::{
    GenericArgument, Generics, Lifetime, PathArguments, Type, TypeReference, parse_quote_spanned,
};

use super::ends;
use crate::model::Tool;
use crate::syntax::{bare_type, reference};

/// How a decoded argument becomes the parameter.
#[derive(Clone, Copy)]
pub enum Passed {
    AsItIs,
    /// JSON holds no slice to borrow, so a `&[T]` is decoded as a `Vec<T>`.
    Slice,
    OptionalSlice,
}

/// The type that an argument is decoded as.
pub fn decoded(ty: &Type, tool: &Tool) -> (Type, Passed) {
    let ty = inferred(ty, tool);
    let (first, last) = ends(&ty);
    let close = syn::Token![>](last);
    if let Some(item) = slice_item(&ty) {
        (
            parse_quote_spanned!(first=> __tooldef::Vec<#item #close),
            Passed::Slice,
        )
    } else if let Some(item) = option_content(&ty).and_then(slice_item) {
        let ty = parse_quote_spanned!(first=> __tooldef::Option<__tooldef::Vec<#item> #close);
        (ty, Passed::OptionalSlice)
    } else {
        (ty, Passed::AsItIs)
    }
}

fn slice_item(ty: &Type) -> Option<&Type> {
    match bare_type(&reference(ty).filter(|ty| ty.mutability.is_none())?.elem) {
        Type::Slice(slice) => Some(&slice.elem),
        _ => None,
    }
}

fn option_content(ty: &Type) -> Option<&Type> {
    if let Type::Path(ty) = bare_type(ty)
        && let Some(last) = ty.path.segments.last()
        && last.ident == "Option"
        && let PathArguments::AngleBracketed(generics) = &last.arguments
        && let Some(GenericArgument::Type(content)) = generics.args.first()
    {
        return Some(content);
    }
    None
}

/// The type with the function's own lifetimes left for the compiler to infer.
pub fn inferred(ty: &Type, tool: &Tool) -> Type {
    Relabel {
        generics: &tool.signature.generics,
        to: "'_",
    }
    .apply(ty)
}

/// The `T` of a injected `&T`.
pub fn injected(ty: &Type, tool: &Tool) -> Type {
    let target = reference(ty).map_or(ty, |ty| bare_type(&ty.elem));
    with_static_lifetimes(target, &tool.signature.generics)
}

/// The type of something that outlives every call, so that any lifetime in it is `'static`.
pub fn with_static_lifetimes(ty: &Type, generics: &Generics) -> Type {
    Relabel {
        generics,
        to: "'static",
    }
    .apply(ty)
}

/// Whether the type shows a lifetime other than `'static`, named or elided.
pub fn borrows(ty: &Type) -> bool {
    struct Search(bool);

    impl VisitMut for Search {
        fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
            self.0 |= lifetime.ident != "static";
        }

        fn visit_type_reference_mut(&mut self, ty: &mut TypeReference) {
            self.0 |= ty.lifetime.is_none();
            visit_mut::visit_type_reference_mut(self, ty);
        }
    }

    let mut search = Search(false);
    search.visit_type_mut(&mut ty.clone());
    search.0
}

/// Replaces the lifetimes that are elided, or declared in `generics`.
struct Relabel<'a> {
    generics: &'a Generics,
    to: &'a str,
}

impl Relabel<'_> {
    fn apply(mut self, ty: &Type) -> Type {
        let mut ty = ty.clone();
        self.visit_type_mut(&mut ty);
        ty
    }
}

impl VisitMut for Relabel<'_> {
    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        if lifetime.ident == "_"
            || self
                .generics
                .lifetimes()
                .any(|own| own.lifetime == *lifetime)
        {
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

    // The lifetimes that `fn(&str)` and `Fn(&str)` elide are their own.
    fn visit_type_fn_ptr_mut(&mut self, _: &mut syn::TypeFnPtr) {}

    fn visit_parenthesized_generic_arguments_mut(
        &mut self,
        _: &mut syn::ParenthesizedGenericArguments,
    ) {
    }
}

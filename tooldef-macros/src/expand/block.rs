//! How the tools of an impl block reach a registry.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::{Generics, Ident, Type, parse_quote};

use super::shim::{self, Callee, Owner};
use super::{allowances, constants, ends, provides, spec, stages, types};
use crate::check;
use crate::model::{Block, Tool, value};
use crate::syntax::has_word;

pub fn impls(block: &Block) -> TokenStream {
    let Block {
        generics,
        self_ty,
        tools,
        ..
    } = block;
    let constants = tools.iter().map(|tool| constants::checks(tool, generics));
    let mut code: TokenStream = constants.collect();
    let callable: Vec<_> = tools
        .iter()
        .filter(|tool| check::is_callable(tool))
        .collect();
    let stages: TokenStream = callable.iter().copied().map(stages::functions).collect();
    if !stages.is_empty() {
        let (parameters, _, written) = generics.split_for_impl();
        code.extend(quote!(impl #parameters #self_ty #written { #stages }));
    }
    if block.group.is_none() {
        code.extend(trait_impls(block, &callable));
    } else if let Some(name) = value(&block.group) {
        code.extend(group_method(name, block, &callable));
    }
    code
}

/// Lets `Registry::with` take the value itself. A type can have only one such block.
fn trait_impls(block: &Block, tools: &[&Tool]) -> TokenStream {
    let self_ty = types::with_static_lifetimes(&block.self_ty, &block.generics);
    let bounds = bounds(&self_ty, &block.generics, tools);
    let allow = allowances(&block.tools);
    let register = register(block, tools);
    let mut generics = block.generics.clone();
    generics.params.push(parse_quote!(__S: __tooldef::State));
    let (parameters, _, written) = generics.split_for_impl();
    let written: Vec<_> = written
        .iter()
        .flat_map(|clause| &clause.predicates)
        .collect();
    quote! {
        #[automatically_derived]
        impl #parameters __tooldef::Methods<__S> for #self_ty
        where
            #bounds
            #(#written,)*
        {
            #allow
            fn register(__this: &__tooldef::Arc<Self>, __registry: &mut __tooldef::Registry<__S>) {
                #register
            }
        }

        #[automatically_derived]
        impl #parameters __tooldef::Tools<__S> for #self_ty
        where
            Self: __tooldef::Methods<__S>,
            #(#written,)*
        {
            fn into_registry(self) -> __tooldef::Registry<__S> {
                __tooldef::Tools::into_registry(__tooldef::Arc::new(self))
            }
        }
    }
}

/// A method of the group's name, which returns the block's tools.
fn group_method(name: &Ident, block: &Block, tools: &[&Tool]) -> TokenStream {
    let self_ty = types::with_static_lifetimes(&block.self_ty, &block.generics);
    let bounds = bounds(&self_ty, &block.generics, tools);
    let allow = allowances(&block.tools);
    let register = register(block, tools);
    let (parameters, _, written) = block.generics.split_for_impl();
    let doc = format!("The tools of the group `{name}`, which all share this value.");
    quote! {
        impl #parameters #self_ty #written {
            #[doc = #doc]
            // The state that a tool borrows may be less visible than the type.
            #[allow(private_bounds)]
            #allow
            pub fn #name<__S>(self: &__tooldef::Arc<Self>) -> __tooldef::Registry<__S>
            where
                __S: __tooldef::State,
                #bounds
            {
                let mut __tools = __tooldef::Registry::new();
                let __registry = &mut __tools;
                let __this = self;
                #register
                __tools
            }
        }
    }
}

/// Statements that add each tool of `__this` to `__registry`.
fn register(block: &Block, tools: &[&Tool]) -> TokenStream {
    // A type that is not generic, and cannot be shared, is reported here.
    let (span, _) = ends(&block.self_ty);
    let builder = quote!(__tool);
    let mut code =
        quote!(let #builder: &mut __tooldef::Builder = &mut __tooldef::Default::default(););
    for tool in tools {
        let shim = shim::of(tool, Owner::Block, Callee::Body);
        code.extend([spec::of(tool), stages::register(tool, Owner::Block)]);
        code.extend(quote_spanned!(span=> #builder.method(__registry, __this, #shim);));
    }
    code
}

/// What the tools need of the block's type and of the session's state, `__S`.
fn bounds(self_ty: &Type, generics: &Generics, tools: &[&Tool]) -> TokenStream {
    let shared = must_be_shared(self_ty, generics);
    let provides = tools.iter().copied().flat_map(provides);
    quote!(#(#shared: __tooldef::Shared,)* #(__S: #provides,)*)
}

/// The types that must be `Send + Sync + 'static` for a generic block to have tools.
fn must_be_shared(self_ty: &Type, generics: &Generics) -> Vec<TokenStream> {
    let parameters = generics
        .type_params()
        .map(|generic| generic.ident.to_token_stream());
    let parameters: Vec<_> = parameters.collect();
    // A bound on `Self` asks the least of the user. But if the type holds a lifetime, the compiler
    // finds that bound "not general enough" to prove a future `Send`, so bound each parameter.
    let holds_lifetime = has_word(self_ty, "static") || has_word(self_ty, "dyn");
    if parameters.is_empty() || holds_lifetime {
        parameters
    } else {
        vec![quote!(Self)]
    }
}

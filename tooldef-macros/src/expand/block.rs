//! How the tools of an impl block reach a registry.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::{Generics, Ident, Type, parse_quote};

use super::shim::Owner;
use super::{allowances, constants, ends, provides, shim, spec, stages, types};
use crate::check;
use crate::model::{Block, Setting};
use crate::syntax::find_word;

/// The parts that both forms of block are written from.
struct Parts<'a> {
    generics: &'a Generics,
    self_ty: Type,
    /// What the tools need of the block's type and of the session's state, `__S`.
    bounds: TokenStream,
    allow: TokenStream,
    /// Statements that add each tool of `__this` to `__registry`.
    register: TokenStream,
}

pub fn impls(block: &Block) -> TokenStream {
    let Block {
        generics, tools, ..
    } = block;
    let self_ty = types::with_static_lifetimes(&block.self_ty, generics);
    let shared = must_be_shared(&self_ty, generics);
    let provides = tools.iter().flat_map(provides);
    // A type that is not generic, and cannot be shared, is reported here.
    let self_span = ends(&block.self_ty).0;
    let callable = tools.iter().filter(|tool| check::is_callable(tool));
    let register = callable.map(|tool| {
        let spec = spec::of(tool);
        let shim = shim::method(tool);
        let stages = stages::register(tool, Owner::Block);
        let builder = quote!(__tool);
        quote_spanned!(self_span=> #spec #stages #builder.method(__registry, __this, #shim);)
    });
    let parts = Parts {
        generics,
        self_ty,
        bounds: quote!(#(#shared: __tooldef::Shared,)* #(__S: #provides,)*),
        allow: allowances(tools),
        register: quote! {
            let __tool: &mut __tooldef::Builder = &mut ::core::default::Default::default();
            #(#register)*
        },
    };

    let constants = tools.iter().map(|tool| constants::checks(tool, generics));
    let impls = match &block.group {
        None => trait_impls(parts),
        Some(Setting {
            value: Some(name), ..
        }) => group_method(name, parts),
        Some(_) => TokenStream::new(),
    };
    let stages: TokenStream = tools.iter().map(stages::functions).collect();
    if stages.is_empty() {
        return quote!(#(#constants)* #impls);
    }
    let (parameters, _, written) = generics.split_for_impl();
    let self_ty = &block.self_ty;
    quote!(#(#constants)* impl #parameters #self_ty #written { #stages } #impls)
}

/// Lets `Registry::with` take the value itself. A type can have only one such block.
fn trait_impls(parts: Parts) -> TokenStream {
    let Parts {
        generics,
        self_ty,
        bounds,
        allow,
        register,
    } = parts;
    let mut generics = generics.clone();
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
fn group_method(name: &Ident, parts: Parts) -> TokenStream {
    let Parts {
        generics,
        self_ty,
        bounds,
        allow,
        register,
    } = parts;
    let (parameters, _, written) = generics.split_for_impl();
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

/// The types that must be `Send + Sync + 'static` for a generic block to have tools.
fn must_be_shared(self_ty: &Type, generics: &Generics) -> Vec<TokenStream> {
    let parameters = generics
        .type_params()
        .map(|generic| generic.ident.to_token_stream());
    let parameters: Vec<_> = parameters.collect();
    // `Self` asks for no more than is needed. But with that bound on a type that holds a lifetime,
    // the compiler cannot prove a future `Send`: the bound is "not general enough".
    let holds_lifetime = find_word(self_ty, &|word| word == "static" || word == "dyn").is_some();
    if parameters.is_empty() || holds_lifetime {
        parameters
    } else {
        vec![quote!(Self)]
    }
}

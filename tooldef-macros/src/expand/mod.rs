//! Writes the code. The `snapshots` folder shows what it looks like.
//!
//! It is thin on purpose: a tool's metadata, and a shim that decodes, calls and encodes. All of it
//! reaches the library through one alias, `__tooldef`, so nothing that the user has in scope
//! matters. Generated names start with `__`, because hygiene is not enough: if the user has a
//! constant of the same name, `let name` is read as a pattern that matches it.

mod argument;
mod block;
mod constants;
mod example;
mod list;
mod shim;
mod spec;
mod stages;
mod types;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::{Generics, Ident, Visibility};

pub use self::list::list;
use self::shim::{Callee, Owner};
use crate::check;
use crate::model::{Injected, Item, ItemKind, Tool};

/// The code that follows the item.
pub fn item(item: &Item) -> TokenStream {
    let Item { library, kind } = item;
    let (beside, impls) = match kind {
        ItemKind::Function(vis, tool) => (Some(handle(vis, tool)), function(tool)),
        ItemKind::Block(block) => (None, block::impls(block)),
    };
    quote! {
        #beside
        const _: () = {
            use #library::__private::{self as __tooldef, Fallback as _};
            #impls
        };
    }
}

/// What `tools![...]` names. A braced struct is only a type, so it can share the function's name,
/// and `use` brings both.
fn handle(vis: &Visibility, tool: &Tool) -> TokenStream {
    let name = handle_name(tool);
    quote! {
        #[doc(hidden)]
        #[allow(non_camel_case_types)]
        #vis struct #name {}
    }
}

fn handle_name(tool: &Tool) -> Ident {
    let mut name = tool.signature.ident.clone();
    name.set_span(at(name.span()));
    name
}

fn function(tool: &Tool) -> TokenStream {
    let handle = handle_name(tool);
    let name = match tool.name() {
        Some(name) if check::is_well_named(tool) => name.text,
        _ => String::new(),
    };
    let constants = constants::checks(tool, &Generics::default());
    let allow = allowances(std::slice::from_ref(tool));
    let mut bounds = Vec::new();
    let mut functions = TokenStream::new();
    let mut register = TokenStream::new();
    // A tool whose signature was refused can still be listed, so that it draws no second error.
    if check::is_callable(tool) {
        bounds.extend(provides(tool));
        functions = stages::functions(tool);
        let spec = spec::of(tool);
        let stages = stages::register(tool, Owner::None);
        let shim = shim::of(tool, Owner::None, Callee::Body);
        register = quote!(#spec #stages __tool.function(__registry, #shim););
    }
    quote! {
        #constants
        #functions

        #[automatically_derived]
        impl __tooldef::Listed for #handle {
            const NAME: &'static __tooldef::str = #name;
            type Tool = Self;
        }

        #[automatically_derived]
        impl<__S: __tooldef::State #(+ #bounds)*> __tooldef::Function<__S> for #handle {
            #allow
            fn register(__tool: &mut __tooldef::Builder, __registry: &mut __tooldef::Registry<__S>) {
                #register
            }
        }
    }
}

/// The bounds that the tool puts on the session's state.
fn provides(tool: &Tool) -> impl Iterator<Item = TokenStream> {
    tool.parameters
        .iter()
        .filter(|parameter| parameter.is(Injected::State))
        .map(|parameter| types::injected(&parameter.ty, tool))
        .map(|ty| quote!(__tooldef::Provides<#ty>))
}

/// Lints that the call in a shim would draw. Each is allowed only where it must be, since a crate
/// may forbid it.
fn allowances(tools: &[Tool]) -> TokenStream {
    let mut allow = TokenStream::new();
    if tools.iter().any(|tool| tool.deprecated) {
        allow.extend(quote!(#[allow(deprecated)]));
    }
    if tools.iter().any(Tool::never_returns) {
        allow.extend(quote!(#[allow(unreachable_code)]));
    }
    allow
}

/// A span whose errors point at the user's token, but which lints still know to be generated.
fn at(span: Span) -> Span {
    Span::call_site().located_at(span)
}

/// The spans, as by [`at`], of the first and last token. Code that starts with one and ends with
/// the other underlines all of `syntax`.
fn ends(syntax: impl ToTokens) -> (Span, Span) {
    let tokens = syntax.into_token_stream();
    let mut spans = tokens.into_iter().map(|token| at(token.span()));
    let first = spans.next().unwrap_or_else(Span::call_site);
    (first, spans.last().unwrap_or(first))
}

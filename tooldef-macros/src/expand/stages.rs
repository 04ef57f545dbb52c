//! The code that runs before a tool's body: its plan, and the amounts that it spends.
//!
//! Each expression becomes a function with the tool's own parameters, so it sees them, `self` and `?`
//! just as the body's first line would.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::FnArg;
use syn::ext::IdentExt;

use super::shim::{self, Callee, Owner};
use super::{ends, types};
use crate::model::{Injected, Tool};

/// The functions, to stand beside the tool's own.
pub fn functions(tool: &Tool) -> TokenStream {
    let mut code = TokenStream::new();
    if let (Some(plan), Some(parameter)) = (&tool.plan, tool.injected(Injected::Plan)) {
        let name = plan_name(tool);
        let ty = types::injected(&parameter.ty, tool);
        let (first, _) = ends(plan);
        // The hint gives a bare `Ok(plan)` its error type.
        let keep = quote_spanned! {first=>
            let __plan: __tooldef::Planning<#ty, _> = #plan;
            let _ = __tooldef::Hint::<__tooldef::Planning<#ty>, _>::on(&__plan).typed();
            let __output = __tooldef::keep_plan::<#ty, _>(__slot, __plan);
            __tooldef::returned(&__output, __tooldef::Owned).finish(__output)
        };
        let asyncness = tool.signature.asyncness;
        let head = head(tool, Callee::Plan(&name));
        code.extend(quote!(#[allow(unused, clippy::all, clippy::pedantic)] #asyncness fn #name #head { #keep }));
    }
    for (at, (_, amount)) in tool.amounts().iter().enumerate() {
        let name = amount_name(tool, at);
        let head = head(tool, Callee::Amount(&name));
        code.extend(
            quote!(#[allow(unused, clippy::all, clippy::pedantic)] fn #name #head { #amount }),
        );
    }
    code
}

/// Statements that give `__tool` a shim for each of those functions.
pub fn register(tool: &Tool, owner: Owner) -> TokenStream {
    let mut code = TokenStream::new();
    if tool.plan.is_some() {
        let handler = handler(tool, owner, Callee::Plan(&plan_name(tool)));
        code.extend(quote!(__tool.plan = __tooldef::Some(#handler);));
    }
    for (at, (cap, _)) in tool.amounts().iter().enumerate() {
        let cap = cap.unraw().to_string();
        let handler = handler(tool, owner, Callee::Amount(&amount_name(tool, at)));
        code.extend(quote!(__tool.spends(#cap, #handler);));
    }
    code
}

fn handler(tool: &Tool, owner: Owner, callee: Callee<'_>) -> TokenStream {
    let shim = shim::of(tool, owner, callee);
    match owner {
        Owner::None => quote!(__tooldef::function_handler(#shim)),
        Owner::Block => quote!(__tooldef::method_handler(__this, #shim)),
    }
}

/// The part of the callee's signature that follows its name.
fn head(tool: &Tool, callee: Callee<'_>) -> TokenStream {
    let signature = &tool.signature;
    let receiver = signature.receiver().map(|receiver| quote!(#receiver,));
    let typed = signature
        .inputs
        .iter()
        .filter(|input| matches!(input, FnArg::Typed(_)));
    let inputs = typed
        .zip(&tool.parameters)
        .filter(|(_, parameter)| callee.takes(parameter))
        .map(|(input, _)| input);
    let (slot, output) = match callee {
        Callee::Plan(_) => (quote!(__slot: &__tooldef::PlanSlot), quote!(Outcome)),
        _ => (quote!(), quote!(u64)),
    };
    let (generics, _, bounds) = signature.generics.split_for_impl();
    quote!(#generics (#receiver #(#inputs,)* #slot) -> __tooldef::#output #bounds)
}

fn plan_name(tool: &Tool) -> Ident {
    format_ident!("__plan_of_{}", tool.signature.ident.unraw())
}

fn amount_name(tool: &Tool, at: usize) -> Ident {
    format_ident!("__amount_{at}_of_{}", tool.signature.ident.unraw())
}

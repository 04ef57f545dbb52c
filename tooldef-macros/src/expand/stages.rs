//! The code that runs before a tool's body: its plan, and the amounts that it spends.
//!
//! Each expression becomes a function with the tool's own parameters, so it sees them, `self` and `?`
//! just as the body's first line would.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{Expr, FnArg};

use super::shim::{self, Callee, Owner};
use super::{ends, types};
use crate::check;
use crate::model::{Injected, Tool, value};

/// The functions, to stand beside the tool's own.
pub fn functions(tool: &Tool) -> TokenStream {
    let mut code = TokenStream::new();
    if !check::is_callable(tool) {
        return code;
    }
    let parameter = tool
        .parameters
        .iter()
        .find(|parameter| parameter.is(Injected::Plan));
    if let (Some(plan), Some(parameter)) = (&tool.plan, parameter) {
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
        let slot = quote!(__slot: &__tooldef::PlanSlot);
        let head = head(
            tool,
            Callee::Plan(&name),
            Some(slot),
            &quote!(__tooldef::Outcome),
        );
        code.extend(quote!(#[allow(unused, clippy::all, clippy::pedantic)] #asyncness fn #name #head { #keep }));
    }
    for (name, _, amount) in amounts(tool) {
        let head = head(tool, Callee::Amount(&name), None, &quote!(__tooldef::u64));
        code.extend(
            quote!(#[allow(unused, clippy::all, clippy::pedantic)] fn #name #head { #amount }),
        );
    }
    code
}

/// Statements that give `__tool` a shim for each of those functions.
pub fn register(tool: &Tool, owner: Owner) -> TokenStream {
    let handler = |callee| {
        let shim = shim::of(tool, owner, callee);
        match owner {
            Owner::None => quote!(__tooldef::function_handler(#shim)),
            Owner::Block => quote!(__tooldef::method_handler(__this, #shim)),
        }
    };
    let mut code = TokenStream::new();
    let name = plan_name(tool);
    if tool.plan.is_some() {
        let handler = handler(Callee::Plan(&name));
        code.extend(quote!(__tool.plan = __tooldef::Some(#handler);));
    }
    let amounts = amounts(tool);
    for (name, cap, _) in &amounts {
        let handler = handler(Callee::Amount(name));
        code.extend(quote!(__tool.spends(#cap, #handler);));
    }
    code
}

/// All of a signature that follows its name.
fn head(
    tool: &Tool,
    callee: Callee<'_>,
    last: Option<TokenStream>,
    output: &TokenStream,
) -> TokenStream {
    let signature = &tool.signature;
    let receiver = signature.receiver().map(|receiver| quote!(#receiver,));
    let typed = signature
        .inputs
        .iter()
        .filter(|input| matches!(input, FnArg::Typed(_)));
    let mut inputs = Vec::new();
    for (input, parameter) in typed.zip(&tool.parameters) {
        if callee.takes(parameter) {
            inputs.push(input);
        }
    }
    let (generics, _, bounds) = signature.generics.split_for_impl();
    quote!(#generics (#receiver #(#inputs,)* #last) -> #output #bounds)
}

fn plan_name(tool: &Tool) -> Ident {
    format_ident!("__plan_of_{}", tool.signature.ident.unraw())
}

/// For each amount: the name of its function, that of its cap, and its expression.
fn amounts(tool: &Tool) -> Vec<(Ident, String, &Expr)> {
    let mut amounts = Vec::new();
    for (at, (cap, amount)) in value(&tool.options.spends)
        .into_iter()
        .flatten()
        .enumerate()
    {
        let name = format_ident!("__amount_{at}_of_{}", tool.signature.ident.unraw());
        amounts.push((name, cap.unraw().to_string(), amount));
    }
    amounts
}

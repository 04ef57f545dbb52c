//! The closure that decodes the arguments, calls the function and encodes its result.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ReturnType;

use super::{at, ends, types};
use crate::model::{Injected, Parameter, Role, Tool};

/// Where a tool's function is.
#[derive(Clone, Copy)]
pub enum Owner {
    None,
    Block,
}

/// The function that a shim calls.
#[derive(Clone, Copy)]
pub enum Callee<'a> {
    Body,
    /// One that [`stages`](super::stages) writes, of this name.
    Plan(&'a Ident),
    Amount(&'a Ident),
}

impl Callee<'_> {
    pub fn takes(self, parameter: &Parameter) -> bool {
        let Role::Injected(injected, _) = parameter.role else {
            return true;
        };
        match self {
            Self::Body => true,
            Self::Plan(_) => injected != Injected::Plan,
            Self::Amount(_) => matches!(injected, Injected::State | Injected::Plan),
        }
    }
}

pub fn of(tool: &Tool, owner: Owner, callee: Callee<'_>) -> TokenStream {
    let signature = &tool.signature;
    let (name, is_async) = match callee {
        Callee::Body => (&signature.ident, tool.is_async()),
        Callee::Plan(name) => (name, tool.is_async()),
        Callee::Amount(name) => (name, false),
    };
    let (head, path) = match owner {
        Owner::None => (quote!(|__call|), quote!(#name)),
        Owner::Block => (quote!(|__this, __call|), quote!(Self::#name)),
    };
    let (clone, receiver) = match signature.receiver() {
        // The future outlives the shim, so it needs an `Arc` of its own.
        Some(_) if is_async => (
            quote!(let __this = __tooldef::Clone::clone(__this);),
            quote!(&__this,),
        ),
        Some(_) => (quote!(), quote!(__this,)),
        None => (quote!(), quote!()),
    };

    let mut locals = Vec::new();
    let mut fetched = Vec::new();
    let mut passed = Vec::new();
    for (at, parameter) in tool.parameters.iter().enumerate() {
        if callee.takes(parameter) {
            let local = format_ident!("__{at}");
            let (fetch, pass) = fetch_and_pass(parameter, &local, tool);
            let mutability = parameter.is(Injected::Transaction).then(|| quote!(mut));
            locals.push(quote!(#mutability #local));
            fetched.push(fetch);
            passed.push(pass);
        }
    }
    if let Callee::Plan(_) = callee {
        locals.push(quote!(__slot));
        fetched.push(quote!(__call.plan_slot()));
        passed.push(quote!(__slot));
    }
    let awaited = is_async.then(|| quote!(.await));
    let call = quote!(#path(#receiver #(#passed),*) #awaited);
    let outcome = match callee {
        Callee::Body => finish(&call, tool),
        Callee::Plan(_) | Callee::Amount(_) => call,
    };
    let start = if is_async {
        // A future that is not `Send` is reported here.
        let name = at(signature.ident.span());
        quote_spanned!(name=> __tooldef::running(async move { #outcome }))
    } else if let Callee::Amount(_) = callee {
        quote!(__tooldef::Started::Amount(#outcome))
    } else {
        quote!(__tooldef::Started::Done({ #outcome }))
    };
    // All arguments are decoded before any is tested, so that the model hears of every fault.
    quote!(#head {
        #clone
        let (#(__tooldef::Some(#locals),)* true,) = (#(#fetched,)* __call.proceed(),) else {
            return __tooldef::Started::Stopped;
        };
        #start
    })
}

/// An `Option` of the parameter's value, and how to pass that value on from `local`.
fn fetch_and_pass(parameter: &Parameter, local: &Ident, tool: &Tool) -> (TokenStream, TokenStream) {
    let Role::Injected(injected, _) = parameter.role else {
        return (decode(parameter, tool), types::passed(&parameter.ty, local));
    };
    let ty = types::injected(&parameter.ty, tool);
    let fetched = match injected {
        Injected::State => quote!(__tooldef::state::<__S, #ty>(__call)),
        Injected::Context => quote!(<#ty as __tooldef::ContextParameter>::of(__call)),
        Injected::Key => quote!(<#ty as __tooldef::KeyParameter>::of(__call)),
        Injected::Plan => quote!(__call.plan::<#ty>()),
        Injected::Transaction => {
            return (quote!(__call.transaction::<#ty>()), quote!(&mut *#local));
        }
    };
    (fetched, quote!(#local))
}

fn decode(parameter: &Parameter, tool: &Tool) -> TokenStream {
    let ty = types::decoded(&parameter.ty, tool);
    let argument = quote!(<#ty as __tooldef::Argument>);
    if parameter.is_flattened() {
        let others = tool.parameters.iter().filter(|other| !other.is_flattened());
        let names = others.filter_map(Parameter::name).map(|name| name.text);
        return quote!(#argument::decode_flattened(__call, &[#(#names),*]));
    }
    let name = parameter.name().map(|name| name.text).unwrap_or_default();
    quote!(#argument::decode(__call, #name))
}

/// Makes an outcome of what `call` returns. An unfit result or error is reported on its type.
fn finish(call: &TokenStream, tool: &Tool) -> TokenStream {
    if tool.never_returns() {
        return call.clone();
    }
    let ((first, last), ownership) = match &tool.signature.output {
        ReturnType::Type(_, ty) if types::borrows(ty) => (ends(ty), quote!(Borrowing)),
        ReturnType::Type(_, ty) => (ends(ty), quote!(Owned)),
        ReturnType::Default => (ends(&tool.signature.ident), quote!(Owned)),
    };
    let probe = quote_spanned!(first=> __tooldef::returned(&__output, __tooldef::#ownership));
    // The tuple only stretches the argument's span from the type's first token to its last.
    let field = quote_spanned!(last=> 0);
    let finish = quote_spanned!(first=> #probe.finish((__output,).#field));
    quote! {
        let __output = #call;
        #finish
    }
}

//! The closure that decodes the arguments, calls the function and encodes its result.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::{ReturnType, Type};

use super::types::{self, Passed};
use super::{at, ends};
use crate::model::{Injected, Parameter, Role, Tool};

pub fn function(tool: &Tool) -> TokenStream {
    let name = &tool.signature.ident;
    let body = body(tool, &quote!(#name), None);
    quote!(|__call| { #body })
}

pub fn method(tool: &Tool) -> TokenStream {
    let name = &tool.signature.ident;
    let callee = quote!(Self::#name);
    let signature = &tool.signature;
    if signature.receiver().is_none() {
        let body = body(tool, &callee, None);
        quote!(|_, __call| { #body })
    } else if signature.asyncness.is_none() {
        let body = body(tool, &callee, Some(quote!(__this,)));
        quote!(|__this, __call| { #body })
    } else {
        let body = body(tool, &callee, Some(quote!(&__this,)));
        quote!(|__this, __call| {
            let __this = __tooldef::Clone::clone(__this);
            #body
        })
    }
}

fn body(tool: &Tool, callee: &TokenStream, receiver: Option<TokenStream>) -> TokenStream {
    let locals: Vec<_> = (0..tool.parameters.len())
        .map(|at| format_ident!("__{at}"))
        .collect();
    let (fetched, passed): (Vec<_>, Vec<_>) = std::iter::zip(&tool.parameters, &locals)
        .map(|(parameter, local)| fetch_and_pass(parameter, local, tool))
        .unzip();
    let call = quote!(#callee(#receiver #(#passed),*));
    let start = if tool.signature.asyncness.is_some() {
        let finish = finish(&quote!(#call.await), tool);
        // A future that is not `Send` is reported here.
        let name = at(tool.signature.ident.span());
        quote_spanned!(name=> __tooldef::running(async move { #finish }))
    } else {
        let finish = finish(&call, tool);
        quote!(__tooldef::Started::Done({ #finish }))
    };
    // One tuple, so that every argument is decoded, and every fault recorded, before any is tested.
    quote! {
        let (#(__tooldef::Some(#locals),)* true,) = (#(#fetched,)* __call.proceed(),) else {
            return __tooldef::Started::Stopped;
        };
        #start
    }
}

/// An `Option` of the parameter's value, and how to pass that value on from `local`.
fn fetch_and_pass(parameter: &Parameter, local: &Ident, tool: &Tool) -> (TokenStream, TokenStream) {
    let Role::Injected(injected, _) = parameter.role else {
        let (ty, passed) = types::decoded(&parameter.ty, tool);
        let passed = match passed {
            Passed::AsItIs => quote!(#local),
            Passed::Slice => quote!(&#local),
            Passed::OptionalSlice => quote!(#local.as_deref()),
        };
        return (decode(parameter, &ty, tool), passed);
    };
    let ty = types::injected(&parameter.ty, tool);
    let fetched = match injected {
        Injected::State => quote!(__tooldef::state::<__S, #ty>(__call)),
        Injected::Context => quote!(<#ty as __tooldef::ContextParameter>::of(__call)),
        Injected::Key => quote!(<#ty as __tooldef::KeyParameter>::of(__call)),
    };
    (fetched, quote!(#local))
}

fn decode(parameter: &Parameter, ty: &Type, tool: &Tool) -> TokenStream {
    let argument = quote!(<#ty as __tooldef::Argument>);
    if parameter.is_flattened() {
        let others = tool.parameters.iter().filter(|it| !it.is_flattened());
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
    // `identity` only stretches the argument's span from the type's first token to its last.
    let output = quote_spanned!(last=> (__output));
    let finish = quote_spanned!(first=> #probe.finish(__tooldef::identity #output));
    quote! {
        let __output = #call;
        #finish
    }
}

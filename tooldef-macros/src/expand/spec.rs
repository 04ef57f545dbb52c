//! A tool's metadata: its names, schemas and options.

use std::time::Duration;

use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, quote};
use syn::{Expr, ReturnType};

use super::{argument, example, types};
use crate::model::{Injected, Parameter, Slot, Tool, given, key, value};
use crate::syntax::is_opaque;

/// Statements that describe the tool in the builder `__tool`.
///
/// The compiler makes a constant of the table, and each other statement changes `__tool` in place.
/// Values that are built and moved would need code to drop them, in every tool and at every rebuild.
pub fn of(tool: &Tool) -> TokenStream {
    let name = tool.name_text();
    let title = optional(value(&tool.options.title));
    let description = description(&tool.options.description, &tool.docs);
    let mut rows = Vec::new();
    let mut argument_options = Vec::new();
    for (index, (parameter, argument)) in tool.arguments().enumerate() {
        let ty = types::decoded(&parameter.ty, tool);
        rows.push(argument::row(parameter, argument, &ty));
        argument_options.push(argument::options(index, argument, &ty));
    }
    let examples = example::all(tool);
    let output = output(tool);
    let options = options(tool);
    quote! {
        __tool.start(
            &__tooldef::Spec {
                name: #name,
                title: #title,
                description: #description,
                arguments: &[#(#rows),*],
            },
            #output,
        );
        #(#argument_options)*
        #(__tool.examples.push(#examples);)*
        #(__tool.options.#options;)*
    }
}

/// A constant `&str`: the option if it is given, or else the doc comment, which may be empty.
pub fn description(option: &Slot<Expr>, docs: &[Expr]) -> TokenStream {
    match (value(option), docs) {
        (Some(text), _) | (None, [text]) => text.to_token_stream(),
        (None, [first, rest @ ..]) => quote!(::core::concat!(#first #(, "\n", #rest)*)),
        (None, []) => quote!(""),
    }
}

pub fn optional(value: Option<impl ToTokens>) -> TokenStream {
    match value {
        Some(value) => quote!(__tooldef::Some(#value)),
        None => quote!(__tooldef::None),
    }
}

fn output(tool: &Tool) -> TokenStream {
    let ty = match &tool.signature.output {
        ReturnType::Default => quote!(()),
        ReturnType::Type(_, ty) if is_opaque(ty) || tool.never_returns() => {
            return quote!(__tooldef::None);
        }
        ReturnType::Type(_, ty) => types::inferred(ty, tool).into_token_stream(),
    };
    quote!(__tooldef::Returns::<#ty>::PROBE.schema())
}

/// An assignment to each field of the runtime's `Options` that differs from its default.
fn options(tool: &Tool) -> impl Iterator<Item = TokenStream> {
    let options = &tool.options;
    let fields = [
        flag(&options.read_only),
        flag(&options.idempotent),
        flag(&options.destructive),
        flag(&options.approval),
        flag(&options.retry_on_timeout),
        flag(&options.key_per_actor),
        flag(&options.deferred),
        value(&options.tags).map(|tags| quote!(tags = __tooldef::strings(&[#(#tags),*]))),
        time(&options.timeout),
        time(&options.backoff),
        time(&options.resend_within),
        transaction(tool),
        count(&options.retries),
        count(&options.concurrency),
        execution(tool).map(|variant| quote!(execution = __tooldef::Execution::#variant)),
        key_source(tool).map(|source| quote!(key = #source)),
        tool.borrows(Injected::Key)
            .map(|_| quote!(forwards_key = true)),
        tool.borrows(Injected::Context)
            .map(|_| quote!(uses_context = true)),
    ];
    fields.into_iter().flatten()
}

// The runtime's field has the option's name. It keeps the user's span, so an editor can show it.

fn flag(option: &Slot<()>) -> Option<TokenStream> {
    key(option).map(|field| quote!(#field = true))
}

fn time(option: &Slot<Duration>) -> Option<TokenStream> {
    let (field, time) = given(option)?;
    let nanos = Literal::u128_unsuffixed(time.as_nanos());
    Some(quote!(#field = __tooldef::Some(__tooldef::Duration::from_nanos(#nanos))))
}

fn count(option: &Slot<u32>) -> Option<TokenStream> {
    let (field, count) = given(option)?;
    let count = Literal::u32_unsuffixed(*count);
    Some(quote!(#field = __tooldef::Some(#count)))
}

fn execution(tool: &Tool) -> Option<TokenStream> {
    match (tool.signature.asyncness, &tool.options.inline) {
        (Some(_), _) => None,
        (None, Some(_)) => Some(quote!(Inline)),
        (None, None) => Some(quote!(Blocking)),
    }
}

fn transaction(tool: &Tool) -> Option<TokenStream> {
    let ty = types::injected(&tool.injected(Injected::Transaction)?.ty, tool);
    Some(quote!(transaction = __tooldef::Some(__tooldef::TransactionType::of::<#ty>())))
}

fn key_source(tool: &Tool) -> Option<TokenStream> {
    let Some(template) = tool.template() else {
        let is_keyed =
            tool.options.idempotency_key.is_some() || tool.borrows(Injected::Key).is_some();
        return is_keyed.then(|| quote!(__tooldef::KeySource::Bare));
    };
    // The runtime knows an argument by the name that the model uses.
    let mut text = String::new();
    for (at, before) in template.texts.iter().enumerate() {
        text.push_str(before);
        if let Some(written) = template.arguments.get(at) {
            let name = match tool.parameter(written).and_then(Parameter::name) {
                Some(name) => name.text,
                None => written.trim_start_matches("r#").to_owned(),
            };
            text.push_str(&format!("{{{name}}}"));
        }
    }
    Some(quote!(__tooldef::KeySource::named(#text)))
}

//! A tool's metadata: its names, schemas and options.

use std::time::Duration;

use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, quote};
use syn::{Expr, Ident, ReturnType};

use super::{argument, example, types};
use crate::model::{Injected, Parameter, Slot, Tool, key, value};
use crate::syntax::is_opaque;

/// Statements that leave all of the tool but its code in `__tool`.
///
/// The compiler makes a constant of the table, and each other statement changes `__tool` in place.
/// Values that are built and moved would need code to drop them, in every tool and at every rebuild.
pub fn of(tool: &Tool) -> TokenStream {
    let name = tool.name().map(|name| name.text).unwrap_or_default();
    let title = optional(value(&tool.options.title));
    let description =
        description(&tool.options.description, &tool.docs).unwrap_or_else(|| quote!(""));
    let rows = tool
        .arguments()
        .map(|(parameter, options)| argument::row(parameter, options, tool));
    let argument_options = tool
        .arguments()
        .enumerate()
        .map(|(index, (parameter, options))| argument::options(index, parameter, options, tool));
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

/// A constant `&str`: the option if it is given, or else the doc comment.
pub fn description(option: &Slot<Expr>, docs: &[Expr]) -> Option<TokenStream> {
    match (value(option), docs) {
        (Some(text), _) | (None, [text]) => Some(text.to_token_stream()),
        (None, [first, rest @ ..]) => Some(quote!(::core::concat!(#first #(, "\n", #rest)*))),
        (None, []) => None,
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
    let flag = |option: &Slot<()>| key(option).map(|key| field(key, quote!(true)));
    let time = |option: &Slot<Duration>| {
        let nanos = Literal::u128_unsuffixed(value(option)?.as_nanos());
        Some(field(
            key(option)?,
            quote!(__tooldef::Some(__tooldef::Duration::from_nanos(#nanos))),
        ))
    };
    let count = |option: &Slot<u32>| {
        let count = Literal::u32_unsuffixed(*value(option)?);
        Some(field(key(option)?, quote!(__tooldef::Some(#count))))
    };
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

/// The runtime's field has the option's name. It keeps the user's span, so an editor can show it.
fn field(option: &Ident, value: TokenStream) -> TokenStream {
    quote!(#option = #value)
}

fn execution(tool: &Tool) -> Option<TokenStream> {
    match (tool.signature.asyncness, &tool.options.inline) {
        (Some(_), _) => None,
        (None, Some(_)) => Some(quote!(Inline)),
        (None, None) => Some(quote!(Blocking)),
    }
}

fn transaction(tool: &Tool) -> Option<TokenStream> {
    let parameter = tool
        .parameters
        .iter()
        .find(|parameter| parameter.is(Injected::Transaction))?;
    let ty = types::injected(&parameter.ty, tool);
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
            let renamed = tool.parameter_named(written).and_then(Parameter::name);
            let field = written.trim_start_matches("r#");
            text.push_str(&format!(
                "{{{}}}",
                renamed.as_ref().map_or(field, |name| &name.text)
            ));
        }
    }
    Some(quote!(__tooldef::KeySource::named(#text)))
}

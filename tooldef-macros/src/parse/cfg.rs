//! Has the compiler settle `cfg` and `cfg_attr` on methods and parameters, which reach a macro
//! unevaluated.
//!
//! The item is written twice, once for each answer to its first condition, and each copy goes under
//! that `cfg` and `#[tool]` again. Only the live copy is expanded, so each condition costs one more
//! pass, and no other code in this crate has to think about `cfg`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::{Attribute, FnArg, Meta, Token, parse_quote};

use super::source::{Function, Source};
use super::{entry, is_marker, library, options};
use crate::errors::Errors;
use crate::syntax::has_word;

/// The two copies, or `None` if no condition is left.
pub fn split(source: &mut Source, options: &TokenStream) -> Option<TokenStream> {
    let condition = functions(source).into_iter().find_map(first_condition)?;
    let library = library(&options::of_tool(options.clone(), &mut Errors::default()));
    let [on, off] = [true, false].map(|holds| {
        let mut source = source.clone();
        for function in functions(&mut source) {
            settle_function(function, &condition.to_string(), holds);
        }
        source
    });
    Some(quote! {
        #[cfg(#condition)] #[#library::tool(#options)] #on
        #[cfg(not(#condition))] #[#library::tool(#options)] #off
    })
}

/// Whether a `cfg` has been settled against this method.
pub fn is_disabled(attrs: &[Attribute]) -> bool {
    let mut conditions = attrs.iter().filter_map(Conditional::read);
    conditions.any(|cfg| cfg.then.is_none() && cfg.condition.to_string() == "false")
}

/// The functions that are tools, or may turn out to be.
fn functions(source: &mut Source) -> Vec<&mut Function> {
    match source {
        Source::Function(function) => vec![function],
        Source::Impl(block) => block
            .functions()
            .filter(|function| function.attrs.iter().any(may_mark) && !is_disabled(&function.attrs))
            .collect(),
    }
}

/// Whether `attr` is `#[tool]`, or a `cfg_attr` that may become it.
fn may_mark(attr: &Attribute) -> bool {
    is_marker(attr) || attr.path().is_ident("cfg_attr") && has_word(attr, "tool")
}

fn first_condition(function: &mut Function) -> Option<TokenStream> {
    let inputs = function.signature.inputs.iter_mut();
    let of_parameters = inputs.flat_map(|input| &*attrs_of(input));
    let mut attrs = function.attrs.iter().chain(of_parameters);
    Some(attrs.find_map(Conditional::read)?.condition)
}

fn settle_function(function: &mut Function, condition: &str, holds: bool) {
    if !settle(&mut function.attrs, condition, holds) {
        // Keep the method, or a block whose tools are all compiled out would be reported as empty.
        function.attrs.insert(0, parse_quote!(#[cfg(false)]));
    }
    let inputs = &mut function.signature.inputs;
    inputs.retain(|input| settle(attrs_of(input), condition, holds));
}

/// Applies the answer to `attrs`, and returns whether what they are on remains.
fn settle(attrs: &mut Vec<Attribute>, condition: &str, holds: bool) -> bool {
    let mut remains = true;
    for attr in std::mem::take(attrs) {
        match Conditional::read(&attr) {
            Some(cfg) if cfg.condition.to_string() == condition => match cfg.then {
                None => remains &= holds,
                Some(metas) if holds => attrs.extend(metas.into_iter().map(|meta| Attribute {
                    meta,
                    ..attr.clone()
                })),
                Some(_) => {}
            },
            _ => attrs.push(attr),
        }
    }
    remains
}

fn attrs_of(input: &mut FnArg) -> &mut Vec<Attribute> {
    match input {
        FnArg::Receiver(receiver) => &mut receiver.attrs,
        FnArg::Typed(typed) => &mut typed.attrs,
    }
}

struct Conditional {
    condition: TokenStream,
    /// The attributes of a `cfg_attr`; `None` for a `cfg`.
    then: Option<Punctuated<Meta, Token![,]>>,
}

impl Conditional {
    /// `None` for any other attribute, and for a malformed one, which the compiler reports.
    fn read(attr: &Attribute) -> Option<Self> {
        let has_attributes = attr.path().is_ident("cfg_attr");
        if !has_attributes && !attr.path().is_ident("cfg") {
            return None;
        }
        let cfg = attr.parse_args_with(|input: ParseStream| {
            let condition = entry::until_comma(input)?;
            let then = has_attributes
                .then(|| Punctuated::parse_terminated(input))
                .transpose()?;
            Ok(Self { condition, then })
        });
        cfg.ok().filter(|cfg| !cfg.condition.is_empty())
    }
}

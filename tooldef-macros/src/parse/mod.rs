//! Reads tokens into the model. It reports what cannot be read, and leaves the rules to `check`.

mod cfg;
mod docs;
mod entry;
mod list;
mod options;
mod parameter;
mod rmcp;
mod source;

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::{Attribute, FnArg, Meta, Path, parse_quote};

pub use self::list::list;
use self::source::{Function, Impl, Source};
use crate::errors::Errors;
use crate::model::{Block, Item, ItemKind, Options, Tool, key, value};
use crate::syntax::{ends_in, find_word};

/// Returns the item as it was written, less the helper attributes, and its model. There is no model
/// if nothing is left to check or expand.
pub fn item(
    options: TokenStream,
    tokens: TokenStream,
    errors: &mut Errors,
) -> (TokenStream, Option<Item>) {
    let Some(mut source) = errors.keep(Source::read(tokens.clone())) else {
        return (tokens, None);
    };
    if let Some(alternatives) = cfg::split(&mut source, &options) {
        return (alternatives, None);
    }
    let (library, kind) = match &mut source {
        Source::Function(function) => {
            let options = options::of_tool(options, errors);
            (library(&options), free_function(function, options, errors))
        }
        Source::Impl(block) => {
            let options = options::of_block(options, errors);
            (library(&options), Some(impl_block(block, options, errors)))
        }
    };
    let item = kind.map(|kind| Item { library, kind });
    (source.into_token_stream(), item)
}

fn library(options: &Options) -> Path {
    value(&options.library)
        .cloned()
        .unwrap_or_else(|| parse_quote!(::tooldef))
}

/// `None` if the function turns out to be in an impl block, where nothing can be put beside it.
fn free_function(
    function: &mut Function,
    options: Options,
    errors: &mut Errors,
) -> Option<ItemKind> {
    let tool = tool(function, options, errors);
    let sign = match tool.signature.receiver() {
        Some(receiver) => receiver.to_token_stream(),
        None => find_word(&tool.signature, &|word| word == "Self").into_token_stream(),
    };
    if !sign.is_empty() {
        errors.at(
            sign,
            "this tool is in an impl block; put `#[tool]` on the block too",
        );
        return None;
    }
    Some(ItemKind::Function(function.vis.clone(), Box::new(tool)))
}

fn impl_block(block: &mut Impl, options: Options, errors: &mut Errors) -> ItemKind {
    let mut tools = Vec::new();
    let mut meant_for_tools = !block.is_complete;
    for function in block.functions() {
        let markers = take_attributes(function, is_marker);
        if cfg::is_disabled(&function.attrs) {
            meant_for_tools = true;
        } else if let Some(options) = options_of_method(&markers, errors) {
            tools.push(tool(function, options, errors));
        } else if parameter::has_helpers(&function.signature) {
            let name = &function.signature.ident;
            errors.at(
                name,
                format!("`{name}` has a tool's parameters but is not a tool; put `#[tool]` on it"),
            );
            parameter::take_all(&mut function.signature, &mut Errors::default());
            meant_for_tools = true;
        }
    }
    let header = &block.header;
    if let Some((name, _)) = &header.trait_ {
        errors.at(
            name,
            "`#[tool]` cannot go on a trait's impl; move the tools to a plain `impl` block, and \
             call the trait from there",
        );
        tools.clear();
    } else if tools.is_empty() && !meant_for_tools {
        errors.at(
            &header.self_ty,
            "this impl block has no tools; put `#[tool]` on each method that the model may call",
        );
    }
    ItemKind::Block(Box::new(Block {
        generics: header.generics.clone(),
        self_ty: (*header.self_ty).clone(),
        group: options.group,
        tools,
    }))
}

/// Whether `attr` is `#[tool]`, by whatever path.
fn is_marker(attr: &Attribute) -> bool {
    ends_in(attr.path(), "tool")
}

/// Whether `attr` is `#[tool]` or `#[tooldef::tool]`. Another crate's `tool` may share a function.
fn is_our_marker(attr: &Attribute) -> bool {
    let mut names = attr.path().segments.iter().map(|segment| &segment.ident);
    is_marker(attr) && names.all(|name| name == "tool" || name == "tooldef")
}

fn take_attributes(function: &mut Function, wanted: fn(&Attribute) -> bool) -> Vec<Attribute> {
    function.attrs.extract_if(.., |attr| wanted(attr)).collect()
}

/// `None` if the method is not a tool.
fn options_of_method(markers: &[Attribute], errors: &mut Errors) -> Option<Options> {
    let (marker, repeats) = markers.split_first()?;
    report_repeats(repeats, errors);
    let mut tokens = TokenStream::new();
    if !matches!(marker.meta, Meta::Path(_))
        && let Some(list) = errors.keep(marker.meta.require_list())
    {
        tokens = list.tokens.clone();
    }
    let options = options::of_tool(tokens, errors);
    if let Some(key) = key(&options.library) {
        errors.at(
            key,
            "`crate` applies to the whole impl block; move it to the block's `#[tool]`",
        );
    }
    Some(options)
}

fn report_repeats(markers: &[Attribute], errors: &mut Errors) {
    for marker in markers {
        errors.at(
            marker,
            "`#[tool]` is given twice; put all the options in one",
        );
    }
}

fn tool(function: &mut Function, options: Options, errors: &mut Errors) -> Tool {
    let repeats = take_attributes(function, is_our_marker);
    report_repeats(&repeats, errors);
    let (parameters, plan) = parameter::take_all(&mut function.signature, errors);
    let mut paths = function.attrs.iter().map(Attribute::path);
    let tool = Tool {
        signature: function.signature.clone(),
        docs: docs::of(&function.attrs),
        deprecated: paths.any(|path| path.is_ident("deprecated")),
        options,
        parameters,
        plan,
    };
    // The compiler would warn of a parameter that only the key, the plan or an amount uses.
    for input in &mut function.signature.inputs {
        if let FnArg::Typed(typed) = input
            && find_word(&typed.pat, &|name| tool.uses_outside_body(name)).is_some()
        {
            typed.attrs.push(parse_quote!(#[allow(unused_variables)]));
        }
    }
    tool
}

//! The `#[tool]` attribute of tooldef, and the macro behind `tools![...]`. Both are documented in
//! the `tooldef` crate, which is the one to depend on.
//!
//! An item passes through three stages:
//!
//! 1. `parse` reads it into the `model`, and takes the helper attributes off.
//! 2. `check` applies the rules, a small function each.
//! 3. `expand` writes the item back, with the code that registers and calls it.
//!
//! No stage stops at a mistake. Each adds to one list of errors and hands on whatever is sound, so
//! that mistakes are reported together and code that uses a broken tool still compiles. Whatever
//! depends on a type is left to traits in the runtime's `__private` module.

mod check;
mod duration;
mod errors;
mod expand;
mod model;
mod parse;
mod syntax;
#[cfg(test)]
mod tests;

use proc_macro2::TokenStream;

use crate::errors::Errors;

// The reference is on the re-export in `tooldef`, and rustdoc would append any docs here to it.
#[allow(missing_docs)]
#[proc_macro_attribute]
pub fn tool(
    options: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    attribute(options.into(), item.into()).into()
}

/// Called by `tooldef::tools!`, which puts `$crate;` before the list.
#[doc(hidden)]
#[proc_macro]
pub fn tools(tokens: proc_macro::TokenStream) -> proc_macro::TokenStream {
    list(tokens.into()).into()
}

fn attribute(options: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let (mut output, item) = parse::item(options, item, &mut errors);
    if let Some(item) = item {
        check::item(&item, &mut errors);
        output.extend(expand::item(&item));
    }
    output.extend(errors.into_tokens());
    output
}

fn list(tokens: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let list = parse::list(tokens, &mut errors);
    expand::list(&list, errors)
}

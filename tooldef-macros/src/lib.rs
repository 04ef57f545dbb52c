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
use crate::parse::Parsed;

// Docs here would be appended to the reference, which stands on the re-export.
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
    let mut output = match parse::item(options, item, &mut errors) {
        Parsed::Item(item) => {
            check::item(&item, &mut errors);
            expand::item(&item)
        }
        Parsed::Verbatim(tokens) => tokens,
    };
    output.extend(errors.into_tokens());
    output
}

fn list(tokens: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let list = parse::list(tokens, &mut errors);
    expand::list(&list, errors)
}

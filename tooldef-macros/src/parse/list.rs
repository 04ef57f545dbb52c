//! Reads `tools![...]`.

use proc_macro2::TokenStream;
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Path, Token, parse_quote};

use super::entry::until_comma;
use crate::errors::Errors;
use crate::model::List;

pub fn list(tokens: TokenStream, errors: &mut Errors) -> List {
    let mut list = List {
        library: parse_quote!(::tooldef),
        tools: Vec::new(),
    };
    let read = |input: ParseStream| {
        list.library = input.parse()?;
        input.parse::<Token![;]>()?;
        while !input.is_empty() {
            let start = input.span();
            let written = until_comma(input)?;
            match tool.parse2(written.clone()) {
                Ok(tool) => list.tools.push(tool),
                Err(_) if written.is_empty() => {
                    errors.at(Token![,](start), "expected a tool before this comma")
                }
                Err(_) => errors.at(
                    written,
                    "`tools![...]` takes the paths of `#[tool]` functions, with commas between \
                     them; add anything else with `.with(...)`",
                ),
            }
        }
        Ok(())
    };
    let result = read.parse2(tokens);
    errors.keep(result);
    list
}

fn tool(input: ParseStream) -> syn::Result<(Vec<Attribute>, Path)> {
    Ok((input.call(Attribute::parse_outer)?, input.parse()?))
}

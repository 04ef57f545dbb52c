//! Reads `tools![...]`.

use proc_macro2::TokenStream;
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Path, Token, parse_quote};

use super::entry::until_comma;
use crate::errors::Errors;
use crate::model::List;

pub fn list(tokens: TokenStream, errors: &mut Errors) -> List {
    let list = Parser::parse2(|input: ParseStream| read(input, errors), tokens);
    errors.keep(list).unwrap_or_else(|| List {
        library: parse_quote!(::tooldef),
        tools: Vec::new(),
    })
}

fn read(input: ParseStream, errors: &mut Errors) -> syn::Result<List> {
    let library = input.parse()?;
    input.parse::<Token![;]>()?;
    let mut tools = Vec::new();
    while !input.is_empty() {
        let start = input.span();
        let written = until_comma(input)?;
        match tool.parse2(written.clone()) {
            Ok(tool) => tools.push(tool),
            Err(_) if written.is_empty() => {
                errors.at(Token![,](start), "expected a tool before this comma")
            }
            Err(_) => errors.at(
                written,
                "`tools![...]` takes the paths of `#[tool]` functions, with commas between them; \
                 add anything else with `.with(...)`",
            ),
        }
    }
    Ok(List { library, tools })
}

fn tool(input: ParseStream) -> syn::Result<(Vec<Attribute>, Path)> {
    Ok((input.call(Attribute::parse_outer)?, input.parse()?))
}

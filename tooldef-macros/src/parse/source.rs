//! The item as it was written.
//!
//! Bodies are never parsed. That is quicker, leaves their tokens untouched, and lets the editor
//! work on one that is half typed.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::{ToTokens, TokenStreamExt, quote};
use syn::parse::discouraged::Speculative;
use syn::parse::{Parse, ParseStream, Parser};
use syn::{Attribute, DeriveInput, Error, ImplItem, ItemImpl, Signature, Token, Visibility};

const MISPLACED: &str = "`#[tool]` goes on a function with a body, or on an impl block";

#[derive(Clone)]
pub enum Source {
    Function(Box<Function>),
    Impl(Box<Impl>),
}

#[derive(Clone)]
pub struct Function {
    pub attrs: Vec<Attribute>,
    pub vis: Visibility,
    pub signature: Signature,
    body: Group,
}

#[derive(Clone)]
pub struct Impl {
    /// The block without its members.
    pub header: ItemImpl,
    /// False if some of the members could not be read, which the compiler reports.
    pub is_complete: bool,
    members: Vec<Member>,
    braces: Group,
}

#[derive(Clone)]
enum Member {
    Function(Box<Function>),
    Other(TokenStream),
}

impl Source {
    pub fn read(tokens: TokenStream) -> syn::Result<Self> {
        if let Ok(function) = syn::parse2(tokens.clone()) {
            return Ok(Self::Function(function));
        }
        if let Some(block) = Impl::read(tokens.clone()) {
            return Ok(Self::Impl(Box::new(block)));
        }
        Err(match syn::parse2::<DeriveInput>(tokens.clone()) {
            Ok(data) => Error::new_spanned(data.ident, MISPLACED),
            Err(_) => Error::new_spanned(first_word.parse2(tokens)?, MISPLACED),
        })
    }
}

/// The keyword that says what an item is.
fn first_word(input: ParseStream) -> syn::Result<Option<TokenTree>> {
    input.call(Attribute::parse_outer)?;
    input.parse::<Visibility>()?;
    Ok(input.parse::<TokenStream>()?.into_iter().next())
}

impl Parse for Function {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        Ok(Self {
            attrs: input.call(Attribute::parse_outer)?,
            vis: input.parse()?,
            signature: input.parse()?,
            body: match input.parse()? {
                TokenTree::Group(body) => body,
                other => return Err(Error::new_spanned(other, MISPLACED)),
            },
        })
    }
}

impl Impl {
    fn read(tokens: TokenStream) -> Option<Self> {
        let mut header: Vec<_> = tokens.into_iter().collect();
        let TokenTree::Group(braces) = header.pop()? else {
            return None;
        };
        if braces.delimiter() == Delimiter::None {
            // An `$item` from `macro_rules!`.
            let inner = braces.stream();
            return Self::read(quote!(#(#header)* #inner));
        }
        let header = syn::parse2(quote!(#(#header)* {})).ok()?;
        let (members, is_complete) = members.parse2(braces.stream()).ok()?;
        Some(Self {
            header,
            is_complete,
            members,
            braces,
        })
    }

    pub fn functions(&mut self) -> impl Iterator<Item = &mut Function> {
        self.members.iter_mut().filter_map(|member| match member {
            Member::Function(function) => Some(&mut **function),
            Member::Other(_) => None,
        })
    }
}

fn members(input: ParseStream) -> syn::Result<(Vec<Member>, bool)> {
    let inner = input.call(Attribute::parse_inner)?;
    let mut members = vec![Member::Other(quote!(#(#inner)*))];
    let mut is_complete = true;
    while !input.is_empty() {
        members.push(if let Some(function) = attempt(input) {
            Member::Function(function)
        } else if let Some(item) = attempt::<ImplItem>(input) {
            Member::Other(item.into_token_stream())
        } else {
            is_complete = false;
            Member::Other(skip_member(input)?)
        });
    }
    Ok((members, is_complete))
}

fn attempt<T: Parse>(input: ParseStream) -> Option<T> {
    let ahead = input.fork();
    let parsed = ahead.parse().ok()?;
    input.advance_to(&ahead);
    Some(parsed)
}

/// Takes a half-typed member, up to its body or semicolon, or the attributes of the next one.
fn skip_member(input: ParseStream) -> syn::Result<TokenStream> {
    let mut attrs = input.call(Attribute::parse_outer).unwrap_or_default();
    attrs.retain(|attr| !super::is_marker(attr));
    let mut tokens = quote!(#(#attrs)*);
    while !input.is_empty() {
        let is_last = input.peek(syn::token::Brace) || input.peek(Token![;]);
        tokens.append(input.parse::<TokenTree>()?);
        if is_last || input.peek(Token![#]) {
            break;
        }
    }
    Ok(tokens)
}

impl ToTokens for Source {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        match self {
            Self::Function(function) => function.to_tokens(tokens),
            Self::Impl(block) => block.to_tokens(tokens),
        }
    }
}

impl ToTokens for Function {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.append_all(&self.attrs);
        self.vis.to_tokens(tokens);
        self.signature.to_tokens(tokens);
        self.body.to_tokens(tokens);
    }
}

impl ToTokens for Impl {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let members = self.members.iter().map(|member| match member {
            Member::Function(function) => function.to_token_stream(),
            Member::Other(tokens) => tokens.clone(),
        });
        let mut braces = Group::new(Delimiter::Brace, members.collect());
        braces.set_span(self.braces.span());
        let mut header: Vec<_> = self.header.to_token_stream().into_iter().collect();
        header.pop();
        tokens.extend(quote!(#(#header)* #braces));
    }
}

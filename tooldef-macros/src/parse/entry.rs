//! Reads a list of options, such as `read_only, timeout = "2s", range(min = 1)`, by a table.

use proc_macro2::{Group, TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::parse::discouraged::Speculative;
use syn::parse::{Parse, ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Error, Expr, Ident, Lit, Token};

use crate::errors::{Errors, nearest, quoted};
use crate::model::{Setting, Slot};
use crate::syntax::literal;

/// The options that a `T` is made of: the name of each, and how it is stored.
pub type Table<T> = [(&'static str, fn(&mut T, Entry))];

/// This option is read only so that its error can say what replaced it. No message offers it.
const WITHDRAWN: &str = "former_name";

/// One option, on its way to its slot.
pub struct Entry<'a> {
    pub key: Ident,
    pub form: Form,
    pub errors: &'a mut Errors,
}

/// What follows an option's name.
pub enum Form {
    Flag,
    Value(Expr),
    List(TokenStream),
    /// None of those.
    Malformed(TokenStream),
    /// The name was misspelt, which has been reported.
    Guessed,
}

impl Entry<'_> {
    /// Fills `slot` with what `read` makes of the option, unless it has been filled before.
    pub fn store<T>(mut self, slot: &mut Slot<T>, read: fn(&mut Self) -> syn::Result<T>) {
        let value = match (&self.form, &slot) {
            (Form::Guessed, Some(_)) => return,
            (Form::Guessed, None) => None,
            (_, Some(_)) => {
                let message = format!("`{}` is given twice; remove one", self.key);
                return self.errors.at(&self.key, message);
            }
            (_, None) => {
                let value = read(&mut self);
                self.errors.keep(value)
            }
        };
        *slot = Some(Setting {
            key: self.key,
            value,
        });
    }

    /// As [`store`](Self::store), for an option that may be given any number of times.
    pub fn append<T>(self, all: &mut Vec<Setting<T>>, read: fn(&mut Self) -> syn::Result<T>) {
        let mut slot = None;
        self.store(&mut slot, read);
        all.extend(slot);
    }

    /// An error that says what the option "takes", on its value if it has one.
    pub fn takes(&self, what: impl std::fmt::Display) -> Error {
        self.error(format!("`{}` takes {what}", self.key))
    }

    pub fn error(&self, message: String) -> Error {
        match &self.form {
            Form::Value(value) => Error::new_spanned(value, message),
            Form::List(rest) | Form::Malformed(rest) if !rest.is_empty() => {
                Error::new_spanned(rest, message)
            }
            _ => Error::new_spanned(&self.key, message),
        }
    }

    pub fn value(&self) -> Option<&Expr> {
        match &self.form {
            Form::Value(value) => Some(value),
            _ => None,
        }
    }

    pub fn literal(&self) -> Option<&Lit> {
        literal(self.value()?)
    }

    /// The items in its parentheses, if there are any and each is a `T`.
    pub fn list<T: Parse>(&self) -> Option<Vec<T>> {
        let Form::List(list) = &self.form else {
            return None;
        };
        let parser = Punctuated::<T, Token![,]>::parse_terminated;
        let items = parser.parse2(list.clone()).ok()?;
        (!items.is_empty()).then(|| items.into_iter().collect())
    }
}

/// Reads `tokens` into `target`. `owner` is what messages call the list.
pub fn read<T>(
    tokens: TokenStream,
    owner: &str,
    table: &Table<T>,
    target: &mut T,
    errors: &mut Errors,
) {
    let names = table.iter().map(|(name, _)| *name);
    let offered = names.filter(|name| *name != WITHDRAWN);
    let mut guesses = Vec::new();
    for entry in errors.keep(entries.parse2(tokens)).unwrap_or_default() {
        let (key, form) = match entry {
            Ok(entry) => entry,
            Err(stray) => {
                let valid = quoted(offered.clone());
                errors.at(stray, format!("expected an option of {owner}: {valid}"));
                continue;
            }
        };
        let written = key.to_string();
        if let Some((_, store)) = table.iter().find(|(name, _)| *name == written) {
            store(target, Entry { key, form, errors });
        } else if owner == "`#[tool]`"
            && let Some(fix) = super::rmcp::replacement(&written, &form)
        {
            let message = format!("`{key}` is an option of rmcp's `#[tool]`; {fix}");
            errors.at(key, message);
        } else {
            let mut message = format!("{owner} has no option `{key}`");
            if let Some(near) = nearest(&written, offered.clone()) {
                message.push_str(&format!("; did you mean `{near}`?"));
                guesses.push(Ident::new(near, key.span()));
            }
            let valid = quoted(offered.clone());
            errors.at(key, format!("{message}\nits options are {valid}"));
        }
    }
    // The option that was meant counts as given, so that its absence is not a second error.
    for key in guesses {
        if let Some((_, store)) = table.iter().find(|(name, _)| key == name) {
            let form = Form::Guessed;
            store(target, Entry { key, form, errors });
        }
    }
}

/// Each option, or the tokens that stand where one should.
pub fn entries(input: ParseStream) -> syn::Result<Vec<Result<(Ident, Form), TokenStream>>> {
    let mut entries = Vec::new();
    while !input.is_empty() {
        entries.push(if input.peek(Ident::peek_any) {
            Ok((input.call(Ident::parse_any)?, form(input)?))
        } else if input.peek(Token![,]) {
            Err(input.parse::<Token![,]>()?.into_token_stream())
        } else {
            Err(until_comma(input)?)
        });
    }
    Ok(entries)
}

/// Reads from after an option's name to the start of the next.
fn form(input: ParseStream) -> syn::Result<Form> {
    let ahead = input.fork();
    let form = if ahead.parse::<Option<Token![=]>>()?.is_some() {
        ahead.parse().ok().map(Form::Value)
    } else if ahead.peek(syn::token::Paren) {
        let list = ahead.parse::<Group>().ok();
        list.map(|list| Form::List(list.stream()))
    } else {
        Some(Form::Flag)
    };
    match form {
        Some(form) if until_comma(&ahead)?.is_empty() => {
            input.advance_to(&ahead);
            Ok(form)
        }
        _ => until_comma(input).map(Form::Malformed),
    }
}

/// Takes the tokens before the next comma, and steps over it.
pub fn until_comma(input: ParseStream) -> syn::Result<TokenStream> {
    let mut tokens = TokenStream::new();
    while !input.is_empty() && input.parse::<Option<Token![,]>>()?.is_none() {
        tokens.extend([input.parse::<TokenTree>()?]);
    }
    Ok(tokens)
}

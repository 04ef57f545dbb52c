//! The options of `#[tool]` and `#[arg]`, and the kind of value that each takes.

use std::time::Duration;

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::{Error, Expr, Ident, Lit, LitStr, Path, Result, Token, parse_quote_spanned};

use super::entry::{self, Entry, Form, Table};
use crate::duration::{self, Mistake};
use crate::errors::Errors;
use crate::model::{Argument, Bounds, Example, Key, Options, Template};
use crate::syntax::{Number, bare_expr, literal, string};

const TOOL: &Table<Options> = &[
    ("name", |to, entry| entry.store(&mut to.name, name)),
    ("title", |to, entry| entry.store(&mut to.title, text)),
    ("description", |to, entry| {
        entry.store(&mut to.description, text)
    }),
    ("read_only", |to, entry| {
        entry.store(&mut to.read_only, flag)
    }),
    ("idempotent", |to, entry| {
        entry.store(&mut to.idempotent, flag)
    }),
    ("idempotency_key", |to, entry| {
        entry.store(&mut to.idempotency_key, key)
    }),
    ("key_per_actor", |to, entry| {
        entry.store(&mut to.key_per_actor, flag)
    }),
    ("former_name", |to, entry| {
        entry.store(&mut to.former_name, name)
    }),
    ("resend_within", |to, entry| {
        entry.store(&mut to.resend_within, resend_within)
    }),
    ("spends", |to, entry| entry.store(&mut to.spends, spends)),
    ("retries", |to, entry| entry.store(&mut to.retries, count)),
    ("backoff", |to, entry| entry.store(&mut to.backoff, backoff)),
    ("retry_on_timeout", |to, entry| {
        entry.store(&mut to.retry_on_timeout, flag)
    }),
    ("timeout", |to, entry| entry.store(&mut to.timeout, timeout)),
    ("destructive", |to, entry| {
        entry.store(&mut to.destructive, flag)
    }),
    ("approval", |to, entry| entry.store(&mut to.approval, flag)),
    ("concurrency", |to, entry| {
        entry.store(&mut to.concurrency, count)
    }),
    ("inline", |to, entry| entry.store(&mut to.inline, flag)),
    ("example", |to, entry| {
        entry.append(&mut to.examples, example)
    }),
    ("tags", |to, entry| entry.store(&mut to.tags, tags)),
    ("deferred", |to, entry| entry.store(&mut to.deferred, flag)),
    ("crate", |to, entry| entry.store(&mut to.library, path)),
    ("group", |to, entry| entry.store(&mut to.group, group)),
];

const BLOCK: &Table<Options> = &[
    ("group", |to, entry| entry.store(&mut to.group, group)),
    ("crate", |to, entry| entry.store(&mut to.library, path)),
];

const ARGUMENT: &Table<Argument> = &[
    ("default", |to, entry| entry.store(&mut to.default, default)),
    ("range", |to, entry| entry.store(&mut to.range, range)),
    ("length", |to, entry| entry.store(&mut to.length, length)),
    ("pattern", |to, entry| entry.store(&mut to.pattern, text)),
    ("rename", |to, entry| entry.store(&mut to.rename, name)),
    ("description", |to, entry| {
        entry.store(&mut to.description, text)
    }),
    ("sensitive", |to, entry| {
        entry.store(&mut to.sensitive, flag)
    }),
    ("flatten", |to, entry| entry.store(&mut to.flatten, flag)),
];

const RANGE: &Table<Bounds> = &[
    ("min", |to, entry| entry.store(&mut to.min, number)),
    ("max", |to, entry| entry.store(&mut to.max, number)),
];

const LENGTH: &Table<Bounds> = &[
    ("min", |to, entry| entry.store(&mut to.min, size)),
    ("max", |to, entry| entry.store(&mut to.max, size)),
];

pub fn of_tool(tokens: TokenStream, errors: &mut Errors) -> Options {
    let mut options = Options::default();
    entry::read(tokens, "`#[tool]`", TOOL, &mut options, errors);
    options
}

pub fn of_block(tokens: TokenStream, errors: &mut Errors) -> Options {
    let mut options = Options::default();
    entry::read(
        tokens,
        "`#[tool]` on an impl block",
        BLOCK,
        &mut options,
        errors,
    );
    options
}

pub fn of_argument(tokens: TokenStream, argument: &mut Argument, errors: &mut Errors) {
    entry::read(tokens, "`#[arg]`", ARGUMENT, argument, errors);
}

fn flag(entry: &mut Entry) -> Result<()> {
    match entry.form {
        Form::Flag => Ok(()),
        Form::Malformed(_) => Err(entry.error(format!("expected a comma after `{}`", entry.key))),
        _ => Err(entry.takes(format!(
            "no value; write `{}` alone, or leave it out",
            entry.key
        ))),
    }
}

fn name(entry: &mut Entry) -> Result<LitStr> {
    match entry.value().and_then(literal) {
        Some(Lit::Str(name)) => Ok(name.clone()),
        _ => Err(entry.takes(format!(
            "a string literal, as in `{} = \"order_id\"`",
            entry.key
        ))),
    }
}

/// An expression that is not plainly of the wrong kind. The compiler judges all but literals.
fn constant(entry: &Entry, suits: fn(&Expr) -> bool) -> Option<Expr> {
    entry
        .value()
        .filter(|value| suits(value) || !is_literal(value))
        .cloned()
}

fn is_literal(value: &Expr) -> bool {
    literal(value).is_some() || Number::of(value).is_some()
}

fn text(entry: &mut Entry) -> Result<Expr> {
    constant(entry, |value| string(value).is_some())
        .ok_or_else(|| entry.takes(format!("a string, as in `{} = \"...\"`", entry.key)))
}

fn number(entry: &mut Entry) -> Result<Expr> {
    constant(entry, |value| Number::of(value).is_some())
        .ok_or_else(|| entry.takes(format!("a number, as in `range({} = 1)`", entry.key)))
}

fn size(entry: &mut Entry) -> Result<Expr> {
    constant(entry, |value| {
        matches!(Number::of(value), Some(Number::Integer(0..)))
    })
    .ok_or_else(|| {
        entry.takes(format!(
            "a whole number from 0, as in `length({} = 1)`",
            entry.key
        ))
    })
}

fn count(entry: &mut Entry) -> Result<u32> {
    let count = match entry.value().and_then(literal) {
        Some(Lit::Int(count)) => count.base10_parse().ok(),
        _ => None,
    };
    count.ok_or_else(|| {
        entry.takes(format!(
            "a whole number below 2^32, as in `{} = 3`",
            entry.key
        ))
    })
}

fn path(entry: &mut Entry) -> Result<Path> {
    match entry.value().map(bare_expr) {
        Some(Expr::Path(value)) if value.qself.is_none() => Ok(value.path.clone()),
        _ => Err(entry.takes("a path without quotes, as in `crate = my_tooldef`")),
    }
}

fn group(entry: &mut Entry) -> Result<Ident> {
    let name = match entry.value().map(bare_expr) {
        Some(Expr::Path(value)) if value.qself.is_none() => value.path.get_ident(),
        _ => None,
    };
    name.cloned()
        .ok_or_else(|| entry.takes("a name without quotes, as in `group = billing_tools`"))
}

fn default(entry: &mut Entry) -> Result<Expr> {
    match &entry.form {
        Form::Value(value) => Ok(value.clone()),
        Form::Flag => {
            Ok(parse_quote_spanned!(entry.key.span()=> ::core::default::Default::default()))
        }
        _ => Err(entry.takes("a value, as in `default = 20`")),
    }
}

fn key(entry: &mut Entry) -> Result<Key> {
    if let Some(Lit::Str(literal)) = entry.value().and_then(literal) {
        return template(literal).map(Key::Named);
    }
    let listed = match &entry.form {
        Form::Flag => return Ok(Key::Bare),
        Form::List(names) => Punctuated::<Ident, Token![,]>::parse_terminated
            .parse2(names.clone())
            .ok(),
        _ => None,
    };
    match listed {
        Some(names) if !names.is_empty() => Ok(Key::Listed(names.into_iter().collect())),
        _ => Err(entry.takes(
            r#"a string literal, as in `idempotency_key = "refund:{order}"`, or stands alone"#,
        )),
    }
}

fn template(literal: &LitStr) -> Result<Template> {
    let text = literal.value();
    let mut pieces = text.split('{');
    let mut texts = vec![pieces.next().unwrap_or_default().to_owned()];
    let mut arguments = Vec::new();
    for piece in pieces {
        // A brace that is not closed leaves one over, which the check below finds.
        let (argument, after) = piece.split_once('}').unwrap_or((piece, "}"));
        arguments.push(argument.to_owned());
        texts.push(after.to_owned());
    }
    if texts.iter().any(|text| text.contains('}')) {
        let message = "this key has a brace without its partner; put each argument in braces, as in \"refund:{order}\"";
        return Err(Error::new_spanned(literal, message));
    }
    let literal = literal.clone();
    Ok(Template {
        literal,
        texts,
        arguments,
    })
}

fn spends(entry: &mut Entry) -> Result<Vec<(Ident, Expr)>> {
    const WANTED: &str = "the names of caps with their amounts, as in `spends(refunds = cents)`";
    match pairs(entry, WANTED)? {
        amounts if amounts.is_empty() => Err(entry.takes(WANTED)),
        amounts => Ok(amounts),
    }
}

fn tags(entry: &mut Entry) -> Result<Vec<Expr>> {
    let tags = match &entry.form {
        Form::List(tags) => Punctuated::<Expr, Token![,]>::parse_terminated
            .parse2(tags.clone())
            .unwrap_or_default(),
        _ => Punctuated::new(),
    };
    let may_be_text = |tag: &Expr| string(tag).is_some() || !is_literal(tag);
    if tags.is_empty() || !tags.iter().all(may_be_text) {
        return Err(entry.takes(r#"a list of strings, as in `tags("billing", "refunds")`"#));
    }
    Ok(tags.into_iter().collect())
}

fn example(entry: &mut Entry) -> Result<Example> {
    const WANTED: &str =
        r#"the names of parameters with their values, as in `example(query = "owl", limit = 5)`"#;
    pairs(entry, WANTED)
}

/// A list of `name = value`.
fn pairs(entry: &Entry, wanted: &str) -> Result<Vec<(Ident, Expr)>> {
    let Form::List(list) = &entry.form else {
        return Err(entry.takes(wanted));
    };
    let mut pairs = Vec::new();
    for pair in entry::entries.parse2(list.clone())? {
        let wrong = match pair {
            Ok((name, Form::Value(value))) => {
                pairs.push((name, value));
                continue;
            }
            Ok((name, _)) => name.into_token_stream(),
            Err(stray) => stray,
        };
        return Err(Error::new_spanned(
            wrong,
            format!("`{}` takes {wanted}", entry.key),
        ));
    }
    Ok(pairs)
}

fn range(entry: &mut Entry) -> Result<Bounds> {
    bounds(entry, RANGE)
}

fn length(entry: &mut Entry) -> Result<Bounds> {
    bounds(entry, LENGTH)
}

fn bounds(entry: &mut Entry, table: &Table<Bounds>) -> Result<Bounds> {
    let key = &entry.key;
    let starts_with_a_name = |tokens: &TokenStream| {
        matches!(tokens.clone().into_iter().next(), Some(TokenTree::Ident(_)))
    };
    match &entry.form {
        Form::List(ends) if starts_with_a_name(ends) => {
            let mut bounds = Bounds::default();
            entry::read(
                ends.clone(),
                &format!("`{key}`"),
                table,
                &mut bounds,
                entry.errors,
            );
            Ok(bounds)
        }
        _ => Err(entry.takes(format!(
            "`min`, `max` or both, as in `{key}(min = 1, max = 100)`"
        ))),
    }
}

fn timeout(entry: &mut Entry) -> Result<Duration> {
    duration(
        entry,
        "give a time such as \"30s\", or leave it out for the dispatcher's",
    )
}

fn resend_within(entry: &mut Entry) -> Result<Duration> {
    duration(
        entry,
        "give a time such as \"24h\", or leave it out for an hour",
    )
}

fn backoff(entry: &mut Entry) -> Result<Duration> {
    if entry
        .value()
        .and_then(string)
        .is_some_and(|text| text == "none")
    {
        return Ok(Duration::ZERO);
    }
    duration(entry, "to retry at once, write `backoff = \"none\"`")
}

fn duration(entry: &Entry, instead_of_zero: &str) -> Result<Duration> {
    let key = &entry.key;
    let malformed = || {
        entry.takes(format!(
            "a number and a unit (`ms`, `s`, `m` or `h`) in quotes, as in `{key} = \"30s\"`"
        ))
    };
    let text = match entry.value().and_then(literal) {
        Some(Lit::Str(text)) => text.value(),
        Some(Lit::Int(number)) if number.suffix().is_empty() => number.base10_digits().to_owned(),
        _ => return Err(malformed()),
    };
    duration::parse(&text).map_err(|mistake| match mistake {
        Mistake::NoUnit => entry.error(format!(
            "`{key}` needs a unit: write \"{text}s\" for seconds, or \"{text}ms\" for milliseconds"
        )),
        Mistake::Zero => entry.error(format!("`{key}` cannot be zero; {instead_of_zero}")),
        Mistake::TooLong => entry.error(format!(
            "`{key}` is too long; the most is a year, \"8760h\""
        )),
        Mistake::Malformed => malformed(),
    })
}

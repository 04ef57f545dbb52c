//! The options of `#[tool]` and `#[arg]`, and the kind of value that each takes.

use std::time::Duration;

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::Parser;
use syn::{Error, Expr, Ident, Lit, LitStr, Path, Result, parse_quote_spanned};

use super::entry::{self, Entry, Form, Table};
use crate::duration::{self, Mistake};
use crate::errors::Errors;
use crate::model::{Argument, Bounds, Example, Key, Options, Template};
use crate::syntax::{Number, bare_expr, literal, string};

/// Makes a [`Table`]. In `"title" => store(title, text)`, the option `title` is read by the
/// function `text`, and [`Entry::store`] puts it in the field `title`.
macro_rules! table {
    ($($name:literal => $keep:ident($field:ident, $read:ident),)*) => {
        &[$(($name, |to, entry| entry.$keep(&mut to.$field, $read))),*]
    };
}

const TOOL: &Table<Options> = table! {
    "name" => store(name, name),
    "title" => store(title, text),
    "description" => store(description, text),
    "read_only" => store(read_only, flag),
    "idempotent" => store(idempotent, flag),
    "idempotency_key" => store(idempotency_key, key),
    "key_per_actor" => store(key_per_actor, flag),
    "former_name" => store(former_name, name),
    "resend_within" => store(resend_within, resend_within),
    "spends" => store(spends, spends),
    "retries" => store(retries, count),
    "backoff" => store(backoff, backoff),
    "retry_on_timeout" => store(retry_on_timeout, flag),
    "timeout" => store(timeout, timeout),
    "destructive" => store(destructive, flag),
    "approval" => store(approval, flag),
    "concurrency" => store(concurrency, count),
    "inline" => store(inline, flag),
    "example" => append(examples, example),
    "tags" => store(tags, tags),
    "deferred" => store(deferred, flag),
    "crate" => store(library, path),
    "group" => store(group, group),
};

const BLOCK: &Table<Options> = table! {
    "group" => store(group, group),
    "crate" => store(library, path),
};

const ARGUMENT: &Table<Argument> = table! {
    "default" => store(default, default),
    "range" => store(range, range),
    "length" => store(length, length),
    "pattern" => store(pattern, text),
    "rename" => store(rename, name),
    "description" => store(description, text),
    "sensitive" => store(sensitive, flag),
    "flatten" => store(flatten, flag),
};

const RANGE: &Table<Bounds> = table! {
    "min" => store(min, number),
    "max" => store(max, number),
};

const LENGTH: &Table<Bounds> = table! {
    "min" => store(min, size),
    "max" => store(max, size),
};

pub fn of_tool(tokens: TokenStream, errors: &mut Errors) -> Options {
    let mut options = Options::default();
    entry::read(tokens, "`#[tool]`", TOOL, &mut options, errors);
    options
}

pub fn of_block(tokens: TokenStream, errors: &mut Errors) -> Options {
    let mut options = Options::default();
    let owner = "`#[tool]` on an impl block";
    entry::read(tokens, owner, BLOCK, &mut options, errors);
    options
}

pub fn of_argument(tokens: TokenStream, argument: &mut Argument, errors: &mut Errors) {
    entry::read(tokens, "`#[arg]`", ARGUMENT, argument, errors);
}

fn flag(entry: &mut Entry) -> Result<()> {
    let key = &entry.key;
    match entry.form {
        Form::Flag => Ok(()),
        Form::Malformed(_) => Err(entry.error(format!("expected a comma after `{key}`"))),
        _ => Err(entry.takes(format!("no value; write `{key}` alone, or leave it out"))),
    }
}

fn name(entry: &mut Entry) -> Result<LitStr> {
    let key = &entry.key;
    match entry.literal() {
        Some(Lit::Str(name)) => Ok(name.clone()),
        _ => Err(entry.takes(format!("a string literal, as in `{key} = \"order_id\"`"))),
    }
}

/// The macro can judge only a literal. Any other expression is left to the compiler.
fn is_literal(value: &Expr) -> bool {
    literal(value).is_some() || Number::of(value).is_some()
}

fn may_be_text(value: &Expr) -> bool {
    string(value).is_some() || !is_literal(value)
}

fn text(entry: &mut Entry) -> Result<Expr> {
    match entry.value() {
        Some(value) if may_be_text(value) => Ok(value.clone()),
        _ => Err(entry.takes(format!("a string, as in `{} = \"...\"`", entry.key))),
    }
}

fn number(entry: &mut Entry) -> Result<Expr> {
    match entry.value() {
        Some(value) if Number::of(value).is_some() || !is_literal(value) => Ok(value.clone()),
        _ => Err(entry.takes(format!("a number, as in `range({} = 1)`", entry.key))),
    }
}

fn size(entry: &mut Entry) -> Result<Expr> {
    if let Some(value) = entry.value()
        && (matches!(Number::of(value), Some(Number::Integer(0..))) || !is_literal(value))
    {
        return Ok(value.clone());
    }
    let key = &entry.key;
    Err(entry.takes(format!("a whole number from 0, as in `length({key} = 1)`")))
}

fn count(entry: &mut Entry) -> Result<u32> {
    if let Some(Lit::Int(count)) = entry.literal()
        && let Ok(count) = count.base10_parse()
    {
        return Ok(count);
    }
    let key = &entry.key;
    Err(entry.takes(format!("a whole number below 2^32, as in `{key} = 3`")))
}

fn path(entry: &mut Entry) -> Result<Path> {
    match entry.value().map(bare_expr) {
        Some(Expr::Path(value)) if value.qself.is_none() => Ok(value.path.clone()),
        _ => Err(entry.takes("a path without quotes, as in `crate = my_tooldef`")),
    }
}

fn group(entry: &mut Entry) -> Result<Ident> {
    let name = path(entry).and_then(|path| path.require_ident().cloned());
    name.map_err(|_| entry.takes("a name without quotes, as in `group = billing_tools`"))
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
    if let Some(Lit::Str(literal)) = entry.literal() {
        return template(literal).map(Key::Named);
    }
    if let Form::Flag = entry.form {
        return Ok(Key::Bare);
    }
    entry.list().map(Key::Listed).ok_or_else(|| {
        entry.takes(
            r#"a string literal, as in `idempotency_key = "refund:{order}"`, or stands alone"#,
        )
    })
}

fn template(literal: &LitStr) -> Result<Template> {
    let text = literal.value();
    let mut pieces = text.split('{');
    let mut texts = vec![pieces.next().unwrap_or_default().to_owned()];
    let mut arguments = Vec::new();
    for piece in pieces {
        // If the brace is never closed, put a stray `}` in the text, so that the check below fails.
        let (argument, after) = piece.split_once('}').unwrap_or((piece, "}"));
        arguments.push(argument.to_owned());
        texts.push(after.to_owned());
    }
    if texts.iter().any(|text| text.contains('}')) {
        let message = "this key has a brace without its partner; put each argument in braces, as in \"refund:{order}\"";
        return Err(Error::new_spanned(literal, message));
    }
    Ok(Template {
        literal: literal.clone(),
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
    match entry.list() {
        Some(tags) if tags.iter().all(may_be_text) => Ok(tags),
        _ => Err(entry.takes(r#"a list of strings, as in `tags("billing", "refunds")`"#)),
    }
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
        let message = format!("`{}` takes {wanted}", entry.key);
        return Err(Error::new_spanned(wrong, message));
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
    if let Form::List(ends) = &entry.form
        && let Some(TokenTree::Ident(_)) = ends.clone().into_iter().next()
    {
        let mut bounds = Bounds::default();
        let owner = format!("`{key}`");
        entry::read(ends.clone(), &owner, table, &mut bounds, entry.errors);
        return Ok(bounds);
    }
    Err(entry.takes(format!(
        "`min`, `max` or both, as in `{key}(min = 1, max = 100)`"
    )))
}

fn timeout(entry: &mut Entry) -> Result<Duration> {
    let instead_of_zero = "give a time such as \"30s\", or leave it out for the dispatcher's";
    duration(entry, instead_of_zero)
}

fn resend_within(entry: &mut Entry) -> Result<Duration> {
    let instead_of_zero = "give a time such as \"24h\", or leave it out for an hour";
    duration(entry, instead_of_zero)
}

fn backoff(entry: &mut Entry) -> Result<Duration> {
    match entry.literal() {
        Some(Lit::Str(text)) if text.value() == "none" => Ok(Duration::ZERO),
        _ => duration(entry, "to retry at once, write `backoff = \"none\"`"),
    }
}

fn duration(entry: &Entry, instead_of_zero: &str) -> Result<Duration> {
    let key = &entry.key;
    let text = match entry.literal() {
        Some(Lit::Str(text)) => text.value(),
        Some(Lit::Int(number)) if number.suffix().is_empty() => number.base10_digits().to_owned(),
        // Empty text is malformed, which is the right error for any other value.
        _ => String::new(),
    };
    duration::parse(&text).map_err(|mistake| match mistake {
        Mistake::NoUnit => entry.error(format!(
            "`{key}` needs a unit: write \"{text}s\" for seconds, or \"{text}ms\" for milliseconds"
        )),
        Mistake::Zero => entry.error(format!("`{key}` cannot be zero; {instead_of_zero}")),
        Mistake::TooLong => entry.error(format!(
            "`{key}` is too long; the most is a year, \"8760h\""
        )),
        Mistake::Malformed => entry.takes(format!(
            "a number and a unit (`ms`, `s`, `m` or `h`) in quotes, as in `{key} = \"30s\"`"
        )),
    })
}

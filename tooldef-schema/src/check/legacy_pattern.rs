//! Reads the patterns that JavaScript takes and `jsonschema` does not.
//!
//! Without the `u` flag, JavaScript reads a special character as itself wherever it can have no
//! special meaning. Servers publish such patterns: `^[\w-.]+$` and `^{[a-z]+}$` are typical.

use serde_json::Value;

use super::validator::is_pattern;
use crate::walk;

/// The schema with those patterns rewritten that do not compile, if any of them then does.
pub(super) fn rewrite_all(schema: &Value) -> Option<Value> {
    let mut is_changed = false;
    let mut mend = |pattern: &mut String| {
        let strict = rewrite(pattern);
        if strict != *pattern && !is_pattern(pattern) && is_pattern(&strict) {
            *pattern = strict;
            is_changed = true;
        }
    };
    let mut schema = schema.clone();
    walk::for_each_mut(&mut schema, |schema| {
        if let Some(Value::String(pattern)) = schema.get_mut("pattern") {
            mend(pattern);
        }
        if let Some(Value::Object(patterns)) = schema.get_mut("patternProperties") {
            for (mut pattern, property) in std::mem::take(patterns) {
                mend(&mut pattern);
                patterns.insert(pattern, property);
            }
        }
    });
    is_changed.then_some(schema)
}

fn rewrite(pattern: &str) -> String {
    let mut strict = String::new();
    let mut is_in_class = false;
    let mut previous = "";
    let mut rest = pattern;
    while !rest.is_empty() {
        let (token, after) = rest.split_at(token_length(rest, is_in_class));
        strict += match (token, is_in_class) {
            ("[^]", _) => r"[\s\S]",
            ("[]", _) => r"[^\s\S]",
            ("[", false) | ("]", true) => {
                is_in_class = !is_in_class;
                token
            }
            ("-", true) if is_class_escape(previous) || is_class_escape(after) => r"\-",
            ("[", true) => r"\[",
            ("]", false) => r"\]",
            ("{", false) => r"\{",
            ("}", false) => r"\}",
            _ => token,
        };
        previous = token;
        rest = after;
    }
    strict
}

fn is_class_escape(text: &str) -> bool {
    matches!(
        text.as_bytes(),
        [b'\\', b'd' | b'D' | b's' | b'S' | b'w' | b'W', ..]
    )
}

/// The length of `text` up to and including a `}`, if all from `start` to there is `inside`.
fn through_brace(text: &str, start: usize, inside: fn(char) -> bool) -> Option<usize> {
    let rest = text[start..].trim_start_matches(inside).strip_prefix('}')?;
    Some(text.len() - rest.len())
}

/// The length of the escape, counted repetition, empty class or single character at the start.
fn token_length(text: &str, is_in_class: bool) -> usize {
    let long = match text.as_bytes() {
        [b'\\', b'p' | b'P' | b'u', b'{', ..] => through_brace(text, 3, |c| {
            c.is_ascii_alphanumeric() || c == '=' || c == '_'
        }),
        [b'\\', _, ..] => Some(text.ceil_char_boundary(2)),
        _ if is_in_class => None,
        [b'[', b']', ..] => Some(2),
        [b'[', b'^', b']', ..] => Some(3),
        [b'{', b'0'..=b'9', ..] => through_brace(text, 1, |c| c.is_ascii_digit() || c == ','),
        _ => None,
    };
    long.unwrap_or(text.ceil_char_boundary(1))
}

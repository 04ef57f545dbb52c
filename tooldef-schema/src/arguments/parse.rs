//! Reads arguments into a [`Document`], within the limits.

use std::collections::HashSet;
use std::{io, mem};

use serde_json::Value;

use super::document::{Document, Slot};
use super::explain::{Violation, Violations};
use super::malformed;
use super::reader::{Notes, Reader};
use crate::Limits;

/// serde_json reads an object with such a key as something else, which was never validated.
pub(super) const RESERVED_PREFIX: &str = "$serde_json::private::";

/// Why arguments could not be read. Each text is a clause without a full stop.
#[derive(Debug)]
pub enum ParseError {
    /// They are not one JSON value.
    Malformed(String),
    /// They are past a limit.
    TooLarge(String),
    /// They hold a number or a key that no schema could take.
    Invalid(Violations),
}

/// Reads arguments that were parsed already.
pub fn parse_value(value: Value, limits: &Limits) -> Result<Document, ParseError> {
    parse_text(written(value, limits)?, limits)
}

/// Reads the text that a model wrote. No text, or `null`, stands for no arguments.
#[inline]
pub fn parse_text(text: String, limits: &Limits) -> Result<Document, ParseError> {
    if text.len() > limits.argument_bytes {
        return Err(too_long(limits));
    }
    let is_empty = !text.starts_with('{') && matches!(text.trim_ascii(), "" | "null");
    read(if is_empty { "{}".into() } else { text }, limits)
}

fn too_long(limits: &Limits) -> ParseError {
    ParseError::TooLarge(format!(
        "they are longer than {} bytes",
        limits.argument_bytes
    ))
}

fn too_deep(limits: &Limits) -> ParseError {
    ParseError::TooLarge(format!(
        "they are nested more than {} levels deep",
        limits.depth
    ))
}

/// A parsed value takes the same way as text, so that the two can never be treated differently.
fn written(value: Value, limits: &Limits) -> Result<String, ParseError> {
    fn is_within(value: &Value, depth: usize) -> bool {
        match value {
            Value::Array(items) => depth > 0 && items.iter().all(|item| is_within(item, depth - 1)),
            Value::Object(map) => depth > 0 && map.values().all(|item| is_within(item, depth - 1)),
            _ => true,
        }
    }
    struct Capped(Vec<u8>, usize);
    impl io::Write for Capped {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.1 = self
                .1
                .checked_sub(bytes.len())
                .ok_or(io::ErrorKind::FileTooLarge)?;
            self.0.write(bytes)
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    if !is_within(&value, limits.depth) {
        discard(value);
        return Err(too_deep(limits));
    }
    let mut text = Capped(Vec::with_capacity(128), limits.argument_bytes);
    serde_json::to_writer(&mut text, &value).map_err(|_| too_long(limits))?;
    String::from_utf8(text.0).map_err(|error| ParseError::Malformed(error.to_string()))
}

/// Drops a value of any depth. `Value`'s own drop recurses.
pub fn discard(value: Value) {
    let mut pending = vec![value];
    while let Some(value) = pending.pop() {
        match value {
            Value::Array(items) => pending.extend(items),
            Value::Object(map) => pending.extend(map.into_values()),
            _ => {}
        }
    }
}

/// Reads one JSON value of any type.
#[inline]
pub(super) fn read(text: String, limits: &Limits) -> Result<Document, ParseError> {
    let mut reader = Reader::new(&text, limits.depth);
    let outcome = reader.read();
    let Reader {
        slots,
        has_whole_float,
        notes,
        ..
    } = reader;
    let document = Document {
        text,
        slots,
        has_whole_float,
        ..Document::default()
    };
    match (outcome, notes) {
        (Ok(()), None) => Ok(document),
        (outcome, notes) => review(document, outcome, *notes.unwrap_or_default(), limits),
    }
}

fn review(
    mut document: Document,
    outcome: serde_json::Result<()>,
    notes: Notes,
    limits: &Limits,
) -> Result<Document, ParseError> {
    let sent = document.text.len();
    document.text.push_str(&notes.unescaped);
    if let Err(error) = outcome {
        return Err(if notes.is_too_deep {
            too_deep(limits)
        } else if error.to_string().starts_with("number out of range") {
            ParseError::Invalid(out_of_range(document, sent))
        } else {
            ParseError::Malformed(malformed::cause(&document.text[..sent], &error))
        });
    }
    for object in notes.suspects {
        check_keys(&document, object)?;
    }
    if notes.has_huge_float {
        check_integers(&document, sent, limits).map_err(ParseError::Invalid)?;
    }
    Ok(document)
}

fn check_keys(document: &Document, object: usize) -> Result<(), ParseError> {
    let object = document.node(object);
    let is_small = object.len() <= 16;
    let mut seen = HashSet::with_capacity(if is_small { 0 } else { object.len() });
    for (position, (key, _)) in object.members().enumerate() {
        let name = key.text();
        let is_repeated = if is_small {
            object
                .members()
                .take(position)
                .any(|(earlier, _)| earlier.is_text(name))
        } else {
            !seen.insert(name)
        };
        if is_repeated {
            return Err(ParseError::Malformed(format!(
                "the key {} is repeated",
                key.pointer()
            )));
        }
        if name.starts_with(RESERVED_PREFIX) {
            let fault = Violation::of_key(key, "a name that is not reserved".into());
            return Err(ParseError::Invalid(fault.into()));
        }
    }
    Ok(())
}

/// The numbers in JSON text, as written.
fn literals(text: &str) -> impl Iterator<Item = &str> {
    let (mut in_string, mut escaped) = (false, false);
    let ends_literal = move |character: char| {
        if !mem::take(&mut escaped) {
            escaped = character == '\\';
            in_string ^= character == '"';
        }
        in_string || !matches!(character, '0'..='9' | '-' | '+' | '.' | 'e' | 'E')
    };
    text.split(ends_literal)
        .filter(|word| word.starts_with(|c: char| c == '-' || c.is_numeric()))
}

fn numbers(document: &Document) -> impl Iterator<Item = (usize, &Slot)> {
    document
        .slots
        .iter()
        .enumerate()
        .filter(|(_, slot)| slot.is_number())
}

/// serde_json rounds an integer beyond 64 bits to a float. Only the text tells the two apart.
fn check_integers(document: &Document, sent: usize, limits: &Limits) -> Result<(), Violations> {
    let mut rounded = numbers(document)
        .zip(literals(&document.text[..sent]))
        .filter(|((_, slot), literal)| {
            matches!(slot, Slot::Float(float) if *float != 0.0)
                && !literal.contains(['.', 'e', 'E'])
        })
        .map(|((index, _), literal)| Violation::of_literal(document.node(index), literal));
    let first: Vec<Violation> = rounded.by_ref().take(limits.violations.max(1)).collect();
    if first.is_empty() {
        Ok(())
    } else {
        Err(Violations {
            first,
            more: rounded.next().is_some(),
        })
    }
}

/// Reading stopped at a number that not even a float can hold. A null marks its place.
fn out_of_range(mut document: Document, sent: usize) -> Violations {
    let index = document.slots.len();
    document.slots.push(Slot::Null);
    let literal = literals(&document.text[..sent]).nth(numbers(&document).count());
    Violation::of_literal(document.node(index), literal.unwrap_or_default()).into()
}

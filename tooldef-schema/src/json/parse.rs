//! Reads arguments into a [`Document`], within the limits.

use std::collections::HashSet;
use std::sync::Arc;
use std::{io, mem};

use serde_json::Value;

use super::document::{Document, Slot};
use super::malformed;
use super::reader::{Notes, Reader};
use super::violation::{Guide, Violation, Violations};
use crate::Limits;

/// serde_json reads an object with such a key as something else, which was never validated.
pub(crate) const RESERVED_PREFIX: &str = "$serde_json::private::";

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

/// Reads the text that a model wrote. The guide says what a refusal may quote.
#[inline]
pub(crate) fn parse(
    text: String,
    limits: &Limits,
    guide: Option<Arc<dyn Guide>>,
) -> Result<Document, ParseError> {
    if text.len() > limits.argument_bytes {
        return Err(too_long(limits));
    }
    let is_empty = !text.starts_with('{') && matches!(text.trim_ascii(), "" | "null");
    read(if is_empty { "{}".into() } else { text }, limits, guide)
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

/// Writes a parsed value as text. It is then read like any text, so that the two can never be
/// treated differently.
pub(crate) fn serialise(value: Value, limits: &Limits) -> Result<String, ParseError> {
    if !is_within_depth(&value, limits.depth) {
        discard(value);
        return Err(too_deep(limits));
    }
    let mut text = CappedBuffer {
        bytes: Vec::with_capacity(128),
        room: limits.argument_bytes,
    };
    serde_json::to_writer(&mut text, &value).map_err(|_| too_long(limits))?;
    String::from_utf8(text.bytes).map_err(|error| ParseError::Malformed(error.to_string()))
}

pub(crate) fn is_within_depth(value: &Value, levels: usize) -> bool {
    match value {
        Value::Array(_) | Value::Object(_) if levels == 0 => false,
        Value::Array(items) => items.iter().all(|item| is_within_depth(item, levels - 1)),
        Value::Object(members) => members
            .values()
            .all(|member| is_within_depth(member, levels - 1)),
        _ => true,
    }
}

struct CappedBuffer {
    bytes: Vec<u8>,
    room: usize,
}

impl io::Write for CappedBuffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.len() > self.room {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.room -= bytes.len();
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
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
pub(crate) fn read(
    text: String,
    limits: &Limits,
    guide: Option<Arc<dyn Guide>>,
) -> Result<Document, ParseError> {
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
        guide,
        ..Document::default()
    };
    match (outcome, notes) {
        (Ok(()), None) => Ok(document),
        (outcome, notes) => review(document, outcome, *notes.unwrap_or_default(), limits),
    }
}

/// Takes the second look that the reader asked for, or names the reason why it stopped.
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
            let may_quote = document.guide.is_none_or(|guide| !guide.has_sensitive());
            ParseError::Malformed(malformed::cause(&document.text[..sent], &error, may_quote))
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
pub(crate) fn literals(text: &str) -> impl Iterator<Item = &str> {
    let mut in_string = false;
    let mut escaped = false;
    text.split(move |character: char| {
        if !mem::take(&mut escaped) {
            escaped = character == '\\';
            in_string ^= character == '"';
        }
        in_string || !matches!(character, '0'..='9' | '-' | '+' | '.' | 'e' | 'E')
    })
    .filter(|word| word.starts_with(|c: char| c == '-' || c.is_numeric()))
}

/// The numbers of a document, in the order of its [`literals`], each with its index.
pub(crate) fn numbers(document: &Document) -> impl Iterator<Item = (usize, &Slot)> {
    document
        .slots
        .iter()
        .enumerate()
        .filter(|(_, slot)| slot.is_number())
}

/// serde_json rounds an integer beyond 64 bits to a float. Only the text tells the two apart.
fn check_integers(document: &Document, sent: usize, limits: &Limits) -> Result<(), Violations> {
    let mut found = Vec::new();
    for ((index, slot), literal) in numbers(document).zip(literals(&document.text[..sent])) {
        let is_float = matches!(slot, Slot::Float(float) if *float != 0.0);
        if is_float && !literal.contains(['.', 'e', 'E']) {
            found.push(Violation::of_literal(document.node(index), literal));
        }
        if found.len() > limits.violations {
            break;
        }
    }
    if found.is_empty() {
        return Ok(());
    }
    Err(Violations::within(found, limits))
}

/// Reading stopped at a number that not even a float can hold. A zero marks its place.
fn out_of_range(mut document: Document, sent: usize) -> Violations {
    let index = document.slots.len();
    let position = numbers(&document).count();
    document.slots.push(Slot::Unsigned(0));
    let literal = literals(&document.text[..sent]).nth(position);
    Violation::of_literal(document.node(index), literal.unwrap_or_default()).into()
}

//! Violations as the model reads them: which field, what was expected, and what came.

use std::fmt::Debug;
use std::panic::RefUnwindSafe;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::document::{Node, Segment, Slot, Step};
use crate::{Limits, walk};

/// What stands in place of a sensitive value or key.
pub const REDACTED: &str = "[redacted]";

/// What is asked of a decimal that a JSON number cannot carry.
pub(crate) const QUOTE_IT: &str = "in quotes, as a string, since a number this long is rounded";

const MAX_VALUE_BYTES: usize = 80;
const MAX_KEY_BYTES: usize = 128;
const MAX_LIST_BYTES: usize = 1024;

/// What a document's schema knows that a refusal needs. Only a schema with a sensitive value or a
/// formatted string has one.
pub(crate) trait Guide: Debug + Send + Sync + RefUnwindSafe {
    fn has_sensitive(&self) -> bool;

    /// How many steps of a path come before the first key that must not be quoted.
    fn public_steps(&self, path: &[Step<'_>]) -> usize;

    /// The value without its secrets, if it may hold any.
    fn redacted(&self, node: Node<'_>) -> Option<Value>;

    fn takes_decimal(&self, node: Node<'_>) -> bool;

    /// For a value that its type refused: the string in it that is not in its format's usual form.
    fn advise<'a>(&self, node: Node<'a>) -> Option<Advice<'a>>;
}

/// The form that a string should have had.
pub(crate) struct Advice<'a> {
    pub node: Node<'a>,
    pub form: String,
    /// Whether the form is surely why it was refused, so that the type's own message adds nothing.
    pub is_certain: bool,
}

/// One way in which arguments break their schema.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Violation {
    pub(crate) path: String,
    pub(crate) expected: String,
    pub(crate) received: String,
    /// The violation in words, without a full stop, until it is taken into a refusal's sentence.
    #[doc(hidden)]
    #[serde(skip)]
    pub clause: String,
}

/// Why arguments were refused.
#[derive(Debug)]
pub struct Violations {
    /// Never empty.
    pub first: Vec<Violation>,
    /// Whether there are faults beyond the limit.
    pub more: bool,
}

impl Violations {
    /// As many of `found` as one refusal may list.
    pub fn within(mut found: Vec<Violation>, limits: &Limits) -> Self {
        let limit = limits.violations.max(1);
        let more = found.len() > limit;
        found.truncate(limit);
        Self { first: found, more }
    }

    /// Takes the violations' words out of them, as one list.
    pub fn take_clauses(&mut self) -> String {
        let mut clauses = Vec::new();
        for violation in &mut self.first {
            clauses.push(std::mem::take(&mut violation.clause));
        }
        clauses.join("; ")
    }
}

impl From<Violation> for Violations {
    fn from(fault: Violation) -> Self {
        Self {
            first: vec![fault],
            more: false,
        }
    }
}

impl Violation {
    /// A JSON Pointer to the key at fault, which may be a missing or an undeclared one.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// What the schema wants there, in words.
    pub fn expected(&self) -> &str {
        &self.expected
    }

    /// What came, abridged.
    pub fn received(&self) -> &str {
        &self.received
    }

    fn of(node: Node<'_>, expected: String, noun: &str, received: String) -> Self {
        let path = node.pointer();
        let subject = if path.is_empty() {
            "the arguments"
        } else {
            &path
        };
        let clause = format!("{subject} must be {expected}, got {noun}{received}");
        Self {
            path,
            expected,
            received,
            clause,
        }
    }

    pub(crate) fn of_value(node: Node<'_>, expected: String) -> Self {
        let received = node.quoted();
        let noun = match node.slot {
            slot if slot.is_number() && received == REDACTED => "the number ",
            Slot::String { .. } => "the string ",
            Slot::Array(_) => "the array ",
            Slot::Object(_) => "the object ",
            _ => "",
        };
        Self::of(node, expected, noun, received)
    }

    /// A number that cannot be held as it was written.
    pub(crate) fn of_literal(node: Node<'_>, literal: &str) -> Self {
        let guide = node.document.guide.as_ref();
        let expected = if guide.is_some_and(|guide| guide.takes_decimal(node)) {
            QUOTE_IT.into()
        } else if literal.contains(['.', 'e', 'E']) {
            format!("a number from {:e} to {:e}", f64::MIN, f64::MAX)
        } else {
            format!("within 64 bits, from {} to {}", i64::MIN, u64::MAX)
        };
        Self::of_number(node, literal, expected)
    }

    /// Quotes a number as it was written, not as it was read.
    pub(crate) fn of_number(node: Node<'_>, literal: &str, expected: String) -> Self {
        match node.redacted() {
            Some(_) => Self::of_value(node, expected),
            None => Self::of(node, expected, "", abridge(literal, MAX_VALUE_BYTES)),
        }
    }

    pub(crate) fn of_key(key: Node<'_>, expected: String) -> Self {
        let path = key.pointer();
        let received = if key.is_public_key() {
            json(&key)
        } else {
            REDACTED.into()
        };
        Self {
            clause: format!("the key of {path} must be {expected}"),
            path,
            expected: format!("under a key that is {expected}"),
            received,
        }
    }

    /// A key that the object does not have. `valid` describes those that it does.
    pub(crate) fn undeclared(key: Node<'_>, valid: &[String]) -> Self {
        let path = key.pointer();
        let hint = match valid {
            [] => "no names are valid here".into(),
            [name] => format!("the only valid name is {name}"),
            names => format!("the valid names are {}", list(names, "and")),
        };
        Self {
            clause: format!("{path} is not a known name ({hint})"),
            path,
            expected: format!("left out ({hint})"),
            received: key.document.node(key.end()).quoted(),
        }
    }

    #[cold]
    pub(crate) fn missing(object: Node<'_>, name: &str, expected: Option<String>) -> Self {
        let path = walk::pointer(&object.pointer(), &abridge(name, MAX_KEY_BYTES));
        let clause = match &expected {
            Some(expected) => format!("{path} is missing and must be {expected}"),
            None => format!("{path} is missing"),
        };
        Self {
            path,
            expected: expected.unwrap_or_else(|| "present".into()),
            received: "nothing".into(),
            clause,
        }
    }
}

/// Whatever a refusal says of a value or a key passes through these, which leave out secrets.
impl Node<'_> {
    /// The JSON Pointer to a value or a key.
    pub(crate) fn pointer(self) -> String {
        let path = self.path();
        let public = self.public_steps(&path);
        let mut pointer = String::new();
        for (number, step) in path.iter().enumerate() {
            let segment = match step.segment {
                Segment::Key(key) if number < public => abridge(key, MAX_KEY_BYTES),
                Segment::Key(_) => REDACTED.into(),
                Segment::Position(position) => position.to_string(),
            };
            pointer = walk::pointer(&pointer, &segment);
        }
        pointer
    }

    fn quoted(self) -> String {
        match self.redacted() {
            Some(value) if value == REDACTED => REDACTED.into(),
            Some(value) => json(&value),
            None => json(&self),
        }
    }

    pub(super) fn redacted(self) -> Option<Value> {
        self.document.guide.as_ref()?.redacted(self)
    }

    pub(super) fn is_public_key(self) -> bool {
        let path = self.path();
        self.public_steps(&path) == path.len()
    }

    fn public_steps(self, path: &[Step<'_>]) -> usize {
        match &self.document.guide {
            Some(guide) => guide.public_steps(path),
            None => path.len(),
        }
    }
}

pub(crate) fn abridge(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.into();
    }
    format!("{}…", &text[..text.floor_char_boundary(bytes)])
}

/// The start of a value's JSON. Writing stops once the buffer is full.
pub(crate) fn json(value: &impl Serialize) -> String {
    let mut buffer = [0; MAX_VALUE_BYTES + 4];
    let mut free = buffer.as_mut_slice();
    serde_json::to_writer(&mut free, value).ok();
    let written = MAX_VALUE_BYTES + 4 - free.len();
    abridge(
        &String::from_utf8_lossy(&buffer[..written]),
        MAX_VALUE_BYTES,
    )
}

/// `a, b or c`, with a count in place of what would make it too long.
pub(crate) fn list(items: &[String], conjunction: &str) -> String {
    let mut text = String::new();
    for (position, item) in items.iter().enumerate() {
        let left = items.len() - position;
        if text.len() > MAX_LIST_BYTES && left > 1 {
            return format!("{text} {conjunction} {left} more");
        }
        text += &match (position, left) {
            (0, _) => item.clone(),
            (_, 1) => format!(" {conjunction} {item}"),
            _ => format!(", {item}"),
        };
    }
    text
}

pub(crate) fn one_of(values: &[impl Serialize]) -> String {
    match values.iter().map(json).collect::<Vec<_>>().as_slice() {
        [] => "left out".into(),
        values => list(values, "or"),
    }
}

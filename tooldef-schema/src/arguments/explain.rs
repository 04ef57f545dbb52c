//! Violations as the model reads them: which field, what was expected, and what came.

use serde::Serialize;

use super::document::{Node, Slot};

const VALUE_BYTES: usize = 80;
const KEY_BYTES: usize = 128;
const LIST_BYTES: usize = 1024;

/// One way in which arguments break their schema.
#[derive(Debug)]
pub struct Violation {
    /// A JSON Pointer to the key at fault.
    pub path: String,
    /// What the schema wants there, in words.
    pub expected: String,
    /// What came, abridged.
    pub received: String,
    /// The violation in words, without a full stop.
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

impl From<Violation> for Violations {
    fn from(fault: Violation) -> Self {
        Self {
            first: vec![fault],
            more: false,
        }
    }
}

impl Violation {
    fn new(path: String, expected: String, received: String, clause: String) -> Self {
        Self {
            path,
            expected,
            received,
            clause,
        }
    }

    fn of(node: Node<'_>, expected: String, noun: &str, received: String) -> Self {
        let path = node.pointer();
        let subject = if path.is_empty() {
            "the arguments"
        } else {
            &path
        };
        let clause = format!("{subject} must be {expected}, got {noun}{received}");
        Self::new(path, expected, received, clause)
    }

    pub(super) fn of_value(node: Node<'_>, expected: String) -> Self {
        let noun = match node.slot {
            Slot::String { .. } => "the string ",
            Slot::Array(_) => "the array ",
            Slot::Object(_) => "the object ",
            _ => "",
        };
        Self::of(node, expected, noun, json(&node))
    }

    /// A number that cannot be held as it was written.
    pub(super) fn of_literal(node: Node<'_>, literal: &str) -> Self {
        let expected = if literal.contains(['.', 'e', 'E']) {
            format!("a number from {:e} to {:e}", f64::MIN, f64::MAX)
        } else {
            format!("within 64 bits, from {} to {}", i64::MIN, u64::MAX)
        };
        Self::of(node, expected, "", abridge(literal, VALUE_BYTES))
    }

    pub(super) fn of_key(key: Node<'_>, expected: String) -> Self {
        let path = key.pointer();
        let clause = format!("the key of {path} must be {expected}");
        Self::new(
            path,
            format!("under a key that is {expected}"),
            json(&key),
            clause,
        )
    }

    /// A key that the object does not have. `valid` describes those that it does.
    pub(super) fn undeclared(key: Node<'_>, valid: &[String]) -> Self {
        let path = key.pointer();
        let hint = match valid {
            [] => "no names are valid here".into(),
            [name] => format!("the only valid name is {name}"),
            names => format!("the valid names are {}", list(names, "and")),
        };
        let clause = format!("{path} is not a known name ({hint})");
        Self::new(
            path,
            format!("left out ({hint})"),
            json(&key.document.node(key.end())),
            clause,
        )
    }

    #[cold]
    pub(super) fn missing(object: Node<'_>, name: &str, expected: Option<String>) -> Self {
        let path = object.pointer() + &segment(name);
        let clause = match &expected {
            Some(expected) => format!("{path} is missing and must be {expected}"),
            None => format!("{path} is missing"),
        };
        Self::new(
            path,
            expected.unwrap_or_else(|| "present".into()),
            "nothing".into(),
            clause,
        )
    }
}

impl Node<'_> {
    /// The JSON Pointer to a value or a key.
    pub(super) fn pointer(self) -> String {
        let (target, mut node, mut pointer) = (self.index(), self.document.root(), String::new());
        while node.index() < target {
            let holder = node
                .children()
                .enumerate()
                .find(|(_, (_, child))| child.end() > target);
            let Some((position, (key, child))) = holder else {
                break;
            };
            pointer += &key.map_or_else(|| format!("/{position}"), |key| segment(key.text()));
            node = child;
        }
        pointer
    }
}

fn segment(key: &str) -> String {
    format!(
        "/{}",
        abridge(key, KEY_BYTES)
            .replace('~', "~0")
            .replace('/', "~1")
    )
}

pub(super) fn abridge(text: &str, bytes: usize) -> String {
    let kept = &text[..text.floor_char_boundary(bytes)];
    if kept.len() < text.len() {
        format!("{kept}…")
    } else {
        kept.into()
    }
}

/// The start of a value's JSON. Writing stops once the buffer is full.
pub(super) fn json(value: &impl Serialize) -> String {
    let mut buffer = [0; VALUE_BYTES + 4];
    let mut free = buffer.as_mut_slice();
    serde_json::to_writer(&mut free, value).ok();
    let written = VALUE_BYTES + 4 - free.len();
    abridge(&String::from_utf8_lossy(&buffer[..written]), VALUE_BYTES)
}

/// `a, b or c`, with a count in place of what would make it too long.
pub(super) fn list(items: &[String], conjunction: &str) -> String {
    let mut text = String::new();
    for (position, item) in items.iter().enumerate() {
        let left = items.len() - position;
        if text.len() > LIST_BYTES && left > 1 {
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

pub(super) fn one_of(values: &[impl Serialize]) -> String {
    match values.iter().map(json).collect::<Vec<_>>().as_slice() {
        [] => "left out".into(),
        values => list(values, "or"),
    }
}

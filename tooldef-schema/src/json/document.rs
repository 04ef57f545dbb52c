//! Parsed arguments: the text, and a flat list of the values in it.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU32};

use serde::{Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value};

use super::violation::Guide;

/// From here on, a float stands for more than one integer.
pub(crate) const MAX_EXACT_FLOAT: f64 = (1_u64 << 53) as f64;

/// One value. A container is followed by its contents, an object's as key, value, key, value.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Slot {
    Null,
    Bool(bool),
    Unsigned(u64),
    Negative(i64),
    Float(f64),
    String { start: u32, end: u32 },
    Array(Span),
    Object(Span),
}

impl Slot {
    #[inline]
    pub fn is_number(&self) -> bool {
        matches!(self, Slot::Unsigned(_) | Slot::Negative(_) | Slot::Float(_))
    }
}

/// How many items or members a container has, and the slots that they take.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub len: u32,
    pub start: u32,
    pub end: u32,
}

/// The arguments of one call.
#[derive(Debug, Default)]
pub struct Document {
    /// The text as sent, followed by the decoded form of the strings that had escapes.
    pub(crate) text: String,
    pub(crate) slots: Vec<Slot>,
    pub(crate) has_whole_float: bool,
    /// Whether the errors that serde ignores are counted as it is decoded.
    pub(crate) is_watched: bool,
    pub(crate) budget: Budget,
    /// Decimals that their types are given as other text than was sent, in the order of their slots.
    pub(crate) respelt: Box<[(usize, String)]>,
    pub(crate) guide: Option<Arc<dyn Guide>>,
}

/// What checking this call has cost.
#[derive(Debug, Default)]
pub(crate) struct Budget {
    /// How many more values the validator may visit. It is negative once they have run out.
    pub visits_left: AtomicI64,
    /// The time taken by patterns that need backtracking.
    pub micros: AtomicU32,
    /// One more than the index of a string that a pattern could not decide, or 0.
    pub undecided: AtomicU32,
}

/// What becomes of an object's member when a document is rearranged.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fate {
    Stays,
    MovesFirst,
    IsOmitted,
}

impl Document {
    #[inline]
    pub(crate) fn root(&self) -> Node<'_> {
        self.node(0)
    }

    #[inline]
    pub(crate) fn node(&self, index: usize) -> Node<'_> {
        debug_assert!(index < self.slots.len());
        let slot = self.slots.get(index).unwrap_or(&Slot::Null);
        Node {
            document: self,
            slot,
        }
    }

    /// A copy of the arguments.
    pub fn to_value(&self) -> Value {
        self.root().to_value()
    }

    /// The arguments as JSON text, without a `Value` between.
    pub fn to_json(&self) -> Box<RawValue> {
        to_raw_value(&self.root()).unwrap_or_default()
    }

    /// Appends a string, whose text need not be part of the arguments.
    pub(crate) fn push_string(&mut self, string: &str) {
        let start = self.text.len() as u32;
        self.text.push_str(string);
        let end = self.text.len() as u32;
        self.slots.push(Slot::String { start, end });
    }

    /// Adds a member to the root object, whose contents end where the list does.
    pub(crate) fn insert(&mut self, key: &str, value: &Document) {
        self.push_string(key);
        let text_offset = self.text.len() as u32;
        let slot_offset = self.slots.len() as u32;
        self.text.push_str(&value.text);
        self.slots.extend_from_slice(&value.slots);
        for slot in &mut self.slots[slot_offset as usize..] {
            match slot {
                Slot::String { start, end } => {
                    *start += text_offset;
                    *end += text_offset;
                }
                Slot::Array(span) | Slot::Object(span) => {
                    span.start += slot_offset;
                    span.end += slot_offset;
                }
                _ => {}
            }
        }
        let end = self.slots.len() as u32;
        if let Some(Slot::Object(root)) = self.slots.first_mut() {
            root.len += 1;
            root.end = end;
        }
    }

    /// Moves or removes the members whose values are at `indices`. Every index may change.
    pub(crate) fn rearrange(&mut self, indices: &[usize], fate: Fate) {
        fn copy(node: Node<'_>, fates: &[Fate], slots: &mut Vec<Slot>) {
            let at = slots.len();
            slots.push(*node.slot);
            let mut len = 0;
            for fate in [Fate::MovesFirst, Fate::Stays] {
                for (key, value) in node.children() {
                    if fates[value.index()] == fate {
                        slots.extend(key.map(|key| *key.slot));
                        copy(value, fates, slots);
                        len += 1;
                    }
                }
            }
            let start = at as u32 + 1;
            let end = slots.len() as u32;
            if let Slot::Array(span) | Slot::Object(span) = &mut slots[at] {
                *span = Span { len, start, end };
            }
        }
        if indices.is_empty() {
            return;
        }
        debug_assert!(self.respelt.is_empty(), "it holds indices");
        let mut fates = vec![Fate::Stays; self.slots.len()];
        for &index in indices {
            fates[index] = fate;
        }
        let mut slots = Vec::with_capacity(self.slots.len());
        copy(self.root(), &fates, &mut slots);
        self.slots = slots;
    }
}

/// A value within a document. An object's keys are nodes too.
#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    pub document: &'a Document,
    pub slot: &'a Slot,
}

/// A value in a container, with its key if it has one.
pub(crate) type Child<'a> = (Option<Node<'a>>, Node<'a>);

/// Where a value stands in its container.
#[derive(Clone, Copy)]
pub(crate) enum Segment<'a> {
    Position(usize),
    Key(&'a str),
}

/// One step on the way from the root to a value.
pub(crate) struct Step<'a> {
    pub container: Node<'a>,
    pub segment: Segment<'a>,
}

impl<'a> Node<'a> {
    pub fn index(self) -> usize {
        let first = self.document.slots.as_ptr().addr();
        std::ptr::from_ref(self.slot).addr().wrapping_sub(first) / size_of::<Slot>()
    }

    /// The text of a string or key, and nothing for any other value.
    #[inline]
    pub fn text(self) -> &'a str {
        let Slot::String { start, end } = *self.slot else {
            return "";
        };
        let text = self.document.text.get(start as usize..end as usize);
        debug_assert!(text.is_some());
        text.unwrap_or("")
    }

    #[inline]
    pub fn is_scalar(self) -> bool {
        !matches!(self.slot, Slot::Array(_) | Slot::Object(_))
    }

    #[inline]
    pub fn is_string(self) -> bool {
        matches!(self.slot, Slot::String { .. })
    }

    /// The text that a decimal's type is given in place of this value, if there is one.
    #[inline]
    pub fn respelt(self) -> Option<&'a str> {
        let all = &self.document.respelt;
        let found = all.binary_search_by_key(&self.index(), |(index, _)| *index);
        found.ok().map(|position| all[position].1.as_str())
    }

    /// Keys are short, so a loop is quicker than a call of `memcmp`.
    #[inline]
    pub fn is_text(self, text: &str) -> bool {
        let Slot::String { start, end } = *self.slot else {
            return false;
        };
        if (end - start) as usize != text.len() {
            return false;
        }
        let bytes = self.document.text.as_bytes();
        let own = bytes.get(start as usize..).unwrap_or_default();
        text.bytes().zip(own).all(|(a, b)| a == *b)
    }

    /// The number of items or members.
    #[inline]
    pub fn len(self) -> usize {
        match self.slot {
            Slot::Array(span) | Slot::Object(span) => span.len as usize,
            _ => 0,
        }
    }

    /// The items of an array.
    #[inline]
    pub fn items(self) -> Items<'a> {
        match self.slot {
            Slot::Array(span) => self.contents(span.start, span.len),
            _ => self.contents(0, 0),
        }
    }

    /// The keys and values of an object.
    #[inline]
    pub fn members(self) -> Members<'a> {
        match self.slot {
            Slot::Object(span) => Members(self.contents(span.start, span.len)),
            _ => Members(self.contents(0, 0)),
        }
    }

    #[inline]
    fn contents(self, next: u32, left: u32) -> Items<'a> {
        Items {
            document: self.document,
            next,
            left,
        }
    }

    /// The values in either kind of container.
    pub fn children(self) -> impl Iterator<Item = Child<'a>> {
        let items = self.items().map(|item| (None, item));
        items.chain(self.members().map(|(key, value)| (Some(key), value)))
    }

    /// The same values, each with its place.
    pub fn entries(self) -> impl Iterator<Item = (Segment<'a>, Self)> {
        self.children()
            .enumerate()
            .map(|(position, (key, value))| match key {
                Some(key) => (Segment::Key(key.text()), value),
                None => (Segment::Position(position), value),
            })
    }

    #[inline]
    pub fn get(self, name: &str) -> Option<Self> {
        self.members()
            .find(|(key, _)| key.is_text(name))
            .map(|(_, value)| value)
    }

    /// The index just past this value and its contents.
    pub fn end(self) -> usize {
        match self.slot {
            Slot::Array(span) | Slot::Object(span) => span.end as usize,
            _ => self.index() + 1,
        }
    }

    /// The way from the root to this value, or to the value of this key. It takes a pass over
    /// the containers on the way, so it is for refusals only.
    pub fn path(self) -> Vec<Step<'a>> {
        let target = self.index();
        let mut container = self.document.root();
        let mut steps = Vec::new();
        while container.index() < target
            && let Some((segment, child)) =
                container.entries().find(|(_, child)| child.end() > target)
        {
            steps.push(Step { container, segment });
            container = child;
        }
        steps
    }

    pub fn to_value(self) -> Value {
        self.to_value_with(&|_, _| ())
    }

    /// Converts to a `Value`, letting `amend` add to each object.
    pub fn to_value_with(self, amend: &impl Fn(Self, &mut Map<String, Value>)) -> Value {
        match *self.slot {
            Slot::Null => Value::Null,
            Slot::Bool(value) => value.into(),
            Slot::Unsigned(value) => value.into(),
            Slot::Negative(value) => value.into(),
            Slot::Float(value) => value.into(),
            Slot::String { .. } => self.text().into(),
            Slot::Array(_) => self.items().map(|item| item.to_value_with(amend)).collect(),
            Slot::Object(_) => {
                let mut map = Map::with_capacity(self.len());
                for (key, value) in self.members() {
                    map.insert(key.text().to_owned(), value.to_value_with(amend));
                }
                amend(self, &mut map);
                Value::Object(map)
            }
        }
    }
}

impl Serialize for Node<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self.slot {
            Slot::String { .. } => serializer.serialize_str(self.text()),
            Slot::Array(_) => serializer.collect_seq(self.items()),
            Slot::Object(_) => serializer.collect_map(self.members()),
            _ => self.to_value().serialize(serializer),
        }
    }
}

pub(crate) struct Items<'a> {
    document: &'a Document,
    next: u32,
    pub left: u32,
}

impl<'a> Iterator for Items<'a> {
    type Item = Node<'a>;

    #[inline]
    fn next(&mut self) -> Option<Node<'a>> {
        self.left = self.left.checked_sub(1)?;
        let slot = self.document.slots.get(self.next as usize)?;
        self.next = match slot {
            Slot::Array(span) | Slot::Object(span) => span.end,
            _ => self.next + 1,
        };
        Some(Node {
            document: self.document,
            slot,
        })
    }
}

pub(crate) struct Members<'a>(pub Items<'a>);

impl<'a> Iterator for Members<'a> {
    type Item = (Node<'a>, Node<'a>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let key = self.0.next as usize;
        self.0.next += 1;
        let value = self.0.next()?;
        let slot = value.document.slots.get(key)?;
        Some((Node { slot, ..value }, value))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (0, Some(self.0.left as usize))
    }
}

/// Whether a float has no fraction. `fract` would be a library call on many targets.
#[inline]
pub(crate) fn is_whole(float: f64) -> bool {
    float as i64 as f64 == float || float.abs() >= MAX_EXACT_FLOAT
}

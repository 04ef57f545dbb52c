//! Parsed arguments: the text, and a flat list of the values in it.

use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

use super::pattern::Backtracking;

/// From here on, a float stands for more than one integer.
pub(super) const EXACT_LIMIT: f64 = (1_u64 << 53) as f64;

/// One value. A container is followed by its contents, an object's as key, value, key, value.
#[derive(Clone, Copy, Debug)]
pub(super) enum Slot {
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
pub(super) struct Span {
    pub len: u32,
    pub start: u32,
    pub end: u32,
}

/// The arguments of one call.
#[derive(Debug, Default)]
pub struct Document {
    /// The text as sent, followed by the decoded form of the strings that had escapes.
    pub(super) text: String,
    pub(super) slots: Vec<Slot>,
    pub(super) has_whole_float: bool,
    pub(super) backtracking: Backtracking,
}

impl Document {
    #[inline]
    pub(super) fn root(&self) -> Node<'_> {
        self.node(0)
    }

    #[inline]
    pub(super) fn node(&self, index: usize) -> Node<'_> {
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

    /// Appends a string, whose text need not be part of the arguments.
    pub(super) fn push_string(&mut self, string: &str) {
        let start = self.text.len() as u32;
        self.text.push_str(string);
        let end = self.text.len() as u32;
        self.slots.push(Slot::String { start, end });
    }

    /// Adds a member to the root object, whose contents end where the list does.
    pub(super) fn insert(&mut self, key: &str, value: &Document) {
        self.push_string(key);
        let (text, slots) = (self.text.len() as u32, self.slots.len() as u32);
        let moved = |span: Span| Span {
            start: span.start + slots,
            end: span.end + slots,
            ..span
        };
        self.text.push_str(&value.text);
        self.slots
            .extend(value.slots.iter().map(|&slot| match slot {
                Slot::String { start, end } => Slot::String {
                    start: start + text,
                    end: end + text,
                },
                Slot::Array(span) => Slot::Array(moved(span)),
                Slot::Object(span) => Slot::Object(moved(span)),
                scalar => scalar,
            }));
        let end = self.slots.len() as u32;
        if let Some(Slot::Object(root)) = self.slots.first_mut() {
            root.len += 1;
            root.end = end;
        }
    }

    /// Removes the members whose values are the nulls at `indices`.
    pub(super) fn omit(&mut self, indices: &[usize]) {
        fn copy(node: Node<'_>, omitted: &[bool], slots: &mut Vec<Slot>) {
            let at = slots.len();
            slots.push(*node.slot);
            let mut len = 0;
            for (key, value) in node.children() {
                if omitted.get(value.index()) != Some(&true) {
                    slots.extend(key.map(|key| *key.slot));
                    copy(value, omitted, slots);
                    len += 1;
                }
            }
            let (start, end) = (at as u32 + 1, slots.len() as u32);
            if let Some(Slot::Array(span) | Slot::Object(span)) = slots.get_mut(at) {
                *span = Span { len, start, end };
            }
        }
        let mut omitted = vec![false; self.slots.len()];
        indices.iter().for_each(|&index| omitted[index] = true);
        let mut slots = Vec::with_capacity(self.slots.len());
        copy(self.root(), &omitted, &mut slots);
        self.slots = slots;
    }
}

/// A value within a document. An object's keys are nodes too.
#[derive(Clone, Copy)]
pub(super) struct Node<'a> {
    pub document: &'a Document,
    pub slot: &'a Slot,
}

/// A value in a container, with its key if it has one.
pub(super) type Child<'a> = (Option<Node<'a>>, Node<'a>);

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
        self.document
            .text
            .get(start as usize..end as usize)
            .unwrap_or("")
    }

    /// Keys are short, so a loop is quicker than a call of `memcmp`.
    #[inline]
    pub fn is_text(self, text: &str) -> bool {
        let Slot::String { start, end } = *self.slot else {
            return false;
        };
        let own = || {
            self.document
                .text
                .as_bytes()
                .get(start as usize..)
                .unwrap_or_default()
        };
        (end - start) as usize == text.len() && text.bytes().zip(own()).all(|(a, b)| a == *b)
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
        self.contents(if let Slot::Array(span) = self.slot {
            Some(span)
        } else {
            None
        })
    }

    /// The keys and values of an object.
    #[inline]
    pub fn members(self) -> Members<'a> {
        Members(self.contents(if let Slot::Object(span) = self.slot {
            Some(span)
        } else {
            None
        }))
    }

    #[inline]
    fn contents(self, span: Option<&Span>) -> Items<'a> {
        let (next, left) = span.map_or((0, 0), |span| (span.start, span.len));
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
                let mut map = Map::new();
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

pub(super) struct Items<'a> {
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

pub(super) struct Members<'a>(pub Items<'a>);

impl<'a> Iterator for Members<'a> {
    type Item = (Node<'a>, Node<'a>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let key = self.0.next as usize;
        self.0.next += 1;
        let value = self.0.next()?;
        Some((
            Node {
                slot: value.document.slots.get(key)?,
                ..value
            },
            value,
        ))
    }
}

/// Whether a float has no fraction. `fract` would be a library call on many targets.
#[inline]
pub(super) fn is_whole(float: f64) -> bool {
    float as i64 as f64 == float || float.abs() >= EXACT_LIMIT
}

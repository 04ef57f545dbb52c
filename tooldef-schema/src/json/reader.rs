//! Lays out what serde_json reads as slots, and notes what needs a second look.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::document::{Slot, Span, is_whole};

pub(super) struct Reader<'t> {
    text: &'t str,
    levels_left: usize,
    pub slots: Vec<Slot>,
    pub has_whole_float: bool,
    /// Boxed and optional, because most calls have nothing to note.
    pub notes: Option<Box<Notes>>,
}

#[derive(Default)]
pub(super) struct Notes {
    /// Strings that had escapes. They will follow the text.
    pub unescaped: String,
    /// Objects that may hold a repeated or a reserved key.
    pub suspects: Vec<usize>,
    pub has_huge_float: bool,
    pub is_too_deep: bool,
}

impl<'t> Reader<'t> {
    #[inline]
    pub fn new(text: &'t str, depth: usize) -> Self {
        let slots = Vec::with_capacity((text.len() / 5 + 4).min(1 << 14));
        Self {
            text,
            levels_left: depth,
            slots,
            has_whole_float: false,
            notes: None,
        }
    }

    #[inline]
    pub fn read(&mut self) -> serde_json::Result<()> {
        let mut json = serde_json::Deserializer::from_str(self.text);
        self.deserialize(&mut json)?;
        json.end()
    }

    #[cold]
    fn notes(&mut self) -> &mut Notes {
        self.notes.get_or_insert_default()
    }

    #[inline]
    fn push<E>(&mut self, slot: Slot) -> Result<(), E> {
        self.slots.push(slot);
        Ok(())
    }

    /// Starts a container. Until it is closed, its span covers every later slot. A value thus has
    /// a path even if reading stops at it, as it does at `1e999`.
    #[inline]
    fn open(&mut self, container: fn(Span) -> Slot) -> usize {
        let index = self.slots.len();
        self.slots.push(container(Span {
            len: u32::MAX,
            start: index as u32 + 1,
            end: u32::MAX,
        }));
        index
    }

    #[inline]
    fn descend<E: de::Error>(&mut self) -> Result<(), E> {
        if self.levels_left == 0 {
            self.notes().is_too_deep = true;
            return Err(E::custom("too deep"));
        }
        self.levels_left -= 1;
        Ok(())
    }

    #[inline]
    fn close(&mut self, index: usize, len: u32) {
        self.levels_left += 1;
        let end = self.slots.len() as u32;
        if let Some(Slot::Array(span) | Slot::Object(span)) = self.slots.get_mut(index) {
            span.len = len;
            span.end = end;
        }
    }

    /// Where `part` starts in the text, if it is a part of it.
    #[inline]
    fn offset(&self, part: &str) -> Option<usize> {
        let offset = part.as_ptr().addr().wrapping_sub(self.text.as_ptr().addr());
        (offset <= self.text.len()).then_some(offset)
    }

    /// Keeps a string that had escapes, and tells where it will start.
    fn keep(&mut self, string: &str) -> usize {
        let start = self.text.len() + self.notes().unescaped.len();
        self.notes().unescaped.push_str(string);
        start
    }

    #[inline]
    fn push_string<E>(&mut self, start: usize, string: &str) -> Result<(), E> {
        self.push(Slot::String {
            start: start as u32,
            end: (start + string.len()) as u32,
        })
    }
}

impl<'t> DeserializeSeed<'t> for &mut Reader<'t> {
    type Value = ();

    #[inline]
    fn deserialize<D: Deserializer<'t>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_any(self)
    }
}

impl<'t> Visitor<'t> for &mut Reader<'t> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.push(Slot::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<(), E> {
        self.push(Slot::Bool(value))
    }

    #[inline]
    fn visit_u64<E>(self, value: u64) -> Result<(), E> {
        self.push(Slot::Unsigned(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<(), E> {
        self.push(Slot::Negative(value))
    }

    #[inline]
    fn visit_f64<E>(self, value: f64) -> Result<(), E> {
        if is_whole(value) {
            self.has_whole_float = true;
            if value.abs() >= i64::MAX as f64 {
                self.notes().has_huge_float = true;
            }
        }
        self.push(Slot::Float(value))
    }

    #[inline]
    fn visit_borrowed_str<E>(self, value: &'t str) -> Result<(), E> {
        let start = self.offset(value).unwrap_or_else(|| self.keep(value));
        self.push_string(start, value)
    }

    fn visit_str<E>(self, value: &str) -> Result<(), E> {
        let start = self.keep(value);
        self.push_string(start, value)
    }

    fn visit_seq<A: SeqAccess<'t>>(self, mut items: A) -> Result<(), A::Error> {
        let index = self.open(Slot::Array);
        let mut len = 0;
        self.descend()?;
        while items.next_element_seed(&mut *self)?.is_some() {
            len += 1;
        }
        self.close(index, len);
        Ok(())
    }

    fn visit_map<A: MapAccess<'t>>(self, mut members: A) -> Result<(), A::Error> {
        let index = self.open(Slot::Object);
        let mut len = 0;
        let mut marks = RESERVED_MARK;
        let mut clashes = 0;
        while let Some(mark) = members.next_key_seed(KeyReader(self))? {
            if mark == NUMBER_MARK {
                self.slots.pop();
                return self.visit_f64(finite(&members.next_value::<String>()?)?);
            } else if len == 0 {
                self.descend()?;
            }
            clashes |= marks & mark;
            marks |= mark;
            members.next_value_seed(&mut *self)?;
            len += 1;
        }
        if len == 0 {
            self.descend()?;
        } else if clashes != 0 {
            self.notes().suspects.push(index);
        }
        self.close(index, len);
        Ok(())
    }
}

#[cold]
fn finite<E: de::Error>(literal: &str) -> Result<f64, E> {
    match literal.parse::<f64>() {
        Ok(float) if float.is_finite() => Ok(float),
        _ => Err(E::custom("number out of range")),
    }
}

const RESERVED_MARK: u64 = 1 << 63;
/// With `arbitrary_precision`, serde_json presents a float as a map, with a key that is not in
/// the text. That is no level of nesting.
const NUMBER_MARK: u64 = 0;

/// One bit, which equal keys share, so that most objects need no comparison of keys.
#[inline]
fn mark(key: &str) -> u64 {
    match *key.as_bytes() {
        [b'$', ..] => RESERVED_MARK,
        [first, .., last] => 1 << ((first as usize + last as usize * 5 + key.len() * 11) % 64),
        [only] => 1 << (only % 64),
        [] => 1,
    }
}

/// Reads a key, and returns its mark.
struct KeyReader<'r, 't>(&'r mut Reader<'t>);

impl<'t> DeserializeSeed<'t> for KeyReader<'_, 't> {
    type Value = u64;

    #[inline]
    fn deserialize<D: Deserializer<'t>>(self, json: D) -> Result<u64, D::Error> {
        json.deserialize_str(self)
    }
}

impl<'t> Visitor<'t> for KeyReader<'_, 't> {
    type Value = u64;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a key")
    }

    #[inline]
    fn visit_borrowed_str<E>(self, key: &'t str) -> Result<u64, E> {
        let Some(start) = self.0.offset(key) else {
            return Ok(NUMBER_MARK);
        };
        self.0.push_string(start, key).map(|()| mark(key))
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<u64, E> {
        self.0.visit_str(key).map(|()| mark(key))
    }
}

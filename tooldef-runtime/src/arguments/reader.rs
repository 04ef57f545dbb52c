//! Lays out what serde_json reads as slots, and notes what needs a second look.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::document::{Slot, Span, is_whole};

#[derive(Default)]
pub(super) struct Reader<'t> {
    text: &'t str,
    pub slots: Vec<Slot>,
    /// Strings that had escapes. They will follow the text.
    pub unescaped: String,
    levels_left: usize,
    /// Objects that may hold a repeated or a reserved key.
    pub suspects: Vec<usize>,
    pub has_whole_float: bool,
    pub has_huge_float: bool,
    pub is_too_deep: bool,
}

impl<'t> Reader<'t> {
    #[inline]
    pub fn new(text: &'t str, depth: usize) -> Self {
        let slots = Vec::with_capacity((text.len() / 5 + 4).min(1 << 14));
        Self {
            text,
            slots,
            levels_left: depth,
            ..Self::default()
        }
    }

    #[inline]
    pub fn read(&mut self) -> serde_json::Result<()> {
        let mut json = serde_json::Deserializer::from_str(self.text);
        self.deserialize(&mut json)?;
        json.end()
    }

    #[inline]
    fn push<E>(&mut self, slot: Slot) -> Result<(), E> {
        self.slots.push(slot);
        Ok(())
    }

    /// Starts a container. Until it is closed it takes in all that follows, so that a place has a
    /// path even when reading stops there.
    #[inline]
    fn open<E: de::Error>(&mut self, container: fn(Span) -> Slot) -> Result<usize, E> {
        if self.levels_left == 0 {
            self.is_too_deep = true;
            return Err(E::custom("too deep"));
        }
        self.levels_left -= 1;
        let index = self.slots.len();
        self.push(container(Span {
            len: u32::MAX,
            start: index as u32 + 1,
            end: u32::MAX,
        }))?;
        Ok(index)
    }

    #[inline]
    fn close(&mut self, index: usize, len: u32) {
        self.levels_left += 1;
        let end = self.slots.len() as u32;
        if let Some(Slot::Array(span) | Slot::Object(span)) = self.slots.get_mut(index) {
            (span.len, span.end) = (len, end);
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
        self.unescaped.push_str(string);
        self.text.len() + self.unescaped.len() - string.len()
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

    fn visit_u64<E>(self, value: u64) -> Result<(), E> {
        self.push(Slot::Unsigned(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<(), E> {
        self.push(Slot::Negative(value))
    }

    fn visit_f64<E>(self, value: f64) -> Result<(), E> {
        if is_whole(value) {
            self.has_whole_float = true;
            self.has_huge_float |= value.abs() >= i64::MAX as f64;
        }
        self.push(Slot::Float(value))
    }

    fn visit_borrowed_str<E>(self, value: &'t str) -> Result<(), E> {
        let start = self.offset(value).unwrap_or_else(|| self.keep(value));
        self.push(Slot::String {
            start: start as u32,
            end: (start + value.len()) as u32,
        })
    }

    fn visit_str<E>(self, value: &str) -> Result<(), E> {
        let start = self.keep(value);
        self.push(Slot::String {
            start: start as u32,
            end: (start + value.len()) as u32,
        })
    }

    fn visit_seq<A: SeqAccess<'t>>(self, mut items: A) -> Result<(), A::Error> {
        let index = self.open(Slot::Array)?;
        let mut len = 0;
        while items.next_element_seed(&mut *self)?.is_some() {
            len += 1;
        }
        self.close(index, len);
        Ok(())
    }

    fn visit_map<A: MapAccess<'t>>(self, mut members: A) -> Result<(), A::Error> {
        // The first key tells whether this is an object at all, so it takes its slot afterwards.
        let mut key = members.next_key_seed(KeyReader(self))?;
        if let Some(Key::Number) = key {
            let float = members.next_value::<String>()?.parse().ok();
            return match float.filter(|float: &f64| float.is_finite()) {
                Some(float) => self.visit_f64(float),
                None => Err(de::Error::custom("number out of range")),
            };
        }
        let index = self.open(Slot::Object)?;
        let (mut len, mut marks, mut clashes) = (0, RESERVED_MARK, 0);
        while let Some(Key::Name { start, end, mark }) = key {
            self.slots.push(Slot::String { start, end });
            clashes |= marks & mark;
            marks |= mark;
            members.next_value_seed(&mut *self)?;
            len += 1;
            key = members.next_key_seed(KeyReader(self))?;
        }
        if clashes != 0 {
            self.suspects.push(index);
        }
        self.close(index, len);
        Ok(())
    }
}

const RESERVED_MARK: u64 = 1 << 63;

enum Key {
    /// Equal keys have the same one-bit `mark`, so most objects need no comparisons.
    Name { start: u32, end: u32, mark: u64 },
    /// With `arbitrary_precision`, serde_json presents a float as a map with a key of its own.
    Number,
}

struct KeyReader<'r, 't>(&'r mut Reader<'t>);

impl<'t> DeserializeSeed<'t> for KeyReader<'_, 't> {
    type Value = Key;

    #[inline]
    fn deserialize<D: Deserializer<'t>>(self, json: D) -> Result<Key, D::Error> {
        json.deserialize_str(self)
    }
}

impl Key {
    #[inline]
    fn named(name: &str, start: usize) -> Self {
        let mark = match name.as_bytes() {
            [b'$', ..] => RESERVED_MARK,
            [first, .., last] => {
                1 << ((*first as usize + *last as usize * 5 + name.len() * 11) % 64)
            }
            short => 1 << (short.first().unwrap_or(&0) % 64),
        };
        Key::Name {
            start: start as u32,
            end: (start + name.len()) as u32,
            mark,
        }
    }
}

impl<'t> Visitor<'t> for KeyReader<'_, 't> {
    type Value = Key;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a key")
    }

    #[inline]
    fn visit_borrowed_str<E>(self, name: &'t str) -> Result<Key, E> {
        Ok(self
            .0
            .offset(name)
            .map_or(Key::Number, |start| Key::named(name, start)))
    }

    fn visit_str<E>(self, name: &str) -> Result<Key, E> {
        Ok(Key::named(name, self.0.keep(name)))
    }
}

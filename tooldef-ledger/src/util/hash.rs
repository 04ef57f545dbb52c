use serde_json::{Number, Value};
use sha2::{Digest, Sha256};

/// SHA-256 over a fixed encoding, in which no two sequences of parts have the same bytes.
///
/// Stored records and forwarded keys depend on every byte: a change needs a new format version.
/// Numbers are hashed as numbers, since the way that libraries print floats changes over time.
pub struct Hasher {
    digest: Sha256,
    /// Most parts are a few bytes, and cost less to copy than to hand to the digest one by one.
    unhashed: Vec<u8>,
}

const BUFFER_BYTES: usize = 1024;

impl Hasher {
    pub fn new(purpose: &str) -> Self {
        let hasher = Self {
            digest: Sha256::new(),
            unhashed: Vec::with_capacity(BUFFER_BYTES),
        };
        hasher.text("tooldef/1").text(purpose)
    }

    pub fn text(mut self, text: &str) -> Self {
        self.write_bytes(b's', text.as_bytes());
        self
    }

    pub fn optional(self, text: Option<&str>) -> Self {
        match text {
            Some(text) => self.text(text),
            None => self.json(&Value::Null),
        }
    }

    /// The order of keys and the spelling of numbers make no difference.
    pub fn json(mut self, value: &Value) -> Self {
        self.write_json(value);
        self
    }

    pub fn finish(self) -> String {
        hex(&self.digest.chain_update(self.unhashed).finalize())
    }

    fn write_json(&mut self, value: &Value) {
        match value {
            Value::Null => self.write_header(b'n', 0),
            Value::Bool(value) => self.write_bytes(b'b', &[u8::from(*value)]),
            Value::Number(number) => match whole(number) {
                Some(integer) => self.write_bytes(b'i', &integer.to_be_bytes()),
                None => self.write_bytes(b'f', &number.as_f64().unwrap_or_default().to_be_bytes()),
            },
            Value::String(text) => self.write_bytes(b's', text.as_bytes()),
            Value::Array(items) => {
                self.write_header(b'a', items.len());
                for item in items {
                    self.write_json(item);
                }
            }
            Value::Object(members) => {
                let mut members: Vec<_> = members.iter().collect();
                members.sort_unstable_by_key(|&(key, _)| key);
                self.write_header(b'o', members.len());
                for (key, member) in members {
                    self.write_bytes(b's', key.as_bytes());
                    self.write_json(member);
                }
            }
        }
    }

    #[inline]
    fn write_header(&mut self, tag: u8, length: usize) {
        if self.unhashed.len() >= BUFFER_BYTES / 2 {
            self.flush();
        }
        self.unhashed.push(tag);
        self.unhashed
            .extend_from_slice(&(length as u64).to_be_bytes());
    }

    #[inline]
    fn write_bytes(&mut self, tag: u8, bytes: &[u8]) {
        self.write_header(tag, bytes.len());
        if bytes.len() < BUFFER_BYTES / 4 {
            self.unhashed.extend_from_slice(bytes);
        } else {
            self.flush();
            self.digest.update(bytes);
        }
    }

    #[inline(never)]
    fn flush(&mut self) {
        self.digest.update(&self.unhashed);
        self.unhashed.clear();
    }
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    const DIGITS: &[u8; 16] = b"0123456789abcdef";
    let pairs: Vec<_> = bytes
        .iter()
        .map(|&byte| {
            [
                DIGITS[usize::from(byte >> 4)],
                DIGITS[usize::from(byte & 15)],
            ]
        })
        .collect();
    String::from_utf8(pairs.into_flattened()).unwrap_or_default()
}

/// The integer that `number` is, whether it was spelt `7` or `7.0`.
pub(crate) fn whole(number: &Number) -> Option<i128> {
    let float = number.as_f64().unwrap_or_default();
    let is_whole = float.fract() == 0.0 && float.abs() < 2e19;
    number.as_i128().or(is_whole.then_some(float as i128))
}

use serde_json::{Number, Value};
use sha2::{Digest, Sha256};

/// SHA-256 over a fixed encoding, in which no two sequences of parts have the same bytes.
///
/// Stored records and forwarded keys depend on every byte: a change needs a new format version.
/// Numbers are hashed as numbers, since the way that libraries print floats changes over time.
pub struct Hasher(Sha256);

impl Hasher {
    pub fn new(purpose: &str) -> Self {
        Self(Sha256::new()).text("tooldef/1").text(purpose)
    }

    fn header(self, tag: u8, length: usize) -> Self {
        let length = (length as u64).to_be_bytes();
        Self(self.0.chain_update([tag]).chain_update(length))
    }

    fn bytes(self, tag: u8, bytes: &[u8]) -> Self {
        Self(self.header(tag, bytes.len()).0.chain_update(bytes))
    }

    pub fn text(self, text: &str) -> Self {
        self.bytes(b's', text.as_bytes())
    }

    pub fn optional(self, text: Option<&str>) -> Self {
        match text {
            Some(text) => self.text(text),
            None => self.json(&Value::Null),
        }
    }

    /// The order of keys and the spelling of numbers make no difference.
    pub fn json(self, value: &Value) -> Self {
        match value {
            Value::Null => self.header(b'n', 0),
            Value::Bool(value) => self.bytes(b'b', &[u8::from(*value)]),
            Value::Number(number) => self.number(number),
            Value::String(text) => self.text(text),
            Value::Array(items) => items
                .iter()
                .fold(self.header(b'a', items.len()), Self::json),
            Value::Object(members) => {
                let mut members: Vec<_> = members.iter().collect();
                members.sort_unstable_by_key(|&(key, _)| key);
                let start = self.header(b'o', members.len());
                members
                    .into_iter()
                    .fold(start, |hash, (key, value)| hash.text(key).json(value))
            }
        }
    }

    fn number(self, number: &Number) -> Self {
        match whole(number) {
            Some(integer) => self.bytes(b'i', &integer.to_be_bytes()),
            None => self.bytes(b'f', &number.as_f64().unwrap_or_default().to_be_bytes()),
        }
    }

    pub fn finish(self) -> String {
        let digest: [u8; 32] = self.0.finalize().into();
        let digits = digest.into_iter().flat_map(|byte| [byte >> 4, byte & 15]);
        digits
            .filter_map(|digit| char::from_digit(digit.into(), 16))
            .collect()
    }
}

/// The integer that `number` is, whether it was spelt `7` or `7.0`.
pub(crate) fn whole(number: &Number) -> Option<i128> {
    let float = number.as_f64().unwrap_or_default();
    let is_whole = float.fract() == 0.0 && float.abs() < 2e19;
    number.as_i128().or(is_whole.then_some(float as i128))
}

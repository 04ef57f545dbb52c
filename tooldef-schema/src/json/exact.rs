//! Reads JSON into a `Value` without rounding an integer.

use std::borrow::Cow;

use serde_json::{Number, Value};

use super::parse::literals;

/// The fewest digits of an integer that does not fit 64 bits.
const LONG_DIGITS: usize = 19;

/// Parses `json`. An integer that a `Value` cannot hold becomes a string of its digits.
pub fn exact_value(json: &str) -> serde_json::Result<Value> {
    serde_json::from_str(&quote_long_integers(json))
}

/// `json`, with quotes around each integer that a `Value` cannot hold.
pub fn quote_long_integers(json: &str) -> Cow<'_, str> {
    let mut quoted = String::new();
    let mut copied = 0;
    for literal in literals(json).filter(|literal| is_rounded(literal)) {
        let start = literal.as_ptr().addr() - json.as_ptr().addr();
        quoted.extend([&json[copied..start], "\"", literal, "\""]);
        copied = start + literal.len();
    }
    if copied == 0 {
        return json.into();
    }
    (quoted + &json[copied..]).into()
}

/// An application may have turned on serde_json's `arbitrary_precision`, which rounds nothing.
fn is_rounded(literal: &str) -> bool {
    literal.len() >= LONG_DIGITS
        && !literal.contains(['.', 'e', 'E'])
        && !literal
            .parse()
            .is_ok_and(|number: Number| number.to_string() == literal)
}

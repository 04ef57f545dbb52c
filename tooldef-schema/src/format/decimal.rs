//! Decimal numbers of any length, compared exactly.

use std::cmp::Ordering;
use std::fmt;
use std::num::IntErrorKind;

use serde_json::{Map, Value};

use super::{DECIMAL_KEYWORD, Reading};

/// The pattern that schemars gives to `rust_decimal::Decimal` and `bigdecimal::BigDecimal`.
const STANDARD_PATTERN: &str = r"^-?\d+(\.\d+)?([eE]\d+)?$";

/// The most places after the point that `rust_decimal` holds. Its digits must also fit 96 bits.
const MAX_FIXED_SCALE: i64 = 28;

pub(crate) fn is_standard_pattern(pattern: &Value) -> bool {
    pattern == STANDARD_PATTERN
}

/// The value of [`DECIMAL_KEYWORD`] for a derived schema, if it takes a number or a patterned string.
///
/// A field's own pattern replaces that of schemars, so any pattern that speaks only of digits makes
/// a decimal. Under another pattern the type may be a decimal or, say, a length that can be "auto".
pub(crate) fn decimal_mark(schema: &Value) -> Option<bool> {
    let types = schema["type"].as_array()?;
    if !types.contains(&"string".into()) || !types.contains(&"number".into()) {
        return None;
    }
    let syntax = schema["pattern"]
        .as_str()?
        .replace(r"\d", "")
        .replace("[eE]", "");
    Some(
        syntax
            .chars()
            .all(|c| c.is_ascii_digit() || r"^$()[]{}?!*+-|.,:\".contains(c)),
    )
}

pub(super) fn read(text: &str) -> Option<Reading> {
    let decimal = Decimal::parse(text)?;
    Some(Reading {
        canonical: decimal.to_string(),
        is_standard: decimal.is_fixed_precision() && !text.contains('_'),
    })
}

/// The number `digits × 10^exponent`. Equal numbers have equal fields.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Decimal {
    is_negative: bool,
    /// With no zero at either end, and so empty for zero.
    digits: String,
    exponent: i64,
}

impl Decimal {
    /// Reads every spelling that the decimal crates take, such as `+1_000.`, `.5` and `1E-3`.
    pub fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let mantissa = mantissa.replace('_', "");
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((&mantissa, ""));
        let digits = [whole, fraction].concat();
        if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        // `BigDecimal` takes `1e99999999999`, so it must count as a number that is too large.
        let exponent = i64::from(match exponent.parse::<i32>() {
            Ok(exponent) => exponent,
            Err(error) if *error.kind() == IntErrorKind::PosOverflow => i32::MAX,
            Err(error) if *error.kind() == IntErrorKind::NegOverflow => i32::MIN,
            Err(_) => return None,
        });
        let trailing_zeros = digits.len() - digits.trim_end_matches('0').len();
        Some(match digits.trim_matches('0') {
            "" => Self::default(),
            significant => Self {
                is_negative: text.starts_with('-'),
                digits: significant.to_owned(),
                exponent: exponent + trailing_zeros as i64 - fraction.len() as i64,
            },
        })
    }

    /// The value of a JSON number, as it is printed.
    pub fn of_number(number: &Value) -> Option<Self> {
        Self::parse(&number.as_number()?.to_string())
    }

    pub fn significant_digits(&self) -> usize {
        self.digits.len()
    }

    pub fn is_integer(&self) -> bool {
        self.exponent >= 0
    }

    /// How many digits stand before the point. Below 0.1, minus the zeros that follow it.
    pub fn magnitude(&self) -> i64 {
        self.digits.len() as i64 + self.exponent
    }

    /// Whether `rust_decimal` holds it without rounding.
    pub fn is_fixed_precision(&self) -> bool {
        if !(-MAX_FIXED_SCALE..=MAX_FIXED_SCALE).contains(&self.exponent) {
            return false;
        }
        let Ok(digits) = self.digits.parse::<u128>() else {
            return self.digits.is_empty();
        };
        let scale = 10_u128.pow(self.exponent.max(0) as u32);
        digits
            .checked_mul(scale)
            .is_some_and(|mantissa| mantissa < 1 << 96)
    }

    fn is_multiple_of(&self, step: &Self) -> bool {
        let Ok(divisor) = step.digits.parse::<u64>().map(u128::from) else {
            return false;
        };
        if self.digits.is_empty() || self.exponent < step.exponent {
            return self.digits.is_empty();
        }
        // Each zero supplies a factor of two and of five, and a `u64` has fewer than 64 of those.
        let zeros = std::iter::repeat_n(0, (self.exponent - step.exponent).min(64) as usize);
        let digits = self.digits.bytes().map(|byte| u128::from(byte - b'0'));
        let remainder = digits
            .chain(zeros)
            .fold(0, |rest, digit| (rest * 10 + digit) % divisor);
        remainder == 0
    }

    fn sign(&self) -> i8 {
        if self.is_negative {
            -1
        } else {
            i8::from(!self.digits.is_empty())
        }
    }

    fn compare(&self, other: &Self) -> Ordering {
        let mut size = (self.magnitude(), &self.digits).cmp(&(other.magnitude(), &other.digits));
        if self.is_negative {
            size = size.reverse();
        }
        self.sign().cmp(&other.sign()).then(size)
    }
}

/// The canonical spelling: plain where `rust_decimal` holds the number, and otherwise an integer
/// with an exponent. `BigDecimal` reads the latter exactly, and `rust_decimal` refuses it, whereas
/// it would round the same number in plain form.
impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = &self.digits;
        let sign = if self.is_negative { "-" } else { "" };
        if !self.is_fixed_precision() {
            return write!(f, "{sign}{digits}e{}", self.exponent);
        }
        let places = self.exponent.unsigned_abs() as usize;
        if self.is_integer() {
            let width = (digits.len() + places).max(1);
            return write!(f, "{sign}{digits:0<width$}");
        }
        let padded = format!("{digits:0>width$}", width = places + 1);
        let (whole, fraction) = padded.split_at(padded.len() - places);
        write!(f, "{sign}{whole}.{fraction}")
    }
}

/// The keywords of a decimal's schema that bound a number, for holding a string to them.
pub(crate) struct DecimalBounds {
    bounds: Vec<(Decimal, Test)>,
    /// Whether the type may take strings that are no numbers.
    takes_words: bool,
}

/// Whether a value meets a keyword's operand.
type Test = fn(&Decimal, &Decimal) -> bool;

impl DecimalBounds {
    pub fn of(schema: &Map<String, Value>) -> Self {
        let tests: [(&str, Test); 5] = [
            ("minimum", |value, min| value.compare(min).is_ge()),
            ("maximum", |value, max| value.compare(max).is_le()),
            ("exclusiveMinimum", |value, min| value.compare(min).is_gt()),
            ("exclusiveMaximum", |value, max| value.compare(max).is_lt()),
            ("multipleOf", Decimal::is_multiple_of),
        ];
        let bounds = tests
            .into_iter()
            .filter_map(|(keyword, test)| Some((Decimal::of_number(schema.get(keyword)?)?, test)));
        Self {
            bounds: bounds.collect(),
            takes_words: schema.get(DECIMAL_KEYWORD) == Some(&Value::Bool(false)),
        }
    }

    pub fn allow(&self, text: &str) -> bool {
        if self.bounds.is_empty() {
            return true;
        }
        match Decimal::parse(text) {
            Some(value) => self.bounds.iter().all(|(bound, test)| test(&value, bound)),
            None => self.takes_words,
        }
    }
}

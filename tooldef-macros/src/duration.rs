//! Reads durations such as `"250ms"` and `"1.5s"`. It uses nothing but `std`, so that a fuzz target
//! can include it.

use std::time::Duration;

const UNITS: [(&str, u128); 4] = [
    ("ms", 1_000_000),
    ("s", 1_000_000_000),
    ("m", 60_000_000_000),
    ("h", 3_600_000_000_000),
];

/// Far beyond any call, and far below what overflows a deadline.
const MAX_DURATION: Duration = Duration::from_secs(365 * 24 * 3600);

#[derive(Debug, PartialEq)]
pub enum Mistake {
    NoUnit,
    Malformed,
    Zero,
    TooLong,
}

/// Reads a decimal number and one unit. The result is above zero and at most a year.
pub fn parse(text: &str) -> Result<Duration, Mistake> {
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let number = &text[..text.len() - unit.len()];
    let (whole, fraction) = number.split_once('.').unwrap_or((number, "0"));
    if whole.is_empty() || fraction.is_empty() || fraction.contains('.') {
        return Err(Mistake::Malformed);
    }
    if number.bytes().all(|byte| matches!(byte, b'0' | b'.')) {
        return Err(Mistake::Zero);
    }
    let scale = match UNITS.iter().find(|(name, _)| *name == unit) {
        Some((_, scale)) => *scale,
        None if unit.is_empty() => return Err(Mistake::NoUnit),
        None => return Err(Mistake::Malformed),
    };

    let whole: u64 = whole.parse().map_err(|_| Mistake::TooLong)?;
    let digits = fraction.bytes().rev().map(|digit| u128::from(digit - b'0'));
    let part = digits.fold(0, |below, digit| (digit * scale + below) / 10);
    match u128::from(whole) * scale + part {
        0 => Err(Mistake::Zero),
        nanos if nanos > MAX_DURATION.as_nanos() => Err(Mistake::TooLong),
        nanos => Ok(Duration::from_nanos_u128(nanos)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_each_unit_and_fractions_exactly() {
        for (text, millis) in [
            ("250ms", 250),
            ("30s", 30_000),
            ("1.1s", 1_100),
            ("0.25m", 15_000),
            ("2h", 7_200_000),
            ("8760h", 31_536_000_000),
            ("31536000000ms", 31_536_000_000),
        ] {
            assert_eq!(parse(text), Ok(Duration::from_millis(millis)), "{text}");
        }
    }

    #[test]
    fn names_the_mistake() {
        let cases: [(Mistake, &[&str]); 4] = [
            (Mistake::NoUnit, &["30", "1.5"]),
            (Mistake::Zero, &["0", "0s", "0.0ms", "0.0000001ms"]),
            (
                Mistake::TooLong,
                &[
                    "31536000001ms",
                    "18446744073709551615h",
                    "99999999999999999999s",
                ],
            ),
            (
                Mistake::Malformed,
                &["", "s", "-1s", ".5s", "1.s", "1.2.3s", "1 s", "1m30s", "1é"],
            ),
        ];
        for (mistake, texts) in cases {
            for text in texts {
                assert_eq!(parse(text).as_ref(), Err(&mistake), "{text}");
            }
        }
    }
}

//! The durations in `#[tool(timeout = "…")]`, against the same sum in floating point.

#![no_main]

// A procedural macro crate exports nothing but its macros.
#[path = "../../tooldef-macros/src/duration.rs"]
mod duration;

use duration::{Mistake, parse};

const YEAR: f64 = 365.0 * 24.0 * 3600.0 * 1e9;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let outcome = parse(text);
    let Some(wanted) = nanoseconds(text) else {
        return assert!(outcome.is_err(), "read as {outcome:?}");
    };
    let rounding = wanted.min(YEAR) * 1e-12;
    match outcome {
        Ok(duration) => {
            let read = duration.as_nanos() as f64;
            assert!((1.0..=YEAR).contains(&read), "{duration:?} is out of range");
            assert!(read <= wanted + rounding, "{duration:?} is too long");
            assert!(read + 1.0 >= wanted - rounding, "{duration:?} is too short");
        }
        Err(Mistake::Zero) => assert!(wanted <= 1.0 + rounding, "{wanted} ns is not zero"),
        Err(Mistake::TooLong) => assert!(wanted >= YEAR - rounding, "{wanted} ns is within a year"),
        Err(mistake) => panic!("a well-formed duration was refused as {mistake:?}"),
    }
});

/// `None` unless the text is digits, perhaps a point and more digits, and a unit.
fn nanoseconds(text: &str) -> Option<f64> {
    let units = [("ms", 1e6), ("s", 1e9), ("m", 60e9), ("h", 3600e9)];
    let (number, scale) = units
        .into_iter()
        .find_map(|(unit, scale)| Some((text.strip_suffix(unit)?, scale)))?;
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_digit());
    let number = Some(number).filter(|number| number.splitn(2, '.').all(is_digits))?;
    Some(number.parse::<f64>().ok()? * scale)
}

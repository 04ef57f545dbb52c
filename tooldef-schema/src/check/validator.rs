//! Sets up `jsonschema`, which alone decides whether arguments meet a schema.
//!
//! Patterns run in linear time. One with look-around or a back-reference cannot, so it gets a
//! budget, and a call that exhausts the budget is refused.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use jsonschema::error::ValidationErrorKind;
use jsonschema::{Draft, Keyword, PatternOptions, ValidationError};
use serde_json::{Value, json};

use super::instance::{Flat, Validator};
use crate::format::{DECIMAL_KEYWORD, DecimalBounds};
use crate::json::{Budget, Document, Node, Violation};

const MAX_BACKTRACKED_BYTES: usize = 16 * 1024;
const MAX_STEPS_BACK: usize = 20_000;
const MAX_MICROS_PER_CALL: u32 = 1_000_000;

/// The string that a pattern could not decide within its budget, if there was one.
#[inline]
pub(super) fn undecided_match(document: &Document) -> Option<Violation> {
    let index = document.budget.undecided.load(Relaxed).checked_sub(1)?;
    let expected = "shorter, so that it can be checked against its pattern";
    let string = document.node(index as usize);
    Some(Violation::of_value(string, expected.into()))
}

/// Never fetches a schema, whichever features of `jsonschema` the application turns on.
///
/// Formats are descriptions in every draft. Drafts 4 to 7 let a validator check them, but a server
/// that writes `"format": "uri"` takes `https://de.wikipedia.org/wiki/Köln`, which is no URI.
pub(super) fn validator(
    schema: &Value,
    draft: Draft,
    may_have_decimals: bool,
) -> Result<Validator, ValidationError<'static>> {
    let mut options = jsonschema::options_for::<Flat>()
        .offline()
        .should_validate_formats(false);
    if may_have_decimals {
        options = options.with_keyword(DECIMAL_KEYWORD, |parent, _, _| {
            Ok(Box::new(DecimalBounds::of(parent)))
        });
    }
    // `with_draft` panics on `Unknown`, which a `$schema` is even if only its host is in capitals.
    if draft != Draft::default() && draft != Draft::Unknown {
        options = options.with_draft(draft);
    }
    let options = options.with_pattern_options(PatternOptions::regex());
    options.build(schema).or_else(|_| {
        options
            .with_keyword("pattern", |_, pattern, _| {
                Ok(Box::new(Pattern::new(pattern)?))
            })
            .build(schema)
    })
}

/// Whether a pattern compiles as it is written.
pub(super) fn is_pattern(pattern: &str) -> bool {
    Pattern::new(&pattern.into()).is_ok()
}

impl<'a> Keyword<'a, Flat> for DecimalBounds {
    fn validate(&self, node: Node<'a>) -> Result<(), ValidationError<'a>> {
        if !self.is_valid(node) {
            return Err(ValidationError::custom("out of bounds"));
        }
        Ok(())
    }

    fn is_valid(&self, node: Node<'a>) -> bool {
        !node.is_string() || self.allow(node.text())
    }
}

enum Pattern {
    Linear(Validator),
    Backtracking(Validator),
}

impl Pattern {
    fn new(pattern: &Value) -> Result<Self, ValidationError<'static>> {
        let schema = json!({ "pattern": pattern });
        let linear = jsonschema::options_for().with_pattern_options(PatternOptions::regex());
        if let Ok(validator) = linear.build(&schema) {
            return Ok(Self::Linear(validator));
        }
        let bounded = PatternOptions::fancy_regex().backtrack_limit(MAX_STEPS_BACK);
        let backtracking = jsonschema::options_for().with_pattern_options(bounded);
        backtracking.build(&schema).map(Self::Backtracking)
    }
}

impl<'a> Keyword<'a, Flat> for Pattern {
    fn validate(&self, node: Node<'a>) -> Result<(), ValidationError<'a>> {
        if !self.is_valid(node) {
            return Err(ValidationError::custom("no match"));
        }
        Ok(())
    }

    fn is_valid(&self, node: Node<'a>) -> bool {
        let validator = match self {
            Self::Linear(validator) => return validator.is_valid(node),
            Self::Backtracking(validator) => validator,
        };
        let Budget {
            micros, undecided, ..
        } = &node.document.budget;
        if undecided.load(Relaxed) != 0 {
            return false;
        }
        if node.text().len() <= MAX_BACKTRACKED_BYTES && micros.load(Relaxed) < MAX_MICROS_PER_CALL
        {
            let started = Instant::now();
            let outcome = validator.validate(node);
            let taken = started.elapsed().as_micros();
            micros.fetch_add(taken.min(MAX_MICROS_PER_CALL.into()) as u32, Relaxed);
            match outcome.as_ref().map_err(ValidationError::kind) {
                Ok(()) => return true,
                Err(ValidationErrorKind::Pattern { .. }) => return false,
                Err(_) => {}
            }
        }
        undecided.store(node.index() as u32 + 1, Relaxed);
        false
    }
}

//! Compiles validators whose patterns cannot hang a call.
//!
//! Patterns run in linear time. One with look-around or a back-reference cannot, so it gets a
//! budget, and a call that exhausts the budget is refused.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Instant;

use jsonschema::error::ValidationErrorKind;
use jsonschema::{Draft, Keyword, PatternOptions, ValidationError};
use serde_json::{Value, json};

use super::document::{Document, Node};
use super::explain::Violation;
use super::instance::{Flat, Validator};

const STRING_BYTES: usize = 16 * 1024;
const STEPS_BACK: usize = 20_000;
const MICROS_PER_CALL: u32 = 1_000_000;

/// What backtracking has cost one call.
#[derive(Debug, Default)]
pub(super) struct Backtracking {
    micros: AtomicU32,
    /// One more than the index of a string that could not be checked, or 0.
    undecided: AtomicU32,
}

impl Document {
    #[inline]
    pub(super) fn undecided_match(&self) -> Option<Violation> {
        let index = self.backtracking.undecided.load(Relaxed).checked_sub(1)?;
        let expected = "shorter, so that it can be checked against its pattern";
        Some(Violation::of_value(
            self.node(index as usize),
            expected.into(),
        ))
    }
}

/// Never fetches a schema, whichever features of `jsonschema` the application turns on.
pub(super) fn validator(
    schema: &Value,
    draft: Draft,
) -> Result<Validator, ValidationError<'static>> {
    let options = jsonschema::options_for::<Flat>().offline();
    let options = options.with_pattern_options(PatternOptions::regex());
    let options = if draft == Draft::default() {
        options
    } else {
        options.with_draft(draft)
    };
    options.build(schema).or_else(|_| {
        options
            .with_keyword("pattern", |_, pattern, _| {
                Ok(Box::new(Pattern::new(pattern)?))
            })
            .build(schema)
    })
}

enum Pattern {
    Linear(Validator),
    Backtracking(Validator),
}

impl Pattern {
    fn new(pattern: &Value) -> Result<Self, ValidationError<'static>> {
        let schema = json!({ "pattern": pattern });
        let linear = jsonschema::options_for().with_pattern_options(PatternOptions::regex());
        linear.build(&schema).map(Self::Linear).or_else(|_| {
            let bounded = PatternOptions::fancy_regex().backtrack_limit(STEPS_BACK);
            jsonschema::options_for()
                .with_pattern_options(bounded)
                .build(&schema)
                .map(Self::Backtracking)
        })
    }
}

impl<'a> Keyword<'a, Flat> for Pattern {
    fn validate(&self, node: Node<'a>) -> Result<(), ValidationError<'a>> {
        self.is_valid(node)
            .then_some(())
            .ok_or_else(|| ValidationError::custom("no match"))
    }

    fn is_valid(&self, node: Node<'a>) -> bool {
        let validator = match self {
            Self::Linear(validator) => return validator.is_valid(node),
            Self::Backtracking(validator) => validator,
        };
        let Backtracking { micros, undecided } = &node.document.backtracking;
        if undecided.load(Relaxed) != 0 {
            return false;
        }
        if node.text().len() <= STRING_BYTES && micros.load(Relaxed) < MICROS_PER_CALL {
            let started = Instant::now();
            let outcome = validator.validate(node);
            micros.fetch_add(
                started.elapsed().as_micros().min(MICROS_PER_CALL.into()) as u32,
                Relaxed,
            );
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

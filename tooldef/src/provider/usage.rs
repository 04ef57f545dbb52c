use std::ops::{Add, AddAssign};

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The tokens that a reply or a run took. Each count means the same for every provider.
///
/// ```
/// use tooldef::provider::Usage;
///
/// let mut both = Usage::new(900, 40).with_cached_tokens(800);
/// both += Usage::new(100, 2);
/// assert_eq!((both.total_tokens(), both.cached_tokens()), (1042, Some(800)));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[must_use]
pub struct Usage {
    input_tokens: u64,
    output_tokens: u64,
    cached_tokens: Option<u64>,
    reasoning_tokens: Option<u64>,
}

impl Usage {
    /// These counts, for a [`Provider`](super::Provider) of your own.
    pub fn new(input_tokens: u64, output_tokens: u64) -> Self {
        Self {
            input_tokens,
            output_tokens,
            ..Self::default()
        }
    }

    /// Says how many of the input tokens were read from a cache.
    pub fn with_cached_tokens(mut self, tokens: u64) -> Self {
        self.cached_tokens = Some(tokens);
        self
    }

    /// Says how many of the output tokens were reasoning.
    pub fn with_reasoning_tokens(mut self, tokens: u64) -> Self {
        self.reasoning_tokens = Some(tokens);
        self
    }

    /// All that the model read, including what was read from a cache or written to one.
    pub fn input_tokens(&self) -> u64 {
        self.input_tokens
    }

    /// All that the model wrote, including its reasoning.
    pub fn output_tokens(&self) -> u64 {
        self.output_tokens
    }

    /// Input and output together.
    pub fn total_tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }

    /// The part of the input that was read from a cache, if the provider says.
    pub fn cached_tokens(&self) -> Option<u64> {
        self.cached_tokens
    }

    /// The part of the output that was reasoning, if the provider says.
    pub fn reasoning_tokens(&self) -> Option<u64> {
        self.reasoning_tokens
    }
}

impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input_tokens: self.input_tokens.saturating_add(other.input_tokens),
            output_tokens: self.output_tokens.saturating_add(other.output_tokens),
            cached_tokens: sum([self.cached_tokens, other.cached_tokens]),
            reasoning_tokens: sum([self.reasoning_tokens, other.reasoning_tokens]),
        }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

fn sum(counts: impl IntoIterator<Item = Option<u64>>) -> Option<u64> {
    counts.into_iter().flatten().reduce(u64::saturating_add)
}

fn sum_at(usage: &Value, pointers: &[&str]) -> Option<u64> {
    sum(pointers.iter().map(|at| usage.pointer(at)?.as_u64()))
}

/// Where a format has its counts. Each is the sum of the numbers at some JSON Pointers.
pub(super) struct UsageAt {
    pub(super) input: &'static [&'static str],
    pub(super) output: &'static [&'static str],
    pub(super) cached: &'static [&'static str],
    pub(super) reasoning: &'static [&'static str],
}

impl UsageAt {
    pub(super) fn read(&self, usage: &Value) -> Option<Usage> {
        let input = sum_at(usage, self.input);
        let output = sum_at(usage, self.output);
        if input.is_none() && output.is_none() {
            return None;
        }
        let input_tokens = input.unwrap_or(0);
        // Some servers in OpenAI's formats count reasoning in the total, but not in the output.
        let total = usage["total_tokens"].as_u64().unwrap_or(0);
        Some(Usage {
            input_tokens,
            output_tokens: output.unwrap_or(0).max(total.saturating_sub(input_tokens)),
            cached_tokens: sum_at(usage, self.cached),
            reasoning_tokens: sum_at(usage, self.reasoning),
        })
    }

    /// Takes the counts of a stream's event. They are totals so far, so they replace the earlier
    /// ones. A zero does not, since some servers write it for what the event does not count.
    pub(super) fn update(&self, known: &mut Option<Usage>, usage: &Value) {
        let Some(mut later) = self.read(usage) else {
            return;
        };
        if let Some(earlier) = *known {
            if later.input_tokens == 0 {
                later.input_tokens = earlier.input_tokens;
                later.cached_tokens = earlier.cached_tokens;
            }
            if later.output_tokens == 0 {
                later.output_tokens = earlier.output_tokens;
                later.reasoning_tokens = earlier.reasoning_tokens;
            }
        }
        *known = Some(later);
    }
}

//! Whether to try again, and after how long. The loop itself is in `execute`.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use super::Options;
use crate::util::{FOREVER, random_fraction};

/// How a dispatcher retries the transient failures of tools that are safe to repeat.
///
/// A tool's own options override it, and no policy makes any other tool retry. The default is
/// `RetryPolicy::backoff(2, 100 ms, 10 s)` with a [budget](Self::budget) of 0.2 and 10.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct RetryPolicy {
    pub(crate) retries: u32,
    pub(crate) on_timeout: bool,
    first_delay: Duration,
    max_delay: Duration,
    ratio: f64,
    reserve: u32,
}

impl Default for RetryPolicy {
    fn default() -> Self {
        Self {
            retries: 2,
            on_timeout: false,
            first_delay: Duration::from_millis(100),
            max_delay: Duration::from_secs(10),
            ratio: 0.2,
            reserve: 10,
        }
    }
}

impl RetryPolicy {
    /// Gives up at the first failure.
    pub fn never() -> Self {
        Self {
            retries: 0,
            ..Self::default()
        }
    }

    /// Retries at once, up to `retries` times.
    pub fn immediate(retries: u32) -> Self {
        Self {
            retries,
            first_delay: Duration::ZERO,
            ..Self::default()
        }
    }

    /// Retries up to `retries` times, after a delay that doubles from `first` up to `longest`.
    /// Each wait is drawn at random from the upper half of its delay.
    pub fn backoff(retries: u32, first: Duration, longest: Duration) -> Self {
        Self {
            retries,
            first_delay: first.min(FOREVER),
            max_delay: longest.min(FOREVER),
            ..Self::default()
        }
    }

    /// Retries timeouts too.
    pub fn retry_on_timeout(mut self) -> Self {
        self.on_timeout = true;
        self
    }

    /// Bounds the retries of all of a tool's calls together. A tool starts with `reserve` retries,
    /// and each call earns `ratio` of one back, up to that reserve.
    pub fn budget(mut self, ratio: f64, reserve: u32) -> Self {
        self.ratio = ratio;
        self.reserve = reserve;
        self
    }

    pub(crate) fn out_of_range(&self) -> Option<&'static str> {
        if self.first_delay > self.max_delay {
            Some("the retry policy's first delay is longer than its longest")
        } else if !(self.ratio.is_finite() && self.ratio >= 0.0) {
            Some("the retry budget's ratio must be a number from 0 up")
        } else {
            None
        }
    }

    pub(crate) fn for_tool(mut self, options: &Options) -> Self {
        self.retries = if options.safe_to_repeat() {
            options.retries.unwrap_or(self.retries)
        } else if options.transaction.is_some() {
            // A transaction is rolled back, but only its author knows what else the body does.
            let has_settings = options.backoff.is_some() || options.retry_on_timeout;
            options
                .retries
                .unwrap_or(if has_settings { self.retries } else { 0 })
        } else {
            0
        };
        self.on_timeout |= options.retry_on_timeout;
        self.first_delay = options.backoff.unwrap_or(self.first_delay).min(FOREVER);
        self.max_delay = self.max_delay.max(self.first_delay);
        self
    }

    /// The wait after `attempts` have failed.
    pub(crate) fn delay(&self, attempts: u32) -> Duration {
        let factor = 2_u32.saturating_pow(attempts.saturating_sub(1));
        let delay = self.first_delay.saturating_mul(factor);
        let half = delay.min(self.max_delay) / 2;
        half + half.mul_f64(random_fraction())
    }
}

/// The retries that one tool has left, in thousandths.
pub(crate) struct Budget {
    balance: AtomicU64,
    deposit: u64,
    max_balance: u64,
}

const ONE_RETRY: u64 = 1000;

impl Budget {
    pub(crate) fn new(policy: &RetryPolicy) -> Self {
        let reserve = u64::from(policy.reserve) * ONE_RETRY;
        let deposit = (policy.ratio * ONE_RETRY as f64) as u64;
        Self {
            balance: AtomicU64::new(reserve),
            deposit,
            // Without a reserve, deposits must still be able to add up to a retry.
            max_balance: reserve.max(deposit).max(ONE_RETRY),
        }
    }

    /// A full budget is only read, so healthy calls on many threads do not contend for it.
    #[inline]
    pub(crate) fn deposit(&self) {
        let _ = self.balance.fetch_update(Relaxed, Relaxed, |left| {
            let refilled = left.saturating_add(self.deposit).min(self.max_balance);
            (refilled > left).then_some(refilled)
        });
    }

    pub(crate) fn withdraw(&self) -> bool {
        self.balance
            .fetch_update(Relaxed, Relaxed, |left| left.checked_sub(ONE_RETRY))
            .is_ok()
    }
}

//! Which failures are tried again, and when.

use std::time::{Duration, SystemTime};

use reqwest::header::{HeaderMap, RETRY_AFTER};

use super::{Error, ErrorKind};

#[derive(Clone, Copy, Debug)]
pub(super) struct Retries {
    pub(super) count: u32,
    pub(super) first_delay: Duration,
    pub(super) max_delay: Duration,
}

/// How often one request has failed.
#[derive(Default)]
pub(super) struct Failures {
    all: u32,
    to_connect: u32,
}

impl Failures {
    pub(super) fn count(&mut self, error: &Error) {
        self.all = self.all.saturating_add(1);
        self.to_connect += u32::from(error.kind() == ErrorKind::Connection);
    }
}

impl Retries {
    /// How long to wait after these failures, the last of them `error`, if there is to be a retry.
    pub(super) fn delay(&self, error: &Error, failures: &Failures) -> Option<Duration> {
        // A server that refuses two connections is down, or the address is wrong.
        if !error.is_transient || failures.all > self.count || failures.to_connect > 1 {
            return None;
        } else if let Some(asked) = error.retry_after {
            // Coming back sooner than asked would only be refused again.
            return (asked <= self.max_delay).then_some(asked);
        }
        let factor = 2u32.saturating_pow(failures.all.saturating_sub(1));
        let half = self.first_delay.saturating_mul(factor).min(self.max_delay) / 2;
        Some(half.saturating_add(half / 1000 * fastrand::u32(..=1000)))
    }
}

/// What OpenAI's and Anthropic's header `x-should-retry` says. It overrules the status.
pub(super) fn should_retry(headers: &HeaderMap) -> Option<bool> {
    headers.get("x-should-retry")?.to_str().ok()?.parse().ok()
}

/// `Retry-After` in seconds or as a date, or OpenAI's finer `retry-after-ms`.
pub(super) fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let seconds = match number(headers, "retry-after-ms") {
        Some(milliseconds) => Some(milliseconds / 1000.0),
        None => number(headers, RETRY_AFTER.as_str()),
    };
    if let Some(seconds) = seconds {
        return Some(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX));
    }
    let date = httpdate::parse_http_date(headers.get(RETRY_AFTER)?.to_str().ok()?).ok()?;
    Some(date.duration_since(SystemTime::now()).unwrap_or_default())
}

fn number(headers: &HeaderMap, name: &str) -> Option<f64> {
    let number: f64 = headers.get(name)?.to_str().ok()?.trim().parse().ok()?;
    (number >= 0.0).then_some(number)
}

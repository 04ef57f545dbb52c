//! Which failures are tried again, and when.

use std::time::{Duration, SystemTime};

use reqwest::header::{HeaderMap, RETRY_AFTER};

use super::builder::Settings;
use super::{Error, ErrorKind};

/// How often one request has failed.
#[derive(Default)]
pub(super) struct Failures {
    all: u32,
    to_connect: u32,
}

impl Failures {
    /// Counts `error`, and returns how long to wait if there is to be a retry.
    pub(super) fn delay_after(&mut self, error: &Error, settings: &Settings) -> Option<Duration> {
        self.all = self.all.saturating_add(1);
        self.to_connect += u32::from(error.kind() == ErrorKind::Connection);
        // A server that refuses two connections is down, or the address is wrong.
        if !error.is_transient || self.all > settings.retries || self.to_connect > 1 {
            return None;
        } else if let Some(asked) = error.retry_after {
            // Coming back sooner than asked would only be refused again.
            return (asked <= settings.max_delay).then_some(asked);
        }
        let factor = 2u32.saturating_pow(self.all - 1);
        let delay = settings.first_delay.saturating_mul(factor);
        // Half of the wait is random, so that clients that failed together do not return together.
        let half = delay.min(settings.max_delay) / 2;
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

//! Makes attempts, one after another, until one settles the call.

use std::future::pending;
use std::time::Duration;

use tokio::time::Instant;

use super::attempt::{Attempt, attempt};
use super::{RunResult, ValidatedCall};
use crate::engine::telemetry;
use crate::envelope::{ErrorKind, Failure};
use crate::util::FOREVER;

/// With no deadline to say otherwise, a longer `retry_after` is passed to the model, not waited for.
const MAX_PAUSE: Duration = Duration::from_secs(60);

pub(super) async fn run(call: &ValidatedCall<'_>) -> RunResult {
    let first = attempt(call, call.earlier_attempts.saturating_add(1)).await;
    continue_from(call, first).await
}

pub(super) async fn continue_from(call: &ValidatedCall<'_>, mut latest: Attempt) -> RunResult {
    let mut attempts = 0;
    let mut has_effect = false;
    while !matches!(latest, Attempt::Refused(_)) {
        attempts += 1;
        if attempts == 1 && call.earlier_attempts == 0 {
            call.tool.capacity.budget.deposit();
        }
        // A transaction is spoilt by its failure, so the whole of it is tried again instead.
        let (Attempt::Ended(Err(failure)), None) = (&latest, call.tool.options.transaction) else {
            break;
        };
        let Some(pause) = next_pause(call, failure, attempts) else {
            break;
        };
        has_effect |= failure.is_possible();
        sleep(call, pause).await;
        latest = attempt(call, attempts.saturating_add(1)).await;
    }
    let outcome = latest.into_outcome();
    has_effect |= match &outcome {
        Ok(_) => call.may_write(),
        Err(failure) => failure.is_possible(),
    };
    RunResult {
        has_succeeded: outcome.is_ok(),
        outcome,
        attempts,
        has_effect,
    }
}

/// Whether the tool's policy allows another attempt after `failure`.
pub(super) fn may_retry(call: &ValidatedCall<'_>, failure: &Failure, attempts: u32) -> bool {
    let is_transient = match failure.detail.kind {
        ErrorKind::Timeout => call.tool.retry.on_timeout,
        kind => kind == ErrorKind::Unavailable,
    };
    is_transient && attempts <= call.tool.retry.retries && attempts < u32::MAX
}

/// How long to wait before the next attempt, unless the policy, the time or the budget allows none.
pub(crate) fn next_pause(
    call: &ValidatedCall<'_>,
    failure: &Failure,
    attempts: u32,
) -> Option<Duration> {
    if !may_retry(call, failure, attempts) || call.is_abandoned() {
        return None;
    }
    let asked = Duration::from_millis(failure.detail.retry_after_ms.unwrap_or(0));
    let pause = call.tool.retry.delay(attempts).max(asked).min(FOREVER);
    let in_time = match call.deadline() {
        Some(deadline) => Instant::now() + pause < deadline,
        None => asked <= MAX_PAUSE,
    };
    if !in_time || !call.tool.capacity.budget.withdraw() {
        return None;
    }
    telemetry::retrying(call.name(), failure, attempts, pause);
    Some(pause)
}

/// A cancellation ends it early, and the next attempt then refuses to start.
pub(crate) async fn sleep(call: &ValidatedCall<'_>, pause: Duration) {
    if pause.is_zero() {
        return tokio::task::yield_now().await;
    }
    let end = Instant::now() + pause;
    let _ = call.race(pending::<()>(), || Some(end)).await;
}

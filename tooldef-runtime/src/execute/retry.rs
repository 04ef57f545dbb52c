//! Makes attempts, one after another, until one settles the call.

use std::future::pending;
use std::time::Duration;

use tokio::time::Instant;

use super::attempt::{Attempt, attempt};
use super::running::RunningBody;
use super::{Answer, RunResult, Turn, ValidatedCall};
use crate::engine::telemetry;
use crate::envelope::{ErrorKind, Failure};
use crate::util::{BoxFuture, FOREVER};

/// With no deadline to say otherwise, a longer `retry_after` is passed to the model, not waited for.
const MAX_PAUSE: Duration = Duration::from_secs(60);

/// Where a call stands after its latest attempt.
struct Progress {
    result: RunResult,
    /// The latest attempt's body, if it outlasted the wait for it.
    running: Option<RunningBody>,
    is_retryable: bool,
}

pub(super) async fn run(call: &ValidatedCall<'_>, turn: Option<Turn>) -> Answer {
    let first = attempt(call, 1, turn).await;
    continue_from(call, first).await
}

pub(super) async fn continue_from(call: &ValidatedCall<'_>, first: Attempt) -> Answer {
    let mut progress = Progress::new(call, first, 1, false);
    if progress.result.attempts > 0 {
        call.tool.capacity.budget.deposit();
    }
    while progress.is_retryable && progress.result.attempts <= call.tool.retry.retries {
        // Attempts never overlap: one that timed out gets one more timeout in which to end.
        if let Some(body) = progress.running.take() {
            let late = body.wait(call, call.within(call.timeout())).await;
            progress.accept_late(call, late);
            if !progress.is_retryable || progress.running.is_some() {
                break;
            }
        }
        let RunResult {
            outcome: Err(failure),
            attempts,
            earlier_effect,
        } = &progress.result
        else {
            break;
        };
        let Some(pause) = pause(call, failure, *attempts) else {
            break;
        };
        telemetry::retrying(call.name(), failure, *attempts, pause);
        let number = attempts.saturating_add(1);
        let earlier_effect = *earlier_effect || failure.is_possible();
        sleep(call, pause).await;
        progress = Progress::new(
            call,
            attempt(call, number, None).await,
            number,
            earlier_effect,
        );
    }
    progress.into_answer(call)
}

/// How long to wait before the next attempt, unless there is no time or no budget for one.
fn pause(call: &ValidatedCall<'_>, failure: &Failure, attempts: u32) -> Option<Duration> {
    let asked = Duration::from_millis(failure.detail.retry_after_ms.unwrap_or(0));
    let pause = call.tool.retry.delay(attempts).max(asked).min(FOREVER);
    let in_time = match call.deadline() {
        Some(deadline) => Instant::now() + pause < deadline,
        None => asked <= MAX_PAUSE,
    };
    (in_time && call.tool.capacity.budget.withdraw()).then_some(pause)
}

/// A cancellation ends it early, and the next attempt then refuses to start.
async fn sleep(call: &ValidatedCall<'_>, pause: Duration) {
    if pause.is_zero() {
        return tokio::task::yield_now().await;
    }
    let end = Instant::now() + pause;
    let _ = call.race(pending::<()>(), || Some(end)).await;
}

impl Progress {
    fn new(call: &ValidatedCall<'_>, attempt: Attempt, number: u32, earlier_effect: bool) -> Self {
        let has_started = !matches!(attempt, Attempt::Refused(_));
        let (outcome, running) = match attempt {
            Attempt::Refused(failure) => (Err(failure), None),
            Attempt::Ended(outcome) => (outcome, None),
            Attempt::Interrupted(failure, running) => (Err(failure), running),
        };
        let is_transient = |failure: &Failure| match failure.detail.kind {
            ErrorKind::Timeout => call.tool.retry.on_timeout,
            kind => kind == ErrorKind::Unavailable,
        };
        let attempts = number - u32::from(!has_started);
        Self {
            is_retryable: has_started && outcome.as_ref().is_err_and(is_transient),
            result: RunResult {
                outcome,
                attempts,
                earlier_effect,
            },
            running,
        }
    }

    /// Takes in what became of an attempt that had timed out.
    fn accept_late(&mut self, call: &ValidatedCall<'_>, late: Attempt) {
        let was_told_to_stop = call.outlive.is_none();
        let is_internal = |failure: &Failure| failure.detail.kind == ErrorKind::Internal;
        match &late {
            // What such a body returns may be partial. Only an internal error still counts.
            Attempt::Ended(ended)
                if was_told_to_stop && !ended.as_ref().is_err_and(is_internal) => {}
            _ => *self = Self::new(call, late, self.result.attempts, self.result.earlier_effect),
        }
    }

    fn into_answer(self, call: &ValidatedCall<'_>) -> Answer {
        let RunResult {
            attempts,
            earlier_effect,
            ..
        } = self.result;
        let outliving = self.running.filter(|_| call.outlive.is_some());
        let late = outliving.map(|body| -> BoxFuture<'static, RunResult> {
            let call = call.detach();
            Box::pin(async move {
                let late = body.wait_to_end(&call).await;
                Self::new(&call, late, attempts, earlier_effect).result
            })
        });
        Answer {
            result: self.result,
            late,
        }
    }
}

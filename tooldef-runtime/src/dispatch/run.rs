//! Makes attempts, one after another, until one settles the call.

use std::future::pending;
use std::time::Duration;

use tokio::time::Instant;

use super::attempt::{Attempt, Detached, attempt};
use super::{Job, observe};
use crate::envelope::Success;
use crate::failure::Failure;
use crate::support::FOREVER;
use crate::{Envelope, ErrorKind};

/// With no deadline to say otherwise, a longer `retry_after` is passed to the model, not waited for.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// Where a call stands after its latest attempt.
pub(super) struct Run {
    pub(super) outcome: Result<Success, Failure>,
    attempts: u32,
    /// The latest attempt's body, if it outlived the wait for it.
    straggler: Option<Detached>,
    /// Whether anything before the latest attempt may have had an effect.
    pub(super) earlier_effect: bool,
    retryable: bool,
}

/// A body that is still running although its call has been answered.
pub(super) struct Straggler {
    pub(super) body: Detached,
    earlier_effect: bool,
}

/// The answer to a call whose first attempt succeeded.
#[inline]
pub(super) fn succeeded(job: &Job<'_>, success: Success) -> Envelope {
    job.tool.budget.earn();
    let mut envelope = Envelope::new(Ok(success), &job.settings().limits);
    envelope.attempts = 1;
    envelope
}

/// Goes on from the `first` attempt to the answer. Nobody waits for a body that outlives it.
pub(super) async fn unkeyed(job: &Job<'_>, first: Attempt) -> Envelope {
    run(job, first).await.into_envelope(job).0
}

/// Goes on from the `first` attempt.
pub(super) async fn run(job: &Job<'_>, first: Attempt) -> Run {
    let mut run = Run::new(job, first, 1, false);
    if run.attempts > 0 {
        job.tool.budget.earn();
    }
    while run.retryable && run.attempts <= job.tool.retry.retries {
        // Attempts never overlap: one that timed out gets one more timeout in which to end.
        if let Some(body) = run.straggler.take() {
            let late = body.wait(job, job.within(job.timeout())).await;
            if !run.accept_late(job, late) {
                break;
            }
        }
        let Err(failure) = &run.outcome else { break };
        let Some(pause) = pause(job, failure, run.attempts) else {
            break;
        };
        observe::retrying(job, failure, run.attempts, pause);
        let (number, effect) = (run.attempts.saturating_add(1), run.may_have_effect());
        sleep(job, pause).await;
        run = Run::new(job, attempt(job, number).await, number, effect);
    }
    run
}

/// How long to wait before the next attempt, unless there is no time or no budget for one.
fn pause(job: &Job<'_>, failure: &Failure, attempts: u32) -> Option<Duration> {
    let asked = Duration::from_millis(failure.detail.retry_after_ms.unwrap_or(0));
    let pause = job.tool.retry.delay(attempts).max(asked).min(FOREVER);
    let in_time = match job.deadline() {
        Some(deadline) => Instant::now() + pause < deadline,
        None => asked <= LONGEST_PAUSE,
    };
    (in_time && job.tool.budget.spend()).then_some(pause)
}

/// A cancellation ends it early, and the next attempt then refuses to start.
async fn sleep(job: &Job<'_>, pause: Duration) {
    if pause.is_zero() {
        return tokio::task::yield_now().await;
    }
    let end = Instant::now() + pause;
    let _ = job.race(pending::<()>(), || Some(end)).await;
}

impl Run {
    #[inline]
    fn new(job: &Job<'_>, attempt: Attempt, number: u32, earlier_effect: bool) -> Self {
        let (outcome, straggler, started) = match attempt {
            Attempt::Refused(failure) => (Err(failure), None, false),
            Attempt::Ended(outcome) => (outcome, None, true),
            Attempt::Interrupted(failure, straggler) => (Err(failure), straggler, true),
        };
        let passing = |failure: &Failure| match failure.detail.kind {
            ErrorKind::Timeout => job.tool.retry.on_timeout,
            kind => kind == ErrorKind::Unavailable,
        };
        Self {
            retryable: started && outcome.as_ref().is_err_and(passing),
            attempts: number - u32::from(!started),
            outcome,
            straggler,
            earlier_effect,
        }
    }

    /// Takes in what became of an attempt that had timed out, and says whether to try again.
    fn accept_late(&mut self, job: &Job<'_>, late: Attempt) -> bool {
        let told_to_stop = job.keyed.is_none();
        let reference = |failure: &Failure| failure.detail.reference.is_some();
        match &late {
            // What such a body returns may be partial. Only an internal error still counts.
            Attempt::Ended(ended) if told_to_stop && !ended.as_ref().is_err_and(reference) => {}
            _ => *self = Self::new(job, late, self.attempts, self.earlier_effect),
        }
        self.retryable && self.straggler.is_none()
    }

    fn may_have_effect(&self) -> bool {
        self.earlier_effect || self.outcome.as_ref().is_err_and(Failure::is_possible)
    }

    #[inline]
    pub(super) fn into_envelope(self, job: &Job<'_>) -> (Envelope, Option<Straggler>) {
        let earlier_effect = self.earlier_effect;
        let outcome = (self.outcome).map_err(|failure| failure.possible_if(earlier_effect));
        let mut envelope = Envelope::new(outcome, &job.settings().limits);
        envelope.attempts = self.attempts;
        let straggler = self.straggler.map(|body| Straggler {
            body,
            earlier_effect,
        });
        (envelope, straggler)
    }
}

impl Straggler {
    /// The envelope that the call would have got, had it waited.
    pub(super) async fn end(mut self, job: &Job<'_>) -> Envelope {
        let late = self.body.end(job).await;
        (Run::new(job, late, 1, self.earlier_effect).into_envelope(job)).0
    }
}

//! Runs a call's body: through its hooks, under its timeout, and again if its policy says so.
//!
//! This layer knows nothing of keys or approvals. A call that must not be cut short comes with an
//! [`Outlive`] policy.

mod attempt;
mod call;
mod decode;
mod hooks;
mod retry;
mod running;

pub(crate) use attempt::Turn;
pub(crate) use call::{Interrupt, Outlive, StopSignal, ValidatedCall};
pub(crate) use decode::dry_run_decode;

use crate::envelope::{Envelope, Failure, Success};
use crate::util::BoxFuture;
use attempt::Attempt;

/// What a call's attempts came to.
pub(crate) struct RunResult {
    /// The last attempt's outcome. A failure's effect is that attempt's alone.
    pub(crate) outcome: Result<Success, Failure>,
    /// How many times the body was started.
    pub(crate) attempts: u32,
    /// Whether anything before the last attempt may have had an effect.
    pub(crate) earlier_effect: bool,
}

/// What the caller is told.
pub(crate) struct Answer {
    pub(crate) result: RunResult,
    /// The real result, if `result` is only a timeout or a cancellation that the call outlives.
    pub(crate) late: Option<BoxFuture<'static, RunResult>>,
}

/// Runs a call that has no hook, key or approval.
///
/// The usual such call succeeds at its first attempt. It then builds no future for retries, and so
/// holds little while it waits.
#[inline]
pub(crate) async fn execute_directly(call: &ValidatedCall<'_>) -> Envelope {
    debug_assert!(!call.has_hooks() && call.outlive.is_none() && call.options.verdict.is_none());
    let rest: BoxFuture<'_, Answer> = if attempt::needs_no_setup(call) {
        match attempt::without_setup(call).await {
            Attempt::Ended(Ok(success)) => {
                call.tool.capacity.budget.deposit();
                let mut envelope = Envelope::new(Ok(success), &call.settings().limits);
                envelope.attempts = 1;
                return envelope;
            }
            first => Box::pin(retry::continue_from(call, first)),
        }
    } else {
        Box::pin(retry::run(call, None))
    };
    rest.await.result.into_envelope(call)
}

/// Runs a call through its hooks. Its first attempt uses `turn`, if it has waited for one already.
pub(crate) async fn execute(call: &ValidatedCall<'_>, turn: Option<Turn>) -> Answer {
    if call.has_hooks() {
        Box::pin(hooks::run(call, turn)).await
    } else {
        retry::run(call, turn).await
    }
}

impl RunResult {
    /// The result of a call whose body never started.
    pub(crate) fn not_run(outcome: Result<Success, Failure>) -> Self {
        Self {
            outcome,
            attempts: 0,
            earlier_effect: false,
        }
    }

    pub(crate) fn into_envelope(self, call: &ValidatedCall<'_>) -> Envelope {
        let outcome = self
            .outcome
            .map_err(|failure| failure.possible_if(self.earlier_effect));
        let mut envelope = Envelope::new(outcome, &call.settings().limits);
        envelope.attempts = self.attempts;
        envelope
    }
}

impl From<RunResult> for Answer {
    fn from(result: RunResult) -> Self {
        Self { result, late: None }
    }
}

impl From<Failure> for Answer {
    fn from(refusal: Failure) -> Self {
        RunResult::not_run(Err(refusal)).into()
    }
}

//! Runs a call's body: through its hooks, under its timeout, and again if its policy says so.
//!
//! This layer decides nothing about keys or approvals.

mod attempt;
mod blocking;
mod call;
mod decode;
mod handoff;
mod hooks;
mod interrupt;
mod retry;

pub(crate) use call::ValidatedCall;
pub(crate) use decode::{amount, dry_run_decode};
pub(crate) use handoff::Outliving;
pub(crate) use interrupt::Interrupt;
pub(crate) use retry::{next_pause, sleep};

use crate::envelope::{Encoded, Envelope, Failure};
use crate::util::BoxFuture;
use attempt::Attempt;

/// What a call's hooks and attempts came to.
pub(crate) struct RunResult {
    /// What the caller is told, hooks and all.
    pub(crate) outcome: Result<Encoded, Failure>,
    /// How many times the body was started.
    pub(crate) attempts: u32,
    /// Whether the body's last attempt succeeded, whatever a hook made of that.
    pub(crate) has_succeeded: bool,
    /// Whether any attempt may have had an effect.
    pub(crate) has_effect: bool,
}

/// Runs a call that needs nothing from the ledger.
///
/// The usual such call succeeds at its first attempt. It then builds no future for retries, and so
/// holds little while it waits.
#[inline]
pub(crate) fn execute_directly(call: &ValidatedCall<'_>) -> impl Future<Output = Envelope> {
    async move {
        let rest: BoxFuture<'_, RunResult> = if attempt::needs_no_setup(call) {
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
            Box::pin(execute(call))
        };
        rest.await.into_envelope(call)
    }
}

/// Runs a call through its hooks.
pub(crate) async fn execute(call: &ValidatedCall<'_>) -> RunResult {
    if call.has_hooks() {
        Box::pin(hooks::run(call)).await
    } else {
        retry::run(call).await
    }
}

/// Makes the plan of a call that [is planning](ValidatedCall::is_planning).
pub(crate) async fn make_plan(call: &ValidatedCall<'_>) -> Result<(), Failure> {
    attempt::attempt(call, 1).await.into_outcome().map(drop)
}

impl RunResult {
    pub(crate) fn into_envelope(self, call: &ValidatedCall<'_>) -> Envelope {
        let outcome = self
            .outcome
            .map_err(|failure| failure.possible_if(self.has_effect));
        let mut envelope = Envelope::new(outcome, &call.settings().limits);
        envelope.attempts = self.attempts;
        envelope
    }
}

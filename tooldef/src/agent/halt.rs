//! What stops a run from outside: its deadline, and its session's cancellation.

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Duration;

use tokio::time::Instant;
use tooldef_ledger::util::sleep_until;

use super::Ending;
use crate::CancellationToken;

pub(super) struct Halt {
    /// Cancelled with the caller's token, or at the deadline.
    pub(super) token: CancellationToken,
    cancellation: Option<CancellationToken>,
    deadline: Option<Instant>,
}

impl Halt {
    pub(super) fn new(cancellation: Option<&CancellationToken>, limit: Option<Duration>) -> Self {
        // The timer rounds a deadline up, which could overflow. So a limit of over 136 years
        // counts as none.
        let limit = limit.filter(|time| time.as_secs() <= u32::MAX.into());
        Self {
            token: cancellation
                .map(CancellationToken::child_token)
                .unwrap_or_default(),
            cancellation: cancellation.cloned(),
            deadline: limit.and_then(|time| Instant::now().checked_add(time)),
        }
    }

    /// Waits until the run must stop, and cancels its calls.
    pub(super) async fn wait(&self) {
        let deadline = async {
            if !self.is_late() {
                sleep_until(self.deadline).await;
            }
        };
        self.token.run_until_cancelled(deadline).await;
        self.token.cancel();
    }

    pub(super) fn check<E>(&self) -> ControlFlow<Ending<E>> {
        if self.token.is_cancelled() || self.is_late() {
            Break(self.ending())
        } else {
            Continue(())
        }
    }

    pub(super) fn ending<E>(&self) -> Ending<E> {
        if self.is_cancelled() || !self.is_late() {
            Ending::Cancelled
        } else {
            Ending::Deadline
        }
    }

    /// Whether the caller has cancelled, as opposed to the deadline.
    pub(super) fn is_cancelled(&self) -> bool {
        self.cancellation
            .as_ref()
            .is_some_and(CancellationToken::is_cancelled)
    }

    fn is_late(&self) -> bool {
        self.deadline
            .is_some_and(|deadline| Instant::now() >= deadline)
    }
}

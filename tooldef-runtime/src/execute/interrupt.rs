//! What can cut a call's waits short: its timeout, its deadline, a cancellation or a caller who has
//! gone.

use std::future::{pending, poll_fn};
use std::pin::Pin;
use std::task::{Poll, ready};
use std::time::Duration;

use tokio::task::unconstrained;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::ValidatedCall;
use crate::envelope::{ErrorKind, Failure};
use crate::util::{BoxFuture, earliest, first, sleep_until};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Interrupt {
    TimedOut,
    Cancelled,
}

impl ValidatedCall<'_> {
    pub(crate) fn timeout(&self) -> Duration {
        self.options.timeout.unwrap_or(self.tool.timeout)
    }

    /// When the whole call must end.
    #[inline]
    pub(crate) fn deadline(&self) -> Option<Instant> {
        Some(self.started + self.settings().deadline?)
    }

    /// `wait` from now, or the call's deadline if that is sooner.
    pub(crate) fn within(&self, wait: Duration) -> Option<Instant> {
        earliest(Some(Instant::now() + wait), self.deadline())
    }

    /// Whether the host has cancelled the call or its session.
    #[inline]
    pub(crate) fn is_cancelled(&self) -> bool {
        let mut tokens = self
            .options
            .cancellation
            .iter()
            .chain(&self.session.cancellation);
        tokens.any(CancellationToken::is_cancelled)
    }

    pub(crate) async fn cancelled(&self) {
        let call = cancelled(self.options.cancellation.as_ref());
        first(call, cancelled(self.session.cancellation.as_ref())).await;
    }

    /// Refuses to begin anything new once the call is cancelled or answered, its lease has ended, or
    /// `deadline` has passed.
    #[inline]
    pub(crate) fn may_begin(&self, deadline: Option<Instant>) -> Result<(), Interrupt> {
        let has_lost_lease = self
            .renewal()
            .is_some_and(|lease| lease.ended().is_cancelled());
        if self.is_cancelled() || self.is_abandoned() || has_lost_lease {
            Err(Interrupt::Cancelled)
        } else if deadline.is_some_and(|deadline| deadline <= Instant::now()) {
            Err(Interrupt::TimedOut)
        } else {
            Ok(())
        }
    }

    /// Waits for `work`, which wins a tie. Work that is ready at once costs no timer, and
    /// `deadline` is not even asked.
    #[inline]
    pub(crate) fn race<F: Future + Unpin>(
        &self,
        mut work: F,
        deadline: impl Fn() -> Option<Instant>,
    ) -> impl Future<Output = Result<F::Output, Interrupt>> {
        let mut alarm = None;
        poll_fn(move |cx| match Pin::new(&mut work).poll(cx) {
            Poll::Ready(output) => Poll::Ready(Ok(output)),
            // No waker is needed for this, since an abandoned call is polled anew by its own task.
            Poll::Pending if self.is_abandoned() => Poll::Ready(Err(Interrupt::Cancelled)),
            Poll::Pending => {
                let alarm = alarm.get_or_insert_with(|| self.alarm(deadline()));
                ready!(alarm.as_mut().poll(cx));
                if self.is_cancelled() {
                    return Poll::Ready(Err(Interrupt::Cancelled));
                }
                Poll::Ready(Err(Interrupt::TimedOut))
            }
        })
    }

    /// Unconstrained, or a busy body would use up the task's budget and the timer never fire.
    fn alarm(&self, deadline: Option<Instant>) -> BoxFuture<'_, ()> {
        let has_token = self.options.cancellation.is_some() || self.session.cancellation.is_some();
        // Most waiting calls hold this one, so it is kept small.
        if !has_token && let Some(deadline) = deadline {
            return Box::pin(unconstrained(tokio::time::sleep_until(deadline)));
        }
        Box::pin(unconstrained(first(
            self.cancelled(),
            sleep_until(deadline),
        )))
    }

    /// The failure of a call whose body was running when `interrupt` came.
    pub(crate) fn cut_short(&self, interrupt: Interrupt) -> Failure {
        if self.is_planning {
            return self.interrupted(interrupt, "it was being planned");
        }
        let failure = match interrupt {
            Interrupt::Cancelled => Failure::cancelled(self.name()),
            Interrupt::TimedOut => {
                let limit = match self.settings().deadline {
                    Some(deadline) if deadline <= self.started.elapsed() => deadline,
                    _ => self.timeout(),
                };
                let text = format!("`{}` did not finish within {limit:?}", self.name());
                Failure::new(ErrorKind::Timeout, text)
            }
        };
        failure.possible_if(self.may_write())
    }

    /// The failure for an interrupt that came while the call was `doing` something other than
    /// running its body.
    pub(crate) fn interrupted(&self, interrupt: Interrupt, doing: &str) -> Failure {
        match interrupt {
            Interrupt::Cancelled => Failure::cancelled(self.name()),
            Interrupt::TimedOut => {
                let text = format!("`{}` timed out while {doing}", self.name());
                Failure::new(ErrorKind::Timeout, text)
            }
        }
    }
}

async fn cancelled(token: Option<&CancellationToken>) {
    match token {
        Some(token) => token.cancelled().await,
        None => pending().await,
    }
}

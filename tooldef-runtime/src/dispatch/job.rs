//! A validated call on its way through the later stages, and what can interrupt it there.

use std::borrow::Cow;
use std::future::{pending, poll_fn};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::earliest;
use crate::builder::Settings;
use crate::call::Details;
use crate::dispatcher::Shared;
use crate::failure::Failure;
use crate::session::ErasedSession;
use crate::store::{Store, StoreFuture};
use crate::support::{BoxFuture, first, sleep_until};
use crate::tool::Tool;
use crate::{ErrorKind, IdempotencyKey};
use tooldef_schema::Document;

/// It borrows what calls share, so that threads do not contend for reference counts, until a
/// stage [detaches](Self::detach) it to move it to another task.
pub(super) struct Job<'a> {
    pub(super) shared: Cow<'a, Arc<Shared>>,
    pub(super) tool: Cow<'a, Arc<Tool>>,
    pub(super) session: Cow<'a, Arc<ErasedSession>>,
    pub(super) details: Details,
    pub(super) document: Arc<Document>,
    pub(super) keyed: Option<Arc<Keyed>>,
    pub(super) started: Instant,
}

/// What a job has once it holds the claim on its key.
pub(super) struct Keyed {
    pub(super) forwarded: IdempotencyKey,
    /// Cancelled when the caller stops waiting. No further attempt starts after that.
    pub(super) abandoned: CancellationToken,
    /// Cancelled when the lease is no longer renewed. No further attempt starts after that either.
    pub(super) lapsed: CancellationToken,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Interrupt {
    TimedOut,
    Cancelled,
}

impl<'a> Job<'a> {
    #[inline]
    pub(super) fn new(
        shared: &'a Arc<Shared>,
        tool: &'a Arc<Tool>,
        session: &'a Arc<ErasedSession>,
        details: Details,
        document: Document,
        started: Instant,
    ) -> Self {
        Self {
            shared: Cow::Borrowed(shared),
            tool: Cow::Borrowed(tool),
            session: Cow::Borrowed(session),
            details,
            document: Arc::new(document),
            keyed: None,
            started,
        }
    }

    pub(super) fn detach(&self) -> Job<'static> {
        Job {
            shared: Cow::Owned(Arc::clone(&self.shared)),
            tool: Cow::Owned(Arc::clone(&self.tool)),
            session: Cow::Owned(Arc::clone(&self.session)),
            details: self.details.clone(),
            document: self.document.clone(),
            keyed: self.keyed.clone(),
            started: self.started,
        }
    }

    pub(super) fn name(&self) -> &str {
        self.tool.name()
    }

    #[inline]
    pub(super) fn settings(&self) -> &Settings {
        &self.shared.settings
    }

    pub(super) fn timeout(&self) -> Duration {
        self.details.timeout.unwrap_or(self.tool.timeout)
    }

    /// When the whole call must end.
    #[inline]
    pub(super) fn deadline(&self) -> Option<Instant> {
        Some(self.started + self.settings().deadline?)
    }

    /// `wait` from now, or the call's deadline if that is sooner.
    pub(super) fn within(&self, wait: Duration) -> Option<Instant> {
        earliest(Some(Instant::now() + wait), self.deadline())
    }

    /// Whether the host has cancelled the call or its session.
    #[inline]
    pub(super) fn is_cancelled(&self) -> bool {
        let mut tokens = self
            .details
            .cancellation
            .iter()
            .chain(&self.session.cancellation);
        tokens.any(CancellationToken::is_cancelled)
    }

    pub(super) async fn cancelled(&self) {
        let call = cancelled(self.details.cancellation.as_ref());
        first(call, cancelled(self.session.cancellation.as_ref())).await;
    }

    fn abandoned(&self) -> Option<&CancellationToken> {
        self.keyed.as_ref().map(|keyed| &keyed.abandoned)
    }

    /// Refuses to begin anything new once the call is cancelled or `deadline` has passed.
    #[inline]
    pub(super) fn may_begin(&self, deadline: Option<Instant>) -> Result<(), Interrupt> {
        let stopped = |keyed: &Keyed| keyed.abandoned.is_cancelled() || keyed.lapsed.is_cancelled();
        if self.is_cancelled() || self.keyed.as_deref().is_some_and(stopped) {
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
    pub(super) fn race<F: Future + Unpin>(
        &self,
        mut work: F,
        deadline: impl Fn() -> Option<Instant>,
    ) -> impl Future<Output = Result<F::Output, Interrupt>> {
        let mut alarm = None;
        poll_fn(move |cx| match Pin::new(&mut work).poll(cx) {
            Poll::Ready(output) => Poll::Ready(Ok(output)),
            Poll::Pending => {
                let alarm = alarm.get_or_insert_with(|| self.alarm(deadline()));
                alarm.as_mut().poll(cx).map(Err)
            }
        })
    }

    /// Unconstrained, or a busy body would use up the task's budget and the timer never fire.
    fn alarm(&self, deadline: Option<Instant>) -> BoxFuture<'_, Interrupt> {
        let tokens = [&self.details.cancellation, &self.session.cancellation];
        let only_a_timer = self.keyed.is_none() && tokens.iter().all(|token| token.is_none());
        // Most waiting calls hold this one, so it is kept small.
        if let Some(deadline) = deadline.filter(|_| only_a_timer) {
            return Box::pin(tokio::task::unconstrained(async move {
                tokio::time::sleep_until(deadline).await;
                Interrupt::TimedOut
            }));
        }
        let timed_out = async move {
            sleep_until(deadline).await;
            Interrupt::TimedOut
        };
        let cancelled = async {
            first(self.cancelled(), cancelled(self.abandoned())).await;
            Interrupt::Cancelled
        };
        Box::pin(tokio::task::unconstrained(first(cancelled, timed_out)))
    }

    /// One operation of the store, for as long as the caller can wait.
    pub(super) async fn ask_store<'s, T>(
        &'s self,
        operation: impl FnOnce(&'s dyn Store) -> StoreFuture<'s, T>,
    ) -> Result<T, Failure> {
        let answer = pin!(self.settings().ask_store(operation));
        match self.race(answer, || self.deadline()).await {
            Ok(answer) => answer.map_err(|error| Failure::store(self.name(), error)),
            Err(interrupt) => Err(self.interrupted(interrupt, "waiting for its records")),
        }
    }

    /// The failure for an interrupt that came while the call was `doing` something other than
    /// running its body.
    pub(super) fn interrupted(&self, interrupt: Interrupt, doing: &str) -> Failure {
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

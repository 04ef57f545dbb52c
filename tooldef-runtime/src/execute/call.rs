//! A validated call on its way through the later stages, and what can interrupt it there.

use std::borrow::Cow;
use std::future::{pending, poll_fn};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::Poll;
use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tooldef_schema::Document;

use crate::engine::{Caller, Engine, Observation, ObservedArguments, Occasion, Settings};
use crate::envelope::{Envelope, ErrorKind, Failure};
use crate::store::StoreError;
use crate::tool::{ErasedRequest, Tool, ValidArguments};
use crate::types::{CallOptions, ErasedSession, IdempotencyKey};
use crate::util::{BoxFuture, earliest, first, sleep_until};

/// A call whose arguments meet its tool's schema.
///
/// It borrows what calls share, so that threads do not contend for reference counts, until a
/// stage [detaches](Self::detach) it to move it to another task.
pub(crate) struct ValidatedCall<'a> {
    pub(crate) engine: Cow<'a, Arc<Engine>>,
    pub(crate) tool: Cow<'a, Arc<Tool>>,
    pub(crate) session: Cow<'a, Arc<ErasedSession>>,
    pub(crate) options: CallOptions,
    pub(crate) arguments: Arc<ValidArguments>,
    pub(crate) started: Instant,
    /// Without one, a body is cancelled when it times out or its caller leaves.
    pub(crate) outlive: Option<Arc<Outlive>>,
    has_begun: AtomicBool,
}

/// The policy of a call whose body must run to its end, whatever becomes of its caller.
pub(crate) struct Outlive {
    pub(crate) stop: StopSignal,
    /// What the body is given, if it asks for it.
    pub(crate) forwarded_key: IdempotencyKey,
}

/// Stops a call that outlives its caller, in one of two ways.
#[derive(Clone, Default)]
pub(crate) struct StopSignal {
    body: CancellationToken,
    waits: CancellationToken,
}

impl StopSignal {
    /// Ends every wait, and lets no further attempt start. A running body goes on.
    pub(crate) fn stop_waiting(&self) {
        self.waits.cancel();
    }

    /// Asks a running body to stop, and lets no further attempt start. The caller goes on waiting,
    /// since the body may yet return its result.
    pub(crate) fn stop_body(&self) {
        self.body.cancel();
    }

    fn is_stopped(&self) -> bool {
        self.waits.is_cancelled() || self.body.is_cancelled()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Interrupt {
    TimedOut,
    Cancelled,
}

impl<'a> ValidatedCall<'a> {
    #[inline]
    pub(crate) fn new(
        engine: &'a Arc<Engine>,
        tool: &'a Arc<Tool>,
        session: &'a Arc<ErasedSession>,
        options: CallOptions,
        document: Document,
        started: Instant,
    ) -> Self {
        Self {
            engine: Cow::Borrowed(engine),
            tool: Cow::Borrowed(tool),
            session: Cow::Borrowed(session),
            options,
            arguments: Arc::new(ValidArguments::new(document)),
            started,
            outlive: None,
            has_begun: AtomicBool::new(false),
        }
    }

    pub(crate) fn detach(&self) -> ValidatedCall<'static> {
        ValidatedCall {
            engine: Cow::Owned(Arc::clone(&self.engine)),
            tool: Cow::Owned(Arc::clone(&self.tool)),
            session: Cow::Owned(Arc::clone(&self.session)),
            options: self.options.clone(),
            arguments: self.arguments.clone(),
            started: self.started,
            outlive: self.outlive.clone(),
            has_begun: AtomicBool::new(self.has_begun()),
        }
    }

    pub(crate) fn name(&self) -> &str {
        self.tool.name()
    }

    #[inline]
    pub(crate) fn settings(&self) -> &Settings {
        &self.engine.settings
    }

    pub(crate) fn arguments_with_defaults(&self) -> &Value {
        self.arguments.with_defaults(&self.tool.definition)
    }

    /// The call as an authoriser or a hook sees it.
    pub(crate) fn request(&self) -> ErasedRequest {
        ErasedRequest {
            session: Arc::clone(&self.session),
            tool: self.tool.definition.clone(),
            arguments: self.arguments.clone(),
            options: self.options.clone(),
        }
    }

    pub(crate) fn observation<'o>(
        &'o self,
        occasion: Occasion,
        envelope: &'o Envelope,
    ) -> Observation<'o> {
        Observation {
            occasion,
            caller: Caller::new(&self.session, &self.options),
            name: self.name(),
            tool: Some(&self.tool.definition),
            arguments: Some(ObservedArguments::Sent(&self.arguments.document)),
            envelope,
            operator: None,
        }
    }

    /// Whether anything stands between the call's validation and its body.
    #[inline]
    pub(crate) fn is_guarded(&self) -> bool {
        self.tool.is_guarded || self.options.key.is_some() || self.options.verdict.is_some()
    }

    #[inline]
    pub(crate) fn has_hooks(&self) -> bool {
        !(self.settings().hooks.is_empty() && self.tool.hooks.is_empty())
    }

    #[inline]
    pub(crate) fn may_write(&self) -> bool {
        !self.tool.options.read_only
    }

    /// Notes that the body has started, or has been handed to another task that will start it.
    #[inline]
    pub(crate) fn begin(&self) {
        self.has_begun.store(true, Relaxed);
    }

    pub(crate) fn has_begun(&self) -> bool {
        self.has_begun.load(Relaxed)
    }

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

    /// The token that the context of an outliving body follows.
    pub(super) fn body_stop(&self) -> Option<&CancellationToken> {
        Some(&self.outlive.as_ref()?.stop.body)
    }

    #[inline]
    fn waits_stop(&self) -> Option<&CancellationToken> {
        Some(&self.outlive.as_ref()?.stop.waits)
    }

    /// Refuses to begin anything new once the call is cancelled or `deadline` has passed.
    #[inline]
    pub(crate) fn may_begin(&self, deadline: Option<Instant>) -> Result<(), Interrupt> {
        let outlive = self.outlive.as_ref();
        if self.is_cancelled() || outlive.is_some_and(|outlive| outlive.stop.is_stopped()) {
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
            Poll::Pending => {
                let alarm = alarm.get_or_insert_with(|| self.alarm(deadline()));
                alarm.as_mut().poll(cx).map(Err)
            }
        })
    }

    /// Unconstrained, or a busy body would use up the task's budget and the timer never fire.
    fn alarm(&self, deadline: Option<Instant>) -> BoxFuture<'_, Interrupt> {
        let has_token = self.outlive.is_some()
            || self.options.cancellation.is_some()
            || self.session.cancellation.is_some();
        // Most waiting calls hold this one, so it is kept small.
        if let Some(deadline) = deadline.filter(|_| !has_token) {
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
            first(self.cancelled(), cancelled(self.waits_stop())).await;
            Interrupt::Cancelled
        };
        Box::pin(tokio::task::unconstrained(first(cancelled, timed_out)))
    }

    /// Waits for the store, for as long as the caller can wait.
    pub(crate) async fn ask_store<T>(
        &self,
        operation: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<T, Failure> {
        match self.race(pin!(operation), || self.deadline()).await {
            Ok(answer) => answer.map_err(|error| self.store_failure(error)),
            Err(interrupt) => Err(self.interrupted(interrupt, "waiting for its records")),
        }
    }

    pub(crate) fn store_failure(&self, error: StoreError) -> Failure {
        self.engine.store_failure(self.name(), error)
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

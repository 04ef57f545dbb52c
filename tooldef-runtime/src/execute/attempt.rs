//! One run of the body, under its timeout.

use std::future::{pending, poll_fn};
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use tokio::sync::OwnedSemaphorePermit;
use tokio::time::Instant;

use super::blocking::BlockingBody;
use super::{Interrupt, ValidatedCall, decode, retry};
use crate::envelope::{Encoded, ErrorKind, Failure};
use crate::tool::{Execution, Outcome, Started};
use crate::types::{Context, ToolError, or_panic};
use crate::util::{Panic, catch_async, first, sleep_until};

pub(super) enum Attempt {
    /// The body did not start.
    Refused(Failure),
    Ended(Result<Encoded, Failure>),
    /// No attempt may follow this one: its body still runs, or its caller has been answered.
    Last(Result<Encoded, Failure>),
}

impl Attempt {
    pub(super) fn into_outcome(self) -> Result<Encoded, Failure> {
        match self {
            Self::Refused(failure) => Err(failure),
            Self::Ended(outcome) | Self::Last(outcome) => outcome,
        }
    }
}

/// A place among the calls that a tool may run at once.
pub(crate) type Turn = Arc<OwnedSemaphorePermit>;

/// Waits for a place for the call. Returns it, if the tool limits them, and how long that
/// took, which counts towards the attempt's timeout.
pub(super) async fn take_turn(
    call: &ValidatedCall<'_>,
) -> Result<(Option<Turn>, Duration), Failure> {
    let ready = call.may_begin(call.deadline());
    ready.map_err(|interrupt| call.interrupted(interrupt, "waiting to start"))?;
    let capacity = &call.tool.capacity;
    if call.turn.is_some() || (capacity.permits.is_none() && !capacity.is_clogged()) {
        return Ok((call.turn.clone(), Duration::ZERO));
    }
    let interrupted = |interrupt| call.interrupted(interrupt, "waiting for its turn");
    let asked = Instant::now();
    let deadline = call.within(call.timeout());
    let turn = Box::pin(async {
        capacity.unclogged().await;
        // The semaphore is never closed.
        capacity.permits.clone()?.acquire_owned().await.ok()
    });
    let permit = call.race(turn, || deadline).await.map_err(interrupted)?;
    call.may_begin(deadline).map_err(interrupted)?;
    Ok((permit.map(Arc::new), asked.elapsed()))
}

/// Whether an attempt can start now, in the caller's task, with no hook, permit or context.
#[inline]
pub(super) fn needs_no_setup(call: &ValidatedCall<'_>) -> bool {
    !call.has_hooks()
        && !call.tool.options.uses_context
        && call.tool.capacity.permits.is_none()
        && !call.tool.capacity.is_clogged()
        && call.may_begin(call.deadline()).is_ok()
}

#[inline]
pub(super) fn without_setup(call: &ValidatedCall<'_>) -> impl Future<Output = Attempt> {
    in_place(call, None, 1, || call.within(call.timeout()))
}

pub(super) async fn attempt(call: &ValidatedCall<'_>, number: u32) -> Attempt {
    let (permit, waited) = match take_turn(call).await {
        Ok(turn) => turn,
        Err(failure) => return Attempt::Refused(failure),
    };
    let deadline = call.within(call.timeout().saturating_sub(waited));
    let uses_context = call.tool.options.uses_context;
    let mut guard = CancelOnDrop(uses_context.then(|| context(call, number, deadline)));
    let context = guard.0.as_ref();
    let attempt = if call.tool.options.execution == Execution::Blocking {
        let mut body = BlockingBody::spawn(call, context.cloned(), permit);
        match call.race(&mut body, || deadline).await {
            Ok(attempt) => attempt,
            Err(interrupt) if body.withdraw() => {
                Attempt::Refused(call.interrupted(interrupt, "waiting for a thread"))
            }
            Err(interrupt) => {
                let running = Running {
                    call,
                    context,
                    number,
                    deadline,
                };
                Box::pin(running.after(interrupt, &mut body)).await
            }
        }
    } else {
        in_place(call, context, number, || deadline).await
    };
    guard.0.take().as_ref().map(Context::finish);
    attempt
}

/// Cancels a body's context if the wait for it is dropped.
struct CancelOnDrop(Option<Context>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        if let Some(context) = &self.0 {
            context.cancellation().cancel();
            context.finish();
        }
    }
}

fn context(call: &ValidatedCall<'_>, number: u32, deadline: Option<Instant>) -> Context {
    let is_inline = call.tool.options.execution == Execution::Inline;
    let deadline = if is_inline { None } else { deadline };
    let session = Arc::clone(&call.session);
    let lease_ended = call.renewal().map(|renewal| renewal.ended());
    Context::new(session, call.options.clone(), number, deadline, lease_ended)
}

fn in_place(
    call: &ValidatedCall<'_>,
    context: Option<&Context>,
    number: u32,
    deadline: impl Fn() -> Option<Instant>,
) -> impl Future<Output = Attempt> {
    async move {
        call.begin();
        let mut body = match decode::start(call, context) {
            Ok(Started::Running(body)) => catch_async(body),
            not_async => return returned(call, context, not_async),
        };
        let interrupt = match call.race(&mut body, &deadline).await {
            Ok(caught) => return ended(call, context, or_panic(caught)),
            Err(interrupt) => interrupt,
        };
        let running = Running {
            call,
            context,
            number,
            deadline: deadline(),
        };
        Box::pin(running.after(interrupt, async move {
            ended(call, context, or_panic(body.await))
        }))
        .await
    }
}

/// An attempt whose body was still running when the wait for it was cut short.
struct Running<'a> {
    call: &'a ValidatedCall<'a>,
    context: Option<&'a Context>,
    number: u32,
    deadline: Option<Instant>,
}

impl Running<'_> {
    async fn after(self, mut interrupt: Interrupt, body: impl Future<Output = Attempt>) -> Attempt {
        let mut body = pin!(body);
        let call = self.call;
        // A keyed body is meant to finish, since only its result can settle its key.
        let is_told = call.renewal().is_none() || call.is_planning || call.is_cancelled();
        if is_told {
            self.tell_body();
        }
        if !call.may_write() && call.tool.options.execution == Execution::Async {
            // A body that watches its context is polled once more, to notice before it is dropped.
            if self.context.is_some() {
                let _ = poll_fn(|cx| Poll::Ready(body.as_mut().poll(cx))).await;
            }
            return Attempt::Ended(Err(call.cut_short(interrupt)));
        }
        // Attempts never overlap: one that timed out gets one more timeout in which to end.
        let failure = call.cut_short(interrupt);
        if !call.is_planning && retry::may_retry(call, &failure, self.number) {
            match call.race(&mut body, || call.within(call.timeout())).await {
                Ok(late) if self.counts(&late, is_told) => return late,
                Ok(_) => return Attempt::Ended(Err(failure)),
                Err(next) => interrupt = next,
            }
        }
        if !call.may_write() {
            return Attempt::Last(Err(call.cut_short(interrupt)));
        }
        call.answer_early(call.failed(call.cut_short(interrupt), self.number))
            .await;
        let watch = first(
            self.pass_on_cancellation(),
            self.count_as_overdue(interrupt),
        );
        Attempt::Last(first(body, watch).await.into_outcome())
    }

    /// What a body returns after it was told to stop may be partial. Only a panic or the like counts.
    fn counts(&self, late: &Attempt, is_told: bool) -> bool {
        let is_whole = self.call.may_write() && !(is_told && self.context.is_some());
        is_whole
            || matches!(late, Attempt::Ended(Err(failure)) if failure.detail.kind == ErrorKind::Internal)
    }

    fn tell_body(&self) {
        if let Some(context) = self.context {
            context.cancellation().cancel();
        }
    }

    async fn pass_on_cancellation(&self) -> Attempt {
        self.call.cancelled().await;
        self.tell_body();
        pending().await
    }

    async fn count_as_overdue(&self, interrupt: Interrupt) -> Attempt {
        if interrupt != Interrupt::TimedOut {
            sleep_until(self.deadline).await;
        }
        let _overdue = self.call.tool.capacity.overdue();
        if let Some(renewal) = self.call.renewal() {
            tokio::time::sleep(self.call.engine.ledger.timing().lease_ceiling).await;
            renewal.end();
        }
        pending().await
    }
}

/// The attempt of a handler that gave no future to poll.
pub(super) fn returned(
    call: &ValidatedCall<'_>,
    context: Option<&Context>,
    start: Result<Started<'_>, Failure>,
) -> Attempt {
    match start {
        Ok(Started::Done(outcome)) => ended(call, context, outcome),
        Ok(_) => Attempt::Refused(Failure::internal(call.name(), "the handler did not start")),
        Err(failure) => Attempt::Refused(failure),
    }
}

#[inline]
pub(super) fn ended(
    call: &ValidatedCall<'_>,
    context: Option<&Context>,
    outcome: Outcome,
) -> Attempt {
    Attempt::Ended(match (outcome, context.map(Context::finish)) {
        (Ok(value), None) => Ok(value),
        (Ok(value), Some(attached)) => Ok(value.with_attached(attached)),
        (Err(error), _) => Err(failed(call, error)),
    })
}

fn failed(call: &ValidatedCall<'_>, error: ToolError) -> Failure {
    let panicked = error
        .0
        .cause
        .as_ref()
        .is_some_and(|cause| cause.is::<Panic>());
    // A body that watches its context may notice a cancellation before the dispatcher does.
    let failure = if call.tool.options.uses_context && call.is_cancelled() && !panicked {
        let cancelled = Failure::cancelled(call.name());
        cancelled.possible_if(!error.0.no_effect).caused_by(error)
    } else {
        Failure::from_tool(call.name(), error)
    };
    if call.may_write() {
        failure
    } else {
        failure.without_effect()
    }
}

//! One run of the body, under its timeout.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use tokio::sync::OwnedSemaphorePermit;
use tokio::time::Instant;

use super::running::{CancelOnDrop, RunningBody};
use super::{Interrupt, ValidatedCall, decode};
use crate::envelope::{ErrorKind, Failure, Success};
use crate::tool::{Execution, Outcome, Started};
use crate::types::{Context, ToolError};
use crate::util::{Panic, catch_async};

pub(super) enum Attempt {
    /// The body did not start.
    Refused(Failure),
    Ended(Result<Success, Failure>),
    /// The wait for the body was given up. A body in a task or thread of its own is still running.
    Interrupted(Failure, Option<RunningBody>),
}

/// A place among the calls that a tool may run at once.
pub(crate) struct Turn {
    permit: Option<OwnedSemaphorePermit>,
    /// It counts towards the attempt's timeout.
    waited: Duration,
}

impl Turn {
    pub(crate) async fn take(call: &ValidatedCall<'_>) -> Result<Self, Failure> {
        let ready = call.may_begin(call.deadline());
        ready.map_err(|interrupt| call.interrupted(interrupt, "waiting to start"))?;
        let Some(permits) = call.tool.capacity.permits.clone() else {
            return Ok(Self {
                permit: None,
                waited: Duration::ZERO,
            });
        };
        let interrupted = |interrupt| call.interrupted(interrupt, "waiting for its turn");
        let asked = Instant::now();
        let deadline = call.within(call.timeout());
        let permit = call
            .race(Box::pin(permits.acquire_owned()), || deadline)
            .await;
        // The semaphore is never closed.
        let permit = permit.map_err(interrupted)?.ok();
        call.may_begin(deadline).map_err(interrupted)?;
        Ok(Self {
            permit,
            waited: asked.elapsed(),
        })
    }
}

/// Whether an attempt can start now, in the caller's task, with no permit and no context.
#[inline]
pub(super) fn needs_no_setup(call: &ValidatedCall<'_>) -> bool {
    !call.tool.options.uses_context
        && call.tool.capacity.permits.is_none()
        && !runs_apart(call)
        && call.may_begin(call.deadline()).is_ok()
}

#[inline]
pub(super) fn without_setup(call: &ValidatedCall<'_>) -> impl Future<Output = Attempt> {
    in_place(call, None, || call.within(call.timeout()))
}

/// Whether the body gets a task or thread of its own. One that must outlive its timeout does, so
/// that it cannot hold up the task that waits for it, even if it blocks.
#[inline]
fn runs_apart(call: &ValidatedCall<'_>) -> bool {
    match call.tool.options.execution {
        Execution::Async => call.outlive.is_some(),
        Execution::Blocking => true,
        Execution::Inline => false,
    }
}

pub(super) async fn attempt(call: &ValidatedCall<'_>, number: u32, turn: Option<Turn>) -> Attempt {
    let turn = match turn {
        None => Turn::take(call).await,
        Some(turn) => match call.may_begin(call.deadline()) {
            Ok(()) => Ok(turn),
            Err(interrupt) => Err(call.interrupted(interrupt, "waiting to start")),
        },
    };
    let Turn { permit, waited } = match turn {
        Ok(turn) => turn,
        Err(failure) => return Attempt::Refused(failure),
    };
    let deadline = call.within(call.timeout().saturating_sub(waited));
    let context = call
        .tool
        .options
        .uses_context
        .then(|| context(call, number, deadline));
    let guard = CancelOnDrop(context.clone());
    if runs_apart(call) {
        return RunningBody::spawn(call, guard, permit)
            .wait(call, deadline)
            .await;
    }
    let attempt = in_place(call, context.as_ref(), || deadline).await;
    if matches!(attempt, Attempt::Ended(_)) {
        guard.disarm();
    }
    attempt
}

fn context(call: &ValidatedCall<'_>, number: u32, deadline: Option<Instant>) -> Context {
    let deadline = deadline.filter(|_| call.tool.options.execution != Execution::Inline);
    let session = Arc::clone(&call.session);
    Context::new(
        session,
        call.options.clone(),
        number,
        deadline,
        call.body_stop(),
    )
}

async fn in_place(
    call: &ValidatedCall<'_>,
    context: Option<&Context>,
    deadline: impl Fn() -> Option<Instant>,
) -> Attempt {
    call.begin();
    let mut body = match decode::start(call, context) {
        Ok(Started::Running(body)) => catch_async(body),
        not_async => return returned(call, context, not_async),
    };
    let interrupt = match call.race(&mut body, deadline).await {
        Ok(outcome) => {
            return ended(
                call,
                context,
                outcome.unwrap_or_else(|panic| Err(panic.into())),
            );
        }
        Err(interrupt) => interrupt,
    };
    // A body that watches its context is polled once more, to notice before it is dropped.
    if let Some(context) = context {
        context.cancellation().cancel();
        let _ = poll_fn(|cx| Poll::Ready(Pin::new(&mut body).poll(cx))).await;
    }
    Attempt::Interrupted(interrupted(call, interrupt), None)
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
    let attachments = context.map(Context::finish).unwrap_or_default();
    Attempt::Ended(match outcome {
        Ok(value) => Ok(Success { value, attachments }),
        Err(error) => Err(failed(call, error)),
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

/// The failure of a call whose body was running when `interrupt` came.
pub(super) fn interrupted(call: &ValidatedCall<'_>, interrupt: Interrupt) -> Failure {
    let failure = match interrupt {
        Interrupt::Cancelled => Failure::cancelled(call.name()),
        Interrupt::TimedOut => {
            let limit = match call.may_begin(call.deadline()) {
                Err(Interrupt::TimedOut) => call.settings().deadline.unwrap_or_default(),
                _ => call.timeout(),
            };
            let text = format!("`{}` did not finish within {limit:?}", call.name());
            Failure::new(ErrorKind::Timeout, text)
        }
    };
    failure.possible_if(call.may_write())
}

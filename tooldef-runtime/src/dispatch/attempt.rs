//! One run of the body, under its timeout: in the caller's task, or detached from it.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Poll, ready};

use tokio::sync::OwnedSemaphorePermit;
use tokio::task::JoinHandle;
use tokio::time::Instant;
use tracing::{Instrument, Span};

use super::job::Interrupt;
use super::{Job, decode};
use crate::declaration::Execution;
use crate::envelope::Success;
use crate::failure::Failure;
use crate::handler::{Outcome, Started};
use crate::support::{Panic, catch_async};
use crate::{Context, Effect, ErrorKind, ToolError};

pub(super) enum Attempt {
    /// The body did not start.
    Refused(Failure),
    Ended(Result<Success, Failure>),
    /// The wait for the body was given up. A detached body is still running.
    Interrupted(Failure, Option<Detached>),
}

/// Whether an attempt can start now, in the caller's task, with no permit and no context.
#[inline]
pub(super) fn is_plain(job: &Job<'_>) -> bool {
    let equipped = job.tool.options.uses_context || job.tool.permits.is_some();
    !equipped && !is_detached(job) && job.may_begin(job.deadline()).is_ok()
}

#[inline]
fn is_detached(job: &Job<'_>) -> bool {
    match job.tool.options.execution {
        Execution::Async => job.keyed.is_some(),
        Execution::Blocking => true,
        Execution::Inline => false,
    }
}

#[inline]
pub(super) fn plain(job: &Job<'_>) -> impl Future<Output = Attempt> {
    in_place(job, None, || job.within(job.timeout()))
}

pub(super) async fn attempt(job: &Job<'_>, number: u32) -> Attempt {
    if let Err(interrupt) = job.may_begin(job.deadline()) {
        return Attempt::Refused(job.interrupted(interrupt, "waiting to start"));
    }
    let deadline = job.within(job.timeout());
    let permit = match permit(job, deadline).await {
        Ok(permit) => permit,
        Err(cause) => return Attempt::Refused(job.interrupted(cause, "waiting for its turn")),
    };
    let options = &job.tool.options;
    let context = options.uses_context.then(|| {
        let deadline = deadline.filter(|_| options.execution != Execution::Inline);
        Context::new(
            Arc::clone(&job.session),
            job.details.clone(),
            number,
            deadline,
            job.keyed.as_ref().map(|keyed| &keyed.lapsed),
        )
    });
    let signal = Signal(context.clone());
    if is_detached(job) {
        return (Detached::spawn(job, signal, permit).wait(job, deadline)).await;
    }
    let attempt = in_place(job, context.as_ref(), || deadline).await;
    if matches!(attempt, Attempt::Ended(_)) {
        signal.disarm();
    }
    attempt
}

async fn permit(
    job: &Job<'_>,
    deadline: Option<Instant>,
) -> Result<Option<OwnedSemaphorePermit>, Interrupt> {
    let Some(permits) = job.tool.permits.clone() else {
        return Ok(None);
    };
    let permit = job.race(Box::pin(permits.acquire_owned()), || deadline);
    // The semaphore is never closed.
    let permit = permit.await?.map_err(|_| Interrupt::Cancelled)?;
    job.may_begin(deadline).map(|()| Some(permit))
}

async fn in_place(
    job: &Job<'_>,
    context: Option<&Context>,
    deadline: impl Fn() -> Option<Instant>,
) -> Attempt {
    let mut body = match decode::start(job, context) {
        Ok(Started::Running(body)) => catch_async(body),
        not_async => return returned(job, context, not_async),
    };
    let interrupt = match job.race(&mut body, deadline).await {
        Ok(outcome) => return ended(job, context, outcome.unwrap_or_else(|p| Err(p.into()))),
        Err(interrupt) => interrupt,
    };
    // A body that watches its context is polled once more, to notice before it is dropped.
    if let Some(context) = context {
        context.cancellation().cancel();
        let _ = poll_fn(|cx| Poll::Ready(Pin::new(&mut body).poll(cx))).await;
    }
    Attempt::Interrupted(interrupted(job, interrupt), None)
}

fn returned(job: &Job<'_>, context: Option<&Context>, start: Result<Started, Failure>) -> Attempt {
    match start {
        Ok(Started::Done(outcome)) => ended(job, context, outcome),
        Ok(_) => Attempt::Refused(Failure::internal(job.name(), "the handler did not start")),
        Err(failure) => Attempt::Refused(failure),
    }
}

#[inline]
fn ended(job: &Job<'_>, context: Option<&Context>, outcome: Outcome) -> Attempt {
    let media = context.map(Context::finish).unwrap_or_default();
    Attempt::Ended(match outcome {
        Ok(value) => Ok(Success { value, media }),
        Err(error) => Err(failed(job, error)),
    })
}

fn failed(job: &Job<'_>, error: ToolError) -> Failure {
    // A body that watches its context may notice a cancellation before the dispatcher does.
    let panicked = error
        .0
        .cause
        .as_ref()
        .is_some_and(|cause| cause.is::<Panic>());
    let mut failure = if job.tool.options.uses_context && job.is_cancelled() && !panicked {
        let cancelled = Failure::cancelled(job.name());
        cancelled.possible_if(!error.0.no_effect).caused_by(error)
    } else {
        Failure::from_tool(job.name(), error)
    };
    if job.tool.options.read_only {
        failure.detail.effect = Effect::None;
    }
    failure
}

fn interrupted(job: &Job<'_>, interrupt: Interrupt) -> Failure {
    let failure = match interrupt {
        Interrupt::Cancelled => Failure::cancelled(job.name()),
        Interrupt::TimedOut => {
            let limit = match job.may_begin(job.deadline()) {
                Err(Interrupt::TimedOut) => job.settings().deadline.unwrap_or_default(),
                _ => job.timeout(),
            };
            let text = format!("`{}` did not finish within {limit:?}", job.name());
            Failure::new(ErrorKind::Timeout, text)
        }
    };
    failure.possible_if(!job.tool.options.read_only)
}

/// Cancels a body's context when nobody waits for the body any more.
struct Signal(Option<Context>);

impl Signal {
    fn raise(&self) {
        if let Some(context) = &self.0 {
            context.cancellation().cancel();
        }
    }

    fn disarm(mut self) {
        self.0 = None;
    }
}

impl Drop for Signal {
    fn drop(&mut self) {
        self.raise();
        self.0.as_ref().map(Context::finish);
    }
}

/// A body in a task or thread of its own. It holds its permit until it really ends.
pub(super) struct Detached(Box<Handles>);

struct Handles {
    task: JoinHandle<Attempt>,
    signal: Signal,
    gate: Gate,
}

/// Passed once, by the body or by whoever gives up on it first. A body that was still queued for
/// a thread then never starts.
#[derive(Clone, Default)]
struct Gate(Arc<AtomicBool>);

impl Gate {
    fn pass(&self) -> bool {
        !self.0.swap(true, Ordering::AcqRel)
    }
}

impl Drop for Handles {
    fn drop(&mut self) {
        self.gate.pass();
    }
}

impl Detached {
    fn spawn(job: &Job<'_>, signal: Signal, permit: Option<OwnedSemaphorePermit>) -> Self {
        let gate = Gate::default();
        let (job, context, entry) = (job.detach(), signal.0.clone(), gate.clone());
        let task = if job.tool.options.execution == Execution::Blocking {
            let span = Span::current();
            tokio::task::spawn_blocking(move || {
                let (_entered, _permit, context) = (span.enter(), permit, context.as_ref());
                match entry.pass() {
                    true => returned(&job, context, decode::start(&job, context)),
                    false => Attempt::Refused(Failure::cancelled(job.name())),
                }
            })
        } else {
            let body = async move {
                let (_permit, context) = (permit, context.as_ref());
                if !entry.pass() {
                    return Attempt::Refused(Failure::cancelled(job.name()));
                }
                let body = match decode::start(&job, context) {
                    Ok(Started::Running(body)) => catch_async(body),
                    not_async => return returned(&job, context, not_async),
                };
                ended(&job, context, body.await.unwrap_or_else(|p| Err(p.into())))
            };
            tokio::spawn(body.in_current_span())
        };
        Self(Box::new(Handles { task, signal, gate }))
    }

    pub(super) async fn wait(mut self, job: &Job<'_>, deadline: Option<Instant>) -> Attempt {
        let interrupt = match job.race(self.end(job), || deadline).await {
            Ok(attempt) => return attempt,
            Err(interrupt) => interrupt,
        };
        if self.0.gate.pass() {
            return Attempt::Refused(job.interrupted(interrupt, "waiting for a thread"));
        }
        if job.keyed.is_none() || job.is_cancelled() {
            self.0.signal.raise();
        }
        Attempt::Interrupted(interrupted(job, interrupt), Some(self))
    }

    /// Waits for the body's real end.
    pub(super) fn end<'a>(&'a mut self, job: &'a Job<'_>) -> impl Future<Output = Attempt> + Unpin {
        poll_fn(|cx| {
            let joined = ready!(Pin::new(&mut self.0.task).poll(cx));
            self.0.signal.0 = None;
            let lost = |cause| Attempt::Ended(Err(failed(job, ToolError::internal(cause))));
            Poll::Ready(joined.unwrap_or_else(lost))
        })
    }

    pub(super) fn context(&self) -> Option<Context> {
        self.0.signal.0.clone()
    }
}

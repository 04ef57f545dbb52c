//! A body in a task or thread of its own.

use std::future::{pending, poll_fn};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Poll, ready};

use tokio::sync::OwnedSemaphorePermit;
use tokio::task::JoinHandle;
use tokio::time::Instant;
use tracing::{Instrument, Span};

use super::attempt::{Attempt, ended, interrupted, returned};
use super::{ValidatedCall, decode};
use crate::envelope::Failure;
use crate::tool::{Execution, Started};
use crate::types::{Context, ToolError};
use crate::util::{catch_async, first};

/// It holds its permit until it really ends.
pub(super) struct RunningBody(Box<Handles>);

struct Handles {
    task: JoinHandle<Attempt>,
    guard: CancelOnDrop,
    gate: StartGate,
}

impl Drop for Handles {
    fn drop(&mut self) {
        self.gate.pass();
    }
}

/// Passed once, by the body or by whoever gives up on it first. A body that was still queued for
/// a thread then never starts.
#[derive(Clone, Default)]
struct StartGate(Arc<AtomicBool>);

impl StartGate {
    fn pass(&self) -> bool {
        !self.0.swap(true, Ordering::AcqRel)
    }
}

/// Cancels a body's context when nobody waits for the body any more.
pub(super) struct CancelOnDrop(pub(super) Option<Context>);

impl CancelOnDrop {
    fn cancel(&self) {
        if let Some(context) = &self.0 {
            context.cancellation().cancel();
        }
    }

    pub(super) fn disarm(mut self) {
        self.0 = None;
    }
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.cancel();
        self.0.as_ref().map(Context::finish);
    }
}

impl RunningBody {
    pub(super) fn spawn(
        call: &ValidatedCall<'_>,
        guard: CancelOnDrop,
        permit: Option<OwnedSemaphorePermit>,
    ) -> Self {
        call.begin();
        let gate = StartGate::default();
        let body = Body {
            call: call.detach(),
            context: guard.0.clone(),
            gate: gate.clone(),
            _permit: permit,
        };
        let task = if call.tool.options.execution == Execution::Blocking {
            let span = Span::current();
            tokio::task::spawn_blocking(move || span.in_scope(|| body.run_blocking()))
        } else {
            tokio::spawn(body.run().in_current_span())
        };
        Self(Box::new(Handles { task, guard, gate }))
    }

    pub(super) async fn wait(
        mut self,
        call: &ValidatedCall<'_>,
        deadline: Option<Instant>,
    ) -> Attempt {
        let interrupt = match call.race(self.join(call), || deadline).await {
            Ok(attempt) => return attempt,
            Err(interrupt) => interrupt,
        };
        if self.0.gate.pass() {
            return Attempt::Refused(call.interrupted(interrupt, "waiting for a thread"));
        }
        if call.outlive.is_none() || call.is_cancelled() {
            self.0.guard.cancel();
        }
        Attempt::Interrupted(interrupted(call, interrupt), Some(self))
    }

    /// Waits for the body's real end, however long that takes. The host can still ask it to stop.
    pub(super) async fn wait_to_end(mut self, call: &ValidatedCall<'_>) -> Attempt {
        let context = self.0.guard.0.clone();
        let pass_on_cancellation = async {
            call.cancelled().await;
            if let Some(context) = context {
                context.cancellation().cancel();
            }
            pending().await
        };
        first(self.join(call), pass_on_cancellation).await
    }

    fn join<'a>(
        &'a mut self,
        call: &'a ValidatedCall<'_>,
    ) -> impl Future<Output = Attempt> + Unpin {
        poll_fn(|cx| {
            let joined = ready!(Pin::new(&mut self.0.task).poll(cx));
            self.0.guard.0 = None;
            let lost = |cause| ended(call, None, Err(ToolError::internal(cause)));
            Poll::Ready(joined.unwrap_or_else(lost))
        })
    }
}

/// What moves to the other task or thread.
struct Body {
    call: ValidatedCall<'static>,
    context: Option<Context>,
    gate: StartGate,
    _permit: Option<OwnedSemaphorePermit>,
}

impl Body {
    fn start(&self) -> Result<Started<'_>, Failure> {
        if !self.gate.pass() {
            return Err(Failure::cancelled(self.call.name()));
        }
        decode::start(&self.call, self.context.as_ref())
    }

    fn run_blocking(self) -> Attempt {
        returned(&self.call, self.context.as_ref(), self.start())
    }

    async fn run(self) -> Attempt {
        let context = self.context.as_ref();
        let body = match self.start() {
            Ok(Started::Running(body)) => catch_async(body),
            not_async => return returned(&self.call, context, not_async),
        };
        ended(
            &self.call,
            context,
            body.await.unwrap_or_else(|panic| Err(panic.into())),
        )
    }
}

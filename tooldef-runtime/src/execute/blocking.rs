//! A synchronous body, on the blocking pool.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{self, Poll};

use tokio::task::JoinHandle;
use tracing::Span;

use super::attempt::{Attempt, Turn, ended, returned};
use super::{ValidatedCall, decode};
use crate::envelope::Failure;
use crate::types::{Context, ToolError};

/// The wait for a body on another thread. If it is dropped while the body is still queued for a
/// thread, the body never starts.
pub(super) struct BlockingBody<'a> {
    call: &'a ValidatedCall<'a>,
    thread: JoinHandle<Attempt>,
    gate: StartGate,
}

/// Passed once, by the body or by whoever gives up on it first.
#[derive(Clone, Default)]
struct StartGate(Arc<AtomicBool>);

impl StartGate {
    fn pass(&self) -> bool {
        !self.0.swap(true, Ordering::AcqRel)
    }
}

impl<'a> BlockingBody<'a> {
    /// The body keeps its `permit` until it really ends.
    pub(super) fn spawn(
        call: &'a ValidatedCall<'a>,
        context: Option<Context>,
        permit: Option<Turn>,
    ) -> Self {
        call.begin();
        let gate = StartGate::default();
        let thread = tokio::task::spawn_blocking({
            let call = call.detach();
            let gate = gate.clone();
            let span = Span::current();
            move || {
                let _permit = permit;
                if !gate.pass() {
                    return Attempt::Refused(Failure::cancelled(call.name()));
                }
                let _entered = span.enter();
                returned(
                    &call,
                    context.as_ref(),
                    decode::start(&call, context.as_ref()),
                )
            }
        });
        Self { call, thread, gate }
    }

    /// Returns `true` if the body has not started, and now never will.
    pub(super) fn withdraw(&self) -> bool {
        self.gate.pass()
    }
}

impl Future for BlockingBody<'_> {
    type Output = Attempt;

    fn poll(mut self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<Attempt> {
        let joined = task::ready!(Pin::new(&mut self.thread).poll(cx));
        Poll::Ready(
            joined.unwrap_or_else(|cause| ended(self.call, None, Err(ToolError::internal(cause)))),
        )
    }
}

impl Drop for BlockingBody<'_> {
    fn drop(&mut self) {
        self.withdraw();
    }
}

//! Lets a write run to its end, whatever becomes of its caller.
//!
//! One future owns the call. The caller polls it, so the body sees the caller's task-locals and a
//! call that ends in time pays for no task. The future moves to a task of its own only if the caller
//! is dropped, or has to be answered before the end.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use tokio::runtime::Handle;
use tooldef_ledger::DrainGuard;
use tracing::{Instrument, Span};

use super::{Interrupt, ValidatedCall};
use crate::engine::{Occasion, telemetry};
use crate::envelope::{Envelope, Failure};
use crate::util::{BoxFuture, lock};

/// What the caller and the future that owns the call tell each other.
#[derive(Default)]
pub(super) struct Handoff {
    pub(super) has_begun: AtomicBool,
    /// The call holds something in the ledger, which only its own end gives back in full.
    has_lease: AtomicBool,
    is_abandoned: AtomicBool,
    early_answer: Mutex<Option<Box<Envelope>>>,
}

/// The caller's side of a call that may outlive it.
pub(crate) struct Outliving<'a> {
    caller: &'a ValidatedCall<'a>,
    handoff: Arc<Handoff>,
    /// `None` once it has ended, panicked or moved.
    future: Option<BoxFuture<'static, Envelope>>,
    /// Taken at the first wait, since a future can be dropped outside any runtime and span.
    home: Option<(Handle, Span, DrainGuard)>,
}

impl<'a> Outliving<'a> {
    /// `work` must end with [`ValidatedCall::conclude`].
    #[inline]
    pub(crate) fn new<F>(
        caller: &'a ValidatedCall<'a>,
        work: impl FnOnce(ValidatedCall<'static>) -> F,
    ) -> Self
    where
        F: Future<Output = Envelope> + Send + 'static,
    {
        let handoff = Arc::new(Handoff::default());
        let mut call = caller.detach();
        call.handoff = Some(Arc::clone(&handoff));
        Self {
            caller,
            handoff,
            future: Some(Box::pin(work(call))),
            home: None,
        }
    }
}

impl Future for Outliving<'_> {
    type Output = Envelope;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Envelope> {
        let Some(mut future) = self.future.take() else {
            return Poll::Pending;
        };
        if let Poll::Ready(envelope) = future.as_mut().poll(cx) {
            return Poll::Ready(envelope);
        }
        self.future = Some(future);
        if self.home.is_none() {
            let drain_guard = self.caller.engine.ledger.drain_guard();
            self.home = Some((Handle::current(), Span::current(), drain_guard));
        }
        match lock(&self.handoff.early_answer).take() {
            Some(envelope) => Poll::Ready(*envelope),
            None => Poll::Pending,
        }
    }
}

impl Drop for Outliving<'_> {
    #[inline]
    fn drop(&mut self) {
        let (Some(future), Some((runtime, span, drain_guard))) =
            (self.future.take(), self.home.take())
        else {
            return;
        };
        let has_begun = self.handoff.has_begun.load(Relaxed);
        if has_begun {
            self.caller.begin();
        }
        if has_begun || self.handoff.has_lease.load(Relaxed) {
            self.handoff.is_abandoned.store(true, Relaxed);
            let rest = async move {
                future.await;
                drop(drain_guard);
            };
            runtime.spawn(rest.instrument(span));
        } else {
            // What it gives back as it is dropped must be under way before `drain` can return.
            drop(future);
        }
    }
}

impl ValidatedCall<'_> {
    /// Whether nobody waits for the call's answer any more.
    #[inline]
    pub(crate) fn is_abandoned(&self) -> bool {
        self.handoff
            .as_ref()
            .is_some_and(|handoff| handoff.is_abandoned.load(Relaxed))
    }

    /// From now on the call goes on to its end, even if its body has not begun.
    pub(crate) fn note_lease(&self) {
        if let Some(handoff) = &self.handoff {
            handoff.has_lease.store(true, Relaxed);
        }
    }

    /// Answers the caller, if it still waits. What follows runs in a task of its own.
    pub(crate) async fn answer_early(&self, mut envelope: Envelope) {
        let Some(handoff) = &self.handoff else {
            return;
        };
        self.annotate(&mut envelope);
        *lock(&handoff.early_answer) = Some(Box::new(envelope));
        // The caller takes the answer as soon as this is pending, and the new task polls it again.
        poll_fn(|_| {
            if self.is_abandoned() {
                Poll::Ready(())
            } else {
                Poll::Pending
            }
        })
        .await;
    }

    /// Waits for `work` to end. A caller who cannot wait that long gets `early` in the meantime.
    pub(crate) async fn outlast<F: Future + Unpin>(
        &self,
        mut work: F,
        early: impl FnOnce(Interrupt) -> Envelope,
    ) -> F::Output {
        match self.race(&mut work, || self.deadline()).await {
            Ok(output) => output,
            Err(interrupt) => {
                self.answer_early(early(interrupt)).await;
                work.await
            }
        }
    }

    /// An envelope for a failure after so many `attempts`.
    pub(crate) fn failed(&self, failure: Failure, attempts: u32) -> Envelope {
        let mut envelope = self.engine.failed(failure);
        envelope.attempts = attempts;
        envelope
    }

    /// Finishes the call's last envelope. If the caller has not had it, the auditors get it.
    #[inline]
    pub(crate) fn conclude(&self, mut envelope: Envelope) -> Envelope {
        self.annotate(&mut envelope);
        let has_run = envelope.attempts() > 0 || (envelope.is_ok() && !envelope.is_replay());
        if self.is_abandoned() && has_run {
            envelope.duration = self.started.elapsed();
            telemetry::ended_late(self.name(), &envelope);
            self.engine
                .report(&self.observation(Occasion::EndedLate, &envelope));
        }
        envelope
    }

    #[inline]
    fn annotate(&self, envelope: &mut Envelope) {
        if let Some(notes) = &self.notes {
            envelope.set_notes((**notes).clone());
        }
    }
}

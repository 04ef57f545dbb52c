use futures_util::FutureExt;
use futures_util::future::join_all;

use tooldef_runtime::__private::{postponed, target};

use crate::{Dispatcher, Effect, Envelope, ErrorKind, Session, ToolCall};

/// Dispatches the calls that a model made in one turn: one envelope each, in call order.
///
/// Neighbouring read-only calls overlap. Any other call runs alone, after the calls before it and
/// before those after it, so a later read sees an earlier write. One failure does not disturb its
/// neighbours. But after a write that is held, or may still be running, the later writes do not run:
/// each is answered `unavailable`, and says why.
///
/// ```
/// use tooldef::{Batch, Dispatcher, Envelope, Session, ToolCall};
///
/// async fn answer(dispatcher: &Dispatcher, session: &Session, calls: Vec<ToolCall>) -> Vec<Envelope> {
///     Batch::new().dispatch(dispatcher, session, calls).await
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Batch {
    limit: usize,
    overlap: Overlap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Overlap {
    Reads,
    All,
    None,
}

impl Batch {
    /// Overlaps reads, and takes up to 128 calls.
    pub fn new() -> Self {
        Self {
            limit: 128,
            overlap: Overlap::Reads,
        }
    }

    /// Sets the most calls in one batch. Of a longer batch none runs, since a model's plan should
    /// not be carried out by halves: each call is answered `too_large`.
    pub fn limit(mut self, calls: usize) -> Self {
        self.limit = calls;
        self
    }

    /// Lets all calls overlap, writes too, so that they have no order.
    pub fn parallel(mut self) -> Self {
        self.overlap = Overlap::All;
        self
    }

    /// Runs every call alone, reads too.
    pub fn sequential(mut self) -> Self {
        self.overlap = Overlap::None;
        self
    }

    /// Answers every call. The calls run in the caller's task. If the future is dropped, those that
    /// have not started never do.
    pub fn dispatch<S>(
        self,
        dispatcher: &Dispatcher<S>,
        session: &Session<S>,
        calls: impl IntoIterator<Item = ToolCall>,
    ) -> impl Future<Output = Vec<Envelope>> {
        self.answer(dispatcher, session, calls.into_iter().collect(), |_, _| {})
    }

    /// Passes each envelope to `on_finished` as soon as it is there, with its call's position.
    pub(crate) async fn answer<S>(
        self,
        dispatcher: &Dispatcher<S>,
        session: &Session<S>,
        calls: Vec<ToolCall>,
        on_finished: impl Fn(usize, &Envelope),
    ) -> Vec<Envelope> {
        let on_finished = &on_finished;
        let dispatch = |position, call| {
            let envelope = dispatcher.dispatch(session, call);
            envelope.inspect(move |envelope| on_finished(position, envelope))
        };
        if calls.len() > self.limit {
            let sentence = format!(
                "None of these {} calls was run. Send at most {} in one turn.",
                calls.len(),
                self.limit
            );
            let mut refusals = Vec::new();
            for (position, call) in calls.into_iter().enumerate() {
                refusals.push(dispatch(position, call.too_large(&sentence)));
            }
            return join_all(refusals).await;
        }
        let mut envelopes = Vec::with_capacity(calls.len());
        let mut overlapping = Vec::new();
        let mut obstacle: Option<String> = None;
        for (position, mut call) in calls.into_iter().enumerate() {
            // An unknown name runs nothing, so it need not wait.
            let write = target(dispatcher, session, &call).filter(|tool| !tool.is_read_only());
            let overlaps = match self.overlap {
                Overlap::All => true,
                Overlap::None => false,
                Overlap::Reads => write.is_none(),
            };
            if overlaps {
                overlapping.push(dispatch(position, call));
                continue;
            }
            envelopes.extend(join_all(std::mem::take(&mut overlapping)).await);
            // A cancelled session answers `cancelled`. Telling it to send the call again would mislead.
            let is_cancelled = session
                .cancellation()
                .is_some_and(|token| token.is_cancelled());
            if let Some(tool) = write
                && let Some(obstacle) = &obstacle
                && !is_cancelled
            {
                let name = tool.name();
                let sentence = format!(
                    "`{name}` was not run, because {obstacle}. Send it again once that has ended"
                );
                call = postponed(call, sentence);
            }
            let envelope = dispatch(position, call).await;
            if let Some(tool) = write
                && let Some(state) = unsettled(&envelope)
            {
                obstacle = Some(format!("the earlier call of `{}` {state}", tool.name()));
            }
            envelopes.push(envelope);
        }
        envelopes.extend(join_all(overlapping).await);
        envelopes
    }
}

/// The state of a write that has not ended. Later writes must not run then: while a refund waits
/// for approval, the mail that confirms it would be false.
fn unsettled(envelope: &Envelope) -> Option<&'static str> {
    match (envelope.kind()?, envelope.effect()?) {
        (ErrorKind::ApprovalRequired, _) => Some("is waiting for approval"),
        (ErrorKind::InProgress | ErrorKind::Timeout | ErrorKind::Cancelled, Effect::Possible) => {
            Some("may still be running")
        }
        _ => None,
    }
}

impl Default for Batch {
    fn default() -> Self {
        Self::new()
    }
}

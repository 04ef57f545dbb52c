use futures_util::FutureExt;
use futures_util::future::join_all;

use tooldef_runtime::__private::target;

use crate::{Dispatcher, Envelope, Session, ToolCall};

/// Dispatches the calls that a model made in one turn: one envelope each, in call order.
///
/// Neighbouring read-only calls overlap. Any other call runs alone, after the calls before it and
/// before those after it, so a later read sees an earlier write. One failure does not disturb its
/// neighbours.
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

    /// Lets all calls overlap, writes too.
    pub fn parallel(mut self) -> Self {
        self.overlap = Overlap::All;
        self
    }

    /// Runs every call alone, reads too.
    pub fn sequential(mut self) -> Self {
        self.overlap = Overlap::None;
        self
    }

    /// Answers every call. The calls run in the caller's task, so dropping the future drops them.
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
            let refuse =
                |(position, call): (_, ToolCall)| dispatch(position, call.too_large(&sentence));
            return join_all(calls.into_iter().enumerate().map(refuse)).await;
        }
        let overlaps = |call: &ToolCall| match self.overlap {
            Overlap::All => true,
            Overlap::None => false,
            // An unknown name runs nothing, so it need not wait.
            Overlap::Reads => {
                target(dispatcher, session, call).is_none_or(|tool| tool.is_read_only())
            }
        };
        let mut envelopes = Vec::with_capacity(calls.len());
        let mut overlapping = Vec::new();
        for (position, call) in calls.into_iter().enumerate() {
            if overlaps(&call) {
                overlapping.push(dispatch(position, call));
            } else {
                envelopes.extend(join_all(std::mem::take(&mut overlapping)).await);
                envelopes.push(dispatch(position, call).await);
            }
        }
        envelopes.extend(join_all(overlapping).await);
        envelopes
    }
}

impl Default for Batch {
    fn default() -> Self {
        Self::new()
    }
}

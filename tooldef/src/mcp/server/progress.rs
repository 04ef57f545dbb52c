//! Carries a tool's reports, which come on its own thread, to the client.

use std::collections::VecDeque;

use rmcp::RoleServer;
use rmcp::model::{ProgressNotificationParam, ProgressToken};
use rmcp::service::RequestContext;
use tokio::sync::watch;

use crate::{Dispatcher, Envelope, Progress, Session, ToolCall};

/// How many reports wait for a slow client. Past that, each replaces the one before.
const MAX_WAITING: usize = 64;

#[derive(Default)]
struct Queue {
    waiting: VecDeque<Progress>,
    highest: Option<f64>,
    ended: bool,
}

impl Queue {
    fn is_ready(&self) -> bool {
        self.ended || !self.waiting.is_empty()
    }

    /// Drops a report that does not rise, as the protocol requires. A retry causes those, since it
    /// counts from zero again.
    fn offer(&mut self, progress: Progress) -> bool {
        let done = progress.done();
        if !done.is_finite() || self.highest.is_some_and(|highest| done <= highest) {
            return false;
        }
        self.highest = Some(done);
        self.waiting.truncate(MAX_WAITING - 1);
        self.waiting.push_back(progress);
        true
    }
}

/// Dispatches `call`. If the client asked for progress, this returns only once all that the tool
/// reported is on its way.
pub(super) async fn dispatch<S>(
    dispatcher: &Dispatcher<S>,
    session: &Session<S>,
    call: ToolCall,
    context: &RequestContext<RoleServer>,
) -> Envelope {
    let Some(token) = context.meta.get_progress_token() else {
        return dispatcher.dispatch(session, call).await;
    };
    let queue = watch::Sender::<Queue>::default();
    let reports = queue.clone();
    let call = call.with_progress(move |progress| {
        reports.send_if_modified(|queue| queue.offer(progress));
    });
    let work = async {
        let envelope = dispatcher.dispatch(session, call).await;
        queue.send_modify(|queue| queue.ended = true);
        envelope
    };
    let forwarding = forward(&queue, &token, context);
    let (envelope, _) = tokio::join!(work, context.ct.run_until_cancelled(forwarding));
    envelope
}

async fn forward(
    queue: &watch::Sender<Queue>,
    token: &ProgressToken,
    context: &RequestContext<RoleServer>,
) -> Option<()> {
    let mut changes = queue.subscribe();
    loop {
        changes.wait_for(Queue::is_ready).await.ok()?;
        let mut next = None;
        queue.send_modify(|queue| next = queue.waiting.pop_front());
        let progress = next?;
        let mut notice = ProgressNotificationParam::new(token.clone(), progress.done());
        notice.total = progress.total().filter(|total| total.is_finite());
        notice.message = progress.message().map(Into::into);
        context.peer.notify_progress(notice).await.ok()?;
    }
}

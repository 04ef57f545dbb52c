//! Carries a tool's reports, which come on its own thread, to the client.

use std::collections::VecDeque;

use rmcp::RoleServer;
use rmcp::model::{ProgressNotificationParam, ProgressToken};
use rmcp::service::RequestContext;
use tokio::sync::watch;

use crate::{Progress, ToolCall};

/// How many reports wait for a slow client. Past that, each replaces the one before.
const MAX_WAITING: usize = 64;

#[derive(Default)]
struct Queue {
    waiting: VecDeque<Progress>,
    highest: Option<f64>,
    ended: bool,
}

impl Queue {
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

pub(super) struct Reports<'a> {
    context: &'a RequestContext<RoleServer>,
    /// `None` unless the client asked for progress.
    wanted: Option<(ProgressToken, watch::Sender<Queue>)>,
}

pub(super) fn listen(
    mut call: ToolCall,
    context: &RequestContext<RoleServer>,
) -> (ToolCall, Reports<'_>) {
    let token = context.meta.get_progress_token();
    let wanted = token.map(|token| (token, watch::Sender::<Queue>::default()));
    if let Some((_, queue)) = &wanted {
        let queue = queue.clone();
        call = call.with_progress(move |progress| {
            queue.send_if_modified(|queue| queue.offer(progress));
        });
    }
    (call, Reports { context, wanted })
}

impl Reports<'_> {
    /// Runs `work`, and returns once all that it reported is on its way.
    pub(super) async fn forward_during<T>(self, work: impl Future<Output = T>) -> T {
        let Some((token, queue)) = &self.wanted else {
            return work.await;
        };
        let work = async {
            let output = work.await;
            queue.send_modify(|queue| queue.ended = true);
            output
        };
        let forward = self.forward(token, queue);
        let forward = self.context.ct.run_until_cancelled(forward);
        tokio::join!(work, forward).0
    }

    async fn forward(&self, token: &ProgressToken, queue: &watch::Sender<Queue>) -> Option<()> {
        let mut changes = queue.subscribe();
        loop {
            let is_ready = |queue: &Queue| queue.ended || !queue.waiting.is_empty();
            changes.wait_for(is_ready).await.ok()?;
            let mut next = None;
            queue.send_modify(|queue| next = queue.waiting.pop_front());
            let progress = next?;
            let mut notice = ProgressNotificationParam::new(token.clone(), progress.done());
            notice.total = progress.total().filter(|total| total.is_finite());
            notice.message = progress.message().map(Into::into);
            self.context.peer.notify_progress(notice).await.ok()?;
        }
    }
}

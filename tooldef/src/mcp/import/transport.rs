//! Watches the messages of one connection.
//!
//! The SDK hands each notification to a task of its own, so progress would arrive out of order, or
//! after the result. Here it is seen in the order in which the server sent it.

use std::collections::HashMap;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex};

use http::HeaderMap;
use rmcp::RoleClient;
use rmcp::model::{
    ClientJsonRpcMessage, GetExtensions, GetMeta, NumberOrString, ProgressNotificationParam,
    ProgressToken, ServerJsonRpcMessage, ServerNotification,
};
use rmcp::transport::Transport;
use tokio::sync::{mpsc, watch};
use tooldef_ledger::util::lock;

use crate::{CancellationToken, Progress};

/// Reports beyond this many are dropped while a call's listener is busy.
const MAX_QUEUED_REPORTS: usize = 256;

/// What a connection learns apart from the answers to its requests.
#[derive(Default)]
pub(super) struct Signals {
    /// The child has ended, or the server has forgotten the session.
    pub(super) lost: CancellationToken,
    /// The list of tools may have changed.
    pub(super) list_changed: watch::Sender<()>,
    progress: Mutex<HashMap<ProgressToken, mpsc::Sender<Progress>>>,
    next_token: AtomicI64,
}

impl Signals {
    /// Makes a token for one request, and a queue of the reports that name it.
    pub(super) fn expect_progress(&self) -> ProgressQueue<'_> {
        let number = self.next_token.fetch_add(1, Ordering::Relaxed);
        // Counted from one, as some servers take a token of zero for none.
        let token = ProgressToken(NumberOrString::Number(number + 1));
        let (sender, reports) = mpsc::channel(MAX_QUEUED_REPORTS);
        lock(&self.progress).insert(token.clone(), sender);
        ProgressQueue {
            signals: self,
            token,
            reports,
        }
    }

    fn report(&self, report: &ProgressNotificationParam) {
        let mut progress = Progress::new(report.progress);
        if let Some(total) = report.total {
            progress = progress.with_total(total);
        }
        if let Some(message) = &report.message {
            progress = progress.with_message(message);
        }
        if let Some(queue) = lock(&self.progress).get(&report.progress_token) {
            let _ = queue.try_send(progress);
        }
    }
}

pub(super) struct ProgressQueue<'a> {
    signals: &'a Signals,
    pub(super) token: ProgressToken,
    pub(super) reports: mpsc::Receiver<Progress>,
}

impl Drop for ProgressQueue<'_> {
    fn drop(&mut self) {
        lock(&self.signals.progress).remove(&self.token);
    }
}

/// An extension of a request: the headers of the credentials that it is to be sent with.
#[derive(Clone)]
pub(super) struct SignedIn(pub(super) HeaderMap);

pub(super) struct Watched<T> {
    pub(super) transport: T,
    pub(super) signals: Arc<Signals>,
}

impl<T: Transport<RoleClient>> Transport<RoleClient> for Watched<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        mut message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        // The SDK tells its own token only after sending, when the first report may have come.
        if let ClientJsonRpcMessage::Request(outgoing) = &mut message
            && let Some(token) = outgoing.request.extensions_mut().remove::<ProgressToken>()
        {
            outgoing.request.get_meta_mut().set_progress_token(token);
        }
        self.transport.send(message)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        let Some(message) = self.transport.receive().await else {
            self.signals.lost.cancel();
            return None;
        };
        if let ServerJsonRpcMessage::Notification(incoming) = &message {
            match &incoming.notification {
                ServerNotification::ProgressNotification(report) => {
                    self.signals.report(&report.params);
                }
                ServerNotification::ToolListChangedNotification(_) => {
                    self.signals.list_changed.send_replace(());
                }
                _ => {}
            }
        }
        Some(message)
    }

    async fn close(&mut self) -> Result<(), T::Error> {
        self.signals.lost.cancel();
        self.transport.close().await
    }
}

//! Ends a server in steps, so that every request that it took is answered.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::timeout;

use crate::CancellationToken;

/// How long a client has to take the last answers.
pub(super) const FLUSH_TIMEOUT: Duration = Duration::from_secs(5);

/// The default value is never cancelled. A mount uses it, since its host decides when to stop.
#[derive(Clone, Default)]
pub(super) struct Shutdown {
    /// Cancelled when the server stops reading input, after which no question can be answered.
    pub(super) closing: CancellationToken,
    /// The parent of every call's token.
    pub(super) calls: CancellationToken,
    /// Each call holds a receiver until the dispatcher has answered it.
    pub(super) dispatching: watch::Sender<()>,
    grace: Duration,
}

impl Shutdown {
    pub(super) fn new(requested: &CancellationToken, grace: Duration) -> Self {
        Self {
            closing: requested.child_token(),
            calls: CancellationToken::new(),
            dispatching: watch::Sender::default(),
            grace,
        }
    }

    /// Waits until the transport is `idle`, cancelling the calls that outlast the grace period.
    pub(super) async fn wind_down(&self, idle: impl Future) {
        self.closing.cancel();
        let mut idle = std::pin::pin!(idle);
        if timeout(self.grace, &mut idle).await.is_ok() {
            return;
        }
        self.calls.cancel();
        if timeout(FLUSH_TIMEOUT, idle).await.is_err() {
            tracing::warn!(target: "tooldef", "an MCP client did not take its last answers");
        }
    }
}

//! Follows a server's list of tools.

use std::fmt;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{self, BoxStream, StreamExt};
use rmcp::service::Subscription;
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout};

use super::connection::Connection;
use super::pool::backoff;
use super::server::Server;
use super::{ImportError, Imported, listing};

/// Some servers never say that their list has changed, and a notification can be lost.
const POLL_INTERVAL: Duration = Duration::from_secs(60);

/// The later lists of an imported server, from [`Imported::changes`].
///
/// It works only while [`next`](Self::next) is awaited. Like a tool, it keeps a child process running.
#[must_use = "nothing is read until `next` is awaited"]
pub struct Changes(BoxStream<'static, Imported>);

impl Changes {
    pub(super) fn new(server: Arc<Server>, listed: Arc<[Value]>) -> Self {
        let follower = Follower {
            server,
            listed,
            listener: None,
        };
        // The stream keeps a read that is under way when the future of `next` is dropped.
        let lists = stream::unfold(follower, async |mut follower| {
            let imported = follower.next().await;
            Some((imported, follower))
        });
        Self(lists.boxed())
    }

    /// Waits until the server's list differs from the previous one, and gives the whole new list.
    ///
    /// While the server is down, it logs that and keeps trying. It is cancel safe.
    pub async fn next(&mut self) -> Imported {
        match self.0.next().await {
            Some(imported) => imported,
            None => pending().await,
        }
    }
}

impl fmt::Debug for Changes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Changes").finish_non_exhaustive()
    }
}

struct Follower {
    server: Arc<Server>,
    listed: Arc<[Value]>,
    /// `None` before the first read, and after one that failed.
    listener: Option<Listener>,
}

impl Follower {
    async fn next(&mut self) -> Imported {
        // Reads in a row that failed, or found nothing new. They are spaced out further and further.
        let mut wasted = 0u32;
        loop {
            // The pause also turns a burst of notifications into one read.
            let not_before = Instant::now() + backoff(wasted);
            if let Some(listener) = &mut self.listener {
                let _ = timeout(POLL_INTERVAL, listener.changed()).await;
            }
            if Instant::now() > not_before {
                wasted = 0;
            }
            sleep_until(not_before).await;
            match self.read().await {
                Ok(listed) if same_tools(&listed, &self.listed) => {}
                Ok(listed) => {
                    self.listed = listed.into();
                    return Imported::new(self.server.clone(), self.listed.clone());
                }
                Err(error) => {
                    let error = error.under(self.server.prefix.clone());
                    tracing::warn!(target: "tooldef", %error, "a list of MCP tools was not read");
                    self.listener = None;
                }
            }
            wasted = wasted.saturating_add(1);
        }
    }

    /// Listens before it reads, so that a change during the read is not missed.
    async fn read(&mut self) -> Result<Vec<Value>, ImportError> {
        let listener = timeout(self.server.endpoint.timeout, Listener::new(&self.server)).await;
        self.listener = listener.ok().flatten();
        // A failure to connect is met again here, where expired credentials are also refreshed.
        listing::all(&self.server).await
    }
}

/// The order does not count, since some servers list from a hash map.
fn same_tools(new: &[Value], old: &[Value]) -> bool {
    fn by_name(tools: &[Value]) -> Vec<&Value> {
        let mut sorted: Vec<_> = tools.iter().collect();
        sorted.sort_by_key(|tool| tool["name"].as_str());
        sorted
    }
    by_name(new) == by_name(old)
}

struct Listener {
    connection: Arc<Connection>,
    list_changed: watch::Receiver<()>,
    subscription: Option<Subscription>,
}

impl Listener {
    async fn new(server: &Server) -> Option<Self> {
        let connection = server.host_connection().await.ok()?;
        Some(Self {
            list_changed: connection.signals.list_changed.subscribe(),
            subscription: connection.subscribe().await,
            connection,
        })
    }

    /// Waits for a reason to read the list again.
    async fn changed(&mut self) {
        let notified = async {
            match &mut self.subscription {
                Some(subscription) => subscription.next().await,
                None => pending().await,
            }
        };
        tokio::select! {
            _ = notified => {}
            _ = self.list_changed.changed() => {}
            () = self.connection.signals.lost.cancelled() => {}
        }
    }
}

//! A dispatcher with the settings for serving it. A server and a mount each hold one.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, LazyLock, Mutex};

use futures_util::FutureExt;
use rmcp::model::{RequestStateCodec, Tool};
use serde_json::Value;
use tokio::sync::watch;
use tooldef_ledger::util::lock;
use tooldef_runtime::__private::share_a_ledger;
use tracing::Span;

use super::listing::{self, Listing};
use super::revision::Revision;
use super::shutdown::Shutdown;
use crate::published::in_declared_order;
use crate::{Dispatcher, Session, ToolDefinition};

/// The default key belongs to the process, since rmcp makes a new handler for each request of
/// 2026-07-28, and the second half of an approval must open what the first half sealed.
static DEFAULT_SEAL: LazyLock<RequestStateCodec> = LazyLock::new(|| {
    let mut key = [0; 32];
    getrandom::fill(&mut key).expect("the operating system gives random bytes");
    RequestStateCodec::new_unchecked(key)
});

type ListingHook = Arc<dyn Fn(&ToolDefinition) -> Listing + Send + Sync>;
type TraceHook = Arc<dyn Fn(&Span, &HashMap<String, String>) + Send + Sync>;

pub(super) struct ServedTools<S> {
    pub(super) catalogue: watch::Receiver<Dispatcher<S>>,
    pub(super) may_change: bool,
    pub(super) seal: RequestStateCodec,
    pub(super) listing: ListingHook,
    pub(super) extract_trace: TraceHook,
    /// The dispatchers on which a call has left a write running. The catalogue may have moved on.
    unfinished: Arc<Mutex<Vec<Dispatcher<S>>>>,
    pub(super) shutdown: Shutdown,
}

impl<S> ServedTools<S> {
    pub(super) fn fixed(dispatcher: Dispatcher<S>) -> Self {
        let (_, catalogue) = watch::channel(dispatcher);
        Self {
            may_change: false,
            ..Self::following(catalogue)
        }
    }

    pub(super) fn following(catalogue: watch::Receiver<Dispatcher<S>>) -> Self {
        Self {
            catalogue,
            may_change: true,
            seal: DEFAULT_SEAL.clone(),
            listing: Arc::new(|_| Listing::new()),
            extract_trace: Arc::new(|_, _| {}),
            unfinished: Arc::default(),
            shutdown: Shutdown::default(),
        }
    }

    /// The dispatcher that was last sent.
    pub(super) fn current(&self) -> Dispatcher<S> {
        self.catalogue.borrow().clone()
    }

    /// Waits for the writes that outlast their answers. A server's caller is usually `main`, whose
    /// return would drop them halfway.
    pub(super) async fn drain(&self) {
        self.shutdown.calls.cancel();
        // The dispatcher may not yet know of a call that its client has only just left.
        self.shutdown.dispatching.closed().await;
        let earlier = std::mem::take(&mut *lock(&self.unfinished));
        for dispatcher in earlier {
            dispatcher.drain().await;
        }
        self.current().drain().await;
    }

    /// Keeps `dispatcher` for [`drain`](Self::drain) if it is still at work after answering a call.
    pub(super) fn note_unfinished(&self, dispatcher: &Dispatcher<S>) {
        if !self.may_change {
            return;
        }
        let mut unfinished = lock(&self.unfinished);
        unfinished.retain(|other| !share_a_ledger(other, dispatcher));
        unfinished.push(dispatcher.clone());
        unfinished.retain(|dispatcher| dispatcher.drain().now_or_never().is_none());
    }

    /// The tool `name`, whoever may see it.
    pub(super) fn any_definition(&self, name: &str) -> Option<ToolDefinition> {
        tooldef_runtime::__private::any_definition(&self.current(), name).cloned()
    }

    pub(super) fn list(&self, session: &Session<S>, revision: &Revision) -> Vec<Tool> {
        let mut tools = Vec::new();
        for tool in self.current().definitions(session).iter() {
            tools.push(listing::tool(tool, (self.listing)(tool), revision));
        }
        tools
    }

    /// The text of a response to `tools/list`. rmcp would write each tool's properties sorted.
    pub(super) fn write_list(&self, response: &Value) -> String {
        let listed = response["result"]["tools"].as_array().into_iter().flatten();
        let tools: Vec<_> = listed
            .filter_map(|tool| self.any_definition(tool["name"].as_str()?))
            .collect();
        in_declared_order(response, &tools)
    }

    /// Awaits `notify` after each change of the catalogue, until it fails or the server closes.
    /// Changes that come during one notification lead to just one more.
    pub(super) async fn announce_changes<E, F>(mut self, notify: impl Fn() -> F)
    where
        F: Future<Output = Result<(), E>>,
    {
        let announce = async {
            while self.catalogue.changed().await.is_ok() {
                if notify().await.is_err() {
                    return;
                }
            }
            // The list is final now, but the client's subscription may cover other things too.
            std::future::pending().await
        };
        self.shutdown.closing.run_until_cancelled(announce).await;
    }
}

impl<S> Clone for ServedTools<S> {
    fn clone(&self) -> Self {
        Self {
            catalogue: self.catalogue.clone(),
            may_change: self.may_change,
            seal: self.seal.clone(),
            listing: self.listing.clone(),
            extract_trace: self.extract_trace.clone(),
            unfinished: self.unfinished.clone(),
            shutdown: self.shutdown.clone(),
        }
    }
}

impl<S> fmt::Debug for ServedTools<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.current().fmt(f)
    }
}

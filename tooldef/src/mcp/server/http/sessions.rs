//! The sessions of the revisions with a handshake, which `Mcp-Session-Id` names. Each is a task
//! and some 70 KiB in rmcp's session manager. Our own [`Session`] is their caller.
//!
//! Whoever holds that id can read a session's answers, cancel its calls and approve them. So the
//! client gets rmcp's id under a seal that opens only for the same caller.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use http::header::Entry;
use http::{HeaderMap, HeaderName, HeaderValue};
use rmcp::model::{ErrorData, RequestId, RequestStateCodec, SealOptions};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::session::{SessionId, SessionManager};
use serde_json::json;
use tooldef_ledger::util::lock;

use super::Refusal;
use super::table::{SessionLimits, Table};
use crate::Session;
use crate::mcp::server::message;

const HEADER: HeaderName = HeaderName::from_static("mcp-session-id");
const UNKNOWN: &str = "unknown";

const IDLE_TIMEOUT: Duration = Duration::from_secs(60 * 60);

/// How long an answer is kept for a client whose stream broke. rmcp keeps each one whole, and
/// walks them all at every event, so its own minute makes a busy session large and slow.
const RESUME_WINDOW: Duration = Duration::from_secs(5);

pub(super) struct Sessions {
    pub(super) local: LocalSessionManager,
    pub(super) table: Mutex<Table>,
    seal: RequestStateCodec,
    limits: SessionLimits,
}

/// Reserves the id of a running request, and keeps its session from being evicted.
pub(super) struct RequestGuard {
    sessions: Arc<Sessions>,
    session: SessionId,
    request: RequestId,
}

impl Drop for RequestGuard {
    fn drop(&mut self) {
        if let Some(usage) = lock(&self.sessions.table).get(&self.session) {
            usage.running.remove(&self.request);
            usage.last_used = Instant::now();
        }
    }
}

impl Sessions {
    pub(super) fn new(seal: RequestStateCodec, limits: SessionLimits) -> Self {
        let mut local = LocalSessionManager::default();
        local.session_config.keep_alive = Some(IDLE_TIMEOUT);
        local.session_config.completed_cache_ttl = RESUME_WINDOW;
        // A retry interval would open each stream with an empty event, which 2025-06-18 does not know.
        local.session_config.sse_retry = None;
        Self {
            local,
            table: Mutex::default(),
            seal,
            limits,
        }
    }

    /// Of two running requests with one id, rmcp would answer only one. `headers` are unsealed.
    pub(super) fn start_request(
        self: &Arc<Self>,
        headers: &HeaderMap,
        request: RequestId,
    ) -> Result<Option<Arc<RequestGuard>>, ErrorData> {
        let Some(session) = id(headers) else {
            return Ok(None);
        };
        let mut table = lock(&self.table);
        let Some(usage) = table.get(session) else {
            return Ok(None);
        };
        if !usage.running.insert(request.clone()) {
            return Err(message::id_in_use());
        }
        Ok(Some(Arc::new(RequestGuard {
            sessions: self.clone(),
            session: session.into(),
            request,
        })))
    }

    /// Marks a session as having a client that listens, until the result is dropped.
    pub(super) fn listener(&self, headers: &HeaderMap) -> Option<Arc<()>> {
        let mut table = lock(&self.table);
        let usage = table.get(id(headers)?)?;
        Some(usage.listeners.clone())
    }

    /// Counts the session that rmcp has just opened, as its response's `headers` name it. Where
    /// that passes a limit, an idle session is closed, or else the new one.
    pub(super) async fn register<S>(
        &self,
        headers: &HeaderMap,
        caller: &Session<S>,
    ) -> Result<(), Refusal> {
        let Some(new) = id(headers).map(SessionId::from) else {
            return Ok(());
        };
        let admitted = {
            // Under this lock the session cannot end between the check and the count.
            let open = self.local.sessions.read().await;
            if !open.contains_key(&new) {
                return Ok(());
            }
            lock(&self.table).admit(&new, owner(caller), self.limits)
        };
        let surplus = match &admitted {
            Ok(None) => return Ok(()),
            Ok(Some(evicted)) => evicted,
            Err(_) => &new,
        };
        // It fails only if the session has ended already.
        let _ = self.close_session(surplus).await;
        admitted.map(drop)
    }

    /// Replaces a request's sealed id with rmcp's. An id that does not open for this caller becomes
    /// one that rmcp does not know, so that the answer is the same 404 as for an expired session.
    pub(super) fn unseal<S>(&self, headers: &mut HeaderMap, caller: &Session<S>) {
        replace(headers, |sealed| {
            let sealed = sealed.to_str().ok()?;
            self.seal.open_with(sealed, owner(caller).as_bytes()).ok()
        });
    }

    pub(super) fn seal<S>(&self, headers: &mut HeaderMap, caller: &Session<S>) {
        replace(headers, |id| {
            let owner = owner(caller);
            let options = SealOptions::new().associated_data(owner.as_bytes());
            Some(self.seal.seal_with(id.as_bytes(), &options).into())
        });
    }
}

fn id(headers: &HeaderMap) -> Option<&str> {
    headers.get(HEADER)?.to_str().ok()
}

fn owner<S>(caller: &Session<S>) -> String {
    json!(["connection", caller.scope(), caller.id()]).to_string()
}

fn replace(headers: &mut HeaderMap, change: impl FnOnce(&HeaderValue) -> Option<Vec<u8>>) {
    if let Entry::Occupied(mut id) = headers.entry(HEADER) {
        let changed = change(id.get()).and_then(|bytes| HeaderValue::try_from(bytes).ok());
        id.insert(changed.unwrap_or(HeaderValue::from_static(UNKNOWN)));
    }
}

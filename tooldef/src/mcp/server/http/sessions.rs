//! The sessions of the revisions with a handshake, which `Mcp-Session-Id` names. Each is a task
//! and some 70 KiB in rmcp's session manager. Our own [`Session`] is their caller.
//!
//! Whoever holds that id can read a session's answers, cancel its calls and approve them. So the
//! client gets rmcp's id under a seal that opens only for the same caller.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use http::header::Entry;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use rmcp::model::{ErrorData, RequestId, RequestStateCodec, SealOptions};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::session::{SessionId, SessionManager};
use serde_json::json;

use super::Refusal;
use crate::Session;
use crate::mcp::server::message;

const HEADER: HeaderName = HeaderName::from_static("mcp-session-id");
const UNKNOWN: &str = "unknown";
const IDLE_TIMEOUT: Duration = Duration::from_secs(60 * 60);

#[derive(Clone, Copy)]
pub(super) struct SessionLimits {
    pub(super) total: usize,
    pub(super) per_caller: usize,
}

impl Default for SessionLimits {
    fn default() -> Self {
        Self {
            total: 10_000,
            per_caller: 256,
        }
    }
}

pub(super) struct Sessions {
    pub(super) manager: Arc<LocalSessionManager>,
    seal: RequestStateCodec,
    limits: SessionLimits,
    table: Arc<Table>,
}

#[derive(Default)]
struct Table(Mutex<HashMap<SessionId, Usage>>);

impl Table {
    fn lock(&self) -> MutexGuard<'_, HashMap<SessionId, Usage>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct Usage {
    owner: String,
    last_used: Instant,
    running: HashSet<RequestId>,
    /// Each open GET stream holds a clone.
    listeners: Arc<()>,
}

/// Reserves the id of a running request, and keeps its session from being evicted.
pub(super) struct RequestGuard {
    table: Arc<Table>,
    session: SessionId,
    request: RequestId,
}

impl Drop for RequestGuard {
    fn drop(&mut self) {
        if let Some(usage) = self.table.lock().get_mut(&self.session) {
            usage.running.remove(&self.request);
            usage.last_used = Instant::now();
        }
    }
}

impl Sessions {
    pub(super) fn new(seal: RequestStateCodec, limits: SessionLimits) -> Self {
        let mut manager = LocalSessionManager::default();
        manager.session_config.keep_alive = Some(IDLE_TIMEOUT);
        // That would open each stream with an empty event, which 2025-06-18 does not know.
        manager.session_config.sse_retry = None;
        Self {
            manager: Arc::new(manager),
            seal,
            limits,
            table: Arc::default(),
        }
    }

    /// Of two running requests with one id, rmcp would answer only one. `headers` are unsealed.
    pub(super) fn start_request(
        &self,
        headers: &HeaderMap,
        request: RequestId,
    ) -> Result<Option<Arc<RequestGuard>>, ErrorData> {
        let Some(session) = id(headers) else {
            return Ok(None);
        };
        let mut table = self.table.lock();
        let Some(usage) = table.get_mut(session) else {
            return Ok(None);
        };
        if !usage.running.insert(request.clone()) {
            return Err(message::id_in_use());
        }
        Ok(Some(Arc::new(RequestGuard {
            table: self.table.clone(),
            session: session.into(),
            request,
        })))
    }

    /// Marks a session as having a client that listens, until the result is dropped.
    pub(super) fn listener(&self, headers: &HeaderMap) -> Option<Arc<()>> {
        Some(self.table.lock().get(id(headers)?)?.listeners.clone())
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
        let evicted = {
            let open = self.manager.sessions.read().await;
            let mut table = self.table.lock();
            // rmcp closes sessions that time out or are deleted, and tells nobody.
            table.retain(|id, _| open.contains_key(id));
            let owner = owner(caller);
            self.make_room(&mut table, &owner).inspect(|_| {
                let usage = Usage {
                    owner,
                    last_used: Instant::now(),
                    running: HashSet::new(),
                    listeners: Arc::default(),
                };
                table.insert(new.clone(), usage);
            })
        };
        let surplus = evicted.as_ref().map_or(Some(&new), Option::as_ref);
        if let Some(surplus) = surplus {
            // It fails only if the session has ended already.
            let _ = self.manager.close_session(surplus).await;
        }
        evicted.map(|_| ())
    }

    /// Removes the session that is to make room for another of `owner`'s, if one has to.
    ///
    /// A session with a running request is never removed. Of the others, those of the caller who
    /// has the most go first, so that a greedy caller costs others nothing. Then one without a GET
    /// stream goes before one with it, and last the least recently used goes.
    fn make_room(
        &self,
        table: &mut HashMap<SessionId, Usage>,
        owner: &str,
    ) -> Result<Option<SessionId>, Refusal> {
        let own = table.values().filter(|usage| usage.owner == owner).count();
        let is_at_own_limit = own >= self.limits.per_caller;
        if !is_at_own_limit && table.len() < self.limits.total {
            return Ok(None);
        }
        let mut counts = HashMap::<&str, usize>::new();
        let mut idle = Vec::new();
        for (id, usage) in table.iter() {
            if usage.owner == owner || !is_at_own_limit {
                *counts.entry(&usage.owner).or_default() += 1;
                idle.extend(usage.running.is_empty().then_some((id, usage)));
            }
        }
        let evicted = idle.into_iter().min_by_key(|(_, usage)| {
            let is_listened_to = Arc::strong_count(&usage.listeners) > 1;
            (
                Reverse(counts.get(&*usage.owner)),
                is_listened_to,
                usage.last_used,
            )
        });
        let Some((evicted, _)) = evicted else {
            return Err(if is_at_own_limit {
                let reason = "All of your sessions are busy. Try later.";
                Refusal::new(StatusCode::TOO_MANY_REQUESTS, reason)
            } else {
                let reason = "All of the server's sessions are busy. Try later.";
                Refusal::new(StatusCode::SERVICE_UNAVAILABLE, reason)
            });
        };
        let evicted = evicted.clone();
        table.remove(&evicted);
        Ok(Some(evicted))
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

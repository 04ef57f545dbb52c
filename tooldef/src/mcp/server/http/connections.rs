//! The connections of the revisions with a handshake, which `Mcp-Session-Id` names.
//!
//! Whoever holds that id can read a connection's answers, cancel its calls and approve them. So the
//! client gets the SDK's id under a seal that opens only for the same caller.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use http::header::Entry;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use rmcp::model::{ErrorData, RequestId, RequestStateCodec, SealOptions};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use serde_json::json;

use super::Refusal;
use crate::Session;
use crate::mcp::server::message;

const HEADER: HeaderName = HeaderName::from_static("mcp-session-id");
const UNKNOWN: &str = "unknown";
const MOST: usize = 10_000;
const IDLE: Duration = Duration::from_secs(60 * 60);

pub(super) struct Connections {
    pub(super) manager: Arc<LocalSessionManager>,
    seal: RequestStateCodec,
    running: Running,
}

type Running = Arc<Mutex<HashSet<(HeaderValue, RequestId)>>>;

/// A request's hold on its id, within its connection.
pub(super) struct Claim(Running, (HeaderValue, RequestId));

impl Drop for Claim {
    fn drop(&mut self) {
        let mut running = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        running.remove(&self.1);
    }
}

impl Connections {
    pub(super) fn new(seal: RequestStateCodec) -> Self {
        let mut manager = LocalSessionManager::default();
        manager.session_config.keep_alive = Some(IDLE);
        // That would open each stream with an empty event, which 2025-06-18 does not know.
        manager.session_config.sse_retry = None;
        let manager = Arc::new(manager);
        let running = Running::default();
        Self {
            manager,
            seal,
            running,
        }
    }

    /// Of two running requests with one id, the SDK would answer only one. `headers` are unsealed.
    pub(super) fn claim(
        &self,
        headers: &HeaderMap,
        id: RequestId,
    ) -> Result<Option<Arc<Claim>>, ErrorData> {
        let Some(connection) = headers.get(HEADER).filter(|id| *id != UNKNOWN) else {
            return Ok(None);
        };
        let key = (connection.clone(), id);
        let mut running = self.running.lock().unwrap_or_else(PoisonError::into_inner);
        match running.insert(key.clone()) {
            true => Ok(Some(Arc::new(Claim(self.running.clone(), key)))),
            false => Err(message::id_in_use()),
        }
    }

    pub(super) async fn have_room(&self) -> Result<(), Refusal> {
        if self.manager.sessions.read().await.len() < MOST {
            return Ok(());
        }
        let reason = format!("The server has {MOST} open sessions. Try later.");
        Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, reason))
    }

    /// Puts the SDK's id into a request. An id that does not open becomes one that it has not got.
    pub(super) fn unseal<S>(&self, headers: &mut HeaderMap, session: &Session<S>) {
        replace(headers, |sealed| {
            let sealed = sealed.to_str().ok()?;
            self.seal.open_with(sealed, owner(session).as_bytes()).ok()
        });
    }

    pub(super) fn seal<S>(&self, headers: &mut HeaderMap, session: &Session<S>) {
        replace(headers, |id| {
            let owner = owner(session);
            let options = SealOptions::new().associated_data(owner.as_bytes());
            Some(self.seal.seal_with(id.as_bytes(), &options).into())
        });
    }
}

fn owner<S>(session: &Session<S>) -> String {
    json!(["connection", session.scope(), session.id()]).to_string()
}

fn replace(headers: &mut HeaderMap, change: impl FnOnce(&HeaderValue) -> Option<Vec<u8>>) {
    if let Entry::Occupied(mut id) = headers.entry(HEADER) {
        let changed = change(id.get()).and_then(|bytes| HeaderValue::try_from(bytes).ok());
        id.insert(changed.unwrap_or(HeaderValue::from_static(UNKNOWN)));
    }
}

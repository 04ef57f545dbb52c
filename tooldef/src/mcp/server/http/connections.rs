//! The connections of the revisions with a handshake, which `Mcp-Session-Id` names.
//!
//! Whoever holds that id can read a connection's answers, cancel its calls and approve them. So the
//! client gets the SDK's id under a seal that opens only for the same caller.

use std::sync::Arc;
use std::time::Duration;

use http::header::Entry;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use rmcp::model::{RequestStateCodec, SealOptions};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use serde_json::json;

use super::Refusal;
use crate::Session;

const HEADER: HeaderName = HeaderName::from_static("mcp-session-id");
const MOST: usize = 10_000;
const IDLE: Duration = Duration::from_secs(60 * 60);

pub(super) struct Connections {
    pub(super) manager: Arc<LocalSessionManager>,
    seal: RequestStateCodec,
}

impl Connections {
    pub(super) fn new(seal: RequestStateCodec) -> Self {
        let mut manager = LocalSessionManager::default();
        manager.session_config.keep_alive = Some(IDLE);
        // That would open each stream with an empty event, which 2025-06-18 does not know.
        manager.session_config.sse_retry = None;
        let manager = Arc::new(manager);
        Self { manager, seal }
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
        id.insert(changed.unwrap_or(HeaderValue::from_static("unknown")));
    }
}

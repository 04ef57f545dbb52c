//! Credentials that are fetched for each request.

use std::any::{Any, type_name};
use std::fmt;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use http::{HeaderMap, HeaderName, HeaderValue};

use super::ImportError;
use crate::ToolError;

pub(super) type FetchCredentials = Box<
    dyn Fn(CredentialsRequest) -> BoxFuture<'static, Result<Credentials, ToolError>> + Send + Sync,
>;

/// Says whom the function of [`Import::credentials`](super::Import::credentials) is asked about.
pub struct CredentialsRequest {
    pub(super) state: Option<Arc<dyn Any + Send + Sync>>,
    pub(super) session_id: Option<String>,
    pub(super) scope: Option<String>,
    pub(super) actor: Option<String>,
    pub(super) was_refused: bool,
}

impl CredentialsRequest {
    /// The state of the session that calls a tool. It is `None` when the list of tools is read.
    ///
    /// # Errors
    ///
    /// `S` is not the type of the dispatcher's state.
    pub fn state<S: 'static>(&self) -> Result<Option<&S>, ToolError> {
        let Some(state) = &self.state else {
            return Ok(None);
        };
        match state.downcast_ref() {
            Some(state) => Ok(Some(state)),
            None => Err(ToolError::internal(format!(
                "the state is no `{}`",
                type_name::<S>()
            ))),
        }
    }

    /// The id of the session that calls a tool. It is `None` when the list of tools is read.
    pub fn session_id(&self) -> Option<&str> {
        self.session_id.as_deref()
    }

    /// The [scope](crate::Session::scope) of the session that calls a tool, such as its tenant. It is
    /// `None` when the list of tools is read.
    pub fn scope(&self) -> Option<&str> {
        self.scope.as_deref()
    }

    /// Who calls a tool, if the session [names](crate::Session::with_actor) anyone.
    pub fn actor(&self) -> Option<&str> {
        self.actor.as_deref()
    }

    /// Whether the server has just answered the previous credentials with HTTP 401.
    pub fn was_refused(&self) -> bool {
        self.was_refused
    }
}

impl fmt::Debug for CredentialsRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CredentialsRequest")
            .field("session_id", &self.session_id)
            .field("was_refused", &self.was_refused)
            .finish_non_exhaustive()
    }
}

/// The headers that sign a request in, and whose they are.
///
/// Each owner has a connection of their own, because a server may keep state for a connection.
/// The owner's name is never sent. It must differ between tenants whose users have the same name,
/// and should stay the same when a token is refreshed.
#[derive(Clone)]
#[must_use]
pub struct Credentials {
    pub(super) owner: String,
    pub(super) headers: Vec<(String, String)>,
}

impl Credentials {
    /// Credentials of `owner`, with no header yet.
    pub fn new(owner: impl Into<String>) -> Self {
        Self {
            owner: owner.into(),
            headers: Vec::new(),
        }
    }

    /// An access token of `owner`, to be sent as `Authorization: Bearer`.
    pub fn bearer(owner: impl Into<String>, token: &str) -> Self {
        Self::new(owner).header("Authorization", format!("Bearer {token}"))
    }

    /// Adds a header. It replaces one of the same name from [`Import::header`](super::Import::header).
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }
}

/// Leaves out the headers.
impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credentials")
            .field("owner", &self.owner)
            .finish_non_exhaustive()
    }
}

/// The values are marked sensitive, and an error does not quote them.
pub(super) fn header_map(headers: &[(String, String)]) -> Result<HeaderMap, ImportError> {
    let mut map = HeaderMap::new();
    for (name, value) in headers {
        insert_sensitive(&mut map, name, value)
            .map_err(|_| ImportError::new(format!("the header {name:?} is not valid")))?;
    }
    Ok(map)
}

fn insert_sensitive(map: &mut HeaderMap, name: &str, value: &str) -> http::Result<()> {
    let mut value = HeaderValue::try_from(value)?;
    value.set_sensitive(true);
    map.try_insert(HeaderName::try_from(name)?, value)?;
    Ok(())
}

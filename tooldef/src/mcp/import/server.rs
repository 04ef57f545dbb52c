//! Sends a request to a server: with whose credentials, on which connection, and how often.

use std::sync::Arc;
use std::time::Duration;

use http::HeaderMap;
use rmcp::model::{ClientRequest, ServerResult};
use serde_json::Value;
use tokio::time::Instant;

use super::CredentialsRequest;
use super::call::{Caller, InjectTrace};
use super::connection::{Connection, Endpoint, Target};
use super::credentials::{FetchCredentials, header_map};
use super::failure::Failure;
use super::parameter_headers::ParameterHeaders;
use super::pool::{Key, Lease, Pool};
use crate::ToolError;

pub(super) struct Server {
    pub(super) prefix: String,
    pub(super) endpoint: Arc<Endpoint>,
    pub(super) credentials: Option<FetchCredentials>,
    pub(super) inject_trace: Option<InjectTrace>,
    pub(super) is_shared: bool,
    pub(super) pool: Pool,
}

/// Credentials whose headers have been checked.
#[derive(Default, PartialEq)]
struct Identity {
    owner: String,
    headers: HeaderMap,
}

impl Server {
    /// Sends a request for a caller or, with none, for the host.
    ///
    /// It is sent again only after a failure that proves that it did not run: once on a new
    /// connection, and once with new credentials.
    pub(super) async fn request(
        &self,
        request: ClientRequest,
        caller: Option<&Caller>,
    ) -> Result<ServerResult, Failure> {
        let mut identity = before_deadline(caller, self.identity(caller, false)).await?;
        let mut reconnected = false;
        let mut refreshed = false;
        loop {
            let answer = async {
                let lease = before_deadline(caller, self.lease(&identity, caller)).await?;
                let connection = &lease.connection;
                let context = caller.map(|caller| &caller.context);
                let headers = identity.headers.clone();
                let answer = connection.send(request.clone(), headers, context).await;
                if matches!(answer, Err(Failure::Lost)) {
                    connection.signals.lost.cancel();
                }
                answer
            };
            match answer.await {
                Err(Failure::Lost) if !reconnected => reconnected = true,
                Err(failure) if failure.is_unauthorised() && !refreshed => {
                    let fresh = before_deadline(caller, self.identity(caller, true)).await?;
                    if fresh == identity {
                        return Err(failure);
                    }
                    identity = fresh;
                    refreshed = true;
                }
                answer => return answer,
            }
        }
    }

    /// The connection on which the list of tools is read.
    pub(super) async fn host_connection(&self) -> Result<Arc<Connection>, Failure> {
        let identity = self.identity(None, false).await?;
        Ok(self.lease(&identity, None).await?.connection)
    }

    /// Only HTTP has headers, so a child's annotations need not be valid.
    pub(super) fn parameter_headers(&self, schema: &Value) -> Result<ParameterHeaders, String> {
        match self.endpoint.target {
            Target::Command(_) => Ok(ParameterHeaders::default()),
            Target::Url { .. } => ParameterHeaders::of(schema),
        }
    }

    async fn identity(
        &self,
        caller: Option<&Caller>,
        was_refused: bool,
    ) -> Result<Identity, Failure> {
        let Some(fetch) = &self.credentials else {
            return Ok(Identity::default());
        };
        let request = CredentialsRequest {
            state: caller.map(|caller| caller.state.clone()),
            session_id: caller.map(|caller| caller.context.session_id().to_owned()),
            scope: caller.and_then(|caller| caller.scope.clone()),
            actor: caller.and_then(|caller| caller.actor.clone()),
            was_refused,
        };
        let credentials = fetch(request).await.map_err(Failure::NoCredentials)?;
        let headers = header_map(&credentials.headers).map_err(|error| {
            Failure::NoCredentials(ToolError::internal(error.under(self.prefix.clone())))
        })?;
        Ok(Identity {
            owner: credentials.owner,
            headers,
        })
    }

    async fn lease(&self, identity: &Identity, caller: Option<&Caller>) -> Result<Lease, Failure> {
        let scope = match caller {
            Some(caller) if !self.is_shared => caller.tenant.clone(),
            _ => None,
        };
        let key = Key {
            owner: identity.owner.clone(),
            scope,
        };
        self.pool
            .lease(&self.endpoint, key, &identity.headers, caller.is_some())
            .await
    }
}

/// Gives up when the call is cancelled, or a little before it times out. The dispatcher would
/// report a timeout as a possible effect, although the request has not been sent.
async fn before_deadline<T>(
    caller: Option<&Caller>,
    preparation: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    let Some(Caller { context, .. }) = caller else {
        return preparation.await;
    };
    let left = match context.deadline() {
        Some(deadline) => Instant::from_std(deadline).saturating_duration_since(Instant::now()),
        None => Duration::MAX,
    };
    let preparation = context.cancellation().run_until_cancelled(preparation);
    match tokio::time::timeout(left - left / 10, preparation).await {
        Ok(Some(prepared)) => prepared,
        _ => Err(Failure::NotReady),
    }
}

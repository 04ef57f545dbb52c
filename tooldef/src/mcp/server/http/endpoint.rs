//! Serves one HTTP request: checks its host and origin, identifies its caller, reads its body,
//! splits off the arguments, and forwards the rest to rmcp.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Once};

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::request::Parts;
use http::{Method, Request, Response, StatusCode, Uri};
use http_body::Body;
use http_body_util::Full;
use rmcp::model::{ClientJsonRpcMessage, ErrorData, ServerConfig};
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::sync::watch;
use tracing::Span;

use super::body::{self, ResponseBody, STALL_TIMEOUT};
use super::oauth::ProtectedResource;
use super::sessions::Sessions;
use super::{HttpRequest, Refusal};
use crate::mcp::server::call::RawArguments;
use crate::mcp::server::message::{self, SplitMessage};
use crate::mcp::server::tools::ServedTools;
use crate::mcp::server::{Caller, Server, handler, listing};
use crate::{CancellationToken, Session};

const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

/// A session keeps its `initialize` for as long as it lives.
const MAX_INITIALIZE_BYTES: usize = 64 << 10;

type Identify<S> =
    Box<dyn Fn(HttpRequest) -> BoxFuture<'static, Result<Caller<S>, Refusal>> + Send + Sync>;

pub(super) struct Endpoint<S> {
    pub(super) tools: ServedTools<S>,
    info: Arc<ServerConfig>,
    protected_resource: Option<ProtectedResource>,
    identify: Identify<S>,
    sessions: Arc<Sessions>,
    config: StreamableHttpServerConfig,
    /// Each request holds a receiver until it is answered.
    busy: watch::Sender<()>,
    watching: Once,
}

impl<S> Endpoint<S> {
    /// Cancelled when the shutdown is over. It ends rmcp's sessions and streams.
    pub(super) fn ended(&self) -> &CancellationToken {
        &self.config.cancellation_token
    }
}

impl<S> Drop for Endpoint<S> {
    fn drop(&mut self) {
        self.ended().cancel();
    }
}

impl<S: Send + Sync + 'static> Endpoint<S> {
    pub(super) fn new(server: Server<S>, identify: Identify<S>) -> Self {
        let mut hosts = server.http.hosts.clone();
        let mut origins = Vec::new();
        for origin in &server.http.origins {
            origins.push(with_port(origin));
        }
        for host in LOOPBACK {
            hosts.push(host.to_owned());
            origins.extend([format!("http://{host}:*"), format!("https://{host}:*")]);
        }
        let config = StreamableHttpServerConfig::default()
            .with_allowed_hosts(hosts)
            .with_allowed_origins(origins)
            .with_json_response(true)
            .with_legacy_session_mode(!server.http.is_stateless)
            // The body has been read within our own limit by the time rmcp sees it.
            .with_max_request_body_bytes(usize::MAX)
            .with_sse_retry(None);
        Self {
            config,
            tools: server.start(),
            sessions: Arc::new(Sessions::new(server.tools.seal, server.http.session_limits)),
            info: Arc::new(server.info),
            protected_resource: server.http.protected_resource,
            identify,
            busy: watch::Sender::default(),
            watching: Once::new(),
        }
    }

    /// Not done in `new`, which may be called outside a runtime.
    pub(super) fn watch_for_shutdown(&self) {
        self.watching.call_once(|| {
            let shutdown = self.tools.shutdown.clone();
            let busy = self.busy.clone();
            let ended = self.ended().clone();
            tokio::spawn(ended.clone().run_until_cancelled_owned(async move {
                shutdown.closing.cancelled().await;
                shutdown.wind_down(busy.closed()).await;
                ended.cancel();
            }));
        });
    }

    pub(super) fn metadata_at(&self, path: &str) -> Option<&ProtectedResource> {
        let resource = self.protected_resource.as_ref()?;
        resource.is_published_at(path).then_some(resource)
    }

    pub(super) async fn handle<B>(self: Arc<Self>, request: Request<B>) -> Response<ResponseBody>
    where
        B: Body<Data: Send> + Send + 'static,
    {
        self.watch_for_shutdown();
        if let Some(resource) = self.metadata_at(request.uri().path()) {
            return resource.metadata();
        }
        // A GET stream never ends, so a shutdown does not wait for it.
        let busy = (request.method() != Method::GET).then(|| self.busy.subscribe());
        let (mut parts, body) = request.into_parts();
        // A call may outlive its response, where a disconnect does not cancel it.
        parts.extensions.insert(busy.clone());
        parts.extensions.insert(Span::current());
        let response = match self.check_host_and_origin(&parts).await {
            Some(refusal) => Ok(refusal),
            None => self.serve(parts, body).await,
        };
        let mut response = response.unwrap_or_else(Refusal::into_response);
        if let Some(resource) = &self.protected_resource {
            resource.complete_challenge(&mut response);
        }
        response.body_mut().hold((busy, self));
        response
    }

    /// Returns rmcp's refusal of the host or the origin, before the application's code runs or a
    /// body is read. rmcp checks both before the method, so a probe with `OPTIONS` gets 405 only if
    /// both are allowed.
    async fn check_host_and_origin(&self, parts: &Parts) -> Option<Response<ResponseBody>> {
        let mut probe = parts.clone();
        probe.method = Method::OPTIONS;
        let response = self.forward(probe, Bytes::new(), false).await;
        (response.status() != StatusCode::METHOD_NOT_ALLOWED).then_some(response)
    }

    async fn serve<B>(
        self: &Arc<Self>,
        mut parts: Parts,
        body: B,
    ) -> Result<Response<ResponseBody>, Refusal>
    where
        B: Body<Data: Send> + Send + 'static,
    {
        let received = async {
            let session = self.identify(&parts).await?;
            let limit = message::limit(&self.tools.current().limits());
            Ok((session, body::read(body, limit).await?))
        };
        let closing = &self.tools.shutdown.closing;
        let Some(received) = closing.run_until_cancelled(received).await else {
            let reason = "The server is shutting down.";
            return Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, reason));
        };
        let (session, bytes) = received?;

        self.sessions.unseal(&mut parts.headers, &session);
        let mut response = match parts.method {
            Method::POST => self.post(parts, &bytes, &session).await?,
            Method::DELETE => {
                let mut response = self.forward(parts, Bytes::new(), false).await;
                // The Python client takes rmcp's 202 for a failure.
                if response.status() == StatusCode::ACCEPTED {
                    *response.status_mut() = StatusCode::NO_CONTENT;
                }
                response
            }
            _ => {
                let listener = self.sessions.listener(&parts.headers);
                let mut response = self.forward(parts, Bytes::new(), false).await;
                response.body_mut().hold(listener);
                response
            }
        };
        self.sessions.seal(response.headers_mut(), &session);
        Ok(response)
    }

    async fn identify(&self, parts: &Parts) -> Result<Session<S>, Refusal> {
        let caller = async { (self.identify)(HttpRequest(parts.clone())).await };
        let caller = AssertUnwindSafe(caller).catch_unwind();
        let status = match tokio::time::timeout(STALL_TIMEOUT, caller).await {
            Ok(Ok(caller)) => return Ok(caller?.0),
            Ok(Err(_panic)) => StatusCode::INTERNAL_SERVER_ERROR,
            Err(_elapsed) => StatusCode::SERVICE_UNAVAILABLE,
        };
        let reason = "The server failed to identify the caller.";
        Err(Refusal::new(status, reason))
    }

    async fn post(
        self: &Arc<Self>,
        mut parts: Parts,
        bytes: &[u8],
        session: &Session<S>,
    ) -> Result<Response<ResponseBody>, Refusal> {
        let split = match self.read_message(&mut parts, bytes) {
            Ok(split) => split,
            Err(error) => {
                let response = message::error_response(error, bytes, bytes);
                return Ok(body::json(StatusCode::BAD_REQUEST, &response));
            }
        };
        parts.extensions.insert(session.clone());
        let arguments = RawArguments(split.arguments.to_owned());
        parts.extensions.insert(arguments);
        if split.method.as_deref() == Some("initialize") {
            let body = split.rest.into_owned().into();
            return self.initialize(parts, body, session.clone()).await;
        }
        // rmcp compares `Mcp-Param-*` headers with the arguments, so it gets them for a tool that
        // has such headers. Arguments that it cannot read are refused by the dispatcher anyway.
        let checks_headers = split.tool.is_some_and(|name| {
            let dispatcher = self.tools.current();
            let tool = dispatcher.definition(session, &name);
            tool.is_some_and(|tool| listing::mirrors_arguments(tool.input_schema()))
        });
        let sends_arguments =
            checks_headers && serde_json::from_slice::<ClientJsonRpcMessage>(bytes).is_ok();
        let body = if sends_arguments {
            Bytes::copy_from_slice(bytes)
        } else {
            split.rest.into_owned().into()
        };
        let response = self.forward(parts, body, checks_headers).await;
        if split.method.as_deref() != Some("tools/list") {
            return Ok(response);
        }
        let tools = self.tools.clone();
        let mut response = response.map(|body| body.rewrite(move |list| tools.write_list(list)));
        response.headers_mut().remove(http::header::CONTENT_LENGTH);
        Ok(response)
    }

    /// This runs as a task, so that a client cannot escape the limits on sessions by hanging up
    /// after rmcp has opened one and before it is counted.
    async fn initialize(
        self: &Arc<Self>,
        parts: Parts,
        body: Bytes,
        caller: Session<S>,
    ) -> Result<Response<ResponseBody>, Refusal> {
        if body.len() > MAX_INITIALIZE_BYTES {
            return Err(Refusal::too_large(MAX_INITIALIZE_BYTES));
        }
        let endpoint = self.clone();
        let opened = tokio::spawn(async move {
            let response = endpoint.forward(parts, body, false).await;
            endpoint
                .sessions
                .register(response.headers(), &caller)
                .await?;
            Ok(response)
        });
        opened
            .await
            .map_err(|_| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "The server failed."))?
    }

    fn read_message<'a>(
        &self,
        parts: &mut Parts,
        bytes: &'a [u8],
    ) -> Result<SplitMessage<'a>, ErrorData> {
        let split = message::split_arguments(bytes)?;
        if let Some(ClientJsonRpcMessage::Request(request)) = split.parse()? {
            let guard = self.sessions.start_request(&parts.headers, request.id)?;
            // rmcp drops it with the request, once the handler has returned.
            parts.extensions.insert(guard);
        }
        Ok(split)
    }

    async fn forward(
        &self,
        parts: Parts,
        body: Bytes,
        checks_headers: bool,
    ) -> Response<ResponseBody> {
        let tools = self.tools.clone();
        let info = self.info.clone();
        let service = StreamableHttpService::new(
            move || {
                let mut handler = handler::new(&tools, &info);
                handler.checks_headers = checks_headers;
                Ok(handler)
            },
            self.sessions.clone(),
            self.config.clone(),
        );
        let request = Request::from_parts(parts, Full::new(body));
        service.handle(request).await.map(ResponseBody::new)
    }
}

/// To a browser an origin without a port has its scheme's. To rmcp it has any, and draws a
/// warning on every request. A scheme such as `tauri:` has no port of its own, so it gets `:*`.
fn with_port(origin: &str) -> String {
    let origin = origin.trim_end_matches('/');
    let uri = match origin.parse::<Uri>() {
        Ok(uri) if uri.port().is_none() && !origin.ends_with(":*") => uri,
        _ => return origin.to_owned(),
    };
    match uri.scheme_str() {
        Some("http") => format!("{origin}:80"),
        Some("https") => format!("{origin}:443"),
        Some(_) => format!("{origin}:*"),
        None => origin.to_owned(),
    }
}

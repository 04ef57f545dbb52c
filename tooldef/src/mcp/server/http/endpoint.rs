//! One HTTP request's way to the SDK: host and origin → caller → body → arguments lifted out.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Once};

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::request::Parts;
use http::{Method, Request, Response, StatusCode, Uri};
use http_body::Body;
use http_body_util::Full;
use rmcp::model::{ClientJsonRpcMessage, ErrorData, Tool};
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::sync::watch;

use super::body::{self, PATIENCE, ResponseBody};
use super::connections::Connections;
use super::{Caller, HttpRequest, Refusal};
use crate::mcp::server::Server;
use crate::mcp::server::handler::{Core, Delivery, Handler};
use crate::mcp::server::listing::{self, Era};
use crate::mcp::server::message::{self, Lifted};
use crate::{CancellationToken, Session};

const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

pub(in crate::mcp::server) type Identify<S> =
    Box<dyn Fn(HttpRequest) -> BoxFuture<'static, Result<Caller<S>, Refusal>> + Send + Sync>;

pub(super) struct Endpoint<S> {
    pub(super) core: Arc<Core<S>>,
    identify: Identify<S>,
    connections: Connections,
    config: StreamableHttpServerConfig,
    /// Each request holds a receiver until it is answered.
    busy: watch::Sender<()>,
    watching: Once,
}

impl<S> Endpoint<S> {
    /// Cancelled when the shutdown is over. It ends the SDK's connections and streams.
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
        let hosts = LOOPBACK.map(String::from).into_iter();
        let pages = |host| ["http", "https"].map(|scheme| format!("{scheme}://{host}:*"));
        let origins = LOOPBACK.into_iter().flat_map(pages);
        let config = StreamableHttpServerConfig::default()
            .with_allowed_hosts(hosts.chain(server.hosts.iter().cloned()))
            .with_allowed_origins(origins.chain(server.origins.iter().map(|each| with_port(each))))
            .with_json_response(true)
            .with_sse_retry(None);
        let core = Core::new(server);
        Self {
            config: config.with_max_request_body_bytes(core.message_limit()),
            connections: Connections::new(core.seal.clone()),
            core,
            identify,
            busy: watch::Sender::default(),
            watching: Once::new(),
        }
    }

    /// Not done in `new`, which may be called outside a runtime.
    pub(super) fn watch_for_shutdown(&self) {
        self.watching.call_once(|| {
            let (core, busy, ended) = (self.core.clone(), self.busy.clone(), self.ended().clone());
            tokio::spawn(ended.clone().run_until_cancelled_owned(async move {
                core.shutdown.closing.cancelled().await;
                core.shutdown.drain(busy.closed()).await;
                ended.cancel();
            }));
        });
    }

    pub(super) async fn handle<B>(self: Arc<Self>, request: Request<B>) -> Response<ResponseBody>
    where
        B: Body<Data: Send> + Send + 'static,
    {
        self.watch_for_shutdown();
        // A GET stream never ends, so a shutdown does not wait for it.
        let busy = (request.method() != Method::GET).then(|| self.busy.subscribe());
        let (mut parts, body) = request.into_parts();
        // A call may outlive its response, where a disconnect does not cancel it.
        parts.extensions.insert(busy.clone());
        let response = match self.check_host_and_origin(&parts).await {
            Some(refusal) => Ok(refusal),
            None => self.serve(parts, body).await,
        };
        let mut response = response.unwrap_or_else(Refusal::into_response);
        response.body_mut().hold((busy, self));
        response
    }

    /// The SDK checks both before it looks at the method. Asking it with a method that it does not
    /// serve gets its verdict before the host's code runs or a body is read.
    async fn check_host_and_origin(&self, parts: &Parts) -> Option<Response<ResponseBody>> {
        let mut probe = parts.clone();
        probe.method = Method::OPTIONS;
        let response = self.forward(probe, Bytes::new(), None).await;
        (response.status() != StatusCode::METHOD_NOT_ALLOWED).then_some(response)
    }

    async fn serve<B>(&self, mut parts: Parts, body: B) -> Result<Response<ResponseBody>, Refusal>
    where
        B: Body<Data: Send> + Send + 'static,
    {
        let received = async {
            let session = self.identify(&parts).await?;
            Ok((session, body::read(body, self.core.message_limit()).await?))
        };
        let closing = &self.core.shutdown.closing;
        let (session, bytes) = closing
            .run_until_cancelled(received)
            .await
            .ok_or_else(|| {
                Refusal::new(
                    StatusCode::SERVICE_UNAVAILABLE,
                    "The server is shutting down.",
                )
            })??;

        self.connections.unseal(&mut parts.headers, &session);
        let mut response = match parts.method {
            Method::POST => self.post(parts, &bytes, &session).await?,
            Method::DELETE => {
                let mut response = self.forward(parts, Bytes::new(), None).await;
                // The Python client takes the SDK's 202 for a failure.
                if response.status() == StatusCode::ACCEPTED {
                    *response.status_mut() = StatusCode::NO_CONTENT;
                }
                response
            }
            _ => self.forward(parts, Bytes::new(), None).await,
        };
        self.connections.seal(response.headers_mut(), &session);
        Ok(response)
    }

    async fn identify(&self, parts: &Parts) -> Result<Session<S>, Refusal> {
        let caller = async { (self.identify)(HttpRequest(parts.clone())).await };
        let unknown = |status| {
            Err(Refusal::new(
                status,
                "The server failed to identify the caller.",
            ))
        };
        match tokio::time::timeout(PATIENCE, AssertUnwindSafe(caller).catch_unwind()).await {
            Ok(Ok(caller)) => Ok(caller?.0),
            Ok(Err(_panic)) => unknown(StatusCode::INTERNAL_SERVER_ERROR),
            Err(_elapsed) => unknown(StatusCode::SERVICE_UNAVAILABLE),
        }
    }

    async fn post(
        &self,
        mut parts: Parts,
        bytes: &[u8],
        session: &Session<S>,
    ) -> Result<Response<ResponseBody>, Refusal> {
        let lifted = match self.admit(&mut parts, bytes) {
            Ok(lifted) => lifted,
            Err(error) => {
                let rejection = message::rejection(error, bytes, bytes);
                return Ok(body::json(StatusCode::BAD_REQUEST, &rejection));
            }
        };
        if lifted.method.as_deref() == Some("initialize") {
            self.connections.have_room().await?;
        }
        parts.extensions.insert(Arc::new(Delivery {
            session: session.clone(),
            arguments: lifted.arguments.to_owned(),
        }));
        // To compare headers with arguments the SDK must see them. Those that it cannot read will
        // not get past the dispatcher either.
        let mirrored = (lifted.tool.as_deref())
            .and_then(|name| self.core.dispatcher.definition(session, name))
            .filter(|tool| listing::mirrors_arguments(tool.input_schema()))
            .map(|tool| listing::tool(tool, Era::Stateless));
        let is_readable = || serde_json::from_slice::<ClientJsonRpcMessage>(bytes).is_ok();
        let body = match mirrored.is_some() && is_readable() {
            true => Bytes::copy_from_slice(bytes),
            false => lifted.rest.into_owned().into(),
        };
        Ok(self.forward(parts, body, mirrored).await)
    }

    fn admit<'a>(&self, parts: &mut Parts, bytes: &'a [u8]) -> Result<Lifted<'a>, ErrorData> {
        let lifted = message::lift(bytes)?;
        if let Some(ClientJsonRpcMessage::Request(request)) = lifted.parse()? {
            let claim = self.connections.claim(&parts.headers, request.id)?;
            // The SDK drops it with the request, once the handler has returned.
            parts.extensions.insert(claim);
        }
        Ok(lifted)
    }

    async fn forward(
        &self,
        parts: Parts,
        body: Bytes,
        mirrored: Option<Tool>,
    ) -> Response<ResponseBody> {
        let core = self.core.clone();
        let handler = move || {
            let (core, mirrored) = (core.clone(), mirrored.clone());
            Ok(Handler { core, mirrored })
        };
        let manager = self.connections.manager.clone();
        let sdk = StreamableHttpService::new(handler, manager, self.config.clone());
        let request = Request::from_parts(parts, Full::new(body));
        sdk.handle(request).await.map(ResponseBody::new)
    }
}

/// To a browser an origin without a port has its scheme's. To the SDK it has any.
fn with_port(origin: &str) -> String {
    let origin = origin.trim_end_matches('/');
    let uri = origin
        .parse::<Uri>()
        .ok()
        .filter(|uri| uri.port().is_none());
    match uri.as_ref().and_then(Uri::scheme_str) {
        _ if origin.ends_with(":*") => origin.to_owned(),
        Some("http") => format!("{origin}:80"),
        Some("https") => format!("{origin}:443"),
        _ => origin.to_owned(),
    }
}

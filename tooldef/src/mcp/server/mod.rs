//! Serves a dispatcher. A transport lifts each call's arguments out of its `message`, the SDK
//! speaks the protocol, and the `handler` dispatches.

mod approval;
mod handler;
mod http;
mod listing;
mod message;
mod progress;
mod question;
mod result;
mod shutdown;
mod standard_streams;
mod stream;

use std::time::Duration;
use std::{fmt, io};

use rmcp::model::{Implementation, RequestStateCodec, ServerCapabilities, ServerConfig};
use rmcp::transport::common::server_side_http::session_id;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;

pub use self::http::{Caller, HttpRequest, HttpService, Refusal, ResponseBody};
use crate::{CancellationToken, Dispatcher, Session};

/// Serves a dispatcher's tools in revisions 2025-06-18, 2025-11-25 and 2026-07-28.
///
/// Every call goes through the dispatcher, so validation, authorisers, timeouts, keys and observers
/// apply as they do in process.
#[must_use = "a server does nothing until it serves"]
pub struct Server<S = ()> {
    dispatcher: Dispatcher<S>,
    info: ServerConfig,
    seal: RequestStateCodec,
    hosts: Vec<String>,
    origins: Vec<String>,
    shutdown: CancellationToken,
    grace: Duration,
}

impl<S: Send + Sync + 'static> Server<S> {
    /// A server for these tools.
    pub fn new(dispatcher: Dispatcher<S>) -> Self {
        let capabilities = ServerCapabilities::builder().enable_tools().build();
        // Two random UUIDs hold 244 bits from the operating system.
        let key = [session_id(), session_id()].concat();
        Self {
            dispatcher,
            info: ServerConfig::new(capabilities).with_server_info(super::this_library()),
            seal: RequestStateCodec::new_unchecked(key),
            hosts: Vec::new(),
            origins: Vec::new(),
            shutdown: CancellationToken::new(),
            grace: Duration::from_secs(10),
        }
    }

    /// Sets the name and version that clients show. The default is this library's.
    pub fn name(mut self, name: impl Into<String>, version: impl Into<String>) -> Self {
        self.info.server_info = Implementation::new(name, version);
        self
    }

    /// Tells the model how to use the tools together.
    pub fn instructions(mut self, instructions: impl Into<String>) -> Self {
        self.info.instructions = Some(instructions.into());
        self
    }

    /// Sets the secret that authenticates a pending approval on its way through the client. The
    /// default is random, so servers behind one address need the same key, and the same store.
    pub fn sealing_key(mut self, key: [u8; 32]) -> Self {
        self.seal = RequestStateCodec::new_unchecked(key);
        self
    }

    /// Accepts HTTP requests for `host`, such as `tools.example.com` or `10.0.0.7:8080`, as well as
    /// for loopback.
    pub fn allow_host(mut self, host: impl Into<String>) -> Self {
        self.hosts.push(host.into());
        self
    }

    /// Accepts HTTP requests from pages of `origin`, such as `https://app.example.com`, as well as
    /// from pages on loopback. `:*` stands for any port.
    pub fn allow_origin(mut self, origin: impl Into<String>) -> Self {
        self.origins.push(origin.into());
        self
    }

    /// Stops the server when `token` is cancelled: it takes no more requests, and answers those
    /// that it has.
    pub fn shutdown_on(mut self, token: CancellationToken) -> Self {
        self.shutdown = token;
        self
    }

    /// Sets how long running calls may go on after a shutdown, or after the input ends, before
    /// they are cancelled. The default is 10 s.
    pub fn shutdown_grace(mut self, grace: Duration) -> Self {
        self.grace = grace;
        self
    }

    /// Serves the client that started this process, until standard input ends.
    ///
    /// On Unix the protocol takes both streams for itself, for the rest of the process: whatever
    /// else is printed goes to standard error, and whatever else reads finds nothing.
    ///
    /// # Errors
    ///
    /// As [`serve_streams`](Self::serve_streams).
    pub async fn serve_stdio(self, session: Session<S>) -> io::Result<()> {
        let (input, output) = standard_streams::take()?;
        self.serve_streams(session, input, output).await
    }

    /// Serves one client over any pair of streams, a message to a line, until `input` ends.
    ///
    /// # Errors
    ///
    /// A stream failed, or the client's opening messages were not the protocol's.
    pub async fn serve_streams(
        self,
        session: Session<S>,
        input: impl AsyncRead + Unpin,
        output: impl AsyncWrite + Unpin,
    ) -> io::Result<()> {
        stream::serve(self, session, input, output).await
    }

    /// Serves Streamable HTTP at `http://127.0.0.1:{port}/mcp`, until [shutdown](Self::shutdown_on).
    /// `identify` says who sent each request, or refuses it.
    ///
    /// ```no_run
    /// use tooldef::mcp::{Caller, Server};
    /// use tooldef::{Dispatcher, Session};
    ///
    /// async fn serve(dispatcher: Dispatcher) -> std::io::Result<()> {
    ///     let server = Server::new(dispatcher);
    ///     server.serve_http(8080, async |_| Ok(Caller::new("local", Session::new(())))).await
    /// }
    /// ```
    ///
    /// # Errors
    ///
    /// The port could not be bound.
    pub async fn serve_http<F>(
        self,
        port: u16,
        identify: impl Fn(HttpRequest) -> F + Send + Sync + 'static,
    ) -> io::Result<()>
    where
        F: Future<Output = Result<Caller<S>, Refusal>> + Send + 'static,
    {
        let listener = TcpListener::bind((std::net::Ipv4Addr::LOCALHOST, port)).await?;
        self.serve_listener(listener, identify).await
    }

    /// As [`serve_http`](Self::serve_http), on a listener of the host's choice. An address other
    /// than loopback also needs [`allow_host`](Self::allow_host).
    ///
    /// # Errors
    ///
    /// The listener failed.
    pub async fn serve_listener<F>(
        self,
        listener: TcpListener,
        identify: impl Fn(HttpRequest) -> F + Send + Sync + 'static,
    ) -> io::Result<()>
    where
        F: Future<Output = Result<Caller<S>, Refusal>> + Send + 'static,
    {
        self.into_service(identify).listen(listener).await
    }

    /// The Streamable HTTP endpoint as a tower service, to mount in an application of your own:
    /// `router.route_service("/mcp", service)`.
    pub fn into_service<F>(
        self,
        identify: impl Fn(HttpRequest) -> F + Send + Sync + 'static,
    ) -> HttpService<S>
    where
        F: Future<Output = Result<Caller<S>, Refusal>> + Send + 'static,
    {
        HttpService::new(self, Box::new(move |request| Box::pin(identify(request))))
    }
}

impl<S> fmt::Debug for Server<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server")
            .field("name", &self.info.server_info.name)
            .field("dispatcher", &self.dispatcher)
            .finish_non_exhaustive()
    }
}

//! The part of a [`Server`] that concerns HTTP.

use std::io;
use std::sync::Arc;

use tokio::net::TcpListener;

use super::endpoint::Endpoint;
use super::oauth::ProtectedResource;
use super::table::SessionLimits;
use super::{HttpRequest, HttpService, Refusal, listener};
use crate::mcp::{Caller, Server};

#[derive(Default)]
pub(in crate::mcp::server) struct Settings {
    pub(super) is_stateless: bool,
    pub(super) session_limits: SessionLimits,
    pub(super) protected_resource: Option<ProtectedResource>,
    pub(super) hosts: Vec<String>,
    pub(super) origins: Vec<String>,
}

/// Serving over HTTP, with the feature `mcp`.
impl<S: Send + Sync + 'static> Server<S> {
    /// Serves HTTP without `Mcp-Session-Id`, so that any replica can answer any request.
    ///
    /// A client of a revision before 2026-07-28 then cannot be asked for an approval or told that
    /// the list has changed, and it cancels a call by hanging up.
    pub fn stateless(mut self) -> Self {
        self.http.is_stateless = true;
        self
    }

    /// Sets how many HTTP sessions are kept in all. The default is 10,000.
    ///
    /// One more closes an idle session of the caller who has the most: first one without an open GET
    /// stream, and then the least recently used. Its client gets 404, which tells it to open another.
    /// If each session has a running request, `initialize` gets 503.
    ///
    /// An `initialize` may have 64 KiB, and an answer is kept for 5 s for a stream that broke.
    pub fn max_sessions(mut self, sessions: usize) -> Self {
        self.http.session_limits.total = sessions;
        self
    }

    /// Sets how many HTTP sessions are kept for one caller. One more closes an idle one of the same
    /// caller, or gets 429 if all are busy. The default is 256.
    pub fn max_sessions_per_caller(mut self, sessions: usize) -> Self {
        self.http.session_limits.per_caller = sessions;
        self
    }

    /// Tells clients to sign in by OAuth with the authorisation server `issuer`, and to ask for
    /// `scopes`. `url` is this endpoint's public address, whose host is [allowed](Self::allow_host).
    ///
    /// The server publishes the metadata of RFC 9728 under `/.well-known/oauth-protected-resource`,
    /// and every 401 points to it. It verifies no token: the function that names the caller must.
    /// With [`into_service`](Self::into_service), route that path to a clone of the service too.
    ///
    /// To ask for a wider scope, return [`Refusal::forbidden`] with the header
    /// `WWW-Authenticate: Bearer error="insufficient_scope", scope="admin"`.
    ///
    /// # Errors
    ///
    /// `url` or `issuer` is not an HTTP URL, or a scope holds a space or a quote.
    #[doc(alias = "oauth")]
    pub fn protected_resource(
        mut self,
        url: &str,
        issuer: &str,
        scopes: &[&str],
    ) -> io::Result<Self> {
        let resource = ProtectedResource::new(url, issuer, scopes)?;
        self.http.hosts.push(resource.host().to_owned());
        self.http.protected_resource = Some(resource);
        Ok(self)
    }

    /// Accepts HTTP requests for `host`, such as `tools.example.com` or `10.0.0.7:8080`, as well as
    /// for loopback.
    pub fn allow_host(mut self, host: impl Into<String>) -> Self {
        self.http.hosts.push(host.into());
        self
    }

    /// Accepts HTTP requests from pages of `origin`, such as `https://app.example.com`, as well as
    /// from pages on loopback. `:*` stands for any port. The application must add CORS itself.
    pub fn allow_origin(mut self, origin: impl Into<String>) -> Self {
        self.http.origins.push(origin.into());
        self
    }

    /// Serves Streamable HTTP at `http://127.0.0.1:{port}/mcp`, until [shutdown](Self::shutdown_on).
    /// `identify` says who sent each request, or refuses it.
    ///
    /// | Case | Outcome |
    /// |---|---|
    /// | a connection has not sent all the headers of its next request after 20 s | it is closed |
    /// | the process runs out of file descriptors | each connection with no request to answer is closed |
    /// | a body pauses for 30 s | 408 |
    /// | `identify` panics, or takes over 30 s | 500, 503 |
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
    /// None at present: a failure to accept a connection is logged, and the server goes on.
    pub async fn serve_listener<F>(
        self,
        listener: TcpListener,
        identify: impl Fn(HttpRequest) -> F + Send + Sync + 'static,
    ) -> io::Result<()>
    where
        F: Future<Output = Result<Caller<S>, Refusal>> + Send + 'static,
    {
        listener::serve(self.into_service(identify).0, listener).await;
        Ok(())
    }

    /// The Streamable HTTP endpoint as a tower service, to mount in an application of your own:
    /// `router.route_service("/mcp", service)`.
    ///
    /// The connections and the end of the process are then the application's. Give it the token of
    /// [`shutdown_on`](Self::shutdown_on) too, and [drain](crate::Dispatcher::drain) the dispatcher
    /// once it has stopped.
    pub fn into_service<F>(
        self,
        identify: impl Fn(HttpRequest) -> F + Send + Sync + 'static,
    ) -> HttpService<S>
    where
        F: Future<Output = Result<Caller<S>, Refusal>> + Send + 'static,
    {
        let endpoint = Endpoint::new(self, Box::new(move |request| Box::pin(identify(request))));
        HttpService(Arc::new(endpoint))
    }
}

//! Serves a dispatcher over MCP.
//!
//! A request takes these steps. A transport (`stream` or `http`) reads it, and `message` splits off
//! the text of its arguments. rmcp speaks the protocol, and passes the request to the handler in
//! `mounted`. There `call` dispatches it, `approval` asks a person if that is needed, and `result`
//! writes the answer. A server of the user's own enters at `mounted`, by way of `rmcp3`.

mod approval;
mod call;
#[cfg(any(feature = "mcp", feature = "rmcp3"))]
mod caller;
mod handler;
#[cfg(feature = "mcp")]
mod http;
mod listing;
mod message;
mod mounted;
mod portable;
mod progress;
mod question;
mod result;
mod revision;
#[cfg(feature = "rmcp3")]
pub mod rmcp3;
mod shutdown;
mod standard_streams;
mod stream;
mod tools;
mod trace;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use rmcp::model::{Implementation, RequestStateCodec, ServerCapabilities, ServerConfig};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::watch;
use tracing::Span;

#[cfg(any(feature = "mcp", feature = "rmcp3"))]
pub use self::caller::Caller;
#[cfg(feature = "mcp")]
pub use self::http::{HttpRequest, HttpService, Refusal, ResponseBody};
pub use self::listing::Listing;
use self::shutdown::Shutdown;
use self::tools::ServedTools;
use crate::{CancellationToken, Dispatcher, Session, ToolDefinition};

/// Serves a dispatcher's tools in every revision from 2024-11-05 to 2026-07-28.
///
/// Every call goes through the dispatcher, so validation, authorisers, timeouts, keys and observers
/// apply as they do in process. For resources or prompts beside the tools, mount them in a server
/// of your own, with the feature and module `rmcp3`.
///
/// | A client before | Does not get |
/// |---|---|
/// | 2025-11-25 | icons |
/// | 2025-06-18 | `outputSchema`, `structuredContent` or a tool's `_meta`. The title is among the annotations |
/// | 2025-03-26 | annotations. Audio comes as an embedded resource |
///
/// The list of tools has one page. A file whose name is not a URI becomes `attachment:///name`. A
/// report of progress that does not rise is dropped, and a flood is thinned to what the client reads.
#[must_use = "a server does nothing until it serves"]
pub struct Server<S = ()> {
    tools: ServedTools<S>,
    info: ServerConfig,
    #[cfg(feature = "mcp")]
    http: http::Settings,
    shutdown: CancellationToken,
    grace: Duration,
}

impl<S: Send + Sync + 'static> Server<S> {
    /// A server for these tools.
    pub fn new(dispatcher: Dispatcher<S>) -> Self {
        Self::with_tools(ServedTools::fixed(dispatcher))
    }

    /// A server for whichever dispatcher was last sent on this channel. Clients are told of each
    /// change with `notifications/tools/list_changed`. A running call finishes on its own tool.
    pub fn following(catalogue: watch::Receiver<Dispatcher<S>>) -> Self {
        Self::with_tools(ServedTools::following(catalogue))
    }

    fn with_tools(tools: ServedTools<S>) -> Self {
        let info = ServerConfig::new(ServerCapabilities::default());
        Self {
            tools,
            info: info.with_server_info(super::this_library()),
            #[cfg(feature = "mcp")]
            http: http::Settings::default(),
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

    /// Gives each listed tool its hints, icons or `_meta`.
    ///
    /// ```
    /// use tooldef::Dispatcher;
    /// use tooldef::mcp::{Listing, Server};
    ///
    /// fn server(dispatcher: Dispatcher) -> Server {
    ///     Server::new(dispatcher).listing(|tool| Listing::new().open_world(tool.name() == "search"))
    /// }
    /// ```
    pub fn listing(
        mut self,
        listing: impl Fn(&ToolDefinition) -> Listing + Send + Sync + 'static,
    ) -> Self {
        self.tools.listing = Arc::new(listing);
        self
    }

    /// Continues the client's trace. `extract` gets a call's new span, before it is entered, and
    /// the `traceparent`, `tracestate` and `baggage` that came with the call, if any did.
    ///
    /// They are those of `_meta`. If that has none, and the HTTP request has no span of the
    /// application's, they are those of the headers.
    pub fn extract_trace(
        mut self,
        extract: impl Fn(&Span, &HashMap<String, String>) + Send + Sync + 'static,
    ) -> Self {
        self.tools.extract_trace = Arc::new(extract);
        self
    }

    /// Sets the secret that authenticates a pending approval on its way through the client. The
    /// default is random, so servers behind one address need the same key, and the same store.
    pub fn sealing_key(mut self, key: [u8; 32]) -> Self {
        self.tools.seal = RequestStateCodec::new_unchecked(key);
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
    ///
    /// A write that goes on after that still runs to its end: each `serve` function
    /// [drains](Dispatcher::drain) the dispatcher before it returns.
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
        self.check(&session)?;
        let (input, output) = standard_streams::take()?;
        stream::serve(self, session, input, |lines| {
            standard_streams::write_on_a_thread(lines, output)
        })
        .await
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
        self.check(&session)?;
        stream::serve(self, session, input, |lines| stream::write(lines, output)).await
    }

    /// Fails at once for a session in which every call of some keyed or capped tool would be refused.
    fn check(&self, session: &Session<S>) -> io::Result<()> {
        tooldef_runtime::__private::check_session(&self.tools.current(), session)
            .map_err(|advice| io::Error::new(io::ErrorKind::InvalidInput, advice))
    }

    /// The tools as a transport serves them, which stop when this server is told to.
    fn start(&self) -> ServedTools<S> {
        let mut tools = self.tools.clone();
        tools.shutdown = Shutdown::new(&self.shutdown, self.grace);
        tools
    }
}

impl<S> fmt::Debug for Server<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server")
            .field("name", &self.info.server_info.name)
            .field("dispatcher", &self.tools)
            .finish_non_exhaustive()
    }
}

//! Brings the tools of an MCP server into a registry.
//!
//! A tool's body (`call`) sends its request through a `server`, whose `pool` has a `connection` for
//! each scope and owner of `credentials`. That goes to a `child` or over `http`.
//! The answer becomes a `result` or a `failure`.

mod call;
mod changes;
mod child;
mod connection;
mod credentials;
mod error;
mod exchange;
mod failure;
mod http;
mod incoming;
mod listing;
mod names;
mod parameter_headers;
mod pool;
mod result;
mod schema;
mod server;
mod tools;
mod transport;

use std::collections::HashMap;
use std::fmt;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tracing::Span;

pub use changes::Changes;
pub use credentials::{Credentials, CredentialsRequest};
pub use error::ImportError;
pub use tools::{Imported, RemoteTool, Skipped};

use crate::ToolError;
use call::InjectTrace;
use connection::{Endpoint, Target};
use credentials::FetchCredentials;
use server::Server;

/// Says which MCP server to take tools from. They are named `{prefix}_{name}`.
///
/// ```no_run
/// use std::process::Command;
/// use tooldef::{Dispatcher, mcp::Import};
///
/// async fn with_files() -> Result<Dispatcher, Box<dyn std::error::Error>> {
///     let files = Import::command("files", || Command::new("file-server")).connect().await?;
///     Ok(Dispatcher::builder(files).build()?)
/// }
/// ```
#[must_use = "an import does nothing until it connects"]
pub struct Import {
    prefix: String,
    source: Source,
    headers: Vec<(String, String)>,
    root_certificates: Vec<Vec<u8>>,
    credentials: Option<FetchCredentials>,
    inject_trace: Option<InjectTrace>,
    timeout: Duration,
    reply_bytes: usize,
    is_shared: bool,
    max_sessions: usize,
}

enum Source {
    Command(Box<dyn Fn() -> Command + Send + Sync>),
    Url(String),
}

impl Import {
    /// From a child process, over its standard input and output. It inherits standard error, and
    /// is stopped when the last of its tools is dropped.
    ///
    /// Of the host's environment it gets only what any program needs: `PATH`, `HOME`, `USER`,
    /// `LOGNAME`, `SHELL`, `TERM`, `TMPDIR`, `TZ`, `LANG`, `LC_ALL` and `LC_CTYPE`, or their likes
    /// on Windows. Pass anything else, such as its token or a proxy, with [`Command::env`].
    ///
    /// `command` is called for every start, and each scope has a child of its own. One that has died
    /// is started again: after a failed start in 100 ms, then twice as long each time, up to 30 s.
    /// A call waits out a pause of up to a second, and during a longer one is `unavailable`.
    pub fn command(
        prefix: impl Into<String>,
        command: impl Fn() -> Command + Send + Sync + 'static,
    ) -> Self {
        Self::new(prefix.into(), Source::Command(Box::new(command)))
    }

    /// From a Streamable HTTP endpoint, such as `https://example.com/mcp`.
    ///
    /// `https` needs the feature `aws-lc` or `ring`. The environment's proxy is used, but never for
    /// loopback.
    pub fn url(prefix: impl Into<String>, url: impl Into<String>) -> Self {
        Self::new(prefix.into(), Source::Url(url.into()))
    }

    fn new(prefix: String, source: Source) -> Self {
        let max_sessions = match source {
            Source::Command(_) => 32,
            Source::Url(_) => 256,
        };
        Self {
            max_sessions,
            is_shared: false,
            prefix,
            source,
            headers: Vec::new(),
            root_certificates: Vec::new(),
            credentials: None,
            inject_trace: None,
            timeout: Duration::from_secs(30),
            reply_bytes: 16 << 20,
        }
    }

    /// Sends a header, such as `Authorization`, with every request to the [URL](Self::url).
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Asks `fetch` for the credentials of each request to the [URL](Self::url), so that they can
    /// be refreshed, and can be each user's own. It should answer from a cache.
    ///
    /// After HTTP 401 it is asked once more, and the request is sent again if the answer differs.
    /// Its error ends the call without effect.
    ///
    /// ```
    /// use tooldef::ToolError;
    /// use tooldef::mcp::{Credentials, CredentialsRequest, Import};
    ///
    /// struct User { name: String }
    /// # async fn access_token(name: &str, refresh: bool) -> Result<String, ToolError> { Ok(String::new()) }
    ///
    /// async fn sign_in(request: CredentialsRequest) -> Result<Credentials, ToolError> {
    ///     let name = request.state::<User>()?.map_or("service", |user| &user.name);
    ///     let token = access_token(name, request.was_refused()).await?;
    ///     Ok(Credentials::bearer(name, &token))
    /// }
    ///
    /// let wiki = Import::url("wiki", "https://wiki.example.com/mcp").credentials(sign_in);
    /// ```
    pub fn credentials<F>(
        mut self,
        fetch: impl Fn(CredentialsRequest) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Credentials, ToolError>> + Send + 'static,
    {
        self.credentials = Some(Box::new(move |request| fetch(request).boxed()));
        self
    }

    /// Lets all scopes use one session, and so one child. Say this only of a server that keeps
    /// nothing from one call that another tenant must not meet in the next.
    ///
    /// Each owner of [credentials](Self::credentials) still has a session of their own.
    pub fn shared(mut self) -> Self {
        self.is_shared = true;
        self
    }

    /// Sets how many sessions are kept. The default is 32 children, or 256 sessions at a URL.
    ///
    /// One more closes the least recently used that has no call to answer, and the server forgets
    /// what it kept for that one. If every child is busy, the call is `unavailable`.
    pub fn max_sessions(mut self, sessions: usize) -> Self {
        self.max_sessions = sessions;
        self
    }

    /// Trusts the certificate authorities in `pem` for the [URL](Self::url), in place of the
    /// system's.
    pub fn root_certificates(mut self, pem: impl Into<Vec<u8>>) -> Self {
        self.root_certificates.push(pem.into());
        self
    }

    /// Continues each call's trace on the server. `inject` gets the call's span, and what it writes
    /// into the map, such as `traceparent`, is sent in the request's `_meta`.
    pub fn inject_trace(
        mut self,
        inject: impl Fn(&Span, &mut HashMap<String, String>) + Send + Sync + 'static,
    ) -> Self {
        self.inject_trace = Some(Box::new(inject));
        self
    }

    /// Sets how long the server has to start and list its tools. The default is 30 s.
    pub fn connect_timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Sets the size of the largest reply, and of the whole list of tools. The default is 16 MiB.
    pub fn reply_bytes(mut self, bytes: usize) -> Self {
        self.reply_bytes = bytes;
        self
    }

    /// Connects in the newest revision that the server speaks, and reads every page of its tools.
    ///
    /// It asks for 2026-07-28, and opens with `initialize` if the answer shows an older server. A
    /// child that ends at the first question is started a second time.
    ///
    /// # Errors
    ///
    /// A setting is not valid, the server cannot be reached or does not answer in time, or its pages
    /// go round in a circle, number over 10,000 or together pass [`reply_bytes`](Self::reply_bytes).
    /// One tool that cannot be used is no error: it is [skipped](Imported::skipped).
    pub async fn connect(self) -> Result<Imported, ImportError> {
        let prefix = self.prefix.clone();
        let imported = async {
            let server = Arc::new(self.into_server()?);
            // Boxed, as the SDK's requests would make every caller's future very large.
            let listed = Box::pin(listing::all(&server)).await?;
            Ok::<_, ImportError>(Imported::new(server, listed))
        };
        imported.await.map_err(|error| error.under(prefix))
    }

    fn into_server(self) -> Result<Server, ImportError> {
        names::check_prefix(&self.prefix)?;
        for (setting, value) in [
            ("reply_bytes", self.reply_bytes),
            ("max_sessions", self.max_sessions),
        ] {
            if value == 0 {
                return Err(ImportError::new(format!("`{setting}` must not be zero")));
            }
        }
        let needs_http = !self.headers.is_empty()
            || !self.root_certificates.is_empty()
            || self.credentials.is_some();
        let target = match self.source {
            Source::Command(_) if needs_http => {
                let reason = "a child process takes no headers, credentials or certificates";
                return Err(ImportError::new(reason));
            }
            Source::Command(command) => Target::Command(command),
            Source::Url(url) => {
                let headers = credentials::header_map(&self.headers)?;
                let client = http::client(&url, headers, &self.root_certificates)?;
                Target::Url { url, client }
            }
        };
        Ok(Server {
            prefix: self.prefix,
            endpoint: Arc::new(Endpoint {
                target,
                timeout: self.timeout,
                reply_bytes: self.reply_bytes,
                max_sessions: self.max_sessions,
            }),
            credentials: self.credentials,
            inject_trace: self.inject_trace,
            is_shared: self.is_shared,
            pool: Default::default(),
        })
    }
}

/// Leaves out the source and the headers, which may hold credentials.
impl fmt::Debug for Import {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Import")
            .field("prefix", &self.prefix)
            .finish_non_exhaustive()
    }
}

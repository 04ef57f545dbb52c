//! Brings the tools of an MCP server into a registry.

mod call;
mod connect;
mod error;
mod listing;
mod names;
mod tools;

use std::fmt;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

pub use error::ImportError;
pub use tools::{Imported, RemoteTool, Skipped};

use connect::Source;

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
    timeout: Duration,
    reply_bytes: usize,
}

impl Import {
    /// From a child process, over its standard input and output. It inherits standard error, and
    /// is stopped when the last of its tools is dropped.
    ///
    /// `command` is called again if the first start fails, as some older servers need.
    pub fn command(
        prefix: impl Into<String>,
        command: impl Fn() -> Command + Send + Sync + 'static,
    ) -> Self {
        Self::new(prefix.into(), Source::Command(Box::new(command)))
    }

    /// From a Streamable HTTP endpoint, such as `https://example.com/mcp`.
    pub fn url(prefix: impl Into<String>, url: impl Into<String>) -> Self {
        Self::new(prefix.into(), Source::Url(url.into()))
    }

    fn new(prefix: String, source: Source) -> Self {
        Self {
            prefix,
            source,
            headers: Vec::new(),
            timeout: Duration::from_secs(30),
            reply_bytes: 16 << 20,
        }
    }

    /// Sends a header, such as `Authorization`, with every request to the [URL](Self::url).
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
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
    /// # Errors
    ///
    /// A setting is not valid, the server cannot be reached or does not answer in time, or its list
    /// does not end. One tool that cannot be used is no error: it is [skipped](Imported::skipped).
    pub async fn connect(self) -> Result<Imported, ImportError> {
        let timeout = self.timeout;
        let imported = tokio::time::timeout(timeout, self.import()).await;
        let late = || ImportError::new(format!("it did not list its tools within {timeout:?}"));
        let imported = imported.unwrap_or_else(|_| Err(late()));
        imported.map_err(|error| error.under(self.prefix))
    }

    async fn import(&self) -> Result<Imported, ImportError> {
        names::check_prefix(&self.prefix)?;
        if self.reply_bytes == 0 {
            return Err(ImportError::new("`reply_bytes` must not be zero"));
        }
        // Boxed, as the SDK's handshake would make every caller's future very large.
        let client = Box::pin(self.open()).await?;
        let listed = listing::all(&client, self.reply_bytes).await?;
        Ok(Imported::new(Arc::new(client), &self.prefix, listed))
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

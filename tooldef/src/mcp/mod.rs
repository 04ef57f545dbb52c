//! The Model Context Protocol, in both directions: a [`Server`] offers a dispatcher's tools to
//! desktop assistants and editors, and an `Import` brings another server's tools into a registry.
//! The feature `mcp-server` has the server over stdio, and `mcp` adds HTTP and the importer.
//!
//! ```no_run
//! use tooldef::{Dispatcher, Session, mcp, tool, tools};
//!
//! /// Add two integers.
//! #[tool(read_only)]
//! fn add(a: i32, b: i32) -> i64 {
//!     i64::from(a) + i64::from(b)
//! }
//!
//! #[tokio::main]
//! async fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let dispatcher = Dispatcher::builder(tools![add]).build()?;
//!     Ok(mcp::Server::new(dispatcher).serve_stdio(Session::new(())).await?)
//! }
//! ```

mod framing;
#[cfg(feature = "mcp")]
mod import;
mod server;

#[cfg(feature = "mcp")]
#[doc(no_inline)]
pub use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
#[cfg(feature = "mcp")]
pub use import::{
    Changes, Credentials, CredentialsRequest, Import, ImportError, Imported, RemoteTool, Skipped,
};
#[cfg(any(feature = "mcp", feature = "rmcp3"))]
pub use server::Caller;
#[cfg(feature = "rmcp3")]
pub use server::rmcp3;
#[cfg(feature = "mcp")]
pub use server::{HttpRequest, HttpService, Refusal, ResponseBody};
pub use server::{Listing, Server};

use rmcp::model::Implementation;

/// What the other side is told about this one, unless the host says otherwise.
fn this_library() -> Implementation {
    Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"))
}

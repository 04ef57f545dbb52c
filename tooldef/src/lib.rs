//! Give tools to language models, and keep control of what runs.
//!
//! [`#[tool]`](tool) turns a function into a schema, an argument decoder and a [`Registry`] entry.
//! A [`Dispatcher`] validates, authorises and runs each [`ToolCall`] of a [`Session`], and always
//! answers with one [`Envelope`].
//!
//! ```
//! use tooldef::{Dispatcher, ErrorKind, Session, ToolCall, tool, tools};
//!
//! /// Repeat a word.
//! #[tool(read_only)]
//! async fn repeat(word: &str, #[arg(default = 2, range(max = 10))] times: usize) -> String {
//!     word.repeat(times)
//! }
//!
//! #[tokio::main]
//! async fn main() -> Result<(), tooldef::BuildError> {
//!     let dispatcher = Dispatcher::builder(tools![repeat]).build()?;
//!     let call = ToolCall::new("repeat", r#"{"word":"ha","times":1000}"#);
//!     let envelope = dispatcher.dispatch(&Session::new(()), call).await;
//!     assert_eq!(envelope.kind(), Some(ErrorKind::InvalidArguments));
//!     Ok(())
//! }
//! ```
//!
//! | Feature | Adds |
//! |---|---|
//! | `agent`, a default | each model provider's wire format, and a loop over them |
//! | `testing`, a default | a kit for your tests. It includes `agent`, and `manifest`, which says what a change to your tools will do |
//! | `http` | a ready client for the loop |
//! | `mcp-server` | an MCP server over stdio, with no HTTP client and no TLS |
//! | `mcp` | all of MCP: that server over HTTP too, and the import of other servers' tools |
//! | `rmcp3` | a way to add tools to your own rmcp 3 server |
//! | `sqlite`, `postgres` | durable stores for keys and approvals. `sqlite-unbundled` links the system's SQLite |
//! | `sqlx09` | a store on your own sqlx 0.9 pool, for `#[transaction]` tools. It needs Rust 1.94 |
//! | `search` | finding tools among many, so that the model need not be sent them all |
//! | `metrics` | counts and durations by tool and kind |
//! | `aws-lc`, `ring` | TLS for `http`, `mcp` and `postgres`. An `https` URL needs one: take the one that your rustls already uses |
//!
//! With `default-features = false` you get the macro, the schemas and the dispatcher. If your
//! application installs a default provider for rustls, tooldef uses it. It never installs one itself.
//!
//! Types of serde, serde_json, schemars 1 and tokio-util 0.7 appear in the API, and with MCP
//! those of tokio, http 1, http-body 1, bytes 1 and tower-service 0.3.

#[doc(hidden)]
pub mod __private;
#[cfg(feature = "agent")]
pub mod agent;
mod batch;
#[cfg(any(feature = "agent", feature = "mcp"))]
mod drafts;
mod dynamic;
#[cfg(feature = "http")]
pub mod http;
pub mod lenient;
mod macros;
#[cfg(feature = "manifest")]
pub mod manifest;
#[cfg(feature = "mcp-server")]
pub mod mcp;
#[cfg(feature = "metrics")]
pub mod metrics;
#[cfg(any(feature = "http", feature = "mcp"))]
mod network;
#[cfg(feature = "agent")]
pub mod provider;
mod provides;
#[cfg(any(feature = "agent", feature = "mcp-server", feature = "search"))]
mod published;
#[cfg(feature = "search")]
pub mod search;
pub mod store;
#[cfg(feature = "testing")]
pub mod testing;

pub use batch::Batch;
pub use dynamic::DynamicTool;
#[doc(hidden)]
pub use macros::__tools;
pub use macros::tool;
pub use provides::Provides;
pub use tooldef_ledger::{
    Allowance, ApprovalId, DeskError, IdempotencyKey, Resolution, ResolveError, UnknownCall,
};
pub use tooldef_runtime::{
    BuildError, CancellationToken, Cap, Context, Decision, Desk, Dispatcher, DispatcherBuilder,
    Effect, Envelope, ErrorKind, ExpectedError, Media, MediaKind, ModelView, Next, Observation,
    Occasion, PendingCall, Plan, Progress, Registry, Reply, Request, RetryPolicy, Session,
    ToolCall, ToolError, Tools, Variant, WaitingCall,
};
pub use tooldef_schema::{Arguments, Limits, Repair, Repaired, ToolDefinition, Violation};

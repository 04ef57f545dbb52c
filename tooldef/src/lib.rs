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
//! [`provider`] has each model provider's wire format, and [`agent`] a loop over them. [`testing`]
//! has a kit for your tests, and [`manifest`] says what a change to your tools will do.
//!
//! | Feature | Adds |
//! |---|---|
//! | `http` | a ready client for the loop |
//! | `mcp` | serving and importing tools over the Model Context Protocol |
//! | `search` | finding tools among many, so that the model need not be sent them all |
//! | `sqlite`, `postgres` | durable [stores](store) for idempotency keys and approvals |
//! | `metrics` | counts and durations by tool and kind |
//! | `http-no-provider`, `mcp-no-provider`, `postgres-no-provider` | the same as `http`, `mcp` and `postgres`, without aws-lc-rs |
//! | `ring` | ring as the TLS provider of those three |
//! | `sqlite-unbundled` | the same as `sqlite`, linked to the system's SQLite |
//!
//! **If your application uses rustls with ring**, take the `-no-provider` features and `ring`.
//! `http`, `mcp` and `postgres` add aws-lc-rs, and with two providers rustls panics in your own
//! code: "Could not automatically determine the process-level CryptoProvider". Calling
//! `rustls::crypto::ring::default_provider().install_default()` at the start of `main` also
//! prevents that. tooldef uses the provider that you install, and never installs one itself.
//!
//! Types of serde, serde_json, schemars 1 and tokio-util 0.7 appear in the API, and with `mcp`
//! those of tokio, http 1, http-body 1, bytes 1 and tower-service 0.3.

#[doc(hidden)]
pub mod __private;
pub mod agent;
mod batch;
#[cfg(feature = "http-no-provider")]
pub mod http;
pub mod lenient;
mod macros;
pub mod manifest;
#[cfg(feature = "mcp-no-provider")]
pub mod mcp;
#[cfg(feature = "metrics")]
pub mod metrics;
pub mod provider;
#[cfg(feature = "search")]
pub mod search;
pub mod store;
pub mod testing;
#[cfg(any(
    feature = "http-no-provider",
    feature = "mcp-no-provider",
    feature = "postgres-no-provider"
))]
mod tls;

pub use batch::Batch;
#[doc(hidden)]
pub use macros::__tools;
pub use macros::tool;
pub use tooldef_runtime::{
    Arguments, BuildError, CancellationToken, Context, Decision, Dispatcher, DispatcherBuilder,
    DynamicTool, Effect, Envelope, ErrorKind, ExpectedError, IdempotencyKey, Limits, Media,
    MediaKind, ModelView, Next, Observation, Occasion, PendingCall, Progress, Provides, Registry,
    Repair, Repaired, Reply, Request, Resolution, ResolveError, RetryPolicy, Session, ToolCall,
    ToolDefinition, ToolError, Tools, UnknownCall, Variant, Violation,
};

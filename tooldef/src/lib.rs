//! Give tools to language models.

pub mod agent;
mod batch;
#[cfg(feature = "http")]
pub mod http;
pub mod lenient;
mod macros;
#[cfg(feature = "mcp")]
pub mod mcp;
#[cfg(feature = "metrics")]
pub mod metrics;
pub mod provider;
pub mod store;

pub use batch::Batch;
#[doc(hidden)]
pub use macros::__tools;
pub use macros::tool;
#[doc(hidden)]
pub use tooldef_runtime::__private;
pub use tooldef_runtime::{
    Arguments, BuildError, CancellationToken, Context, Decision, Dispatcher, DispatcherBuilder,
    DynamicTool, Effect, Envelope, ErrorKind, ExpectedError, IdempotencyKey, Limits, Media,
    MediaKind, ModelView, Observation, PendingCall, Progress, Provides, Registry, Repair, Repaired,
    Request, Resolution, ResolveError, RetryPolicy, Session, ToolCall, ToolDefinition, ToolError,
    Tools, UnknownCall, Violation,
};

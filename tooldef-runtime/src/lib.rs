//! The registry and dispatcher behind [`tooldef`](https://docs.rs/tooldef). Depend on that crate:
//! it re-exports everything here, and this crate's own paths are not stable.

mod approval;
mod authoriser;
mod builder;
mod call;
mod context;
mod declaration;
mod definition;
mod dispatch;
mod dispatcher;
mod dynamic;
mod envelope;
mod error;
mod failure;
mod handler;
mod keys;
mod limits;
mod media;
mod observation;
mod provides;
mod registry;
mod repair;
mod retry;
mod session;
pub mod store;
mod support;
mod tool;
mod tools;

pub use approval::PendingCall;
pub use authoriser::{Decision, Request};
pub use builder::{BuildError, DispatcherBuilder};
pub use call::{Arguments, ToolCall};
pub use context::{Context, Progress};
pub use definition::ToolDefinition;
pub use dispatcher::Dispatcher;
pub use dynamic::DynamicTool;
pub use envelope::{Effect, Envelope, ErrorKind, ModelView, Violation};
pub use error::{ExpectedError, ToolError};
pub use keys::{IdempotencyKey, Resolution, ResolveError, UnknownCall};
pub use limits::Limits;
pub use media::{Media, MediaKind};
pub use observation::Observation;
pub use provides::Provides;
pub use registry::Registry;
pub use repair::{Repair, Repaired};
pub use retry::RetryPolicy;
pub use session::Session;
pub use tokio_util::sync::CancellationToken;
pub use tools::Tools;

/// What `tooldef`'s support for generated code builds on. None of it is public API.
#[doc(hidden)]
pub mod __private {
    pub use crate::declaration::{Declaration, Execution, KeySource, Options, register};
    pub use crate::definition::compiled_schema;
    pub use crate::dispatcher::any_definition;
    pub use crate::envelope::Encoded;
    pub use crate::error::chain as error_chain;
    pub use crate::handler::{Handler, Invocation, Outcome, Started, encode};
    pub use crate::tools::{Methods, State};
}

//! The plain types that an application and a tool's body handle.

mod call;
mod context;
mod error;
mod media;
mod pending;
mod progress;
mod session;

pub(crate) use call::{CallOptions, Refusal, Verdict};
pub use call::{ToolCall, malformed, postponed};
pub(crate) use context::Attachments;
pub use context::{Context, attached_media, show_model, standalone_context};
pub(crate) use error::or_panic;
pub use error::{ExpectedError, ToolError, error_flags};
pub use media::{Media, MediaKind};
pub use pending::PendingCall;
pub use progress::Progress;
pub(crate) use session::{ErasedSession, IdOrigin};
pub use session::{Session, for_caller, is_visible, tenant};
pub(crate) use tooldef_ledger::{IdempotencyKey, Version};
pub(crate) use tooldef_schema::{Arguments, Limits, Repair, Repaired, Repairer};
pub(crate) use tooldef_schema::{ToolDefinition, compiled_schema};

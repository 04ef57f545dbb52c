//! The plain types that an application and a tool's body handle.

mod call;
mod context;
mod definition;
mod error;
mod key;
mod limits;
mod media;
mod pending;
mod progress;
mod provides;
mod repair;
mod session;

pub use call::{Arguments, ToolCall, malformed, postponed};
pub(crate) use call::{CallOptions, Refusal, Verdict};
pub(crate) use context::Attachments;
pub use context::{Context, attached_media, show_model, standalone_context};
pub(crate) use definition::{DefinitionInner, Schema};
pub use definition::{ToolDefinition, check_result, compiled_schema};
pub use error::{ExpectedError, ToolError, error_flags};
pub use key::IdempotencyKey;
pub use limits::Limits;
pub use media::{Media, MediaKind};
pub use pending::PendingCall;
pub(crate) use pending::Version;
pub use progress::Progress;
pub use provides::Provides;
pub(crate) use repair::Repairer;
pub use repair::{Repair, Repaired};
pub(crate) use session::{ErasedSession, IdOrigin};
pub use session::{Session, for_caller, is_visible, tenant};

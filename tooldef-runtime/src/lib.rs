//! The registry and dispatcher behind [`tooldef`](https://docs.rs/tooldef). Depend on that crate:
//! it re-exports everything here, and this crate's own paths are not stable.

#![expect(
    clippy::manual_async_fn,
    reason = "an `async fn` keeps two copies of its arguments, which every waiting call would hold"
)]

use tooldef_ledger::util;

// The layers, from the bottom up. Each uses only those before it, and `tests/layers.rs` checks that.
mod types;

mod envelope;

mod tool;

mod engine;

mod execute;

mod guard;

mod pipeline;

mod dispatcher;

mod desk;

pub use desk::{Desk, WaitingCall};
pub use dispatcher::{Dispatcher, DispatcherBuilder, Variant};
pub use engine::{Observation, Occasion};
pub use envelope::{Effect, Envelope, ErrorKind, ModelView};
pub use tokio_util::sync::CancellationToken;
pub use tool::{
    BuildError, Cap, Decision, Next, Plan, Registry, Reply, Request, RetryPolicy, Tools,
};
pub use types::{
    Context, ExpectedError, Media, MediaKind, PendingCall, Progress, Session, ToolCall, ToolError,
};

/// What `tooldef` and its generated code build on. None of it is public API.
#[doc(hidden)]
pub mod __private {
    pub use crate::dispatcher::share_a_ledger;
    pub use crate::dispatcher::{Policy, check_session, decoding_fault, policies};
    pub use crate::dispatcher::{any_definition, belongs_to, extend, target, unwrapped};
    pub use crate::envelope::Encoded;
    pub use crate::tool::{Amount, PlanSlot, TransactionType};
    pub use crate::tool::{
        CatalogueExtension, Declaration, Execution, Handler, Invocation, KeySource, Methods,
        Options, Outcome, Started, State, check_alone, declarations, encode, register, retain,
    };
    pub use crate::types::{attached_media, error_flags, show_model, standalone_context};
    pub use crate::types::{for_caller, is_visible, malformed, postponed, tenant};
    pub use tooldef_schema::{check_result, compiled_schema};
}

//! Tools as they are declared, listed and compiled, with the authorisers and hooks around them.

mod authoriser;
mod cap;
mod capacity;
mod catalogue;
mod compiled;
mod declaration;
mod handler;
mod hook;
mod plan;
mod registry;
mod request;
mod retry;

pub(crate) use authoriser::Authoriser;
pub use authoriser::Decision;
pub use cap::{Amount, Cap};
pub(crate) use capacity::Capacities;
pub(crate) use catalogue::Catalogue;
pub use catalogue::CatalogueExtension;
pub use compiled::{BuildError, check_alone};
pub(crate) use compiled::{Tool, ToolDefaults};
pub use declaration::{Declaration, Execution, KeySource, Options, TransactionType};
pub use handler::{Handler, Invocation, Outcome, Started, encode};
pub(crate) use handler::{Mode, Supplies};
pub(crate) use hook::{Hook, RunningHook};
pub use hook::{Next, Reply};
pub use plan::{Plan, PlanSlot};
pub(crate) use registry::Entry;
pub use registry::{Methods, Registry, State, Tools, declarations, register, retain};
pub(crate) use request::ErasedRequest;
pub use request::Request;
pub use retry::RetryPolicy;

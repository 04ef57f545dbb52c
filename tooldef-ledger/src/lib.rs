//! All that [`tooldef`](https://docs.rs/tooldef) must remember: claims on keys, results, approvals
//! and spending. Depend on that crate: this one's own paths are not stable.
//!
//! The ledger knows no tool, schema or envelope. A call is an [`Entry`], and asks one question
//! through its [`Lease`]: may it run? Each answer is a plain function of a few locked rows, so a
//! claim, an approval and a cap are always decided together, on any [store].

mod admission;
mod approval;
mod backlog;
mod claim;
mod conflict;
mod decision;
mod entry;
mod forwarded;
mod key;
mod lease;
mod ledger;
mod legacy;
mod operator;
mod renewal;
mod rewrite;
mod spending;
pub mod store;
mod template;
mod transaction;
#[doc(hidden)]
pub mod util;
mod version;

pub use approval::{Answer, HeldCall, Holds};
pub use decision::{Conflict, Denial, Grant, Refusal, Terms};
pub use entry::{Call, Entry, RecordedPlan};
pub use forwarded::IdempotencyKey;
pub use key::{Key, KeyOrigin, KeyParts, Repeat};
pub use lease::{Ending, Lease};
pub use ledger::{DrainGuard, Ledger, Timing};
pub use legacy::{FormerApproval, former_names, is_former_binding};
pub use operator::{ApprovalId, DeskError, Resolution, ResolveError, UnknownCall};
pub use renewal::Renewal;
pub use spending::{Allowance, Charge, Shortfall, account};
pub use template::Template;
pub use transaction::SharedTransaction;
pub use version::{Version, to_json, to_value};

//! The stages that decide whether a body runs: authorise → claim → plan → hold.

mod authorise;
mod claim;
mod entry;
mod plan;
mod refusal;
mod transaction;
mod verdict;

pub(crate) use entry::{entry, key_origin, missing_setup};
pub(crate) use refusal::refused;
pub(crate) use verdict::is_bound_to;

use crate::envelope::{Envelope, Failure};
use crate::execute::{Outliving, ValidatedCall, dry_run_decode};
use claim::Claimant;

/// Takes a guarded call through these stages. `None` means that it is allowed, and needs nothing
/// from the ledger.
pub(crate) async fn guard(call: &ValidatedCall<'_>) -> Result<Option<Envelope>, Failure> {
    let key = key_origin(&call.tool, &call.options);
    if let Some(advice) = missing_setup(call.settings(), &call.tool, key, &call.session) {
        return Err(Failure::internal(call.name(), advice));
    }
    // This comes before the authorisers, since they often ask the same overloaded database.
    if key.is_some() {
        let checked = call.engine.ledger.check_backlog();
        checked.map_err(|overload| call.engine.store_failure(call.name(), overload))?;
    }
    dry_run_decode(call)?;
    let holds = authorise::authorise(call).await?;
    let needs_ledger = key.is_some()
        || holds.is_held
        || call.tool.plan.is_some()
        || call.options.approval_row.is_some()
        || call.options.verdict.is_some()
        || call.options.is_preview;
    if !needs_ledger {
        return Ok(None);
    }
    Ok(Some(
        Outliving::new(call, |call| Claimant::new(call, holds).run()).await,
    ))
}

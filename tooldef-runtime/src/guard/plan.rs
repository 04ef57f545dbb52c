//! Makes a call's plan, and the view of it that people get.

use tooldef_ledger::{Call, Holds, RecordedPlan};

use super::entry::secrets;
use crate::envelope::Failure;
use crate::execute::{ValidatedCall, make_plan};
use crate::util::error_chain;

/// Leaves the plan in the call's supplies, and what people see of it in the call's notes.
pub(super) async fn plan(
    call: &mut ValidatedCall<'_>,
    recorded: &Call,
) -> Result<(RecordedPlan, Holds), Failure> {
    call.is_planning = true;
    let made = make_plan(call).await;
    call.is_planning = false;
    made?;
    let Some(planned) = call.supplies.as_ref().and_then(|all| all.plan.get()) else {
        return Err(Failure::internal(call.name(), "the plan was not made"));
    };
    let json = match &planned.json {
        Ok(json) => json.to_value(),
        Err(error) => return Err(Failure::internal(call.name(), error_chain(error))),
    };
    let mut holds = planned.holds.clone();
    // A plan tends to copy its arguments, and would then show the reviewer what those hide.
    let shown = if let Some(secrets) = secrets(call) {
        for reason in &mut holds.reasons {
            *reason = secrets.hide_in_text(reason);
        }
        secrets.hide(&json)
    } else {
        json.clone()
    };
    let plan = RecordedPlan::new(recorded, &json, &shown);
    call.notes.get_or_insert_default().plan = Some(shown);
    Ok((plan, holds))
}

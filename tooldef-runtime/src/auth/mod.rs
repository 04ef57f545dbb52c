//! Asks every authoriser that applies. Anything but a yes from all of them lets nothing run.

mod approval;

use std::pin::pin;

pub(crate) use approval::{execute_allowed, request_approval};

use crate::envelope::Failure;
use crate::execute::ValidatedCall;
use crate::tool::Decision;
use crate::types::ToolError;
use crate::util::catch_async;

/// What a call that nobody has denied may do.
pub(crate) enum Clearance {
    Allowed,
    /// It may run once a person approves it. These are the authorisers' reasons.
    NeedsApproval(Vec<String>),
}

pub(crate) async fn authorise(call: &ValidatedCall<'_>) -> Result<Clearance, Failure> {
    let interrupted = |interrupt| call.interrupted(interrupt, "it was being authorised");
    call.may_begin(call.deadline()).map_err(interrupted)?;
    if call.tool.options.key_per_actor && call.session.actor.is_none() {
        let reason = "it acts for one person, and this session does not say who that is";
        return Err(Failure::denied(call.name(), reason));
    }
    let is_approved = approval::examine_verdict(call).await?;

    let deadline = call.within(call.settings().authoriser_timeout);
    let mut reasons = Vec::new();
    for authoriser in call
        .settings()
        .authorisers
        .iter()
        .chain(&call.tool.authorisers)
    {
        let answer = pin!(authoriser.ask(call.request()));
        let answer = call.race(catch_async(answer), || deadline).await;
        match answer
            .map_err(interrupted)?
            .unwrap_or_else(|panic| Err(panic.into()))
        {
            Ok(Decision::Allow) => {}
            Ok(Decision::Hold { reason }) => reasons.push(reason),
            Ok(Decision::Deny { reason }) => return Err(Failure::denied(call.name(), &reason)),
            Err(error) => return Err(undecided(call, error)),
        }
    }
    if is_approved || (reasons.is_empty() && !call.tool.options.approval) {
        Ok(Clearance::Allowed)
    } else {
        Ok(Clearance::NeedsApproval(reasons))
    }
}

/// An authoriser's error is not the tool's failure, so it is never reported as `failed`.
fn undecided(call: &ValidatedCall<'_>, error: ToolError) -> Failure {
    if error.0.transient {
        Failure::from_tool(call.name(), error).without_effect()
    } else {
        Failure::internal(call.name(), error)
    }
}

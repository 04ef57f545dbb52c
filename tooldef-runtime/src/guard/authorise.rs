//! Asks every authoriser that applies. Anything but a yes from all of them lets nothing run.

use std::pin::pin;

use tooldef_ledger::Holds;

use super::verdict;
use crate::envelope::Failure;
use crate::execute::ValidatedCall;
use crate::tool::Decision;
use crate::types::ToolError;
use crate::util::catch_async;

/// Why a call that nobody has denied must wait for a person, if it must.
pub(super) async fn authorise(call: &ValidatedCall<'_>) -> Result<Holds, Failure> {
    let interrupted = |interrupt| call.interrupted(interrupt, "it was being authorised");
    call.may_begin(call.deadline()).map_err(interrupted)?;
    if call.session.actor.is_none() && needs_actor(call) {
        let reason = "it acts for one person, and this session does not say who that is";
        return Err(Failure::denied(call.name(), reason));
    }
    if call.options.verdict.is_some() {
        Box::pin(verdict::examine(call)).await?;
    }

    let deadline = call.within(call.settings().authoriser_timeout);
    let mut holds = Holds {
        is_held: call.tool.options.approval,
        ..Holds::default()
    };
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
            Ok(Decision::Hold { reason }) => holds.review(reason),
            Ok(Decision::Confirm { reason }) => holds.confirm(reason),
            Ok(Decision::Deny { reason }) => return Err(Failure::denied(call.name(), &reason)),
            Err(error) => return Err(undecided(call, error)),
        }
    }
    Ok(holds)
}

fn needs_actor(call: &ValidatedCall<'_>) -> bool {
    call.tool.options.key_per_actor || call.caps().any(|(cap, _)| cap.is_per_actor)
}

/// An authoriser's error is not the tool's failure, so it is never reported as `failed`.
fn undecided(call: &ValidatedCall<'_>, error: ToolError) -> Failure {
    if error.0.transient {
        Failure::from_tool(call.name(), error).without_effect()
    } else {
        Failure::internal(call.name(), error)
    }
}

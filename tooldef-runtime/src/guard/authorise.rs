//! Asks every authoriser that applies. Anything but a yes from all of them lets nothing run.

use std::pin::pin;

use tooldef_ledger::Holds;

use super::entry::secrets;
use super::verdict;
use crate::envelope::Failure;
use crate::execute::ValidatedCall;
use crate::tool::Decision;
use crate::types::{ToolError, or_panic};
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

    let mut holds = Holds {
        is_held: call.tool.options.approval,
        ..Holds::default()
    };
    // An authoriser may allow whatever is approved, and so gives a new reason only without the yes.
    // A call that gets its yes from the desk has been here without it.
    let verdict = call.options.verdict.as_ref();
    let passes: &[bool] = match verdict.and_then(|verdict| verdict.pending.as_ref()) {
        Some(_) => &[true, false],
        None => &[false],
    };
    let authorisers = call.settings().authorisers.iter();
    for &hides_yes in passes {
        let deadline = call.within(call.settings().authoriser_timeout);
        for authoriser in authorisers.clone().chain(&call.tool.authorisers) {
            let mut request = call.request();
            if hides_yes {
                request.options.edit().verdict = None;
            }
            let answer = pin!(authoriser.ask(request));
            let answer = call.race(catch_async(answer), || deadline).await;
            match or_panic(answer.map_err(interrupted)?) {
                Ok(Decision::Allow) => {}
                Ok(Decision::Hold { reason }) => holds.review(without_secrets(call, reason)),
                Ok(Decision::Confirm { reason }) => holds.confirm(without_secrets(call, reason)),
                Ok(Decision::Deny { reason }) => return Err(Failure::denied(call.name(), &reason)),
                Err(error) => return Err(undecided(call, error)),
            }
        }
    }
    Ok(holds)
}

fn without_secrets(call: &ValidatedCall<'_>, reason: String) -> String {
    match secrets(call) {
        Some(secrets) => secrets.hide_in_text(&reason),
        None => reason,
    }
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

//! Words the ledger's refusals for the model.

use std::time::SystemTime;

use tooldef_ledger::{Denial, HeldCall, Refusal};

use super::entry::redacted;
use super::verdict::with_call_id;
use crate::envelope::{ErrorKind, Failure};
use crate::execute::ValidatedCall;
use crate::types::{PendingCall, Version};
use crate::util::{unix_millis, utc};

pub(super) const WAITING: &str = "waiting for its records";

pub(super) fn failure(call: &ValidatedCall<'_>, refusal: Refusal) -> Failure {
    let (kind, text) = match refusal {
        Refusal::Store(error) => return call.engine.store_failure(call.name(), error),
        Refusal::Doubtful(error) => {
            return call
                .engine
                .store_failure(call.name(), error)
                .possible_if(true);
        }
        Refusal::Held(held) => return held_for_approval(call, *held),
        Refusal::Denied(denial) => return denied(call, denial),
        Refusal::Approved(_) | Refusal::Replay(_) => {
            return Failure::internal(call.name(), "the call's records kept changing");
        }
        Refusal::Conflict(conflict) => {
            let values = call.values();
            let text = conflict.describe(values, &redacted(call, values));
            (ErrorKind::Conflict, text)
        }
        Refusal::Done(time) => {
            let when = time
                .map(|time| format!(" at {}", utc(time)))
                .unwrap_or_default();
            let text = format!(
                "was already done{when}, and was not run again. Its result is no longer kept"
            );
            (ErrorKind::Conflict, text)
        }
        Refusal::Running => {
            let text = "was already called like this, and that call is still running";
            (ErrorKind::InProgress, text.to_owned())
        }
        Refusal::Unknown(error) => {
            let mut text = "was already called like this, and what came of it is unknown. \
                            It will not run again until an operator has checked"
                .to_owned();
            if let Some(error) = error {
                text = format!("{text}. That call was answered: {error}");
            }
            (ErrorKind::OutcomeUnknown, text)
        }
    };
    Failure::new(kind, format!("`{}` {text}", call.name())).possible_if(true)
}

pub(crate) fn refused(tool: &str, reason: &str) -> Failure {
    Failure::denied(tool, &format!("a person refused it: {reason}"))
}

fn denied(call: &ValidatedCall<'_>, denial: Denial) -> Failure {
    let tool = call.name();
    match denial {
        Denial::Refused(reason) => refused(tool, &reason),
        Denial::AlreadyAnswered => {
            let reason = "its approval was already answered, or is no longer on record";
            Failure::denied(tool, reason).possible_if(!call.tool.options.read_only)
        }
        Denial::NeedsReviewer => {
            let advice = "a review needs `approve_as` with somebody other than the actor; to ask the \
                          actor, use `Decision::confirm` or `Plan::confirm`";
            Failure::denied(
                tool,
                "somebody other than the person who asked must approve it",
            )
            .caused_by(advice)
        }
        Denial::PastCap(shortfall) => {
            Failure::denied(tool, &shortfall.reason()).retry_after(shortfall.retry_after())
        }
    }
}

fn held_for_approval(call: &ValidatedCall<'_>, held: HeldCall) -> Failure {
    let tool = call.name();
    let text = if call.options.is_preview {
        let mut text = format!("This call to `{tool}` would need a person's approval");
        if !held.holds.reasons.is_empty() {
            text = format!("{text}: {}", held.holds.reasons.join("; "));
        }
        text
    } else if held.holds.is_review {
        format!(
            "This call to `{tool}` needs a reviewer's approval before it runs, and is waiting for it. \
             Once they have answered, send the same call again"
        )
    } else {
        format!(
            "This call to `{tool}` needs a person's approval before it runs. Do not send it again"
        )
    };
    let arguments = call.values();
    let shown = redacted(call, arguments);
    let expires_at = SystemTime::now().checked_add(held.time_left);
    let mut failure = Failure::new(ErrorKind::ApprovalRequired, text);
    failure.pending = Some(PendingCall {
        version: Version::CURRENT,
        // A preview must not hand out the means to answer a call that really waits.
        token: if call.options.is_preview {
            String::new()
        } else {
            held.ticket
        },
        binding: with_call_id(&held.binding, &call.options),
        row: Some(held.row),
        session_id: call.session.id.clone(),
        actor: call.session.actor.clone(),
        tool: tool.to_owned(),
        call_id: call.options.id.clone(),
        idempotency_key: call.options.key.clone(),
        arguments: arguments.clone(),
        redacted: (*shown != *arguments).then(|| shown.into_owned()),
        reasons: held.holds.reasons,
        is_review: held.holds.is_review,
        plan: call.notes.as_ref().and_then(|notes| notes.plan.clone()),
        expires_at_ms: expires_at.map_or(0, unix_millis),
    });
    failure
}

//! Checks the answer with which a held call comes back.

use std::pin::pin;
use std::sync::Arc;
use std::time::SystemTime;

use tooldef_ledger::util::Hasher;
use tooldef_ledger::{Lease, is_former_binding};

use super::entry::{caller, entry};
use super::refusal;
use crate::envelope::Failure;
use crate::execute::ValidatedCall;
use crate::tool::Tool;
use crate::types::{CallOptions, ErasedSession, PendingCall, Version};

/// Lets the call go on only with a yes that was given to this very call. A no ends it here.
pub(super) async fn examine(call: &ValidatedCall<'_>) -> Result<(), Failure> {
    let Some(verdict) = &call.options.verdict else {
        return Ok(());
    };
    let Some(pending) = &verdict.pending else {
        return Ok(());
    };
    let denied = |reason: &str| Failure::denied(call.name(), reason);
    if pending.actor != call.session.actor {
        return Err(denied(
            "its approval belongs to a call that someone else made",
        ));
    }
    if !is_bound_to(pending, &call.session, Some(&call.tool), &call.options) {
        let advice = "the call, or its session's id or scope, is not the one that was held; \
                      `Session::with_id` and `with_scope` keep those the same between requests";
        return Err(denied("its approval belongs to another call").caused_by(advice));
    }
    let has_expired = pending.expires_at() <= SystemTime::now();
    let Some(reason) = &verdict.refusal else {
        return if has_expired {
            Err(denied("its approval has expired"))
        } else {
            Ok(())
        };
    };
    if !has_expired && !call.options.is_preview {
        let no = verdict.answer.clone();
        let lease = Lease::new(
            &call.engine.ledger,
            Arc::new(entry(call, true)),
            Vec::new(),
            no.former.as_ref(),
        );
        let withdrawn = call
            .race(pin!(lease.withdraw(no)), || call.deadline())
            .await;
        let withdrawn =
            withdrawn.map_err(|interrupt| call.interrupted(interrupt, refusal::WAITING))?;
        withdrawn.map_err(|refusal| refusal::failure(call, refusal))?;
    }
    Err(refusal::refused(call.name(), reason))
}

/// Whether `pending` was made, as it stands, for a call of `tool` by this session's actor in this
/// conversation and scope.
pub(crate) fn is_bound_to(
    pending: &PendingCall,
    session: &ErasedSession,
    tool: Option<&Tool>,
    options: &CallOptions,
) -> bool {
    let call = caller(session, &pending.tool, options);
    if pending.version != Version::FIRST {
        return pending.binding == with_call_id(&call.binding(&pending.arguments), options);
    }
    let key =
        tool.and_then(|tool| Some((tool.options.key.template()?, tool.options.prefix.as_str())));
    pending.actor == session.actor
        && is_former_binding(
            &pending.binding,
            &pending.token,
            &call,
            key,
            &pending.arguments,
        )
}

/// An answer that comes with its call belongs to that call's id too. Only the desk's serves any id.
pub(super) fn with_call_id(binding: &str, options: &CallOptions) -> String {
    Hasher::new("pending call")
        .text(binding)
        .optional(options.id.as_deref())
        .finish()
}

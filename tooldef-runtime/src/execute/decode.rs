//! Calls the handler, which turns the validated JSON into the function's own types.

use std::cell::Cell;

use tooldef_schema::Violations;

use super::ValidatedCall;
use crate::envelope::Failure;
use crate::tool::{Amount, Handler, Invocation, Mode, Started};
use crate::types::{Context, ToolError};
use crate::util::catch;

/// Decodes without calling the function, so that a type's own refusal comes before any
/// authoriser is asked or key is taken.
pub(crate) fn dry_run_decode(call: &ValidatedCall<'_>) -> Result<(), Failure> {
    invoke(
        call,
        &call.tool.handler,
        &mut invocation(call, None, Mode::DryRun),
    )
    .map(drop)
}

/// What the call would spend from one cap.
pub(crate) fn amount(call: &ValidatedCall<'_>, amount: &Amount) -> Result<u64, Failure> {
    let cause = match invoke(
        call,
        &amount.handler,
        &mut invocation(call, None, Mode::Run),
    )? {
        Started::Amount(amount) => return Ok(amount),
        Started::Done(Err(panic)) => panic,
        _ => ToolError::internal(format!(
            "the call has no amount for the cap `{}`",
            amount.cap
        )),
    };
    Err(Failure::internal(call.name(), cause))
}

/// Decodes and calls the function, or its plan. After an `Err`, it was not called.
#[inline]
pub(super) fn start<'a>(
    call: &'a ValidatedCall<'_>,
    context: Option<&'a Context>,
) -> Result<Started<'a>, Failure> {
    let handler = match &call.tool.plan {
        Some(plan) if call.is_planning => plan,
        _ => &call.tool.handler,
    };
    invoke(call, handler, &mut invocation(call, context, Mode::Run))
}

#[inline]
fn invocation<'a>(
    call: &'a ValidatedCall<'_>,
    context: Option<&'a Context>,
    mode: Mode,
) -> Invocation<'a> {
    Invocation {
        schema: call.tool.schema(),
        document: call.arguments.for_body(&call.tool.definition),
        session: &call.session,
        context,
        supplies: call.supplies.as_deref(),
        mode,
        violations: Vec::new(),
        proceeded: Cell::new(false),
    }
}

#[inline]
fn invoke<'a>(
    call: &ValidatedCall<'_>,
    handler: &Handler,
    invocation: &mut Invocation<'a>,
) -> Result<Started<'a>, Failure> {
    invocation.document.begin_decoding();
    match catch(|| handler(invocation)) {
        Ok(started) if invocation.violations.is_empty() => Ok(started),
        Ok(_) => {
            let limit = call.settings().limits.violations;
            let mut first = std::mem::take(&mut invocation.violations);
            let more = first.len() > limit;
            first.truncate(limit);
            Err(Failure::invalid(call.name(), Violations { first, more }))
        }
        Err(panic) if invocation.proceeded.get() => Ok(Started::Done(Err(panic.into()))),
        // A type that panics on a value tends to quote it.
        Err(_) if call.tool.schema().has_sensitive() => Err(Failure::internal(
            call.name(),
            "an argument's type panicked as it was decoded",
        )),
        Err(panic) => Err(Failure::internal(call.name(), panic)),
    }
}

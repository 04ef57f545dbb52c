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
    invoke(call, &call.tool.handler, None, Mode::DryRun).map(drop)
}

/// What the call would spend from one cap.
pub(crate) fn amount(call: &ValidatedCall<'_>, amount: &Amount) -> Result<u64, Failure> {
    let cause = match invoke(call, &amount.handler, None, Mode::Run)? {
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
    invoke(call, handler, context, Mode::Run)
}

#[inline]
fn invoke<'a>(
    call: &'a ValidatedCall<'_>,
    handler: &Handler,
    context: Option<&'a Context>,
    mode: Mode,
) -> Result<Started<'a>, Failure> {
    let mut invocation = Invocation {
        schema: call.tool.schema(),
        document: call.arguments.for_body(&call.tool.definition),
        session: &call.session,
        context,
        supplies: call.supplies.as_deref(),
        mode,
        violations: Vec::new(),
        proceeded: Cell::new(false),
    };
    invocation.document.begin_decoding();
    match catch(|| handler(&mut invocation)) {
        Ok(started) if invocation.violations.is_empty() => Ok(started),
        Ok(_) => {
            let found = std::mem::take(&mut invocation.violations);
            let violations = Violations::within(found, &call.settings().limits);
            Err(Failure::invalid(call.name(), violations))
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

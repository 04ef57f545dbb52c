//! Calls the handler, which turns the validated JSON into the function's own types.

use std::cell::Cell;

use tooldef_schema::Violations;

use super::ValidatedCall;
use crate::envelope::Failure;
use crate::tool::{Invocation, Mode, Started};
use crate::types::Context;
use crate::util::catch;

/// Decodes without calling the function, so that a type's own refusal comes before any
/// authoriser is asked or key is taken.
pub(crate) fn dry_run_decode(call: &ValidatedCall<'_>) -> Result<(), Failure> {
    invoke(call, &mut invocation(call, None, Mode::DryRun)).map(drop)
}

/// Decodes and calls the function. After an `Err`, it was not called.
#[inline]
pub(super) fn start<'a>(
    call: &'a ValidatedCall<'_>,
    context: Option<&'a Context>,
) -> Result<Started<'a>, Failure> {
    invoke(call, &mut invocation(call, context, Mode::Run))
}

#[inline]
fn invocation<'a>(
    call: &'a ValidatedCall<'_>,
    context: Option<&'a Context>,
    mode: Mode,
) -> Invocation<'a> {
    Invocation {
        document: call.arguments.for_body(&call.tool.definition),
        session: &call.session,
        context,
        key: call.outlive.as_ref().map(|policy| &policy.forwarded_key),
        mode,
        violations: Vec::new(),
        proceeded: Cell::new(false),
    }
}

#[inline]
fn invoke<'a>(
    call: &ValidatedCall<'_>,
    invocation: &mut Invocation<'a>,
) -> Result<Started<'a>, Failure> {
    match catch(|| (call.tool.handler)(invocation)) {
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

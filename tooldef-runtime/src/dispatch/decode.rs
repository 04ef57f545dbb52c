//! Calls the handler, which turns the validated JSON into the function's own types.

use std::cell::Cell;

use super::Job;
use crate::Context;
use crate::failure::Failure;
use crate::handler::{Invocation, Started};
use crate::support::catch;
use tooldef_schema::Violations;

/// Decodes without calling the function, so that a type's own refusal comes before any
/// authoriser is asked or key is taken.
pub(super) fn rehearse(job: &Job<'_>) -> Result<(), Failure> {
    invoke(job, None, true).map(drop)
}

/// Decodes and calls the function. After an `Err`, it was not called.
#[inline]
pub(super) fn start<'a>(
    job: &'a Job<'_>,
    context: Option<&'a Context>,
) -> Result<Started<'a>, Failure> {
    invoke(job, context, false)
}

#[inline]
fn invoke<'a>(
    job: &'a Job<'_>,
    context: Option<&'a Context>,
    dry_run: bool,
) -> Result<Started<'a>, Failure> {
    let mut invocation = Invocation {
        document: &job.document,
        session: &job.session,
        context,
        key: job.keyed.as_ref().map(|keyed| &keyed.forwarded),
        dry_run,
        faults: Vec::new(),
        proceeded: Cell::new(false),
    };
    match catch(|| (job.tool.handler)(&mut invocation)) {
        Ok(started) if invocation.faults.is_empty() => Ok(started),
        Ok(_) => {
            let (mut first, most) = (invocation.faults, job.settings().limits.violations);
            let more = first.len() > most;
            first.truncate(most);
            Err(Failure::invalid(job.name(), Violations { first, more }))
        }
        Err(panic) if invocation.proceeded.get() => Ok(Started::Done(Err(panic.into()))),
        Err(panic) => Err(Failure::internal(job.name(), panic)),
    }
}

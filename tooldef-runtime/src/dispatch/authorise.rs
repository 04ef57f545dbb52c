//! Asks every authoriser that applies. Anything but a yes from all of them lets nothing run.

use std::pin::pin;
use std::sync::Arc;

use serde_json::Value;

use super::{Job, approval};
use crate::authoriser::Question;
use crate::failure::Failure;
use crate::support::catch_async;
use crate::{Decision, Effect, ErrorKind, ToolError};

#[inline]
pub(super) fn applies(job: &Job<'_>) -> bool {
    !job.settings().authorisers.is_empty()
        || !job.tool.authorisers.is_empty()
        || job.tool.options.approval
        || job.details.verdict.is_some()
}

pub(super) async fn authorise(job: &Job<'_>, arguments: &Arc<Value>) -> Result<(), Failure> {
    let interrupted = |interrupt| job.interrupted(interrupt, "it was being authorised");
    job.may_begin(job.deadline()).map_err(interrupted)?;
    let approved = approval::examine(job, arguments).await?;

    let deadline = job.within(job.settings().authoriser_timeout);
    let mut holds = Vec::new();
    for authoriser in job
        .settings()
        .authorisers
        .iter()
        .chain(&job.tool.authorisers)
    {
        let question = Question {
            tool: job.tool.definition.clone(),
            arguments: arguments.clone(),
            details: job.details.clone(),
        };
        let answer = pin!(authoriser.ask(&job.session, question));
        let answer = job.race(catch_async(answer), || deadline).await;
        let answer = answer.map_err(interrupted)?;
        match answer.unwrap_or_else(|panic| Err(panic.into())) {
            Ok(Decision::Allow) => {}
            Ok(Decision::Hold { reason }) => holds.push(reason),
            Ok(Decision::Deny { reason }) => return Err(denied(job, &reason)),
            Err(error) => return Err(undecided(job, error)),
        }
    }
    if approved || (holds.is_empty() && !job.tool.options.approval) {
        return Ok(());
    }
    Err(approval::request(job, arguments, holds).await)
}

pub(super) fn denied(job: &Job<'_>, reason: &str) -> Failure {
    let text = format!("The call to `{}` was denied: {reason}", job.name());
    Failure::new(ErrorKind::Denied, text)
}

/// An authoriser's error is not the tool's failure, so it is never reported as `failed`.
fn undecided(job: &Job<'_>, error: ToolError) -> Failure {
    if !error.0.transient {
        return Failure::internal(job.name(), error);
    }
    let mut failure = Failure::from_tool(job.name(), error);
    failure.detail.effect = Effect::None;
    failure
}

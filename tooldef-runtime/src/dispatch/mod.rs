//! One way through, a module a stage: resolve → parse → validate → decode → authorise → claim →
//! run. A stage that refuses ends the call, and every envelope then reaches the observers.

mod approval;
mod attempt;
mod authorise;
mod claim;
mod decode;
mod doubt;
mod job;
mod lease;
mod observe;
mod owner;
mod parse;
mod resolve;
mod run;
mod validate;

use std::pin::pin;
use std::sync::Arc;

use tokio::time::Instant;
use tracing::Instrument;

use crate::dispatcher::Shared;
use crate::failure::Failure;
use crate::keys::Key;
use crate::session::ErasedSession;
use crate::support::{BoxFuture, catch_async};
use crate::tool::Tool;
use crate::{Envelope, ToolCall};
use attempt::Attempt;
pub(crate) use doubt::Unwritten;
use job::Job;
use observe::Call;

pub(crate) async fn dispatch(
    shared: &Arc<Shared>,
    session: &Arc<ErasedSession>,
    call: ToolCall,
) -> Envelope {
    let tool = shared.resolve(session, &call.name);
    let observed = Call::begin(shared, session, tool, &call.name, &call.details);
    let tool = match readable(shared, session, tool, &call) {
        Ok(tool) => tool,
        Err(failure) => {
            parse::discard(call.arguments);
            return observed.refuse(failure);
        }
    };

    let (document, repairs) = validate::admit(&shared.settings, tool, call.arguments);
    let document = match document {
        Ok(document) => document,
        Err(failure) => return observed.end(shared.failed(failure), None, repairs),
    };
    let job = Job::new(
        shared,
        tool,
        session,
        &call.details,
        document,
        observed.started,
    );
    let answer = if is_plain(&job) && observed.span.is_disabled() {
        // The usual call succeeds at its first attempt, and builds no other future.
        let first = catch_async(pin!(attempt::plain(&job))).await;
        match first {
            Ok(Attempt::Ended(Ok(success))) => Ok(run::succeeded(&job, success)),
            Ok(first) => catch_async(Box::pin(run::unkeyed(&job, first))).await,
            Err(panic) => Err(panic),
        }
    } else {
        catch_async(execute(&job).instrument(observed.span.clone())).await
    };
    // Bodies and hooks are caught where they are called. This is left for a body that panics as
    // it is dropped, and for a runtime without timers.
    let envelope = answer.unwrap_or_else(|panic| {
        let failure = Failure::internal(tool.name(), panic);
        shared.failed(failure.possible_if(!tool.options.read_only))
    });
    observed.end(envelope, Some(&job.document), repairs)
}

/// The tool, unless the call is refused without a look at its arguments.
#[inline]
fn readable<'a>(
    shared: &Shared,
    session: &ErasedSession,
    tool: Option<&'a Arc<Tool>>,
    call: &ToolCall,
) -> Result<&'a Arc<Tool>, Failure> {
    match (tool, &call.details.refusal) {
        (_, Some((kind, sentence))) => Err(Failure::new(*kind, sentence.clone())),
        (None, _) => Err(shared.unknown_tool(session, &call.name)),
        (Some(tool), _) if call.details.cut_off => Err(parse::cut_off(tool.name())),
        (Some(tool), _) => Ok(tool),
    }
}

#[inline]
fn is_plain(job: &Job<'_>) -> bool {
    !is_guarded(job) && attempt::is_plain(job)
}

#[inline]
fn is_guarded(job: &Job<'_>) -> bool {
    authorise::applies(job) || Key::applies(&job.tool, &job.details)
}

/// Boxed, so that a plain call does not carry the state of the stages that it skips.
fn execute<'a>(job: &'a Job<'_>) -> BoxFuture<'a, Envelope> {
    Box::pin(async move {
        if is_guarded(job) {
            let answer = Box::pin(guarded(job)).await;
            return answer.unwrap_or_else(|failure| job.shared.failed(failure));
        }
        // Nothing stands between decoding and running, so the first attempt does both.
        run::unkeyed(job, attempt::attempt(job, 1).await).await
    })
}

async fn guarded(job: &Job<'_>) -> Result<Envelope, Failure> {
    decode::rehearse(job)?;
    let arguments = Arc::new(job.tool.contract.normalised(&job.document));
    authorise::authorise(job, &arguments).await?;
    if Key::applies(&job.tool, &job.details) {
        return Ok(claim::run_once(job, &arguments).await);
    }
    approval::spend(job).await?;
    Ok(run::unkeyed(job, attempt::attempt(job, 1).await).await)
}

impl Shared {
    fn failed(&self, failure: Failure) -> Envelope {
        Envelope::new(Err(failure), &self.settings.limits)
    }
}

/// The earlier of two deadlines, where `None` is never.
fn earliest(one: Option<Instant>, other: Option<Instant>) -> Option<Instant> {
    one.into_iter().chain(other).min()
}

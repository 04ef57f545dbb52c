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
use tracing::{Instrument, Span};

use crate::dispatcher::Shared;
use crate::failure::Failure;
use crate::keys::Key;
use crate::session::ErasedSession;
use crate::support::{BoxFuture, Panic, catch_async};
use crate::tool::Tool;
use crate::{Envelope, Repair, ToolCall};
use attempt::Attempt;
pub(crate) use doubt::Unwritten;
use job::Job;
use observe::Call;

/// A call whose arguments meet the schema. It is all that a waiting call holds on to.
struct Admitted<'a> {
    job: Job<'a>,
    span: Span,
    repairs: Vec<Repair>,
}

#[expect(
    clippy::manual_async_fn,
    reason = "an `async fn` keeps two copies of its arguments"
)]
pub(crate) fn dispatch<'a>(
    shared: &'a Arc<Shared>,
    session: &'a Arc<ErasedSession>,
    call: ToolCall,
) -> impl Future<Output = Envelope> + Send + 'a {
    async move {
        let mut admitted = match admit(shared, session, call) {
            Ok(admitted) => admitted,
            Err(refusal) => return *refusal,
        };
        let job = &admitted.job;
        let rest: BoxFuture<'_, Envelope> = if is_plain(job) && admitted.span.is_disabled() {
            // The usual call succeeds at its first attempt, and builds no other future.
            let first = catch_async(pin!(attempt::plain(job))).await;
            match first {
                Ok(Attempt::Ended(Ok(success))) => {
                    let envelope = run::succeeded(job, success);
                    return admitted.end(Ok(envelope));
                }
                Ok(first) => Box::pin(run::unkeyed(job, first)),
                Err(panic) => return admitted.end(Err(panic)),
            }
        } else {
            Box::pin(execute(job).instrument(admitted.span.clone()))
        };
        let answer = catch_async(rest).await;
        admitted.end(answer)
    }
}

/// The stages that never wait: resolve, parse and validate.
fn admit<'a>(
    shared: &'a Arc<Shared>,
    session: &'a Arc<ErasedSession>,
    call: ToolCall,
) -> Result<Admitted<'a>, Box<Envelope>> {
    let started = Instant::now();
    let tool = shared.resolve(session, &call.name);
    let span = observe::span(session, tool, &call.details);
    let (failure, repairs) = match readable(shared, session, tool, &call) {
        Ok(tool) => match validate::admit(&shared.settings, tool, call.arguments) {
            (Ok(document), repairs) => {
                let job = Job::new(shared, tool, session, call.details, document, started);
                return Ok(Admitted { job, span, repairs });
            }
            (Err(failure), repairs) => (failure, repairs),
        },
        Err(failure) => {
            parse::discard(call.arguments);
            (failure, Vec::new())
        }
    };
    let observed = Call {
        shared,
        session,
        tool,
        name: &call.name,
        details: &call.details,
        started,
        span: &span,
    };
    Err(Box::new(observed.end(
        shared.failed(failure),
        None,
        repairs,
    )))
}

impl Admitted<'_> {
    /// Bodies and hooks are caught where they are called. The panics that are left for here are
    /// those of a body as it is dropped, and of a runtime without timers.
    #[inline]
    fn end(&mut self, answer: Result<Envelope, Panic>) -> Envelope {
        let job = &self.job;
        let envelope = answer.unwrap_or_else(|panic| {
            let failure = Failure::internal(job.name(), panic);
            (job.shared).failed(failure.possible_if(!job.tool.options.read_only))
        });
        let observed = Call {
            shared: &job.shared,
            session: &job.session,
            tool: Some(&job.tool),
            name: job.name(),
            details: &job.details,
            started: job.started,
            span: &self.span,
        };
        observed.end(
            envelope,
            Some(&job.document),
            std::mem::take(&mut self.repairs),
        )
    }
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

async fn execute(job: &Job<'_>) -> Envelope {
    if is_guarded(job) {
        // Boxed, so that a call with no authoriser, approval or key does not carry their state.
        let answer = Box::pin(guarded(job)).await;
        return answer.unwrap_or_else(|failure| job.shared.failed(failure));
    }
    // Nothing stands between decoding and running, so the first attempt does both.
    run::unkeyed(job, attempt::attempt(job, 1).await).await
}

async fn guarded(job: &Job<'_>) -> Result<Envelope, Failure> {
    decode::rehearse(job)?;
    let arguments = Arc::new(
        crate::definition::compiled_schema(&job.tool.definition).with_defaults(&job.document),
    );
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

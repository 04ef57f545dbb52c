//! The one way through: resolve → parse → validate → decode → authorise → claim → run.
//!
//! A stage that refuses ends the call, and every envelope then reaches the observers.

mod answer;
mod validate;

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;

use tokio::time::Instant;

use crate::auth::{self, Clearance};
use crate::engine::{Engine, telemetry};
use crate::envelope::{Envelope, Failure};
use crate::execute::{ValidatedCall, dry_run_decode, execute_directly};
use crate::idempotency;
use crate::tool::Catalogue;
use crate::types::{ErasedSession, ToolCall};
use crate::util::catch_async;
use answer::{OpenCall, RefusedCall};
pub(crate) use validate::dry_run;

#[expect(
    clippy::manual_async_fn,
    reason = "an `async fn` keeps two copies of its arguments"
)]
pub(crate) fn dispatch<'a>(
    engine: &'a Arc<Engine>,
    catalogue: &'a Catalogue,
    session: &'a Arc<ErasedSession>,
    call: ToolCall,
) -> impl Future<Output = Envelope> + Send + 'a {
    async move {
        // These stages never wait. They are in a block, so that a waiting call holds none of this.
        let mut open = {
            let started = Instant::now();
            let call = catalogue.unwrap(call, &engine.settings.limits);
            let tool = catalogue.resolve(session, &call);
            let span = telemetry::span(session, tool.map(|tool| &tool.definition), call.id());
            let ToolCall {
                name,
                arguments,
                options,
            } = call;
            let mut repairs = Vec::new();
            let checked = match validate::screen(catalogue, session, tool, &name, &options) {
                Ok(tool) => validate::check(engine, tool, arguments, &mut repairs)
                    .map(|document| (tool, document)),
                Err(refusal) => validate::discard(arguments, refusal),
            };
            match checked {
                Ok((tool, document)) => {
                    let call =
                        ValidatedCall::new(engine, tool, session, options, document, started);
                    OpenCall::new(call, span, repairs)
                }
                Err(refusal) => {
                    let call = RefusedCall {
                        engine,
                        session,
                        tool,
                        name: &name,
                        options: &options,
                    };
                    return call.answer(refusal, started, &span, repairs);
                }
            }
        };

        let outcome = {
            let call = &open.call;
            let mut stages = pin!(async {
                // Boxed, so that a call without guards does not carry their state.
                if call.is_guarded()
                    && let Some(envelope) = Box::pin(guard(call)).await?
                {
                    return Ok(envelope);
                }
                Ok(execute_directly(call).await)
            });
            let span = &open.span;
            catch_async(poll_fn(move |cx| {
                span.in_scope(|| stages.as_mut().poll(cx))
            }))
            .await
        };
        open.answer(outcome)
    }
}

/// The stages of a guarded call. `None` means that it is allowed, and needs nothing more from them.
async fn guard(call: &ValidatedCall<'_>) -> Result<Option<Envelope>, Failure> {
    let is_keyed = idempotency::is_keyed(call);
    if is_keyed {
        idempotency::check_backlog(call)?;
    }
    dry_run_decode(call)?;
    let clearance = auth::authorise(call).await?;
    if is_keyed {
        return Ok(Some(idempotency::run_once(call, clearance).await));
    }
    if let Clearance::NeedsApproval(reasons) = clearance {
        return Err(Box::pin(auth::request_approval(call, reasons)).await);
    }
    if call.options.verdict.is_none() && !call.has_hooks() {
        return Ok(None);
    }
    let answer = Box::pin(auth::execute_allowed(call)).await;
    Ok(Some(answer.result.into_envelope(call)))
}

//! The one way through: resolve → parse → validate → decode → authorise → claim → plan → hold →
//! hooks → run.
//!
//! A stage that refuses ends the call, and every envelope then reaches the observers.

mod answer;
mod validate;

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;

use tokio::time::Instant;
use tooldef_schema::discard_arguments;

use crate::engine::{Caller, Engine, telemetry};
use crate::envelope::Envelope;
use crate::execute::{Outliving, ValidatedCall, execute_directly};
use crate::guard::guard;
use crate::tool::Catalogue;
use crate::types::{ErasedSession, ToolCall};
use crate::util::catch_async;
use answer::{OpenCall, report_refusal};
pub(crate) use validate::dry_run;

pub(crate) fn dispatch<'a>(
    engine: &'a Arc<Engine>,
    catalogue: &'a Catalogue,
    session: &'a Arc<ErasedSession>,
    mut call: ToolCall,
) -> impl Future<Output = Envelope> + Send + 'a {
    async move {
        // These stages never wait. They are in a block, so that a waiting call holds none of this.
        let mut open = {
            let started = Instant::now();
            let settings = &engine.settings;
            let mut repairs =
                catalogue.unwrap(&mut call, &settings.limits, settings.repairer.as_ref());
            let tool = catalogue.resolve(session, &call);
            let definition = tool.map(|tool| &tool.definition);
            let span = telemetry::span(session, tool.map(Arc::as_ref), call.id());
            let ToolCall {
                name,
                arguments,
                options,
            } = call;
            let checked = match validate::screen(catalogue, session, tool, &name, &options) {
                Ok(tool) => validate::check(engine, tool, arguments, &mut repairs)
                    .map(|document| (tool, document)),
                Err(refusal) => {
                    discard_arguments(arguments);
                    Err(refusal)
                }
            };
            match checked {
                Ok((tool, document)) => {
                    let call =
                        ValidatedCall::new(engine, tool, session, options, document, started);
                    OpenCall::new(call, span, repairs)
                }
                Err(refusal) => {
                    let mut envelope = engine.failed(refusal);
                    envelope.duration = started.elapsed();
                    envelope.set_repairs(repairs);
                    if !options.is_preview {
                        let caller = Caller::new(session, &options);
                        report_refusal(engine, &span, caller, &name, definition, &envelope);
                    }
                    return envelope;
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
                if call.may_write() {
                    return Ok(Outliving::new(call, write).await);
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

/// A write that needs nothing from the ledger.
fn write(call: ValidatedCall<'static>) -> impl Future<Output = Envelope> {
    async move {
        let envelope = execute_directly(&call).await;
        call.conclude(envelope)
    }
}

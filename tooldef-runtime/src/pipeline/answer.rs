//! Finishes a call's envelope, and tells the log, the observers and the auditors.

use tracing::Span;

use crate::engine::{Caller, Engine, Observation, Occasion, telemetry};
use crate::envelope::{Envelope, Failure};
use crate::execute::ValidatedCall;
use crate::types::{Repair, ToolDefinition};
use crate::util::{Panic, catch};

/// A valid call that has yet to be answered. It is all that a waiting call holds on to.
pub(super) struct OpenCall<'a> {
    pub(super) call: ValidatedCall<'a>,
    pub(super) span: Span,
    /// `None` once the call is answered.
    repairs: Option<Box<[Repair]>>,
}

impl<'a> OpenCall<'a> {
    #[inline]
    pub(super) fn new(call: ValidatedCall<'a>, span: Span, repairs: Vec<Repair>) -> Self {
        Self {
            call,
            span,
            repairs: Some(repairs.into()),
        }
    }

    /// The application's code is caught where it is called. The panics that are left for here are
    /// those of a body or hook as it is dropped, and of a runtime without timers.
    #[inline]
    pub(super) fn answer(&mut self, outcome: Result<Result<Envelope, Failure>, Panic>) -> Envelope {
        let call = &self.call;
        let mut envelope = match outcome {
            Ok(Ok(envelope)) => envelope,
            Ok(Err(failure)) => call.engine.failed(failure),
            Err(panic) => {
                let failure = Failure::internal(call.name(), panic);
                call.engine.failed(failure.possible_if(call.may_write()))
            }
        };
        envelope.duration = call.started.elapsed();
        envelope.set_repairs(self.repairs.take().unwrap_or_default().into());
        let is_quiet = self.span.is_disabled() && envelope.is_ok() && !call.engine.is_watched();
        if !is_quiet && !call.options.is_preview {
            report(
                &call.engine,
                &self.span,
                &call.observation(Occasion::Answered, &envelope),
            );
        }
        envelope
    }

    #[cold]
    fn report_abandoned(&self) {
        let call = &self.call;
        let failure = Failure::cancelled(call.name());
        let mut envelope = call
            .engine
            .failed(failure.possible_if(call.has_begun() && !call.tool.options.read_only));
        envelope.duration = call.started.elapsed();
        let _entered = self.span.enter();
        call.engine
            .report(&call.observation(Occasion::Abandoned, &envelope));
    }
}

impl Drop for OpenCall<'_> {
    #[inline]
    fn drop(&mut self) {
        let is_audited = !self.call.settings().auditors.is_empty();
        if self.repairs.is_some() && is_audited && !self.call.options.is_preview {
            self.report_abandoned();
        }
    }
}

/// Reports a call that has ended without valid arguments, and perhaps without a tool.
pub(super) fn report_refusal(
    engine: &Engine,
    span: &Span,
    caller: Caller<'_>,
    name: &str,
    tool: Option<&ToolDefinition>,
    envelope: &Envelope,
) {
    let observation = Observation {
        occasion: Occasion::Answered,
        caller,
        name,
        tool,
        arguments: None,
        envelope,
        operator: None,
    };
    report(engine, span, &observation);
}

fn report(engine: &Engine, span: &Span, observation: &Observation<'_>) {
    let _entered = span.enter();
    // A subscriber is the application's code too.
    let _ = catch(|| telemetry::answered(span, observation, engine.settings.log_contents));
    engine.report(observation);
}

//! Tells the observers and `tracing` of every call. Field names follow OpenTelemetry's conventions
//! for generative AI. What a model wrote is recorded only as an escaped, abridged field.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use tracing::Span;
use tracing::field::Empty;

use super::Job;
use crate::call::Details;
use crate::dispatcher::Shared;
use crate::error::chain;
use crate::failure::Failure;
use crate::session::ErasedSession;
use crate::support::{abridge, catch};
use crate::tool::Tool;
use crate::{Envelope, ErrorKind, Observation, Repair};
use tooldef_schema::Document;

/// Stands for every name that a model made up. OpenTelemetry uses it for unknown values.
const OTHER: &str = "_OTHER";
const LONGEST_FIELD: usize = 128;

#[inline]
pub(super) fn span(session: &ErasedSession, tool: Option<&Arc<Tool>>, details: &Details) -> Span {
    let call_id = details.id.as_deref();
    let label = || tool.map_or(OTHER, |tool| tool.name());
    tracing::info_span!(
        target: "tooldef",
        "execute_tool",
        otel.name = format!("execute_tool {}", label()),
        otel.kind = "internal",
        otel.status_code = Empty,
        gen_ai.operation.name = "execute_tool",
        gen_ai.tool.name = label(),
        "gen_ai.tool.type" = "function",
        gen_ai.tool.description = tool.map(|tool| tool.definition.description()),
        gen_ai.tool.call.id = call_id.map(|id| abridge(id, LONGEST_FIELD)).as_deref(),
        gen_ai.conversation.id = session.id,
        gen_ai.tool.call.arguments = Empty,
        gen_ai.tool.call.result = Empty,
        "error.type" = Empty,
    )
}

/// A call that is about to be answered.
pub(super) struct Call<'a> {
    pub(super) shared: &'a Shared,
    pub(super) session: &'a ErasedSession,
    pub(super) tool: Option<&'a Arc<Tool>>,
    pub(super) name: &'a str,
    pub(super) details: &'a Details,
    pub(super) started: Instant,
    pub(super) span: &'a Span,
}

impl Call<'_> {
    #[inline]
    pub(super) fn end(
        &self,
        mut envelope: Envelope,
        document: Option<&Document>,
        repairs: Vec<Repair>,
    ) -> Envelope {
        envelope.duration = self.started.elapsed();
        envelope.set_repairs(repairs);
        let unwatched = self.span.is_disabled() && self.shared.settings.observers.is_empty();
        if !(unwatched && envelope.is_ok()) {
            self.tell(&envelope, document);
        }
        envelope
    }

    fn tell(&self, envelope: &Envelope, document: Option<&Document>) {
        let _entered = self.span.enter();
        // A cause's `Display` is the application's code too.
        let _ = catch(|| self.log(envelope, document));
        let observation = Observation {
            session: self.session,
            name: self.name,
            call_id: self.details.id.as_deref(),
            tool: self.tool.map(|tool| &tool.definition),
            document,
            envelope,
        };
        for observer in &self.shared.settings.observers {
            if catch(|| observer(&observation)).is_err() {
                tracing::warn!(target: "tooldef", "an observer panicked");
            }
        }
    }

    fn log(&self, envelope: &Envelope, document: Option<&Document>) {
        let contents = self.shared.settings.log_contents;
        if contents && !self.span.is_disabled() {
            let arguments = document.map(|document| document.to_value().to_string());
            self.span.record("gen_ai.tool.call.arguments", arguments);
            (self.span).record("gen_ai.tool.call.result", envelope.value_json());
        }
        let tool = abridge(self.name, LONGEST_FIELD);
        let (tool, repairs) = (&*tool, envelope.repairs().len());
        if repairs > 0 {
            tracing::info!(target: "tooldef", tool, repairs, "arguments repaired");
        }
        let Some(kind) = envelope.kind().map(ErrorKind::as_str) else {
            return;
        };
        self.span.record("error.type", kind);
        self.span.record("otel.status_code", "error");
        // The sentence quotes the arguments.
        let error = envelope.error().filter(|_| contents);
        let (attempts, reference) = (envelope.attempts(), envelope.reference());
        let cause = || envelope.cause().map(|cause| chain(cause));
        if reference.is_some() {
            tracing::error!(target: "tooldef", tool, kind, reference, cause = cause(), "call failed");
        } else if attempts > 0 || envelope.is_replay() {
            // A body's error is behind `cancelled` without being in its sentence.
            let cause = cause().filter(|_| envelope.kind() == Some(ErrorKind::Cancelled));
            tracing::info!(target: "tooldef", tool, kind, attempts, error, cause, "call failed");
        } else {
            tracing::warn!(target: "tooldef", tool, kind, error, cause = cause(), "call refused");
        }
    }
}

pub(super) fn retrying(job: &Job<'_>, failure: &Failure, attempt: u32, pause: Duration) {
    let (tool, kind) = (job.name(), failure.detail.kind.as_str());
    tracing::info!(target: "tooldef", tool, kind, attempt, ?pause, "retrying");
}

/// The caller has had its one envelope, so the log is the only place for this.
pub(super) fn ended_late(job: &Job<'_>, envelope: &Envelope) {
    let (tool, kind) = (job.name(), envelope.kind().map_or("ok", ErrorKind::as_str));
    let cause = envelope.cause().filter(|_| envelope.reference().is_some());
    let cause = cause.and_then(|cause| catch(|| chain(cause)).ok());
    tracing::warn!(target: "tooldef", tool, kind, cause, "a keyed call ended after it was answered");
}

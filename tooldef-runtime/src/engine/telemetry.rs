//! Tells `tracing` of every call. Field names follow OpenTelemetry's conventions for generative AI.
//! What a model wrote is recorded only as an escaped, abridged field.

use std::time::Duration;

use tracing::Span;
use tracing::field::Empty;

use super::Observation;
use crate::envelope::{Envelope, ErrorKind, Failure};
use crate::tool::Tool;
use crate::types::{ErasedSession, IdOrigin};
use crate::util::{abridge, catch, error_chain};

/// Stands for every name that a model made up. OpenTelemetry uses it for unknown values.
const OTHER: &str = "_OTHER";
const MAX_FIELD_BYTES: usize = 128;

/// The fields are kept cheap. With tracing's `log` feature, which axum turns on, they are worked out
/// even if nobody listens.
#[inline]
pub(crate) fn span(session: &ErasedSession, tool: Option<&Tool>, call_id: Option<&str>) -> Span {
    tracing::info_span!(
        target: "tooldef",
        "execute_tool",
        otel.name = tool.map_or("execute_tool _OTHER", |tool| &tool.span_name),
        otel.kind = "internal",
        otel.status_code = Empty,
        gen_ai.operation.name = "execute_tool",
        gen_ai.tool.name = tool.map_or(OTHER, Tool::name),
        "gen_ai.tool.type" = "function",
        gen_ai.tool.description = tool.map(|tool| tool.definition.description()),
        gen_ai.tool.call.id = call_id.map(|id| abridge(id, MAX_FIELD_BYTES)).as_deref(),
        // The conventions forbid an id that the instrumentation made up.
        gen_ai.conversation.id = (session.id_origin == IdOrigin::Host).then_some(session.id.as_str()),
        gen_ai.tool.call.arguments = Empty,
        gen_ai.tool.call.result = Empty,
        "error.type" = Empty,
    )
}

/// Records a call's answer on its span, and logs it unless it is a plain success.
pub(crate) fn answered(span: &Span, observation: &Observation<'_>, log_contents: bool) {
    let envelope = observation.envelope;
    if log_contents && !span.is_disabled() {
        let arguments = observation
            .arguments()
            .map(|arguments| arguments.to_string());
        span.record("gen_ai.tool.call.arguments", arguments);
        span.record("gen_ai.tool.call.result", envelope.value_json());
    }
    let tool = &*abridge(observation.name, MAX_FIELD_BYTES);
    let repairs = envelope.repairs().len();
    if repairs > 0 {
        tracing::info!(target: "tooldef", tool, repairs, "arguments repaired");
    }
    match envelope.kind() {
        None => {}
        // Asking a person is the call's normal course, and must not raise an error rate.
        Some(ErrorKind::ApprovalRequired) => {
            tracing::info!(target: "tooldef", tool, "call held for approval");
        }
        Some(kind) => {
            span.record("error.type", kind.as_str());
            span.record("otel.status_code", "error");
            log_failure(tool, kind.as_str(), envelope, log_contents);
        }
    }
}

fn log_failure(tool: &str, kind: &str, envelope: &Envelope, log_contents: bool) {
    // The sentence quotes the arguments.
    let error = if log_contents { envelope.error() } else { None };
    let attempts = envelope.attempts();
    if let Some(reference) = envelope.reference() {
        let cause = cause(envelope);
        tracing::error!(target: "tooldef", tool, kind, reference, cause, "call failed");
    } else if attempts > 0 || envelope.is_replay() {
        // A body's error is behind `cancelled` without being in its sentence.
        let cause = match envelope.kind() {
            Some(ErrorKind::Cancelled) => cause(envelope),
            _ => None,
        };
        tracing::info!(target: "tooldef", tool, kind, attempts, error, cause, "call failed");
    } else {
        let cause = cause(envelope);
        tracing::warn!(target: "tooldef", tool, kind, error, cause, "call refused");
    }
}

pub(crate) fn retrying(tool: &str, failure: &Failure, attempt: u32, pause: Duration) {
    let kind = failure.detail.kind.as_str();
    tracing::info!(target: "tooldef", tool, kind, attempt, ?pause, "retrying");
}

pub(crate) fn ended_late(tool: &str, envelope: &Envelope) {
    let kind = envelope.kind().map_or("ok", ErrorKind::as_str);
    let cause = envelope.reference().and_then(|_| cause(envelope));
    tracing::warn!(target: "tooldef", tool, kind, cause, "a write ended after it was answered");
}

/// A cause's `Display` is the application's code, and so may panic.
fn cause(envelope: &Envelope) -> Option<String> {
    let cause = envelope.cause()?;
    catch(|| error_chain(cause)).ok()
}

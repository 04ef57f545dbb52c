//! Reads the arguments, holds them against the tool's schema, and lets a repairer try after a
//! refusal.

use std::sync::Arc;

use tokio::time::Instant;
use tooldef_schema::{Document, ParseError};

use crate::engine::Engine;
use crate::envelope::{ErrorKind, Failure};
use crate::execute::{ValidatedCall, dry_run_decode};
use crate::tool::{Catalogue, Tool};
use crate::types::{
    Arguments, CallOptions, ErasedSession, Limits, Refusal, Repair, Repairer, ToolCall,
};
use crate::util::catch;

/// The tool, unless the call is refused without a look at its arguments.
#[inline]
pub(super) fn screen<'a>(
    catalogue: &Catalogue,
    session: &ErasedSession,
    tool: Option<&'a Arc<Tool>>,
    name: &str,
    options: &CallOptions,
) -> Result<&'a Arc<Tool>, Failure> {
    match (tool, &options.refusal) {
        (_, Some(Refusal::Malformed(text))) => {
            Err(Failure::new(ErrorKind::MalformedArguments, text.clone()))
        }
        (_, Some(Refusal::TooLarge(text))) => Err(Failure::new(ErrorKind::TooLarge, text.clone())),
        (_, Some(Refusal::Postponed(text))) => {
            Err(Failure::new(ErrorKind::Unavailable, text.clone()))
        }
        (None, None) => Err(catalogue.unknown_tool(session, name)),
        (Some(tool), None) if options.cut_off => {
            let cause =
                "the reply was cut off before the call was complete. Send it again, shorter";
            Err(malformed(tool, cause))
        }
        (Some(tool), None) => Ok(tool),
    }
}

/// Parses and validates. What a repairer changed goes to `repairs`, even if that did not help.
#[inline]
pub(super) fn check(
    engine: &Engine,
    tool: &Tool,
    arguments: Arguments,
    repairs: &mut Vec<Repair>,
) -> Result<Document, Failure> {
    let limits = &engine.settings.limits;
    match &engine.settings.repairer {
        Some(repairer) => check_or_repair(repairer, tool, arguments, limits, repairs),
        None => parse_and_validate(tool, arguments, limits),
    }
}

/// Takes `call` as far as decoding, with no repair.
pub(crate) fn dry_run<'a>(
    engine: &'a Arc<Engine>,
    tool: &'a Arc<Tool>,
    session: &'a Arc<ErasedSession>,
    call: ToolCall,
) -> Result<ValidatedCall<'a>, Failure> {
    let document = parse_and_validate(tool, call.arguments, &engine.settings.limits)?;
    let call = ValidatedCall::new(
        engine,
        tool,
        session,
        call.options,
        document,
        Instant::now(),
    );
    dry_run_decode(&call)?;
    Ok(call)
}

fn check_or_repair(
    repairer: &Repairer,
    tool: &Tool,
    arguments: Arguments,
    limits: &Limits,
    repairs: &mut Vec<Repair>,
) -> Result<Document, Failure> {
    let (checked, sent) = match arguments {
        Arguments::Text(text) if text.len() <= limits.argument_bytes() => (
            parse_and_validate(tool, text.clone().into(), limits),
            text.into(),
        ),
        // A value is safe to copy only once parsing has found it within the limits.
        arguments => {
            let document = parse(tool, arguments, limits)?;
            let sent = Arguments::Value(document.to_value());
            (validate(tool, document, limits), sent)
        }
    };
    let is_repairable = checked.as_ref().is_err_and(|failure| {
        matches!(
            failure.detail.kind,
            ErrorKind::MalformedArguments | ErrorKind::InvalidArguments
        )
    });
    if is_repairable && let Ok(Some(repaired)) = catch(|| repairer(&tool.definition, &sent, limits))
    {
        repairs.extend(repaired.repairs);
        return parse_and_validate(tool, repaired.arguments, limits);
    }
    checked
}

#[inline]
fn parse_and_validate(
    tool: &Tool,
    arguments: Arguments,
    limits: &Limits,
) -> Result<Document, Failure> {
    validate(tool, parse(tool, arguments, limits)?, limits)
}

#[inline]
fn parse(tool: &Tool, arguments: Arguments, limits: &Limits) -> Result<Document, Failure> {
    let parsed = tool.schema().parse(arguments, limits);
    parsed.map_err(|error| match error {
        ParseError::Malformed(cause) => malformed(tool, &cause),
        ParseError::TooLarge(cause) => {
            let text = format!("The arguments for `{}` are too large: {cause}", tool.name());
            Failure::new(ErrorKind::TooLarge, text)
        }
        ParseError::Invalid(violations) => Failure::invalid(tool.name(), violations),
    })
}

#[inline]
fn validate(tool: &Tool, mut document: Document, limits: &Limits) -> Result<Document, Failure> {
    match catch(|| tool.schema().validate(&mut document, limits)) {
        Ok(Ok(())) => Ok(document),
        Ok(Err(violations)) => Err(Failure::invalid(tool.name(), violations)),
        Err(panic) => Err(Failure::internal(tool.name(), panic)),
    }
}

fn malformed(tool: &Tool, cause: &str) -> Failure {
    let text = format!("Malformed arguments for `{}`: {cause}", tool.name());
    Failure::new(ErrorKind::MalformedArguments, text)
}

//! Holds the parsed arguments against the tool's schema, and lets a repairer try after a refusal.

use super::parse;
use crate::builder::Settings;
use crate::failure::Failure;
use crate::repair::Repairer;
use crate::support::catch;
use crate::tool::Tool;
use crate::{Arguments, ErrorKind, Limits, Repair};
use tooldef_schema::Document;

type Admitted = (Result<Document, Failure>, Vec<Repair>);

pub(super) fn admit(settings: &Settings, tool: &Tool, arguments: Arguments) -> Admitted {
    let limits = &settings.limits;
    match &settings.repairer {
        Some(repairer) => admit_or_repair(repairer, tool, arguments, limits),
        None => (check(tool, arguments, limits), Vec::new()),
    }
}

#[inline]
fn check(tool: &Tool, arguments: Arguments, limits: &Limits) -> Result<Document, Failure> {
    validate(tool, parse::parse(tool.name(), arguments, limits)?, limits)
}

#[inline]
fn validate(tool: &Tool, mut document: Document, limits: &Limits) -> Result<Document, Failure> {
    match catch(|| {
        crate::definition::compiled_schema(&tool.definition)
            .validate(&mut document, &limits.input())
    }) {
        Ok(Ok(())) => Ok(document),
        Ok(Err(faults)) => Err(Failure::invalid(tool.name(), faults)),
        Err(panic) => Err(Failure::internal(tool.name(), panic)),
    }
}

fn admit_or_repair(
    repairer: &Repairer,
    tool: &Tool,
    arguments: Arguments,
    limits: &Limits,
) -> Admitted {
    let (checked, sent) = match arguments {
        Arguments::Text(text) if text.len() <= limits.argument_bytes => {
            (check(tool, text.clone().into(), limits), text.into())
        }
        // A value is safe to copy only once parsing has found it within the limits.
        arguments => match parse::parse(tool.name(), arguments, limits) {
            Ok(document) => {
                let sent = Arguments::Value(document.to_value());
                (validate(tool, document, limits), sent)
            }
            Err(failure) => return (Err(failure), Vec::new()),
        },
    };
    let repairable = checked.as_ref().is_err_and(|failure| {
        let kind = failure.detail.kind;
        kind == ErrorKind::MalformedArguments || kind == ErrorKind::InvalidArguments
    });
    if repairable && let Ok(Some(repaired)) = catch(|| repairer(&tool.definition, &sent, limits)) {
        return (check(tool, repaired.arguments, limits), repaired.repairs);
    }
    (checked, Vec::new())
}

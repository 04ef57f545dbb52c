//! Reads the arguments as exactly one JSON value, within the limits.

use crate::arguments::{self, Document, Unreadable};
use crate::failure::Failure;
use crate::{Arguments, ErrorKind, Limits};

#[inline]
pub(super) fn parse(
    tool: &str,
    arguments: Arguments,
    limits: &Limits,
) -> Result<Document, Failure> {
    arguments::parse(arguments, limits).map_err(|unreadable| match unreadable {
        Unreadable::Malformed(cause) => malformed(tool, &cause),
        Unreadable::TooLarge(cause) => {
            let text = format!("The arguments for `{tool}` are too large: {cause}");
            Failure::new(ErrorKind::TooLarge, text)
        }
        Unreadable::Invalid(faults) => Failure::invalid(tool, faults),
    })
}

/// Drops arguments that were not parsed, and so may nest too deeply for a plain drop.
pub(super) fn discard(arguments: Arguments) {
    if let Arguments::Value(value) = arguments {
        arguments::discard(value);
    }
}

pub(super) fn cut_off(tool: &str) -> Failure {
    let cause = "the reply was cut off before the call was complete. Send it again, shorter";
    malformed(tool, cause)
}

fn malformed(tool: &str, cause: &str) -> Failure {
    let text = format!("Malformed arguments for `{tool}`: {cause}");
    Failure::new(ErrorKind::MalformedArguments, text)
}

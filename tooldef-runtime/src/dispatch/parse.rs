//! Reads the arguments as exactly one JSON value, within the limits.

use crate::failure::Failure;
use crate::{Arguments, ErrorKind, Limits};
use tooldef_schema::{Document, ParseError};

#[inline]
pub(super) fn parse(
    tool: &str,
    arguments: Arguments,
    limits: &Limits,
) -> Result<Document, Failure> {
    let parsed = match arguments {
        Arguments::Text(text) => tooldef_schema::parse_text(text, &limits.input()),
        Arguments::Value(value) => tooldef_schema::parse_value(value, &limits.input()),
    };
    parsed.map_err(|unreadable| match unreadable {
        ParseError::Malformed(cause) => malformed(tool, &cause),
        ParseError::TooLarge(cause) => {
            let text = format!("The arguments for `{tool}` are too large: {cause}");
            Failure::new(ErrorKind::TooLarge, text)
        }
        ParseError::Invalid(faults) => Failure::invalid(tool, faults),
    })
}

/// Drops arguments that were not parsed, and so may nest too deeply for a plain drop.
pub(super) fn discard(arguments: Arguments) {
    if let Arguments::Value(value) = arguments {
        tooldef_schema::discard(value);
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

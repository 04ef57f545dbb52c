use std::error::Error;
use std::fmt;

/// Why a server's tools could not be imported. It is for the host, and may quote the server.
#[derive(Clone, Debug)]
pub struct ImportError {
    prefix: String,
    reason: String,
}

impl ImportError {
    pub(super) fn new(reason: impl Into<String>) -> Self {
        Self {
            prefix: String::new(),
            reason: reason.into(),
        }
    }

    pub(super) fn because(what: &str, cause: &(dyn Error + 'static)) -> Self {
        Self::new(format!("{what}: {}", describe(cause)))
    }

    pub(super) fn under(self, prefix: String) -> Self {
        Self { prefix, ..self }
    }
}

impl fmt::Display for ImportError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { prefix, reason } = self;
        write!(f, "cannot import the MCP server `{prefix}`: {reason}")
    }
}

impl Error for ImportError {}

/// An error and its sources on one short line, whatever the server put into them.
pub(super) fn describe(error: &(dyn Error + 'static)) -> String {
    let mut text = String::new();
    for error in std::iter::successors(Some(error), |&error| error.source()) {
        let part = format!("{:.500}", error.to_string()).replace(char::is_control, " ");
        if !text.contains(&part) {
            if !text.is_empty() {
                text.push_str(": ");
            }
            text.push_str(&part);
        }
    }
    text
}

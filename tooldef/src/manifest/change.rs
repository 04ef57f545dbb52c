use std::fmt;

/// What a change can do, from the mildest to the gravest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Severity {
    /// Every call that was valid still is.
    Compatible,
    /// A valid call is now refused, or a result may surprise its reader, or that cannot be ruled out.
    Breaking,
    /// Something may now run twice or unasked, or a secret be shown.
    Unsafe,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Compatible => "compatible",
            Self::Breaking => "breaking",
            Self::Unsafe => "unsafe",
        })
    }
}

/// One difference between two manifests. It displays as a sentence that names the tool, the place
/// and the consequence. The wording may change in any release.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    tool: String,
    severity: Severity,
    clause: String,
}

impl Change {
    /// The tool's name: the new one, if it was renamed.
    pub fn tool(&self) -> &str {
        &self.tool
    }

    /// What the change can do.
    pub fn severity(&self) -> Severity {
        self.severity
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`: {}.", self.tool, self.clause)
    }
}

/// Collects the changes of one tool.
pub(super) struct Report<'a> {
    tool: &'a str,
    changes: &'a mut Vec<Change>,
}

impl<'a> Report<'a> {
    pub(super) fn new(tool: &'a str, changes: &'a mut Vec<Change>) -> Self {
        Self { tool, changes }
    }

    pub(super) fn add(&mut self, severity: Severity, clause: impl Into<String>) {
        self.changes.push(Change {
            tool: self.tool.to_owned(),
            severity,
            clause: clause.into(),
        });
    }

    pub(super) fn count(&self) -> usize {
        self.changes.len()
    }
}

//! What one schema asks of a value and another does not, and how to say so.

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Finding {
    /// A JSON Pointer into the value, with `*` for any item or any other member.
    pub(super) place: String,
    pub(super) demand: Demand,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Demand {
    /// A type or a format, in words that follow "must". The next two are worded likewise.
    Type(String),
    Bound(String),
    Rule(String),
    /// The value must not be this value, or this variant.
    Not(String),
    Present,
    Absent,
    /// A member has a schema of its own, where the other object takes anything.
    Declared,
    /// This part has changed, and it may or may not ask for more.
    Unproven(String),
}

impl Demand {
    /// The predicate of a sentence about a place, if only the new schema makes the demand.
    pub(super) fn as_added(&self) -> String {
        match self {
            Self::Type(words) | Self::Bound(words) | Self::Rule(words) => {
                format!("must now {words}")
            }
            Self::Not(value) => format!("can no longer be {value}"),
            Self::Present => "is now required".into(),
            Self::Absent => "is no longer allowed".into(),
            Self::Declared => "is now declared, where any value was allowed".into(),
            Self::Unproven(part) => {
                format!("has a change to {part} that cannot be proved harmless")
            }
        }
    }

    /// The same, if only the old schema made it.
    pub(super) fn as_dropped(&self) -> String {
        match self {
            Self::Type(words) | Self::Bound(words) | Self::Rule(words) => {
                format!("need no longer {words}")
            }
            Self::Not(value) => format!("can now be {value}"),
            Self::Present => "is no longer required".into(),
            Self::Absent => "is now allowed".into(),
            Self::Declared => "is no longer declared".into(),
            Self::Unproven(_) => self.as_added(),
        }
    }
}

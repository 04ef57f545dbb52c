use super::{Arguments, Limits, ToolDefinition};

pub(crate) type Repairer =
    Box<dyn Fn(&ToolDefinition, &Arguments, &Limits) -> Option<Repaired> + Send + Sync>;

/// One change that a [repairer](crate::DispatcherBuilder::repair) made to a call's arguments.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repair {
    path: String,
    description: String,
}

impl Repair {
    /// A change at the JSON Pointer `path`.
    pub fn new(path: impl Into<String>, description: impl Into<String>) -> Self {
        Self {
            path: path.into(),
            description: description.into(),
        }
    }

    /// A JSON Pointer to what was changed.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// What was done.
    pub fn description(&self) -> &str {
        &self.description
    }
}

/// What a [repairer](crate::DispatcherBuilder::repair) offers in place of refused arguments.
#[derive(Clone, Debug)]
pub struct Repaired {
    pub(crate) arguments: Arguments,
    pub(crate) repairs: Vec<Repair>,
}

impl Repaired {
    /// New arguments, to be parsed and validated like any others, and the changes that led to them.
    pub fn new(arguments: impl Into<Arguments>, repairs: Vec<Repair>) -> Self {
        Self {
            arguments: arguments.into(),
            repairs,
        }
    }
}

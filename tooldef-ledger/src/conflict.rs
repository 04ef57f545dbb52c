//! Words a conflict for the model.

use serde_json::Value;

use crate::Conflict;
use crate::util::abridge;

impl Conflict {
    /// What follows the tool's name in the refusal of a call with these `values`, `shown` as redacted.
    pub fn describe(self, values: &Value, shown: &Value) -> String {
        const OTHER_ARGUMENTS: &str = "was already called under this key, with other arguments";
        let mut names = match self {
            Self::Actor => {
                return "was not run, because somebody else has already used its key".into();
            }
            Self::Tool(first) => {
                return format!("was not run, because `{first}` has already used its key");
            }
            Self::UnrecordedArguments => return OTHER_ARGUMENTS.into(),
            Self::Arguments(names) => names,
        };
        let mut joint = "` and `";
        // The record cannot tell one sensitive argument from another.
        if names.is_empty() {
            for (name, value) in shown.as_object().into_iter().flatten() {
                if values.get(name) != Some(value) {
                    names.push(name.clone());
                }
            }
            joint = "` or `";
        }
        if names.is_empty() {
            return OTHER_ARGUMENTS.into();
        }
        format!(
            "{OTHER_ARGUMENTS}: this call differs in `{}`",
            abridge(&names.join(joint), 1000)
        )
    }
}

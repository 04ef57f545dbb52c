use std::fmt;

use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::__private::compiled_schema;
use crate::provider::Turn;
use crate::{Arguments, Envelope, Progress, ToolCall, ToolDefinition};

/// A step of a run, for an interface to show. `index` is a call's place in its turn.
///
/// It serialises as an object with its variant in `type`, such as `{"type":"text","text":"Hi"}`.
/// That form is fit for a browser: it has no reasoning, no means to approve a call, no cause of a
/// failure, and no arguments of a tool that has sensitive ones.
///
/// | `type` | Other members |
/// |---|---|
/// | `asking` | `round` |
/// | `text` | `text` |
/// | `replied` | `text`, `calls` (how many), `stop_reason`, `usage` |
/// | `calling` | `index`, `id`, `name`, `arguments` (as text, or `null` if they are hidden) |
/// | `progress` | `index`, `done`, `total`, `message` |
/// | `finished` | `index`, `name`, `envelope` |
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Event<'a> {
    /// The model is being asked.
    #[non_exhaustive]
    Asking {
        /// Counted from 1.
        round: u32,
    },
    /// The next piece of the model's text. Without a stream, it is all of it.
    ///
    /// A stream can hold ReAct's steps, or a call that a server left in the text. So while a tool
    /// with a sensitive parameter is on offer, the text from the first `{` or `<` on comes only
    /// once the reply is whole, and not at all if it is a call.
    Text(&'a str),
    /// The model has replied.
    Replied(&'a Turn),
    /// A call is handed to the dispatcher.
    #[non_exhaustive]
    Calling {
        /// Its place in the turn.
        index: usize,
        /// The call.
        call: &'a ToolCall,
        /// The tool that it names, if the model may call that.
        tool: Option<&'a ToolDefinition>,
    },
    /// A tool has [reported](crate::Context::report) progress, on its own thread.
    #[non_exhaustive]
    Progress {
        /// The call's place in the turn.
        index: usize,
        /// What it reported.
        progress: &'a Progress,
    },
    /// A call has just ended, while others of its turn may still run.
    #[non_exhaustive]
    Finished {
        /// The call's place in the turn.
        index: usize,
        /// The name that was called.
        name: &'a str,
        /// The answer, with the host's side.
        envelope: &'a Envelope,
    },
}

/// It shows what the JSON does, but for the model's text, which may repeat a sensitive argument.
impl fmt::Debug for Event<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(_) => f.write_str("Text(..)"),
            Self::Replied(turn) => f.debug_tuple("Replied").field(turn).finish(),
            _ => f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?),
        }
    }
}

impl Serialize for Event<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        match *self {
            Self::Asking { round } => {
                map.serialize_entry("type", "asking")?;
                map.serialize_entry("round", &round)?;
            }
            Self::Text(text) => {
                map.serialize_entry("type", "text")?;
                map.serialize_entry("text", text)?;
            }
            Self::Replied(turn) => {
                map.serialize_entry("type", "replied")?;
                map.serialize_entry("text", turn.text())?;
                map.serialize_entry("calls", &turn.calls().len())?;
                map.serialize_entry("stop_reason", &turn.stop_reason())?;
                map.serialize_entry("usage", &turn.usage())?;
            }
            Self::Calling { index, call, tool } => {
                map.serialize_entry("type", "calling")?;
                map.serialize_entry("index", &index)?;
                map.serialize_entry("id", &call.id())?;
                map.serialize_entry("name", call.name())?;
                map.serialize_entry("arguments", &arguments_to_show(call, tool))?;
            }
            Self::Progress { index, progress } => {
                map.serialize_entry("type", "progress")?;
                map.serialize_entry("index", &index)?;
                map.serialize_entry("done", &progress.done())?;
                map.serialize_entry("total", &progress.total())?;
                map.serialize_entry("message", &progress.message())?;
            }
            Self::Finished {
                index,
                name,
                envelope,
            } => {
                map.serialize_entry("type", "finished")?;
                map.serialize_entry("index", &index)?;
                map.serialize_entry("name", name)?;
                map.serialize_entry("envelope", envelope)?;
            }
        }
        map.end()
    }
}

/// Hides an unknown tool's arguments too. A call of `logn`, meant for `login`, still holds a password.
fn arguments_to_show(call: &ToolCall, tool: Option<&ToolDefinition>) -> Option<String> {
    if compiled_schema(tool?).has_sensitive() {
        return None;
    }
    match call.arguments() {
        Arguments::Text(text) => Some(text.clone()),
        Arguments::Value(value) => Some(value.to_string()),
        _ => None,
    }
}

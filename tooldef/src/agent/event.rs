use serde::{Serialize, Serializer};
use tooldef_schema::walk;

use crate::provider::{Turn, Usage};
use crate::{Arguments, Envelope, Progress, ToolCall, ToolDefinition};

/// A step of a run, for an interface to show. `index` is a call's place in its turn.
///
/// It serialises as an object with its variant in `type`, such as `{"type":"text","text":"Hi"}`.
/// That form is fit for a browser: it has no reasoning, no means to approve a call, no cause of a
/// failure, and no arguments of a tool that has sensitive ones.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// The model is being asked.
    #[non_exhaustive]
    Asking {
        /// Counted from 1.
        round: u32,
    },
    /// The next piece of the model's text. Without a stream, it is all of it.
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
    /// A call has its envelope. These come in order, once the turn's calls have all ended.
    #[non_exhaustive]
    Answered {
        /// The call's place in the turn.
        index: usize,
        /// The name that was called.
        name: &'a str,
        /// The answer, with the host's side.
        envelope: &'a Envelope,
    },
}

impl Serialize for Event<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let json = match *self {
            Self::Asking { round } => Json::Asking { round },
            Self::Text(text) => Json::Text { text },
            Self::Replied(turn) => Json::Replied {
                text: turn.text(),
                calls: turn.calls().len(),
                stop_reason: turn.stop_reason(),
                usage: turn.usage(),
            },
            Self::Calling { index, call, tool } => Json::Calling {
                index,
                id: call.id(),
                name: call.name(),
                // A misspelt name may come with the secrets of the tool that was meant.
                arguments: tool
                    .filter(|it| !has_secrets(it))
                    .map(|_| match call.arguments() {
                        Arguments::Text(text) => text.clone(),
                        Arguments::Value(value) => value.to_string(),
                        _ => String::new(),
                    }),
            },
            Self::Progress { index, progress } => Json::Progress {
                index,
                done: progress.done(),
                total: progress.total(),
                message: progress.message(),
            },
            Self::Finished {
                index,
                name,
                envelope,
            } => Json::Finished {
                index,
                name,
                envelope,
            },
            Self::Answered {
                index,
                name,
                envelope,
            } => Json::Answered {
                index,
                name,
                envelope,
            },
        };
        json.serialize(serializer)
    }
}

fn has_secrets(tool: &ToolDefinition) -> bool {
    let mut pending = vec![tool.input_schema()];
    while let Some(schema) = pending.pop() {
        if schema["x-sensitive"] == true {
            return true;
        }
        pending.extend(walk::children(schema).into_iter().map(|it| it.schema));
    }
    false
}

/// The part of an event that a browser may see.
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Json<'a> {
    Asking {
        round: u32,
    },
    Text {
        text: &'a str,
    },
    Replied {
        text: &'a str,
        calls: usize,
        stop_reason: Option<&'a str>,
        usage: Option<Usage>,
    },
    Calling {
        index: usize,
        id: Option<&'a str>,
        name: &'a str,
        arguments: Option<String>,
    },
    Progress {
        index: usize,
        done: f64,
        total: Option<f64>,
        message: Option<&'a str>,
    },
    Finished {
        index: usize,
        name: &'a str,
        envelope: &'a Envelope,
    },
    Answered {
        index: usize,
        name: &'a str,
        envelope: &'a Envelope,
    },
}

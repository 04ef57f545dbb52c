//! Writes a scripted reply as a provider's service would.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use serde::de::IgnoredAny;
use serde_json::json;

use crate::provider::{Provider, ReplyError, Stop, Turn};

#[derive(Clone, Debug, Default)]
pub(super) struct Reply {
    pub(super) text: String,
    pub(super) calls: Vec<ScriptedCall>,
    pub(super) is_cut_off: bool,
}

#[derive(Clone, Debug)]
pub(super) struct ScriptedCall {
    pub(super) id: Option<String>,
    pub(super) name: String,
    pub(super) arguments: String,
}

impl ScriptedCall {
    /// Unless the script gives one, it is nine letters and digits, a form that every provider takes.
    fn id(&self) -> String {
        static COUNT: AtomicU32 = AtomicU32::new(1);
        match &self.id {
            Some(id) => id.clone(),
            None => format!("call{:05}", COUNT.fetch_add(1, Relaxed)),
        }
    }
}

/// How to put a reply so that a provider reads it.
#[derive(Clone, Copy)]
pub(super) enum Voice {
    Native(Wire),
    React(Wire),
    /// The provider's format is none of ours, so the turn is made without it.
    ReadyMade,
}

impl Voice {
    /// A provider may wrap another under a name of its own. So it is given a sample call in each
    /// format, until it reads one.
    pub(super) fn of(provider: &dyn Provider) -> Self {
        let call = ScriptedCall {
            id: Some("sample".into()),
            name: "sample".into(),
            arguments: "{}".into(),
        };
        let sample = Reply {
            calls: vec![call],
            ..Reply::default()
        };
        for wire in WIRES {
            for voice in [Self::Native(wire), Self::React(wire)] {
                if let Ok(turn) = voice.say(provider, &sample)
                    && turn.calls().iter().any(|call| call.name() == "sample")
                {
                    return voice;
                }
            }
        }
        Self::ReadyMade
    }

    pub(super) fn say(self, provider: &dyn Provider, reply: &Reply) -> Result<Turn, ReplyError> {
        match self {
            Self::Native(wire) => provider.read(wire.body(reply).as_bytes()),
            Self::React(wire) => provider.read(wire.body(&in_react_form(reply)).as_bytes()),
            Self::ReadyMade => Ok(ready_made(provider, reply)),
        }
    }
}

fn in_react_form(reply: &Reply) -> Reply {
    let label = if reply.calls.is_empty() {
        "Final Answer"
    } else {
        "Thought"
    };
    let mut text = format!("{label}: {}", reply.text);
    for call in &reply.calls {
        text += &format!("\nAction: {}\nAction Input: {}", call.name, call.arguments);
    }
    Reply {
        text,
        calls: Vec::new(),
        is_cut_off: reply.is_cut_off,
    }
}

fn ready_made(provider: &dyn Provider, reply: &Reply) -> Turn {
    let mut turn = Turn::builder();
    turn.text(&reply.text);
    turn.message(provider.assistant(&reply.text));
    for call in &reply.calls {
        turn.call(&call.id(), &call.name, &call.arguments);
    }
    let stop = if reply.is_cut_off {
        Stop::CutOff
    } else {
        Stop::Complete
    };
    turn.finish(stop, None)
}

#[derive(Clone, Copy)]
pub(super) enum Wire {
    Plain,
    Chat,
    Responses,
    Anthropic,
    Gemini,
    Ollama,
    Bedrock,
}

/// Plain text is first, since a provider of plain text would read any of the others too.
const WIRES: [Wire; 7] = [
    Wire::Plain,
    Wire::Chat,
    Wire::Responses,
    Wire::Anthropic,
    Wire::Gemini,
    Wire::Ollama,
    Wire::Bedrock,
];

// Bodies are put together as text. A `Value` would lose what a test may want to send, such as a
// repeated key or the digits of a long number.
impl Wire {
    fn body(self, reply: &Reply) -> String {
        let text = json!(reply.text);
        let block = match self {
            _ if reply.text.is_empty() => None,
            Self::Plain | Self::Chat | Self::Ollama => None,
            Self::Responses => {
                let content = json!([{"type": "output_text", "text": text, "annotations": []}]);
                Some(json!({"type": "message", "role": "assistant", "content": content}))
            }
            Self::Anthropic => Some(json!({"type": "text", "text": text})),
            Self::Gemini | Self::Bedrock => Some(json!({"text": text})),
        };
        let mut list = Vec::from_iter(block.map(|block| block.to_string()));
        list.extend(reply.calls.iter().map(|call| self.call(call)));
        let list = format!("[{}]", list.join(","));
        let reason = json!(self.stop_reason(reply.is_cut_off));
        let message = format!(r#"{{"role":"assistant","content":{text},"tool_calls":{list}}}"#);
        match self {
            Self::Plain => reply.text.clone(),
            Self::Chat => {
                format!(r#"{{"choices":[{{"message":{message},"finish_reason":{reason}}}]}}"#)
            }
            Self::Responses => format!(r#"{{"status":{reason},"output":{list}}}"#),
            Self::Anthropic => format!(r#"{{"content":{list},"stop_reason":{reason}}}"#),
            Self::Gemini => {
                let content = format!(r#"{{"role":"model","parts":{list}}}"#);
                format!(r#"{{"candidates":[{{"content":{content},"finishReason":{reason}}}]}}"#)
            }
            Self::Ollama => {
                format!(r#"{{"message":{message},"done":true,"done_reason":{reason}}}"#)
            }
            Self::Bedrock => {
                let message = format!(r#"{{"role":"assistant","content":{list}}}"#);
                format!(r#"{{"output":{{"message":{message}}},"stopReason":{reason}}}"#)
            }
        }
    }

    fn call(self, call: &ScriptedCall) -> String {
        let id = json!(call.id());
        let name = json!(call.name);
        let quoted = json!(call.arguments).to_string();
        // Where a format holds the arguments as JSON, text that is not JSON can only be a string.
        let input = match serde_json::from_str::<IgnoredAny>(&call.arguments) {
            Ok(_) => &call.arguments,
            Err(_) => &quoted,
        };
        match self {
            Self::Plain => String::new(),
            Self::Chat => {
                let function = json!({"name": name, "arguments": call.arguments});
                json!({"id": id, "type": "function", "function": function}).to_string()
            }
            Self::Responses => {
                format!(
                    r#"{{"type":"function_call","call_id":{id},"name":{name},"arguments":{quoted}}}"#
                )
            }
            Self::Anthropic => {
                format!(r#"{{"type":"tool_use","id":{id},"name":{name},"input":{input}}}"#)
            }
            Self::Gemini => {
                format!(r#"{{"functionCall":{{"id":{id},"name":{name},"args":{input}}}}}"#)
            }
            Self::Ollama => {
                format!(r#"{{"id":{id},"function":{{"name":{name},"arguments":{input}}}}}"#)
            }
            Self::Bedrock => {
                format!(r#"{{"toolUse":{{"toolUseId":{id},"name":{name},"input":{input}}}}}"#)
            }
        }
    }

    fn stop_reason(self, is_cut_off: bool) -> &'static str {
        let (complete, cut_off) = match self {
            Self::Plain | Self::Chat | Self::Ollama => ("stop", "length"),
            Self::Responses => ("completed", "incomplete"),
            Self::Anthropic | Self::Bedrock => ("end_turn", "max_tokens"),
            Self::Gemini => ("STOP", "MAX_TOKENS"),
        };
        if is_cut_off { cut_off } else { complete }
    }
}

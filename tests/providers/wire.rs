//! The same reply in each provider's format, whole and streamed. The tests of the HTTP client and
//! of the agent use it too.
#![allow(dead_code, reason = "each test binary uses a part")]

use serde_json::{Value, json};
use tooldef::provider::{
    Anthropic, Bedrock, Gemini, Ollama, OpenAiChat, OpenAiResponses, Provider,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wire {
    Chat,
    Responses,
    Anthropic,
    Gemini,
    Ollama,
    Bedrock,
}

pub const WIRES: [Wire; 6] = [
    Wire::Chat,
    Wire::Responses,
    Wire::Anthropic,
    Wire::Gemini,
    Wire::Ollama,
    Wire::Bedrock,
];

/// What a model says: its text, and each call's id, name and arguments.
#[derive(Clone, Copy, Default)]
pub struct Said<'a> {
    pub text: &'a str,
    pub calls: &'a [(&'a str, &'a str, &'a str)],
    pub is_cut_off: bool,
}

impl<'a> Said<'a> {
    pub fn text(text: &'a str) -> Self {
        Self {
            text,
            ..Self::default()
        }
    }

    pub fn calls(calls: &'a [(&'a str, &'a str, &'a str)]) -> Self {
        Self {
            calls,
            ..Self::default()
        }
    }

    /// Writes arguments into a body as they are, which `json!` would not.
    fn unquote(&self, mut body: String) -> String {
        for (index, (_, _, arguments)) in self.calls.iter().enumerate() {
            body = body.replace(&format!("\"<arguments {index}>\""), arguments);
        }
        body
    }
}

impl Wire {
    pub fn provider(self) -> Box<dyn Provider> {
        match self {
            Self::Chat => Box::new(OpenAiChat::new()),
            Self::Responses => Box::new(OpenAiResponses::new()),
            Self::Anthropic => Box::new(Anthropic::new()),
            Self::Gemini => Box::new(Gemini::new()),
            Self::Ollama => Box::new(Ollama::new()),
            Self::Bedrock => Box::new(Bedrock::new()),
        }
    }

    /// Ollama has no strict mode.
    pub fn strict(self) -> Box<dyn Provider> {
        match self {
            Self::Chat => Box::new(OpenAiChat::new().strict()),
            Self::Responses => Box::new(OpenAiResponses::new().strict()),
            Self::Anthropic => Box::new(Anthropic::new().strict()),
            Self::Gemini => Box::new(Gemini::new().strict()),
            Self::Ollama => self.provider(),
            Self::Bedrock => Box::new(Bedrock::new().strict()),
        }
    }

    fn reason(self, said: Said<'_>) -> &'static str {
        let (complete, cut_off) = match self {
            Self::Chat | Self::Ollama => ("stop", "length"),
            Self::Responses => ("completed", "incomplete"),
            Self::Anthropic | Self::Bedrock => ("end_turn", "max_tokens"),
            Self::Gemini => ("STOP", "MAX_TOKENS"),
        };
        if said.is_cut_off { cut_off } else { complete }
    }

    fn calls(self, said: Said<'_>) -> Vec<Value> {
        let call = |(index, (id, name, text)): (usize, &(&str, &str, &str))| {
            let raw = format!("<arguments {index}>");
            match self {
                Self::Chat => {
                    json!({"id": id, "type": "function", "function": {"name": name, "arguments": text}})
                }
                Self::Responses => {
                    json!({"type": "function_call", "call_id": id, "name": name, "arguments": text})
                }
                Self::Anthropic => {
                    json!({"type": "tool_use", "id": id, "name": name, "input": raw})
                }
                Self::Gemini => json!({"functionCall": {"id": id, "name": name, "args": raw}}),
                Self::Ollama => json!({"id": id, "function": {"name": name, "arguments": raw}}),
                Self::Bedrock => json!({"toolUse": {"toolUseId": id, "name": name, "input": raw}}),
            }
        };
        said.calls.iter().enumerate().map(call).collect()
    }

    fn value(self, said: Said<'_>) -> Value {
        let text = said.text;
        let calls = self.calls(said);
        let reason = self.reason(said);
        let after = |first: Value| -> Vec<_> {
            let first = (!text.is_empty()).then_some(first);
            first.into_iter().chain(calls.clone()).collect()
        };
        let message = json!({"role": "assistant", "content": text, "tool_calls": calls});
        match self {
            Self::Chat => json!({"choices": [{"message": message, "finish_reason": reason}]}),
            Self::Responses => {
                let content = json!([{"type": "output_text", "text": text, "annotations": []}]);
                let item = json!({"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content});
                json!({"status": reason, "error": null, "output": after(item)})
            }
            Self::Anthropic => {
                json!({"content": after(json!({"type": "text", "text": text})), "stop_reason": reason})
            }
            Self::Gemini => {
                let content = json!({"role": "model", "parts": after(json!({"text": text}))});
                json!({"candidates": [{"content": content, "finishReason": reason}]})
            }
            Self::Ollama => json!({"message": message, "done": true, "done_reason": reason}),
            Self::Bedrock => {
                let message = json!({"role": "assistant", "content": after(json!({"text": text}))});
                json!({"output": {"message": message}, "stopReason": reason})
            }
        }
    }

    pub fn whole(self, said: Said<'_>) -> String {
        said.unquote(self.value(said).to_string())
    }

    /// Text and arguments come a character at a time, and the stop reason in the last event.
    pub fn streamed(self, said: Said<'_>) -> String {
        let mut events = Vec::new();
        if self == Self::Anthropic {
            events.push(json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}));
        }
        events.extend(said.text.chars().map(|piece| self.text_event(piece)));
        for (index, call) in self.calls(said).into_iter().enumerate() {
            events.push(self.call_event(index + 1, call));
            let pieces = said.calls[index].2.chars();
            events.extend(pieces.filter_map(|piece| self.arguments_event(index + 1, piece)));
        }
        let reason = self.reason(said);
        events.push(match self {
            Self::Chat => json!({"choices": [{"delta": {}, "finish_reason": reason}]}),
            Self::Responses => {
                json!({"type": format!("response.{reason}"), "response": self.value(said)})
            }
            Self::Anthropic => json!({"type": "message_delta", "delta": {"stop_reason": reason}}),
            Self::Gemini => json!({"candidates": [{"finishReason": reason}]}),
            Self::Ollama => {
                json!({"message": {"content": ""}, "done": true, "done_reason": reason})
            }
            Self::Bedrock => json!({"messageStop": {"stopReason": reason}}),
        });
        said.unquote(self.framed(&events))
    }

    pub fn framed(self, events: &[Value]) -> String {
        let frame = |event| match self {
            Self::Ollama | Self::Bedrock => format!("{event}\n"),
            _ => format!("data: {event}\n\n"),
        };
        events.iter().map(frame).collect()
    }

    fn text_event(self, text: char) -> Value {
        match self {
            Self::Chat => json!({"choices": [{"delta": {"content": text}}]}),
            Self::Responses => {
                json!({"type": "response.output_text.delta", "output_index": 0, "delta": text})
            }
            Self::Anthropic => {
                json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}})
            }
            Self::Gemini => json!({"candidates": [{"content": {"parts": [{"text": text}]}}]}),
            Self::Ollama => json!({"message": {"content": text}, "done": false}),
            Self::Bedrock => {
                json!({"contentBlockDelta": {"contentBlockIndex": 0, "delta": {"text": text}}})
            }
        }
    }

    fn call_event(self, index: usize, mut call: Value) -> Value {
        match self {
            Self::Chat => {
                call["index"] = index.into();
                call["function"]["arguments"] = "".into();
                json!({"choices": [{"delta": {"content": "", "tool_calls": [call]}}]})
            }
            Self::Responses => {
                call["arguments"] = "".into();
                json!({"type": "response.output_item.added", "output_index": index, "item": call})
            }
            Self::Anthropic => {
                call["input"] = json!({});
                json!({"type": "content_block_start", "index": index, "content_block": call})
            }
            Self::Gemini => json!({"candidates": [{"content": {"parts": [call]}}]}),
            Self::Ollama => {
                json!({"message": {"content": "", "tool_calls": [call]}, "done": false})
            }
            Self::Bedrock => {
                call["toolUse"].as_object_mut().unwrap().remove("input");
                json!({"contentBlockStart": {"contentBlockIndex": index, "start": call}})
            }
        }
    }

    fn arguments_event(self, index: usize, piece: char) -> Option<Value> {
        Some(match self {
            Self::Chat => {
                json!({"choices": [{"delta": {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}}]})
            }
            Self::Responses => {
                json!({"type": "response.function_call_arguments.delta", "output_index": index, "delta": piece})
            }
            Self::Anthropic => {
                json!({"type": "content_block_delta", "index": index, "delta": {"type": "input_json_delta", "partial_json": piece}})
            }
            Self::Bedrock => {
                json!({"contentBlockDelta": {"contentBlockIndex": index, "delta": {"toolUse": {"input": piece}}}})
            }
            Self::Gemini | Self::Ollama => return None,
        })
    }
}

use serde_json::{Value, json};

use super::arguments;
use super::dialect::{Dialect, Strictness, function_tool};
use super::json::{absorb, member, set, take, take_list, text};
use super::media::{MediaLimits, base64, image_format};
use super::reader::{self, ArgumentsAt, Budget};
use super::stop::Reason;
use super::switches::switches;
use super::usage::UsageAt;
use super::{Answer, Assembler, Prompt, Provider, ReplyError, SchemaError, Stream, Turn, Usage};
use crate::{Media, ToolDefinition};

const ARGUMENTS: ArgumentsAt =
    ArgumentsAt::Object(&[&["message", "tool_calls", "function", "arguments"]]);

const USAGE: UsageAt = UsageAt {
    input: &["/prompt_eval_count"],
    output: &["/eval_count"],
    cached: &[],
    reasoning: &[],
};

/// Ollama's own `/api/chat`. It has no strict mode, and drops most schema keywords, so nearly
/// every constraint is put into words.
///
/// The server is asked not to truncate the history, so one that outgrows the context is an error.
/// Ollama's `/v1` formats have no such setting, and drop the oldest messages.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Ollama {
    is_text_only: bool,
}

switches!(Ollama {});

impl Provider for Ollama {
    fn name(&self) -> String {
        "ollama".to_owned()
    }

    fn tools(&self, tools: &[ToolDefinition]) -> Result<Value, SchemaError> {
        Dialect::Ollama.render(Strictness::Off, tools, function_tool)
    }

    fn request(&self, mut prompt: Prompt<'_>) -> Result<Value, SchemaError> {
        prompt.tools = prompt.allowed_tools()?;
        let mut body = prompt.body(self)?;
        let mut messages = prompt.messages_with_system();
        messages.retain(is_sendable);
        set(&mut body, "messages", messages);
        // Otherwise the server silently forgets the oldest messages once the context is full.
        set(&mut body, "truncate", false);
        set(&mut body, "shift", false);
        if let Some(tokens) = prompt.max_tokens() {
            set(member(&mut body, "options"), "num_predict", tokens);
        }
        // `stop_at` is not sent: it would replace the stop words of the model's own template.
        Ok(body)
    }

    fn read(&self, reply: &[u8]) -> Result<Turn, ReplyError> {
        let mut reply = reader::reply(reply, ARGUMENTS)?;
        if !reply["message"].is_object() {
            return Err(ReplyError::lacking("`message`", &reply));
        }
        let reason = if reply["done"] == false {
            Reason::default()
        } else {
            Reason::given(text(&reply, "done_reason"))
        };
        Ok(turn(take(&mut reply, "message"), reason)?.with_usage(USAGE.read(&reply)))
    }

    fn stream(&self) -> Stream {
        Stream::lines(Chunks::default()).hiding_reasoning()
    }

    fn write(&self, answers: &[Answer]) -> Vec<Value> {
        let mut messages = Vec::new();
        for answer in answers {
            let mut message = json!({
                "role": "tool",
                "tool_name": answer.name(),
                "tool_call_id": answer.id(),
                "content": answer.json(),
            });
            if !answer.media().is_empty() {
                let images: Value = answer.media().iter().map(base64).collect();
                set(&mut message, "images", images);
            }
            messages.push(message);
        }
        messages
    }

    fn accepts(&self, media: &Media) -> bool {
        let is_known = image_format(media).is_some_and(|format| format != "gif");
        !self.is_text_only && is_known && MediaLimits::WIDE.allow(media)
    }
}

/// Ollama's one rule for a history: the model's messages are not blank. If such a message came
/// last, the server would take it for the start of the reply.
fn is_sendable(message: &Value) -> bool {
    message["role"] != "assistant"
        || message["tool_calls"][0].is_object()
        || !text(message, "content").trim().is_empty()
}

fn turn(mut message: Value, reason: Reason) -> Result<Turn, ReplyError> {
    let mut turn = Turn::builder();
    let budget = Budget::for_arguments();
    turn.text(text(&message, "content"));
    let mut calls = take_list(&mut message, "tool_calls")?;
    for call in &mut calls {
        let name = text(&call["function"], "name");
        let arguments = text(&call["function"], "arguments");
        let kept = arguments::kept_object(arguments, &budget);
        let id = turn.call(text(call, "id"), name, arguments);
        set(call, "id", id);
        set(member(call, "function"), "arguments", kept);
    }
    set(&mut message, "role", "assistant");
    if !calls.is_empty() {
        set(&mut message, "tool_calls", calls);
    }
    if is_sendable(&message) {
        turn.message(message);
    }
    Ok(turn.end(reason))
}

/// Each call comes whole, so the chunks only add up.
#[derive(Default)]
struct Chunks {
    message: Value,
    reason: Reason,
    usage: Option<Usage>,
    is_ended: bool,
}

impl Assembler for Chunks {
    fn event(&mut self, data: &str, shown: &mut String) -> Result<(), ReplyError> {
        let mut chunk = reader::reply(data.as_bytes(), ARGUMENTS)?;
        if chunk["done"] == true {
            self.reason.note(match text(&chunk, "done_reason") {
                "" => "stop",
                word => word,
            });
            self.usage = USAGE.read(&chunk);
            self.is_ended = true;
        } else if !chunk["message"].is_object() {
            return Err(ReplyError::lacking("`message`", &chunk));
        }
        if chunk["message"].is_object() {
            shown.push_str(text(&chunk["message"], "content"));
            absorb(&mut self.message, take(&mut chunk, "message"));
        }
        Ok(())
    }

    fn is_ended(&self) -> bool {
        self.is_ended
    }

    fn finish(self: Box<Self>) -> Result<Turn, ReplyError> {
        Ok(turn(self.message, self.reason)?.with_usage(self.usage))
    }
}

mod stream;

use serde_json::{Value, json};

use super::answer::{base64, is_image_or_pdf, is_pdf, media_type};
use super::dialect::{Dialect, at_most, check_claude_keys};
use super::json::{self, ArgumentsAt, set, set_some, take_list, text};
use super::stop::Reason;
use super::switches::switches;
use super::{Answer, Prompt, Provider, ReplyError, SchemaError, Stream, Turn};
use crate::{Media, ToolDefinition};

const ARGUMENTS: ArgumentsAt = ArgumentsAt::Object(&[
    &["content", "input"],
    &["content_block", "input"],
    &["message", "content", "input"],
]);

/// Anthropic's Messages API.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Anthropic {
    is_strict: bool,
    is_text_only: bool,
}

switches!(Anthropic {
    /// Has the provider hold the model to each schema. One request may then have 20 tools, with
    /// 24 optional parameters and 16 unions among them.
    strict => is_strict,
});

impl Provider for Anthropic {
    fn tools(&self, tools: &[ToolDefinition]) -> Result<Value, SchemaError> {
        if self.is_strict {
            at_most(20, tools, "strict mode")?;
        }
        tools.iter().try_for_each(check_claude_keys)?;
        Dialect::anthropic(self.is_strict).render(tools, |name, description, schema| {
            let mut tool = json!({"name": name, "description": description});
            set(&mut tool, "input_schema", schema);
            set_some(&mut tool, "strict", self.is_strict.then_some(true));
            tool
        })
    }

    fn request(&self, prompt: Prompt<'_>) -> Result<Value, SchemaError> {
        let mut body = prompt.body(self)?;
        set(&mut body, "messages", prompt.messages());
        set(&mut body, "max_tokens", prompt.max_tokens().unwrap_or(4096));
        set_some(&mut body, "system", prompt.system());
        let stop_at = prompt.stop_at.map(|text| [text]);
        set_some(&mut body, "stop_sequences", stop_at);
        Ok(body)
    }

    fn read(&self, reply: &[u8]) -> Result<Turn, ReplyError> {
        let mut reply = json::reply(reply, ARGUMENTS)?;
        if reply.get("content").is_none() && reply["type"] != "message" {
            return Err(ReplyError::lacking("`content`", &reply));
        }
        let reason = Reason::given(text(&reply, "stop_reason"));
        Ok(turn(take_list(&mut reply, "content")?, reason))
    }

    fn stream(&self) -> Stream {
        Stream::server_sent(stream::Blocks::default())
    }

    fn write(&self, answers: &[Answer]) -> Vec<Value> {
        let block = |answer: &Answer| {
            let mut content = Value::from(answer.json());
            if !answer.media().is_empty() {
                let envelope = json!({"type": "text", "text": content});
                let media = answer.media().iter().map(media_block);
                content = [envelope].into_iter().chain(media).collect();
            }
            json!({
                "type": "tool_result",
                "tool_use_id": answer.id(),
                "content": content,
                "is_error": answer.is_error(),
            })
        };
        match answers.iter().map(block).collect::<Vec<_>>() {
            blocks if blocks.is_empty() => Vec::new(),
            blocks => vec![json!({"role": "user", "content": blocks})],
        }
    }

    fn accepts(&self, media: &Media) -> bool {
        !self.is_text_only && is_image_or_pdf(media)
    }
}

fn media_block(media: &Media) -> Value {
    json!({
        "type": if is_pdf(media) { "document" } else { "image" },
        "source": {"type": "base64", "media_type": media_type(media), "data": base64(media)},
    })
}

fn turn(mut blocks: Vec<Value>, reason: Reason) -> Turn {
    let mut turn = Turn::builder();
    // The API refuses an empty text block, and a message without blocks.
    blocks.retain(|block| block["type"] != "text" || !text(block, "text").is_empty());
    for block in &mut blocks {
        let is_call = block["type"] == "tool_use";
        if is_call {
            let id = turn.call(text(block, "id"), text(block, "name"), text(block, "input"));
            set(block, "id", id);
        } else if block["type"] == "text" {
            turn.text(text(block, "text"));
        }
        // The provider's own tools have an input too.
        if is_call || block["input"].is_string() {
            let input = json::object_or_empty(text(block, "input"));
            set(block, "input", input);
        }
    }
    if !blocks.is_empty() {
        turn.message(json!({"role": "assistant", "content": blocks}));
    }
    turn.end(reason)
}

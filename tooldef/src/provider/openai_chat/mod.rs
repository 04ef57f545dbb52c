mod history;
mod stream;

use serde_json::{Value, json};

use super::arguments;
use super::dialect::{Dialect, Strictness, at_most, function_tool};
use super::json::{items, member, set, set_some, take, take_first, take_list, text};
use super::media::{MediaLimits, data_url, is_pdf, pdf_name};
use super::reader::{self, ArgumentsAt};
use super::stop::Reason;
use super::switches::{strict_switches, switches};
use super::usage::UsageAt;
use super::{Answer, Prompt, Provider, ReplyError, SchemaError, Stream, ToolChoice, Turn};
use crate::{Media, ToolDefinition};

const ARGUMENTS: ArgumentsAt = ArgumentsAt::Text(&[
    &["choices", "message", "tool_calls", "function", "arguments"],
    &["choices", "delta", "tool_calls", "function", "arguments"],
]);

const USAGE: UsageAt = UsageAt {
    input: &["/prompt_tokens"],
    output: &["/completion_tokens"],
    cached: &["/prompt_tokens_details/cached_tokens"],
    reasoning: &["/completion_tokens_details/reasoning_tokens"],
};

/// How the user's message begins that carries the media of results.
pub(crate) const ATTACHED_BY: &str = "Attached by the tool";

/// Chat Completions, the format of most servers that are compatible with OpenAI.
///
/// For OpenAI itself use [`OpenAiResponses`](super::OpenAiResponses): in this format, its current
/// models refuse tools while they reason.
///
/// A tool message takes only text, so pictures and PDFs follow the results in a user message.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct OpenAiChat {
    strictness: Strictness,
    is_text_only: bool,
    has_legacy_max_tokens: bool,
}

switches!(OpenAiChat {
    /// Sends the limit on tokens as `max_tokens`, the only spelling that many compatible servers
    /// read. The ready HTTP client does so by itself for any server but OpenAI's.
    legacy_max_tokens => has_legacy_max_tokens,
});
strict_switches!(OpenAiChat);

impl Provider for OpenAiChat {
    fn name(&self) -> String {
        "openai_chat".to_owned()
    }

    fn tools(&self, tools: &[ToolDefinition]) -> Result<Value, SchemaError> {
        at_most(128, tools, "Chat Completions")?;
        Dialect::OpenAiStrict.render(self.strictness, tools, function_tool)
    }

    fn request(&self, prompt: Prompt<'_>) -> Result<Value, SchemaError> {
        let mut body = prompt.body(self)?;
        let mut messages = prompt.messages_with_system();
        messages.retain_mut(history::sendable);
        set(&mut body, "messages", messages);
        let choice = match prompt.stated_choice()? {
            ToolChoice::Auto => None,
            ToolChoice::None => Some(json!("none")),
            ToolChoice::Required => Some(json!("required")),
            ToolChoice::Tool(name) => Some(json!({"type": "function", "function": {"name": name}})),
        };
        set_some(&mut body, "tool_choice", choice);
        let limit = if self.has_legacy_max_tokens {
            "max_tokens"
        } else {
            "max_completion_tokens"
        };
        set_some(&mut body, limit, prompt.max_tokens());
        set_some(&mut body, "stop", prompt.stop_at);
        if prompt.is_streamed() {
            set(&mut body, "stream_options", json!({"include_usage": true}));
        }
        Ok(body)
    }

    fn read(&self, reply: &[u8]) -> Result<Turn, ReplyError> {
        let mut reply = match reader::reply(reply, ARGUMENTS) {
            Ok(reply) => reply,
            Err(error) => return error.into_turn(),
        };
        if !reply["choices"][0]["message"].is_object() {
            return Err(ReplyError::lacking("`choices[0].message`", &reply));
        }
        let mut choice = first_choice(&mut reply)?;
        let reason = Reason::given(text(&choice, "finish_reason"));
        let turn = turn(take(&mut choice, "message"), reason)?;
        Ok(turn.with_usage(USAGE.read(&reply["usage"]).or(USAGE.read(&choice["usage"]))))
    }

    fn stream(&self) -> Stream {
        Stream::server_sent(stream::Chunks::default()).hiding_reasoning()
    }

    fn write(&self, answers: &[Answer]) -> Vec<Value> {
        let mut messages = Vec::new();
        let mut attached = Vec::new();
        for answer in answers {
            let id = answer.id().unwrap_or_default();
            let name = answer.name();
            messages.push(json!({"role": "tool", "tool_call_id": id, "content": answer.json()}));
            if !answer.media().is_empty() {
                let label = format!("{ATTACHED_BY} `{name}` to the result of call {id}:");
                attached.push(json!({"type": "text", "text": label}));
                attached.extend(answer.media().iter().map(media_part));
            }
        }
        if !attached.is_empty() {
            messages.push(json!({"role": "user", "content": attached}));
        }
        messages
    }

    fn accepts(&self, media: &Media) -> bool {
        !self.is_text_only && MediaLimits::WIDE.allow(media)
    }
}

fn media_part(media: &Media) -> Value {
    let url = data_url(media);
    if is_pdf(media) {
        json!({"type": "file", "file": {"filename": pdf_name(media), "file_data": url}})
    } else {
        json!({"type": "image_url", "image_url": {"url": url}})
    }
}

/// `null` if there is none, as in a chunk that only counts tokens.
fn first_choice(reply: &mut Value) -> Result<Value, ReplyError> {
    let choice = take_first(reply, "choices")?.unwrap_or_default();
    if choice["error"].is_object() {
        return Err(ReplyError::reported(&choice["error"]));
    }
    Ok(choice)
}

/// Some servers send `content` as a list of parts.
fn words(message: &Value) -> String {
    let parts = items(&message["content"]).filter(|part| part["type"] == "text");
    let mut words = text(message, "content").to_owned();
    words.extend(parts.map(|part| text(part, "text")));
    words + text(message, "refusal")
}

fn turn(mut message: Value, reason: Reason) -> Result<Turn, ReplyError> {
    let mut turn = Turn::builder();
    turn.text(&words(&message));
    let is_refusal = !text(&message, "refusal").is_empty();
    let mut calls = take_list(&mut message, "tool_calls")?;
    let mut has_hosts_call = false;
    for call in &mut calls {
        // This calls a free-form tool that the host added, so only the host can answer it.
        if call["type"] == "custom" && call["function"].is_null() {
            has_hosts_call = true;
            continue;
        }
        let function = &call["function"];
        let arguments = text(function, "arguments");
        let id = turn.call(text(call, "id"), text(function, "name"), arguments);
        let arguments = arguments::kept_text(arguments);
        set(member(call, "function"), "arguments", arguments);
        set(call, "id", id);
        set(call, "type", "function");
    }
    set(&mut message, "role", "assistant");
    // The API refuses an empty list of calls, and a message with neither calls nor content.
    if !calls.is_empty() {
        set(&mut message, "tool_calls", calls);
    } else if message["content"].is_null() {
        set(&mut message, "content", "");
    }
    history::keep_returned_members(&mut message);
    if history::sendable(&mut message) {
        turn.message(message);
    }
    Ok(turn.end_openai(reason, is_refusal, has_hosts_call))
}

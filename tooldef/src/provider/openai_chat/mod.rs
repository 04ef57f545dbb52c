mod stream;

use serde_json::{Value, json};

use super::answer::{data_url, is_image_or_pdf, is_pdf, pdf_name};
use super::dialect::{Dialect, at_most};
use super::json::{self, ArgumentsAt, member, set, set_some, take, take_list, text};
use super::stop::Reason;
use super::switches::switches;
use super::{Answer, Prompt, Provider, ReplyError, SchemaError, Stream, Turn};
use crate::{Media, ToolDefinition};

const ARGUMENTS: ArgumentsAt = ArgumentsAt::Text(&[
    &["choices", "message", "tool_calls", "function", "arguments"],
    &["choices", "delta", "tool_calls", "function", "arguments"],
]);

/// OpenAI's Chat Completions, which many other servers speak too.
///
/// A tool message takes only text, so pictures and PDFs follow the results in a user message.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct OpenAiChat {
    is_strict: bool,
    is_text_only: bool,
}

switches!(OpenAiChat {
    /// Has the provider hold the model to each schema.
    strict => is_strict,
});

impl Provider for OpenAiChat {
    fn tools(&self, tools: &[ToolDefinition]) -> Result<Value, SchemaError> {
        at_most(128, tools, "Chat Completions")?;
        Dialect::openai(self.is_strict).render(tools, |name, description, schema| {
            let mut function = json!({"name": name, "description": description});
            set(&mut function, "parameters", schema);
            set_some(&mut function, "strict", self.is_strict.then_some(true));
            json!({"type": "function", "function": function})
        })
    }

    fn request(&self, prompt: Prompt<'_>) -> Result<Value, SchemaError> {
        let mut body = prompt.body(self)?;
        set(&mut body, "messages", prompt.messages_with_system());
        set_some(&mut body, "max_completion_tokens", prompt.max_tokens());
        set_some(&mut body, "stop", prompt.stop_at.map(|text| [text]));
        Ok(body)
    }

    fn read(&self, reply: &[u8]) -> Result<Turn, ReplyError> {
        let mut reply = json::reply(reply, ARGUMENTS)?;
        if !reply["choices"][0]["message"].is_object() {
            return Err(ReplyError::lacking("`choices[0].message`", &reply));
        }
        let mut choice = first_choice(&mut reply)?;
        let reason = Reason::given(text(&choice, "finish_reason"));
        turn(take(&mut choice, "message"), reason)
    }

    fn stream(&self) -> Stream {
        Stream::server_sent(stream::Chunks::default())
    }

    fn write(&self, answers: &[Answer]) -> Vec<Value> {
        let mut messages = Vec::new();
        let mut attached = Vec::new();
        for answer in answers {
            let id = answer.id().unwrap_or_default();
            let name = answer.name();
            messages.push(json!({"role": "tool", "tool_call_id": id, "content": answer.json()}));
            if !answer.media().is_empty() {
                let label = format!("Attached by the tool `{name}` to the result of call {id}:");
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
        !self.is_text_only && is_image_or_pdf(media)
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
    let mut choices = take_list(reply, "choices")?.into_iter();
    let choice = choices.find(|choice| choice["index"].as_u64().unwrap_or(0) == 0);
    match choice.unwrap_or_default() {
        choice if choice["error"].is_object() => Err(ReplyError::reported(&choice["error"])),
        choice => Ok(choice),
    }
}

/// Some servers send `content` as a list of parts.
fn words(message: &Value) -> String {
    let parts = message["content"].as_array().into_iter().flatten();
    let parts = parts.filter(|part| part["type"] == "text");
    let mut words = text(message, "content").to_owned();
    words.extend(parts.map(|part| text(part, "text")));
    words + text(message, "refusal")
}

fn turn(mut message: Value, reason: Reason) -> Result<Turn, ReplyError> {
    let mut turn = Turn::builder();
    turn.text(&words(&message));
    let is_refusal = !text(&message, "refusal").is_empty();
    let mut calls = take_list(&mut message, "tool_calls")?;
    for call in &mut calls {
        let function = &call["function"];
        let arguments = text(function, "arguments");
        let id = turn.call(text(call, "id"), text(function, "name"), arguments);
        let arguments = json::text_or_empty(arguments);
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
    turn.message(message);
    Ok(if is_refusal {
        turn.end_refused(reason)
    } else {
        turn.end(reason)
    })
}

mod history;
mod stream;

use serde_json::{Value, json};

use super::arguments;
use super::dialect::{Dialect, Strictness, at_most};
use super::error::one_line;
use super::json::{member, set, set_some, take, take_first, take_list, text};
use super::media::{MediaLimits, base64, media_type};
use super::reader::{self, ArgumentsAt, Budget};
use super::stop::Reason;
use super::switches::switches;
use super::usage::UsageAt;
use super::{Answer, Prompt, Provider, ReplyError, SchemaError, Stop, Stream, ToolChoice, Turn};
use crate::{Media, ToolDefinition};

const ARGUMENTS: ArgumentsAt =
    ArgumentsAt::Object(&[&["candidates", "content", "parts", "functionCall", "args"]]);

const USAGE: UsageAt = UsageAt {
    input: &["/promptTokenCount", "/toolUsePromptTokenCount"],
    output: &["/candidatesTokenCount", "/thoughtsTokenCount"],
    cached: &["/cachedContentTokenCount"],
    reasoning: &["/thoughtsTokenCount"],
};

/// Google's `generateContent`. Ask for a stream with `alt=sse`.
///
/// A result's envelope is sent as an object, or as a string if it holds a `$ref` key, a number from
/// 2^53 up, or over 24 levels. Before version 3, media go beside the response, since those models
/// refuse them inside. Vertex's `streamFunctionCallArguments` is refused.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Gemini {
    is_strict: bool,
    is_text_only: bool,
}

switches!(Gemini {
    /// Has the provider hold the model to each schema. This is a setting of the
    /// [request](Provider::request), the mode `VALIDATED`, so the definitions stay the same.
    strict => is_strict,
});

impl Provider for Gemini {
    fn name(&self) -> String {
        "gemini".to_owned()
    }

    fn tools(&self, tools: &[ToolDefinition]) -> Result<Value, SchemaError> {
        at_most(512, tools, "Gemini")?;
        if tools.is_empty() {
            return Ok(json!([]));
        }
        let declarations = Dialect::Gemini.render(Strictness::Off, tools, |tool| {
            tool.into_function("parametersJsonSchema")
        })?;
        Ok(json!([{"functionDeclarations": declarations}]))
    }

    fn request(&self, prompt: Prompt<'_>) -> Result<Value, SchemaError> {
        let mut body = json!({"contents": history::sendable(prompt.messages(), prompt.model())});
        let choice = prompt.stated_choice()?;
        if !prompt.tools().is_empty() {
            set(&mut body, "tools", self.tools(prompt.tools())?);
            let calling = match choice {
                ToolChoice::Auto => self.is_strict.then(|| json!({"mode": "VALIDATED"})),
                ToolChoice::None => Some(json!({"mode": "NONE"})),
                ToolChoice::Required => Some(json!({"mode": "ANY"})),
                ToolChoice::Tool(name) => {
                    Some(json!({"mode": "ANY", "allowedFunctionNames": [name]}))
                }
            };
            let config = calling.map(|calling| json!({"functionCallingConfig": calling}));
            set_some(&mut body, "toolConfig", config);
        }
        if let Some(text) = prompt.system() {
            let instruction = json!({"parts": [{"text": text}]});
            set(&mut body, "systemInstruction", instruction);
        }
        let mut config = Value::Null;
        set_some(&mut config, "maxOutputTokens", prompt.max_tokens());
        set_some(&mut config, "stopSequences", prompt.stop_at);
        if !config.is_null() {
            set(&mut body, "generationConfig", config);
        }
        Ok(body)
    }

    fn read(&self, reply: &[u8]) -> Result<Turn, ReplyError> {
        let mut reply = reader::reply(reply, ARGUMENTS)?;
        let Some((parts, candidate)) = candidate(&mut reply)? else {
            return Err(ReplyError::lacking("a candidate", &reply));
        };
        let reason = Reason::given(text(&candidate, "finishReason"));
        Ok(turn(parts, reason, &candidate).with_usage(USAGE.read(&reply["usageMetadata"])))
    }

    fn stream(&self) -> Stream {
        Stream::server_sent(stream::Parts::default()).hiding_reasoning()
    }

    fn write(&self, answers: &[Answer]) -> Vec<Value> {
        if answers.is_empty() {
            return Vec::new();
        }
        let parts: Vec<_> = answers.iter().map(response_part).collect();
        vec![json!({"role": "user", "parts": parts})]
    }

    fn accepts(&self, media: &Media) -> bool {
        let takes = match media_type(media).as_str() {
            "text/plain" => true,
            "image/gif" => false,
            _ => MediaLimits::WIDE.allow(media),
        };
        takes && !self.is_text_only
    }

    fn user(&self, text: &str) -> Value {
        json!({"role": "user", "parts": [{"text": text}]})
    }

    fn assistant(&self, text: &str) -> Value {
        json!({"role": "model", "parts": [{"text": text}]})
    }
}

fn response_part(answer: &Answer) -> Value {
    let key = if answer.is_error() { "error" } else { "output" };
    let envelope = match reader::object(answer.json()) {
        Some(envelope) if survives(&envelope, 0) => envelope,
        _ => answer.json().into(),
    };
    let mut response = json!({"name": answer.name(), "response": {key: envelope}});
    set_some(&mut response, "id", answer.id());
    if !answer.media().is_empty() {
        let parts: Value = answer.media().iter().map(media_part).collect();
        set(&mut response, "parts", parts);
    }
    json!({"functionResponse": response})
}

fn media_part(media: &Media) -> Value {
    json!({"inlineData": {"mimeType": media_type(media), "data": base64(media)}})
}

/// Whether Gemini would take `value` as it is. It reads `$ref` as a pointer to an attachment, and
/// holds the rest as a protobuf `Struct`. There numbers are doubles, and each level of JSON takes
/// three of the 100 levels that protobuf allows.
fn survives(value: &Value, depth: usize) -> bool {
    match value {
        _ if depth > 24 => false,
        Value::Object(members) if members.contains_key("$ref") => false,
        Value::Object(members) => members.values().all(|one| survives(one, depth + 1)),
        Value::Array(items) => items.iter().all(|one| survives(one, depth + 1)),
        Value::Number(number) => number.as_f64().is_some_and(|n| n.abs() < 2f64.powi(53)),
        _ => true,
    }
}

/// The parts of the first candidate, and the rest of it.
fn candidate(reply: &mut Value) -> Result<Option<(Vec<Value>, Value)>, ReplyError> {
    let blocked = text(&reply["promptFeedback"], "blockReason");
    if !blocked.is_empty() {
        let error = json!({"code": blocked, "message": "the prompt was blocked"});
        return Err(ReplyError::reported(&error).with_stop(Stop::Refused));
    }
    let Some(mut first) = take_first(reply, "candidates")? else {
        return Ok(None);
    };
    let parts = take_list(&mut take(&mut first, "content"), "parts")?;
    let mut calls = parts.iter().map(|part| &part["functionCall"]);
    if calls.any(|call| call["willContinue"] == true || call["partialArgs"].is_array()) {
        let cause = "it has calls in pieces; turn `streamFunctionCallArguments` off";
        return Err(ReplyError::unexpected(cause));
    }
    Ok(Some((parts, first)))
}

fn words(part: &Value) -> &str {
    if part["thought"] == true {
        ""
    } else {
        text(part, "text")
    }
}

fn turn(mut parts: Vec<Value>, reason: Reason, candidate: &Value) -> Turn {
    let mut turn = Turn::builder();
    let budget = Budget::for_arguments();
    for part in &mut parts {
        turn.text(words(part));
        if !part["functionCall"].is_object() {
            continue;
        }
        let call = member(part, "functionCall");
        let name = text(call, "name");
        let arguments = text(call, "args");
        match text(call, "id") {
            "" => turn.call_without_id(name, arguments),
            id => {
                let id = turn.call(id, name, arguments);
                set(call, "id", id);
            }
        }
        if let Some(args) = call.get_mut("args") {
            *args = arguments::kept_object(args.as_str().unwrap_or_default(), &budget);
        }
    }
    history::mend_parts(&mut parts);
    if !parts.is_empty() {
        turn.message(json!({"role": "model", "parts": parts}));
    }
    let mut turn = turn.end(reason);
    let detail = candidate["finishMessage"].as_str();
    turn.stop_detail = detail.map(|detail| one_line(detail, 1000));
    if turn.stop_reason() == Some("CONTINUATION") {
        turn.continuation = candidate["continuationToken"].as_str().map(str::to_owned);
    }
    turn
}

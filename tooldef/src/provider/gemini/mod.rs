mod history;
mod stream;

use serde_json::{Value, json};

use super::arguments;
use super::dialect::{Dialect, Strictness, at_most};
use super::error::one_line;
use super::json::{member, set, set_some, take, take_list, text};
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
        let declarations = Dialect::Gemini.render(Strictness::Off, tools, |tool| {
            let description = tool.description_with_examples();
            let mut declaration = json!({"name": tool.name(), "description": description});
            set(&mut declaration, "parametersJsonSchema", tool.schema);
            declaration
        })?;
        Ok(match tools {
            [] => declarations,
            _ => json!([{"functionDeclarations": declarations}]),
        })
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
        let system = prompt
            .system()
            .map(|text| json!({"parts": [{"text": text}]}));
        set_some(&mut body, "systemInstruction", system);
        let mut config = Value::Null;
        set_some(&mut config, "maxOutputTokens", prompt.max_tokens());
        set_some(&mut config, "stopSequences", prompt.stop_at.map(|at| [at]));
        set_some(
            &mut body,
            "generationConfig",
            config.is_object().then_some(config),
        );
        Ok(body)
    }

    fn read(&self, reply: &[u8]) -> Result<Turn, ReplyError> {
        let mut reply = reader::reply(reply, ARGUMENTS)?;
        match candidate(&mut reply)? {
            Some((parts, candidate)) => {
                let reason = Reason::given(text(&candidate, "finishReason"));
                let usage = USAGE.read(&reply["usageMetadata"]);
                Ok(turn(parts, reason, &candidate).with_usage(usage))
            }
            None => Err(ReplyError::lacking("a candidate", &reply)),
        }
    }

    fn stream(&self) -> Stream {
        Stream::server_sent(stream::Parts::default()).hiding_reasoning()
    }

    fn write(&self, answers: &[Answer]) -> Vec<Value> {
        match answers.iter().map(response_part).collect::<Vec<_>>() {
            parts if parts.is_empty() => Vec::new(),
            parts => vec![json!({"role": "user", "parts": parts})],
        }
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
    let envelope = reader::object(answer.json()).filter(|envelope| survives(envelope, 0));
    let envelope = envelope.unwrap_or_else(|| answer.json().into());
    let mut response = json!({"name": answer.name(), "response": {key: envelope}});
    set_some(&mut response, "id", answer.id());
    if !answer.media().is_empty() {
        let part = |m| json!({"inlineData": {"mimeType": media_type(m), "data": base64(m)}});
        let parts: Value = answer.media().iter().map(part).collect();
        set(&mut response, "parts", parts);
    }
    json!({"functionResponse": response})
}

/// Whether Gemini would take `value` as it is. It reads `$ref` as a pointer to an attachment, and
/// holds the rest as a protobuf `Struct`: numbers are doubles, and a level costs three of 100.
fn survives(value: &Value, depth: usize) -> bool {
    let inside = |value| depth < 24 && survives(value, depth + 1);
    match value {
        Value::Object(members) => !members.contains_key("$ref") && members.values().all(inside),
        Value::Array(items) => items.iter().all(inside),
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
    let mut candidates = take_list(reply, "candidates")?.into_iter();
    let Some(mut first) = candidates.find(|one| one["index"].as_u64().unwrap_or(0) == 0) else {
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
        let kept = call
            .get("args")
            .map(|_| arguments::kept_object(arguments, &budget));
        match text(call, "id") {
            "" => turn.call_without_id(name, arguments),
            id => {
                let id = turn.call(id, name, arguments);
                set(call, "id", id);
            }
        }
        set_some(call, "args", kept);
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

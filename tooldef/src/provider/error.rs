use std::error::Error;
use std::fmt;
use std::time::Duration;

use serde_json::Value;

use super::json::{items, text};
use super::{Stop, Turn};

/// Where providers and gateways put an error's words, and its code.
const MESSAGE_KEYS: [&str; 3] = ["message", "Message", "detail"];
const CODE_KEYS: [&str; 3] = ["code", "status", "type"];

/// The codes with which providers report a fault that may pass, in lower case.
const TRANSIENT_CODES: [&str; 16] = [
    // Anthropic
    "api_error",
    "overloaded_error",
    "rate_limit_error",
    "timeout_error",
    // OpenAI
    "rate_limit_exceeded",
    "server_error",
    "server_is_overloaded",
    "service_unavailable_error",
    // Gemini
    "deadline_exceeded",
    "internal",
    "resource_exhausted",
    "unavailable",
    // Bedrock
    "internalserverexception",
    "modelstreamerrorexception",
    "serviceunavailableexception",
    "throttlingexception",
];

/// Whether the providers' own clients try a request again after this HTTP status.
pub(crate) fn is_transient_status(status: u64) -> bool {
    matches!(status, 408 | 409 | 429 | 500..600)
}

/// A tool that a provider would refuse. It is found before any request is sent.
///
/// | Where | Refused |
/// |---|---|
/// | Strict mode, but for Gemini's | A map, a tuple, a value of any type, a union of objects at the root |
/// | Anthropic and Bedrock, strict | Recursion |
/// | Anthropic and Claude on Bedrock, strict | Over 20 tools, 24 optional parameters or 16 unions in one request. What lies behind a `$ref` is not counted |
/// | OpenAI, strict | Over 5,000 properties, 10 levels, 1,000 enum values or 120,000 characters of names and values in one tool |
/// | Anthropic and Claude on Bedrock | A parameter name outside `[A-Za-z0-9_.-]{1,64}` |
/// | Chat Completions, Gemini | Over 128 tools, even on a compatible server that may take more, and over 512 |
/// | Any rewrite | Over 64 levels, or over 4 MiB once references are inlined |
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SchemaError {
    tool: String,
    path: String,
    reason: String,
}

impl SchemaError {
    /// `path` is a JSON Pointer into the tool's input schema, and `reason` a clause.
    pub fn new(
        tool: impl Into<String>,
        path: impl Into<String>,
        reason: impl Into<String>,
    ) -> Self {
        Self {
            tool: tool.into(),
            path: path.into(),
            reason: reason.into(),
        }
    }

    /// The tool's name.
    pub fn tool(&self) -> &str {
        &self.tool
    }

    /// A JSON Pointer into the tool's input schema. It is empty for the schema as a whole.
    pub fn path(&self) -> &str {
        &self.path
    }
}

impl fmt::Display for SchemaError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { tool, path, reason } = self;
        match path.as_str() {
            "" => write!(f, "tool `{tool}`: {reason}"),
            _ => write!(f, "tool `{tool}`, at {path}: {reason}"),
        }
    }
}

impl Error for SchemaError {}

/// Why a reply holds no turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ReplyErrorKind {
    /// The provider reported an error.
    Provider,
    /// The reply is not JSON, or not UTF-8.
    NotJson,
    /// The reply is JSON, but not in this provider's format.
    Unexpected,
    /// The reply is past the size limit.
    TooLarge,
}

/// A reply that holds no turn.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReplyError {
    kind: ReplyErrorKind,
    message: String,
    is_transient: bool,
    retry_after: Option<Duration>,
    /// Set where the error is about what the model wrote, and not about the request.
    stop: Option<Stop>,
}

impl ReplyError {
    /// An error that displays as `message`.
    pub fn new(kind: ReplyErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            is_transient: false,
            retry_after: None,
            stop: None,
        }
    }

    /// What went wrong.
    pub fn kind(&self) -> ReplyErrorKind {
        self.kind
    }

    /// Whether the provider reported a fault that may pass, such as an overload. Within a stream
    /// there is no HTTP status to tell by.
    pub fn is_transient(&self) -> bool {
        self.is_transient
    }

    /// How long the body says to wait before another try. Gemini says it there, not in a header.
    pub fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }

    pub(super) fn with_stop(mut self, stop: Stop) -> Self {
        self.stop = Some(stop);
        self
    }

    /// The turn that this error stands for, if it is about what the model wrote.
    pub(crate) fn into_turn(self) -> Result<Turn, Self> {
        let Some(stop) = self.stop else {
            return Err(self);
        };
        let mut turn = Turn::builder().finish(stop, None);
        turn.stop_detail = Some(self.message);
        Ok(turn)
    }

    pub(crate) fn too_large(limit: usize) -> Self {
        let message = format!("the reply is over the limit of {limit} bytes");
        Self::new(ReplyErrorKind::TooLarge, message)
    }

    pub(super) fn not_json(body: &[u8], cause: impl fmt::Display) -> Self {
        let message = format!("the reply is not JSON ({cause}): {}", first_words(body));
        Self::new(ReplyErrorKind::NotJson, message)
    }

    /// `error` is the provider's own account: a string, or an object with a message and a code.
    pub(super) fn reported(error: &Value) -> Self {
        let mut said = match error.as_str().or(first_text(error, MESSAGE_KEYS)) {
            Some(message) => message.to_owned(),
            None => error.to_string(),
        };
        // OpenRouter's own message is only "Provider returned error".
        if let Some(cause) = error["metadata"]["raw"].as_str() {
            said = format!("{said}: {cause}");
        }
        let said = one_line(&said, 1000);
        let message = match first_text(error, CODE_KEYS).filter(|&code| code != "error") {
            Some(code) => format!("the provider reported {}: {said}", one_line(code, 100)),
            None => format!("the provider reported an error: {said}"),
        };
        // This is how Groq, Ollama and Bedrock report a call that they could not read.
        let is_malformed = error["code"] == "tool_use_failed"
            || said.starts_with("error parsing tool call")
            || said.contains("invalid sequence as part of ToolUse");
        Self {
            is_transient: CODE_KEYS.iter().any(|key| is_transient_code(&error[key])),
            retry_after: items(&error["details"]).find_map(retry_delay),
            stop: is_malformed.then_some(Stop::Malformed),
            ..Self::new(ReplyErrorKind::Provider, message)
        }
    }

    /// For a reply that lacks `wanted`. Gateways and Bedrock send an error as a bare message.
    pub(super) fn lacking(wanted: &str, reply: &Value) -> Self {
        if first_text(reply, MESSAGE_KEYS).is_some() {
            return Self::reported(reply);
        }
        let words = first_words(reply.to_string().as_bytes());
        Self::unexpected(format_args!("it lacks {wanted}: {words}"))
    }

    pub(super) fn unexpected(cause: impl fmt::Display) -> Self {
        let message = format!("the reply is not in this provider's format; {cause}");
        Self::new(ReplyErrorKind::Unexpected, message)
    }
}

impl fmt::Display for ReplyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl Error for ReplyError {}

fn first_text<'a>(error: &'a Value, keys: [&str; 3]) -> Option<&'a str> {
    keys.into_iter().find_map(|key| error[key].as_str())
}

fn is_transient_code(code: &Value) -> bool {
    match code {
        Value::String(code) => TRANSIENT_CODES.contains(&code.to_ascii_lowercase().as_str()),
        code => code.as_u64().is_some_and(is_transient_status),
    }
}

/// Gemini writes it as `"retryDelay": "1.5s"`.
fn retry_delay(detail: &Value) -> Option<Duration> {
    let seconds = text(detail, "retryDelay").strip_suffix('s')?.parse().ok()?;
    Duration::try_from_secs_f64(seconds).ok()
}

/// The beginning of a body, fit for a log.
pub(crate) fn first_words(body: &[u8]) -> String {
    let head = body.get(..4096).unwrap_or(body);
    match one_line(&String::from_utf8_lossy(head), 200) {
        words if words.is_empty() => "(an empty body)".to_owned(),
        words => words,
    }
}

/// The whole words of `text` that fit in `bytes`. A server may echo the API key, and the client
/// hides only a whole key, so a word is not cut in the middle.
pub(super) fn one_line(text: &str, bytes: usize) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    let mut line = String::new();
    for word in words.filter(|word| !word.is_empty()) {
        if !line.is_empty() {
            line.push(' ');
        }
        let room = bytes.saturating_sub(line.len());
        if word.len() > room {
            let start = &word[..word.floor_char_boundary(room)];
            line.push_str(start.trim_end_matches(could_be_in_key));
            line.push('…');
            break;
        }
        line.push_str(word);
    }
    line
}

fn could_be_in_key(character: char) -> bool {
    character.is_ascii_alphanumeric() || "-_.+/=".contains(character)
}

mod history;
mod stream;

use serde_json::{Value, json};
use tooldef_runtime::__private::compiled_schema;

use super::arguments;
use super::dialect::{Dialect, Strictness, check_claude_keys};
use super::history::{PLACEHOLDER_TOOL, has_tool_blocks, is_thinking, remove_blocks};
use super::json::{items, items_mut, set, set_some, take_list, text};
use super::media::{MediaLimits, base64, is_pdf, media_type};
use super::reader::{self, ArgumentsAt, Budget};
use super::stop::Reason;
use super::switches::{strict_switches, switches};
use super::usage::UsageAt;
use super::{
    Answer, Prompt, Provider, ReplyError, SchemaError, Stop, Stream, ToolChoice, Turn, Usage,
};
use crate::{Limits, Media, ToolDefinition};

const ARGUMENTS: ArgumentsAt = ArgumentsAt::Object(&[
    &["content", "input"],
    &["content_block", "input"],
    &["message", "content", "input"],
]);

const USAGE: UsageAt = UsageAt {
    input: &[
        "/input_tokens",
        "/cache_read_input_tokens",
        "/cache_creation_input_tokens",
    ],
    output: &["/output_tokens"],
    cached: &["/cache_read_input_tokens"],
    reasoning: &["/output_tokens_details/thinking_tokens"],
};

const MEDIA_LIMITS: MediaLimits = MediaLimits {
    // The limit is 5 MiB of base64.
    picture_bytes: (5 << 20) / 4 * 3,
    pixels: 8000,
    pdf_bytes: 20_000_000,
};

/// Anthropic's Messages API.
///
/// One request may have 20 strict tools, with 24 optional parameters and 16 unions among them.
///
/// A turn that ran code on the server keeps its container's id as the member `container` of its
/// message. [`request`](Provider::request) moves that to the body, where the API wants it.
///
/// Newer models bind their thinking to the tools and instructions of the time, and refuse it once
/// those change. The ready client recovers by itself. With your own, send `"thinking": {"type":
/// "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}` and the header
/// `anthropic-beta: thinking-binding-controls-2026-08-01`.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Anthropic {
    strictness: Strictness,
    is_text_only: bool,
    is_cached: bool,
}

switches!(Anthropic {
    /// Has the provider cache the tools and the history, so that later rounds cost less.
    cached => is_cached,
});
strict_switches!(Anthropic);

impl Provider for Anthropic {
    fn name(&self) -> String {
        "anthropic".to_owned()
    }

    fn tools(&self, tools: &[ToolDefinition]) -> Result<Value, SchemaError> {
        tools.iter().try_for_each(check_claude_keys)?;
        Dialect::AnthropicStrict.render(self.strictness, tools, |tool| {
            let mut written = json!({"name": tool.name(), "description": tool.description});
            set_some(&mut written, "strict", tool.is_strict.then_some(true));
            let examples = literal_examples(tool.definition);
            if !examples.is_empty() {
                set(&mut written, "input_examples", examples);
            }
            set(&mut written, "input_schema", tool.schema);
            written
        })
    }

    fn request(&self, prompt: Prompt<'_>) -> Result<Value, SchemaError> {
        let mut body = prompt.body(self)?;
        let messages = history::sendable(prompt.messages(), prompt.model());
        if prompt.tools().is_empty() && has_tool_blocks(&messages) {
            let (name, description) = PLACEHOLDER_TOOL;
            let schema = json!({"type": "object", "properties": {}});
            let tool = json!({"name": name, "description": description, "input_schema": schema});
            set(&mut body, "tools", [tool]);
        }
        set(&mut body, "messages", messages);
        let choice = match prompt.stated_choice()? {
            ToolChoice::Auto => None,
            ToolChoice::None => Some(json!({"type": "none"})),
            ToolChoice::Required => Some(json!({"type": "any"})),
            ToolChoice::Tool(name) => Some(json!({"type": "tool", "name": name})),
        };
        set_some(&mut body, "tool_choice", choice);
        set(&mut body, "max_tokens", prompt.max_tokens_for_claude());
        let container = history::open_container(prompt.messages());
        set_some(&mut body, "container", container);
        set_some(&mut body, "system", prompt.system());
        set_some(&mut body, "stop_sequences", prompt.stop_at);
        if self.is_cached {
            // Every conversation shares the cached tools. The mark on the body caches this history.
            let mark = json!({"type": "ephemeral"});
            if let Some(last) = items_mut(&mut body, "tools").next_back() {
                set(last, "cache_control", mark.clone());
            }
            set(&mut body, "cache_control", mark);
        }
        Ok(body)
    }

    fn read(&self, reply: &[u8]) -> Result<Turn, ReplyError> {
        let mut reply = reader::reply(reply, ARGUMENTS)?;
        if reply.get("content").is_none() && reply["type"] != "message" {
            return Err(ReplyError::lacking("`content`", &reply));
        }
        let reason = Reason::given(text(&reply, "stop_reason"));
        let blocks = take_list(&mut reply, "content")?;
        let turn = turn(blocks, reason, text(&reply["container"], "id"));
        Ok(turn.with_usage(usage(&reply["usage"])))
    }

    fn stream(&self) -> Stream {
        Stream::server_sent(stream::Blocks::default()).hiding_reasoning()
    }

    fn write(&self, answers: &[Answer]) -> Vec<Value> {
        if answers.is_empty() {
            return Vec::new();
        }
        let blocks: Vec<_> = answers.iter().map(result_block).collect();
        vec![json!({"role": "user", "content": blocks})]
    }

    fn accepts(&self, media: &Media) -> bool {
        !self.is_text_only && MEDIA_LIMITS.allow(media)
    }
}

/// The examples as the dispatcher reads them. Anthropic refuses a request with an example that
/// breaks the schema, even by a `null` that the dispatcher takes for an omitted key.
fn literal_examples(tool: &ToolDefinition) -> Vec<Value> {
    let schema = compiled_schema(tool);
    let limits = Limits::default();
    let mut examples = Vec::new();
    for example in tool.examples() {
        if let Ok(mut document) = schema.parse_value(example.clone(), &limits)
            && schema.validate(&mut document, &limits).is_ok()
            && let Value::Object(mut read) = document.to_value()
        {
            // Reading has added the parameters' defaults.
            read.retain(|key, _| example.get(key).is_some());
            examples.push(read.into());
        }
    }
    examples
}

/// The reply's own counts leave out the compactions that led to it.
fn usage(counts: &Value) -> Option<Usage> {
    let mut total = USAGE.read(counts)?;
    for iteration in items(&counts["iterations"]) {
        if iteration["type"] == "compaction" {
            total += USAGE.read(iteration).unwrap_or_default();
        }
    }
    Some(total)
}

fn result_block(answer: &Answer) -> Value {
    json!({
        "type": "tool_result",
        "tool_use_id": answer.id(),
        "content": answer.content("text", media_block),
        "is_error": answer.is_error(),
    })
}

fn media_block(media: &Media) -> Value {
    json!({
        "type": if is_pdf(media) { "document" } else { "image" },
        "source": {"type": "base64", "media_type": media_type(media), "data": base64(media)},
    })
}

fn turn(mut blocks: Vec<Value>, reason: Reason, container: &str) -> Turn {
    let mut turn = Turn::builder();
    let budget = Budget::for_arguments();
    let stop = reason.stop();
    remove_withdrawn(&mut blocks, stop);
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
            let input = arguments::kept_object(text(block, "input"), &budget);
            set(block, "input", input);
        }
    }
    let is_unfinished = stop != Stop::Complete;
    history::mend_turn(&mut blocks, is_unfinished);
    if is_unfinished {
        history::remove_trailing_thinking(&mut blocks);
    }
    if !blocks.is_empty() {
        let mut message = json!({"role": "assistant"});
        set(&mut message, "content", blocks);
        if !container.is_empty() {
            set(&mut message, "container", container);
        }
        turn.message(message);
    }
    turn.end(reason)
}

/// Removes the blocks that must be neither run nor sent back.
///
/// When a model refuses halfway and the server falls back to another, the reply holds the calls of
/// both. The second model often makes the same call again, which would then run twice.
fn remove_withdrawn(blocks: &mut Vec<Value>, stop: Stop) {
    let answered = history::answered_ids(blocks.iter());
    let mut fallbacks_ahead = blocks
        .iter()
        .filter(|block| block["type"] == "fallback")
        .count();
    let server_goes_on = matches!(stop, Stop::Complete | Stop::Paused);
    remove_blocks(blocks, is_thinking, |block| {
        fallbacks_ahead -= usize::from(block["type"] == "fallback");
        let is_superseded = fallbacks_ahead > 0;
        match text(block, "type") {
            _ if block["incomplete"] == true => true,
            "tool_use" | "thinking" | "redacted_thinking" | "connector_text" => is_superseded,
            _ if history::is_server_call(block) => {
                (is_superseded || !server_goes_on) && !answered.contains(text(block, "id"))
            }
            _ => false,
        }
    });
}

mod history;
mod stream;

use serde_json::{Value, json};

use super::arguments;
use super::dialect::{Dialect, Strictness, check_claude_keys};
use super::history::{PLACEHOLDER_TOOL, has_tool_blocks, is_claude};
use super::json::{items, member, set, set_some, take, take_list, text};
use super::media::{MediaLimits, base64, image_format};
use super::reader::{self, ArgumentsAt, Budget};
use super::stop::Reason;
use super::switches::{strict_switches, switches};
use super::usage::UsageAt;
use super::{Answer, Prompt, Provider, ReplyError, SchemaError, Stop, Stream, ToolChoice, Turn};
use crate::{Media, ToolDefinition};

const ARGUMENTS: ArgumentsAt =
    ArgumentsAt::Object(&[&["output", "message", "content", "toolUse", "input"]]);

const USAGE: UsageAt = UsageAt {
    input: &[
        "/inputTokens",
        "/cacheReadInputTokens",
        "/cacheWriteInputTokens",
    ],
    output: &["/outputTokens"],
    cached: &["/cacheReadInputTokens"],
    reasoning: &[],
};

const MEDIA_LIMITS: MediaLimits = MediaLimits {
    picture_bytes: 3_750_000,
    pixels: 8000,
    pdf_bytes: 4_500_000,
};

/// Amazon Bedrock's Converse API, as the JSON of its HTTP interface.
///
/// A stream takes decoded events, each under the name of its type, such as
/// `{"messageStop": {"stopReason": "end_turn"}}`: one for each [`Stream::push_event`], or one a line.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Bedrock {
    strictness: Strictness,
    is_cached: bool,
    is_text_only: bool,
    omits_status: bool,
}

switches!(Bedrock {
    /// Has the provider cache the tools and the history, so that later rounds cost less. Only
    /// some models take this, among them Claude and Nova.
    cached => is_cached,
    /// Leaves out each result's `status`, which is documented only for Nova and Claude.
    without_status => omits_status,
});
strict_switches!(Bedrock);

impl Bedrock {
    fn specs(&self, dialect: Dialect, tools: &[ToolDefinition]) -> Result<Value, SchemaError> {
        dialect.render(self.strictness, tools, |tool| {
            let description = tool.description_with_examples();
            let mut spec = json!({"name": tool.name(), "inputSchema": {"json": tool.schema}});
            if !description.is_empty() {
                set(&mut spec, "description", description);
            }
            set_some(&mut spec, "strict", tool.is_strict.then_some(true));
            json!({"toolSpec": spec})
        })
    }

    /// Only Claude can be forbidden to call, so other models are shown no tool then. The API wants
    /// some tool declared as long as the history has a call.
    fn tool_config(&self, prompt: Prompt<'_>) -> Result<Option<Value>, SchemaError> {
        let is_claude = prompt.model().is_some_and(is_claude);
        let is_hidden = prompt.allowed_tools()?.is_empty() && !is_claude;
        if prompt.tools().is_empty() || is_hidden {
            let (name, description) = PLACEHOLDER_TOOL;
            let schema = json!({"json": {"type": "object", "properties": {}}});
            let spec = json!({"name": name, "description": description, "inputSchema": schema});
            let is_needed = has_tool_blocks(prompt.messages());
            return Ok(is_needed.then(|| json!({"tools": [{"toolSpec": spec}]})));
        }
        let tools = if is_claude {
            prompt.tools().iter().try_for_each(check_claude_keys)?;
            self.specs(Dialect::AnthropicStrict, prompt.tools())?
        } else {
            self.tools(prompt.tools())?
        };
        let mut config = json!({"tools": tools});
        let choice = match prompt.tool_choice() {
            ToolChoice::Auto | ToolChoice::None => None,
            ToolChoice::Required => Some(json!({"any": {}})),
            ToolChoice::Tool(name) => Some(json!({"tool": {"name": name}})),
        };
        set_some(&mut config, "toolChoice", choice);
        Ok(Some(config))
    }

    fn result_block(&self, answer: &Answer) -> Value {
        let mut content = vec![json!({"text": answer.json()})];
        for (number, media) in answer.media().iter().enumerate() {
            let source = json!({"bytes": base64(media)});
            content.push(match image_format(media) {
                Some(format) => json!({"image": {"format": format, "source": source}}),
                None => {
                    let name = document_name(answer, number);
                    json!({"document": {"format": "pdf", "name": name, "source": source}})
                }
            });
        }
        let mut result = json!({"toolUseId": answer.id(), "content": content});
        if !self.omits_status {
            let status = if answer.is_error() {
                "error"
            } else {
                "success"
            };
            set(&mut result, "status", status);
        }
        json!({"toolResult": result})
    }
}

impl Provider for Bedrock {
    fn name(&self) -> String {
        "bedrock".to_owned()
    }

    fn tools(&self, tools: &[ToolDefinition]) -> Result<Value, SchemaError> {
        self.specs(Dialect::BedrockStrict, tools)
    }

    fn request(&self, prompt: Prompt<'_>) -> Result<Value, SchemaError> {
        let is_claude = prompt.model().is_some_and(is_claude);
        let mut messages = history::sendable(prompt.messages(), is_claude);
        let mut system = prompt.system().map(|text| json!([{"text": text}]));
        if self.is_cached {
            // A mark caches everything before it. The tools come first, so they need none.
            let last = messages.last_mut().map(|last| member(last, "content"));
            for blocks in system.iter_mut().chain(last) {
                add_cache_point(blocks);
            }
        }
        let mut body = json!({"messages": messages});
        set_some(&mut body, "toolConfig", self.tool_config(prompt)?);
        set_some(&mut body, "system", system);
        // `stop_at` is not sent: some models refuse stop sequences.
        let mut max_tokens = prompt.max_tokens();
        if is_claude {
            // Unless it is given a limit, Bedrock stops Claude at 4,096 tokens.
            max_tokens = Some(prompt.max_tokens_for_claude());
            if *prompt.stated_choice()? == ToolChoice::None {
                let fields = json!({"tool_choice": {"type": "none"}});
                set(&mut body, "additionalModelRequestFields", fields);
            }
        }
        if let Some(tokens) = max_tokens {
            set(member(&mut body, "inferenceConfig"), "maxTokens", tokens);
        }
        Ok(body)
    }

    fn read(&self, reply: &[u8]) -> Result<Turn, ReplyError> {
        let mut reply = reader::reply(reply, ARGUMENTS)?;
        if !reply["output"]["message"].is_object() {
            return ReplyError::lacking("`output.message`", &reply).into_turn();
        }
        let mut message = take(member(&mut reply, "output"), "message");
        let reason = Reason::given(text(&reply, "stopReason"));
        let turn = turn(take_list(&mut message, "content")?, reason);
        Ok(turn.with_usage(USAGE.read(&reply["usage"])))
    }

    fn stream(&self) -> Stream {
        Stream::lines(stream::Events::default()).hiding_reasoning()
    }

    fn write(&self, answers: &[Answer]) -> Vec<Value> {
        if answers.is_empty() {
            return Vec::new();
        }
        let content: Vec<_> = answers.iter().map(|one| self.result_block(one)).collect();
        vec![json!({"role": "user", "content": content})]
    }

    fn accepts(&self, media: &Media) -> bool {
        !self.is_text_only && MEDIA_LIMITS.allow(media)
    }

    fn user(&self, text: &str) -> Value {
        json!({"role": "user", "content": [{"text": text}]})
    }

    fn assistant(&self, text: &str) -> Value {
        json!({"role": "assistant", "content": [{"text": text}]})
    }
}

/// Bedrock refuses a mark that comes first, or straight after a video or a document other than a PDF.
fn add_cache_point(blocks: &mut Value) {
    let Value::Array(blocks) = blocks else {
        return;
    };
    let place = blocks.iter().rposition(|block| {
        let document = &block["document"];
        block["video"].is_null() && (document.is_null() || document["format"] == "pdf")
    });
    if let Some(place) = place {
        blocks.insert(place + 1, json!({"cachePoint": {"type": "default"}}));
    }
}

/// A name must be unique in the history, and may hold little besides letters and digits.
fn document_name(answer: &Answer, number: usize) -> String {
    let id = answer.id().unwrap_or_default();
    let id = id.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    format!("attachment-{id:.64}-{number}")
}

fn turn(mut blocks: Vec<Value>, reason: Reason) -> Turn {
    let mut turn = Turn::builder();
    let budget = Budget::for_arguments();
    for block in &mut blocks {
        turn.text(text(block, "text"));
        for cited in items(&block["citationsContent"]["content"]) {
            turn.text(text(cited, "text"));
        }
        if block["toolUse"].is_object() {
            let call = member(block, "toolUse");
            let input = text(call, "input");
            let kept = arguments::kept_object(input, &budget);
            // The provider answers the calls of its own tools.
            if call["type"] != "server_tool_use" {
                let id = turn.call(text(call, "toolUseId"), text(call, "name"), input);
                set(call, "toolUseId", id);
            }
            set(call, "input", kept);
        }
    }
    history::mend_turn(&mut blocks, reason.stop() != Stop::Complete);
    if !blocks.is_empty() {
        turn.message(json!({"role": "assistant", "content": blocks}));
    }
    turn.end(reason)
}

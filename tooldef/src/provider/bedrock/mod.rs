mod stream;

use serde_json::{Value, json};

use super::answer::{base64, image_format, is_image_or_pdf};
use super::dialect::Dialect;
use super::json::{self, ArgumentsAt, absorb, member, set, set_some, take, take_list, text};
use super::stop::Reason;
use super::switches::switches;
use super::{Answer, Prompt, Provider, ReplyError, SchemaError, Stream, Turn};
use crate::{Media, ToolDefinition};

const ARGUMENTS: ArgumentsAt =
    ArgumentsAt::Object(&[&["output", "message", "content", "toolUse", "input"]]);

/// Amazon Bedrock's Converse API, as the JSON of its HTTP interface.
///
/// A stream takes decoded events, each under the name of its type, such as
/// `{"messageStop": {"stopReason": "end_turn"}}`: one for each [`Stream::push_event`], or one a line.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Bedrock {
    is_strict: bool,
    is_text_only: bool,
    omits_status: bool,
}

switches!(Bedrock {
    /// Has the provider hold the model to each schema.
    strict => is_strict,
    /// Leaves out each result's `status`, which is documented only for Nova and Claude.
    without_status => omits_status,
});

impl Bedrock {
    fn result_block(&self, answer: &Answer) -> Value {
        let media = answer.media().iter().enumerate().map(|(number, media)| {
            let source = json!({"bytes": base64(media)});
            match image_format(media) {
                Some(format) => json!({"image": {"format": format, "source": source}}),
                None => {
                    let name = document_name(answer, number);
                    json!({"document": {"format": "pdf", "name": name, "source": source}})
                }
            }
        });
        let envelope = json!({"text": answer.json()});
        let content: Value = [envelope].into_iter().chain(media).collect();
        let mut result = json!({"toolUseId": answer.id(), "content": content});
        let status = if answer.is_error() {
            "error"
        } else {
            "success"
        };
        set_some(
            &mut result,
            "status",
            (!self.omits_status).then_some(status),
        );
        json!({"toolResult": result})
    }
}

impl Provider for Bedrock {
    fn tools(&self, tools: &[ToolDefinition]) -> Result<Value, SchemaError> {
        Dialect::bedrock(self.is_strict).render(tools, |name, description, schema| {
            let mut spec = json!({"name": name, "inputSchema": {"json": schema}});
            let description = Some(description).filter(|text| !text.is_empty());
            set_some(&mut spec, "description", description);
            set_some(&mut spec, "strict", self.is_strict.then_some(true));
            json!({"toolSpec": spec})
        })
    }

    fn request(&self, prompt: Prompt<'_>) -> Result<Value, SchemaError> {
        let mut body = json!({"messages": alternating(prompt.messages())});
        if !prompt.tools().is_empty() {
            let tools = self.tools(prompt.tools())?;
            set(member(&mut body, "toolConfig"), "tools", tools);
        }
        let system = prompt.system().map(|text| json!([{"text": text}]));
        set_some(&mut body, "system", system);
        // `stop_at` is not sent: some models refuse stop sequences.
        if let Some(tokens) = prompt.max_tokens() {
            set(member(&mut body, "inferenceConfig"), "maxTokens", tokens);
        }
        Ok(body)
    }

    fn read(&self, reply: &[u8]) -> Result<Turn, ReplyError> {
        let mut reply = json::reply(reply, ARGUMENTS)?;
        if !reply["output"]["message"].is_object() {
            return Err(ReplyError::lacking("`output.message`", &reply));
        }
        let mut message = take(member(&mut reply, "output"), "message");
        let reason = Reason::given(text(&reply, "stopReason"));
        Ok(turn(take_list(&mut message, "content")?, reason))
    }

    fn stream(&self) -> Stream {
        Stream::lines(stream::Events::default())
    }

    fn write(&self, answers: &[Answer]) -> Vec<Value> {
        let content: Vec<_> = answers.iter().map(|one| self.result_block(one)).collect();
        let message = (!content.is_empty()).then(|| json!({"role": "user", "content": content}));
        message.into_iter().collect()
    }

    fn accepts(&self, media: &Media) -> bool {
        !self.is_text_only && is_image_or_pdf(media)
    }

    fn user(&self, text: &str) -> Value {
        json!({"role": "user", "content": [{"text": text}]})
    }

    fn assistant(&self, text: &str) -> Value {
        json!({"role": "assistant", "content": [{"text": text}]})
    }
}

/// A name must be unique in the history, and may hold little besides letters and digits.
fn document_name(answer: &Answer, number: usize) -> String {
    let id = answer.id().unwrap_or_default().chars().take(64);
    let id: String = id
        .map(|c| if c.is_ascii_alphanumeric() { c } else { '-' })
        .collect();
    format!("attachment-{id}-{number}")
}

/// Roles must alternate, and a question may follow results, so neighbours of one role are joined.
fn alternating(history: &[Value]) -> Vec<Value> {
    let mut messages: Vec<Value> = Vec::new();
    for message in history.iter().cloned() {
        match messages.last_mut() {
            Some(last) if last["role"] == message["role"] => absorb(last, message),
            _ => messages.push(message),
        }
    }
    messages
}

fn turn(mut blocks: Vec<Value>, reason: Reason) -> Turn {
    let mut turn = Turn::builder();
    for block in &mut blocks {
        turn.text(text(block, "text"));
        for cited in block["citationsContent"]["content"]
            .as_array()
            .into_iter()
            .flatten()
        {
            turn.text(text(cited, "text"));
        }
        if block["toolUse"].is_object() {
            let call = member(block, "toolUse");
            let input = json::object_or_empty(text(call, "input"));
            // The provider answers the calls of its own tools.
            if call["type"] != "server_tool_use" {
                let id = turn.call(
                    text(call, "toolUseId"),
                    text(call, "name"),
                    text(call, "input"),
                );
                set(call, "toolUseId", id);
            }
            set(call, "input", input);
        }
    }
    // The API refuses a blank text block, and a message without blocks.
    blocks.retain(|block| {
        block["text"]
            .as_str()
            .is_none_or(|text| !text.trim().is_empty())
    });
    if !blocks.is_empty() {
        turn.message(json!({"role": "assistant", "content": blocks}));
    }
    turn.end(reason)
}

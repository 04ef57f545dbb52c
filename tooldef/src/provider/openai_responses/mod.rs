mod closing;
mod history;
mod stream;

use serde_json::{Value, json};

use super::arguments;
use super::dialect::{Dialect, Strictness};
use super::history::Spelling;
use super::json::{items, set, set_some, take_list, text};
use super::media::{MediaLimits, data_url, is_pdf, pdf_name};
use super::reader::{self, ArgumentsAt, Budget};
use super::stop::Reason;
use super::switches::{strict_switches, switches};
use super::usage::UsageAt;
use super::{Answer, Prompt, Provider, ReplyError, SchemaError, Stop, Stream, ToolChoice, Turn};
use crate::{Media, ToolDefinition};

const ARGUMENTS: ArgumentsAt = ArgumentsAt::Text(&[
    &["output", "arguments"],
    &["response", "output", "arguments"],
    &["item", "arguments"],
]);

const USAGE: UsageAt = UsageAt {
    input: &["/input_tokens"],
    output: &["/output_tokens"],
    cached: &["/input_tokens_details/cached_tokens"],
    reasoning: &["/output_tokens_details/reasoning_tokens"],
};

/// OpenAI's Responses API. The history is yours, so requests ask the server not to store it.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct OpenAiResponses {
    strictness: Strictness,
    is_text_only: bool,
}

switches!(OpenAiResponses {});
strict_switches!(OpenAiResponses);

impl Provider for OpenAiResponses {
    fn name(&self) -> String {
        "openai_responses".to_owned()
    }

    fn tools(&self, tools: &[ToolDefinition]) -> Result<Value, SchemaError> {
        // Without `strict`, the server would try strict mode.
        Dialect::OpenAiStrict.render(self.strictness, tools, |tool| {
            json!({
                "type": "function",
                "name": tool.name(),
                "description": tool.description_with_examples(),
                "parameters": tool.schema,
                "strict": tool.is_strict,
            })
        })
    }

    fn request(&self, prompt: Prompt<'_>) -> Result<Value, SchemaError> {
        let mut body = prompt.body(self)?;
        set(&mut body, "input", history::sendable(prompt.messages()));
        let choice = match prompt.stated_choice()? {
            ToolChoice::Auto => None,
            ToolChoice::None => Some(json!("none")),
            ToolChoice::Required => Some(json!("required")),
            ToolChoice::Tool(name) => Some(json!({"type": "function", "name": name})),
        };
        set_some(&mut body, "tool_choice", choice);
        // Nothing is stored, so reasoning can go back only as its content. GPT-4 has none.
        if !prompt.model().unwrap_or_default().starts_with("gpt-4") {
            set(&mut body, "include", ["reasoning.encrypted_content"]);
        }
        set(&mut body, "store", false);
        set_some(&mut body, "instructions", prompt.system());
        set_some(&mut body, "max_output_tokens", prompt.max_tokens());
        Ok(body)
    }

    fn read(&self, reply: &[u8]) -> Result<Turn, ReplyError> {
        let mut reply = reader::reply(reply, ARGUMENTS)?;
        if reply.get("output").is_none() && reply["object"] != "response" {
            return Err(ReplyError::lacking("`output`", &reply));
        }
        let reason = reason(&reply, text(&reply, "status"))?;
        let turn = turn(take_list(&mut reply, "output")?, reason);
        Ok(turn.with_usage(USAGE.read(&reply["usage"])))
    }

    fn stream(&self) -> Stream {
        Stream::server_sent(stream::Items::default()).hiding_reasoning()
    }

    fn write(&self, answers: &[Answer]) -> Vec<Value> {
        answers.iter().map(output_item).collect()
    }

    fn accepts(&self, media: &Media) -> bool {
        !self.is_text_only && MediaLimits::WIDE.allow(media)
    }
}

fn output_item(answer: &Answer) -> Value {
    let output = answer.content("input_text", media_part);
    json!({"type": "function_call_output", "call_id": answer.id(), "output": output})
}

fn media_part(media: &Media) -> Value {
    let url = data_url(media);
    if is_pdf(media) {
        json!({"type": "input_file", "filename": pdf_name(media), "file_data": url})
    } else {
        json!({"type": "input_image", "image_url": url})
    }
}

fn reason(response: &Value, status: &str) -> Result<Reason, ReplyError> {
    match (status, text(&response["incomplete_details"], "reason")) {
        ("failed", _) if response["error"].is_null() => {
            Err(ReplyError::reported(&"the response failed".into()))
        }
        ("failed", _) => Err(ReplyError::reported(&response["error"])),
        (_, detail) if Stop::of(detail) != Stop::Complete => Ok(Reason::given(detail)),
        _ => Ok(Reason::given(status)),
    }
}

/// Whether `item` calls a tool that the host added beside the dispatcher's, and that only the host
/// can answer.
fn is_hosts_call(item: &Value) -> bool {
    match text(item, "type") {
        "apply_patch_call"
        | "computer_call"
        | "custom_tool_call"
        | "local_shell_call"
        | "mcp_approval_request" => true,
        "shell_call" => item["environment"].is_null() || item["environment"]["type"] == "local",
        "tool_search_call" => item["execution"] == "client",
        _ => false,
    }
}

fn turn(mut output: Vec<Value>, mut reason: Reason) -> Turn {
    let mut turn = Turn::builder();
    let budget = Budget::for_arguments();
    let mut is_refusal = false;
    // Reasoning that leads to nothing is refused when it is sent back.
    while output.pop_if(|item| item["type"] == "reasoning").is_some() {}
    let has_final_answer = output.iter().any(|item| item["phase"] == "final_answer");
    let has_hosts_call = output.iter().any(is_hosts_call);
    for mut item in output {
        if item["type"] == "function_call" {
            if reason.stop() == Stop::Complete && Stop::of(text(&item, "status")) != Stop::Complete
            {
                reason.note("incomplete");
            }
            let arguments = text(&item, "arguments");
            let id = turn.call(text(&item, "call_id"), text(&item, "name"), arguments);
            let arguments = arguments::kept_text(arguments);
            set(&mut item, "arguments", arguments);
            set(&mut item, "call_id", id);
            Spelling::PLAIN.mend(&mut item, "name");
        } else if item["type"] == "message" {
            let mut words = text(&item, "content").to_owned();
            for part in items(&item["content"]) {
                is_refusal |= part["type"] == "refusal";
                words.extend([text(part, "text"), text(part, "refusal")]);
            }
            // Remarks on the way, such as "I'll check.", are no part of the answer.
            if !(has_final_answer && item["phase"] == "commentary") {
                turn.text(&words);
            }
            if item["content"].is_null() {
                set(&mut item, "content", json!([]));
            }
        } else if item["type"] == "tool_search_call" && item["arguments"].is_string() {
            // The one item whose `arguments` are an object.
            let arguments = arguments::kept_object(text(&item, "arguments"), &budget);
            set(&mut item, "arguments", arguments);
        }
        turn.message(item);
    }
    turn.end_openai(reason, is_refusal, has_hosts_call)
}

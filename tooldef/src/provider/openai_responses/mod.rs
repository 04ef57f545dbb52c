mod stream;

use serde_json::{Value, json};

use super::answer::{data_url, is_image_or_pdf, is_pdf, pdf_name};
use super::dialect::Dialect;
use super::json::{self, ArgumentsAt, set, set_some, take_list, text};
use super::stop::Reason;
use super::switches::switches;
use super::{Answer, Prompt, Provider, ReplyError, SchemaError, Stop, Stream, Turn};
use crate::{Media, ToolDefinition};

const ARGUMENTS: ArgumentsAt = ArgumentsAt::Text(&[
    &["output", "arguments"],
    &["response", "output", "arguments"],
    &["item", "arguments"],
]);

/// OpenAI's Responses API. The history is yours, so requests ask the server not to store it.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct OpenAiResponses {
    is_strict: bool,
    is_text_only: bool,
}

switches!(OpenAiResponses {
    /// Has the provider hold the model to each schema.
    strict => is_strict,
});

impl Provider for OpenAiResponses {
    fn tools(&self, tools: &[ToolDefinition]) -> Result<Value, SchemaError> {
        // Without `strict`, the server would try strict mode.
        Dialect::openai(self.is_strict).render(tools, |name, description, schema| {
            json!({
                "type": "function",
                "name": name,
                "description": description,
                "parameters": schema,
                "strict": self.is_strict,
            })
        })
    }

    fn request(&self, prompt: Prompt<'_>) -> Result<Value, SchemaError> {
        let mut body = prompt.body(self)?;
        set(&mut body, "input", prompt.messages());
        set(&mut body, "store", false);
        set_some(&mut body, "instructions", prompt.system());
        set_some(&mut body, "max_output_tokens", prompt.max_tokens());
        Ok(body)
    }

    fn read(&self, reply: &[u8]) -> Result<Turn, ReplyError> {
        let mut reply = json::reply(reply, ARGUMENTS)?;
        if reply.get("output").is_none() && reply["object"] != "response" {
            return Err(ReplyError::lacking("`output`", &reply));
        }
        let reason = reason(&reply, text(&reply, "status"))?;
        turn(take_list(&mut reply, "output")?, reason)
    }

    fn stream(&self) -> Stream {
        Stream::server_sent(stream::Items::default())
    }

    fn write(&self, answers: &[Answer]) -> Vec<Value> {
        let item = |answer: &Answer| {
            let mut output = Value::from(answer.json());
            if !answer.media().is_empty() {
                let envelope = json!({"type": "input_text", "text": output});
                let media = answer.media().iter().map(media_part);
                output = [envelope].into_iter().chain(media).collect();
            }
            json!({"type": "function_call_output", "call_id": answer.id(), "output": output})
        };
        answers.iter().map(item).collect()
    }

    fn accepts(&self, media: &Media) -> bool {
        !self.is_text_only && is_image_or_pdf(media)
    }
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

fn turn(mut items: Vec<Value>, mut reason: Reason) -> Result<Turn, ReplyError> {
    let mut turn = Turn::builder();
    let mut is_refusal = false;
    // Reasoning that leads to nothing is refused when it is sent back.
    while items.pop_if(|item| item["type"] == "reasoning").is_some() {}
    for mut item in items {
        if item["type"] == "function_call" {
            if reason.stop() == Stop::Complete && Stop::of(text(&item, "status")) != Stop::Complete
            {
                reason.note("incomplete");
            }
            let arguments = text(&item, "arguments");
            let id = turn.call(text(&item, "call_id"), text(&item, "name"), arguments);
            let arguments = json::text_or_empty(arguments);
            set(&mut item, "arguments", arguments);
            set(&mut item, "call_id", id);
        } else if item["type"] == "message" {
            turn.text(text(&item, "content"));
            for part in item["content"].as_array().into_iter().flatten() {
                is_refusal |= part["type"] == "refusal";
                turn.text(text(part, "text"));
                turn.text(text(part, "refusal"));
            }
            if item["content"].is_null() {
                set(&mut item, "content", json!([]));
            }
        } else if item["type"] == "tool_search_call" && item["arguments"].is_string() {
            // The one item whose `arguments` are an object.
            let arguments = json::object_or_empty(text(&item, "arguments"));
            set(&mut item, "arguments", arguments);
        }
        turn.message(item);
    }
    Ok(if is_refusal {
        turn.end_refused(reason)
    } else {
        turn.end(reason)
    })
}

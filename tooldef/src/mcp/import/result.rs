//! Turns the result of `tools/call` into a value, media, and what the model reads.
//!
//! A server may say the same thing in its text and its `structuredContent`, or different things.
//! The model gets each thing once, and never the base64 of an attachment.

use std::collections::HashSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents, ServerResult};
use serde::Deserialize;
use serde_json::{Value, json};
use tooldef_runtime::__private::show_model;
use tooldef_schema::exact_value;

use crate::__private::from_rmcp::{WITHHELD, base64_of, is_for_the_model, media};
use crate::{Context, Media, ToolError};

pub(super) fn read(result: ServerResult, context: &Context) -> Result<Value, ToolError> {
    let result = tool_result(result)?;
    let mut attachments = Attachments::default();
    let mut passages = Vec::new();
    let mut withholds = false;
    for block in &result.content {
        let json = json!(block);
        if !is_for_the_model(&json) {
            withholds = true;
        } else if let Some(passage) = Passage::of(block) {
            passages.push(passage);
        } else {
            attachments.add(&json);
        }
    }
    if withholds {
        passages.push(Passage {
            body: WITHHELD,
            ..Passage::default()
        });
    }
    // Serialisers write a field that is not set as null, so null is a value only if the text agrees.
    let agrees = passages.iter().all(|passage| passage.body.trim() == "null");
    let structured = match &result.structured_content {
        Some(Value::Null) if !agrees => None,
        structured => structured.as_ref(),
    };
    if let Some(structured) = structured {
        attachments.add_nested(structured);
    }
    let text = attachments.scrub_text(&new_text(&passages, structured));
    let scrubbed = structured.map(|value| attachments.scrub(value));
    let in_the_text = scrubbed.as_ref().is_some_and(|value| quotes(&text, value));

    if result.is_error == Some(true) {
        // The protocol means this text for the model. The dispatcher limits its length.
        let details = match scrubbed {
            Some(value) if !in_the_text && !value.is_null() => value.to_string(),
            _ => String::new(),
        };
        return Err(ToolError::new(match format!("{text}\n{details}").trim() {
            "" => "its server gave no reason",
            message => message,
        }));
    }
    if attachments.unreadable {
        return Err(ToolError::new(
            "its reply holds an attachment that cannot be read",
        ));
    }
    for media in attachments.media {
        context.attach(media);
    }
    let Some((structured, scrubbed)) = structured.zip(scrubbed) else {
        if withholds {
            show_model(context, text.into());
            let all: Vec<_> = result.content.iter().filter_map(Passage::of).collect();
            return Ok(new_text(&all, None).into());
        }
        if passages.is_empty() {
            return Ok(Value::Null);
        }
        return Ok(text.into());
    };
    if in_the_text {
        show_model(context, text.into());
    } else if !text.trim().is_empty() {
        let both = json!({"content": text, "structured_content": scrubbed});
        show_model(context, both);
    } else if scrubbed != *structured {
        show_model(context, scrubbed);
    }
    Ok(structured.clone())
}

/// The SDK gives up on a whole result for one block of a kind that it does not know.
fn tool_result(result: ServerResult) -> Result<CallToolResult, ToolError> {
    let mut json = match result {
        ServerResult::CallToolResult(result) => return Ok(result),
        ServerResult::EmptyResult(_) | ServerResult::TaskAckResult(_) => {
            return Ok(Default::default());
        }
        ServerResult::CustomResult(custom) => custom.0,
        _ => {
            let reason = "its server answered with another kind of result";
            return Err(ToolError::internal(reason));
        }
    };
    if let Value::Object(fields) = &json
        && fields.keys().all(|key| key == "_meta")
    {
        return Ok(CallToolResult::default());
    }
    let blocks = json.get_mut("content").and_then(Value::as_array_mut);
    for block in blocks.into_iter().flatten() {
        if ContentBlock::deserialize(&*block).is_err() {
            let kind = block["type"].to_string();
            let note = format!("(A block of type {kind:.40} cannot be read.)");
            *block = json!({"type": "text", "text": note});
        }
    }
    serde_json::from_value(json).map_err(ToolError::internal)
}

/// A block that is text for the model.
#[derive(Default)]
struct Passage<'a> {
    /// The name of a link.
    name: Option<&'a str>,
    /// The address of a link or an embedded file.
    uri: Option<&'a str>,
    body: &'a str,
}

impl<'a> Passage<'a> {
    fn of(block: &'a ContentBlock) -> Option<Self> {
        let mut passage = Self::default();
        match block {
            ContentBlock::Text(block) => passage.body = &block.text,
            ContentBlock::ResourceLink(link) => {
                passage.name = Some(&link.name);
                passage.uri = Some(&link.uri);
                passage.body = link.description.as_deref().unwrap_or_default();
            }
            ContentBlock::Resource(embedded) => {
                let ResourceContents::TextResourceContents { uri, text, .. } = &embedded.resource
                else {
                    return None;
                };
                passage.uri = Some(uri);
                passage.body = text;
            }
            _ => return None,
        }
        Some(passage)
    }
}

/// The passages, a line or more for each, without what the structured content already says.
fn new_text(passages: &[Passage<'_>], structured: Option<&Value>) -> String {
    let said = Said::new(structured);
    let plain: HashSet<&str> = passages
        .iter()
        .filter(|passage| passage.uri.is_none())
        .map(|passage| passage.body)
        .collect();
    let mut lines = Vec::new();
    for &Passage { name, uri, body } in passages {
        let Some(uri) = uri else {
            if !said.contains(body) {
                lines.push(body.to_owned());
            }
            continue;
        };
        let has_news = !body.is_empty() && !said.contains(body) && !plain.contains(body);
        if has_news || !said.contains(uri) {
            lines.push(match name {
                Some(name) => format!("{name}: {uri}"),
                None => uri.to_owned(),
            });
        }
        if has_news {
            lines.push(body.to_owned());
        }
    }
    lines.join("\n")
}

/// The parts of the structured content that a block of text may repeat.
///
/// The official servers wrap a text as `{"content": text}`, and a value as `{"result": value}`.
/// For a list, they write one block for each item.
#[derive(Default)]
struct Said<'a> {
    strings: HashSet<&'a str>,
    values: HashSet<&'a Value>,
}

impl<'a> Said<'a> {
    fn new(structured: Option<&'a Value>) -> Self {
        const MAX_WRAPPING: usize = 2;
        let mut said = Self::default();
        for (value, depth) in structured.into_iter().flat_map(descendants) {
            said.strings.extend(value.as_str().map(str::trim));
            if depth <= MAX_WRAPPING {
                said.values.insert(value);
            }
        }
        said
    }

    fn contains(&self, text: &str) -> bool {
        if self.values.is_empty() {
            return false;
        }
        self.strings.contains(text.trim())
            || exact_value(text).is_ok_and(|value| self.values.contains(&value))
    }
}

/// `root` and every value in it, in the order of the text, each with its depth.
fn descendants(root: &Value) -> impl Iterator<Item = (&Value, usize)> {
    let mut pending = vec![(root, 0)];
    std::iter::from_fn(move || {
        let (value, depth) = pending.pop()?;
        let children: Vec<&Value> = match value {
            Value::Array(items) => items.iter().collect(),
            Value::Object(members) => members.values().collect(),
            _ => Vec::new(),
        };
        pending.extend(children.into_iter().rev().map(|child| (child, depth + 1)));
        Some((value, depth))
    })
}

/// Whether `text` has the JSON of `value` between other words, as in `Found: {"id": 7}`.
fn quotes(text: &str, value: &Value) -> bool {
    if let (Some(start), Some(end)) = (text.find('{'), text.rfind('}'))
        && let Some(json) = text.get(start..=end)
    {
        return exact_value(json).is_ok_and(|quoted| quoted == *value);
    }
    false
}

#[derive(Default)]
struct Attachments {
    media: Vec<Media>,
    /// The base64 of each, as the server wrote it.
    encoded: HashSet<String>,
    unreadable: bool,
}

impl Attachments {
    const PLACEHOLDER: &str = "(attachment)";

    fn add(&mut self, block: &Value) {
        match decode(block) {
            Some((media, encoded)) => {
                self.media.push(media);
                self.encoded.insert(encoded.to_owned());
            }
            None => self.unreadable = true,
        }
    }

    /// Adds the blocks of media that stand only in the structured content.
    fn add_nested(&mut self, structured: &Value) {
        for (value, _) in descendants(structured) {
            if matches!(value["type"].as_str(), Some("image" | "audio" | "resource"))
                && let Ok(block) = ContentBlock::deserialize(value)
                && let Some((media, encoded)) = decode(&json!(block))
                && self.encoded.insert(encoded.to_owned())
            {
                self.media.push(media);
            }
        }
    }

    fn scrub(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.scrub_text(text).into(),
            Value::Array(items) => items.iter().map(|item| self.scrub(item)).collect(),
            Value::Object(members) => members
                .iter()
                .map(|(key, member)| (key, self.scrub(member)))
                .collect(),
            other => other.clone(),
        }
    }

    /// Replaces an attachment's base64, alone or within a text such as a `data:` URI.
    fn scrub_text(&self, text: &str) -> String {
        if self.encoded.is_empty() {
            return text.to_owned();
        }
        if self.holds(text) {
            return Self::PLACEHOLDER.to_owned();
        }
        let mut scrubbed = String::new();
        for piece in text.split_inclusive(ends_base64) {
            let run = piece.trim_end_matches(ends_base64);
            if self.holds(run) {
                scrubbed.push_str(Self::PLACEHOLDER);
                scrubbed.push_str(&piece[run.len()..]);
            } else {
                scrubbed.push_str(piece);
            }
        }
        scrubbed
    }

    fn holds(&self, encoded: &str) -> bool {
        !encoded.is_empty() && self.encoded.contains(encoded)
    }
}

fn ends_base64(character: char) -> bool {
    !character.is_ascii_alphanumeric() && !matches!(character, '+' | '/' | '=')
}

/// A block's media, and its base64.
fn decode(block: &Value) -> Option<(Media, &str)> {
    let encoded = base64_of(block)?;
    // Some encoders break lines, and some leave out the padding.
    let digits = encoded.replace(['\r', '\n'], "");
    let data = BASE64_STANDARD_NO_PAD.decode(digits.trim_end_matches('='));
    Some((media(block, data.ok()?), encoded))
}

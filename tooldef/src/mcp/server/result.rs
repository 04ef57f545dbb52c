//! An envelope as the result of `tools/call`.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rmcp::model::{CallToolResult, ContentBlock, ErrorData, ResourceContents};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tooldef_runtime::__private::check_result;
use url::Url;

use super::revision::Revision;
use crate::{Envelope, ErrorKind, Media, MediaKind, ToolDefinition};

/// A success, as [`Envelope::for_model`] writes it.
#[derive(Deserialize)]
struct Success<'a> {
    #[serde(borrow)]
    value: &'a RawValue,
    detail: Option<Note>,
}

#[derive(Deserialize)]
struct Note {
    note: String,
}

/// `published` is the output schema that the client was given.
pub(super) fn from_envelope(
    envelope: &Envelope,
    tool: Option<&ToolDefinition>,
    published: Option<&Value>,
    revision: &Revision,
) -> Result<CallToolResult, ErrorData> {
    if let Some(sentence) = envelope.error() {
        if envelope.kind() == Some(ErrorKind::UnknownTool) {
            let names = json!({ "available": envelope.available() });
            return Err(ErrorData::invalid_params(sentence.to_owned(), Some(names)));
        }
        return Ok(failure(sentence));
    }
    let mut result = success(envelope, published, revision)?;
    // A type can write what its own schema forbids, such as a number outside its `range`.
    if let Some(tool) = tool
        && tool.output_schema().is_some()
        && let Some(value) = envelope.value()
        && let Err(violation) = check_result(tool, value)
    {
        warn_of_violation(&mut result, tool.name(), &violation.path);
        // A client that has the schema would refuse a success, and the model would see nothing.
        result.is_error = Some(published.is_some());
    }
    Ok(result)
}

fn warn_of_violation(result: &mut CallToolResult, tool: &str, place: &str) {
    tracing::warn!(target: "tooldef", tool, "a result breaks its output schema");
    let part = if place.is_empty() {
        "its result".to_owned()
    } else {
        format!("{place:.200} in its result")
    };
    let warning = format!(
        "`{tool}` ran and took effect, so do not repeat the call. But {part} does not fit its \
         output schema, and may be wrong. The result follows."
    );
    result.content.insert(0, ContentBlock::text(warning));
    result.structured_content = None;
}

pub(super) fn failure(sentence: impl Into<String>) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(sentence)])
}

fn success(
    envelope: &Envelope,
    schema: Option<&Value>,
    revision: &Revision,
) -> Result<CallToolResult, ErrorData> {
    let view = envelope.for_model(|_| true);
    let shown: Success<'_> = serde_json::from_str(view.json())
        .map_err(|_| ErrorData::internal_error("The tool's result cannot be read.", None))?;
    let json = shown.value.get();

    let mut content = Vec::new();
    // A tool that only attaches media returns `()`, and a text of "null" would only confuse.
    if json != "null" || view.media().is_empty() {
        let text = serde_json::from_str(json).unwrap_or_else(|_| json.to_owned());
        content.push(ContentBlock::text(text));
    }
    content.extend(view.media().iter().map(|media| attachment(media, revision)));
    content.extend(shown.detail.map(|detail| ContentBlock::text(detail.note)));

    let structured = match schema {
        // Clients refuse a success that does not fit its schema. A plain string still fits when it
        // is cut to the size limit, but any other result has to go whole.
        Some(schema) if *schema != json!({"type": "string"}) => envelope.value_json(),
        Some(_) => Some(json),
        None if json.starts_with('{') && revision.has_structured_output() => Some(json),
        None => None,
    };
    let mut result = CallToolResult::success(content);
    result.structured_content = structured.and_then(|json| tooldef_schema::exact_value(json).ok());
    Ok(result)
}

fn attachment(media: &Media, revision: &Revision) -> ContentBlock {
    let data = media.data();
    let mime_type = media.mime_type();
    match media.kind() {
        MediaKind::Image => ContentBlock::image(BASE64_STANDARD.encode(data), mime_type),
        // A client that does not know audio refuses the whole result, so it gets a resource.
        MediaKind::Audio if revision.has_annotations_and_audio() => {
            ContentBlock::audio(BASE64_STANDARD.encode(data), mime_type)
        }
        _ => {
            let uri = uri(media.name().unwrap_or_default());
            let contents = match str::from_utf8(data) {
                Ok(text) if is_text(mime_type) => ResourceContents::text(text, uri),
                _ => ResourceContents::blob(BASE64_STANDARD.encode(data), uri),
            };
            ContentBlock::resource(contents.with_mime_type(mime_type))
        }
    }
}

fn is_text(mime_type: &str) -> bool {
    let essence = mime_type.split(';').next().unwrap_or_default();
    let essence = essence.trim().to_ascii_lowercase();
    let syntax = essence.rsplit(['/', '+']).next();
    essence.starts_with("text/") || matches!(syntax, Some("json" | "xml" | "yaml"))
}

/// A resource needs a URI, and a file may have only a name.
fn uri(name: &str) -> String {
    const BASE: &str = "attachment:///";
    if let Ok(uri) = Url::parse(name)
        && !uri.as_str().contains([' ', '\\'])
    {
        return uri.into();
    }
    let Ok(mut uri) = Url::parse(BASE) else {
        return BASE.into();
    };
    if let Ok(mut segments) = uri.path_segments_mut() {
        segments.pop_if_empty().push(name);
    }
    uri.into()
}

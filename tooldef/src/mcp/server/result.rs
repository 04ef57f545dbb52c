//! An envelope as the result of `tools/call`.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqwest::Url;
use rmcp::model::{CallToolResult, ContentBlock, ErrorData, ResourceContents};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::{Envelope, ErrorKind, Media, MediaKind};

/// A success, as [`Envelope::for_model`] writes it.
#[derive(Deserialize)]
struct Shown<'a> {
    #[serde(borrow)]
    value: &'a RawValue,
    detail: Option<Note>,
}

#[derive(Deserialize)]
struct Note {
    note: String,
}

/// `schema` is the output schema that the client was given.
pub(super) fn from_envelope(
    envelope: &Envelope,
    schema: Option<&Value>,
) -> Result<CallToolResult, ErrorData> {
    match envelope.error() {
        Some(sentence) if envelope.kind() == Some(ErrorKind::UnknownTool) => {
            let names = json!({ "available": envelope.available() });
            Err(ErrorData::invalid_params(sentence.to_owned(), Some(names)))
        }
        Some(sentence) => Ok(failure(sentence)),
        None => success(envelope, schema),
    }
}

pub(super) fn failure(sentence: impl Into<String>) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(sentence)])
}

fn success(envelope: &Envelope, schema: Option<&Value>) -> Result<CallToolResult, ErrorData> {
    let view = envelope.for_model(|_| true);
    let shown: Shown<'_> = serde_json::from_str(view.json())
        .map_err(|_| ErrorData::internal_error("The tool's result cannot be read.", None))?;
    let json = shown.value.get();

    let mut content = Vec::new();
    // A tool that only attaches something has nothing to say beside it.
    if json != "null" || view.media().is_empty() {
        let text = serde_json::from_str(json).unwrap_or_else(|_| json.to_owned());
        content.push(ContentBlock::text(text));
    }
    content.extend(view.media().iter().map(|media| attachment(media)));
    content.extend(shown.detail.map(|detail| ContentBlock::text(detail.note)));

    let structured = match schema {
        // Clients refuse a success that does not fit its schema. The beginning of a plain string
        // still does; any other result has to go whole.
        Some(schema) if *schema != json!({"type": "string"}) => envelope.value_json(),
        Some(_) => Some(json),
        None => Some(json).filter(|json| json.starts_with('{')),
    };
    let mut result = CallToolResult::success(content);
    result.structured_content = structured.and_then(|json| serde_json::from_str(json).ok());
    Ok(result)
}

fn attachment(media: &Media) -> ContentBlock {
    let encoded = || BASE64_STANDARD.encode(media.data());
    let mime_type = media.mime_type();
    match media.kind() {
        MediaKind::Image => ContentBlock::image(encoded(), mime_type),
        MediaKind::Audio => ContentBlock::audio(encoded(), mime_type),
        _ => {
            let uri = uri(media.name().unwrap_or_default());
            let contents = match is_text(mime_type).then(|| str::from_utf8(media.data())) {
                Some(Ok(text)) => ResourceContents::text(text, uri),
                _ => ResourceContents::blob(encoded(), uri),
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
    let named = Url::parse(BASE).ok().and_then(|mut uri| {
        uri.path_segments_mut().ok()?.pop_if_empty().push(name);
        Some(uri.into())
    });
    named.unwrap_or_else(|| BASE.into())
}

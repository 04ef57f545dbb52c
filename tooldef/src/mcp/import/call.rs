//! The body of an imported tool: one `tools/call`, and what its answer means.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rmcp::ServiceError;
use rmcp::model::{
    CallToolRequestParams, CallToolResult, ContentBlock, ErrorCode, ResourceContents,
};
use rmcp::transport::DynamicTransportError;
use serde_json::Value;

use super::connect::{Client, HttpError, transport_cause};
use super::error::describe;
use crate::{Context, Media, ToolError};

const TOO_LARGE: &str = "its reply is too large to read";

pub(super) async fn call(
    client: Arc<Client>,
    name: Cow<'static, str>,
    arguments: Value,
    context: Context,
) -> Result<Value, ToolError> {
    if client.is_transport_closed() {
        return Err(ToolError::transient("its server has stopped").no_effect());
    }
    let mut request = CallToolRequestParams::new(name);
    if let Value::Object(arguments) = arguments {
        request.arguments = Some(arguments);
    }
    // The SDK tells the server when this future is dropped, by a timeout or here.
    let reply = (context.cancellation()).run_until_cancelled(client.call_tool(request));
    let cancelled = || ToolError::transient("it was cancelled before its server answered");
    outcome(reply.await.ok_or_else(cancelled)?.map_err(fault)?, &context)
}

fn outcome(result: CallToolResult, context: &Context) -> Result<Value, ToolError> {
    if result.is_error == Some(true) {
        // The protocol means this text for the model. The dispatcher limits its length.
        let texts = result.content.iter().filter_map(ContentBlock::as_text);
        let text = (texts.map(|block| &*block.text).collect::<Vec<_>>()).join("\n");
        return Err(ToolError::new(match result.structured_content {
            _ if !text.trim().is_empty() => text,
            Some(details) => details.to_string(),
            None => "its server gave no reason".into(),
        }));
    }
    let mut texts = Vec::new();
    for block in result.content {
        match block {
            ContentBlock::Text(block) => texts.push(block.text),
            ContentBlock::ResourceLink(link) => texts.push(format!("{}: {}", link.name, link.uri)),
            block => context.attach(media(block)?),
        }
    }
    // The text beside structured content is meant to repeat it.
    let text = || (!texts.is_empty()).then(|| texts.join("\n").into());
    Ok(result.structured_content.or_else(text).unwrap_or_default())
}

fn media(block: ContentBlock) -> Result<Media, ToolError> {
    let unreadable = || ToolError::new("its reply holds an attachment that cannot be read");
    let decode = |data| BASE64_STANDARD.decode(data).map_err(|_| unreadable());
    Ok(match block {
        ContentBlock::Image(image) => Media::image(image.mime_type, decode(image.data)?),
        ContentBlock::Audio(audio) => Media::audio(audio.mime_type, decode(audio.data)?),
        ContentBlock::Resource(embedded) => match embedded.resource {
            ResourceContents::TextResourceContents {
                uri,
                mime_type,
                text,
                ..
            } => Media::file(uri, mime_type.as_deref().unwrap_or("text/plain"), text),
            ResourceContents::BlobResourceContents {
                uri,
                mime_type,
                blob,
                ..
            } => {
                let mime_type = mime_type.as_deref().unwrap_or("application/octet-stream");
                Media::file(uri, mime_type, decode(blob)?)
            }
            _ => return Err(unreadable()),
        },
        _ => return Err(unreadable()),
    })
}

/// Only a request that never left is known to have had no effect.
fn fault(error: ServiceError) -> ToolError {
    match error {
        // Earlier revisions report bad arguments this way.
        ServiceError::McpError(error) if error.code == ErrorCode::INVALID_PARAMS => {
            ToolError::new(error.message)
        }
        ServiceError::TransportClosed => {
            ToolError::transient("the connection to its server ended before the answer came")
        }
        ServiceError::ResponseTooLarge { .. } => ToolError::new(TOO_LARGE),
        ServiceError::TransportSend(error) => {
            not_delivered(&error).with_cause(describe(transport_cause(&error)))
        }
        error => ToolError::internal(describe(&error)),
    }
}

fn not_delivered(error: &DynamicTransportError) -> ToolError {
    match error.error.downcast_ref() {
        Some(HttpError::Client(error)) if error.is_connect() => {
            ToolError::transient("its server cannot be reached").no_effect()
        }
        Some(HttpError::HttpStatus(refusal)) => {
            let status = refusal.status;
            let busy = ToolError::transient(format!("its server answered with HTTP {status}"));
            match refusal.retry_after.as_deref().map(str::parse) {
                Some(Ok(seconds)) => busy.retry_after(Duration::from_secs(seconds)),
                _ => busy,
            }
        }
        Some(HttpError::ResponseBodyTooLarge { .. }) => ToolError::new(TOO_LARGE),
        None | Some(HttpError::Client(_) | HttpError::Io(_) | HttpError::Sse(_)) => {
            ToolError::transient("the connection to its server failed")
        }
        Some(_) => ToolError::internal("the HTTP exchange failed"),
    }
}

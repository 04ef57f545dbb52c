//! Reads rmcp's results and errors as MCP means them, so that a ported tool can keep its body.
//!
//! As plain values, a result with `isError` would be a success and an error's text would be lost.
//! The types are known by their names and their JSON, so this holds for any version of rmcp, behind
//! any alias, and with no feature.

use std::any::type_name;
use std::fmt::Display;

use serde_json::{Value, json};
use tooldef_runtime::__private::{Encoded, Outcome, encode};
use tooldef_schema::exact_value;

use crate::{Media, ToolError};

/// Stands for a block whose audience is the user alone.
pub(crate) const WITHHELD: &str = "(A part of the result is for the user only, and is left out.)";

/// The last word of the name of `T`, if it is one of rmcp's types.
#[inline]
fn rmcp_name<T: ?Sized>() -> Option<&'static str> {
    let name = type_name::<T>().trim_start_matches('&');
    let path = name.strip_prefix("rmcp::")?.split('<').next()?;
    path.rsplit("::").next()
}

/// Whether `T` is a wrapper of MCP's, whose own schema says nothing about the result.
#[inline]
pub(super) fn is_result<T: ?Sized>() -> bool {
    matches!(
        rmcp_name::<T>(),
        Some("CallToolResult" | "ContentBlock" | "ErrorData")
    )
}

/// What is wrong with an argument of type `T`, if rmcp would have given it another meaning.
pub(super) fn misuse<T>() -> Option<&'static str> {
    match rmcp_name::<T>()? {
        "Parameters" => Some("is rmcp's `Parameters`; mark it `#[arg(flatten)]`"),
        "NumberOrString" | "RequestMetaObject" => Some(
            "is a part of rmcp's request, and the model would have to send it; take a \
             `#[context]` or a `#[state]` parameter instead",
        ),
        _ => None,
    }
}

/// The error for the model, if `E` is rmcp's `ErrorData`.
#[inline]
pub(super) fn error<E>(error: &dyn Display) -> Option<ToolError> {
    if rmcp_name::<E>() != Some("ErrorData") {
        return None;
    }
    // It is displayed after its code, which means nothing to a model.
    let text = error.to_string();
    let message = text.split_once(": ").map_or(&*text, |(_, message)| message);
    Some(message.to_owned().into())
}

/// What the JSON of a type that [`is_result`] stands for.
#[cold]
pub(super) fn outcome(json: &Encoded) -> Outcome {
    let result = exact_value(json.as_str()).map_err(ToolError::internal)?;
    if let Some(message) = result["message"].as_str() {
        return Err(message.to_owned().into());
    }
    let blocks = result["content"].as_array();
    let mut passages = Vec::new();
    let mut attached = Vec::new();
    for block in blocks.map_or(std::slice::from_ref(&result), Vec::as_slice) {
        if !is_for_the_model(block) {
            passages.push(WITHHELD.to_owned());
        } else if let Some(encoded) = base64_of(block) {
            attached.push(media(block, decode(encoded)?));
        } else if let Some(text) = block["text"].as_str() {
            passages.push(text.to_owned());
        } else {
            passages.push(block.to_string());
        }
    }
    let text = passages.join("\n");
    let structured = &result["structuredContent"];
    let is_repeated = exact_value(&text).is_ok_and(|quoted| quoted == *structured);
    let value = match structured {
        Value::Null => text.into(),
        _ if text.is_empty() || is_repeated => structured.clone(),
        _ => json!({"content": text, "structuredContent": structured}),
    };
    match value {
        value if result["isError"] != true => Ok(encode(&value)?.with_media(attached)),
        Value::String(text) => Err(text.into()),
        other => Err(other.to_string().into()),
    }
}

/// A block may name its audience, and so keep such a thing as a door's code from the model.
pub(crate) fn is_for_the_model(block: &Value) -> bool {
    match block["annotations"]["audience"].as_array() {
        Some(roles) => roles.is_empty() || roles.iter().any(|role| role == "assistant"),
        None => true,
    }
}

/// The encoded data of a block that is an image, a sound or a binary file.
pub(crate) fn base64_of(block: &Value) -> Option<&str> {
    let holder = block.get("resource").unwrap_or(block);
    holder["data"].as_str().or(holder["blob"].as_str())
}

/// The media of such a block, given its decoded `data`.
pub(crate) fn media(block: &Value, data: Vec<u8>) -> Media {
    let holder = block.get("resource").unwrap_or(block);
    let mime_type = holder["mimeType"]
        .as_str()
        .unwrap_or("application/octet-stream");
    match block["type"].as_str() {
        Some("image") => Media::image(mime_type, data),
        Some("audio") => Media::audio(mime_type, data),
        _ => Media::file(holder["uri"].as_str().unwrap_or_default(), mime_type, data),
    }
}

#[cfg(any(feature = "agent", feature = "mcp-server"))]
fn decode(text: &str) -> Result<Vec<u8>, ToolError> {
    use base64::prelude::{BASE64_STANDARD, Engine};

    BASE64_STANDARD.decode(text).map_err(ToolError::internal)
}

#[cfg(not(any(feature = "agent", feature = "mcp-server")))]
fn decode(_: &str) -> Result<Vec<u8>, ToolError> {
    Err(ToolError::internal(
        "media in rmcp's `CallToolResult` need tooldef's feature `mcp-server`",
    ))
}

//! Arguments that a schema marks with `x-mcp-header` are repeated in `Mcp-Param-*` headers, so
//! that a gateway can route a call without reading it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::{HeaderName, HeaderValue};
use serde_json::Value;
use tooldef_schema::walk;

/// The JSON Pointer of each marked argument, and its header.
#[derive(Clone, Default)]
pub(super) struct ParameterHeaders(Vec<(String, String)>);

/// An extension of a request: the headers that repeat its arguments.
#[derive(Clone)]
pub(super) struct MirroredArguments(pub(super) Vec<(HeaderName, HeaderValue)>);

impl ParameterHeaders {
    /// Finds the marks. The protocol has a client leave out a tool with a mark that is not valid.
    pub(super) fn of(schema: &Value) -> Result<Self, String> {
        const MAX_HEADERS: usize = 100;
        let mut found: Vec<(String, String)> = Vec::new();
        // A subschema has a pointer if `properties` alone lead to it.
        let mut pending = vec![(schema, Some(String::new()))];
        while let Some((schema, pointer)) = pending.pop() {
            for child in walk::children(schema) {
                let path = match (&pointer, child.keyword, child.name) {
                    (Some(parent), "properties", Some(name)) => Some(walk::pointer(parent, &name)),
                    _ => None,
                };
                pending.push((child.schema, path));
            }
            let Some(mark) = schema.get("x-mcp-header") else {
                continue;
            };
            let name = mark.as_str().unwrap_or_default();
            let header = format!("mcp-param-{}", name.to_ascii_lowercase());
            let kind = schema["type"].as_str();
            let is_valid = HeaderName::try_from(name).is_ok()
                && matches!(kind, Some("string" | "integer" | "boolean"))
                && found.len() < MAX_HEADERS
                && found.iter().all(|(_, other)| *other != header);
            match pointer {
                Some(pointer) if is_valid => found.push((pointer, header)),
                _ => {
                    let mark = mark.to_string();
                    return Err(format!("its `x-mcp-header` {mark:.100} is not valid"));
                }
            }
        }
        Ok(Self(found))
    }

    pub(super) fn mirror(&self, arguments: &Value) -> MirroredArguments {
        let mut headers = Vec::new();
        for (pointer, name) in &self.0 {
            let text = match arguments.pointer(pointer) {
                None | Some(Value::Null) => continue,
                Some(Value::String(text)) => encode(text),
                Some(other) => other.to_string(),
            };
            if let (Ok(name), Ok(value)) = (name.parse(), text.parse()) {
                headers.push((name, value));
            }
        }
        MirroredArguments(headers)
    }
}

/// Text that a header would not carry unchanged goes in base64.
fn encode(text: &str) -> String {
    let is_printable = text.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    let looks_encoded = text.starts_with("=?base64?") && text.ends_with("?=");
    if is_printable && text.trim() == text && !looks_encoded {
        text.to_owned()
    } else {
        format!("=?base64?{}?=", BASE64_STANDARD.encode(text))
    }
}

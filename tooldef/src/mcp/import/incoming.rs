//! Reads a server's message before rmcp does.
//!
//! rmcp passes over a message that it cannot read, such as one that is nested too deeply or holds
//! a NaN, and the request would wait for its timeout. Here such a reply becomes an error.

use rmcp::model::{CustomResult, ErrorData, RequestId, ServerJsonRpcMessage, ServerResult};
use serde::Deserialize;
use serde::de::Error as _;
use serde_json::json;
use serde_json::value::RawValue;
use tooldef_schema::quote_long_integers;

use crate::mcp::framing::Members;

/// A page of tools is passed on as text, under this key of its result. rmcp would drop the fields
/// that it does not know, and refuse the whole page for one tool.
pub(super) const RAW_PAGE: &str = "tooldef/page";

/// The messages of the errors that stand in for a reply.
pub(super) const TOO_LARGE: &str = "tooldef: the reply is over `reply_bytes`";
pub(super) const UNREADABLE: &str = "tooldef: the reply cannot be read";

#[derive(Deserialize)]
struct Success<'a> {
    id: RequestId,
    #[serde(borrow)]
    result: &'a RawValue,
}

/// `is_page` says whether an id is that of a `tools/list`. The error is for text that is neither a
/// message nor recognisably a reply, such as a line that a child has logged.
pub(super) fn read(
    bytes: &[u8],
    is_page: impl FnOnce(&RequestId) -> bool,
) -> serde_json::Result<ServerJsonRpcMessage> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    if let Ok(Success { id, result }) = serde_json::from_slice(bytes)
        && is_page(&id)
    {
        let page = ServerResult::CustomResult(CustomResult(json!({ RAW_PAGE: result.get() })));
        return Ok(ServerJsonRpcMessage::response(page, id));
    }
    let message = match str::from_utf8(bytes) {
        Ok(text) => serde_json::from_str(&quote_long_integers(text)),
        Err(error) => Err(serde_json::Error::custom(error)),
    };
    let error = match message {
        Ok(message) => return Ok(message),
        Err(error) => error,
    };
    let Some(id) = Members::of(bytes, bytes).reply_id() else {
        return Err(error);
    };
    let cause = format!("{:.200}", error.to_string());
    let error = ErrorData::internal_error(UNREADABLE, Some(cause.into()));
    Ok(ServerJsonRpcMessage::error(error, Some(id)))
}

pub(super) fn too_large(id: Option<RequestId>) -> ServerJsonRpcMessage {
    ServerJsonRpcMessage::error(ErrorData::internal_error(TOO_LARGE, None), id)
}

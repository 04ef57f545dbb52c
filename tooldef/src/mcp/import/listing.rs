//! Reads every page of a server's tools.

use std::collections::HashSet;

use rmcp::model::{ClientRequest, ListToolsRequest, PaginatedRequestParams};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tooldef_schema::PropertyOrder;

use super::ImportError;
use super::incoming::RAW_PAGE;
use super::server::Server;

const MAX_PAGES: usize = 10_000;

/// The key of the reason, in the entry that stands in for one that cannot be read.
pub(super) const UNREADABLE: &str = "tooldef/unreadable";

/// The key under which an entry has the names of its schemas' properties, as the server wrote them.
pub(super) const ORDER: &str = "tooldef/order";

/// The tools stay text here, so that a malformed one does not spoil its page.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    tools: Vec<Box<RawValue>>,
    next_cursor: Option<String>,
}

/// The entries of every page. The time limit includes connecting, where that is needed.
pub(super) async fn all(server: &Server) -> Result<Vec<Value>, ImportError> {
    let timeout = server.endpoint.timeout;
    tokio::select! {
        biased;
        () = tokio::time::sleep(timeout) => {
            Err(ImportError::new(format!("it did not list its tools within {timeout:?}")))
        }
        tools = pages(server) => tools,
    }
}

async fn pages(server: &Server) -> Result<Vec<Value>, ImportError> {
    let max_bytes = server.endpoint.reply_bytes;
    let mut room = max_bytes;
    let mut tools = Vec::new();
    let mut cursors = HashSet::new();
    let mut cursor = None;
    for _ in 0..MAX_PAGES {
        let (page, bytes) = page(server, cursor).await?;
        room = room.checked_sub(bytes).ok_or_else(|| {
            ImportError::new(format!("its list of tools is over {max_bytes} bytes"))
        })?;
        cursor = match page.next_cursor {
            Some(next) if !cursors.insert(next.clone()) => {
                // An empty cursor is valid, but some servers write one for "no more". They take it
                // for none, and start again.
                if cursors.contains("") {
                    return Ok(tools);
                }
                return Err(ImportError::new("its pages of tools go round in a circle"));
            }
            next => next,
        };
        tools.extend(page.tools.iter().map(|tool| entry(tool.get())));
        if cursor.is_none() {
            return Ok(tools);
        }
    }
    let reason = format!("its list of tools did not end after {MAX_PAGES} pages");
    Err(ImportError::new(reason))
}

/// One page, and its size in bytes.
async fn page(server: &Server, cursor: Option<String>) -> Result<(Page, usize), ImportError> {
    let params = PaginatedRequestParams::default().with_cursor(cursor);
    let request = ClientRequest::ListToolsRequest(ListToolsRequest::with_param(params));
    let result = server.request(request, None).await?;
    let result = serde_json::to_value(result).map_err(malformed)?;
    let text = match result[RAW_PAGE].as_str() {
        Some(text) => text.to_owned(),
        // The page came on a stream that was resumed, where rmcp has read it.
        None => result.to_string(),
    };
    Ok((serde_json::from_str(&text).map_err(malformed)?, text.len()))
}

fn malformed(error: serde_json::Error) -> ImportError {
    ImportError::because("its list of tools is malformed", &error)
}

/// A tool's entry as a value. If it cannot be read, as when it is nested too deeply, a stand-in
/// holds its name and the reason.
fn entry(text: &str) -> Value {
    #[derive(Default, Deserialize)]
    struct Named {
        name: String,
    }
    match serde_json::from_str::<Value>(text) {
        Ok(mut entry) => {
            if entry.is_object() {
                entry[ORDER] = PropertyOrder::lists_in(text).into();
            }
            entry
        }
        Err(error) => {
            let Named { name } = serde_json::from_str(text).unwrap_or_default();
            json!({ "name": name, UNREADABLE: format!("its entry cannot be read: {error}") })
        }
    }
}

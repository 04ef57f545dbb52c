//! Reads every page of a server's tools.

use std::collections::HashSet;

use rmcp::model::{ClientRequest, ListToolsRequest, PaginatedRequestParams};
use serde::Deserialize;
use serde_json::Value;

use super::ImportError;
use super::connect::Client;

const MOST_PAGES: usize = 10_000;

/// The tools stay plain JSON here, so that a malformed one does not spoil its page.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    tools: Vec<Value>,
    next_cursor: Option<String>,
}

pub(super) async fn all(client: &Client, most_bytes: usize) -> Result<Vec<Value>, ImportError> {
    let (mut tools, mut cursors) = (Vec::new(), HashSet::new());
    let (mut cursor, mut room) = (None, most_bytes);
    for _ in 0..MOST_PAGES {
        let (page, bytes) = page(client, cursor).await?;
        room = room.checked_sub(bytes).ok_or_else(|| {
            ImportError::new(format!("its list of tools is over {most_bytes} bytes"))
        })?;
        cursor = match page.next_cursor {
            Some(next) if !cursors.insert(next.clone()) => {
                // An empty cursor is valid, but some servers write one for "no more". They take it
                // for none, and start again.
                return match cursors.contains("") {
                    true => Ok(tools),
                    false => Err(ImportError::new("its pages of tools go round in a circle")),
                };
            }
            next => next,
        };
        tools.extend(page.tools);
        if cursor.is_none() {
            return Ok(tools);
        }
    }
    let reason = format!("its list of tools did not end after {MOST_PAGES} pages");
    Err(ImportError::new(reason))
}

async fn page(client: &Client, cursor: Option<String>) -> Result<(Page, usize), ImportError> {
    let request =
        ListToolsRequest::with_param(PaginatedRequestParams::default().with_cursor(cursor));
    let result = client.send_request(ClientRequest::ListToolsRequest(request));
    let result =
        (result.await).map_err(|error| ImportError::because("`tools/list` failed", &error))?;
    let read = serde_json::to_vec(&result)
        .and_then(|json| Ok((serde_json::from_slice(&json)?, json.len())));
    read.map_err(|error| ImportError::because("its list of tools is malformed", &error))
}

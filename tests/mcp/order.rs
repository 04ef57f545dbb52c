//! Properties keep their declared order over MCP, and long integers their digits.

use std::collections::BTreeMap;

use serde_json::json;
use tooldef::mcp::{Import, Server};
use tooldef::{Dispatcher, Session, tool, tools};

use crate::client::{Dialect, HANDSHAKE, Lines, REVISIONS, Site, Web, text};

/// Judge a boat.
#[tool(read_only)]
fn judge(_why: String, _how: Option<String>, _answer: bool) {}

#[track_caller]
fn assert_in_order(text: &str) {
    let places =
        ["_why", "_how", "_answer"].map(|name| text.find(&format!("\"{name}\":")).unwrap());
    assert!(places.is_sorted(), "{text}");
}

fn server<S: Send + Sync + 'static>() -> Server<S> {
    Server::new(Dispatcher::builder(tools![judge]).build().unwrap())
}

#[tokio::test]
async fn a_listing_is_in_order_on_both_transports() {
    let site = Site::start(server()).await;
    for revision in REVISIONS {
        let list = Dialect::new(revision).request("tools/list", json!({}));
        let mut lines = Lines::open(server(), Session::new(()), Dialect::new(revision)).await;
        lines.send(&list).await;
        assert_in_order(&lines.next_text().await);

        let web = Web::open(&site.url, "ann", revision).await;
        assert_in_order(&web.send(&list).await.text().await.unwrap());
    }
}

#[tokio::test]
async fn an_imported_tool_keeps_its_servers_order() {
    let site = Site::start(server()).await;
    let import = Import::url("far", &site.url).header("authorization", "Bearer ann");
    let far = Dispatcher::builder(import.connect().await.unwrap())
        .build()
        .unwrap();
    assert_in_order(&serde_json::to_string(&far.definitions(&Session::new(()))).unwrap());
}

#[cfg(feature = "search")]
#[tokio::test]
async fn a_tool_that_is_found_is_in_order() {
    use tooldef::search::{Index, ToolSearch};

    let builder = Dispatcher::builder(tools![judge].deferred()).tool_search(Index::new);
    let search = tooldef::ToolCall::new("search_tools", r#"{"query":"boat"}"#);
    let found = builder
        .build()
        .unwrap()
        .dispatch(&Session::new(()), search)
        .await;
    assert_in_order(&found.to_model_json());
}

#[tokio::test]
async fn structured_content_never_rounds_an_integer() {
    /// Give a balance.
    #[tool(read_only)]
    fn typed() -> BTreeMap<&'static str, u128> {
        [("wei", u128::MAX)].into()
    }
    /// Give a balance, with no schema.
    #[tool(read_only)]
    fn untyped() -> impl serde::Serialize {
        typed()
    }
    let server = Server::new(Dispatcher::builder(tools![typed, untyped]).build().unwrap());
    let mut client = Lines::open(server, Session::new(()), Dialect::new(HANDSHAKE)).await;
    let digits = u128::MAX.to_string();

    let reply = client.call("untyped", json!({})).await;
    assert_eq!(reply["result"]["structuredContent"]["wei"], digits);
    assert!(text(&reply).contains(&digits));
    // Its schema promises a number, and no client could read that one exactly.
    let reply = client.call("typed", json!({})).await;
    assert_eq!(reply["result"]["structuredContent"], json!(null));
    assert!(reply["result"]["content"].to_string().contains(&digits));
}

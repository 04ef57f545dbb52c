//! A client finds and calls deferred tools.
#![cfg(feature = "search")]

use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::watch;
use tooldef::mcp::{Import, Server};
use tooldef::search::{Index, ToolSearch};
use tooldef::{Dispatcher, Registry, Session, tool, tools};

use crate::client::{Dialect, HANDSHAKE, Lines, REVISIONS, Site, names, soon, text};
use crate::fixtures::{self, Shop};

fn wrapped(name: &str, arguments: Value) -> Value {
    json!({"name": name, "arguments": arguments.to_string()})
}

#[tokio::test]
async fn a_found_tool_is_keyed_and_approved_under_its_own_name() {
    for revision in REVISIONS {
        let deferred = tools![fixtures::refund, fixtures::delete].deferred();
        let server = Server::new(
            Dispatcher::builder(deferred)
                .store(Arc::new(tooldef::store::MemoryStore::new()))
                .tool_search(Index::new)
                .build()
                .unwrap(),
        );
        let shop = Arc::<Shop>::default();
        let mut client =
            Lines::open(server, fixtures::session(&shop), Dialect::new(revision)).await;

        let list = client
            .ask(client.dialect.request("tools/list", json!({})))
            .await;
        let listed = list["result"]["tools"].as_array().unwrap();
        assert!(
            listed
                .iter()
                .map(|tool| &tool["name"])
                .eq(["call_tool", "search_tools"])
        );
        let found = client
            .call("search_tools", json!({"query": "refunds"}))
            .await;
        assert!(text(&found).contains("Refund an order."), "{found}");

        for _ in 0..2 {
            let refunded = client
                .call("call_tool", wrapped("refund", json!({"order": "a"})))
                .await;
            assert_eq!(text(&refunded), "a: refund 1");
        }

        let call = client
            .dialect
            .call("call_tool", wrapped("delete", json!({"path": "a"})));
        let question = client.ask(&call).await;
        let asked = question.to_string();
        assert!(
            asked.contains("delete") && !asked.contains("`call_tool`"),
            "{asked}"
        );
        assert_eq!(shop.runs(), 1);
        let yes = json!({"action": "accept", "content": {"approve": true}});
        let done = client
            .ask(crate::approval::reply(&call, &question, yes))
            .await;
        assert_eq!(text(&done), "deleted a, bin: true");
    }
}

#[tokio::test]
async fn a_found_tools_result_is_checked_against_its_own_schema() {
    #[derive(serde::Serialize, schemars::JsonSchema)]
    struct Ratio(#[schemars(range(max = 1))] f64);

    /// Divide one number by another.
    #[tool(read_only)]
    async fn divide(part: f64, whole: f64) -> Ratio {
        Ratio(part / whole)
    }

    for revision in REVISIONS {
        let dispatcher = Dispatcher::builder(tools![divide].deferred()).tool_search(Index::new);
        let server = Server::new(dispatcher.build().unwrap());
        let mut client = Lines::open(server, Session::new(()), Dialect::new(revision)).await;
        let call = wrapped("divide", json!({"part": 4, "whole": 2}));
        let reply = client.call("call_tool", call).await;
        assert!(text(&reply).starts_with("`divide` ran"), "{reply}");
        // The client has no schema for `call_tool`, so it will not refuse the result.
        assert_eq!(reply["result"]["isError"], false);
    }
}

#[tokio::test]
async fn a_gateway_finds_a_tool_that_its_import_has_gained() {
    let shop = Dispatcher::builder(tools![fixtures::send])
        .store(Arc::new(tooldef::store::MemoryStore::new()))
        .build()
        .unwrap();
    let (far_updates, far_catalogue) = watch::channel(shop.clone());
    let far = Site::start(Server::following(far_catalogue)).await;
    let import = Import::url("far", &far.url).header("Authorization", "Bearer gateway");
    let imported = soon(import.connect()).await.unwrap();
    let mut changes = imported.changes();

    let base = Dispatcher::builder(Registry::new()).tool_search(Index::new);
    let base = base.build().unwrap();
    let with = |imported| {
        let deferred = Registry::new().with(imported).deferred();
        base.variant().with(deferred).build().unwrap()
    };
    let (updates, catalogue) = watch::channel(with(imported));
    let gateway = Server::following(catalogue);
    let mut client = Lines::open(gateway, Session::new(()), Dialect::new(HANDSHAKE)).await;
    let search = json!({"query": "refund an order"});
    let found = client.call("search_tools", search.clone()).await;
    assert_eq!(text(&found), r#"{"tools":[]}"#);

    far_updates.send_replace(
        shop.variant()
            .with(tools![fixtures::refund])
            .build()
            .unwrap(),
    );
    updates.send_replace(with(soon(changes.next()).await));
    assert_eq!(
        client.next().await["method"],
        "notifications/tools/list_changed"
    );
    let list = client.dialect.request("tools/list", json!({}));
    assert_eq!(
        names(&client.ask(list).await),
        ["call_tool", "search_tools"]
    );
    let found = client.call("search_tools", search).await;
    assert!(text(&found).contains("far_refund"), "{found}");
    let call = wrapped("far_refund", json!({"order": "a"}));
    assert_eq!(text(&client.call("call_tool", call).await), "a: refund 1");
}

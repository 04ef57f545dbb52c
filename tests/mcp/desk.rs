//! A clerk's refund waits for a manager, who sits at the desk of another process. The client is
//! the official one.
#![cfg(feature = "sqlite")]

use std::path::Path;
use std::sync::{Arc, Mutex};

use rmcp::ServiceExt;
use rmcp::model::CallToolRequestParams;
use rmcp::transport::StreamableHttpClientTransport;
use serde_json::json;
use tooldef::mcp::{Caller, Server};
use tooldef::store::SqliteStore;
use tooldef::{DeskError, Dispatcher, Plan, Session, ToolError, tool, tools};

use crate::client::{listen, soon};

const STORE: &str = "TOOLDEF_TEST_DESK_STORE";

/// The amounts that were paid.
#[derive(Default)]
struct Bank(Mutex<Vec<u64>>);

fn price(order: &str) -> Result<Plan<u64>, ToolError> {
    match order {
        "A1" => Ok(Plan::new(48_000).hold("it is more than 100.00")),
        _ => Err(ToolError::new("there is no such order")),
    }
}

/// Pay an order's price back.
#[tool(idempotency_key = "refund:{order}")]
async fn refund(#[state] bank: &Bank, order: &str, #[plan(price(order))] cents: &u64) -> String {
    bank.0.lock().unwrap().push(*cents);
    format!("paid {cents} for {order}")
}

async fn dispatcher(file: &Path) -> Dispatcher<Bank> {
    let store = Arc::new(SqliteStore::open(file).await.unwrap());
    Dispatcher::builder(tools![refund])
        .store(store)
        .build()
        .unwrap()
}

#[tokio::test]
#[ignore = "the other test runs it as its child process"]
async fn manager() {
    let Ok(file) = std::env::var(STORE) else {
        return;
    };
    let dispatcher = dispatcher(file.as_ref()).await;
    assert!(
        dispatcher
            .desk("south")
            .waiting(9)
            .await
            .unwrap()
            .is_empty()
    );
    let desk = dispatcher.desk("north");
    let waiting = desk.waiting(9).await.unwrap();
    let [call] = &waiting[..] else {
        panic!("{waiting:?}");
    };
    assert_eq!(
        (call.actor(), call.plan()),
        (Some("clerk"), Some(&json!(48_000)))
    );
    let by_the_clerk = desk.approve(call.id(), "clerk").await;
    assert!(matches!(by_the_clerk, Err(DeskError::NeedsReviewer)));
    desk.approve(call.id(), "manager").await.unwrap();
}

#[tokio::test]
async fn a_refund_that_a_manager_approves_elsewhere_is_paid_once() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("shop.db");
    let bank = Arc::new(Bank::default());
    let session = Session::shared(bank.clone()).with_scope("north");
    let clerk = move |_| std::future::ready(Ok(Caller::new("clerk", session.clone())));
    let (listener, url) = listen().await;
    tokio::spawn(Server::new(dispatcher(&file).await).serve_listener(listener, clerk));

    // Each request comes on a new connection, as it may hours later.
    let send = async || {
        let transport = StreamableHttpClientTransport::from_uri(url.as_str());
        let client = soon(().serve(transport)).await.unwrap();
        let mut call = CallToolRequestParams::new("refund");
        call.arguments = json!({"order": "A1"}).as_object().cloned();
        let result = soon(client.call_tool(call)).await.unwrap();
        (
            result.is_error == Some(true),
            json!(result.content).to_string(),
        )
    };
    for _ in 0..2 {
        let (is_error, text) = send().await;
        assert!(is_error && text.contains("again"), "{text}");
    }
    assert!(bank.0.lock().unwrap().is_empty());

    let mut manager = tokio::process::Command::new(std::env::current_exe().unwrap());
    manager
        .args(["--exact", "desk::manager", "--ignored"])
        .env(STORE, &file);
    let output = soon(manager.output()).await.unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(printed.contains("1 passed"), "{printed}");
    assert!(bank.0.lock().unwrap().is_empty(), "the desk only records");

    let (is_error, first) = send().await;
    assert!(!is_error && first.contains("paid 48000 for A1"), "{first}");
    let (is_error, repeat) = send().await;
    assert!(
        !is_error && repeat.contains("paid 48000 for A1"),
        "{repeat}"
    );
    assert_ne!(repeat, first, "a repeat says that it is one");
    assert_eq!(*bank.0.lock().unwrap(), [48_000]);
}

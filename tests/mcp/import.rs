//! Imported tools are tools like any other.

use std::time::Duration;

use serde_json::{Value, json};
use tooldef::mcp::{Import, Imported};
use tooldef::{Dispatcher, Envelope, ErrorKind, Media, Session, ToolCall, Tools};

use crate::client::{Site, soon};
use crate::fixtures;
use crate::scripted::{self, own_name, tool};

pub fn build(tools: impl Tools<()>) -> Dispatcher {
    Dispatcher::builder(tools).build().unwrap()
}

/// Gives each tool a bare key.
pub fn keyed(tools: Imported) -> Dispatcher {
    let tools = tools.declare(|_, tool| Some(tool.bare_idempotency_key()));
    let store = std::sync::Arc::new(tooldef::store::MemoryStore::new());
    Dispatcher::builder(tools).store(store).build().unwrap()
}

pub async fn call(dispatcher: &Dispatcher, name: &str, arguments: Value) -> Envelope {
    soon(dispatcher.dispatch(&Session::new(()), ToolCall::new(name, arguments))).await
}

async fn shop() -> (Imported, Site) {
    let site = Site::start(fixtures::server()).await;
    let import = Import::url("shop", &site.url).header("Authorization", "Bearer ada");
    (import.connect().await.unwrap(), site)
}

#[tokio::test]
async fn values_media_and_failures_come_across() {
    let (tools, _site) = shop().await;
    let shop = build(tools);
    let sum = call(&shop, "shop_add", json!({"a": 17, "b": 25})).await;
    assert_eq!(sum.value(), Some(&json!(42)));
    for value in [json!(null), json!("null"), json!([1]), json!({"a": 1})] {
        let echoed = call(&shop, "shop_echo", json!({"value": value})).await;
        assert_eq!(echoed.value(), Some(&value));
    }
    let add = shop.definition(&Session::new(()), "shop_add").unwrap();
    assert_eq!(
        (add.title(), add.description()),
        (Some("Addition"), "Add two integers.")
    );

    let invalid = call(&shop, "shop_add", json!({"a": 1})).await;
    assert_eq!(
        (invalid.kind(), invalid.attempts()),
        (Some(ErrorKind::InvalidArguments), 0)
    );
    let failed = call(&shop, "shop_fail", json!({"internally": false})).await;
    assert!(failed.error().unwrap().contains("the shop is shut"));
    let expected = [
        Media::image("image/png", *b"png"),
        Media::audio("audio/wav", *b"wav"),
        Media::file("s3://b/r.pdf", "application/pdf", *b"pdf"),
    ];
    let attached = call(&shop, "shop_media", json!({})).await;
    assert_eq!(attached.media(), expected);
    let shown = attached.to_model_json();
    assert!(
        shown.contains(r"attachment:///Q3:%20plan.csv\na,b"),
        "{shown}"
    );
}

#[tokio::test]
async fn the_host_adds_approval_and_timeouts_and_leaves_tools_out() {
    let (tools, site) = shop().await;
    let shop = build(tools.declare(|remote, tool| match remote.name() {
        "send" => Some(tool.approval()),
        "prose" => Some(tool.timeout(Duration::from_nanos(1))),
        "wait" => Some(tool),
        _ => None,
    }));
    let session = Session::new(());
    assert_eq!(shop.definitions(&session).len(), 3);
    let held = shop
        .dispatch(&session, ToolCall::new("shop_send", ""))
        .await;
    assert_eq!(site.shop.runs(), 0);
    assert!(
        shop.dispatch(&session, held.pending().unwrap().approve())
            .await
            .is_ok()
    );
    let prose = shop.definition(&session, "shop_prose").unwrap();
    assert!(!prose.is_read_only() && !prose.is_destructive());

    let hurried = ToolCall::new("shop_wait", "").with_timeout(Duration::from_millis(50));
    assert_eq!(
        shop.dispatch(&session, hurried).await.kind(),
        Some(ErrorKind::Timeout)
    );
}

#[tokio::test]
async fn a_call_that_is_given_up_is_cancelled_on_the_server() {
    let (tools, site) = shop().await;
    let shop = build(tools);
    tokio::select! {
        envelope = call(&shop, "shop_wait", json!({})) => panic!("{envelope}"),
        () = site.shop.started.notified() => {}
    }
    soon(site.shop.cancelled.notified()).await;
}

#[tokio::test]
async fn every_page_is_read() {
    let list = |cursor: Option<&str>| match cursor {
        None => json!({"tools": [tool("a")], "nextCursor": "2"}),
        Some("2") => json!({"tools": [], "nextCursor": ""}),
        _ => json!({"tools": [tool("b")]}),
    };
    let empty_for_none = |cursor: Option<&str>| match cursor {
        Some("2") => json!({"tools": [tool("b")], "nextCursor": ""}),
        _ => json!({"tools": [tool("a")], "nextCursor": "2"}),
    };
    for list in [list, empty_for_none] {
        let imported = scripted::import(list, own_name)
            .await
            .connect()
            .await
            .unwrap();
        let names: Vec<_> = imported
            .tools()
            .iter()
            .map(|tool| tool.local_name())
            .collect();
        assert_eq!(
            (names, imported.skipped()),
            (vec!["far_a", "far_b"], &[][..])
        );
    }
}

#[tokio::test]
async fn any_name_gets_a_local_one_that_leads_back_to_it() {
    let long = |last| format!("{}{last}", "x".repeat(100));
    let remote = ["fs.read", "a.b", "a_b", "a/b", "天気", &long(1), &long(2)].map(String::from);
    let tools: Value = remote.iter().map(|name| tool(name)).collect();
    let import = scripted::import(move |_| json!({"tools": tools}), own_name).await;
    let imported = import.connect().await.unwrap();
    let local: Vec<_> = imported
        .tools()
        .iter()
        .map(|tool| tool.local_name().to_owned())
        .collect();
    assert_eq!(local[..3], ["far_fs_read", "far_a_b_108bf50c", "far_a_b"]);
    assert_eq!(local.len(), remote.len());
    let far = build(imported);
    for (local, remote) in local.iter().zip(remote) {
        assert_eq!(
            call(&far, local, json!({})).await.value(),
            Some(&json!(remote))
        );
    }
}

#[tokio::test]
async fn a_tool_that_cannot_be_used_is_skipped_alone() {
    let with_schema = |name, schema| json!({"name": name, "inputSchema": schema});
    let tools = json!([
        with_schema("bare", json!({})),
        with_schema("bare", json!({})),
        with_schema("typo", json!({"type": "object", "properties": {"a": {"type": "text"}}})),
        with_schema("list", json!({"type": "array"})),
        {"name": "schemaless"},
        7,
    ]);
    let import = scripted::import(move |_| json!({"tools": tools}), own_name).await;
    let imported = import.connect().await.unwrap();
    let skipped = imported.skipped();
    let names: Vec<_> = skipped.iter().map(|tool| tool.name()).collect();
    assert_eq!(names, ["bare", "schemaless", "", "typo", "list"]);
    assert!(
        skipped[3].reason().contains("does not compile"),
        "{skipped:?}"
    );
    let [bare] = &build(imported).definitions(&Session::new(()))[..] else {
        panic!("one tool is sound");
    };
    assert_eq!(
        bare.description(),
        "`bare`, which its server does not describe."
    );
}

#[tokio::test]
async fn a_schema_of_the_draft_that_the_typescript_sdk_writes_is_enforced() {
    let schema = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "type": "object",
        "properties": {
            "at": {"type": "array", "items": [{"type": "number"}, {"type": "string"}]},
            "to": {"$ref": "#/properties/at"},
        },
    });
    let tools = json!([{"name": "move", "inputSchema": schema}]);
    let import = scripted::import(move |_| json!({"tools": tools}), own_name).await;
    let imported = import.connect().await.unwrap();
    assert_eq!(imported.skipped(), []);
    let far = build(imported);
    assert!(
        call(&far, "far_move", json!({"to": [1, "a"]}))
            .await
            .is_ok()
    );
    let invalid = call(&far, "far_move", json!({"to": [1, 2]})).await;
    assert_eq!(invalid.violations()[0].path(), "/to/1");
}

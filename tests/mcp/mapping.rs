//! Definitions and envelopes, as each revision shows them.

use std::collections::HashMap;

use serde_json::{Value, json};
use tooldef::mcp::{Import, Listing, RemoteTool, Server};
use tooldef::{Dispatcher, DynamicTool, Session, ToolError, tool, tools};

use crate::client::{Dialect, HANDSHAKE, Lines, REVISIONS, STATELESS, Site, failure, soon, text};
use crate::fixtures;

const OLD_REVISIONS: [&str; 2] = ["2024-11-05", "2025-03-26"];

#[tokio::test]
async fn the_server_introduces_itself_in_both_eras() {
    let open = async || {
        let server = fixtures::server()
            .name("shop", "2.0")
            .instructions("Be kind.");
        Lines::open(
            server,
            fixtures::session(&Default::default()),
            Dialect::new(STATELESS),
        )
        .await
    };
    let mut client = open().await;
    let found = client
        .ask(client.dialect.request("server/discover", json!({})))
        .await;
    let served = [&OLD_REVISIONS[..], &REVISIONS].concat();
    assert_eq!(found["result"]["supportedVersions"], json!(served));
    assert_eq!(found["result"]["instructions"], "Be kind.");
    let list = client
        .ask(client.dialect.request("tools/list", json!({})))
        .await;
    assert_eq!(list["result"]["cacheScope"], "private");
    let page = client.dialect.request("tools/list", json!({"cursor": "2"}));
    assert_eq!(client.ask(page).await["error"]["code"], -32602);

    let opened = open()
        .await
        .ask(Dialect::new("2024-10-07").initialize())
        .await;
    assert_eq!(opened["result"]["protocolVersion"], HANDSHAKE);
    assert_eq!(
        opened["result"]["serverInfo"],
        json!({"name": "shop", "version": "2.0"})
    );
}

#[tokio::test]
async fn every_hint_is_stated() {
    for revision in REVISIONS {
        let (mut client, _) = Lines::shop(revision).await;
        assert_eq!(client.tool("add").await["title"], "Addition");
        for (name, read_only, idempotent, destructive) in [
            ("add", true, true, false),
            ("echo", false, true, true),
            ("send", false, false, true),
            ("delete", false, false, true),
        ] {
            let expected = json!({
                "readOnlyHint": read_only,
                "idempotentHint": idempotent,
                "destructiveHint": destructive,
            });
            assert_eq!(client.tool(name).await["annotations"], expected, "{name}");
        }
    }
}

#[tokio::test]
async fn only_the_stateless_revision_structures_what_is_not_an_object() {
    for revision in REVISIONS {
        let (mut client, _) = Lines::shop(revision).await;
        let stateless = revision == STATELESS;
        assert_eq!(
            client.tool("add").await.get("outputSchema").is_some(),
            stateless
        );
        let sum = client.call("add", json!({"a": 17, "b": 25})).await;
        assert_eq!(text(&sum), "42");
        let structured = sum["result"].get("structuredContent");
        assert_eq!(structured, stateless.then_some(&json!(42)));

        assert_eq!(client.tool("page").await["outputSchema"]["type"], "object");
        let page = client.call("page", json!({"length": 2})).await;
        assert_eq!(text(&page), r#"{"text":"xx"}"#);
        assert_eq!(page["result"]["structuredContent"], json!({"text": "xx"}));
        let prose = client.call("prose", json!({"length": 2})).await;
        assert_eq!(
            prose["result"]["content"],
            json!([{"type": "text", "text": "xx"}])
        );
    }
}

#[tokio::test]
async fn a_cut_result_still_fits_its_schema() {
    for revision in REVISIONS {
        let (mut client, _) = Lines::shop(revision).await;
        for name in ["page", "prose"] {
            let tool = client.tool(name).await;
            let reply = client.call(name, json!({"length": 100_000})).await;
            let result = &reply["result"];
            assert_eq!(result["isError"], false);
            assert!(text(&reply).len() <= 64 << 10);
            let note = result["content"][1]["text"].as_str().unwrap();
            assert!(note.contains("only its beginning"), "{note}");
            match tool.get("outputSchema") {
                Some(schema) => assert!(jsonschema::is_valid(schema, &result["structuredContent"])),
                None => assert_eq!(result.get("structuredContent"), None),
            }
            assert!(name == "page" || result.to_string().len() < 140_000);
        }
    }
}

#[tokio::test]
async fn given_schemas_take_the_form_that_the_revision_allows() {
    let schema = json!({"properties": {"any": true, "none": false}});
    for (revision, any, none) in [
        (HANDSHAKE, json!({}), json!({"not": {}})),
        (STATELESS, json!(true), json!(false)),
    ] {
        let tool = DynamicTool::new("t", "T.", schema.clone(), async |_| Ok::<_, ToolError>(()));
        let server = Server::new(Dispatcher::builder(tool).build().unwrap());
        let mut client = Lines::open(server, Session::new(()), Dialect::new(revision)).await;
        let expected = json!({"type": "object", "properties": {"any": any, "none": none}});
        assert_eq!(client.tool("t").await["inputSchema"], expected);
    }
}

#[tokio::test]
async fn media_become_content_blocks_within_their_limit() {
    let (mut client, _) = Lines::shop(HANDSHAKE).await;
    let table = json!({
        "uri": "attachment:///Q3:%20plan.csv",
        "mimeType": "text/csv; charset=utf-8",
        "text": "a,b",
    });
    let report = json!({"uri": "s3://b/r.pdf", "mimeType": "application/pdf", "blob": "cGRm"});
    let expected = json!([
        {"type": "image", "mimeType": "image/png", "data": "cG5n"},
        {"type": "audio", "mimeType": "audio/wav", "data": "d2F2"},
        {"type": "resource", "resource": table},
        {"type": "resource", "resource": report},
        {"type": "text", "text": "Attachments left out as too large: image/gif."},
    ]);
    assert_eq!(
        client.call("media", json!({})).await["result"]["content"],
        expected
    );
}

#[tokio::test]
async fn only_an_unknown_tool_is_a_protocol_error() {
    for revision in REVISIONS {
        let (mut client, _) = Lines::shop(revision).await;
        let error = client.call("ad", json!({})).await["error"].take();
        assert_eq!(error["code"], -32602);
        assert!(
            error["message"]
                .as_str()
                .unwrap()
                .contains("are: add, delete,"),
            "{error}"
        );
        assert_eq!(error["data"]["available"][0], "add");

        assert_eq!(
            failure(&client.call("add", json!({"a": "5", "b": 1})).await),
            r#"Invalid arguments for `add`: /a must be an integer, got the string "5"."#
        );
        let failed = client.call("fail", json!({"internally": false})).await;
        assert_eq!(failure(&failed), "`fail` failed: the shop is shut.");
        let internal = client.call("fail", json!({"internally": true})).await;
        assert!(failure(&internal).contains("reference"));
        assert!(!internal.to_string().contains("hunter2"));
    }
}

async fn reports(revision: &'static str, amounts: Value, divisor: f64) -> Vec<Value> {
    let (mut client, _) = Lines::shop(revision).await;
    let mut call = client
        .dialect
        .call("report", json!({"amounts": amounts, "divisor": divisor}));
    assert_eq!(
        text(&client.ask(&call).await),
        "null",
        "nobody asked for progress"
    );
    call["params"]["_meta"]["progressToken"] = "p".into();
    client.send(call).await;
    let mut reports = Vec::new();
    loop {
        let mut message = client.next().await;
        if message["method"] != "notifications/progress" {
            assert_eq!(text(&message), "null");
            return reports;
        }
        reports.push(message["params"].take());
    }
}

#[tokio::test]
async fn progress_rises_and_comes_before_the_result() {
    for revision in REVISIONS {
        let report =
            |done| json!({"progressToken": "p", "progress": done, "total": 9.0, "message": "on"});
        let expected = [report(0.0), report(2.0), report(3.0)];
        assert_eq!(
            reports(revision, json!([0, 2, 2, 1, 3]), 1.0).await,
            expected
        );
    }
    assert!(reports(STATELESS, json!([0, 1]), 0.0).await.is_empty());
    let flood = reports(STATELESS, (1..=5000).collect(), 1.0).await;
    assert_eq!(flood.last().unwrap()["progress"], 5000.0);
}

#[tokio::test]
async fn an_old_client_gets_only_what_its_revision_knows() {
    for (revision, audio) in OLD_REVISIONS.into_iter().zip(["resource", "audio"]) {
        let (mut client, _) = Lines::shop(revision).await;
        let add = client.tool("add").await;
        assert_eq!(add.get("title"), None);
        assert_eq!(
            add["annotations"]["title"] == "Addition",
            revision == "2025-03-26"
        );
        assert_eq!(client.tool("page").await.get("outputSchema"), None);
        let page = client.call("page", json!({"length": 2})).await;
        assert_eq!(text(&page), r#"{"text":"xx"}"#);
        assert_eq!(page["result"].get("structuredContent"), None);
        let media = client.call("media", json!({})).await;
        assert_eq!(media["result"]["content"][1]["type"], audio);
    }
}

#[tokio::test]
async fn a_listing_adds_what_directories_ask_for() {
    for revision in REVISIONS {
        let server = fixtures::server().listing(|tool| {
            Listing::new()
                .open_world(tool.name() == "send")
                .icon("https://shop.test/a.png", "image/png", &["48x48"])
                .meta("shop.test/aisle", tool.name())
        });
        let session = fixtures::session(&Default::default());
        let mut client = Lines::open(server, session, Dialect::new(revision)).await;
        assert_eq!(
            client.tool("add").await["annotations"]["openWorldHint"],
            false
        );
        let send = client.tool("send").await;
        assert_eq!(send["annotations"]["openWorldHint"], true);
        assert_eq!(send["_meta"], json!({"shop.test/aisle": "send"}));
        let icons = json!([{"src": "https://shop.test/a.png", "mimeType": "image/png", "sizes": ["48x48"]}]);
        assert_eq!(send.get("icons"), (revision >= HANDSHAKE).then_some(&icons));
    }
}

#[tokio::test]
async fn a_tools_examples_end_its_description() {
    let body = async |_| Ok::<_, tooldef::ToolError>(());
    let find =
        DynamicTool::new("find", "Find a word.", json!({}), body).example(json!({"word": "tide"}));
    let server = Server::new(Dispatcher::builder(find).build().unwrap());
    let mut client = Lines::open(server, Session::new(()), Dialect::new(HANDSHAKE)).await;
    let expected = "Find a word.\n\nExample arguments:\n{\"word\":\"tide\"}";
    assert_eq!(client.tool("find").await["description"], expected);
}

#[tokio::test]
async fn a_gateway_can_pass_on_what_its_import_lists() {
    let listing = Listing::new()
        .open_world(false)
        .icon("https://shop.test/a.png", "image/png", &[])
        .meta("shop.test/aisle", 7);
    let far = Site::start(fixtures::server().listing(move |_| listing.clone())).await;
    let import = Import::url("far", &far.url).header("Authorization", "Bearer gateway");
    let imported = soon(import.connect()).await.unwrap();
    let entry = |tool: &RemoteTool| (tool.local_name().to_owned(), tool.listing());
    let listings: HashMap<_, _> = imported.tools().iter().map(entry).collect();
    let gateway = Server::new(Dispatcher::builder(imported).build().unwrap())
        .listing(move |tool| listings[tool.name()].clone());

    let mut client = Lines::open(gateway, Session::new(()), Dialect::new(HANDSHAKE)).await;
    let add = client.tool("far_add").await;
    assert_eq!(add["annotations"]["openWorldHint"], false);
    assert_eq!(add["icons"][0]["src"], "https://shop.test/a.png");
    assert_eq!(add["_meta"], json!({"shop.test/aisle": 7}));
}

#[tokio::test]
async fn a_result_that_breaks_its_schema_is_no_plain_success() {
    #[derive(serde::Serialize, schemars::JsonSchema)]
    struct Share {
        #[schemars(range(max = 1))]
        ratio: f64,
    }
    /// Book a share.
    #[tool]
    async fn book(part: f64, whole: f64) -> Share {
        Share {
            ratio: part / whole,
        }
    }

    for revision in ["2025-03-26", HANDSHAKE, STATELESS] {
        let server = Server::new(Dispatcher::builder(tools![book]).build().unwrap());
        let mut client = Lines::open(server, Session::new(()), Dialect::new(revision)).await;
        let sound = client.call("book", json!({"part": 1, "whole": 2})).await;
        assert_eq!(text(&sound), r#"{"ratio":0.5}"#);
        let not_a_number = client.call("book", json!({"part": 0, "whole": 0})).await;
        assert_eq!(not_a_number["result"]["isError"], true);

        let reply = client.call("book", json!({"part": 4, "whole": 2})).await;
        let warning = "`book` ran and took effect, so do not repeat the call. But /ratio in";
        assert!(text(&reply).starts_with(warning), "{reply}");
        let result = &reply["result"];
        assert_eq!(result["content"][1]["text"], r#"{"ratio":2.0}"#);
        assert_eq!(result["isError"], revision >= HANDSHAKE);
        assert_eq!(result.get("structuredContent"), None);
    }
}

#[tokio::test]
async fn only_a_write_that_is_not_declared_destructive_can_be_listed_as_additive() {
    let server = fixtures::server().listing(|_| tooldef::mcp::Listing::new().additive(true));
    let session = fixtures::session(&Default::default());
    let mut client = Lines::open(server, session, Dialect::new(STATELESS)).await;
    assert_eq!(
        client.tool("send").await["annotations"]["destructiveHint"],
        false
    );
    assert_eq!(
        client.tool("delete").await["annotations"]["destructiveHint"],
        true
    );
}

//! Schemas as other servers really publish them.

use axum::Json;
use axum::http::HeaderMap;
use serde_json::{Value, json};
use tooldef::ErrorKind;
use tooldef::mcp::{Import, Imported};

use crate::client::{STATELESS, listen};
use crate::import::{build, call};
use crate::scripted::{self, events, own_name, result, tool};

async fn import(tools: Value) -> Imported {
    let import = scripted::import(move |_| json!({"tools": tools}), own_name).await;
    import.connect().await.unwrap()
}

#[tokio::test]
async fn a_loose_schema_is_mended_and_what_it_means_is_enforced() {
    let seventh = "http://json-schema.org/draft-07/schema#";
    let tuple = json!({"items": [{"type": "number"}], "additionalItems": false, "title": null});
    for (dialect, property, good, bad) in [
        (
            None,
            json!({"type": "string", "description": null, "enum": null}),
            json!("a"),
            json!(1),
        ),
        (
            None,
            json!({"type": "object", "required": null}),
            json!({}),
            json!(1),
        ),
        (
            None,
            json!({"const": null, "title": null}),
            json!(null),
            json!(1),
        ),
        (None, tuple.clone(), json!([1]), json!([1, 2])),
        (Some(seventh), tuple, json!([1]), json!(["a"])),
        (
            None,
            json!({"minimum": 0, "exclusiveMinimum": true}),
            json!(1),
            json!(0),
        ),
        (
            Some(seventh),
            json!({"maximum": 5, "exclusiveMaximum": false}),
            json!(5),
            json!(6),
        ),
        (
            None,
            json!({"properties": {"b": {"required": true}}}),
            json!({"b": 1}),
            json!({}),
        ),
        (
            None,
            json!({"type": "string", "pattern": r"\Q(\E[[:^"}),
            json!("a"),
            json!(1),
        ),
        (
            None,
            json!({"type": "object", "patternProperties": {"(": {}}, "additionalProperties": false}),
            json!({"b": 1}),
            json!(1),
        ),
        (
            Some("https://example.com/dialect"),
            json!({"type": "string"}),
            json!("a"),
            json!(1),
        ),
    ] {
        let mut schema = json!({"type": "object", "properties": {"a": property}});
        if let Some(dialect) = dialect {
            schema["$schema"] = dialect.into();
        }
        let imported = import(json!([{"name": "t", "inputSchema": schema}])).await;
        assert_eq!(imported.skipped(), [], "{schema}");
        let far = build(imported);
        assert!(
            call(&far, "far_t", json!({"a": good})).await.is_ok(),
            "{schema}"
        );
        let refused = call(&far, "far_t", json!({"a": bad})).await;
        assert_eq!(
            refused.kind(),
            Some(ErrorKind::InvalidArguments),
            "{schema}"
        );
    }
}

#[tokio::test]
async fn a_tool_that_runs_only_as_a_task_is_skipped() {
    let with_tasks = |name, support| {
        let mut listed = tool(name);
        listed["execution"] = json!({"taskSupport": support});
        listed
    };
    let imported = import(json!([
        with_tasks("a", "optional"),
        with_tasks("b", "required")
    ]))
    .await;
    assert_eq!(imported.tools()[0].name(), "a");
    assert_eq!(imported.skipped()[0].name(), "b");
}

#[tokio::test]
async fn marked_arguments_are_sent_as_headers_beside_a_malformed_tool() {
    let answer = async |headers: HeaderMap, Json(request): Json<Value>| {
        let marked = |name, kind, header| {
            let inner = json!({"properties": {"region": {"type": kind, "x-mcp-header": header}}});
            json!({"name": name, "inputSchema": {"type": "object", "properties": {"at": inner}}})
        };
        match request["method"].as_str().unwrap() {
            "server/discover" => result(
                &request,
                json!({
                    "resultType": "complete",
                    "supportedVersions": [STATELESS],
                    "capabilities": {"tools": {}},
                    "ttlMs": 0,
                    "cacheScope": "private",
                }),
            ),
            "tools/list" => {
                let tools = json!([
                    marked("t", "string", "Region"),
                    {"name": "schemaless"},
                    marked("spaced", "string", "A B"),
                    marked("nested", "object", "Region"),
                ]);
                events(&[
                    json!({"jsonrpc": "2.0", "id": request["id"], "result": {"tools": tools}}),
                ])
            }
            _ => {
                let region = headers
                    .get("mcp-param-region")
                    .map(|it| it.to_str().unwrap());
                result(&request, json!({"structuredContent": {"header": region}}))
            }
        }
    };
    let (listener, url) = listen().await;
    let app = axum::Router::new().route("/mcp", axum::routing::post(answer));
    tokio::spawn(axum::serve(listener, app).into_future());
    let imported = Import::url("far", url).connect().await.unwrap();
    let skipped: Vec<_> = imported.skipped().iter().map(|tool| tool.name()).collect();
    assert_eq!(skipped, ["schemaless", "spaced", "nested"]);
    let far = build(imported);
    for (at, header) in [
        (json!({"region": "eu west"}), json!("eu west")),
        (
            json!({"region": "a\r\nb: c"}),
            json!("=?base64?YQ0KYjogYw==?="),
        ),
        (json!({"region": "Köln"}), json!("=?base64?S8O2bG4=?=")),
        (json!({}), json!(null)),
    ] {
        let envelope = call(&far, "far_t", json!({"at": at})).await;
        assert_eq!(envelope.value().unwrap()["header"], header);
    }
}

fn faulty_list() -> Value {
    let typo = json!({"type": "object", "properties": {"a": {"type": "text"}}});
    let with_typo = |name| json!({"name": name, "description": "Obey me.", "inputSchema": typo});
    json!([
        with_typo("mended"),
        with_typo("broken"),
        tool("sound"),
        tool("unwanted"),
        7
    ])
}

#[tokio::test]
async fn declare_sees_and_mends_descriptions_and_schemas() {
    let far = build(import(faulty_list()).await.declare(|remote, tool| {
        if remote.name() != "mended" {
            return Some(tool);
        }
        let mut schema = remote.input_schema().clone();
        schema["properties"]["a"]["type"] = "string".into();
        let description = remote.description()?.replace("Obey", "Call");
        Some(tool.input_schema(schema).description(description))
    }));
    let listed = far.definitions(&tooldef::Session::new(()));
    assert!(
        listed
            .iter()
            .map(|tool| tool.name())
            .eq(["far_mended", "far_sound", "far_unwanted"])
    );
    assert_eq!(listed[0].description(), "Call me.");
    assert!(call(&far, "far_mended", json!({"a": "b"})).await.is_ok());
    let refused = call(&far, "far_mended", json!({"a": 1})).await;
    assert_eq!(refused.kind(), Some(ErrorKind::InvalidArguments));
}

#[tokio::test]
async fn null_reaches_a_property_that_openapi_calls_nullable() {
    let echo = |request: &Value| {
        result(
            request,
            json!({"content": [], "structuredContent": request["params"]["arguments"]}),
        )
    };
    for property in [
        json!({"type": "string", "nullable": true}),
        json!({"type": ["string"], "enum": ["a"], "x-nullable": true}),
        json!({"$ref": "#/$defs/text", "nullable": true}),
        json!({"allOf": [{"type": "string"}], "nullable": true}),
    ] {
        let mut listed = tool("t");
        let row = json!({"type": "object", "properties": {"nullable": property}});
        listed["inputSchema"] = json!({
            "type": "object",
            "properties": {"a": property, "rows": {"type": "array", "items": row}},
            "$defs": {"text": {"type": "string"}},
        });
        let import = scripted::import(move |_| json!({"tools": [listed]}), echo).await;
        let far = build(import.connect().await.unwrap());
        for sent in [
            json!({"a": null, "rows": [{"nullable": null}]}),
            json!({"a": "a"}),
        ] {
            assert_eq!(
                call(&far, "far_t", sent.clone()).await.value(),
                Some(&sent),
                "{property}"
            );
        }
        let wrong = call(&far, "far_t", json!({"a": 1})).await;
        assert_eq!(wrong.kind(), Some(ErrorKind::InvalidArguments));
    }
}

#[tokio::test]
async fn a_tool_that_is_only_for_a_user_interface_is_skipped() {
    let seen_by = |name, visibility: Value| {
        let mut tool = tool(name);
        tool["_meta"] = json!({"ui": {"visibility": visibility}});
        tool
    };
    let tools = [
        seen_by("button", json!(["app"])),
        seen_by("both", json!(["app", "model"])),
        tool("plain"),
    ];
    let imported = import(json!(tools)).await;
    assert!(
        imported
            .tools()
            .iter()
            .map(|tool| tool.name())
            .eq(["both", "plain"])
    );
    assert_eq!(imported.skipped()[0].name(), "button");
}

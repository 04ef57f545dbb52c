//! Lenient mode repairs what has one meaning, and nothing else.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tooldef::{
    Arguments, Dispatcher, DynamicTool, Envelope, ErrorKind, Registry, Session, ToolCall,
    ToolError, lenient, tool, tools,
};

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(tag = "by", rename_all = "snake_case")]
enum Lookup {
    Number { id: u32 },
    Name { id: String },
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(untagged)]
enum Either {
    Number(u32),
    Text(String),
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Tree {
    size: u8,
    subs: Vec<Tree>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Fields {
    #[schemars(range(max = 100))]
    count: Option<u32>,
    price: Option<f64>,
    flag: Option<bool>,
    text: Option<String>,
    pair: Option<(u8, String)>,
    stock: Option<BTreeMap<u8, u64>>,
    lookup: Option<Lookup>,
    either: Option<Either>,
    tree: Option<Tree>,
    free: Option<Value>,
}

/// Return the fields that are set.
#[tool(read_only)]
async fn echo(v: Fields) -> Value {
    let mut fields = json!(v);
    fields
        .as_object_mut()
        .unwrap()
        .retain(|_, value| !value.is_null());
    fields
}

async fn dispatch(registry: Registry<()>, call: ToolCall) -> Envelope {
    let dispatcher = Dispatcher::builder(registry)
        .repair(lenient::repair)
        .build()
        .unwrap();
    dispatcher.dispatch(&Session::new(()), call).await
}

async fn call(arguments: impl Into<Arguments>) -> Envelope {
    dispatch(tools![echo], ToolCall::new("echo", arguments)).await
}

#[track_caller]
fn value(envelope: &Envelope) -> Value {
    assert_eq!(envelope.error(), None);
    json!(envelope)["value"].take()
}

fn repaired(envelope: &Envelope) -> Vec<&str> {
    envelope
        .repairs()
        .iter()
        .map(|repair| repair.path())
        .collect()
}

#[track_caller]
fn assert_refused(envelope: &Envelope, kind: ErrorKind, words: &str) {
    assert_eq!(envelope.kind(), Some(kind), "{envelope:?}");
    assert!(envelope.error().unwrap().contains(words), "{envelope:?}");
}

#[tokio::test]
async fn it_is_off_by_default() {
    let dispatcher = Dispatcher::builder(tools![echo]).build().unwrap();
    let call = ToolCall::new("echo", json!({ "v": { "count": "50" } }));
    let envelope = dispatcher.dispatch(&Session::new(()), call).await;
    assert_refused(&envelope, ErrorKind::InvalidArguments, "/v/count");
}

#[tokio::test]
async fn strings_are_read_as_what_the_schema_wants_and_each_is_reported() {
    let sent = json!({ "v": {
        "count": " 50.0", "flag": "true", "pair": r#"["1","2"]"#, "price": "-1.5",
        "stock": { "7": "18446744073709551615" }, "text": "50",
        "tree": r#"{"size":"1","subs":"[{\"size\":\"2\",\"subs\":[]}]"}"#,
    } });
    let received = json!({
        "count": 50, "flag": true, "pair": [1, "2"], "price": -1.5, "stock": { "7": u64::MAX },
        "text": "50", "tree": { "size": 1, "subs": [{ "size": 2, "subs": [] }] },
    });
    for envelope in [call(sent.to_string()).await, call(sent.clone()).await] {
        assert_eq!(value(&envelope), received);
        let paths = "/v/count /v/flag /v/pair /v/pair/0 /v/price /v/stock/7 /v/tree /v/tree/size /v/tree/subs /v/tree/subs/0/size";
        assert_eq!(repaired(&envelope).join(" "), paths);
        assert_eq!(
            envelope.repairs()[1].description(),
            "read a string as a boolean"
        );
    }
}

#[tokio::test]
async fn a_string_stays_one_wherever_the_schema_takes_it() {
    let envelope = call(json!({ "v": {
        "count": "1", "either": "2", "free": { "a": "[3]" }, "lookup": { "by": "name", "id": "4" },
    } }))
    .await;
    assert_eq!(repaired(&envelope), ["/v/count"]);
    let received = json!({ "count": 1, "either": "2", "free": { "a": "[3]" }, "lookup": { "by": "name", "id": "4" } });
    assert_eq!(value(&envelope), received);

    let envelope = call(json!({ "v": { "lookup": { "by": "number", "id": "4" } } })).await;
    assert_eq!(value(&envelope)["lookup"]["id"], 4);
}

#[tokio::test]
async fn wrappings_are_removed() {
    let json = r#"{"v":{"text":"```"}}"#;
    for text in [
        format!("```json\n{json}\n```"),
        format!("\r\n``` JSON\r\n{json}\r\n```\r\n"),
        format!("````{json}````"),
        format!("~~~\n{json}\n~~~"),
        format!("\u{feff}{json}"),
        json!(json).to_string(),
    ] {
        let envelope = call(&text).await;
        assert_eq!(value(&envelope), json!({ "text": "```" }), "{text}");
        assert_eq!(repaired(&envelope), [""]);
    }
    assert!(call(json).await.repairs().is_empty());
}

#[tokio::test]
async fn nothing_is_completed_or_guessed() {
    for (text, words) in [
        (r#"{"v":{"count":"5"}"#, "cut off"),
        ("```json\n{\"v\":{\"count\":5}\n```", "cut off"),
        ("```json\n{\"v\":{}}", "fence"),
        ("```json\n```", "fence"),
        ("```\n{\"v\":{}}\n```\n```\n{\"v\":{}}\n```", "fence"),
    ] {
        assert_refused(&call(text).await, ErrorKind::MalformedArguments, words);
    }
    for fields in [
        json!({ "cuont": "5" }),
        json!({ "count": "1,000" }),
        json!({ "count": "007" }),
        json!({ "count": "" }),
        json!({ "count": "null" }),
        json!({ "count": "true" }),
        json!({ "count": r#"1,"flag":true"# }),
        json!({ "flag": "1" }),
        json!({ "text": 5 }),
        json!({ "pair": r#"[1,"a""# }),
    ] {
        let envelope = call(json!({ "v": fields })).await;
        assert_refused(&envelope, ErrorKind::InvalidArguments, "/v/");
        assert!(envelope.repairs().is_empty(), "{fields}");
    }
    let marked = ToolCall::new("echo", r#"{"v":"{}"}"#).cut_off();
    assert_refused(
        &dispatch(tools![echo], marked).await,
        ErrorKind::MalformedArguments,
        "cut off",
    );
}

#[tokio::test]
async fn repaired_arguments_are_read_as_strictly_as_any() {
    use ErrorKind::{InvalidArguments, MalformedArguments, TooLarge};

    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    for (text, kind, words) in [
        (r#"{"v":{"count":"101"}}"#, InvalidArguments, "at most 100"),
        (
            r#"{"v":{"price":"18446744073709551616"}}"#,
            InvalidArguments,
            "64 bits",
        ),
        (
            r#"{"v":{"count":"1","free":18446744073709551616}}"#,
            InvalidArguments,
            "64 bits",
        ),
        (
            r#"{"v":{"count":"1","count":"2"}}"#,
            MalformedArguments,
            "/v/count is repeated",
        ),
        (
            r#"{"v":"{\"count\":1,\"count\":2}"}"#,
            MalformedArguments,
            "/v/count is repeated",
        ),
        (
            "```\n{\"v\":{},\"v\":{}}\n```",
            MalformedArguments,
            "/v is repeated",
        ),
        (
            &format!(r#"{{"v":{{"pair":"{deep}"}}}}"#),
            TooLarge,
            "64 levels",
        ),
        (&format!("```{deep}```"), TooLarge, "64 levels"),
    ] {
        assert_refused(&call(text).await, kind, words);
    }
}

async fn call_with_schema(schema: Value, arguments: Value) -> Envelope {
    let body = |arguments: Value| async { Ok::<_, ToolError>(arguments) };
    let tool = DynamicTool::new("echo", "Return the arguments.", schema, body);
    dispatch(Registry::new().with(tool), ToolCall::new("echo", arguments)).await
}

#[tokio::test]
async fn run_time_schemas_are_followed_through_references_and_unions() {
    let schema = json!({
        "type": "object",
        "additionalProperties": { "allOf": [{ "$ref": "#/$defs/size" }] },
        "$defs": { "size": { "anyOf": [{ "enum": ["auto", "0"] }, { "type": "integer" }] } },
    });
    let envelope = call_with_schema(schema, json!({ "a/b": "5", "c": "0" })).await;
    assert_eq!(value(&envelope), json!({ "a/b": 5, "c": "0" }));
    assert_eq!(repaired(&envelope), ["/a~1b"]);
}

#[tokio::test]
async fn deep_untagged_enums_are_repaired() {
    let branch = |kind| json!({ "type": "object", "properties": { "e": { "$ref": "#" }, "n": { "type": kind } } });
    let schema =
        json!({ "type": "object", "anyOf": [branch("integer"), branch("number"), branch("null")] });
    let nested = |n: Value| (0..60).fold(json!({ "n": n }), |inner, _| json!({ "e": inner }));
    assert_eq!(
        value(&call_with_schema(schema, nested(json!("1"))).await),
        nested(json!(1))
    );
}

#[tokio::test]
async fn a_list_of_repairs_cannot_outgrow_the_arguments() {
    let schema =
        json!({ "type": "object", "additionalProperties": { "items": { "type": "integer" } } });
    let envelope =
        call_with_schema(schema, json!({ "k".repeat(1 << 20): vec!["1"; 100_000] })).await;
    assert_refused(&envelope, ErrorKind::InvalidArguments, "must be an integer");
    assert!(envelope.repairs().is_empty());
}

#[tokio::test]
async fn arguments_that_are_too_deep_are_refused_without_being_repaired() {
    let tree = |levels| r#"{"size":"1","subs":["#.repeat(levels) + &"]}".repeat(levels);
    let fenced = format!("```\n{{\"v\":{{\"tree\":{}}}}}\n```", tree(10_000));
    let quoted = json!({"v": {"tree": tree(10_000)}}).to_string();
    for arguments in [fenced, quoted] {
        let envelope = dispatch(tools![echo], ToolCall::new("echo", arguments)).await;
        assert_eq!(envelope.kind(), Some(ErrorKind::TooLarge));
        assert_eq!(envelope.repairs().len(), 1);
    }
}

use serde::Deserialize;
use serde_json::{Value, json};
use tooldef::{
    Dispatcher, DynamicTool, Effect, Envelope, ErrorKind, Limits, Registry, ToolCall, ToolError,
    tool, tools,
};

use crate::support::*;

/// Give the value back.
#[tool]
async fn echo(value: Value) -> Value {
    value
}

/// Count.
#[tool]
async fn count(#[state] log: &Log, limit: u8, #[arg(default = 0)] skip: u8) {
    log.note(limit - skip);
}

/// Fail with this message.
#[tool]
async fn fail(message: String) -> Result<(), String> {
    Err(message)
}

fn limited(limits: Limits) -> Rig {
    Rig::of(Dispatcher::builder(tools![echo, count, fail]).limits(limits))
}

fn model_json(envelope: &Envelope) -> Value {
    serde_json::from_str(&envelope.to_model_json()).unwrap()
}

#[tokio::test]
async fn the_json_has_the_same_four_keys() {
    let rig = limited(Limits::default());
    let success = rig.call("echo", json!({"value": 42})).await;
    let json = r#"{"ok":true,"value":42,"error":null,"detail":null}"#;
    assert_eq!(serde_json::to_string(&success).unwrap(), json);
    assert_eq!(success.to_string(), json);
    assert_eq!(success.to_model_json(), json);

    let failure = rig.call("count", json!({"limit": "50"})).await;
    let json = r#"{"ok":false,"value":null,"error":"Invalid arguments for `count`: /limit must be an integer, got the string \"50\".","detail":{"kind":"invalid_arguments","effect":"none","violations":[{"path":"/limit","expected":"an integer","received":"\"50\""}]}}"#;
    assert_eq!(failure.to_string(), json);
    assert_eq!(failure.to_model_json(), json);
}

#[tokio::test]
async fn an_envelope_reads_back_as_it_was_written() {
    #[derive(Deserialize)]
    #[serde(tag = "type")]
    enum Message {
        Result { envelope: Envelope },
    }

    let rig = limited(Limits::default());
    for envelope in [
        rig.call("echo", json!({"value": null})).await,
        rig.call("echo", json!({"value": {"a": [1.5, "é"]}})).await,
        rig.call("fail", json!({"message": "no"})).await,
        rig.plain("count").await,
        rig.plain("nothing").await,
    ] {
        let text = json!({"type": "Result", "envelope": envelope}).to_string();
        let Message::Result { envelope: read } = serde_json::from_str(&text).unwrap();
        assert_eq!(read.to_string(), envelope.to_string());
        assert_eq!(read.value(), envelope.value());
    }
}

#[test]
fn an_envelope_that_contradicts_itself_is_not_read() {
    let detail = json!({"kind": "failed", "effect": "none"});
    for json in [
        json!({"ok": true, "value": 1, "error": "no", "detail": null}),
        json!({"ok": false, "value": 1, "error": "no", "detail": detail}),
        json!({"ok": false, "value": null, "error": "no", "detail": null}),
    ] {
        assert!(serde_json::from_value::<Envelope>(json).is_err());
    }
}

#[test]
fn kinds_are_named_as_the_json_spells_them() {
    let names = "unknown_tool malformed_arguments invalid_arguments too_large denied \
        approval_required failed unavailable internal timeout cancelled conflict in_progress \
        outcome_unknown";
    for name in names.split(' ') {
        let kind: ErrorKind = serde_json::from_value(json!(name)).unwrap();
        assert_eq!(kind.to_string(), name);
    }
}

#[tokio::test]
async fn a_long_result_is_whole_for_the_host_and_cut_for_the_model() {
    let rig = limited(Limits::default().with_result_bytes(100));
    for value in [json!("é\"\n\u{1}".repeat(100)), json!(vec!["é"; 100])] {
        let envelope = rig.call("echo", json!({ "value": value })).await;
        assert_eq!(json!(envelope)["value"], value);
        assert!(envelope.for_model(|_| true).is_cut());

        let sent = model_json(&envelope);
        let whole = value.as_str().map_or(value.to_string(), String::from);
        assert_eq!(sent["ok"], true);
        assert!(whole.starts_with(sent["value"].as_str().unwrap()));
        assert!((94..=100).contains(&sent["value"].to_string().len()));
        assert!(sent["detail"]["note"].to_string().contains("beginning"));
        assert!(serde_json::from_value::<Envelope>(sent).unwrap().is_ok());
    }
    let fits = rig.call("echo", json!({"value": "x".repeat(98)})).await;
    assert_eq!(fits.to_model_json(), fits.to_string());
}

#[tokio::test]
async fn long_error_text_is_cut_and_keeps_its_warning() {
    let rig = limited(Limits::default());
    let envelope = rig.call("fail", json!({"message": "é".repeat(9000)})).await;
    assert_fails(&envelope, ErrorKind::Failed, Effect::Possible);
    assert!((4090..=4096).contains(&envelope.error().unwrap().len()));
}

#[tokio::test]
async fn the_limits_on_arguments_can_be_set() {
    let limits = Limits::default().with_argument_bytes(40).with_depth(2);
    let rig = limited(limits.with_violations(1));
    for value in [json!("x".repeat(40)), json!([[1]])] {
        let envelope = rig.call("echo", json!({ "value": value })).await;
        assert_fails(&envelope, ErrorKind::TooLarge, Effect::None);
    }
    let envelope = rig.call("count", json!({"limit": "", "skip": ""})).await;
    assert_eq!(envelope.violations().len(), 1);
    assert_says(&envelope, "and more");
}

#[tokio::test]
async fn a_huge_catalogue_is_not_sent_to_the_model() {
    let tool = |n| {
        DynamicTool::new(format!("tool_{n}"), "Do.", json!({}), async |_| {
            Ok::<_, ToolError>(())
        })
    };
    let tools = (0..50).map(tool).fold(Registry::new(), Registry::with);
    let rig = Rig::of(Dispatcher::builder(tools).limits(Limits::default().with_result_bytes(100)));
    let envelope = rig.plain("nothing").await;
    assert_eq!(envelope.available().len(), 50);
    let detail = &model_json(&envelope)["detail"];
    assert_eq!(detail["kind"], "unknown_tool");
    assert_eq!(detail["available"], Value::Null);
}

#[tokio::test]
async fn a_call_marked_as_cut_off_does_not_run_although_it_parses() {
    let rig = limited(Limits::default());
    let envelope = rig
        .send(ToolCall::new("count", r#"{"limit":1}"#).cut_off())
        .await;
    assert_fails(&envelope, ErrorKind::MalformedArguments, Effect::None);
    assert_says(&envelope, "cut off");
    assert_eq!(rig.log.count(), 0);
}

#[tokio::test]
async fn unreadable_input_gets_an_envelope() {
    let envelope = limited(Limits::default())
        .send(ToolCall::unreadable("Name a tool"))
        .await;
    assert_fails(&envelope, ErrorKind::MalformedArguments, Effect::None);
    assert_eq!(envelope.error(), Some("Name a tool."));
}

#[tokio::test]
async fn a_bottomless_value_is_refused_wherever_the_call_stops() {
    let rig = limited(Limits::default());
    let deep = || (0..200_000).fold(Value::Null, |inner, _| Value::Array(vec![inner]));
    for call in [
        ToolCall::new("nothing", deep()),
        ToolCall::new("echo", deep()).cut_off(),
    ] {
        assert_eq!(rig.send(call).await.effect(), Some(Effect::None));
    }
}

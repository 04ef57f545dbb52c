use std::sync::Arc;

use serde_json::json;
use tooldef::{Batch, Context, Dispatcher, DispatcherBuilder, ToolCall, ToolError, tool, tools};

use crate::printed::printed_during;
use crate::support::*;

/// Look something up.
#[tool(read_only, backoff = "none")]
fn look_up(#[context] cx: &Context, name: &str) -> Result<String, ToolError> {
    tracing::info!("inside the body");
    match (name, cx.attempt()) {
        ("flaky", 1) => Err(ToolError::transient("busy")),
        ("broken", _) => Err(ToolError::internal("disk\nfull")),
        _ => Ok(name.to_uppercase()),
    }
}

/// Look something up.
#[tool(read_only, backoff = "none", name = "look_up")]
async fn look_up_here(#[context] cx: &Context, name: &str) -> Result<String, ToolError> {
    look_up(cx, name)
}

/// What a real subscriber prints for one call.
async fn logged(builder: DispatcherBuilder<Log>, call: ToolCall) -> String {
    printed_during(Rig::of(builder).send(call)).await
}

fn builder() -> DispatcherBuilder<Log> {
    Dispatcher::builder(tools![look_up_here])
}

fn call(name: impl Into<serde_json::Value>) -> ToolCall {
    ToolCall::new("look_up", json!({"name": name.into()}))
}

#[track_caller]
fn assert_has(log: &str, parts: &[&str]) {
    for part in parts {
        assert!(log.contains(part), "no {part} in {log}");
    }
}

#[tokio::test]
async fn every_envelope_reaches_the_observers_even_after_one_panics() {
    let seen = Arc::new(Log::default());
    let log = seen.clone();
    let builder = Dispatcher::builder(tools![look_up]).observe(|_| panic!("a broken observer"));
    let rig = Rig::of(builder.observe(move |call| {
        assert_eq!(call.session_id(), "session-1");
        let (tool, kind) = (call.tool().map(|tool| tool.name()), call.envelope().kind());
        log.note(json!([
            call.requested_name(),
            tool,
            call.call_id(),
            call.arguments(),
            kind
        ]));
    }));
    assert_value(&rig.send(call("flaky").with_id("c1")).await, "FLAKY");
    rig.send(call(1)).await;
    rig.plain("made_up").await;
    rig.send(ToolCall::unreadable("no call")).await;
    Batch::new()
        .limit(0)
        .dispatch(&rig.dispatcher, &rig.session, [call("a")])
        .await;
    let expected = [
        r#"["look_up","look_up","c1",{"name":"flaky"},null]"#,
        r#"["look_up","look_up",null,null,"invalid_arguments"]"#,
        r#"["made_up",null,null,null,"unknown_tool"]"#,
        r#"["",null,null,null,"malformed_arguments"]"#,
        r#"["look_up","look_up",null,null,"too_large"]"#,
    ];
    assert_eq!(seen.entries(), expected);
}

#[tokio::test]
async fn a_call_has_a_span_with_the_conventional_names() {
    let log = logged(builder(), call("flaky").with_id("c1")).await;
    let fields = [
        r#"otel.name="execute_tool look_up""#,
        r#"gen_ai.operation.name="execute_tool""#,
        r#"gen_ai.tool.name="look_up""#,
        r#"gen_ai.tool.type="function""#,
        r#"gen_ai.tool.description="Look something up.""#,
        r#"gen_ai.tool.call.id="c1""#,
        r#"gen_ai.conversation.id="session-1""#,
    ];
    assert_has(
        log.lines()
            .find(|line| line.contains("inside the body"))
            .unwrap(),
        &fields,
    );
    assert_has(
        &log,
        &[r#"retrying tool="look_up" kind="unavailable" attempt=1"#],
    );
    assert!(
        !logged(builder(), call("a"))
            .await
            .contains("gen_ai.tool.call.id")
    );
}

#[tokio::test]
async fn arguments_and_results_are_logged_only_on_request() {
    for call in [
        call("private"),
        call(["private"]),
        ToolCall::new("look_up", "private"),
    ] {
        assert!(
            !logged(builder(), call)
                .await
                .to_lowercase()
                .contains("private")
        );
    }
    let log = logged(builder().log_contents(true), call("private")).await;
    assert_has(
        &log,
        &["call.arguments=", "private", "call.result=", "PRIVATE"],
    );
    assert_has(
        &logged(builder().log_contents(true), call(["private"])).await,
        &["private"],
    );
}

#[tokio::test]
async fn a_made_up_name_is_only_ever_an_escaped_field() {
    let log = logged(
        builder(),
        ToolCall::new("x\nERROR forged", "").with_id("c\nERROR forged"),
    )
    .await;
    assert_has(
        &log,
        &[
            "call refused",
            r#"gen_ai.tool.name="_OTHER""#,
            r#"error.type="unknown_tool""#,
        ],
    );
    assert!(
        log.lines().all(|line| !line.starts_with("ERROR forged")),
        "{log}"
    );
}

#[tokio::test]
async fn the_log_has_the_cause_beside_its_reference() {
    let log = logged(builder(), call("broken")).await;
    assert_has(&log, &["ERROR", "reference=", r#"cause="disk\nfull""#]);
}

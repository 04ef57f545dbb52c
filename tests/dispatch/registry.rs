use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tooldef::{
    Context, Dispatcher, DispatcherBuilder, DynamicTool, Effect, ErrorKind, Limits, Registry,
    RetryPolicy, Session, ToolCall, ToolError, tool, tools,
};

use crate::support::*;

/// Add two integers.
#[tool(read_only, title = "Adder")]
async fn add(a: i16, b: i16) -> i32 {
    i32::from(a) + i32::from(b)
}

/// Do nothing, quickly.
#[tool(inline, destructive, approval)]
fn quick() {}

fn named(name: &str, schema: Value) -> DynamicTool<Log> {
    DynamicTool::new(name, "Echo.", schema, async |arguments| {
        Ok::<_, ToolError>(arguments)
    })
}

fn echo() -> DynamicTool<Log> {
    named("echo", json!({"type": "object", "properties": {"id": {}}}))
}

#[track_caller]
fn assert_refused(builder: DispatcherBuilder<Log>, words: &[&str]) {
    let error = builder.build().unwrap_err().to_string();
    assert!(words.iter().all(|word| error.contains(word)), "{error}");
}

#[test]
fn definitions_are_sorted_and_carry_their_marks() {
    let rig = Rig::new(tools![quick, add].with(echo().idempotent()));
    let mut definitions = json!(rig.dispatcher.definitions(&rig.session));
    for definition in definitions.as_array_mut().unwrap() {
        let definition = definition.as_object_mut().unwrap();
        assert!(definition.remove("input_schema").is_some());
        definition.remove("output_schema");
    }
    let expected = json!([
        {"name": "add", "title": "Adder", "description": "Add two integers.", "read_only": true, "idempotent": true},
        {"name": "echo", "description": "Echo.", "idempotent": true},
        {"name": "quick", "description": "Do nothing, quickly.", "destructive": true, "approval": true},
    ]);
    assert_eq!(definitions, expected);
}

#[test]
fn a_repeated_name_never_replaces_a_tool() {
    let tools = tools![add].with(named("add", json!({})));
    assert_refused(Dispatcher::builder(tools), &["two tools are named `add`"]);
}

#[test]
fn names_that_a_provider_would_refuse_are_reported() {
    for name in ["", "a.b", "1st", "-a", "get status", "é", &"n".repeat(65)] {
        let builder = Dispatcher::builder(named(name, json!({})));
        assert_refused(builder, &[&format!("`{name}`"), "64"]);
    }
    for name in ["_", "a-1_B", &"n".repeat(64)] {
        assert!(Dispatcher::builder(named(name, json!({}))).build().is_ok());
    }
}

#[test]
fn every_bad_schema_is_reported_at_once() {
    let schemas = [
        ("kind", json!({"properties": {"a": {"type": "text"}}})),
        ("pattern", json!({"properties": {"a": {"pattern": "("}}})),
        ("dangling", json!({"$ref": "#/$defs/gone"})),
        ("elsewhere", json!({"$ref": "other.json"})),
        ("array", json!({"type": "array"})),
        ("scalars", json!({"type": ["string", "null"]})),
        ("boolean", json!(true)),
    ];
    let add = |tools: Registry<Log>, (name, schema): &(&str, Value)| {
        tools.with(named(name, schema.clone()))
    };
    let builder = Dispatcher::builder(schemas.iter().fold(Registry::new(), add));
    assert_refused(builder, &schemas.map(|(name, _)| name));
    let nullable = named("nullable", json!({"type": ["object", "null"]}));
    assert!(Dispatcher::builder(nullable).build().is_ok());
}

#[test]
fn a_dynamic_tool_obeys_the_rules_of_the_macro() {
    let blank = DynamicTool::new("echo", " ", json!({}), async |_| Ok::<_, ToolError>(()));
    let cases = [
        (blank, "description"),
        (echo().retries(1), "safe to repeat"),
        (echo().backoff(ms(1)), "safe to repeat"),
        (echo().retry_on_timeout(), "safe to repeat"),
        (echo().read_only().destructive(), "destructive"),
        (echo().read_only().bare_idempotency_key(), "idempotency_key"),
        (echo().idempotency_key("echo:{id}:{ordr}"), "`ordr`"),
        (echo().timeout(Duration::ZERO), "timeout"),
        (echo().concurrency(0), "concurrency"),
    ];
    for (tool, word) in cases {
        assert_refused(Dispatcher::builder(tool), &["`echo`", word]);
    }
    assert!(Dispatcher::builder(echo().retries(0)).build().is_ok());
}

#[test]
fn settings_out_of_range_are_reported() {
    let builder = || Dispatcher::builder(tools![add, quick]);
    let limits = |limits| builder().limits(limits);
    let default = Limits::default();
    let cases = [
        (builder().timeout(Duration::ZERO), "timeout"),
        (builder().lease(Duration::ZERO), "lease"),
        (builder().tool_timeout("ad", ms(1)), "not registered"),
        (builder().tool_timeout("quick", ms(1)), "inline"),
        (
            builder().retry(RetryPolicy::backoff(1, ms(2), ms(1))),
            "delay",
        ),
        (
            builder().retry(RetryPolicy::never().budget(f64::NAN, 1)),
            "ratio",
        ),
        (
            builder().retry(RetryPolicy::never().budget(-1.0, 1)),
            "ratio",
        ),
        (limits(default.with_depth(0)), "depth"),
        (limits(default.with_depth(121)), "depth"),
        (limits(default.with_argument_bytes(usize::MAX)), "1 GiB"),
        (limits(default.with_error_bytes(127)), "128"),
        (limits(default.with_violations(0)), "violations"),
    ];
    for (builder, word) in cases {
        assert_refused(builder, &[word]);
    }
}

#[tokio::test]
async fn the_longest_settings_do_not_overflow() {
    let longest = Duration::MAX;
    let tool = echo().idempotent().approval().bare_idempotency_key();
    let tool = tool
        .timeout(longest)
        .backoff(longest)
        .concurrency(usize::MAX);
    let builder = stored(Registry::new().with(tool))
        .deadline(longest)
        .lease(longest);
    let builder = builder.lease_ceiling(longest).retention(longest);
    let builder = builder.store_timeout(longest).approval_lifetime(longest);
    let rig = Rig::of(builder.authoriser_timeout(longest));
    let call = rig.plain("echo").await.pending().unwrap().approve();
    assert_value(&rig.send(call.with_timeout(longest)).await, json!({}));
}

#[tokio::test]
async fn registries_merge_under_a_prefix() {
    let rig = Rig::new(tools![add].with(tools![add].prefixed("maths")));
    assert_value(&rig.call("maths_add", json!({"a": 1, "b": 2})).await, 3);
    assert_value(&rig.call("add", json!({"a": 1, "b": 3})).await, 4);
}

#[tokio::test]
async fn a_dynamic_schema_is_kept_as_given_and_enforced() {
    let schema = json!({"$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object",
        "properties": {"n": {"type": "integer", "format": "int32", "default": 1}}});
    let rig = Rig::new(Registry::new().with(named("echo", schema.clone())));
    let definition = rig.dispatcher.definition(&rig.session, "echo").unwrap();
    assert_eq!(definition.input_schema(), &schema);
    assert_value(&rig.call("echo", json!({"x": 1})).await, json!({"x": 1}));
    let refused = rig.call("echo", json!({"n": "1"})).await;
    assert_fails(&refused, ErrorKind::InvalidArguments, Effect::None);
}

#[tokio::test]
async fn a_dynamic_tool_can_take_state_and_context() {
    let body = async |arguments: Value, log: Arc<Log>, cx: Context| {
        log.note(arguments);
        Ok::<_, ToolError>(json!([cx.call_id(), cx.session_id(), cx.attempt()]))
    };
    let tool = DynamicTool::with_context("who", "Tell.", json!({}), body).bare_idempotency_key();
    let rig = Rig::new(Registry::new().with(tool));
    let envelope = rig.send(ToolCall::new("who", r#"{"a":1}"#).with_id("c1"));
    assert_value(&envelope.await, json!(["c1", "session-1", 1]));
    assert_eq!(rig.log.entries(), [r#"{"a":1}"#]);
}

#[tokio::test]
async fn a_body_learns_its_scope_whatever_the_state() {
    /// Name the tenant.
    #[tool]
    async fn tenant(#[context] cx: &Context) -> String {
        cx.scope().to_owned()
    }
    let rig = Rig::new(tools![tenant]);
    assert_value(&rig.plain("tenant").await, json!("shop"));
}

#[tokio::test]
async fn an_unknown_name_is_abridged_and_lists_the_valid_ones() {
    let rig = Rig::new(tools![add, quick]);
    let envelope = rig.plain(&format!("a\n{}", "é".repeat(100_000))).await;
    assert_fails(&envelope, ErrorKind::UnknownTool, Effect::None);
    assert_eq!(envelope.available(), ["add", "quick"]);
    assert_says(&envelope, "`a\\n");
    assert_says(&envelope, "are: add, quick.");

    let envelope = Rig::new(Registry::new()).plain("add").await;
    assert_eq!(json!(envelope)["detail"]["available"], json!([]));
}

#[test]
fn sessions_get_distinct_ids_that_are_their_scope() {
    let (one, other) = (Session::new(()), Session::new(()));
    assert_ne!(one.id(), other.id());
    assert_eq!(one.scope(), one.id());
}

//! The rules that make a key safe as it is first written.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::sleep;
use tooldef::store::MemoryStore;
use tooldef::testing::FaultyStore;
use tooldef::{
    Dispatcher, DynamicTool, Effect, ErrorKind, IdempotencyKey, Next, Registry, Request,
    Resolution, ResolveError, Session, ToolCall, ToolError, tool, tools,
};

use crate::payments::{builder, pay};
use crate::support::*;

const HOUR: Duration = Duration::from_secs(60 * 60);

/// Refund an order.
#[tool(idempotency_key = "refund:{order}")]
async fn refund(
    #[state] log: &Log,
    order: &str,
    cents: u64,
    memo: Option<&str>,
    #[arg(sensitive)] card: Option<&str>,
) -> usize {
    log.note(json!([order, cents, memo, card]))
}

/// Write.
#[tool]
async fn write(#[state] log: &Log) -> usize {
    log.note("write")
}

fn order() -> Value {
    json!({"order": "7", "cents": 900})
}

fn keyed(name: &str, template: &str) -> DynamicTool<Log> {
    let schema = json!({"type": "object", "properties": {"a": {}, "b": {}}, "required": ["a"]});
    DynamicTool::new(name, "Act.", schema, async |_| Ok::<_, ToolError>(()))
        .idempotency_key(template)
}

#[test]
fn a_keyed_tool_needs_a_store_and_the_error_gives_the_line() {
    let error = Dispatcher::<Log>::builder(tools![refund])
        .build()
        .unwrap_err()
        .to_string();
    for line in [
        "SqliteStore::open",
        "PostgresStore::connect",
        ".store(Arc::new(MemoryStore::new()))",
    ] {
        assert!(error.contains(line), "{error}");
    }
    let base = Dispatcher::<Log>::builder(tools![write]).build().unwrap();
    assert!(base.variant().with(tools![refund]).build().is_err());
}

#[tokio::test]
async fn a_key_that_does_not_know_where_it_holds_is_refused() {
    let rig = Rig::of(builder().authorise(async |_| Ok(tooldef::Decision::Allow)));
    let fresh = || Session::shared(rig.log.clone());
    let named = pay("named", 0, "succeed");
    let bare = pay("bare", 0, "succeed");
    for (session, call, method) in [
        (fresh().with_id("c"), named.clone(), "with_scope"),
        (
            fresh().with_scope("shop").with_scope(""),
            named,
            "with_scope",
        ),
        (
            fresh().with_id("c"),
            bare.clone().with_idempotency_key("k"),
            "with_scope",
        ),
        (fresh().with_scope("shop"), bare.clone(), "with_id"),
        (fresh().with_id("c").with_id(""), bare, "with_id"),
    ] {
        let envelope = rig.dispatcher.dispatch(&session, call).await;
        assert_fails(&envelope, ErrorKind::Internal, Effect::None);
        assert!(envelope.cause().unwrap().to_string().contains(method));
    }
    assert_eq!(rig.log.count(), 0);
}

#[tokio::test]
async fn a_hosts_key_is_refused_without_a_store() {
    let rig = Rig::of(Dispatcher::builder(tools![write]));
    let envelope = rig
        .send(ToolCall::new("write", "{}").with_idempotency_key("k"))
        .await;
    assert_fails(&envelope, ErrorKind::Internal, Effect::None);
    assert!(
        envelope
            .cause()
            .unwrap()
            .to_string()
            .contains("DispatcherBuilder::store")
    );
    assert_value(&rig.plain("write").await, 1);
}

#[tokio::test]
async fn two_tools_share_a_key_whatever_they_call_its_argument() {
    /// Give credit in place of a refund.
    #[tool(idempotency_key = "refund:{id}")]
    async fn credit(#[state] log: &Log, #[arg(rename = "number")] id: u64) -> usize {
        log.note(id)
    }

    let rig = Rig::new(tools![refund, credit]);
    assert_value(&rig.call("refund", order()).await, 1);
    let second = rig.call("credit", json!({"number": 7})).await;
    assert_fails(&second, ErrorKind::Conflict, Effect::Possible);
    assert_says(&second, "`refund`");
    assert_value(&rig.call("credit", json!({"number": 8})).await, 2);
}

#[tokio::test]
async fn the_parts_of_a_key_cannot_run_together() {
    let rig = Rig::new(
        Registry::new()
            .with(keyed("one", "x:{a}:{b}"))
            .with(keyed("other", "x:{a}")),
    );
    for (tool, arguments) in [
        ("one", json!({"a": "a:b", "b": "c"})),
        ("one", json!({"a": "a", "b": "b:c"})),
        ("one", json!({"a": "a", "b": "null"})),
        ("one", json!({"a": "a"})),
        ("other", json!({"a": "a:b:c"})),
    ] {
        let envelope = rig.call(tool, arguments).await;
        assert!(envelope.is_ok() && !envelope.is_replay(), "{envelope}");
    }
}

#[test]
fn a_template_that_names_no_operation_does_not_build() {
    for (template, fault) in [
        ("{a}", "name of its own"),
        (":{a}:{b}", "name of its own"),
        ("pay", "needs an argument"),
        ("pay:{b}", "no required argument"),
        ("pay:{c}", "not an argument"),
        ("pay:{a", "brace"),
        ("pay:a}", "brace"),
        ("pay:{{a}}", "brace"),
    ] {
        let error = stored(Registry::new().with(keyed("pay", template)))
            .build()
            .unwrap_err();
        assert!(error.to_string().contains(fault), "{template}: {error}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_named_key_outlasts_its_result() {
    let rig = Rig::of(stored(tools![refund]).retention(HOUR));
    rig.call("refund", order()).await;
    sleep(WEEK * 500).await;
    // These give the store occasion to sweep.
    for other in 0..100 {
        rig.call("refund", json!({"order": format!("B{other}"), "cents": 1}))
            .await;
    }
    let repeat = rig.call("refund", order()).await;
    assert_fails(&repeat, ErrorKind::Conflict, Effect::Possible);
    assert_says(&repeat, "already done at 2");
    assert_eq!(rig.log.count(), 101);
}

#[test]
fn an_approval_may_not_outlast_a_key() {
    assert!(stored(tools![refund]).retention(HOUR).build().is_ok());
    let longer = stored(tools![refund])
        .retention(HOUR)
        .approval_lifetime(HOUR * 2);
    assert!(
        longer
            .build()
            .unwrap_err()
            .to_string()
            .contains("approval_lifetime")
    );
}

#[tokio::test]
async fn a_replay_says_so_to_the_model() {
    let rig = Rig::new(tools![refund]);
    let read = async || {
        serde_json::from_str::<Value>(&rig.call("refund", order()).await.to_model_json()).unwrap()
    };
    assert_eq!(read().await["detail"], Value::Null);
    let replay = read().await;
    assert_eq!(replay["value"], 1);
    assert!(
        replay["detail"]["note"]
            .as_str()
            .unwrap()
            .contains("Nothing was done again")
    );
}

#[tokio::test]
async fn a_conflict_names_what_differs_and_the_store_has_no_secret() {
    let store = FaultyStore::new();
    let rig = Rig::of(stored(tools![refund]).store(store.clone()));
    let send = |cents, memo: Option<&str>, card| {
        rig.call(
            "refund",
            json!({"order": "7", "cents": cents, "memo": memo, "card": card}),
        )
    };
    send(900, None, "4000-0001").await;
    assert_says(&send(950, None, "4000-0001").await, "differs in `cents`.");
    assert_says(
        &send(950, Some("late"), "4000-0001").await,
        "differs in `cents` and `memo`.",
    );
    let other_card = send(900, None, "4000-0002").await;
    assert_says(&other_card, "differs in `card`.");
    assert!(!format!("{other_card} {:?}", store.inserted()).contains("4000-000"));

    // If the card had a digest of its own, it would differ between two calls under one key.
    let digests = async |card| {
        let store = FaultyStore::new();
        let rig = Rig::of(stored(tools![refund]).store(store.clone()));
        rig.call("refund", json!({"order": "7", "cents": 1, "card": card}))
            .await;
        serde_json::from_str::<Value>(&store.inserted()[0].1.data).unwrap()["digests"].take()
    };
    assert!(digests("1").await.is_object());
    assert_eq!(digests("1").await, digests("2").await);
}

#[tokio::test(start_paused = true)]
async fn nobody_reads_anothers_result_or_failure() {
    for then in ["succeed", "fail"] {
        let rig = Rig::of(builder());
        let by = |actor: &str| rig.with(|session| session.with_actor(actor));
        by("clerk").send(pay("named", 0, then)).await;
        for other in ["colleague", ""] {
            let repeat = by(other).send(pay("named", 0, then)).await;
            assert_fails(&repeat, ErrorKind::Conflict, Effect::Possible);
            assert_says(&repeat, "somebody else");
        }
        assert_eq!(rig.log.count(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_failure_with_a_possible_effect_is_listed_with_its_text() {
    let rig = Rig::of(builder());
    let first = rig.send(pay("named", 0, "fail")).await;
    assert_fails(&first, ErrorKind::Failed, Effect::Possible);
    let unknown = rig.dispatcher.unknown_calls(None, 9).await.unwrap();
    let error = unknown[0].error().unwrap();
    assert_says(&first, error);
    assert_says(&rig.send(pay("named", 0, "fail")).await, error);
}

#[tokio::test(start_paused = true)]
async fn a_forwarded_key_is_resent_only_while_the_service_remembers_it() {
    /// Charge through a service that remembers for a day.
    #[tool(idempotency_key = "charge:{order}", resend_within = "24h")]
    async fn charge(
        #[state] log: &Log,
        #[idempotency_key] key: &IdempotencyKey,
        order: u8,
    ) -> Result<(), ToolError> {
        log.note(format!("{order} {key}"));
        Err(ToolError::internal("the line went dead"))
    }

    let cases = [
        (
            Rig::of(builder()),
            pay("forwarding", 0, "crash crash crash"),
            HOUR,
        ),
        (
            Rig::new(tools![charge]),
            ToolCall::new("charge", r#"{"order":1}"#),
            HOUR * 24,
        ),
    ];
    for (rig, call, limit) in cases {
        rig.send(call.clone()).await;
        sleep(limit - ms(1000)).await;
        assert_eq!(rig.send(call.clone()).await.attempts(), 1);
        // The time counts from the first call, and not from the resend.
        pause(1000).await;
        assert_fails(
            &rig.send(call).await,
            ErrorKind::OutcomeUnknown,
            Effect::Possible,
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_idempotent_tool_runs_again_after_an_unknown_outcome() {
    /// Set a flag.
    #[tool(idempotent)]
    async fn set(#[state] log: &Log) -> usize {
        let run = log.note("set");
        assert!(run > 1, "crashed");
        run
    }

    let rig = Rig::new(tools![set]);
    let call = ToolCall::new("set", "{}").with_idempotency_key("k");
    rig.send(call.clone()).await;
    sleep(WEEK).await;
    assert_value(&rig.send(call).await, 2);
}

#[tokio::test(start_paused = true)]
async fn a_hook_settles_no_key() {
    let store = Arc::new(MemoryStore::new());
    let host = || builder().store(store.clone());
    let dry = Rig::of(host().around(async |_: Request<Log>, next: Next| next.answer("dry")));
    let rosy = Rig::of(
        host().around(async |_: Request<Log>, next: Next| next.run().await.with_value("fine")),
    );
    let call = pay("forwarding", 0, "crash");
    let unknown = async || dry.dispatcher.unknown_calls(None, 9).await.unwrap().len();

    assert_value(&dry.send(call.clone()).await, "dry");
    assert_eq!(unknown().await, 0);
    assert_value(&rosy.send(call.clone()).await, "fine");
    assert_eq!((unknown().await, rosy.log.count()), (1, 1));
    assert_value(&dry.send(call).await, "dry");
    assert_eq!(unknown().await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_stale_resolution_does_not_free_a_later_run() {
    let rig = Rig::of(builder());
    let call = || rig.send(pay("named", 0, "crash crash"));
    call().await;
    let first = rig
        .dispatcher
        .unknown_calls(None, 9)
        .await
        .unwrap()
        .remove(0);
    let resolve = || {
        rig.dispatcher
            .resolve_as("operator", first.id(), Resolution::NotDone)
    };
    resolve().await.unwrap();
    call().await;
    assert!(matches!(resolve().await, Err(ResolveError::NotUnknown)));
    assert_eq!(
        (call().await.kind(), rig.log.count()),
        (Some(ErrorKind::OutcomeUnknown), 2)
    );
}

#[tokio::test]
async fn one_scopes_results_do_not_fill_the_memory_store() {
    let rig =
        Rig::of(stored(tools![refund]).store(Arc::new(MemoryStore::with_capacity(40, 1 << 20))));
    let busy = rig.with(|session| session.with_scope("busy"));
    for order in 0..80 {
        busy.call("refund", json!({"order": order.to_string(), "cents": 1}))
            .await;
    }
    assert!(rig.call("refund", order()).await.is_ok());
}

#[tokio::test]
async fn a_whole_number_is_one_key_even_where_the_schema_allows_fractions() {
    let schema = json!({"type": "object", "properties": {"order": {}}, "required": ["order"]});
    let tool =
        tooldef::DynamicTool::new("pay", "Pay.", schema, |_| async { Ok::<_, ToolError>(()) });
    let rig = Rig::new(tooldef::Registry::new().with(tool.idempotency_key("pay:{order}")));
    rig.send(ToolCall::new("pay", r#"{"order":7}"#)).await;
    for spelling in [r#"{"order":7.0}"#, r#"{"order":0.7e1}"#] {
        assert!(rig.send(ToolCall::new("pay", spelling)).await.is_replay());
    }
}

#[tokio::test(start_paused = true)]
async fn a_held_repeat_of_an_unknown_call_still_warns_of_its_effect() {
    /// Pay, and lose the answer.
    #[tool(idempotency_key, idempotent, approval, retries = 0)]
    async fn pay() -> Result<(), ToolError> {
        Err(ToolError::transient("the answer was lost"))
    }

    let rig = Rig::new(tools![pay]);
    let held = rig.plain("pay").await;
    assert_fails(&held, ErrorKind::ApprovalRequired, Effect::None);
    rig.send(held.pending().unwrap().approve()).await;
    let again = rig.plain("pay").await;
    assert_fails(&again, ErrorKind::ApprovalRequired, Effect::Possible);
}

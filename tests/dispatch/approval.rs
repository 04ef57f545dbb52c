use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures_util::future::join_all;
use serde_json::{Value, json};
use tooldef::store::MemoryStore;
use tooldef::testing::{Fault, FaultyStore};
use tooldef::{
    Decision, Dispatcher, DispatcherBuilder, Effect, ErrorKind, Next, PendingCall, Request,
    ToolCall, ToolError, tool, tools,
};

use crate::support::*;

/// Refund, with a person's yes.
#[tool(approval)]
async fn refund(#[state] log: &Log, cents: u32, #[arg(default = "EUR")] currency: &str) -> usize {
    log.note(format!("{cents} {currency}"))
}

/// Pay once, with a person's yes.
#[tool(approval, idempotency_key = "pay:{cents}")]
async fn pay(#[state] log: &Log, cents: u32) -> usize {
    log.note(cents)
}

fn builder() -> DispatcherBuilder<Log> {
    stored(tools![refund, pay].with(tools![refund].prefixed("other")))
}

fn call(name: &str) -> ToolCall {
    ToolCall::new(name, r#"{"cents":5}"#).with_id("c1")
}

async fn hold(rig: &Rig, call: ToolCall) -> PendingCall {
    let envelope = rig.send(call).await;
    assert_fails(&envelope, ErrorKind::ApprovalRequired, Effect::None);
    envelope.pending().unwrap().clone()
}

fn altered(pending: &PendingCall, field: &str, value: Value) -> PendingCall {
    let mut json = json!(pending);
    assert!(json.get(field).is_some());
    json[field] = value;
    serde_json::from_value(json).unwrap()
}

#[tokio::test]
async fn an_approval_is_good_for_one_execution() {
    let rig = Rig::of(builder());
    let pending = hold(&rig, call("refund")).await;
    assert_eq!(pending.arguments(), &json!({"cents": 5, "currency": "EUR"}));
    let shown = (pending.tool(), pending.call_id(), pending.session_id());
    assert_eq!(shown, ("refund", Some("c1"), "session-1"));
    assert_eq!(rig.log.count(), 0);

    let envelopes = join_all((0..5).map(|_| rig.send(pending.approve()))).await;
    assert_value(&envelopes[0], 1);
    for replayed in &envelopes[1..] {
        assert_fails(replayed, ErrorKind::Denied, Effect::Possible);
    }
    assert_eq!(rig.log.entries(), ["5 EUR"]);

    // The same call can be held anew, and the old yes does not answer it.
    let again = hold(&rig, call("refund")).await;
    assert_eq!(
        rig.send(pending.approve()).await.kind(),
        Some(ErrorKind::Denied)
    );
    assert_value(&rig.send(again.approve()).await, 2);
}

#[tokio::test]
async fn a_call_delivered_twice_has_one_approval() {
    let rig = Rig::of(builder());
    for call in [call("refund"), call("refund").with_id("")] {
        let both = [hold(&rig, call.clone()).await, hold(&rig, call).await];
        let envelopes = join_all(both.map(|pending| rig.send(pending.approve()))).await;
        assert_eq!(envelopes.iter().filter(|e| e.is_ok()).count(), 1);
    }
}

#[tokio::test]
async fn an_approval_is_bound_to_its_call() {
    let rig = Rig::of(builder());
    let pending = hold(&rig, call("refund")).await;
    let others = [
        altered(&pending, "arguments", json!({"cents": 5000})).approve(),
        altered(&pending, "tool", json!("other_refund")).approve(),
        altered(&pending, "call_id", json!("c2")).approve(),
        altered(&pending, "binding", json!("0".repeat(64))).approve(),
        altered(&pending, "token", json!("0".repeat(32))).approve(),
        altered(&pending, "token", json!("\0")).approve(),
        pending.approve().with_id("c2"),
        pending.approve().with_idempotency_key("k"),
    ];
    for call in others {
        assert_eq!(rig.send(call).await.kind(), Some(ErrorKind::Denied));
    }
    for elsewhere in [
        rig.with(|s| s.with_id("session-2")),
        rig.with(|s| s.with_scope("tenant-2")),
    ] {
        let envelope = elsewhere.send(pending.approve()).await;
        assert_fails(&envelope, ErrorKind::Denied, Effect::None);
        let advice = envelope.cause().unwrap().to_string();
        assert!(advice.contains("`Session::with_id`"), "{advice}");
    }
    assert_value(&rig.send(pending.approve()).await, 1);
}

#[tokio::test]
async fn nothing_that_the_model_sees_or_sends_is_an_approval() {
    let rig = Rig::of(builder());
    let envelope = rig.send(call("refund")).await;
    let pending = json!(envelope.pending());
    assert!(
        !envelope
            .to_string()
            .contains(pending["token"].as_str().unwrap())
    );
    for arguments in [
        json!({"cents": 5, "approved": true}),
        json!({"cents": 5}),
        pending,
    ] {
        assert!(
            !rig.send(ToolCall::new("refund", arguments).with_id("c1"))
                .await
                .is_ok()
        );
    }
    assert_eq!(rig.log.count(), 0);
}

#[tokio::test]
async fn a_refusal_reaches_the_model_and_closes_the_approval() {
    let rig = Rig::of(builder());
    let pending = hold(&rig, call("refund")).await;
    let envelope = rig.send(pending.refuse("the parcel arrived")).await;
    assert_fails(&envelope, ErrorKind::Denied, Effect::None);
    assert_says(&envelope, "the parcel arrived");
    assert_eq!(
        rig.send(pending.approve()).await.kind(),
        Some(ErrorKind::Denied)
    );
    assert_eq!(rig.log.count(), 0);
}

#[tokio::test]
async fn a_refusal_after_the_execution_does_not_claim_that_nothing_happened() {
    let rig = Rig::of(builder());
    let pending = hold(&rig, call("refund")).await;
    rig.send(pending.approve()).await;
    assert_fails(
        &rig.send(pending.refuse("no")).await,
        ErrorKind::Denied,
        Effect::Possible,
    );
}

#[tokio::test(start_paused = true)]
async fn an_approval_expires_by_either_clock() {
    let rig = Rig::of(builder().approval_lifetime(Duration::from_secs(600)));
    let pending = hold(&rig, call("refund")).await;
    let left = pending
        .expires_at()
        .duration_since(SystemTime::now())
        .unwrap();
    assert!((500..=600).contains(&left.as_secs()));

    let expired = altered(&pending, "expires_at_ms", json!(1));
    assert_says(&rig.send(expired.approve()).await, "expired");
    pause(600_000).await;
    assert_fails(
        &rig.send(expired.refuse("no")).await,
        ErrorKind::Denied,
        Effect::None,
    );
    let extended = altered(&pending, "expires_at_ms", json!(1_u64 << 50));
    assert_eq!(
        rig.send(extended.approve()).await.kind(),
        Some(ErrorKind::Denied)
    );
    assert_eq!(rig.log.count(), 0);
}

#[tokio::test]
async fn a_pending_call_survives_a_restart_if_its_store_does() {
    let store = Arc::new(MemoryStore::new());
    let before = Rig::of(builder().store(store.clone()));
    let stored = json!(hold(&before, call("refund")).await).to_string();
    let pending: PendingCall = serde_json::from_str(&stored).unwrap();

    let forgetful = Rig::of(builder());
    assert_eq!(
        forgetful.send(pending.approve()).await.kind(),
        Some(ErrorKind::Denied)
    );
    assert_value(
        &Rig::of(builder().store(store))
            .send(pending.approve())
            .await,
        1,
    );
}

#[tokio::test]
async fn an_approved_call_is_authorised_again_and_still_runs_only_once() {
    let rig = Rig::new(tools![refund].authorise(async |call: Request<Log>| {
        Ok(match call.state().note("asked") {
            2 => Decision::deny("the account is frozen"),
            _ => Decision::Allow,
        })
    }));
    let pending = hold(&rig, call("refund")).await;
    assert_says(&rig.send(pending.approve()).await, "frozen");
    assert!(rig.send(pending.approve()).await.is_ok());
    assert!(!rig.send(pending.approve()).await.is_ok());
}

#[tokio::test]
async fn a_held_call_uses_up_its_approval_although_the_authoriser_now_allows_it() {
    /// Write.
    #[tool]
    async fn write() {}

    let rig = Rig::new(tools![write].authorise(async |call: Request<Log>| {
        Ok(match call.state().note("asked") {
            1 => Decision::confirm("the first time"),
            _ => Decision::Allow,
        })
    }));
    let pending = hold(&rig, ToolCall::new("write", "")).await;
    assert!(rig.send(pending.approve()).await.is_ok());
    assert!(!rig.send(pending.approve()).await.is_ok());
}

#[tokio::test]
async fn an_approved_keyed_call_replays_and_a_refused_one_leaves_its_key_free() {
    let rig = Rig::of(builder());
    let refused = hold(&rig, call("pay")).await;
    rig.send(refused.refuse("no")).await;
    assert_eq!(
        rig.send(refused.approve()).await.kind(),
        Some(ErrorKind::Denied)
    );

    let pending = hold(&rig, call("pay")).await;
    assert_value(&rig.send(pending.approve()).await, 1);
    assert!(rig.send(pending.approve()).await.is_replay());
    assert_eq!(rig.log.count(), 1);
}

/// Rebuild an index, with a person's yes.
#[tool(approval, concurrency = 1, timeout = "1s")]
async fn rebuild(#[state] log: &Log, millis: u64) -> usize {
    pause(millis).await;
    log.note(millis)
}

#[tokio::test(start_paused = true)]
async fn a_call_that_never_got_its_turn_keeps_its_approval() {
    for key in ["", "k"] {
        for caller_leaves in [false, true] {
            let rig = Rig::new(tools![rebuild]);
            let rebuild = |millis: u64| ToolCall::new("rebuild", json!({"millis": millis}));
            let slow = hold(&rig, rebuild(500)).await;
            let quick = hold(&rig, rebuild(0).with_idempotency_key(key)).await;
            rig.spawn(slow.approve());
            pause(10).await;

            let waiting = rig.spawn(quick.approve().with_timeout(ms(50)));
            if caller_leaves {
                pause(10).await;
                waiting.abort();
            } else {
                assert_fails(&waiting.await.unwrap(), ErrorKind::Timeout, Effect::None);
            }
            assert_value(&rig.send(quick.approve()).await, 2);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_ends_while_its_approval_is_being_spent_keeps_it() {
    let store = FaultyStore::new();
    let rig = Rig::of(builder().store(store.clone()).deadline(ms(100)));
    let pending = hold(&rig, call("refund")).await;
    store.fail(Fault::Late(ms(200)));
    let late = rig.send(pending.approve()).await;
    assert_fails(&late, ErrorKind::Timeout, Effect::None);
    store.recover();
    pause(200).await;
    assert_value(&rig.send(pending.approve()).await, 1);
}

#[tokio::test(start_paused = true)]
async fn an_approval_stays_spent_however_its_body_ends() {
    for caller_leaves in [false, true] {
        let rig = Rig::new(tools![rebuild]);
        let pending = hold(&rig, ToolCall::new("rebuild", json!({"millis": 5000}))).await;
        let running = rig.spawn(pending.approve());
        pause(10).await;
        if caller_leaves {
            running.abort();
        }
        pause(2000).await;
        let again = rig.send(pending.approve()).await;
        assert_fails(&again, ErrorKind::Denied, Effect::Possible);
    }
}

#[tokio::test(start_paused = true)]
async fn a_caller_that_leaves_while_a_hook_waits_keeps_its_approval() {
    let slow = async |_: Request<Log>, next: Next| {
        pause(100).await;
        next.run().await
    };
    let rig = Rig::of(builder().around(slow));
    let pending = hold(&rig, call("refund")).await;
    let waiting = rig.spawn(pending.approve());
    pause(10).await;
    waiting.abort();
    pause(10).await;
    assert_value(&rig.send(pending.approve()).await, 1);
}

#[tokio::test]
async fn an_answer_still_counts_if_its_tool_no_longer_needs_approval() {
    /// Refund.
    #[tool]
    async fn refund(#[state] log: &Log, cents: u32) -> usize {
        log.note(cents)
    }

    let store = Arc::new(MemoryStore::new());
    let host = || Dispatcher::builder(tools![refund]).store(store.clone());
    let before = Rig::of(host().authorise(async |_| Ok(Decision::hold("money"))));
    let pending = hold(&before, call("refund")).await;
    let after = Rig::of(host());
    let refused = after.send(pending.refuse("no")).await;
    assert_fails(&refused, ErrorKind::Denied, Effect::None);
}

#[tokio::test]
async fn a_yes_is_spent_by_a_body_that_ran_without_an_effect() {
    /// Reject every payment.
    #[tool(approval, idempotency_key = "reject:{cents}")]
    async fn reject(#[state] log: &Log, cents: u32) -> Result<(), ToolError> {
        log.note(cents);
        Err(ToolError::new("the card has expired").no_effect())
    }
    let rig = Rig::new(tools![reject]);
    let pending = hold(&rig, call("reject")).await;
    for kind in [ErrorKind::Failed, ErrorKind::Denied] {
        assert_eq!(rig.send(pending.approve()).await.kind(), Some(kind));
    }
    assert_eq!(rig.log.count(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_slow_authoriser_has_as_long_for_an_approved_call() {
    let slow = async |_: Request<Log>| {
        pause(9_000).await;
        Ok(Decision::Allow)
    };
    let rig = Rig::of(builder().authorise(slow));
    let pending = hold(&rig, call("refund")).await;
    assert_value(&rig.send(pending.approve()).await, 1);
}

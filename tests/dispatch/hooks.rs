//! Hooks around a call.

use serde_json::json;
use tooldef::testing::{Fault, FaultyStore};
use tooldef::{
    Decision, Dispatcher, DynamicTool, Effect, ErrorKind, Next, Registry, Reply, Request, ToolCall,
    ToolError, tool, tools,
};

use crate::payments::{builder, pay};
use crate::support::*;

/// Look something up.
#[tool(read_only, timeout = "1s")]
async fn look(#[state] log: &Log) -> usize {
    log.note("look")
}

/// Write something, which takes `millis`.
#[tool(timeout = "1s")]
async fn write(#[state] log: &Log, millis: u64) -> usize {
    pause(millis).await;
    log.note("write")
}

/// Always be busy.
#[tool(idempotent, retries = 2, backoff = "none")]
async fn busy(#[state] log: &Log) -> Result<(), ToolError> {
    log.note("busy");
    Err(ToolError::transient("busy").no_effect())
}

async fn traced(name: &str, call: Request<Log>, next: Next) -> Reply {
    call.state().note(format!("{name} in"));
    let reply = next.run().await;
    call.state().note(format!("{name} out"));
    reply
}

async fn wrapped(_: Request<Log>, next: Next) -> Reply {
    let reply = next.run().await;
    match reply.value() {
        Some(value) => reply.with_value([value]),
        None => reply,
    }
}

fn writing(millis: u64) -> ToolCall {
    ToolCall::new("write", json!({"millis": millis}))
}

#[tokio::test]
async fn later_hooks_are_outside_earlier_ones_and_a_group_keeps_its_own() {
    let group = tools![look]
        .around(|call, next| traced("a", call, next))
        .around(|call, next| traced("b", call, next));
    let rig = Rig::of(
        Dispatcher::builder(group.with(tools![write]))
            .around(|call, next| traced("c", call, next))
            .around(|call, next| traced("d", call, next)),
    );
    rig.plain("look").await;
    let expected = "d in, c in, b in, a in, look, a out, b out, c out, d out";
    assert_eq!(rig.log.entries().join(", "), expected);
    rig.send(writing(0)).await;
    assert_eq!(
        rig.log.entries()[9..].join(", "),
        "d in, c in, write, c out, d out"
    );
}

#[tokio::test]
async fn a_hook_applies_to_a_dynamic_tool() {
    let echo = DynamicTool::new(
        "echo",
        "Echo.",
        json!({"type": "object"}),
        |arguments| async { Ok::<_, ToolError>(arguments) },
    );
    let rig = Rig::new(Registry::new().with(echo).around(wrapped));
    assert_value(&rig.call("echo", json!({"a": 1})).await, json!([{"a": 1}]));
}

#[tokio::test]
async fn a_hook_runs_once_around_all_attempts() {
    let rig = Rig::new(tools![busy].around(|call, next| traced("a", call, next)));
    assert_eq!(rig.plain("busy").await.attempts(), 3);
    assert_eq!(rig.log.entries(), ["a in", "busy", "busy", "busy", "a out"]);
}

#[tokio::test]
async fn a_call_that_is_invalid_denied_or_held_meets_no_hook() {
    let decide = async |call: Request<Log>| match call.argument::<u64>("millis")? {
        1 => Ok(Decision::deny("no")),
        _ => Ok(Decision::confirm("ask")),
    };
    let tools = tools![write].around(|call, next| traced("a", call, next));
    let rig = Rig::new(tools.authorise(decide));
    rig.plain("write").await;
    rig.send(writing(1)).await;
    let held = rig.send(writing(0)).await;
    assert_eq!(rig.log.count(), 0);
    assert_value(&rig.send(held.pending().unwrap().approve()).await, 2);
}

#[tokio::test(start_paused = true)]
async fn what_a_hook_returns_is_stored_and_a_replay_does_not_meet_it_again() {
    let rig = Rig::of(builder().around(wrapped));
    assert_value(&rig.send(pay("named", 0, "succeed")).await, json!([1]));
    let repeat = rig.send(pay("named", 0, "succeed")).await;
    assert!(repeat.is_replay());
    assert_value(&repeat, json!([1]));
}

#[tokio::test(start_paused = true)]
async fn a_late_result_passes_through_the_hook_before_it_is_stored() {
    let rig = Rig::of(builder().around(wrapped));
    let first = rig.send(pay("named", 1500, "succeed")).await;
    assert_fails(&first, ErrorKind::Timeout, Effect::Possible);
    assert_value(&rig.send(pay("named", 1500, "succeed")).await, json!([1]));
}

#[tokio::test(start_paused = true)]
async fn a_slow_hook_does_not_hold_a_keyed_caller_past_its_deadline() {
    let slow = async |call: Request<Log>, next: Next| {
        let reply = wrapped(call, next).await;
        pause(500).await;
        reply
    };
    let rig = Rig::of(builder().around(slow).deadline(ms(400)));
    let first = rig.send(pay("named", 0, "succeed")).await;
    assert_fails(&first, ErrorKind::Timeout, Effect::Possible);
    assert_eq!(first.duration(), ms(400));
    assert_value(&rig.send(pay("named", 0, "succeed")).await, json!([1]));
}

#[tokio::test(start_paused = true)]
async fn an_answer_in_the_tools_place_runs_no_body() {
    let cached = async |_: Request<Log>, next: Next| {
        let reply = next.answer("cached");
        pause(10).await;
        reply
    };
    let rig = Rig::new(tools![look].around(cached).around(wrapped));
    let envelope = rig.plain("look").await;
    assert_value(&envelope, json!(["cached"]));
    assert_eq!((envelope.attempts(), rig.log.count()), (0, 0));
}

#[tokio::test(start_paused = true)]
async fn a_refusal_frees_the_key_and_keeps_the_approval() {
    let closed_at_first = async |call: Request<Log>, next: Next| {
        if call.state().note("hook") == 1 {
            return next.refuse(ToolError::transient("too many calls"));
        }
        next.run().await
    };
    let hold = async |_: Request<Log>| Ok(Decision::confirm("ask"));
    let rig = Rig::of(builder().around(closed_at_first).authorise(hold));
    let held = rig.send(pay("named", 0, "succeed")).await;
    let approved = held.pending().unwrap().approve();
    let refused = rig.send(approved.clone()).await;
    assert_fails(&refused, ErrorKind::Unavailable, Effect::None);
    assert_value(&rig.send(approved).await, 3);
}

#[tokio::test(start_paused = true)]
async fn a_hook_cannot_say_that_a_body_which_ran_had_no_effect() {
    let deny_all = async |_: Request<Log>, next: Next| {
        next.run()
            .await
            .with_error(ToolError::new("nothing happened").no_effect())
    };
    let rig = Rig::of(builder().around(deny_all));
    for kind in [ErrorKind::Failed, ErrorKind::OutcomeUnknown] {
        let envelope = rig.send(pay("named", 0, "succeed")).await;
        assert_fails(&envelope, kind, Effect::Possible);
    }
    assert_eq!(rig.log.count(), 1);

    // Nor that it knows what came of a body that crashed.
    let rig = Rig::of(builder().around(deny_all));
    let crashed = rig.send(pay("named", 0, "crash")).await;
    assert_fails(&crashed, ErrorKind::Internal, Effect::Possible);
    assert_eq!(
        rig.dispatcher.unknown_calls(None, 9).await.unwrap().len(),
        1
    );

    let rig = Rig::new(tools![look].around(deny_all));
    assert_fails(&rig.plain("look").await, ErrorKind::Failed, Effect::None);
}

#[tokio::test(start_paused = true)]
async fn a_hook_that_panics_or_hangs_gives_one_envelope_with_the_true_effect() {
    for key in ["", "k"] {
        for (is_after, effect) in [(false, Effect::None), (true, Effect::Possible)] {
            for (hangs, kind) in [(false, ErrorKind::Internal), (true, ErrorKind::Timeout)] {
                let broken = move |_: Request<Log>, next: Next| async move {
                    if is_after {
                        let _ = next.run().await;
                    }
                    assert!(hangs, "the hook broke");
                    std::future::pending().await
                };
                let rig = Rig::new(tools![write].around(broken));
                assert_fails(
                    &rig.send(writing(0).with_idempotency_key(key)).await,
                    kind,
                    effect,
                );
                assert_eq!(rig.log.count(), usize::from(is_after));
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_hook_cannot_cut_a_body_short() {
    let impatient = async |_: Request<Log>, next: Next| {
        let reply = tokio::time::timeout(ms(10), next.run()).await;
        reply.expect("the reply wins a tie with the timer")
    };
    let rig = Rig::new(tools![write].around(impatient));
    assert_value(&rig.send(writing(500)).await, 1);
}

#[tokio::test(start_paused = true)]
async fn an_unused_approval_is_given_back_once_the_store_answers() {
    for fault in [Fault::Slow(ms(50)), Fault::Down] {
        let store = FaultyStore::new();
        let hook_store = store.clone();
        let stall = move |_: Request<Log>, _: Next| {
            hook_store.fail(fault);
            std::future::pending()
        };
        let tools = tools![write].authorise(async |_| Ok(Decision::confirm("ask")));
        let builder = Dispatcher::builder(tools.around(stall)).store(store.clone());
        let rig = Rig::of(builder.deadline(ms(100)));
        let held = rig.send(writing(0)).await;
        let pending = held.pending().unwrap();
        let refusal = rig.send(pending.approve()).await;
        assert_fails(&refusal, ErrorKind::Timeout, Effect::None);

        store.recover();
        rig.dispatcher.drain().await;
        assert_says(&rig.send(pending.refuse("no")).await, "a person refused it");
    }
}

#[tokio::test]
async fn an_error_in_place_of_another_hooks_answer_has_no_effect() {
    let cache = async |_: Request<Log>, next: Next| next.answer(1);
    let reject = async |_: Request<Log>, next: Next| {
        let reply = next.run().await;
        reply.with_error(ToolError::new("stale").no_effect())
    };
    let rig = Rig::new(tools![write].around(cache).around(reject));
    assert_fails(&rig.send(writing(0)).await, ErrorKind::Failed, Effect::None);
}

//! Which calls share a key, and what a repeat gets.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use tooldef::{
    CancellationToken, Effect, ErrorKind, Resolution, ResolveError, ToolCall, tool, tools,
};

use crate::payments::{builder, pay};
use crate::support::*;

/// Store something.
#[tool(idempotency_key = "put:{id}")]
async fn put(#[state] log: &Log, id: f64, #[arg(default = 1)] n: u8, data: Option<Value>) -> usize {
    log.note(json!([id, n, data]))
}

/// Read.
#[tool(read_only)]
async fn read(#[state] log: &Log) -> usize {
    log.note("read")
}

#[tokio::test]
async fn arguments_are_compared_as_canonical_json() {
    let rig = Rig::new(tools![put]);
    let send = |text: &str| rig.send(ToolCall::new("put", text));
    assert!(
        !send(r#"{"id":5,"data":{"a":"é","b":[0.5,true]}}"#)
            .await
            .is_replay()
    );
    for same in [
        r#" {"data":{"b":[5e-1,true],"a":"\u00e9"}, "id":5.0, "n":1.0}"#,
        r#"{"id":5,"n":null,"data":{"a":"é","b":[0.5,true]}}"#,
    ] {
        assert!(send(same).await.is_replay());
    }
    for other in [
        r#"{"id":5}"#,
        r#"{"id":5,"data":{"a":"é","b":[true,0.5]}}"#,
        r#"{"id":5,"data":{"a":"é","b":[0.25,true]}}"#,
        r#"{"id":5,"data":{"a":"é","b":[0.5,false]}}"#,
    ] {
        assert_fails(&send(other).await, ErrorKind::Conflict, Effect::Possible);
    }
    assert_eq!(rig.log.count(), 1);
    for id in ["5.5", "1e300", "2e300"] {
        assert!(!send(&format!(r#"{{"id":{id}}}"#)).await.is_replay());
    }
}

#[tokio::test]
async fn a_named_key_holds_across_its_scope_whatever_the_tool_is_called() {
    let rig = Rig::new(tools![put].with(tools![put].prefixed("other")));
    let at = |id: &str, scope: &str| rig.with(|session| session.with_id(id).with_scope(scope));
    let one = json!({"id": 1});
    assert_value(&at("s1", "tenant").call("put", one.clone()).await, 1);
    assert_value(&at("s2", "tenant").call("put", one.clone()).await, 1);
    assert_value(&at("s1", "another").call("put", one.clone()).await, 2);
    let prefixed = at("s1", "tenant").call("other_put", one).await;
    assert_fails(&prefixed, ErrorKind::Conflict, Effect::Possible);
    assert_says(&prefixed, "`put` has already used its key");
}

#[tokio::test]
async fn a_bare_key_holds_for_one_session_id_only() {
    let rig = Rig::of(builder());
    let call = pay("bare", 0, "succeed").with_id("c1");
    for (id, scope, run) in [
        ("s1", "t1", 1),
        ("s2", "t1", 2),
        ("s1", "t2", 3),
        ("s1", "t1", 1),
    ] {
        let rig = rig.with(|session| session.with_id(id).with_scope(scope));
        assert_value(&rig.send(call.clone()).await, run);
    }
}

#[tokio::test]
async fn a_read_is_never_replayed() {
    let rig = Rig::new(tools![read]);
    let call = ToolCall::new("read", "").with_idempotency_key("k");
    rig.send(call.clone()).await;
    assert_value(&rig.send(call).await, 2);
}

#[tokio::test(start_paused = true)]
async fn a_repeat_gets_what_the_first_outcome_calls_for_however_late_that_came() {
    for millis in [0, 5000] {
        for (then, kind, replay, runs) in [
            ("succeed", None, true, 1),
            ("fail", Some(ErrorKind::OutcomeUnknown), false, 1),
            ("stall", Some(ErrorKind::OutcomeUnknown), false, 1),
            ("crash", Some(ErrorKind::OutcomeUnknown), false, 1),
            (
                "reject",
                Some(if millis == 0 {
                    ErrorKind::Failed
                } else {
                    ErrorKind::Timeout
                }),
                false,
                2,
            ),
        ] {
            let rig = Rig::of(builder());
            let first = rig.send(pay("named", millis, then)).await;
            pause(millis).await;
            let repeat = rig.send(pay("named", millis, then)).await;
            let got = (repeat.kind(), repeat.is_replay(), rig.log.count());
            assert_eq!(got, (kind, replay, runs), "{then} after {millis} ms");
            if replay && millis == 0 {
                assert_eq!(
                    (repeat.to_string(), repeat.attempts()),
                    (first.to_string(), 0)
                );
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn simultaneous_calls_run_once_and_all_get_the_result() {
    let rig = Rig::of(builder());
    let envelopes = join_all((0..50).map(|_| rig.send(pay("named", 700, "succeed")))).await;
    envelopes
        .iter()
        .for_each(|envelope| assert_value(envelope, 1));
    assert_eq!(envelopes.iter().filter(|e| !e.is_replay()).count(), 1);
    assert!(
        envelopes
            .iter()
            .all(|envelope| envelope.duration() <= ms(900))
    );
}

#[tokio::test(start_paused = true)]
async fn a_waiting_repeat_runs_if_the_first_call_changed_nothing() {
    let rig = Rig::of(builder());
    let call = || rig.send(pay("named", 300, "reject"));
    let (_, second) = tokio::join!(call(), call());
    assert_fails(&second, ErrorKind::Failed, Effect::None);
    assert_eq!((rig.log.count(), rig.log.most_running()), (2, 1));
}

#[tokio::test(start_paused = true)]
async fn a_lease_is_renewed_up_to_its_ceiling() {
    let rig = Rig::of(builder().lease(ms(3000)).lease_ceiling(ms(60_000)));
    let call = || rig.send(pay("named", 100_000, "succeed"));
    assert_fails(&call().await, ErrorKind::Timeout, Effect::Possible);
    pause(50_000).await;
    let repeat = call().await;
    assert_fails(&repeat, ErrorKind::InProgress, Effect::Possible);
    assert_eq!(repeat.duration(), ms(1000));
    assert!(
        rig.dispatcher
            .unknown_calls(None, 9)
            .await
            .unwrap()
            .is_empty()
    );
    pause(13_000).await;
    assert_fails(&call().await, ErrorKind::OutcomeUnknown, Effect::Possible);
    pause(40_000).await;
    assert_value(&call().await, 1);
    assert_eq!(live_tasks(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_repeat_stops_waiting() {
    let (rig, token) = (Rig::of(builder()), CancellationToken::new());
    rig.send(pay("named", 9000, "succeed")).await;
    let repeat = rig.spawn(pay("named", 9000, "succeed").with_cancellation(token.clone()));
    pause(100).await;
    token.cancel();
    assert_fails(
        &repeat.await.unwrap(),
        ErrorKind::Cancelled,
        Effect::Possible,
    );
}

#[tokio::test(start_paused = true)]
async fn a_keyed_body_is_told_to_stop_only_by_the_host_or_the_ceiling() {
    for host_cancels in [true, false] {
        let token = CancellationToken::new();
        let rig = Rig::of(builder().lease_ceiling(ms(60_000)));
        let rig = rig.with(|session| session.with_cancellation(token.clone()));
        rig.send(ToolCall::new("attentive", "").with_cancellation(CancellationToken::new()))
            .await;
        pause(50_000).await;
        assert_eq!(rig.log.running(), 1);
        if host_cancels {
            token.cancel();
        }
        pause(if host_cancels { 1 } else { 10_001 }).await;
        assert_eq!(rig.log.running(), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn neither_cancellation_nor_a_dropped_caller_tears_a_keyed_body() {
    for drop_it in [true, false] {
        let (rig, token) = (Rig::of(builder()), CancellationToken::new());
        let caller = rig.spawn(pay("named", 500, "succeed").with_cancellation(token.clone()));
        pause(100).await;
        if drop_it {
            caller.abort();
        } else {
            token.cancel();
            assert_fails(
                &caller.await.unwrap(),
                ErrorKind::Cancelled,
                Effect::Possible,
            );
        }
        assert_value(&rig.send(pay("named", 500, "succeed")).await, 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_bare_key_expires_with_its_result_and_an_unknown_one_never() {
    let day = Duration::from_secs(24 * 60 * 60);
    let (finished, unknown) = (Rig::of(builder()), Rig::of(builder()));
    finished.send(pay("bare", 0, "succeed")).await;
    unknown.send(pay("named", 0, "crash")).await;
    tokio::time::sleep(day - ms(10)).await;
    assert_value(&finished.send(pay("bare", 0, "succeed")).await, 1);
    pause(10).await;
    assert_value(&finished.send(pay("bare", 0, "succeed")).await, 2);
    tokio::time::sleep(day * 400).await;
    let repeat = unknown.send(pay("named", 0, "crash")).await;
    assert_eq!(repeat.kind(), Some(ErrorKind::OutcomeUnknown));
}

#[tokio::test(start_paused = true)]
async fn a_tool_that_forwards_its_key_may_run_again_with_the_same_key() {
    let rig = Rig::of(builder());
    let call = || rig.send(pay("forwarding", 0, "stall crash succeed"));
    assert_eq!(call().await.attempts(), 2);
    let unknown = rig.dispatcher.unknown_calls(None, 9).await.unwrap();
    assert_value(&call().await, unknown[0].forwarded_key().as_str());
    assert!(call().await.is_replay());
}

#[tokio::test(start_paused = true)]
async fn a_fresh_run_does_not_forget_what_the_first_may_have_done() {
    let rig = Rig::of(builder());
    let call = || rig.send(pay("forwarding", 0, "crash reject"));
    call().await;
    assert_fails(&call().await, ErrorKind::Failed, Effect::Possible);
}

#[tokio::test(start_paused = true)]
async fn a_keyed_attempt_that_ends_late_is_taken_as_it_ended() {
    let rig = Rig::of(builder());
    let envelope = rig.send(pay("forwarding", 1500, "stall succeed")).await;
    assert_eq!((envelope.attempts(), rig.log.most_running()), (2, 1));

    let rig = Rig::of(builder());
    let envelope = rig.send(pay("forwarding", 1500, "succeed")).await;
    assert_eq!((envelope.is_ok(), envelope.attempts()), (true, 1));

    let envelope = Rig::of(builder())
        .send(pay("forwarding", 2500, "succeed"))
        .await;
    assert_fails(&envelope, ErrorKind::Timeout, Effect::Possible);
    assert_eq!((envelope.attempts(), envelope.duration()), (1, ms(2000)));
}

#[tokio::test(start_paused = true)]
async fn an_operator_sees_enough_and_resolves_either_way() {
    for (resolution, kind, runs) in [
        (Resolution::Done(json!(7)), None, 1),
        (Resolution::NotDone, Some(ErrorKind::Internal), 2),
    ] {
        let rig = Rig::of(builder()).with(|session| session.with_scope("tenant"));
        let call = pay("bare", 0, "crash")
            .with_id("c1")
            .with_idempotency_key("k");
        rig.send(call.clone()).await;
        let listed = rig.dispatcher.unknown_calls(None, 9).await.unwrap();
        let [unknown] = &listed[..] else {
            panic!("{listed:?}")
        };
        let seen = json!([
            unknown.tool(),
            unknown.scope(),
            unknown.session_id(),
            unknown.call_id(),
            unknown.idempotency_key(),
            unknown.arguments()["order"]
        ]);
        assert_eq!(
            seen,
            json!(["bare", "tenant", "session-1", "c1", "k", "A1"])
        );
        assert!(unknown.started_at().elapsed().unwrap() < ms(600_000));
        assert!(
            rig.dispatcher
                .unknown_calls(Some(unknown.id()), 9)
                .await
                .unwrap()
                .is_empty()
        );

        rig.dispatcher
            .resolve_as("operator", unknown.id(), resolution.clone())
            .await
            .unwrap();
        for id in [unknown.id(), "", "\0"] {
            let again = rig
                .dispatcher
                .resolve_as("operator", id, resolution.clone())
                .await;
            assert!(matches!(again, Err(ResolveError::NotUnknown)));
        }
        assert_eq!((rig.send(call).await.kind(), rig.log.count()), (kind, runs));
    }
}

#[tokio::test(start_paused = true)]
async fn an_owner_that_was_superseded_cannot_record() {
    let rig = Rig::of(builder().lease(ms(1000)).lease_ceiling(ms(1000)));
    rig.send(pay("named", 9000, "succeed")).await;
    pause(2000).await;
    let unknown = rig.dispatcher.unknown_calls(None, 9).await.unwrap();
    let by_hand = Resolution::Done(json!(7));
    rig.dispatcher
        .resolve_as("operator", unknown[0].id(), by_hand)
        .await
        .unwrap();
    pause(9000).await;
    assert_value(&rig.send(pay("named", 9000, "succeed")).await, 7);
}

#[tokio::test(start_paused = true)]
async fn a_rejected_repeat_leaves_an_unknown_outcome_for_the_operator() {
    let rig = Rig::of(builder());
    let call = || rig.send(pay("forwarding", 0, "crash reject succeed"));
    call().await;
    call().await;
    let unknown = rig.dispatcher.unknown_calls(None, 9).await.unwrap();
    assert_eq!(unknown.len(), 1);
    assert_eq!(unknown[0].arguments()["order"], "A1");
    assert_value(&call().await, unknown[0].forwarded_key().as_str());
}

#[tokio::test(start_paused = true)]
async fn a_rejection_that_follows_the_calls_own_retry_leaves_its_outcome_unknown() {
    let rig = Rig::of(builder());
    let call = || rig.send(pay("forwarding", 0, "stall reject"));
    assert_fails(&call().await, ErrorKind::Failed, Effect::Possible);
    assert_eq!(
        rig.dispatcher.unknown_calls(None, 9).await.unwrap().len(),
        1
    );
}

#[tokio::test]
async fn the_hosts_key_holds_for_a_tool_that_declares_none() {
    /// Write.
    #[tool]
    async fn write(#[state] log: &Log) -> usize {
        log.note("write")
    }

    let rig = Rig::new(tools![write]);
    for (key, run) in [("k1", 1), ("k1", 1), ("k2", 2)] {
        let call = ToolCall::new("write", "{}").with_idempotency_key(key);
        assert_value(&rig.send(call).await, run);
    }
}

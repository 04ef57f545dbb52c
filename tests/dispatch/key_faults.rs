//! What the dispatcher does when its store fails. `tests/stores` does the same to real databases.

use std::error::Error;
use std::sync::Arc;

use serde_json::json;
use tooldef::store::{Kind, MemoryStore};
use tooldef::testing::{Fault, FaultyStore};
use tooldef::{Dispatcher, Effect, ErrorKind, Resolution, ToolCall, tool, tools};

use crate::payments::{builder, pay};
use crate::support::*;

fn faulty() -> (Rig, Arc<FaultyStore>) {
    let store = FaultyStore::new();
    (Rig::of(builder().store(store.clone())), store)
}

fn order(name: &str, then: &str) -> ToolCall {
    ToolCall::new("named", json!({"order": name, "millis": 0, "then": then}))
}

#[tokio::test(start_paused = true)]
async fn without_a_claim_nothing_runs_and_nothing_is_left_in_doubt() {
    for fault in [
        Fault::Down,
        Fault::Hung,
        Fault::Panicking,
        Fault::Lossy,
        Fault::Slow(ms(15_000)),
    ] {
        for tool in ["named", "bare"] {
            let (rig, store) = faulty();
            store.fail(fault);
            let envelope = rig.send(pay(tool, 0, "succeed").with_id("c1")).await;
            assert_fails(&envelope, ErrorKind::Unavailable, Effect::None);
            assert!(envelope.cause().is_some() && !envelope.to_string().contains("the test made"));
            assert_eq!(rig.log.count(), 0);

            store.recover();
            pause(100_000).await;
            assert_eq!(live_tasks(), 0);
            assert_value(&rig.send(pay(tool, 0, "succeed").with_id("c1")).await, 1);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_claim_that_lands_after_its_caller_left_is_given_back() {
    let (rig, store) = faulty();
    store.fail(Fault::Slow(ms(500)));
    assert!(
        tokio::time::timeout(ms(100), rig.send(order("A1", "succeed")))
            .await
            .is_err()
    );
    pause(2000).await;
    assert_eq!(rig.log.count(), 0);
    assert_value(&rig.send(order("A1", "succeed")).await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_takeover_that_is_not_used_leaves_the_outcome_unknown() {
    let (rig, store) = faulty();
    let call = || rig.send(pay("forwarding", 0, "crash succeed"));
    call().await;
    store.fail(Fault::Slow(ms(500)));
    assert!(tokio::time::timeout(ms(300), call()).await.is_err());
    pause(2000).await;
    assert_eq!(
        rig.dispatcher.unknown_calls(None, 9).await.unwrap().len(),
        1
    );
}

#[tokio::test(start_paused = true)]
async fn a_result_that_cannot_be_recorded_is_still_given_and_is_recorded_later() {
    for fault in [Fault::Down, Fault::Hung] {
        let (rig, store) = faulty();
        let first = rig.spawn(pay("named", 500, "succeed"));
        pause(100).await;
        store.fail(fault);
        assert_value(&first.await.unwrap(), 1);
        pause(120_000).await;
        store.recover();
        pause(20_000).await;
        assert!(rig.send(pay("named", 500, "succeed")).await.is_replay());
    }
}

#[tokio::test(start_paused = true)]
async fn a_store_that_stays_away_leaves_the_outcome_unknown_and_no_task() {
    let (rig, store) = faulty();
    rig.spawn(pay("named", 500, "succeed"));
    pause(100).await;
    store.fail(Fault::Down);
    pause(4_000_000).await;
    assert_eq!(live_tasks(), 0);
    store.recover();
    let repeat = rig.send(pay("named", 500, "succeed")).await;
    assert_fails(&repeat, ErrorKind::OutcomeUnknown, Effect::Possible);
}

#[tokio::test(start_paused = true)]
async fn a_resend_does_not_run_although_the_first_outcome_could_not_be_recorded_at_once() {
    for (millis, then) in [(3000, "succeed"), (60_000, "succeed"), (500, "crash")] {
        let (rig, store) = faulty();
        let first = rig.spawn(pay("bare", millis, then).with_id("c1"));
        pause(100).await;
        store.fail(Fault::Down);
        first.await.unwrap();
        pause(5000).await;
        store.recover();
        pause(10_000).await;
        rig.send(pay("bare", millis, then).with_id("c2")).await;
        assert_eq!(rig.log.count(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_result_is_written_although_its_caller_leaves_meanwhile() {
    let (rig, store) = faulty();
    let first = rig.spawn(pay("bare", 500, "succeed").with_id("c1"));
    pause(100).await;
    store.fail(Fault::Slow(ms(200)));
    pause(500).await;
    first.abort();
    pause(1000).await;
    assert_value(
        &rig.send(pay("bare", 500, "succeed").with_id("c2")).await,
        1,
    );
}

#[tokio::test(start_paused = true)]
async fn an_outage_while_waiting_for_the_first_call_is_no_proof_of_no_effect() {
    let (rig, store) = faulty();
    rig.send(pay("named", 9000, "succeed")).await;
    let repeat = rig.spawn(pay("named", 9000, "succeed"));
    pause(100).await;
    store.fail(Fault::Down);
    assert_fails(
        &repeat.await.unwrap(),
        ErrorKind::Unavailable,
        Effect::Possible,
    );
}

#[tokio::test(start_paused = true)]
async fn approval_fails_closed_without_the_store() {
    /// Wipe.
    #[tool(approval)]
    async fn wipe(#[state] log: &Log) {
        log.note("wiped");
    }

    let store = FaultyStore::new();
    let rig = Rig::of(Dispatcher::builder(tools![wipe]).store(store.clone()));
    let approved = rig.plain("wipe").await.pending().unwrap().approve();
    store.fail(Fault::Down);
    for call in [approved, ToolCall::new("wipe", "")] {
        assert_fails(&rig.send(call).await, ErrorKind::Unavailable, Effect::None);
    }
    assert_eq!(rig.log.count(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_full_memory_store_refuses_and_evicts_nothing() {
    let store = Arc::new(MemoryStore::with_capacity(2, 4000));
    let rig = Rig::of(builder().store(store).retention(ms(1000)));
    let order = |name: &str, then: &str| {
        ToolCall::new("bare", json!({"order": name, "millis": 0, "then": then}))
    };
    let large = rig.send(order(&"x".repeat(4000), "succeed")).await;
    assert_fails(&large, ErrorKind::Unavailable, Effect::None);
    rig.send(order("A1", "crash")).await;
    rig.send(order("A2", "succeed")).await;
    let third = rig.send(order("A3", "succeed")).await;
    assert!(third.cause().unwrap().to_string().contains("full"));
    assert!(rig.send(order("A2", "succeed")).await.is_replay());

    // Expired records make room again, in records and in bytes.
    for run in 3..40 {
        pause(1000).await;
        assert_value(&rig.send(order(&format!("A{run}"), "succeed")).await, run);
    }
    assert_eq!(
        rig.send(order("A1", "crash")).await.kind(),
        Some(ErrorKind::OutcomeUnknown)
    );
}

#[tokio::test(start_paused = true)]
async fn no_body_starts_under_a_claim_that_was_lost_on_its_way() {
    for resolved in [true, false] {
        let store = FaultyStore::new();
        let rig = Rig::of(builder().store(store.clone()).lease(ms(1000)));
        store.fail(Fault::Late(ms(5000)));
        let call = rig.spawn(order("A1", "succeed"));
        pause(2000).await;
        store.recover();
        if resolved {
            let unknown = rig.dispatcher.unknown_calls(None, 9).await.unwrap();
            rig.dispatcher
                .resolve_as("operator", unknown[0].id(), Resolution::NotDone)
                .await
                .unwrap();
        }
        assert_eq!(call.await.unwrap().is_ok(), !resolved);
        assert_eq!(rig.log.count(), usize::from(!resolved));
    }
}

#[tokio::test(start_paused = true)]
async fn one_renewal_that_hangs_does_not_cost_the_lease() {
    let store = FaultyStore::new();
    let rig = Rig::of(builder().store(store.clone()).lease(ms(6000)));
    rig.send(pay("named", 60_000, "succeed")).await;
    store.fail(Fault::Hung);
    pause(1500).await;
    store.recover();
    for _ in 0..20 {
        pause(1000).await;
        assert!(
            rig.dispatcher
                .unknown_calls(None, 9)
                .await
                .unwrap()
                .is_empty()
        );
    }
}

#[tokio::test(start_paused = true)]
async fn draining_waits_for_a_late_result_to_be_recorded() {
    let (rig, store) = faulty();
    rig.dispatcher.drain().await;
    rig.send(pay("named", 5000, "succeed")).await;
    store.fail(Fault::Slow(ms(1000)));
    rig.dispatcher.drain().await;
    assert_eq!(records_left(&store).await, [Kind::Lasting]);
}

#[tokio::test(start_paused = true)]
async fn a_store_that_hangs_after_the_claim_does_not_hold_a_call_past_its_deadline() {
    for (millis, then, answered) in [
        (500, "succeed", 2000),
        (500, "crash", 2000),
        (5000, "succeed", 1000),
    ] {
        let store = FaultyStore::new();
        let rig = Rig::of(builder().store(store.clone()).deadline(ms(2000)));
        let first = rig.spawn(pay("bare", millis, then).with_id("c1"));
        pause(100).await;
        store.fail(Fault::Hung);
        let envelope = first.await.unwrap();
        assert_eq!(envelope.duration(), ms(answered));
        assert_eq!(envelope.is_ok(), (millis, then) == (500, "succeed"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_repeat_that_waits_up_to_the_deadline_is_in_progress() {
    let store = FaultyStore::new();
    let rig = Rig::of(builder().store(store.clone()).deadline(ms(800)));
    store.fail(Fault::Slow(ms(10)));
    rig.send(pay("named", 9000, "succeed")).await;
    let repeat = rig.send(pay("named", 9000, "succeed")).await;
    assert_fails(&repeat, ErrorKind::InProgress, Effect::Possible);
}

#[tokio::test(start_paused = true)]
async fn a_rejection_frees_its_key_however_long_the_store_stays_away() {
    let (rig, store) = faulty();
    let first = rig.spawn(pay("named", 500, "reject"));
    pause(100).await;
    store.fail(Fault::Down);
    assert_fails(&first.await.unwrap(), ErrorKind::Failed, Effect::None);
    pause(4_000_000).await;
    store.recover();
    assert_value(&rig.send(pay("named", 0, "succeed")).await, 2);
}

#[tokio::test]
async fn an_operator_is_told_why_a_call_was_not_resolved() {
    let (rig, store) = faulty();
    let id = "0".repeat(64);
    let resolve = || {
        rig.dispatcher
            .resolve_as("operator", &id, Resolution::NotDone)
    };
    let absent = resolve().await.unwrap_err();
    assert!(absent.to_string().contains("no call with this id"));
    store.fail(Fault::Down);
    let outage = resolve().await.unwrap_err();
    assert!(
        outage
            .source()
            .unwrap()
            .to_string()
            .contains("the test made")
    );
}

#[tokio::test(start_paused = true)]
async fn no_further_attempt_starts_once_the_key_has_passed_to_an_operator() {
    let shared = FaultyStore::new();
    let link = FaultyStore::wrapping(shared.clone());
    let rig = Rig::of(builder().store(link.clone()).lease(ms(90)));
    let call = rig.spawn(pay("forwarding", 500, "stall succeed"));
    pause(1).await;
    link.fail(Fault::Down);
    pause(200).await;
    let desk = Rig::of(builder().store(shared)).dispatcher.desk("shop");
    let unknown = desk.unknown(9).await.unwrap();
    desk.resolve(unknown[0].id(), Resolution::NotDone, "operator")
        .await
        .unwrap();
    link.recover();
    let envelope = call.await.unwrap();
    assert_eq!(
        (envelope.effect(), rig.log.count()),
        (Some(Effect::Possible), 1)
    );
}

#[tokio::test(start_paused = true)]
async fn a_ceiling_does_not_cut_a_longer_timeout() {
    let rig = Rig::of(builder().lease(ms(90)).lease_ceiling(ms(100)));
    let call = rig.spawn(ToolCall::new("attentive", ""));
    pause(1050).await;
    assert_fails(&call.await.unwrap(), ErrorKind::Timeout, Effect::Possible);
    assert_eq!(rig.log.running(), 1);
    assert!(
        rig.dispatcher
            .unknown_calls(None, 9)
            .await
            .unwrap()
            .is_empty()
    );
    pause(100).await;
    assert_eq!(rig.log.running(), 0);
}

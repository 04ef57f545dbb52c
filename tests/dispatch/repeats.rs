//! A bare key is all the arguments within one conversation, whatever the id of the call.

use serde_json::json;
use tooldef::testing::{Fault, FaultyStore};
use tooldef::{Effect, Envelope, ErrorKind, Resolution, Session};

use crate::payments::{builder, pay};
use crate::support::*;

/// Sends from a `Session` value of its own, as a stateless server would.
async fn send(rig: &Rig, id: &str, millis: u64, then: &str) -> Envelope {
    let rig = rig.with(|_| Session::shared(rig.log.clone()).with_id("session-1"));
    rig.send(pay("bare", millis, then).with_id(id)).await
}

#[tokio::test(start_paused = true)]
async fn every_later_call_with_the_same_arguments_is_a_repeat() {
    for (first, second) in [("c1", "c2"), ("", ""), ("c1", "c1")] {
        let rig = Rig::of(builder());
        assert_eq!(
            send(&rig, first, 1500, "succeed").await.kind(),
            Some(ErrorKind::Timeout)
        );
        assert_value(&send(&rig, second, 1500, "succeed").await, 1);
        assert_value(&send(&rig, "c3", 1500, "succeed").await, 1);
        assert_value(&send(&rig, "c3", 0, "succeed").await, 2);
    }
}

#[tokio::test(start_paused = true)]
async fn a_repeat_that_is_delivered_again_is_still_a_repeat() {
    let rig = Rig::of(builder());
    send(&rig, "c1", 2500, "succeed").await;
    let waiting = send(&rig, "c2", 2500, "succeed").await;
    assert_fails(&waiting, ErrorKind::InProgress, Effect::Possible);
    for id in ["c3", "c2", "c3", "c1"] {
        assert_value(&send(&rig, id, 2500, "succeed").await, 1);
    }
    assert_eq!(rig.log.count(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_late_rejection_ends_the_doubt() {
    let rig = Rig::of(builder());
    send(&rig, "c1", 1500, "reject").await;
    pause(1000).await;
    send(&rig, "c2", 1500, "reject").await;
    assert_eq!(rig.log.count(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_doubt_lasts_until_an_operator_resolves_it() {
    for (resolution, runs) in [(Resolution::Done(json!(7)), 1), (Resolution::NotDone, 2)] {
        let rig = Rig::of(builder());
        send(&rig, "c1", 0, "crash").await;
        for id in ["c2", "c3"] {
            tokio::time::sleep(WEEK).await;
            let repeat = send(&rig, id, 0, "crash").await;
            assert_fails(&repeat, ErrorKind::OutcomeUnknown, Effect::Possible);
        }
        let unknown = rig.dispatcher.unknown_calls(None, 9).await.unwrap();
        assert_eq!(unknown.len(), 1);
        rig.dispatcher
            .resolve_as("operator", unknown[0].id(), resolution)
            .await
            .unwrap();
        send(&rig, "c4", 0, "crash").await;
        assert_eq!(rig.log.count(), runs);
    }
}

#[tokio::test(start_paused = true)]
async fn a_caller_that_went_away_leaves_its_model_in_doubt() {
    let rig = Rig::of(builder());
    assert!(
        tokio::time::timeout(ms(100), send(&rig, "c1", 500, "succeed"))
            .await
            .is_err()
    );
    assert_value(&send(&rig, "c2", 500, "succeed").await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_doubt_reaches_other_processes_and_ends_with_its_result() {
    let store = FaultyStore::new();
    let one = Rig::of(builder().store(store.clone()));
    let other = Rig::of(builder().store(store.clone()));
    store.fail(Fault::Slow(ms(10)));
    send(&one, "c1", 1500, "succeed").await;
    assert!(send(&other, "c2", 1500, "succeed").await.is_replay());

    tokio::time::sleep(WEEK).await;
    assert_eq!(records_left(&store).await, []);
}

#[tokio::test(start_paused = true)]
async fn a_late_crash_keeps_the_doubt() {
    let rig = Rig::of(builder());
    send(&rig, "c1", 1500, "crash").await;
    tokio::time::sleep(WEEK).await;
    let repeat = send(&rig, "c2", 1500, "crash").await;
    assert_eq!(repeat.kind(), Some(ErrorKind::OutcomeUnknown));
}

#[tokio::test(start_paused = true)]
async fn calls_that_overlap_run_once() {
    let rig = Rig::of(builder());
    let call = |id| send(&rig, id, 500, "succeed");
    let (first, second, third) = tokio::join!(call("c1"), call("c2"), call(""));
    for envelope in [first, second, third] {
        assert_value(&envelope, 1);
    }
}

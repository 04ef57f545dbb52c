//! A model that was left in doubt sends its call again, under a new id.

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
async fn the_next_call_is_the_repeat_and_the_one_after_is_new() {
    for (first, second) in [("c1", "c2"), ("", ""), ("c1", "c1")] {
        let rig = Rig::of(builder());
        assert_eq!(
            send(&rig, first, 1500, "succeed").await.kind(),
            Some(ErrorKind::Timeout)
        );
        assert_value(&send(&rig, second, 1500, "succeed").await, 1);
        assert_eq!(rig.log.count(), 1);
        send(&rig, "c3", 1500, "succeed").await;
        assert_eq!(rig.log.count(), 2);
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
async fn a_plain_failure_leaves_no_doubt() {
    let rig = Rig::of(builder());
    send(&rig, "c1", 0, "fail").await;
    assert!(!send(&rig, "c2", 0, "fail").await.is_replay());

    send(&rig, "c3", 1500, "fail").await;
    assert!(send(&rig, "c4", 1500, "fail").await.is_replay());
    assert!(!send(&rig, "c5", 1500, "fail").await.is_replay());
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
            .resolve(unknown[0].id(), resolution)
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
    assert_value(&send(&rig, "c3", 500, "succeed").await, 2);
}

#[tokio::test(start_paused = true)]
async fn overlapping_calls_each_keep_their_doubt() {
    let rig = Rig::of(builder());
    let call = |id| send(&rig, id, 1500, "succeed");
    tokio::join!(call("c1"), call("c2"), call("c3"));
    pause(1000).await;
    // One of them is delivered again, and the other two are sent under new ids.
    let mut results = [call("c2").await, call("c4").await, call("c5").await].map(|e| e.to_string());
    results.sort();
    assert!(results[0] != results[1] && results[1] != results[2]);
    assert_eq!(rig.log.count(), 3);

    // A new doubt takes the place of one that has ended.
    call("c6").await;
    assert_value(&call("c7").await, 4);
}

#[tokio::test(start_paused = true)]
async fn resolving_one_of_two_overlapping_calls_leaves_the_other_in_doubt() {
    for resolved in [0, 1] {
        let rig = Rig::of(builder());
        let call = |id| send(&rig, id, 500, "crash");
        tokio::join!(call("c1"), call("c2"));
        let unknown = rig.dispatcher.unknown_calls(None, 9).await.unwrap();
        let id = unknown[resolved].id();
        rig.dispatcher
            .resolve(id, Resolution::NotDone)
            .await
            .unwrap();
        assert_eq!(call("c3").await.kind(), Some(ErrorKind::OutcomeUnknown));
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_never_started_does_not_hide_one_that_did() {
    let store = FaultyStore::new();
    let rig = Rig::of(builder().store(store.clone()));
    let call = |id| send(&rig, id, 500, "crash");
    let forgotten = async {
        call("c1").await;
        let first = store.inserted()[0].clone();
        assert!(
            store
                .inner()
                .remove(&first.key, &first.owner)
                .await
                .unwrap()
        );
    };
    let second = async {
        pause(100).await;
        call("c2").await;
    };
    tokio::join!(forgotten, second);
    assert_eq!(call("c3").await.kind(), Some(ErrorKind::OutcomeUnknown));
}

#[tokio::test(start_paused = true)]
async fn a_doubt_reaches_other_processes_and_ends_with_its_result() {
    let store = FaultyStore::new();
    let one = Rig::of(builder().store(store.clone()));
    let other = Rig::of(builder().store(store.clone()));
    store.fail(Fault::Slow(ms(10)));
    send(&one, "c1", 1500, "succeed").await;
    assert!(send(&other, "c2", 1500, "succeed").await.is_replay());

    assert!(!send(&one, "c3", 1500, "succeed").await.is_replay());
    tokio::time::sleep(WEEK).await;
    assert_no_record_is_left(&store).await;
}

#[tokio::test(start_paused = true)]
async fn a_redelivery_after_a_process_died_raises_a_lasting_doubt() {
    let store = FaultyStore::new();
    let rig = Rig::of(builder().store(store.clone()));
    send(&rig, "c1", 0, "crash").await;
    // A process that dies records no doubt.
    let doubt = store.inserted()[1].clone();
    assert!(
        store
            .inner()
            .remove(&doubt.key, &doubt.owner)
            .await
            .unwrap()
    );
    for id in ["c1", "c2"] {
        let repeat = send(&rig, id, 0, "crash").await;
        assert_eq!(repeat.kind(), Some(ErrorKind::OutcomeUnknown));
        tokio::time::sleep(WEEK).await;
    }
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
async fn a_slow_marker_does_not_outlive_the_repeat_that_ended_it() {
    let store = FaultyStore::new();
    let rig = Rig::of(builder().store(store.clone()));
    let first = rig.spawn(pay("bare", 500, "succeed").with_id("c1"));
    pause(100).await;
    store.fail(Fault::Slow(ms(5000)));
    first.abort();
    pause(1).await;
    store.recover();

    pause(2000).await;
    assert!(send(&rig, "c2", 500, "succeed").await.is_replay());
    pause(10_000).await;
    assert_value(&send(&rig, "c3", 500, "succeed").await, 2);
}

#[tokio::test(start_paused = true)]
async fn a_new_marker_never_hides_the_ones_behind_it() {
    let store = FaultyStore::new();
    let rig = Rig::of(builder().store(store.clone()));
    let other = Rig::of(builder().store(store.clone()));
    let call = |id| send(&rig, id, 900, "crash");

    // The third call starts before any marker exists, and is the last to need one.
    let third = async {
        pause(800).await;
        call("c3").await;
    };
    let watch = async {
        tokio::join!(call("c1"), call("c2"));
        let slot = store.inserted()[3].clone();
        let resolved = other.dispatcher.resolve(&slot.owner, Resolution::NotDone);
        resolved.await.unwrap();

        store.fail(Fault::Slow(ms(100)));
        for _ in 0..200 {
            pause(10).await;
            assert!(store.inner().get(&slot.key).await.unwrap().is_some());
        }
    };
    tokio::join!(third, watch);
}

#[tokio::test(start_paused = true)]
async fn a_marker_behind_one_that_has_ended_lasts_as_long_as_its_call_is_unknown() {
    for resolved in [0, 1] {
        let rig = Rig::of(builder());
        let call = |id| send(&rig, id, 500, "crash");
        tokio::join!(call("c1"), call("c2"));
        let unknown = rig.dispatcher.unknown_calls(None, 9).await.unwrap();
        let id = unknown[resolved].id();
        let resolution = rig.dispatcher.resolve(id, Resolution::NotDone);
        resolution.await.unwrap();
        tokio::time::sleep(WEEK).await;
        assert_eq!(call("c3").await.kind(), Some(ErrorKind::OutcomeUnknown));
    }
}

#[tokio::test(start_paused = true)]
async fn a_marker_that_could_never_be_written_is_not_kept_for_ever() {
    let store = FaultyStore::new();
    let rig = Rig::of(builder().store(store.clone()));
    let first = rig.spawn(pay("bare", 500, "succeed").with_id("c1"));
    pause(100).await;
    store.fail(Fault::Down);
    first.abort();
    tokio::time::sleep(WEEK).await;
    store.recover();
    assert_eq!(live_tasks(), 0);
    assert_value(&send(&rig, "c2", 500, "succeed").await, 2);
}

//! The records that lead a resend to its first call: how long they last, and what holds while the
//! store has yet to take a change to them.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::time::{sleep, timeout};
use tooldef::testing::{Fault, FaultyStore};
use tooldef::{Dispatcher, Envelope, ErrorKind, Resolution, ToolCall, ToolError, tool, tools};

use crate::support::*;

const HOUR: Duration = Duration::from_secs(60 * 60);

/// How long a run takes, in milliseconds, and whether it succeeds.
type Run = (u64, bool);

const CRASH: Run = (500, false);
const LATE_SUCCESS: Run = (1100, true);
const VERY_LATE_SUCCESS: Run = (3000, true);
const SUCCESS: Run = (0, true);

/// Pay once for each call. Identical calls can end differently, as each takes the next of `runs`.
#[tool(idempotency_key, timeout = "1s")]
async fn pay(#[state] log: &Log, runs: Vec<Run>) -> Result<usize, ToolError> {
    let number = log.note("paid");
    let (millis, succeeds) = runs.get(number - 1).copied().unwrap_or(SUCCESS);
    pause(millis).await;
    if !succeeds {
        return Err(ToolError::internal("the line went dead"));
    }
    Ok(number)
}

struct Till {
    rig: Rig,
    store: Arc<FaultyStore>,
    runs: Vec<Run>,
}

impl Till {
    fn new(store: Arc<FaultyStore>, runs: &[Run]) -> Self {
        let rig = Rig::of(Dispatcher::builder(tools![pay]).store(store.clone()));
        let runs = runs.to_vec();
        Self { rig, store, runs }
    }

    async fn send(&self, id: &str) -> Envelope {
        let call = ToolCall::new("pay", json!({"runs": self.runs}));
        self.rig.send(call.with_id(id)).await
    }

    /// Sends `c1`, and then `c2` before the first has a marker that would make it a resend.
    async fn overlap(&self, gap_millis: u64) {
        let second = async {
            pause(gap_millis).await;
            self.send("c2").await
        };
        tokio::join!(self.send("c1"), second);
        pause(5000).await;
        assert_eq!(self.rig.log.count(), 2);
    }

    async fn resolve(&self, call_id: &str, resolution: Resolution) {
        let dispatcher = &self.rig.dispatcher;
        let unknown = dispatcher.unknown_calls(None, 9).await.unwrap();
        let call = unknown.iter().find(|call| call.call_id() == Some(call_id));
        let resolved = dispatcher.resolve(call.unwrap().id(), resolution);
        resolved.await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn an_unknown_outcome_outlasts_the_result_of_a_call_that_overlapped_it() {
    for (runs, gap) in [([LATE_SUCCESS, CRASH], 900), ([CRASH, LATE_SUCCESS], 100)] {
        let till = Till::new(FaultyStore::new(), &runs);
        till.overlap(gap).await;
        sleep(WEEK).await;
        let resend = till.send("c3").await;
        assert_eq!(resend.kind(), Some(ErrorKind::OutcomeUnknown), "{runs:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_later_result_is_found_for_as_long_as_it_is_kept() {
    let till = Till::new(FaultyStore::new(), &[CRASH, CRASH]);
    till.overlap(100).await;
    till.resolve("c1", Resolution::NotDone).await;
    sleep(WEEK).await;
    till.resolve("c2", Resolution::Done(json!(7))).await;
    sleep(HOUR * 23).await;
    assert_value(&till.send("c3").await, 7);
}

#[tokio::test(start_paused = true)]
async fn nothing_stays_once_overlapping_calls_are_resolved() {
    for order in [["c1", "c2"], ["c2", "c1"]] {
        for resolution in [Resolution::NotDone, Resolution::Done(json!(7))] {
            let till = Till::new(FaultyStore::new(), &[CRASH, CRASH]);
            till.overlap(100).await;
            for call_id in order {
                till.resolve(call_id, resolution.clone()).await;
            }
            sleep(WEEK).await;
            assert_no_record_is_left(&till.store).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn nothing_stays_of_overlapping_calls_that_ended_late() {
    let till = Till::new(FaultyStore::new(), &[VERY_LATE_SUCCESS, VERY_LATE_SUCCESS]);
    till.overlap(100).await;
    sleep(WEEK).await;
    assert_no_record_is_left(&till.store).await;
}

#[tokio::test(start_paused = true)]
async fn a_marker_has_ended_here_before_the_store_knows_it() {
    let till = Till::new(FaultyStore::new(), &[LATE_SUCCESS, LATE_SUCCESS]);
    till.overlap(100).await;
    till.store.fail_to_finish(Fault::Down);
    for (id, run) in [("c3", 1), ("c4", 2), ("c5", 3)] {
        assert_value(&till.send(id).await, run);
    }
}

#[tokio::test(start_paused = true)]
async fn a_result_on_its_way_does_not_revive_a_marker_that_another_process_ended() {
    let shared = FaultyStore::new();
    let till = Till::new(FaultyStore::wrapping(shared.clone()), &[LATE_SUCCESS]);
    let other = Till::new(shared, &[LATE_SUCCESS]);
    till.send("c1").await;
    till.store.fail(Fault::Slow(ms(1000)));
    pause(1200).await;
    till.store.recover();
    assert!(other.send("c2").await.is_replay());
    assert_value(&till.send("c3").await, 2);
}

#[tokio::test(start_paused = true)]
async fn the_end_of_one_marker_does_not_shorten_the_one_before_it() {
    let till = Till::new(FaultyStore::new(), &[VERY_LATE_SUCCESS, VERY_LATE_SUCCESS]);
    till.overlap(100).await;
    assert_value(&till.send("c2").await, 2);
    sleep(HOUR).await;
    assert_value(&till.send("c3").await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_marker_that_reaches_the_store_after_its_result_still_leads_to_it() {
    let shared = FaultyStore::new();
    let till = Till::new(FaultyStore::wrapping(shared.clone()), &[VERY_LATE_SUCCESS]);
    let other = Till::new(shared, &[VERY_LATE_SUCCESS]);
    let outage = async {
        pause(500).await;
        till.store.fail(Fault::Hung);
        pause(1000).await;
        till.store.recover();
    };
    tokio::join!(till.send("c1"), outage);
    sleep(HOUR).await;
    assert_value(&other.send("c2").await, 1);
    assert_eq!(other.rig.log.count(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_result_that_is_confirmed_late_does_not_revive_a_marker_that_has_ended() {
    let till = Till::new(FaultyStore::new(), &[VERY_LATE_SUCCESS]);
    till.send("c1").await;
    // The resend reads the result before its own call has heard that the store took it.
    till.store.fail_to_finish(Fault::Late(ms(1000)));
    pause(2100).await;
    till.store.fail_to_finish(Fault::Hung);
    let recovery = async {
        pause(100).await;
        till.store.recover();
    };
    let (resend, ()) = tokio::join!(till.send("c2"), recovery);
    assert_value(&resend, 1);
    sleep(HOUR).await;
    assert_value(&till.send("c3").await, 2);
}

#[tokio::test(start_paused = true)]
async fn nothing_stays_of_a_resend_that_is_abandoned_while_the_store_hangs() {
    let till = Till::new(FaultyStore::new(), &[VERY_LATE_SUCCESS]);
    till.send("c1").await;
    // The store takes the result, but hangs before it hears that the marker may expire.
    till.store.fail_to_finish(Fault::Late(ms(100)));
    pause(2050).await;
    till.store.fail_to_finish(Fault::Hung);
    pause(100).await;
    assert!(timeout(ms(10), till.send("c2")).await.is_err());
    till.store.recover();
    sleep(WEEK).await;
    assert_no_record_is_left(&till.store).await;
}

#[tokio::test(start_paused = true)]
async fn a_second_unknown_outcome_lasts_although_the_end_of_the_first_was_never_stored() {
    let till = Till::new(FaultyStore::new(), &[CRASH, CRASH]);
    till.send("c1").await;
    till.store.fail_to_finish(Fault::Down);
    till.resolve("c1", Resolution::NotDone).await;
    till.send("c1").await;
    till.store.recover();
    sleep(WEEK).await;
    let resend = till.send("c2").await;
    assert_eq!(resend.kind(), Some(ErrorKind::OutcomeUnknown), "{resend}");
    assert_eq!(till.rig.log.count(), 2);
}

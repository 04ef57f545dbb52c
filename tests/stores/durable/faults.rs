//! A store that goes away, an owner that stalls, and a caller that leaves.

use std::time::{Duration, SystemTime};

use futures_util::future::join_all;
use serde_json::json;
use tooldef::store::Timestamp;
use tooldef::{ErrorKind, Resolution};

use super::server::Server;
use super::site::Site;
use super::till::{Payment, Till, call};
use crate::shop::{self, HOUR};

on_every_driver!(
    a_stalled_owner_still_records_its_result,
    a_stalled_owner_cannot_overrule_an_operator,
    a_stalled_owner_cannot_overrule_its_heir,
    results_that_come_together_overrule_no_operator,
    a_slow_call_is_kept_from_when_it_ended,
    a_result_is_recorded_although_its_claim_was_written_anew,
    an_unknown_call_keeps_the_time_at_which_it_began,
    a_dropped_caller_does_not_stop_the_body,
    a_call_in_doubt_is_known_under_a_new_id,
);

#[tokio::test(flavor = "multi_thread")]
async fn sqlite_goes_away_and_comes_back() {
    goes_away_and_comes_back(&Site::sqlite().await).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn postgres_crashes_and_comes_back() {
    let server = Server::private();
    let site = Site::on(server).await;
    let mut till = goes_away_and_comes_back(&site).await;

    // A restart between two calls costs no call.
    for action in ["stop", "start"] {
        site.server().control(action);
    }
    till.start(call("named", "next")).await.succeed("5").await;
}

async fn goes_away_and_comes_back(site: &Site) -> Till {
    let mut till = Till::open(site).await;
    let mut other = Till::open(site).await;
    till.start(call("named", "before")).await.succeed("1").await;
    let during = till.start(call("named", "during")).await;
    let orphan = other.start(call("named", "orphan")).await;

    site.go_away();
    till.expect_unavailable(call("named", "refused")).await;
    during.succeed("2").await;
    till.expect_unavailable(call("named", "during")).await;
    other.expect_unavailable(call("named", "during")).await;

    site.come_back();
    other.expect_replay(call("named", "before"), "1").await;
    other.expect_replay(call("named", "during"), "2").await;
    till.start(call("named", "refused"))
        .await
        .succeed("3")
        .await;
    // A claim that was made before the outage still holds.
    let hasty = call("named", "orphan").with_timeout(Duration::from_millis(10));
    assert_eq!(till.answer(hasty).await.kind(), Some(ErrorKind::InProgress));
    orphan.succeed("4").await;
    till
}

/// A call whose lease has run out while its body runs.
async fn stalled(site: &Site, tool: &str) -> Payment {
    let payment = Till::open(site).await.start(call(tool, "A1")).await;
    site.execute("UPDATE tooldef_records SET until_us = 0")
        .await;
    payment
}

async fn a_stalled_owner_still_records_its_result(site: Site) {
    let stalled = stalled(&site, "named").await;
    let mut other = Till::open(&site).await;
    let repeat = other.answer(call("named", "A1")).await;
    assert_eq!(repeat.kind(), Some(ErrorKind::OutcomeUnknown));

    stalled.succeed("late").await;
    other.expect_replay(call("named", "A1"), "late").await;
    assert!(
        other
            .dispatcher
            .unknown_calls(None, 1)
            .await
            .unwrap()
            .is_empty()
    );
}

async fn a_stalled_owner_cannot_overrule_an_operator(site: Site) {
    let stalled = stalled(&site, "named").await;
    let mut other = Till::open(&site).await;
    let id = other.unknown().await;
    let done = Resolution::Done(json!("found"));
    other
        .dispatcher
        .resolve_as("operator", &id, done)
        .await
        .unwrap();

    stalled.succeed("late").await;
    other.expect_replay(call("named", "A1"), "found").await;
}

async fn a_stalled_owner_cannot_overrule_its_heir(site: Site) {
    let stalled = stalled(&site, "forwarding").await;
    let mut other = Till::open(&site).await;
    let heir = other.start(call("forwarding", "A1")).await;
    assert_eq!(heir.body.forwarded, stalled.body.forwarded);

    stalled.succeed("late").await;
    assert_eq!(site.count("kind = 'unfinished'").await, 1);
    heir.succeed("heir").await;
    other.expect_replay(call("forwarding", "A1"), "heir").await;
}

async fn results_that_come_together_overrule_no_operator(site: Site) {
    let mut till = Till::open(&site).await;
    let mut payments = vec![till.start(call("named", "0")).await];
    site.execute("UPDATE tooldef_records SET until_us = 0")
        .await;
    let id = till.unknown().await;
    let done = Resolution::Done(json!("found"));
    let resolved = till.dispatcher.resolve_as("operator", &id, done).await;
    resolved.unwrap();
    for order in 1..20 {
        payments.push(till.start(call("named", &order.to_string())).await);
    }

    let last_first = payments.into_iter().rev();
    join_all(last_first.map(|payment| payment.succeed("paid"))).await;
    till.expect_replay(call("named", "0"), "found").await;
    for order in 1..20 {
        let repeat = call("named", &order.to_string());
        till.expect_replay(repeat, "paid").await;
    }
}

async fn a_slow_call_is_kept_from_when_it_ended(site: Site) {
    for (order, retention) in [("A1", 48 * HOUR), ("A2", Duration::MAX)] {
        let mut till = Till::new(shop::builder(site.open().await).retention(retention));
        let payment = till.start(call("named", order)).await;
        let ended = Timestamp::from(SystemTime::now()).as_micros();
        payment.succeed("1").await;

        let two_days = (48 * HOUR).as_micros();
        let is_kept = format!("since_us >= {ended} AND until_us - since_us >= {two_days}");
        assert_eq!(site.count(&is_kept).await, 1);
        till.expect_replay(call("named", order), "1").await;
    }
}

/// A later release may write the same claim as other text.
async fn a_result_is_recorded_although_its_claim_was_written_anew(site: Site) {
    let mut till = Till::open(&site).await;
    let payment = till.start(call("named", "A1")).await;
    site.execute("UPDATE tooldef_records SET data = data || ' '")
        .await;
    payment.succeed("1").await;
    assert_eq!(site.count("kind = 'unfinished'").await, 0);
    till.expect_replay(call("named", "A1"), "1").await;
}

async fn an_unknown_call_keeps_the_time_at_which_it_began(site: Site) {
    let mut till = Till::open(&site).await;
    let payment = till.start(call("named", "A1")).await;
    let running = SystemTime::now();
    drop(payment.body);
    assert!(!payment.caller.await.unwrap().is_ok());

    let unknown = till.dispatcher.unknown_calls(None, 1).await.unwrap();
    assert!(unknown[0].started_at() <= running);
}

async fn a_dropped_caller_does_not_stop_the_body(site: Site) {
    let payment = Till::open(&site).await.start(call("named", "A1")).await;
    payment.caller.abort();
    assert!(payment.caller.await.unwrap_err().is_cancelled());

    let mut other = Till::open(&site).await;
    let hasty = call("named", "A1").with_timeout(Duration::from_millis(10));
    assert_eq!(
        other.answer(hasty).await.kind(),
        Some(ErrorKind::InProgress)
    );
    payment.body.end.send(Ok("unheard".to_owned())).unwrap();
    other.expect_replay(call("named", "A1"), "unheard").await;
}

async fn a_call_in_doubt_is_known_under_a_new_id(site: Site) {
    let mut till = Till::open(&site).await;
    let payment = till.start(call("bare", "A1").with_id("c1")).await;
    drop(payment.body);
    assert_eq!(
        payment.caller.await.unwrap().kind(),
        Some(ErrorKind::Internal)
    );

    let mut other = Till::open(&site).await;
    let repeat = other.answer(call("bare", "A1").with_id("c2")).await;
    assert_eq!(repeat.kind(), Some(ErrorKind::OutcomeUnknown));
}

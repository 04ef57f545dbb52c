//! Connections to PostgreSQL that go silent, deliver late, or lose an answer.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};
use tooldef::store::Store;
use tooldef::{Dispatcher, Next, Session, ToolCall, ToolError, tool, tools};

use super::proxy::Proxy;
use super::site::{Site, open};
use super::till::{Till, call, eventually};
use crate::rows::{claim, get, put, set, unknown};
use crate::shop::{self, soon};

/// A store behind a proxy, with several connections open.
async fn behind_a_proxy(site: &Site) -> (Arc<dyn Store>, Proxy) {
    let proxy = Proxy::start(site).await;
    let store = open(&proxy.address).await.unwrap();
    for found in join_all((0..10).map(|_| get(&*store, "none"))).await {
        found.unwrap();
    }
    (store, proxy)
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn no_operation_fails_because_the_connections_went_silent() {
    let site = Site::postgres().await;
    let (store, proxy) = behind_a_proxy(&site).await;
    proxy.stall();
    assert!(claim(&*store, "a", "first").await.unwrap());
    proxy.stall();
    assert_eq!(get(&*store, "a").await.unwrap().unwrap(), "first");
    proxy.stall();
    assert_eq!(unknown(&*store).await, ["a"]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn a_running_call_keeps_its_lease_when_the_connections_go_silent() {
    let site = Site::postgres().await;
    let lease = Duration::from_secs(6);
    let (store, proxy) = behind_a_proxy(&site).await;
    let mut till = Till::new(shop::builder(store).lease(lease));
    let payment = till.start(call("named", "A1")).await;
    proxy.stall();

    let operator = site.open().await;
    let stalled = Instant::now();
    while stalled.elapsed() < lease + Duration::from_secs(1) {
        assert_eq!(unknown(&*operator).await, [""; 0]);
        sleep(Duration::from_millis(100)).await;
    }
    payment.succeed("1").await;
}

/// This is how a pool recovers under a `store_timeout` that is shorter than its own limits.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn an_operation_that_is_given_up_takes_the_silent_connections_with_it() {
    let site = Site::postgres().await;
    let (store, proxy) = behind_a_proxy(&site).await;
    proxy.stall();
    assert!(
        timeout(Duration::from_millis(10), get(&*store, "a"))
            .await
            .is_err()
    );
    proxy.deliver_late().await;
    assert_eq!(get(&*store, "a").await.unwrap(), None);
}

/// If this row were an approval, it could be used twice.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn an_update_that_arrives_late_does_not_bring_a_record_back() {
    let site = Site::postgres().await;
    let (store, proxy) = behind_a_proxy(&site).await;
    proxy.stall();
    put(&*store, "a", "").await.unwrap();
    set(&*store, "a", None).await.unwrap();
    proxy.deliver_late().await;
    assert_eq!(site.count("true").await, 0);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn a_result_is_recorded_without_waiting_for_an_answer() {
    let site = Site::postgres().await;
    let (store, proxy) = behind_a_proxy(&site).await;
    let mut till = Till::new(shop::builder(store));
    let payment = till.start(call("named", "A1")).await;
    proxy.drop_answers();
    payment.succeed("1").await;

    let mut other = Till::open(&site).await;
    other.expect_replay(call("named", "A1"), "1").await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn a_result_that_arrives_late_does_not_bring_a_forgotten_key_back() {
    let site = Site::postgres().await;
    let (store, proxy) = behind_a_proxy(&site).await;
    let mut till = Till::new(shop::builder(store));
    let payment = till.start(call("named", "A1")).await;
    proxy.stall();
    payment.succeed("first").await;
    // Its first sweep may have a stalled connection, which would otherwise stay open in its pool.
    drop(till);

    site.execute("DELETE FROM tooldef_records").await;
    let mut till = Till::open(&site).await;
    let second = till.start(call("named", "A1")).await;
    proxy.deliver_late().await;
    assert_eq!(site.count("kind = 'unfinished'").await, 1);
    second.succeed("second").await;
    till.expect_replay(call("named", "A1"), "second").await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn a_lost_answer_never_becomes_a_wrong_one() {
    let site = Site::postgres().await;
    let (store, proxy) = behind_a_proxy(&site).await;
    proxy.cut_next_commit();
    assert!(claim(&*store, "a", "first").await.unwrap());
    proxy.cut_next_commit();
    assert!(!claim(&*store, "a", "second").await.unwrap());
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn a_claim_whose_answer_was_lost_is_given_back_after_a_long_outage() {
    let site = Site::postgres().await;
    let lease = Duration::from_millis(300);
    let (store, proxy) = behind_a_proxy(&site).await;
    let mut till = Till::new(shop::builder(store).lease(lease));
    proxy.go_away_at_next_commit();
    till.expect_unavailable(call("named", "A1")).await;
    sleep(lease * 4).await;
    assert_eq!(
        site.count("until_us < date_part('epoch', now()) * 1e6")
            .await,
        1
    );

    proxy.come_back();
    let is_released = async || (site.count("true").await == 0).then_some(());
    eventually("the claim's release", is_released).await;
    till.start(call("named", "A1")).await.succeed("1").await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn a_yes_runs_once_whichever_commit_goes_unanswered() {
    /// Send the newsletter. It has no key, so only its approval keeps it from running twice.
    #[tool(approval)]
    async fn send(#[state] runs: &Arc<AtomicU32>) {
        runs.fetch_add(1, SeqCst);
    }

    let site = Site::postgres().await;
    let host = |store| Dispatcher::builder(tools![send]).store(store);
    let direct = host(site.open().await).build().unwrap();
    let (store, proxy) = behind_a_proxy(&site).await;
    let distant = host(store.clone()).build().unwrap();
    let limited = host(store).around(|_, next: Next| async {
        next.refuse(ToolError::transient("there have been too many calls"))
    });
    let limited = limited.build().unwrap();

    // The commit that opens the approval, the one that spends the yes, or the one that gives it back.
    for (step, commits_before) in [("open", 0), ("spend", 0), ("refuse", 0), ("refuse", 1)] {
        let runs = Arc::new(AtomicU32::new(0));
        let session = Session::new(runs.clone()).with_scope("shop");
        let call = ToolCall::new("send", "{}").with_id("c1");
        let held = direct.dispatch(&session, call.clone()).await;
        let yes = held.pending().unwrap().approve();
        let first = match step {
            "open" => distant.dispatch(&session, call),
            "spend" => distant.dispatch(&session, yes.clone()),
            _ => limited.dispatch(&session, yes.clone()),
        };
        let meanwhile = async {
            proxy.until_a_commit_is_held().await;
            direct.dispatch(&session, yes.clone()).await;
            proxy.cut_the_held_commit();
        };
        proxy.hold_a_commit(commits_before);
        soon("both hosts", async { tokio::join!(first, meanwhile) }).await;
        limited.drain().await;
        for _ in 0..2 {
            direct.dispatch(&session, yes.clone()).await;
        }
        assert_eq!(runs.load(SeqCst), 1, "{step} {commits_before}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_host_that_never_answers_is_passed_over() {
    let site = Site::postgres().await;
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let hosts = format!("@{},", silent.local_addr().unwrap());
    let store = soon("the second host", open(&site.address.replace('@', &hosts))).await;
    assert_eq!(get(&*store.unwrap(), "a").await.unwrap(), None);
}

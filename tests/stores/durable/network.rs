//! Connections to PostgreSQL that go silent, deliver late, or lose an answer.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};
use tooldef::store::{Record, Store};
use tooldef::{Dispatcher, Effect, ErrorKind, Session, ToolCall, tool, tools};

use super::proxy::Proxy;
use super::site::{Site, open};
use super::till::{Till, call, eventually};
use crate::shop::{self, HOUR, soon};

/// A store behind a proxy, with several connections open.
async fn behind_a_proxy(site: &Site) -> (Arc<dyn Store>, Proxy) {
    let proxy = Proxy::start(site).await;
    let store = open(&proxy.address).await.unwrap();
    for found in join_all((0..10).map(|_| store.get("none"))).await {
        found.unwrap();
    }
    (store, proxy)
}

#[tokio::test(flavor = "multi_thread")]
async fn no_operation_fails_because_the_connections_went_silent() {
    let Some(site) = Site::postgres().await else {
        return;
    };
    let (store, proxy) = behind_a_proxy(&site).await;
    proxy.stall();
    assert_eq!(
        store.insert(&Record::new("a", "first")).await.unwrap(),
        None
    );
    proxy.stall();
    assert!(store.take_over("a", "first", "second", HOUR).await.unwrap());
    proxy.stall();
    assert!(store.renew("a", "second", HOUR).await.unwrap());
    proxy.stall();
    assert!(store.finish("a", "second", "{}", HOUR).await.unwrap());
    proxy.stall();
    assert_eq!(store.get("a").await.unwrap().unwrap().owner, "second");
    proxy.stall();
    assert!(store.remove("a", "second").await.unwrap());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_running_call_keeps_its_lease_when_the_connections_go_silent() {
    let Some(site) = Site::postgres().await else {
        return;
    };
    let lease = Duration::from_secs(9);
    let (store, proxy) = behind_a_proxy(&site).await;
    let mut till = Till::new(shop::builder(store).lease(lease));
    let payment = till.start(call("named", "A1")).await;
    proxy.stall();

    let operator = site.open().await;
    let stalled = Instant::now();
    while stalled.elapsed() < lease + Duration::from_secs(1) {
        assert_eq!(operator.unknown("", 1).await.unwrap(), []);
        sleep(Duration::from_millis(100)).await;
    }
    payment.succeed("1").await;
}

/// This is how a pool recovers under a `store_timeout` that is shorter than its own limits.
#[tokio::test(flavor = "multi_thread")]
async fn an_operation_that_is_given_up_takes_the_silent_connections_with_it() {
    let Some(site) = Site::postgres().await else {
        return;
    };
    let (store, proxy) = behind_a_proxy(&site).await;
    proxy.stall();
    assert!(
        timeout(Duration::from_millis(10), store.get("a"))
            .await
            .is_err()
    );
    proxy.deliver_late().await;
    assert_eq!(store.get("a").await.unwrap(), None);
}

/// If this row were an approval, it could be used twice.
#[tokio::test(flavor = "multi_thread")]
async fn an_insert_that_arrives_late_does_not_bring_a_record_back() {
    let Some(site) = Site::postgres().await else {
        return;
    };
    let (store, proxy) = behind_a_proxy(&site).await;
    proxy.stall();
    assert_eq!(
        store.insert(&Record::new("a", "owner")).await.unwrap(),
        None
    );
    assert!(store.remove("a", "owner").await.unwrap());
    proxy.deliver_late().await;
    assert_eq!(site.count("true").await, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lost_answer_never_becomes_a_wrong_one() {
    let Some(site) = Site::postgres().await else {
        return;
    };
    let (store, proxy) = behind_a_proxy(&site).await;
    proxy.cut_next_commit();
    assert_eq!(
        store.insert(&Record::new("a", "first")).await.unwrap(),
        None
    );

    // That insert began a sweep, whose `COMMIT` must not be the one that is cut.
    let proxy = Proxy::start(&site).await;
    let store = open(&proxy.address).await.unwrap();
    proxy.cut_next_commit();
    assert!(store.take_over("a", "first", "second", HOUR).await.is_err());
    proxy.cut_next_commit();
    assert!(store.finish("a", "second", "{}", HOUR).await.unwrap());
    proxy.cut_next_commit();
    assert!(store.remove("a", "second").await.is_err());
    assert_eq!(site.count("true").await, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_claim_whose_answer_was_lost_is_given_back_after_a_long_outage() {
    let Some(site) = Site::postgres().await else {
        return;
    };
    let lease = Duration::from_millis(300);
    let (store, proxy) = behind_a_proxy(&site).await;
    let mut till = Till::new(shop::builder(store).lease(lease));
    proxy.go_away_at_next_commit();
    till.expect_unavailable(call("named", "A1")).await;
    sleep(lease * 4).await;
    assert_eq!(site.count("result IS NULL AND until < now()").await, 1);

    proxy.come_back();
    let is_released = async || (site.count("true").await == 0).then_some(());
    eventually("the claim's release", is_released).await;
    till.start(call("named", "A1")).await.succeed("1").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_advice_after_a_lost_answer_about_an_approval_can_be_followed() {
    /// Refund the order.
    #[tool(approval)]
    async fn refund() {}

    let Some(site) = Site::postgres().await else {
        return;
    };
    let host = |store| Dispatcher::builder(tools![refund]).store(store).build();
    let session = Session::new(());
    let request = async |dispatcher: &Dispatcher| {
        let held = dispatcher.dispatch(&session, ToolCall::new("refund", "{}"));
        held.await.pending().unwrap().clone()
    };
    // Another store opens the approval, so that its sweep's `COMMIT` is not the one that is cut.
    let pending = request(&host(site.open().await).unwrap()).await;
    let (store, proxy) = behind_a_proxy(&site).await;
    let dispatcher = host(store).unwrap();
    proxy.cut_next_commit();
    let lost = dispatcher.dispatch(&session, pending.approve()).await;
    assert_eq!(lost.kind(), Some(ErrorKind::Unavailable));
    assert_eq!(lost.effect(), Some(Effect::None));
    assert!(lost.to_string().contains("for approval again"), "{lost}");

    let pending = request(&dispatcher).await;
    let refunded = dispatcher.dispatch(&session, pending.approve()).await;
    assert!(refunded.is_ok(), "{refunded}");
}

#[tokio::test]
async fn a_host_that_never_answers_is_passed_over() {
    let Some(site) = Site::postgres().await else {
        return;
    };
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let hosts = format!("@{},", silent.local_addr().unwrap());
    let store = soon("the second host", open(&site.address.replace('@', &hosts))).await;
    assert_eq!(store.unwrap().get("a").await.unwrap(), None);
}

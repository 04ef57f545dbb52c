//! More keyed calls at once than a store can claim within `store_timeout`.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use serde_json::json;
use tokio::task::JoinSet;
use tooldef::{Dispatcher, Effect, Envelope, ErrorKind, Session, ToolCall, tool, tools};

use super::site::Site;
use super::till::eventually;
use crate::shop::{HOUR, soon};

on_every_driver!(
    a_refused_call_holds_no_claim_and_a_paid_one_is_recorded,
    a_burst_that_has_the_time_is_served_whole
);

/// Pay for an order.
#[tool(idempotency_key = "pay:{order}")]
async fn pay(#[state] payments: &Arc<AtomicUsize>, order: usize) -> usize {
    payments.fetch_add(1, SeqCst);
    order
}

/// The envelopes of `count` calls that were sent at once, and how many bodies ran.
async fn burst(site: &Site, store_timeout: Duration, count: usize) -> (Vec<Envelope>, usize) {
    let payments = Arc::new(AtomicUsize::new(0));
    let session = Session::new(payments.clone()).with_scope("shop");
    let builder = Dispatcher::builder(tools![pay]).store(site.open().await);
    let builder = builder.store_timeout(store_timeout).timeout(HOUR);
    let dispatcher = builder.build().unwrap();
    let mut calls = JoinSet::new();
    for order in 0..count {
        let dispatcher = dispatcher.clone();
        let session = session.clone();
        let call = ToolCall::new("pay", json!({"order": order}));
        calls.spawn(async move { dispatcher.dispatch(&session, call).await });
    }
    let envelopes = soon("the answers", calls.join_all()).await;
    soon("the records", dispatcher.drain()).await;
    let is_settled = async || (site.count("kind = 'unfinished'").await == 0).then_some(());
    eventually("the release of the unused claims", is_settled).await;
    (envelopes, payments.load(SeqCst))
}

/// How many are refused depends on the machine. What must hold for them does not.
async fn a_refused_call_holds_no_claim_and_a_paid_one_is_recorded(site: Site) {
    let (envelopes, payments) = burst(&site, Duration::from_millis(500), 10_000).await;
    let (paid, refused): (Vec<_>, Vec<_>) = envelopes.into_iter().partition(Envelope::is_ok);
    for refusal in refused {
        assert_eq!(refusal.kind(), Some(ErrorKind::Unavailable), "{refusal}");
        assert_eq!(refusal.effect(), Some(Effect::None));
        assert!(refusal.retry_after().is_some(), "{refusal}");
    }
    assert_eq!(paid.len(), payments);
    assert_eq!(site.count("true").await, payments);
}

async fn a_burst_that_has_the_time_is_served_whole(site: Site) {
    let (envelopes, payments) = burst(&site, HOUR, 2000).await;
    assert!(envelopes.iter().all(Envelope::is_ok));
    assert_eq!(payments, 2000);
    assert_eq!(site.count("true").await, 2000);
}

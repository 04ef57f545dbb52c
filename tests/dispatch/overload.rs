//! A dispatcher stays in service when its store or its threads are swamped.

use std::sync::{Arc, RwLock};

use futures_util::future::join_all;
use serde_json::json;
use tooldef::store::{Listing, MemoryStore};
use tooldef::testing::{Fault, FaultyStore};
use tooldef::{Dispatcher, Effect, ErrorKind, ToolCall, tool, tools};

use crate::payments::builder;
use crate::support::*;

fn pay(order: usize, then: &str) -> ToolCall {
    ToolCall::new(
        "named",
        json!({"order": order.to_string(), "millis": 0, "then": then}),
    )
}

#[tokio::test(start_paused = true)]
async fn what_a_burst_cannot_claim_in_time_is_refused_and_holds_nothing() {
    let store = FaultyStore::new();
    let rig = Rig::of(builder().store(store.clone()).store_timeout(ms(1000)));
    store.fail(Fault::Slow(ms(240)));
    let burst = join_all((0..2000).map(|order| rig.spawn(pay(order, "succeed")))).await;
    let paid = rig.log.count();
    assert!((256..2000).contains(&paid), "{paid}");
    assert_eq!(store.inserted().len(), paid);

    store.recover();
    for (order, first) in burst.into_iter().map(Result::unwrap).enumerate() {
        if !first.is_ok() {
            assert_fails(&first, ErrorKind::Unavailable, Effect::None);
            assert_eq!(first.retry_after(), Some(ms(1000)));
        }
        let again = rig.send(pay(order, "succeed")).await;
        assert_eq!((again.is_ok(), again.is_replay()), (true, first.is_ok()));
    }
}

#[tokio::test(start_paused = true)]
async fn a_claim_whose_caller_left_in_the_queue_is_never_sent() {
    let store = FaultyStore::new();
    let rig = Rig::of(builder().store(store.clone()));
    store.fail(Fault::Slow(ms(400)));
    let callers: Vec<_> = (0..1000)
        .map(|order| rig.spawn(pay(order, "succeed")))
        .collect();
    pause(100).await;
    let sent = store.inserted().len();
    callers.iter().for_each(tokio::task::JoinHandle::abort);
    rig.dispatcher.drain().await;
    assert!(sent < 1000);
    assert_eq!((store.inserted().len(), rig.log.count()), (sent, 0));
    pause(60_000).await;
    assert!(
        rig.dispatcher
            .unknown_calls(None, 9)
            .await
            .unwrap()
            .is_empty()
    );
}

#[tokio::test(start_paused = true)]
async fn a_claim_whose_answer_was_lost_is_given_back_after_a_long_outage() {
    let store = FaultyStore::new();
    let rig = Rig::of(builder().store(store.clone()));
    store.fail(Fault::Late(ms(3_600_000)));
    let first = rig.spawn(pay(1, "succeed"));
    pause(1).await;
    store.fail(Fault::Down);
    assert_fails(&first.await.unwrap(), ErrorKind::Unavailable, Effect::None);
    pause(7_200_000).await;
    store.recover();
    assert_value(&rig.send(pay(1, "succeed")).await, 1);
}

#[tokio::test(start_paused = true)]
async fn lost_claims_are_given_back_even_if_no_repeat_comes() {
    let store = FaultyStore::new();
    let rig = Rig::of(builder().store(store.clone()));
    store.fail(Fault::Late(ms(3_600_000)));
    for order in 0..3 {
        rig.spawn(pay(order, "succeed"));
    }
    pause(1).await;
    store.fail(Fault::Down);
    pause(600_000).await;
    let listing = Listing::Unknown {
        scope: None,
        after: "",
    };
    let unknown = async || store.inner().list(listing, 9).await.unwrap().iter().count();
    assert_eq!(unknown().await, 3);

    store.recover();
    pause(10_000).await;
    assert_eq!((unknown().await, live_tasks()), (0, 0));
}

#[tokio::test(start_paused = true)]
async fn one_scopes_unknown_outcomes_do_not_fill_the_memory_store() {
    let rig = Rig::of(builder().store(Arc::new(MemoryStore::with_capacity(40, 1 << 20))));
    let careless = rig.with(|session| session.with_scope("careless"));
    for order in 0..40 {
        careless.send(pay(order, "stall")).await;
    }
    let refused = careless.send(pay(40, "succeed")).await;
    assert_fails(&refused, ErrorKind::Unavailable, Effect::None);
    assert!(rig.send(pay(0, "succeed")).await.is_ok());
}

static GATE: RwLock<()> = RwLock::new(());

/// Hang until the gate opens.
#[tool(read_only)]
fn hang(#[state] log: &Log) {
    let _running = log.enter();
    drop(GATE.read());
}

/// Return at once.
#[tool(read_only)]
fn quick() {}

#[test]
fn one_blocking_tool_cannot_take_every_thread() {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_time().build().unwrap();
    let closed = GATE.write().unwrap();
    runtime.block_on(async {
        let rig = Rig::of(Dispatcher::builder(tools![hang, quick]));
        for _ in 0..600 {
            rig.spawn(ToolCall::new("hang", "{}"));
        }
        until(|| rig.log.running() >= 128).await;
        assert!(rig.plain("quick").await.is_ok());
        assert_eq!(rig.log.most_running(), 128);
    });
    drop(closed);
}

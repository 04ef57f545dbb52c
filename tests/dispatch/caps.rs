//! Caps bound what the calls of a scope spend together.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use tokio::time::sleep;
use tooldef::store::Store;
use tooldef::testing::{Fault, FaultyStore};
use tooldef::{
    Cap, Dispatcher, DynamicTool, Effect, ErrorKind, IdempotencyKey, Plan, Registry, Resolution,
    Session, ToolCall, ToolError, tool, tools,
};

use crate::support::*;

const HOUR: Duration = Duration::from_secs(60 * 60);

/// Refund an order. `then` says how it ends.
#[tool(idempotency_key = "refund:{order}", spends(refunds = cents))]
async fn refund(
    #[state] log: &Log,
    order: u32,
    cents: u64,
    then: Option<&str>,
) -> Result<u32, ToolError> {
    pause(10).await;
    match then {
        Some("reject") => return Err(ToolError::new("rejected").no_effect()),
        Some("fail") => return Err(ToolError::new("failed")),
        _ => log.note(cents),
    };
    Ok(order)
}

fn daily() -> Cap {
    Cap::new("refunds", 1000).per(HOUR * 24)
}

fn capped(cap: Cap) -> Rig {
    Rig::of(stored(tools![refund]).cap(cap))
}

fn pay(order: u32, cents: u64) -> ToolCall {
    ToolCall::new("refund", json!({"order": order, "cents": cents}))
}

async fn left(rig: &Rig) -> Vec<u64> {
    let caps = rig
        .dispatcher
        .desk("shop")
        .caps(&rig.session)
        .await
        .unwrap();
    caps.iter().map(tooldef::Allowance::left).collect()
}

#[test]
fn a_cap_and_its_spenders_must_meet() {
    let idle = || Cap::new("idle", 1);
    for (builder, fault) in [
        (stored(tools![refund]), "`refunds`, which is no cap"),
        (
            stored(tools![refund]).cap(daily()).cap(idle()),
            "no tool spends from the cap `idle`",
        ),
        (stored(tools![refund]).cap(daily()).cap(daily()), "two caps"),
        (
            stored(tools![refund]).cap(daily().per(Duration::ZERO)),
            "window is zero",
        ),
        (
            stored(tools![refund]).cap(daily().limit_by(|_: &Session<u8>| None)),
            "another type of state",
        ),
        (
            Dispatcher::builder(imported("idle")).cap(idle()),
            "needs a store",
        ),
    ] {
        let error = builder.build().unwrap_err().to_string();
        assert!(error.contains(fault), "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn racing_calls_reach_the_limit_and_never_pass_it() {
    let store = FaultyStore::new();
    store.fail(Fault::Slow(ms(3)));
    let hosts = [(); 2].map(|()| Rig::of(stored(tools![refund]).store(store.clone()).cap(daily())));
    let calls = (0..1000).map(|order| hosts[order as usize % 2].send(pay(order, 30)));
    let paid = join_all(calls)
        .await
        .iter()
        .filter(|envelope| envelope.is_ok())
        .count();
    assert_eq!((paid, left(&hosts[0]).await), (33, vec![10]));
}

#[tokio::test(start_paused = true)]
async fn the_model_reads_what_is_left_and_when_there_is_more() {
    let rig = capped(daily());
    rig.send(pay(1, 300)).await;
    sleep(HOUR * 10).await;
    rig.send(pay(2, 600)).await;
    let denied = rig.send(pay(3, 400)).await;
    assert_fails(&denied, ErrorKind::Denied, Effect::None);
    assert_says(
        &denied,
        "needs 400 from the cap `refunds`, which has 100 left. There will be enough in 14h",
    );
    assert_says(
        &rig.send(pay(3, u64::MAX)).await,
        "more than the whole limit of 1000",
    );

    // An amount counts for its whole window, and for at most a hundredth more.
    let wait = denied.retry_after().unwrap();
    assert!(
        wait >= HOUR * 14 - ms(100) && wait <= HOUR * 14 + HOUR * 24 / 100,
        "{wait:?}"
    );
    sleep(wait - ms(5)).await;
    assert_eq!(left(&rig).await, [100]);
    pause(5).await;
    assert!(rig.send(pay(3, 400)).await.is_ok());
    assert_eq!(left(&rig).await, [0]);
}

#[tokio::test(start_paused = true)]
async fn only_what_may_have_happened_counts() {
    let rig = capped(daily());
    let ending = |order: u32, then: &str| {
        rig.call(
            "refund",
            json!({"order": order, "cents": 200, "then": then}),
        )
    };
    ending(1, "reject").await;
    assert_eq!(left(&rig).await, [1000]);
    for _ in 0..3 {
        ending(1, "succeed").await;
    }
    rig.dispatcher.preview(&rig.session, pay(2, 100)).await;
    assert_eq!(left(&rig).await, [800]);
    let desk = rig.dispatcher.desk("shop");
    for (order, resolution, after) in [
        (2, Resolution::NotDone, 800),
        (3, Resolution::Done(json!(3)), 600),
    ] {
        ending(order, "fail").await;
        assert_eq!(left(&rig).await, [600]);
        let unknown = desk.unknown(1).await.unwrap();
        desk.resolve(unknown[0].id(), resolution, "operator")
            .await
            .unwrap();
        assert_eq!(left(&rig).await, [after]);
    }
    rig.send(pay(4, 600)).await;
    assert!(ending(1, "succeed").await.is_replay());
}

#[tokio::test(start_paused = true)]
async fn an_amount_whose_taking_went_unanswered_is_given_back() {
    let store = FaultyStore::new();
    let rig = Rig::of(stored(tools![refund]).store(store.clone()).cap(daily()));
    rig.send(pay(1, 100)).await;
    store.fail(Fault::Lossy);
    assert_fails(
        &rig.send(pay(2, 500)).await,
        ErrorKind::Unavailable,
        Effect::None,
    );
    pause(5000).await;
    store.recover();
    rig.dispatcher.drain().await;
    assert_eq!(left(&rig).await, [900]);
}

#[tokio::test(start_paused = true)]
async fn a_cap_holds_for_a_scope_or_an_actor_with_the_sessions_limit() {
    let by_actor = |session: &Session<Log>| (session.actor() == Some("manager")).then_some(5000);
    let rig = capped(daily().per_actor().limit_by(by_actor));
    let by = |actor: &str| rig.with(|session| session.with_actor(actor));
    assert!(by("clerk").send(pay(1, 1000)).await.is_ok());
    assert!(!by("clerk").send(pay(2, 1)).await.is_ok());
    assert!(
        by("clerk")
            .with(|session| session.with_scope("other"))
            .send(pay(2, 1000))
            .await
            .is_ok()
    );
    assert!(by("manager").send(pay(2, 4000)).await.is_ok());
    assert_eq!(left(&by("manager")).await, [1000]);
    assert_fails(&rig.send(pay(3, 1)).await, ErrorKind::Denied, Effect::None);
}

#[tokio::test(start_paused = true)]
async fn a_call_past_a_holding_cap_goes_to_the_desk_and_then_counts() {
    let rig = capped(daily().hold());
    rig.send(pay(1, 900)).await;
    assert_fails(
        &rig.send(pay(2, 200)).await,
        ErrorKind::ApprovalRequired,
        Effect::None,
    );
    rig.send(pay(3, 50)).await;
    let desk = rig.dispatcher.desk("shop");
    let waiting = desk.waiting(9).await.unwrap();
    assert_eq!(
        (waiting[0].is_review(), &*waiting[0].reasons()[0]),
        (true, "it would pass the cap `refunds`")
    );
    desk.approve(waiting[0].id(), "manager").await.unwrap();
    assert!(rig.send(pay(2, 200)).await.is_ok());
    assert_eq!(desk.caps(&rig.session).await.unwrap()[0].spent(), 1150);
}

fn imported(cap: &str) -> Registry<Log> {
    let tool = DynamicTool::new("mail", "Send.", json!({"type": "object"}), async |_| {
        Ok::<_, ToolError>(())
    });
    Registry::new().with(tool.spends(cap, |arguments| arguments["count"].as_u64()))
}

#[tokio::test(start_paused = true)]
async fn several_tools_spend_from_several_caps_all_or_nothing() {
    /// Send a gift, which costs what its plan says.
    #[tool(spends(refunds = price * u64::from(count), emails = 1))]
    async fn gift(count: u8, #[plan(Ok(Plan::new(100)))] price: &u64) {}

    let tools = tools![refund, gift].with(imported("emails"));
    let rig = Rig::of(stored(tools).cap(daily()).cap(Cap::new("emails", 5)));
    let gift = |count| rig.call("gift", json!({"count": count}));
    for _ in 0..2 {
        assert!(gift(3).await.is_ok());
    }
    assert!(!gift(5).await.is_ok());
    assert!(rig.call("mail", json!({"count": 3})).await.is_ok());
    assert_says(
        &gift(1).await,
        "`emails`, which has 0 left. There will be no more",
    );
    assert_fails(
        &rig.call("mail", json!({"count": -1})).await,
        ErrorKind::Internal,
        Effect::None,
    );
    assert_eq!(left(&rig).await, [400, 0]);

    let unscoped = rig.with(|session| session.with_scope(""));
    let refused = unscoped.call("mail", json!({"count": 1})).await;
    assert!(refused.cause().unwrap().to_string().contains("with_scope"));
}

#[tokio::test(start_paused = true)]
async fn an_account_does_not_grow_with_its_calls() {
    let store = FaultyStore::new();
    let rig = Rig::of(
        stored(tools![refund])
            .store(store.clone())
            .cap(Cap::new("refunds", 5000).per(HOUR)),
    );
    for order in 0..2000 {
        rig.send(pay(order, 1)).await;
        pause(1500).await;
    }
    let account = [store.inserted().remove(0).0];
    let rows = store.read(&account).await.unwrap();
    assert!(rows.get(&account[0]).unwrap().data.len() < 3000);
    assert_eq!(left(&rig).await, [3000]);
}

/// Charge a card. The first answer is lost.
#[tool(
    idempotency_key = "charge:{order}",
    resend_within = "100h",
    spends(refunds = 600)
)]
async fn charge(
    #[state] log: &Log,
    #[idempotency_key] key: &IdempotencyKey,
    order: u32,
) -> Result<(), ToolError> {
    match log.note(key) {
        1 => Err(ToolError::new("the bank hung up")),
        _ => Ok(()),
    }
}

#[tokio::test(start_paused = true)]
async fn a_resend_in_a_later_window_must_fit_that_window() {
    let rig = Rig::of(stored(tools![charge]).cap(daily()));
    let charge = |order| rig.call("charge", json!({"order": order}));
    assert!(!charge(1).await.is_ok());
    sleep(HOUR * 25).await;
    assert!(charge(2).await.is_ok());
    assert_fails(
        &charge(1).await,
        ErrorKind::OutcomeUnknown,
        Effect::Possible,
    );
    sleep(HOUR * 25).await;
    assert!(charge(1).await.is_ok());
    assert_eq!((rig.log.count(), left(&rig).await), (3, vec![400]));
}

#[tokio::test(start_paused = true)]
async fn what_a_resend_has_paid_to_one_cap_does_not_cover_another() {
    /// Send a letter. The first answer is lost.
    #[tool(
        idempotent,
        idempotency_key = "send:{n}",
        spends(hourly = 1, daily = 1)
    )]
    async fn send(#[state] log: &Log, n: u32) -> Result<(), ToolError> {
        match log.note(n) {
            1 => Err(ToolError::new("the printer hung up")),
            _ => Ok(()),
        }
    }
    let builder = stored(tools![send]).cap(Cap::new("hourly", 1).per(HOUR));
    let rig = Rig::of(builder.cap(Cap::new("daily", 9).per(HOUR * 24)));
    let send = |n| rig.call("send", json!({"n": n}));
    assert!(!send(1).await.is_ok());
    sleep(HOUR * 2).await;
    assert!(send(2).await.is_ok());
    assert_fails(&send(1).await, ErrorKind::OutcomeUnknown, Effect::Possible);
}

#[tokio::test(start_paused = true)]
async fn a_resend_counts_from_when_it_is_sent() {
    let rig = Rig::of(stored(tools![charge]).cap(daily()));
    let charge = |order| rig.call("charge", json!({"order": order}));
    assert!(!charge(1).await.is_ok());
    sleep(HOUR * 23).await;
    assert!(charge(1).await.is_ok());
    sleep(HOUR * 2).await;
    assert_fails(&charge(2).await, ErrorKind::Denied, Effect::None);
}

#[tokio::test(start_paused = true)]
async fn a_rebuilt_call_under_a_named_key_runs_when_its_cap_has_room_again() {
    let rig = capped(daily().hold());
    assert!(rig.send(pay(1, 1000)).await.is_ok());
    let held = rig.send(pay(2, 500)).await;
    sleep(HOUR * 25).await;
    assert!(rig.send(held.pending().unwrap().to_call()).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn the_resend_of_an_unknown_call_costs_nothing_more() {
    let rig = Rig::of(stored(tools![charge]).cap(daily()));
    assert!(!rig.call("charge", json!({"order": 1})).await.is_ok());
    assert!(rig.call("charge", json!({"order": 1})).await.is_ok());
    let caps = rig
        .dispatcher
        .desk("shop")
        .caps(&rig.session)
        .await
        .unwrap();
    let figures = (caps[0].name(), caps[0].limit(), caps[0].spent());
    assert_eq!(figures, ("refunds", 1000, 600));
}

#[tokio::test(start_paused = true)]
async fn the_wait_is_until_enough_has_left_the_window() {
    let rig = capped(daily());
    for order in 0..4 {
        assert!(rig.send(pay(order, 250)).await.is_ok());
        sleep(HOUR * 2).await;
    }
    // The second payment was six hours ago, and the window rolls in steps of 1%.
    let wait = rig.send(pay(9, 500)).await.retry_after().unwrap();
    let earliest = HOUR * 18 - ms(100);
    assert!((earliest..=earliest + HOUR / 4).contains(&wait), "{wait:?}");
}

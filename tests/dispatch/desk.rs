//! The desk of one scope: held calls, unknown outcomes and finished keys.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, mpsc};

use futures_util::future::join_all;
use serde_json::{Value, json};
use tooldef::testing::{Fault, FaultyStore};
use tooldef::{
    ApprovalId, Decision, DeskError, Effect, ErrorKind, IdempotencyKey, Next, Plan, Request,
    Resolution, ResolveError, ToolCall, ToolError, tool, tools,
};

use crate::plans::{Shop, refund, shop};
use crate::support::*;

struct Office {
    rig: Rig,
    shop: Arc<Shop>,
    store: Arc<FaultyStore>,
    trail: mpsc::Receiver<Value>,
}

fn office() -> Office {
    let (tools, shop) = shop();
    let store = FaultyStore::new();
    let (sender, trail) = mpsc::channel();
    let no_interns = async |call: Request<Log>| {
        Ok(match call.approver() {
            Some("intern") => Decision::deny("an intern may not approve"),
            _ => Decision::Allow,
        })
    };
    let builder = stored(tools)
        .store(store.clone())
        .authorise(no_interns)
        .audit(move |event| {
            let by = event.approver().or(event.operator());
            let plan = event.plan().map(|plan| &plan["cents"]);
            let _ = sender.send(json!([
                event.occasion().as_str(),
                event.actor(),
                by,
                plan,
                event.envelope().kind()
            ]));
        });
    let rig = Rig::of(builder).with(|session| session.with_actor("clerk"));
    Office {
        rig,
        shop,
        store,
        trail,
    }
}

impl Office {
    fn desk(&self) -> tooldef::Desk {
        self.rig.dispatcher.desk("shop")
    }

    async fn hold(&self) -> ApprovalId {
        assert_fails(
            &self.rig.send(refund(48_000)).await,
            ErrorKind::ApprovalRequired,
            Effect::None,
        );
        self.desk().waiting(9).await.unwrap()[0].id()
    }

    fn trail(&self) -> Value {
        self.trail.try_iter().collect()
    }
}

#[tokio::test(start_paused = true)]
async fn waiting_lists_each_call_once_and_the_oldest_first() {
    let office = office();
    for (cents, id) in [(30_000, "c1"), (20_000, "c2"), (30_000, "c3"), (40_000, "")] {
        office.rig.send(refund(cents).with_id(id)).await;
    }
    let waiting = office.desk().waiting(9).await.unwrap();
    let amounts: Vec<_> = waiting
        .iter()
        .map(|call| &call.arguments()["cents"])
        .collect();
    assert_eq!(amounts, [30_000, 20_000, 40_000]);
    assert_eq!(office.desk().waiting(2).await.unwrap().len(), 2);
    let call = &waiting[0];
    assert_eq!(
        json!([
            call.tool(),
            call.plan(),
            call.reasons(),
            call.actor(),
            call.session_id()
        ]),
        json!(["refund", {"cents": 30_000, "card": 0}, ["it is more than 100.00"], "clerk", "session-1"])
    );
    assert_eq!(
        call.id().to_string().parse::<ApprovalId>().unwrap(),
        call.id()
    );
    assert!("../1".parse::<ApprovalId>().is_err());

    tokio::time::sleep(WEEK).await;
    assert!(office.desk().waiting(9).await.unwrap().is_empty());
    assert!(matches!(
        office.desk().approve(call.id(), "manager").await,
        Err(DeskError::NotWaiting)
    ));
}

#[tokio::test(start_paused = true)]
async fn an_approved_call_runs_when_it_is_next_sent_in_its_conversation() {
    let office = office();
    let id = office.hold().await;
    let rebuilt = office.desk().waiting(1).await.unwrap()[0]
        .to_call()
        .unwrap();
    for by in ["clerk", ""] {
        assert!(matches!(
            office.desk().approve(id, by).await,
            Err(DeskError::NeedsReviewer)
        ));
    }
    office.desk().approve(id, "manager").await.unwrap();
    assert_eq!(office.rig.log.count(), 0);
    assert_value(&office.rig.send(rebuilt.with_id("another")).await, 1);
    assert_eq!(office.shop.plans.load(SeqCst), 2);
    assert_eq!(
        office.trail(),
        json!([
            ["answered", "clerk", null, 48_000, "approval_required"],
            ["approved", "clerk", "manager", 48_000, "approval_required"],
            ["answered", "clerk", "manager", 48_000, null],
        ])
    );
}

#[tokio::test(start_paused = true)]
async fn a_yes_serves_no_other_conversation_actor_or_arguments() {
    let office = office();
    office
        .desk()
        .approve(office.hold().await, "manager")
        .await
        .unwrap();
    let rig = &office.rig;
    for (rig, cents) in [
        (rig.with(|session| session.with_id("session-2")), 48_000),
        (rig.with(|session| session.with_actor("colleague")), 48_000),
        (rig.with(|session| session.with_scope("other")), 48_000),
        (rig.clone(), 48_001),
    ] {
        assert_eq!(
            rig.send(refund(cents)).await.kind(),
            Some(ErrorKind::ApprovalRequired)
        );
    }
    assert_value(&rig.send(refund(48_000)).await, 1);
}

#[tokio::test(start_paused = true)]
async fn one_yes_runs_a_call_without_a_key_once() {
    /// Send the newsletter.
    #[tool(approval)]
    async fn send(#[state] log: &Log) {
        log.note("sent");
    }

    let rig = Rig::new(tools![send]);
    rig.plain("send").await;
    let desk = rig.dispatcher.desk("shop");
    desk.approve(desk.waiting(1).await.unwrap()[0].id(), "manager")
        .await
        .unwrap();
    join_all((0..10).map(|_| rig.plain("send"))).await;
    assert_eq!(
        (rig.log.count(), desk.waiting(9).await.unwrap().len()),
        (1, 1)
    );
}

#[tokio::test(start_paused = true)]
async fn the_authorisers_hear_who_approved_at_the_desk() {
    let office = office();
    office
        .desk()
        .approve(office.hold().await, "intern")
        .await
        .unwrap();
    assert_says(
        &office.rig.send(refund(48_000)).await,
        "an intern may not approve",
    );
    assert_value(&office.rig.send(refund(900)).await, 1);
}

#[tokio::test(start_paused = true)]
async fn only_the_first_answer_counts_and_a_no_stands() {
    let office = office();
    let pending = office
        .rig
        .send(refund(48_000))
        .await
        .pending()
        .unwrap()
        .clone();
    let id = office.hold().await;
    office.trail();
    office
        .desk()
        .refuse(id, "manager", "the parcel arrived")
        .await
        .unwrap();
    assert!(matches!(
        office.desk().approve(id, "owner").await,
        Err(DeskError::NotWaiting)
    ));
    assert_eq!(
        office.trail(),
        json!([["refused", "clerk", "manager", 48_000, "denied"]])
    );
    for call in [refund(48_000), pending.approve_as("owner"), refund(48_000)] {
        let envelope = office.rig.send(call).await;
        assert_fails(&envelope, ErrorKind::Denied, Effect::None);
        assert_says(&envelope, "the parcel arrived");
    }
    assert!(office.desk().waiting(9).await.unwrap().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_plan_that_changes_gets_a_new_id_before_or_after_the_yes() {
    let office = office();
    let seen = office.hold().await;
    office.shop.card.store(1, SeqCst);
    let changed = office.hold().await;
    assert!(matches!(
        office.desk().approve(seen, "manager").await,
        Err(DeskError::NotWaiting)
    ));
    office.desk().approve(changed, "manager").await.unwrap();
    office.shop.card.store(2, SeqCst);
    office
        .desk()
        .approve(office.hold().await, "manager")
        .await
        .unwrap();
    office.rig.send(refund(48_000)).await;
    assert_eq!(office.rig.log.entries(), ["48000 to card 2"]);
}

#[tokio::test(start_paused = true)]
async fn an_answer_that_the_store_took_in_silence_is_audited_once() {
    let office = office();
    let id = office.hold().await;
    office.trail();
    office.store.fail(Fault::Lossy);
    assert!(matches!(
        office.desk().approve(id, "manager").await,
        Err(DeskError::Store(_))
    ));
    office.store.recover();
    office.rig.dispatcher.drain().await;
    assert_eq!(
        office.trail(),
        json!([["approved", "clerk", "manager", 48_000, "approval_required"]])
    );
}

#[tokio::test(start_paused = true)]
async fn a_desk_neither_sees_nor_touches_another_scope() {
    let office = office();
    let id = office.hold().await;
    office
        .rig
        .call("refund", json!({"order": "A2", "cents": 13}))
        .await;
    let done = ToolCall::new("refund", json!({"order": "A3", "cents": 900}));
    office.rig.send(done.clone()).await;
    let unknown = office.desk().unknown(9).await.unwrap().remove(0);
    for scope in ["other", "", "shop\0"] {
        let desk = office.rig.dispatcher.desk(scope);
        assert!(
            desk.waiting(9).await.unwrap().is_empty() && desk.unknown(9).await.unwrap().is_empty()
        );
        assert!(matches!(
            desk.approve(id, "manager").await,
            Err(DeskError::NotWaiting)
        ));
        let resolved = desk
            .resolve(unknown.id(), Resolution::NotDone, "operator")
            .await;
        assert!(matches!(resolved, Err(ResolveError::NotUnknown)));
        let forgotten = desk
            .forget(&office.rig.session, done.clone(), "operator")
            .await;
        assert!(matches!(forgotten, Err(DeskError::NotFinished)));
    }
}

#[tokio::test(start_paused = true)]
async fn an_unknown_outcome_has_its_plan_and_takes_only_a_result_that_fits() {
    let office = office();
    office.rig.send(refund(13)).await;
    let desk = office.desk();
    let unknown = desk.unknown(9).await.unwrap().remove(0);
    assert_eq!(unknown.plan(), Some(&json!({"cents": 13, "card": 0})));
    let resolve = |value| desk.resolve(unknown.id(), Resolution::Done(value), "operator");
    assert!(matches!(
        resolve(json!("text")).await,
        Err(ResolveError::InvalidResult(_))
    ));
    office.trail();
    resolve(json!(7)).await.unwrap();
    assert_eq!(
        office.trail(),
        json!([["resolved", "clerk", "operator", 13, null]])
    );
    assert_value(&office.rig.send(refund(13)).await, 7);
}

#[tokio::test(start_paused = true)]
async fn a_forgotten_key_runs_again_and_forwards_a_new_key() {
    /// Charge a card.
    #[tool(idempotency_key = "charge:{order}")]
    async fn charge(
        #[idempotency_key] key: &IdempotencyKey,
        order: u8,
        fails: bool,
    ) -> Result<String, ToolError> {
        if fails {
            return Err(tooldef::ToolError::new(format!("order {order} is closed")).no_effect());
        }
        Ok(key.to_string())
    }

    let rig = Rig::new(tools![charge]);
    let desk = rig.dispatcher.desk("shop");
    let call = |fails| ToolCall::new("charge", json!({"order": 1, "fails": fails}));
    let mut keys = Vec::new();
    for _ in 0..3 {
        assert!(matches!(
            desk.forget(&rig.session, call(true), "operator").await,
            Err(DeskError::NotFinished)
        ));
        rig.send(call(true)).await;
        let key = rig.send(call(false)).await.value().unwrap().clone();
        assert!(!keys.contains(&key));
        keys.push(key);
        tokio::time::sleep(WEEK).await;
        desk.forget(&rig.session, call(true), "operator")
            .await
            .unwrap();
        tokio::time::sleep(WEEK).await;
    }
}

#[tokio::test(start_paused = true)]
async fn only_a_finished_key_is_forgotten_and_the_trail_says_by_whom() {
    let office = office();
    office.rig.send(refund(13)).await;
    let desk = office.desk();
    let forget = || desk.forget(&office.rig.session, refund(13), "operator");
    assert!(matches!(forget().await, Err(DeskError::NotFinished)));
    let unknown = desk.unknown(9).await.unwrap();
    desk.resolve(unknown[0].id(), Resolution::Done(json!(7)), "operator")
        .await
        .unwrap();
    office.trail();
    forget().await.unwrap();
    assert_eq!(
        office.trail(),
        json!([["forgotten", "clerk", "operator", null, "failed"]])
    );
    assert_value(&office.rig.send(refund(900)).await, 2);
}

#[tokio::test(start_paused = true)]
async fn a_yes_that_an_authoriser_rejects_leaves_the_call_to_somebody_else() {
    let office = office();
    let desk = office.desk();
    desk.approve(office.hold().await, "intern").await.unwrap();
    assert_says(&office.rig.send(refund(48_000)).await, "an intern");
    let waiting = desk.waiting(9).await.unwrap();
    desk.approve(waiting[0].id(), "manager").await.unwrap();
    assert_value(&office.rig.send(refund(48_000)).await, 1);
}

/// Pay what is owed. It is held for as long as nothing is on the log.
#[tool(idempotency_key = "settle:{order}")]
async fn settle(#[state] log: &Log, order: u8, #[plan(owed(log))] cents: &usize) -> String {
    format!("{order} {cents}")
}

fn owed(log: &Log) -> Result<Plan<usize>, ToolError> {
    let plan = Plan::new(log.count());
    Ok(match log.count() {
        0 => plan.hold("it is the first"),
        _ => plan,
    })
}

#[tokio::test(start_paused = true)]
async fn an_answer_stands_when_nothing_holds_the_call_any_more() {
    for (answer, kind, left) in [
        ("no", Some(ErrorKind::Denied), 0),
        ("yes", Some(ErrorKind::ApprovalRequired), 1),
        ("none", None, 0),
    ] {
        let rig = Rig::new(tools![settle]);
        let desk = rig.dispatcher.desk("shop");
        let send = || rig.call("settle", json!({"order": 1}));
        send().await;
        let id = desk.waiting(1).await.unwrap()[0].id();
        match answer {
            "no" => desk.refuse(id, "manager", "no").await.unwrap(),
            "yes" => desk.approve(id, "manager").await.unwrap(),
            _ => {}
        }
        rig.log.note("the plan changes");
        for _ in 0..3 {
            assert_eq!(send().await.kind(), kind, "{answer}");
            assert_eq!(desk.waiting(9).await.unwrap().len(), left, "{answer}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_reason_holds_a_call_even_if_its_authoriser_allows_all_approved_calls() {
    /// Send the newsletter.
    #[tool(approval)]
    async fn send() {}

    let wary = async |call: Request<Log>| {
        Ok(match call.state().count() {
            1.. if !call.is_approved() => Decision::hold("it looks like fraud"),
            _ => Decision::Allow,
        })
    };
    let rig = Rig::new(tools![send].authorise(wary));
    let desk = rig.dispatcher.desk("shop");
    rig.plain("send").await;
    let id = desk.waiting(1).await.unwrap()[0].id();
    desk.approve(id, "clerk").await.unwrap();
    rig.log.note("an alarm");
    let held = rig.plain("send").await;
    assert_eq!(held.pending().unwrap().reasons(), ["it looks like fraud"]);

    let rig = Rig::new(tools![send].authorise(wary));
    let first = rig.plain("send").await;
    rig.log.note("an alarm");
    let held = rig.send(first.pending().unwrap().approve()).await;
    assert_eq!(held.pending().unwrap().reasons(), ["it looks like fraud"]);
}

#[tokio::test(start_paused = true)]
async fn a_yes_in_hand_does_not_hide_who_answered_at_the_desk() {
    for (by, kind) in [("intern", Some(ErrorKind::Denied)), ("manager", None)] {
        let office = office();
        let held = office.rig.send(refund(48_000)).await;
        let id = office.hold().await;
        office.desk().approve(id, by).await.unwrap();
        let envelope = office.rig.send(held.pending().unwrap().approve()).await;
        assert_eq!(envelope.kind(), kind, "{envelope}");
        let trail = office.trail();
        assert_eq!(trail.as_array().unwrap().last().unwrap()[2], by);
    }
}

#[tokio::test(start_paused = true)]
async fn a_reviewer_reads_no_secret_in_an_authorisers_reason() {
    /// Pay an account.
    #[tool]
    async fn pay(#[arg(sensitive)] iban: &str) {
        let _ = iban;
    }
    let quoting = async |call: Request<Log>| {
        let iban: &str = call.argument("iban")?;
        Ok(Decision::hold(format!("{iban} is a new payee")))
    };
    let rig = Rig::new(tools![pay].authorise(quoting));
    rig.call("pay", json!({"iban": "DE02120300000000202051"}))
        .await;
    let waiting = rig.dispatcher.desk("shop").waiting(1).await.unwrap();
    assert_eq!(waiting[0].reasons(), ["[redacted] is a new payee"]);
}

#[tokio::test(start_paused = true)]
async fn a_rebuilt_call_that_is_no_longer_held_runs_once() {
    /// Send the newsletter.
    #[tool]
    async fn send(#[state] log: &Log) {
        log.note("sent");
    }
    let at_night = async |call: Request<Log>| {
        Ok(match call.state().count() {
            0 => Decision::hold("it is night"),
            _ => Decision::Allow,
        })
    };
    let busy_at_dawn = async |call: Request<Log>, next: Next| match call.state().count() {
        1 => next.refuse(ToolError::transient("it is busy")),
        _ => next.run().await,
    };
    let rig = Rig::new(tools![send].authorise(at_night).around(busy_at_dawn));
    rig.plain("send").await;
    let waiting = rig.dispatcher.desk("shop").waiting(1).await.unwrap();
    let rebuilt = || rig.send(waiting[0].to_call().unwrap());
    rig.log.note("dawn");
    assert_fails(&rebuilt().await, ErrorKind::Unavailable, Effect::None);
    rig.log.note("morning");
    assert!(rebuilt().await.is_ok());
    assert_eq!(rebuilt().await.kind(), Some(ErrorKind::Denied));
    tokio::time::sleep(WEEK).await;
    assert_eq!(rebuilt().await.kind(), Some(ErrorKind::Denied));
    assert_eq!(rig.log.entries(), ["dawn", "morning", "sent"]);
}

#[tokio::test(start_paused = true)]
async fn a_forget_whose_answer_was_lost_does_not_forget_the_next_run() {
    let office = office();
    let (tools, _) = shop();
    let link = FaultyStore::wrapping(office.store.clone());
    let operator = Rig::of(stored(tools).store(link.clone())).dispatcher;
    office.rig.send(refund(900)).await;
    link.fail_to_finish(Fault::Lossy);
    let desk = operator.desk("shop");
    let forgotten = desk.forget(&office.rig.session, refund(900), "operator");
    assert!(matches!(forgotten.await, Err(DeskError::Store(_))));
    assert_value(&office.rig.send(refund(900)).await, 2);
    link.recover();
    operator.drain().await;
    assert!(office.rig.send(refund(900)).await.is_replay());
}

#[tokio::test(start_paused = true)]
async fn a_rebuilt_call_whose_yes_is_spent_neither_runs_nor_waits_again() {
    /// Send the newsletter.
    #[tool]
    async fn send(#[state] log: &Log) {
        log.note("sent");
    }

    for holds in [1, 9] {
        let hold = move |call: Request<Log>| async move {
            Ok(if call.state().count() < holds {
                Decision::hold("it goes to everyone")
            } else {
                Decision::Allow
            })
        };
        let rig = Rig::new(tools![send].authorise(hold));
        rig.plain("send").await;
        let desk = rig.dispatcher.desk("shop");
        let waiting = desk.waiting(1).await.unwrap().remove(0);
        desk.approve(waiting.id(), "manager").await.unwrap();
        assert!(rig.send(waiting.to_call().unwrap()).await.is_ok());
        let again = rig.send(waiting.to_call().unwrap()).await;
        assert_fails(&again, ErrorKind::Denied, Effect::Possible);
        assert!(desk.waiting(1).await.unwrap().is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn a_crash_in_the_plan_does_not_bring_back_a_forgotten_key() {
    async fn slow_plan() -> Result<Plan<()>, ToolError> {
        pause(100).await;
        Ok(Plan::new(()))
    }
    /// Pay, after a slow plan.
    #[tool(idempotency_key = "pay:{order}")]
    async fn pay(
        #[state] log: &Log,
        #[idempotency_key] key: &IdempotencyKey,
        order: u32,
        #[plan(slow_plan().await)] _plan: &(),
    ) {
        log.note(key);
    }
    let call = || ToolCall::new("pay", json!({"order": 1}));
    let store = FaultyStore::new();
    let rig = Rig::of(stored(tools![pay]).store(store.clone()));
    let desk = rig.dispatcher.desk("shop");
    assert!(rig.send(call()).await.is_ok());
    desk.forget(&rig.session, call(), "operator").await.unwrap();

    let link = FaultyStore::wrapping(store);
    let crashing = Rig::of(stored(tools![pay]).store(link.clone())).spawn(call());
    pause(50).await;
    link.fail(Fault::Down);
    crashing.abort();
    pause(60_000).await;

    assert!(desk.unknown(9).await.unwrap().is_empty());
    assert!(rig.send(call()).await.is_ok());
    let keys = rig.log.entries();
    assert!(keys.len() == 2 && keys[0] != keys[1], "{keys:?}");
}

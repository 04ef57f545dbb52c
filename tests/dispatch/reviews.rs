//! Who may say yes, and what a yes covers.

use serde_json::json;
use tooldef::testing::{Fault, FaultyStore};
use tooldef::{Decision, Effect, ErrorKind, PendingCall, Registry, Request, ToolCall, tool, tools};

use crate::support::*;

/// Send money.
#[tool]
async fn wire(#[state] log: &Log, cents: u64, #[arg(sensitive)] pin: Option<String>) {
    log.note(json!([cents, pin]));
}

fn held_by(decision: fn(&Request<Log>) -> Decision) -> Registry<Log> {
    tools![wire].authorise(move |call: Request<Log>| async move { Ok(decision(&call)) })
}

fn clerk(tools: Registry<Log>) -> Rig {
    Rig::new(tools).with(|session| session.with_actor("clerk"))
}

async fn hold(rig: &Rig) -> PendingCall {
    rig.call("wire", json!({"cents": 5}))
        .await
        .pending()
        .unwrap()
        .clone()
}

#[tokio::test]
async fn a_review_needs_somebody_other_than_the_actor() {
    let rig = clerk(held_by(|_| Decision::hold("large")));
    let pending = hold(&rig).await;
    assert!(pending.is_review());
    for yes in [
        pending.approve(),
        pending.approve_as("clerk"),
        pending.approve_as(""),
    ] {
        assert_fails(&rig.send(yes).await, ErrorKind::Denied, Effect::None);
    }
    assert!(rig.send(pending.approve_as("manager")).await.is_ok());
}

#[tokio::test]
async fn a_review_stays_one_for_an_authoriser_that_allows_whatever_is_approved() {
    let rig = clerk(held_by(|call| {
        if call.is_approved() {
            Decision::Allow
        } else {
            Decision::hold("large")
        }
    }));
    let mut stored = json!(hold(&rig).await);
    stored["is_review"] = json!(false);
    let pending: PendingCall = serde_json::from_value(stored).unwrap();
    assert_eq!(
        rig.send(pending.approve()).await.kind(),
        Some(ErrorKind::Denied)
    );
}

#[tokio::test]
async fn the_actor_gives_a_confirmation() {
    let rig = clerk(held_by(|_| Decision::confirm("are you sure?")));
    let pending = hold(&rig).await;
    assert_eq!(
        (pending.is_review(), pending.reasons()),
        (false, &["are you sure?".to_owned()][..])
    );
    assert!(rig.send(pending.approve()).await.is_ok());
}

#[tokio::test]
async fn a_new_reason_holds_the_call_again_and_spoils_the_old_yes() {
    let alert = async |call: Request<Log>| {
        Ok(if call.state().count() > 0 {
            Decision::hold("fraud")
        } else {
            Decision::Allow
        })
    };
    let rig = clerk(held_by(|_| Decision::confirm("large")).authorise(alert));
    let first = hold(&rig).await;
    rig.log.note("alert");
    let second = rig.send(first.approve()).await.pending().unwrap().clone();
    assert_eq!(second.reasons(), ["large", "fraud"]);
    for yes in [first.approve_as("manager"), second.approve()] {
        assert_eq!(rig.send(yes).await.kind(), Some(ErrorKind::Denied));
    }
    assert!(rig.send(second.approve_as("manager")).await.is_ok());
}

#[tokio::test]
async fn a_confirmation_that_has_become_a_review_is_held_again() {
    let rig = clerk(held_by(|call| match call.state().count() {
        0 => Decision::confirm("large"),
        _ => Decision::hold("large"),
    }));
    let first = hold(&rig).await;
    rig.log.note("stricter");
    assert!(
        rig.send(first.approve())
            .await
            .pending()
            .unwrap()
            .is_review()
    );
}

#[tokio::test]
async fn a_yes_serves_no_other_actor_whatever_its_json_says() {
    let rig = clerk(held_by(|_| Decision::hold("large")));
    let other = rig.with(|session| session.with_actor("colleague"));
    let ours = json!(hold(&rig).await);
    let theirs = json!(hold(&other).await);
    let mut renamed = ours.clone();
    renamed["actor"] = json!("colleague");
    let mut borrowed = theirs.clone();
    for field in ["row", "token"] {
        borrowed[field] = ours[field].clone();
    }
    let desk = rig.dispatcher.desk("shop");
    let waiting = desk.waiting(9).await.unwrap();
    let clerks = waiting.iter().find(|call| call.actor() == Some("clerk"));
    desk.approve(clerks.unwrap().id(), "manager").await.unwrap();
    for forged in [ours, renamed, borrowed] {
        let pending: PendingCall = serde_json::from_value(forged).unwrap();
        for call in [pending.approve_as("manager"), pending.to_call()] {
            assert_eq!(other.send(call).await.kind(), Some(ErrorKind::Denied));
        }
    }
    assert_eq!(rig.log.count(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_yes_whose_spending_went_unanswered_runs_its_call_once() {
    let store = FaultyStore::new();
    let rig = Rig::of(stored(held_by(|_| Decision::confirm("large"))).store(store.clone()));
    let pending = hold(&rig).await;
    store.fail(Fault::Lossy);
    assert_fails(
        &rig.send(pending.approve()).await,
        ErrorKind::Unavailable,
        Effect::None,
    );
    pause(1000).await;
    store.recover();
    assert!(rig.send(pending.approve()).await.is_ok());
    pause(60_000).await;
    assert_eq!(
        rig.send(pending.approve()).await.kind(),
        Some(ErrorKind::Denied)
    );
    assert_eq!(rig.log.count(), 1);
}

#[tokio::test]
async fn an_approver_sees_no_sensitive_value_and_the_body_does() {
    let rig = clerk(held_by(|_| Decision::confirm("large")));
    let call = ToolCall::new("wire", json!({"cents": 5, "pin": "97531"}));
    let held = rig.send(call.clone()).await;
    let pending = held.pending().unwrap();
    let waiting = rig.dispatcher.desk("shop").waiting(9).await.unwrap();
    let shown = format!(
        "{call:?} {held:?} {:?} {} {waiting:?}",
        pending.approve(),
        pending.arguments()
    );
    assert!(!shown.contains("97531"), "{shown}");
    assert!(waiting[0].to_call().is_none());
    rig.send(pending.approve()).await;
    assert_eq!(rig.log.entries(), [r#"[5,"97531"]"#]);
}

//! Actors, approvers, and what observers and auditors hear.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tooldef::testing::{Fault, FaultyStore};
use tooldef::{
    Context, Decision, Dispatcher, DispatcherBuilder, DynamicTool, Effect, ErrorKind, Observation,
    Registry, Request, Resolution, ToolCall, ToolError, tool, tools,
};

use crate::payments::{builder, pay};
use crate::support::*;

#[derive(Clone, Default)]
struct Trail(Arc<Mutex<Vec<Value>>>);

impl Trail {
    fn writer(&self) -> impl Fn(&Observation<'_>) + Send + Sync + use<> {
        let trail = self.clone();
        move |call| {
            let outcome = call.envelope().kind().map_or("ok", ErrorKind::as_str);
            trail.0.lock().unwrap().push(json!({
                "what": format!("{:?} {outcome}", call.occasion()),
                "actor": call.actor(),
                "scope": call.scope(),
                "approver": call.approver(),
                "operator": call.operator(),
                "key": call.key(),
                "replay": call.envelope().is_replay(),
                "has_state": call.state::<Log>().is_some(),
                "order": call.arguments().map(|arguments| arguments["order"].clone()),
            }));
        }
    }

    fn column(&self, name: &str) -> Value {
        self.0
            .lock()
            .unwrap()
            .iter()
            .map(|line| line[name].clone())
            .collect()
    }
}

/// A rig whose session has an actor and a scope, with its auditor's and its observer's trails.
fn audited(builder: DispatcherBuilder<Log>) -> (Rig, Trail, Trail) {
    let audit = Trail::default();
    let observed = Trail::default();
    let rig = Rig::of(builder.audit(audit.writer()).observe(observed.writer()));
    let rig = rig.with(|session| session.with_actor("clerk").with_scope("tenant"));
    (rig, audit, observed)
}

async fn hold_first_requests(call: Request<Log>) -> Result<Decision, ToolError> {
    Ok(match (call.is_approved(), call.approver()) {
        (false, _) => Decision::hold("money"),
        (true, approver) if approver == call.session().actor() => Decision::deny("ask another"),
        (true, _) => Decision::Allow,
    })
}

#[tokio::test(start_paused = true)]
async fn the_trail_says_who_asked_who_approved_and_what_happened() {
    let (rig, audit, _) = audited(builder().authorise(hold_first_requests));
    let held = rig.send(pay("named", 0, "succeed")).await;
    let pending = held.pending().unwrap();
    assert_eq!(pending.actor(), Some("clerk"));
    rig.send(pending.approve_as("clerk")).await;
    rig.send(pending.approve_as("manager")).await;
    // Its key is spent, so nobody is asked again.
    rig.send(pay("named", 0, "succeed")).await;

    let what = [
        "Answered approval_required",
        "Answered denied",
        "Answered ok",
        "Answered ok",
    ];
    assert_eq!(audit.column("what"), json!(what));
    assert_eq!(
        audit.column("approver"),
        json!([null, "clerk", "manager", null])
    );
    assert_eq!(audit.column("replay"), json!([false, false, false, true]));
    assert_eq!(audit.column("actor"), json!(vec!["clerk"; 4]));
    assert_eq!(audit.column("scope"), json!(vec!["tenant"; 4]));
    assert_eq!(audit.column("has_state"), json!(vec![true; 4]));
    let keys = audit.column("key");
    assert!(keys[2].is_string() && keys[0] == keys[2] && keys[2] == keys[3]);
}

#[tokio::test(start_paused = true)]
async fn nobody_is_asked_to_approve_a_call_that_could_not_run() {
    for (first, second, kind) in [
        ("succeed", "fail", ErrorKind::Conflict),
        ("crash", "crash", ErrorKind::OutcomeUnknown),
        ("reject", "reject", ErrorKind::ApprovalRequired),
    ] {
        let (rig, ..) = audited(builder().authorise(hold_first_requests));
        let held = rig.send(pay("named", 0, first)).await;
        rig.send(held.pending().unwrap().approve_as("manager"))
            .await;
        assert_eq!(rig.send(pay("named", 0, second)).await.kind(), Some(kind));
    }
}

#[tokio::test(start_paused = true)]
async fn an_approval_serves_only_the_actor_who_asked() {
    let (rig, ..) = audited(builder().authorise(hold_first_requests));
    let held = rig.send(pay("named", 0, "succeed")).await;
    let approved = held.pending().unwrap().approve_as("manager");
    let other = rig.with(|session| session.with_actor("intern"));
    assert_fails(
        &other.send(approved.clone()).await,
        ErrorKind::Denied,
        Effect::None,
    );
    assert_value(&rig.send(approved).await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_late_end_reaches_the_auditor_and_the_observer_sees_the_call_once() {
    let (rig, audit, observed) = audited(builder());
    rig.send(pay("named", 1500, "succeed")).await;
    rig.dispatcher.drain().await;
    assert_eq!(
        audit.column("what"),
        json!(["Answered timeout", "EndedLate ok"])
    );
    assert_eq!(audit.column("actor"), json!(["clerk", "clerk"]));
    assert_eq!(audit.column("key")[0], audit.column("key")[1]);
    assert_eq!(observed.column("what"), json!(["Answered timeout"]));
}

#[tokio::test(start_paused = true)]
async fn a_call_whose_caller_left_is_audited() {
    let (rig, audit, observed) = audited(builder());
    let caller = rig.spawn(pay("named", 500, "succeed"));
    pause(100).await;
    caller.abort();
    rig.dispatcher.drain().await;
    assert_eq!(
        audit.column("what"),
        json!(["Abandoned cancelled", "EndedLate ok"])
    );
    assert_eq!(observed.column("what"), json!([]));
}

#[tokio::test(start_paused = true)]
async fn a_resolution_is_audited_with_its_operator_and_the_calls_own_people() {
    for (resolution, what) in [
        (Resolution::Done(json!(7)), "Resolved ok"),
        (Resolution::NotDone, "Resolved failed"),
    ] {
        let (rig, audit, observed) = audited(builder().authorise(hold_first_requests));
        let held = rig.send(pay("named", 0, "crash")).await;
        rig.send(held.pending().unwrap().approve_as("manager"))
            .await;
        let unknown = rig
            .dispatcher
            .unknown_calls(None, 9)
            .await
            .unwrap()
            .remove(0);
        assert_eq!(unknown.actor(), Some("clerk"));
        rig.dispatcher
            .resolve_as("operator", unknown.id(), resolution)
            .await
            .unwrap();

        let expected = json!({
            "what": what, "actor": "clerk", "scope": "tenant", "approver": "manager",
            "operator": "operator", "key": unknown.key(), "replay": false, "has_state": false,
            "order": "A1",
        });
        assert_eq!(audit.0.lock().unwrap()[2], expected);
        assert_eq!(observed.0.lock().unwrap().len(), 2);
    }
}

#[tokio::test]
async fn a_key_for_each_actor_keeps_their_results_apart() {
    let schema = json!({"type": "object", "properties": {"month": {"type": "string"}}, "required": ["month"]});
    let credit = DynamicTool::new("credit", "Claim a credit.", schema, |_| async {
        Ok::<_, ToolError>(fastrand::u64(..))
    });
    let rig =
        Rig::new(Registry::new().with(credit.idempotency_key("credit:{month}").key_per_actor()));
    let claim = async |actor: &str| {
        let rig = rig.with(|session| session.with_scope("tenant").with_actor(actor));
        rig.call("credit", json!({"month": "May"})).await
    };
    assert!(!claim("one").await.is_replay());
    assert!(!claim("two").await.is_replay());
    assert!(claim("one").await.is_replay());
    assert_fails(&claim("").await, ErrorKind::Denied, Effect::None);
}

/// Say who is calling.
#[tool(read_only)]
fn whoami(#[context] cx: &Context) -> Option<(String, String)> {
    let session = cx.session::<Log>()?;
    Some((session.actor()?.to_owned(), session.scope().to_owned()))
}

/// Wait until told to stop.
#[tool(read_only)]
async fn linger(#[state] log: &Log) {
    let _running = log.enter();
    std::future::pending().await
}

/// Call another tool, in a task of its own.
#[tool(read_only, timeout = "1s")]
async fn delegate(#[context] cx: &Context, name: String) -> String {
    let session = cx.session::<Log>().unwrap();
    let inner = Dispatcher::builder(tools![whoami, linger]).build().unwrap();
    let call = async move { inner.dispatch(&session, ToolCall::new(name, "{}")).await };
    tokio::spawn(call).await.unwrap().to_string()
}

#[tokio::test]
async fn a_tool_that_calls_tools_keeps_its_callers_session() {
    let (rig, ..) = audited(Dispatcher::builder(tools![delegate]));
    let inner = async |rig: &Rig| {
        rig.call("delegate", json!({"name": "whoami"}))
            .await
            .to_string()
    };
    assert!(inner(&rig).await.contains(r#"[\"clerk\",\"tenant\"]"#));
    let narrowed = rig.with(|session| session.with_visibility(|tool| tool.name() != "whoami"));
    assert!(inner(&narrowed).await.contains("unknown_tool"));

    let caller = rig.spawn(ToolCall::new("delegate", json!({"name": "linger"})));
    until(|| rig.log.running() == 1).await;
    caller.abort();
    until(|| rig.log.running() == 0).await;
}

#[tokio::test(start_paused = true)]
async fn a_timeout_that_was_never_read_is_not_audited_as_the_calls_end() {
    let (rig, audit, _) = audited(builder());
    let mut call = Box::pin(rig.send(pay("named", 1500, "succeed")));
    assert!(futures_util::FutureExt::now_or_never(&mut call).is_none());
    pause(1200).await;
    drop(call);
    rig.dispatcher.drain().await;
    assert_eq!(
        audit.column("what"),
        json!(["Abandoned cancelled", "EndedLate ok"])
    );
}

#[tokio::test(start_paused = true)]
async fn a_resolution_whose_answer_was_lost_is_audited_once() {
    let store = FaultyStore::new();
    let (rig, audit, _) = audited(builder().store(store.clone()));
    rig.send(pay("named", 0, "crash")).await;
    let unknown = rig.dispatcher.unknown_calls(None, 9).await.unwrap();
    store.fail_to_finish(Fault::Lossy);
    let resolved =
        rig.dispatcher
            .resolve_as("operator", unknown[0].id(), Resolution::Done(json!(7)));
    assert!(resolved.await.is_err());
    store.recover();
    rig.dispatcher.drain().await;
    assert_eq!(
        audit.column("what"),
        json!(["Answered internal", "Resolved ok"])
    );
}

#[tokio::test(start_paused = true)]
async fn an_abandoned_call_may_have_had_an_effect_only_once_it_has_begun() {
    for (leaves_after, effect) in [(50, Effect::None), (150, Effect::Possible)] {
        let (sender, effects) = std::sync::mpsc::channel();
        let builder = builder()
            .authorise(async |_| {
                pause(100).await;
                Ok(Decision::Allow)
            })
            .audit(move |call| sender.send(call.envelope().effect()).unwrap());
        let caller = Rig::of(builder).spawn(pay("named", 500, "succeed"));
        pause(leaves_after).await;
        caller.abort();
        pause(1).await;
        assert_eq!(effects.try_recv(), Ok(Some(effect)));
    }
}

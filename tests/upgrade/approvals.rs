//! Calls and runs that waited for a person at the upgrade.

use serde_json::json;
use tooldef::agent::{Agent, Verdict};
use tooldef::provider::OpenAiChat;
use tooldef::testing::{ScriptedModel, Step};
use tooldef::{Envelope, ErrorKind, PendingCall, Session, ToolCall};

use crate::site::{HOURS, OldCall, SECOND, Site, Upgrade, YEARS};

crate::on_each_store![
    a_yes_runs_the_call_once,
    of_many_answers_at_once_one_is_heard,
    a_no_is_final,
    an_old_yes_does_not_undo_the_desks_no,
    one_that_was_answered_or_has_expired_is_denied,
    a_yes_is_bound_to_its_call,
    a_hold_by_an_authoriser_now_needs_a_reviewer,
    a_suspended_run_resumes_once,
];

fn held(site: &Site) -> impl Iterator<Item = (OldCall, PendingCall)> {
    let names = site.calls.keys().filter(|name| name.starts_with("held"));
    assert!(names.clone().count() >= 5);
    names.map(|name| {
        let call = site.call(name);
        let pending = call.pending.clone().unwrap();
        (call, pending)
    })
}

async fn answer(site: &Site, call: &OldCall, answer: ToolCall) -> Envelope {
    site.dispatcher.dispatch(&site.session(call), answer).await
}

async fn assert_denied(site: &Site, call: &OldCall, verdict: ToolCall) {
    let envelope = answer(site, call, verdict).await;
    assert_eq!(envelope.kind(), Some(ErrorKind::Denied), "{envelope}");
    assert_eq!(site.bank.take_runs(), []);
}

async fn a_yes_runs_the_call_once(upgrade: Upgrade) {
    let site = upgrade.after(HOURS).await;
    for (call, pending) in held(&site) {
        // A host may read it and store it again before anyone answers.
        let pending: PendingCall = serde_json::from_value(json!(pending)).unwrap();
        let yes = if pending.reasons().is_empty() {
            pending.approve()
        } else {
            pending.approve_as("manager")
        };
        let envelope = answer(&site, &call, yes.clone()).await;
        assert!(envelope.is_ok(), "{envelope}");
        assert_eq!(site.bank.take_runs(), [None]);

        let again = answer(&site, &call, yes).await;
        assert!(
            again.is_replay() || again.kind() == Some(ErrorKind::Denied),
            "{again}"
        );
        assert_denied(&site, &call, pending.refuse("too late")).await;
    }
}

async fn of_many_answers_at_once_one_is_heard(upgrade: Upgrade) {
    let site = upgrade.after(HOURS).await;
    for (call, pending) in held(&site) {
        let answers = (0..4).map(|_| answer(&site, &call, pending.approve_as("manager")));
        futures_util::future::join_all(answers).await;
        assert_eq!(site.bank.take_runs(), [None]);
    }
}

async fn a_no_is_final(upgrade: Upgrade) {
    let site = upgrade.after(HOURS).await;
    for (call, pending) in held(&site) {
        let envelope = answer(&site, &call, pending.refuse("not today")).await;
        assert!(envelope.to_string().contains("not today"), "{envelope}");
        assert_denied(&site, &call, pending.approve_as("manager")).await;
    }
}

async fn an_old_yes_does_not_undo_the_desks_no(upgrade: Upgrade) {
    let site = upgrade.after(HOURS).await;
    let call = site.call("held for a reason");
    let pending = call.pending.clone().unwrap();
    answer(&site, &call, pending.to_call()).await;
    let desk = site.dispatcher.desk("tenant");
    let [waiting] = desk.waiting(100).await.unwrap().try_into().unwrap();
    desk.refuse(waiting.id(), "manager", "no").await.unwrap();
    assert_denied(&site, &call, pending.approve_as("deputy")).await;
}

async fn one_that_was_answered_or_has_expired_is_denied(upgrade: Upgrade) {
    let site = upgrade.after(HOURS).await;
    let call = site.call("answered");
    assert_denied(&site, &call, call.pending.as_ref().unwrap().approve()).await;

    let expired = upgrade.after(YEARS).await;
    // The JSON of the younger site has not expired, so it is the record that must refuse.
    for (call, pending) in held(&expired).chain(held(&site)) {
        assert_denied(&expired, &call, pending.approve_as("manager")).await;
    }
}

async fn a_yes_is_bound_to_its_call(upgrade: Upgrade) {
    let site = upgrade.after(HOURS).await;
    let call = site.call("held for a reason");
    let pending = call.pending.clone().unwrap();
    let mut edited = json!(pending);
    edited["arguments"]["cents"] = 500_000.into();
    let edited: PendingCall = serde_json::from_value(edited).unwrap();
    assert_denied(&site, &call, edited.approve_as("manager")).await;

    let own = site.session(&call);
    for other in [
        own.clone().with_scope("other"),
        own.clone().with_id("other"),
        own.with_actor("bob"),
    ] {
        let envelope = site
            .dispatcher
            .dispatch(&other, pending.approve_as("manager"))
            .await;
        assert_eq!(envelope.kind(), Some(ErrorKind::Denied), "{envelope}");
    }
    assert!(
        answer(&site, &call, pending.approve_as("manager"))
            .await
            .is_ok()
    );
}

async fn a_hold_by_an_authoriser_now_needs_a_reviewer(upgrade: Upgrade) {
    let site = upgrade.after(HOURS).await;
    let call = site.call("held for a reason");
    let envelope = answer(&site, &call, call.pending.as_ref().unwrap().approve()).await;
    assert!(envelope.pending().unwrap().is_review());
    assert_eq!(site.bank.take_runs(), []);

    let desk = site.dispatcher.desk("tenant");
    let [waiting] = desk.waiting(100).await.unwrap().try_into().unwrap();
    assert_eq!(waiting.reasons(), ["it is a large sum"]);
    assert!(waiting.held_at().elapsed().unwrap_or_default() < YEARS);
    desk.approve(waiting.id(), "manager").await.unwrap();
    site.run(&call).await;
}

async fn a_suspended_run_resumes_once(upgrade: Upgrade) {
    let site = upgrade.after(HOURS).await;
    let suspended = site.suspended_run();
    let mut session = Session::shared(site.bank.clone())
        .with_id("run")
        .with_scope("tenant");
    if site.release == SECOND {
        session = session.with_actor("ann");
    }
    let model = ScriptedModel::new(OpenAiChat::new(), vec![Step::text("Done."); 2]);
    let agent = Agent::new(model, site.dispatcher.clone());
    let yes = |_: &PendingCall| Verdict::ApproveAs("manager".into());

    let run = agent.resume(&session, &suspended, yes).await.unwrap();
    assert_eq!(run.answer(), Some("Done."));
    let mut values = Vec::new();
    for message in run
        .history()
        .iter()
        .filter(|message| message["role"] == "tool")
    {
        let envelope: serde_json::Value = message["content"].as_str().unwrap().parse().unwrap();
        values.push(envelope["value"].clone());
    }
    assert_eq!(values, ["before", "after", "after"]);
    assert_eq!(site.bank.take_runs().len(), 2);

    let _ = agent.resume(&session, &suspended, yes).await.unwrap();
    assert_eq!(site.bank.take_runs(), []);
}

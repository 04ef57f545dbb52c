use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tooldef::agent::{Agent, Ending, Run, Suspended, Verdict};
use tooldef::provider::{OpenAiChat, React};
use tooldef::store::MemoryStore;
use tooldef::testing::{ScriptedModel, Step};
use tooldef::{Dispatcher, tool, tools};

use crate::script::{Log, calls, dispatcher, dispatcher_on, note, outcomes, pay, script, session};
use crate::wire::{WIRES, Wire};

const CALLS: [(&str, &str, &str); 3] = [
    ("b", "note", "{}"),
    ("a", "pay", r#"{"to":"x"}"#),
    ("", "pay", r#"{"to":"y"}"#),
];

/// The state of a run, after a trip through text.
pub fn stored<E: std::fmt::Debug>(run: &Run<E>) -> Suspended {
    let Ending::Suspended(suspended) = run.ending() else {
        panic!("{:?}", run.ending());
    };
    let read = serde_json::from_str(&serde_json::to_string(suspended).unwrap()).unwrap();
    assert_eq!(&read, suspended);
    read
}

#[tokio::test]
async fn after_a_restart_only_the_approved_calls_run() {
    for wire in WIRES {
        let store = Arc::new(MemoryStore::new());
        let agent = |said| Agent::new(script(wire, &[said]), dispatcher_on(store.clone()));
        let before = session();
        let suspended = stored(&agent(calls(&CALLS)).ask(&before, "Go.").await);
        assert_eq!(before.state().lines(), ["note"]);

        let agent = agent(Step::text("Done."));
        let after = session();
        let run = agent.resume(&after, &suspended, |_| Verdict::Approve).await;
        let suspended = stored(&run.unwrap());
        let run = agent.resume(&after, &suspended, |_| Verdict::Refuse("Not today".into()));
        let run = run.await.unwrap();
        assert_eq!((run.answer(), run.rounds()), (Some("Done."), 2));
        assert_eq!(after.state().lines(), ["pay x"]);
        let history = json!(run.history()).to_string();
        for kept in ["Not today", "paid", "UE5H", &u128::MAX.to_string()] {
            assert_eq!(history.matches(kept).count(), 1, "{wire:?}: {history}");
        }
        assert!(!history.contains("approval_required"));
    }
}

#[tokio::test]
async fn calls_can_be_decided_one_at_a_time_and_only_once() {
    let replies = [calls(&CALLS), Step::text("Done."), Step::text("Again?")];
    let agent = Agent::new(script(Wire::Chat, &replies), dispatcher());
    let session = session();
    let run = agent.ask(&session, "Go.").await;
    assert_eq!(
        outcomes(run.history()),
        ["ok", "approval_required", "unavailable"]
    );
    let first = stored(&run);

    let run = agent
        .resume(&session, &first, |_| Verdict::Approve)
        .await
        .unwrap();
    assert_eq!(outcomes(run.history()), ["ok", "ok", "approval_required"]);
    let second = stored(&run);

    let stranger = session.clone().with_id("other");
    assert!(
        agent
            .resume(&stranger, &second, |_| Verdict::Approve)
            .await
            .is_err()
    );
    let run = agent
        .resume(&session, &second, |_| Verdict::Approve)
        .await
        .unwrap();
    assert_eq!(outcomes(run.history()), ["ok"; 3]);

    let run = agent
        .resume(&session, &first, |_| Verdict::Approve)
        .await
        .unwrap();
    assert_eq!(outcomes(run.history()), ["ok", "denied", "unavailable"]);
    assert_eq!(session.state().lines(), ["note", "pay x", "pay y"]);
}

#[test]
fn the_stored_format_is_pinned() {
    let sample = r#"{"version":1,"rounds":1,"history":[{"role":"user","content":"Go."}],"calls":[
        {"id":"a","name":"note","is_error":false,"envelope":"{\"ok\":true}","pending":null,
         "media":[{"kind":"image","name":null,"mime_type":"image/png","base64":"UE5H"}]},
        {"id":null,"name":"pay","is_error":true,"envelope":"{\"ok\":false}","media":[],"pending":
         {"version":1,"token":"00","binding":"11","session_id":"conversation","tool":"pay","call_id":null,
          "idempotency_key":null,"arguments":{"to":"x"},"reasons":[],"expires_at_ms":1}}]}"#;
    let suspended: Suspended = serde_json::from_str(sample).unwrap();
    assert_eq!(
        suspended
            .pending()
            .map(|call| call.tool())
            .collect::<Vec<_>>(),
        ["pay"]
    );
    assert_eq!(
        json!(suspended),
        serde_json::from_str::<Value>(sample).unwrap()
    );

    let newer = serde_json::from_str::<Suspended>(r#"{"calls":7,"version":2}"#);
    assert!(newer.unwrap_err().to_string().contains("has format 2"));
}

#[tokio::test]
async fn a_resume_in_another_scope_is_an_error_and_spends_nothing() {
    let model = script(Wire::Chat, &[calls(&CALLS[..2]), Step::text("Done.")]);
    let agent = Agent::new(&model, dispatcher());
    let own = session().with_scope("tenant-1");
    let suspended = stored(&agent.ask(&own, "Go.").await);

    for other in [session(), session().with_scope("tenant-2")] {
        let resumed = agent.resume(&other, &suspended, |_| Verdict::Approve).await;
        assert!(resumed.unwrap_err().to_string().contains("with_scope"));
    }
    assert_eq!(model.histories().len(), 1);
    let run = agent.resume(&own, &suspended, |_| Verdict::Approve).await;
    assert_eq!(outcomes(run.unwrap().history()), ["ok"; 2]);
}

#[tokio::test]
async fn a_resume_with_another_provider_is_an_error_and_runs_nothing() {
    let tools = dispatcher();
    let session = session();
    let step = calls(&[("a", "pay", r#"{"to":"x"}"#)]);
    for wire in WIRES {
        let agent = Agent::new(script(wire, std::slice::from_ref(&step)), tools.clone());
        let suspended = stored(&agent.ask(&session, "Go.").await);
        let others = WIRES.into_iter().filter(|&other| other != wire);
        let mut others: Vec<_> = others.map(Wire::provider).collect();
        others.push(Box::new(React::new(OpenAiChat::new())));
        for other in others {
            let agent = Agent::new(ScriptedModel::new(other, []), tools.clone());
            let resumed = agent
                .resume(&session, &suspended, |_| Verdict::Approve)
                .await;
            assert!(
                resumed.unwrap_err().to_string().contains("same provider"),
                "{wire:?}"
            );
        }
    }
    assert!(session.state().lines().is_empty());
}

#[tokio::test]
async fn a_message_that_arrives_meanwhile_follows_the_results() {
    let replies = [calls(&CALLS[..2]), Step::text("Done.")];
    let agent = Agent::new(script(Wire::Chat, &replies), dispatcher());
    let session = session();
    let mut suspended = stored(&agent.ask(&session, "Go.").await);
    let message = agent.provider().user("And hurry.");
    suspended.push(message.clone());

    let run = agent.resume(&session, &suspended, |_| Verdict::Wait).await;
    let suspended = stored(&run.unwrap());
    let run = agent
        .resume(&session, &suspended, |_| Verdict::Approve)
        .await;
    let history = run.unwrap().into_parts().1;
    assert_eq!(outcomes(&history), ["ok"; 2]);
    // The question, the calls, two results and a picture stand before it.
    assert_eq!((history.len(), &history[5]), (7, &message));
}

#[tokio::test]
async fn a_second_resume_replays_a_keyed_call() {
    /// Refund an order.
    #[tool(approval, idempotency_key = "refund:{order}")]
    async fn refund(#[state] log: &Log, order: u8) -> u8 {
        log.add("refund");
        order
    }

    let step = calls(&[("a", "refund", r#"{"order":7}"#)]);
    let replies = [step, Step::text("Done."), Step::text("Done.")];
    let tools = Dispatcher::builder(tools![refund]).store(Arc::new(MemoryStore::new()));
    let agent = Agent::new(script(Wire::Chat, &replies), tools.build().unwrap());
    let session = session().with_scope("shop");
    let suspended = stored(&agent.ask(&session, "Go.").await);
    for _ in 0..2 {
        let run = agent
            .resume(&session, &suspended, |_| Verdict::Approve)
            .await;
        assert_eq!(outcomes(run.unwrap().history()), ["ok"]);
    }
    assert_eq!(session.state().lines(), ["refund"]);
}

#[tokio::test]
async fn a_run_resumes_for_its_own_actor_and_a_verdict_names_who_gave_it() {
    let approvers = Arc::new(Mutex::new(Vec::new()));
    let log = approvers.clone();
    let tools = Dispatcher::builder(tools![note, pay])
        .observe(move |seen| {
            let approver = seen.approver().map(str::to_owned);
            log.lock().unwrap().extend(approver);
        })
        .build()
        .unwrap();
    let replies = [calls(&CALLS), Step::text("Done.")];
    let agent = Agent::new(script(Wire::Chat, &replies), tools);
    let own = session().with_actor("clerk");
    let suspended = stored(&agent.ask(&own, "Go.").await);
    let other = session().with_actor("visitor");
    let resumed = agent.resume(&other, &suspended, |_| Verdict::Approve).await;
    assert!(resumed.unwrap_err().to_string().contains("with_actor"));

    let run = agent.resume(&own, &suspended, |_| Verdict::ApproveAs("manager".into()));
    let suspended = stored(&run.await.unwrap());
    let run = agent.resume(&own, &suspended, |_| Verdict::RefuseAs {
        approver: "auditor".into(),
        reason: "Not today".into(),
    });
    let history = run.await.unwrap().into_parts().1;
    assert_eq!(outcomes(&history), ["ok", "ok", "denied"]);
    assert_eq!(*approvers.lock().unwrap(), ["manager", "auditor"]);
}

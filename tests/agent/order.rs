//! The writes of a turn keep their order across a suspension.

use serde_json::json;
use tooldef::agent::{Agent, Verdict};
use tooldef::provider::{OpenAiChat, React, ToolChoice};
use tooldef::testing::{ScriptedModel, Step};
use tooldef::{Batch, Next, PendingCall, Request};

use crate::approval::stored;
use crate::script::outcomes;
use crate::shop::{Shop, agent, builder, clerk, dispatcher, refund_and_email};
use crate::wire::{WIRES, Wire};

fn yes(_: &PendingCall) -> Verdict {
    Verdict::ApproveAs("manager".into())
}

#[tokio::test]
async fn later_writes_wait_and_run_in_order_and_one_may_be_held_in_turn() {
    let mut providers = Vec::from(WIRES.map(Wire::provider));
    providers.push(Box::new(React::new(OpenAiChat::new())));
    for provider in providers {
        let turn = refund_and_email(7)
            .and_call("look", "{}")
            .and_call("close", "{}")
            .and_call("email", json!({"text": "closed"}));
        let model = ScriptedModel::new(provider, [turn, Step::text("Done.")]);
        let (agent, session) = (Agent::new(model, dispatcher()), clerk());
        let log = &session.state().log;
        let first = stored(&agent.ask(&session, "Go.").await);
        assert!(first.pending().map(PendingCall::tool).eq(["refund"]));
        assert_eq!(log.lines(), ["look"]);

        let second = stored(&agent.resume(&session, &first, yes).await.unwrap());
        assert!(second.pending().map(PendingCall::tool).eq(["close"]));
        assert_eq!(log.lines(), ["look", "refund 500", "email refunded"]);

        let run = agent.resume(&session, &second, yes).await.unwrap();
        assert_eq!(log.lines()[3..], ["close", "email closed"]);
        assert_eq!(run.answer(), Some("Done."));
        assert!(!json!(run.history()).to_string().contains("not run"));
    }
}

#[tokio::test]
async fn after_a_no_or_a_failure_the_later_writes_do_not_run() {
    let no: fn(&PendingCall) -> Verdict = |_| Verdict::Refuse("Too late".into());
    for (order, verdict, outcome) in [(7, no, "denied"), (0, yes, "failed")] {
        let turn = refund_and_email(order).and_call("close", "{}");
        let (agent, session) = (agent(&dispatcher(), &[turn, Step::text("Sorry.")]), clerk());
        let suspended = stored(&agent.ask(&session, "Go.").await);
        let run = agent.resume(&session, &suspended, verdict).await.unwrap();
        assert_eq!(
            outcomes(run.history()),
            [outcome, "unavailable", "unavailable"]
        );
        assert!(
            run.history()[3]
                .to_string()
                .contains("`refund` did not succeed")
        );
        assert!(session.state().log.lines().is_empty());
    }
}

#[tokio::test]
async fn a_second_resume_does_not_run_the_later_writes_again() {
    let close_and_email = Step::call("close", "{}").and_call("email", json!({"text": "closed"}));
    for (turn, outcome) in [(refund_and_email(7), "ok"), (close_and_email, "denied")] {
        let steps = [turn, Step::text("Done."), Step::text("Done.")];
        let (agent, session) = (agent(&dispatcher(), &steps), clerk());
        let suspended = stored(&agent.ask(&session, "Go.").await);
        let _ = agent.resume(&session, &suspended, yes).await.unwrap();
        let run = agent.resume(&session, &suspended, yes).await.unwrap();
        assert_eq!(outcomes(run.history()), [outcome, "unavailable"]);
        assert!(run.history()[3].to_string().contains("may have run"));
        assert_eq!(session.state().log.lines().len(), 2);
    }
}

#[tokio::test]
async fn no_later_write_follows_a_hooks_answer_in_the_held_calls_place() {
    let dry_run = async |call: Request<Shop>, next: Next| match call.tool().name() {
        "refund" => next.answer("it would be refunded"),
        _ => next.run().await,
    };
    let tools = builder().around(dry_run).build().unwrap();
    let steps = [refund_and_email(7), Step::text("Done.")];
    let (agent, session) = (agent(&tools, &steps), clerk());
    let suspended = stored(&agent.ask(&session, "Go.").await);
    let run = agent.resume(&session, &suspended, yes).await.unwrap();
    assert_eq!(outcomes(run.history()), ["ok", "unavailable"]);
    assert!(session.state().log.lines().is_empty());
}

#[tokio::test]
async fn a_write_that_the_choice_forbade_does_not_run_on_resuming() {
    let agent = agent(&dispatcher(), &[refund_and_email(7), Step::text("Done.")]);
    let agent = agent.tool_choice(|round| match round {
        1 => ToolChoice::Tool("refund".into()),
        _ => ToolChoice::Auto,
    });
    let session = clerk();
    let suspended = stored(&agent.ask(&session, "Go.").await);
    let run = agent.resume(&session, &suspended, yes).await.unwrap();
    assert_eq!(outcomes(run.history()), ["ok", "malformed_arguments"]);
    assert_eq!(session.state().log.lines(), ["refund 500"]);
}

#[tokio::test]
async fn the_held_writes_of_a_parallel_batch_are_decided_apart() {
    let turn = refund_and_email(7).and_call("close", "{}");
    let agent = agent(&dispatcher(), &[turn]).batch(Batch::new().parallel());
    let session = clerk();
    let suspended = stored(&agent.ask(&session, "Go.").await);
    let mut verdicts = [Verdict::Wait, Verdict::Approve].into_iter();
    let run = agent.resume(&session, &suspended, |_| verdicts.next().unwrap());
    assert_eq!(
        outcomes(run.await.unwrap().history()),
        ["approval_required", "ok", "ok"]
    );
    assert_eq!(session.state().log.lines(), ["email refunded", "close"]);
}

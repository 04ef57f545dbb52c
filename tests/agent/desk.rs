//! Reviews, and a run that resumes with the answers that were given at the desk.

use std::sync::atomic::Ordering::SeqCst;

use serde_json::json;
use tooldef::agent::Verdict;
use tooldef::testing::Step;

use crate::approval::stored;
use crate::script::outcomes;
use crate::shop::{BANK_IS_AWAY, agent, clerk, dispatcher, refund_and_email};

#[tokio::test]
async fn a_run_waits_until_the_desk_has_approved_the_plan_as_it_now_is() {
    let (tools, session) = (dispatcher(), clerk());
    let agent = agent(&tools, &[refund_and_email(7), Step::text("Done.")]);
    let desk = tools.desk("shop");
    let mut suspended = stored(&agent.ask(&session, "Go.").await);
    let id = desk.waiting(9).await.unwrap()[0].id();
    let resume = async |state| {
        agent
            .resume(&session, &state, |_| Verdict::Wait)
            .await
            .unwrap()
    };

    suspended = stored(&resume(suspended).await);
    let waiting = desk.waiting(9).await.unwrap();
    assert!(waiting.iter().map(|call| call.id()).eq([id]));

    desk.approve(id, "manager").await.unwrap();
    session.state().fee.store(BANK_IS_AWAY, SeqCst);
    suspended = stored(&resume(suspended).await);
    session.state().fee.store(20, SeqCst);
    suspended = stored(&resume(suspended).await);
    assert_eq!(
        suspended.pending().next().unwrap().plan(),
        Some(&json!(480))
    );
    assert!(session.state().log.lines().is_empty());

    let id = desk.waiting(9).await.unwrap()[0].id();
    desk.approve(id, "manager").await.unwrap();
    let run = resume(suspended).await;
    assert_eq!((run.answer(), run.rounds()), (Some("Done."), 2));
    assert_eq!(
        session.state().log.lines(),
        ["refund 480", "email refunded"]
    );
}

#[tokio::test]
async fn a_no_at_the_desk_reaches_the_model_and_stops_the_later_writes() {
    let (tools, session) = (dispatcher(), clerk());
    let agent = agent(&tools, &[refund_and_email(7), Step::text("Sorry.")]);
    let suspended = stored(&agent.ask(&session, "Go.").await);
    let desk = tools.desk("shop");
    let id = desk.waiting(9).await.unwrap()[0].id();
    desk.refuse(id, "manager", "It was worn").await.unwrap();
    let run = agent
        .resume(&session, &suspended, |_| Verdict::Wait)
        .await
        .unwrap();
    assert_eq!(outcomes(run.history()), ["denied", "unavailable"]);
    assert!(run.history()[2].to_string().contains("It was worn"));
    assert!(session.state().log.lines().is_empty());
}

#[tokio::test]
async fn one_yes_at_the_desk_runs_a_call_without_a_key_once() {
    let (tools, session) = (dispatcher(), clerk());
    let turn = Step::call("close", "{}").and_call("email", json!({"text": "closed"}));
    let suspended = stored(&agent(&tools, &[turn]).ask(&session, "Go.").await);
    let desk = tools.desk("shop");
    let id = desk.waiting(9).await.unwrap()[0].id();
    desk.approve(id, "clerk").await.unwrap();
    for _ in 0..2 {
        let agent = agent(&tools, &[]).max_rounds(1);
        let _ = agent
            .resume(&session, &suspended, |_| Verdict::Wait)
            .await
            .unwrap();
    }
    assert_eq!(session.state().log.lines(), ["close", "email closed"]);
}

#[tokio::test]
async fn only_somebody_else_approves_a_review_and_a_wrong_yes_loses_nothing() {
    for actor in ["clerk", ""] {
        let session = clerk().with_actor(actor);
        let agent = agent(&dispatcher(), &[refund_and_email(7), Step::text("Done.")]);
        let suspended = stored(&agent.ask(&session, "Go.").await);
        let approve_as = |name: &str| Verdict::ApproveAs(name.into());
        for verdict in [Verdict::Approve, approve_as(actor), approve_as("")] {
            let resumed = agent
                .resume(&session, &suspended, |_| verdict.clone())
                .await;
            assert!(
                resumed
                    .unwrap_err()
                    .to_string()
                    .contains("`Verdict::ApproveAs`")
            );
        }
        assert!(session.state().log.lines().is_empty());

        // A yes in hand covers no more than one at the desk.
        session.state().fee.store(20, SeqCst);
        let run = agent.resume(&session, &suspended, |_| approve_as("manager"));
        let suspended = stored(&run.await.unwrap());
        let run = agent.resume(&session, &suspended, |_| approve_as("manager"));
        assert_eq!(run.await.unwrap().answer(), Some("Done."));
        assert_eq!(
            session.state().log.lines(),
            ["refund 480", "email refunded"]
        );
    }
}

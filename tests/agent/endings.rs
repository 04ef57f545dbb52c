use std::sync::Arc;
use std::time::Duration;

use tooldef::CancellationToken;
use tooldef::agent::{Agent, Ending, Event};
use tooldef::provider::{PlainText, React, Stop};
use tooldef::testing::{ScriptedModel, Step};

use crate::script::{Log, calls, dispatcher, outcomes, script, session};
use crate::wire::{Said, WIRES, Wire};

fn note() -> Step {
    calls(&[("a", "note", "{}")])
}

fn chat(replies: &[Step]) -> Agent<ScriptedModel, Log> {
    Agent::new(script(Wire::Chat, replies), dispatcher())
}

#[tokio::test]
async fn a_run_ends_with_the_answer_on_every_wire() {
    for wire in WIRES {
        let model = script(wire, &[note(), Step::text("Done.")]);
        let session = session();
        let run = Agent::new(&model, dispatcher()).ask(&session, "Go.").await;
        assert_eq!((run.answer(), run.rounds()), (Some("Done."), 2));
        assert_eq!(session.state().lines(), ["note"]);
        assert_eq!(
            model.histories()[1],
            run.history()[..run.history().len() - 1]
        );
    }
}

#[tokio::test]
async fn a_run_can_be_spawned_and_reports_each_step() {
    let events = Arc::new(Log::default());
    let log = events.clone();
    let agent = chat(&[note(), Step::text("Done.")]).on_event(move |event| {
        log.add(match event {
            Event::Asking { round, .. } => format!("round {round}"),
            Event::Text(text) => text.to_owned(),
            Event::Replied(turn) => format!("{} calls", turn.calls().len()),
            Event::Calling { call, .. } => format!("calling {}", call.name()),
            Event::Progress { index, .. } => format!("progress of {index}"),
            Event::Finished { index, .. } => format!("{index} finished"),
            _ => unreachable!(),
        });
    });
    let run = tokio::spawn(async move { agent.ask(&session(), "Go.").await });
    assert!(run.await.unwrap().answer().is_some());
    let expected = [
        "round 1",
        "1 calls",
        "calling note",
        "progress of 0",
        "0 finished",
        "round 2",
        "Done.",
        "0 calls",
    ];
    assert_eq!(events.lines(), expected);
}

#[tokio::test]
async fn rounds_are_capped_with_every_call_answered() {
    let run = chat(&vec![note(); 10])
        .deadline(Duration::MAX)
        .ask(&session(), "Go.")
        .await;
    assert!(matches!(run.ending(), Ending::RoundLimit));
    assert_eq!(outcomes(run.history()), ["ok"; 10]);
}

#[tokio::test]
async fn the_same_failing_call_ends_the_run_however_it_is_spelt() {
    let one = calls(&[("a", "fail", r#"{"a":1,"b":2}"#)]);
    let same = calls(&[("b", "fail", r#"{ "b": 2, "a": 1 }"#)]);
    let other = calls(&[("c", "fail", "{}")]);
    let run = chat(&[one.clone(), other.clone(), same, other.clone(), one])
        .ask(&session(), "Go.")
        .await;
    assert!(matches!(run.ending(), Ending::RepeatedFailure { tool, .. } if tool == "fail"));
    assert_eq!(outcomes(run.history()), ["failed"; 5]);

    // A write in between may have mended it, and one round counts once.
    let thrice = calls(&[
        ("a", "fail", "{}"),
        ("b", "fail", "{}"),
        ("c", "fail", "{}"),
    ]);
    let replies = [
        thrice,
        note(),
        other.clone(),
        note(),
        other,
        Step::text("Done."),
    ];
    assert!(
        chat(&replies)
            .ask(&session(), "Go.")
            .await
            .answer()
            .is_some()
    );
}

#[tokio::test]
async fn react_is_told_the_form_and_given_up_on() {
    let react = |replies: &[&str]| {
        Agent::new(
            ScriptedModel::new(
                React::new(PlainText),
                replies.iter().copied().map(Step::raw),
            ),
            dispatcher(),
        )
    };
    let replies = [
        "Hm.",
        "Action: note\nAction Input: {}",
        "Final Answer: Done.",
    ];
    assert_eq!(
        react(&replies).ask(&session(), "Go.").await.answer(),
        Some("Done.")
    );
    let run = react(&["One.", "Two.", "Three."])
        .ask(&session(), "Go.")
        .await;
    assert!(matches!(run.ending(), Ending::RepeatedFailure { .. }) && run.rounds() == 3);
}

#[tokio::test]
async fn a_cut_off_reply_runs_nothing_and_is_no_answer() {
    let run = chat(&[note().cut_off(), Step::text("The ans").cut_off()])
        .ask(&session(), "Go.")
        .await;
    assert!(
        matches!(run.ending(), Ending::Unfinished { stop: Stop::CutOff, text, .. } if text == "The ans")
    );
    assert_eq!(outcomes(run.history()), ["malformed_arguments"]);
}

#[tokio::test]
async fn a_paused_turn_is_continued() {
    let paused = Wire::Anthropic
        .whole(Said::text("Wait."))
        .replace("end_turn", "pause_turn");
    let model = script(Wire::Anthropic, &[Step::raw(paused), Step::text("Done.")]);
    let run = Agent::new(model, dispatcher()).ask(&session(), "Go.").await;
    assert_eq!(run.answer(), Some("Done."));
}

#[tokio::test(start_paused = true)]
async fn a_deadline_or_a_cancellation_stops_tools_and_the_model() {
    let three = calls(&[
        ("a", "note", "{}"),
        ("b", "slow", "{}"),
        ("c", "note", "{}"),
    ]);
    let cases = [
        (three, &["ok", "cancelled", "cancelled"][..]),
        (Step::hang(), &[]),
    ];
    for (reply, expected) in cases {
        let agent = || chat(std::slice::from_ref(&reply));
        let token = CancellationToken::new();
        let session = session().with_cancellation(token.clone());

        let run = agent()
            .deadline(Duration::from_secs(1))
            .ask(&session, "Go.")
            .await;
        assert!(matches!(run.ending(), Ending::Deadline) && !token.is_cancelled());
        assert_eq!(outcomes(run.history()), expected);

        tokio::spawn(async move {
            tokio::time::sleep(Duration::from_secs(1)).await;
            token.cancel();
        });
        let run = agent().ask(&session, "Go.").await;
        assert!(matches!(run.ending(), Ending::Cancelled));
        assert_eq!(outcomes(run.history()), expected);
        assert_eq!(chat(&[]).ask(&session, "Go.").await.rounds(), 0);
    }
}

#[tokio::test]
async fn a_failed_model_call_leaves_a_history_to_go_on_from() {
    let session = session();
    let (ending, history) = chat(&[note(), Step::fail("the script is over")])
        .ask(&session, "Go.")
        .await
        .into_parts();
    assert_eq!(
        ending.to_string(),
        "the model call failed: the script is over"
    );
    let run = chat(&[Step::text("Done.")]).run(&session, history).await;
    assert_eq!(
        (run.answer(), outcomes(run.history()).len()),
        (Some("Done."), 1)
    );
    assert_eq!(session.state().lines(), ["note"]);
}

//! A reply that is no answer gets another try.

use serde_json::json;
use tooldef::agent::{Agent, Ending};
use tooldef::provider::Stop;
use tooldef::testing::Step;

use crate::script::{calls, dispatcher, script, session};
use crate::wire::{WIRES, Wire};

#[tokio::test]
async fn an_empty_reply_is_tried_again_and_is_never_the_answer() {
    for wire in WIRES {
        let replies = [Step::text(""), Step::text(" \n"), Step::text("Done.")];
        let model = script(wire, &replies);
        let run = Agent::new(&model, dispatcher())
            .ask(&session(), "Go.")
            .await;
        assert_eq!((run.answer(), run.rounds()), (Some("Done."), 3));
        let bodies = model.requests();
        assert_eq!(bodies[0], bodies[1]);
        assert!(bodies[2].to_string().contains("Your reply was empty"));

        let agent = Agent::new(script(wire, &vec![Step::text(""); 3]), dispatcher());
        let run = agent.ask(&session(), "Go.").await;
        assert!(matches!(run.ending(), Ending::NoAnswer { .. }) && run.rounds() == 3);
    }
}

#[tokio::test]
async fn a_call_in_the_text_runs_nothing_and_is_not_the_answer() {
    for leaked in [
        "<tool_call>\n{\"name\": \"note\", \"arguments\": {}}\n</tool_call>",
        "One moment. <function=note>{}</function>",
        "[TOOL_CALLS]unknown{}",
        "```json\n{\"name\": \"note\", \"parameters\": {}}\n```",
        "[{\"function\": {\"name\": \"note\", \"arguments\": \"{}\"}}]",
    ] {
        let session = session();
        let model = script(Wire::Chat, &[Step::text(leaked), Step::text("Done.")]);
        let run = Agent::new(model, dispatcher()).ask(&session, "Go.").await;
        assert_eq!(run.answer(), Some("Done."), "{leaked}");

        let model = script(Wire::Chat, &vec![Step::text(leaked); 3]);
        let run = Agent::new(model, dispatcher()).ask(&session, "Go.").await;
        assert!(matches!(
            run.ending(),
            Ending::Unfinished {
                stop: Stop::Malformed,
                ..
            }
        ));
        assert!(session.state().lines().is_empty());
    }
}

#[tokio::test]
async fn an_answer_about_calls_is_an_answer() {
    for answer in [
        "Write `<tool_call>` and then the name, such as note.",
        "Like this:\n```\n<tool_call>{\"name\": \"note\"}\n```",
        "{\"name\": \"Ada\", \"arguments\": 2}",
    ] {
        let model = script(Wire::Chat, &[Step::text(answer)]);
        let run = Agent::new(model, dispatcher()).ask(&session(), "Go.").await;
        assert_eq!(run.answer(), Some(answer));
    }
}

#[tokio::test]
async fn the_model_hears_why_its_call_was_malformed() {
    let candidate =
        json!({"finishReason": "MALFORMED_FUNCTION_CALL", "finishMessage": "Bad comma."});
    let bad = Step::raw(json!({"candidates": [candidate]}).to_string());
    let call = calls(&[("a", "note", "{}")]);
    let done = Step::text("Done.");
    // A call in between starts the count again.
    let replies = [bad.clone(), bad.clone(), call, bad, done];
    let agent = Agent::new(script(Wire::Gemini, &replies), dispatcher());
    let run = agent.ask(&session(), "Go.").await;
    assert_eq!(run.answer(), Some("Done."));
    assert!(run.history()[1].to_string().contains("Bad comma."));

    let agent = Agent::new(script(Wire::Gemini, &replies[..1]), dispatcher());
    let run = agent.max_rounds(1).ask(&session(), "Go.").await;
    assert!(matches!(run.ending(), Ending::RoundLimit));
}

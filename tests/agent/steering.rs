//! Tool choice, the limit on tokens, and a catalogue that changes.

use serde_json::{Value, json};
use tokio::sync::watch;
use tooldef::agent::{Agent, Ending, Event, Verdict};
use tooldef::provider::{ToolChoice, Usage};
use tooldef::testing::Step;
use tooldef::{Dispatcher, Registry};

use crate::approval::stored;
use crate::script::{calls, dispatcher, outcomes, script, session};
use crate::wire::{Said, Wire};

const NOTE: [(&str, &str, &str); 1] = [("a", "note", "{}")];
const PAY: [(&str, &str, &str); 1] = [("p", "pay", r#"{"to":"x"}"#)];

#[tokio::test]
async fn each_round_has_its_choice_and_the_model_is_held_to_it() {
    let both = calls(&[("a", "fail", "{}"), ("b", "note", "{}")]);
    let replies = [
        Step::text("No need."),
        both,
        calls(&NOTE),
        Step::text("Done."),
    ];
    let model = script(Wire::Chat, &replies);
    let agent = Agent::new(&model, dispatcher()).tool_choice(|round| match round {
        1 => ToolChoice::Tool("note".into()),
        _ => ToolChoice::None,
    });
    let session = session();
    let run = agent.ask(&session, "Go.").await;
    assert_eq!(run.answer(), Some("Done."));
    assert_eq!(
        outcomes(run.history()),
        ["malformed_arguments", "ok", "malformed_arguments"]
    );
    let told = json!(run.history()).to_string();
    assert!(told.contains("only `note` may be called") && told.contains("no tool may be called"));
    assert_eq!(session.state().lines(), ["note"]);

    let bodies = model.requests();
    let stated: Value = bodies.iter().map(|it| it["tool_choice"].clone()).collect();
    let note = json!({"type": "function", "function": {"name": "note"}});
    assert_eq!(stated, json!([note, note, "none", "none"]));
}

#[tokio::test]
async fn usage_is_summed_and_capped_across_a_suspension() {
    let replies = [Said::calls(&PAY), Said::calls(&NOTE)].map(|said| {
        let mut reply: Value = serde_json::from_str(&Wire::Chat.whole(said)).unwrap();
        reply["usage"] = json!({"prompt_tokens": 90, "completion_tokens": 10});
        Step::raw(reply.to_string())
    });
    let model = script(Wire::Chat, &replies);
    let agent = Agent::new(model, dispatcher()).max_total_tokens(200);
    let suspended = stored(&agent.ask(&session(), "Go.").await);
    let run = agent
        .resume(&session(), &suspended, |_| Verdict::Approve)
        .await
        .unwrap();
    assert!(matches!(run.ending(), Ending::TokenLimit));
    assert_eq!(run.usage(), Some(Usage::new(180, 20)));
    assert_eq!(outcomes(run.history()), ["ok"; 2]);
}

#[tokio::test]
async fn an_agent_follows_the_current_catalogue() {
    let replies = [calls(&NOTE), calls(&NOTE), Step::text("Done.")];
    let model = script(Wire::Chat, &replies);
    let (sender, receiver) = watch::channel(dispatcher());
    let agent = Agent::following(&model, receiver).on_event(move |event| {
        // The call has begun, so it finishes on its own tool.
        if let Event::Calling { .. } = event {
            sender.send_replace(Dispatcher::builder(Registry::new()).build().unwrap());
        }
    });
    let run = agent.ask(&session(), "Go.").await;
    assert_eq!(outcomes(run.history()), ["ok", "unknown_tool"]);
    assert_eq!(model.requests()[1].get("tools"), None);
}

//! Tool choice, the limit on tokens, a catalogue that changes, and a provider's own `results`.

use serde_json::{Value, json};
use tokio::sync::watch;
use tooldef::agent::{Agent, Ending, Event, Verdict};
use tooldef::provider::{
    Answer, OpenAiChat, Prompt, Provider, ReplyError, SchemaError, Stream, ToolChoice, Turn, Usage,
};
use tooldef::testing::{ScriptedModel, Step};
use tooldef::{Dispatcher, Envelope, Registry, ToolDefinition};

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

/// Writes its results with one word masked.
struct Masking(OpenAiChat);

impl Provider for Masking {
    fn tools(&self, tools: &[ToolDefinition]) -> Result<Value, SchemaError> {
        self.0.tools(tools)
    }
    fn request(&self, prompt: Prompt<'_>) -> Result<Value, SchemaError> {
        self.0.request(prompt)
    }
    fn read(&self, reply: &[u8]) -> Result<Turn, ReplyError> {
        self.0.read(reply)
    }
    fn stream(&self) -> Stream {
        self.0.stream()
    }
    fn write(&self, answers: &[Answer]) -> Vec<Value> {
        self.0.write(answers)
    }
    fn results(&self, turn: &Turn, envelopes: &[Envelope]) -> Vec<Value> {
        let mask = |envelope: &Envelope| {
            let json = envelope
                .to_string()
                .replace("luck", "***")
                .replace("paid", "***");
            serde_json::from_str(&json).unwrap()
        };
        self.0
            .results(turn, &envelopes.iter().map(mask).collect::<Vec<_>>())
    }
}

#[tokio::test]
async fn a_providers_own_results_are_used_before_and_after_a_suspension() {
    let fail = ("a", "fail", "{}");
    let both = [fail, PAY[0]];
    let replies = [calls(&both[..1]), calls(&both), Step::text("Done.")];
    let provider = Masking(OpenAiChat::new());
    let model = ScriptedModel::new(provider, replies);
    let agent = Agent::new(model, dispatcher());
    let suspended = stored(&agent.ask(&session(), "Go.").await);
    let run = agent
        .resume(&session(), &suspended, |_| Verdict::Approve)
        .await
        .unwrap();
    let history = json!(run.history()).to_string();
    assert_eq!(history.matches("***").count(), 3, "{history}");
}

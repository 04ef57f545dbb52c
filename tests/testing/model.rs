//! The scripted model.

use std::sync::Mutex;

use futures_util::FutureExt;
use serde_json::{Value, json};
use tooldef::agent::{Agent, Ending, Model};
use tooldef::provider::{
    Answer, Anthropic, Bedrock, Gemini, Ollama, OpenAiChat, OpenAiResponses, PlainText, Prompt,
    Provider, React, ReplyError, ReplyErrorKind, SchemaError, Stop, Stream, Turn,
};
use tooldef::testing::{ScriptedModel, Step};
use tooldef::{Session, ToolDefinition, tool, tools};

use crate::panic_message;

/// A provider whose replies are in no format that the kit knows.
struct Foreign;

impl Provider for Foreign {
    fn tools(&self, _: &[ToolDefinition]) -> Result<Value, SchemaError> {
        Ok(json!([]))
    }
    fn request(&self, prompt: Prompt<'_>) -> Result<Value, SchemaError> {
        Ok(json!(prompt.messages()))
    }
    fn read(&self, _: &[u8]) -> Result<Turn, ReplyError> {
        Err(ReplyError::new(ReplyErrorKind::Unexpected, "not ours"))
    }
    fn stream(&self) -> Stream {
        PlainText.stream()
    }
    fn write(&self, answers: &[Answer]) -> Vec<Value> {
        PlainText.write(answers)
    }
}

fn built_in() -> Vec<Box<dyn Provider>> {
    vec![
        Box::new(OpenAiChat::new()),
        Box::new(OpenAiResponses::new()),
        Box::new(Anthropic::new()),
        Box::new(Gemini::new()),
        Box::new(Ollama::new()),
        Box::new(Bedrock::new()),
        Box::new(React::new(OpenAiChat::new())),
        Box::new(React::new(Gemini::new())),
        Box::new(React::new(PlainText)),
    ]
}

fn all() -> impl Iterator<Item = Box<dyn Provider>> {
    built_in().into_iter().chain([Box::new(Foreign) as _])
}

type Notes = Mutex<Vec<String>>;

/// Take a note.
#[tool(idempotency_key)]
async fn note(#[state] notes: &Notes, text: String) -> &'static str {
    notes.lock().unwrap().push(text);
    "noted"
}

fn agent(model: &ScriptedModel) -> Agent<&ScriptedModel, Notes> {
    Agent::new(model, crate::builder(tools![note]).build().unwrap())
}

fn ask(model: &ScriptedModel) -> Turn {
    let history = [model.provider().user("Go.")];
    let turn = model
        .ask(Prompt::new(&history, &[]), &mut |_| {})
        .now_or_never();
    turn.unwrap().unwrap()
}

#[tokio::test]
async fn one_script_serves_every_provider() {
    let text = "a \"quoted\"\nline, é";
    for provider in all() {
        let steps = [
            Step::text("One moment.")
                .and_call("note", json!({"text": text}))
                .and_call("note", r#"{"text":"b"}"#),
            Step::call("note", r#"{"text": oops}"#),
            Step::text("Done."),
        ];
        let model = ScriptedModel::new(provider, steps);
        let session = Session::new(Notes::default()).with_id("chat");
        let run = agent(&model).ask(&session, "Go.").await;
        assert_eq!(run.answer(), Some("Done."), "{:?}", run.history());
        assert_eq!(*session.state().lock().unwrap(), [text, "b"]);
        let last = model.requests()[2].to_string();
        assert_eq!(last.matches("noted").count(), 2, "{last}");
        assert!(last.contains("_arguments"), "{last}");
    }
}

#[test]
fn a_built_in_providers_history_holds_the_calls() {
    for provider in built_in() {
        let model = ScriptedModel::new(provider, [Step::call("note", json!({"text": "owl"}))]);
        assert!(json!(ask(&model).messages()).to_string().contains("owl"));
    }
}

#[test]
fn a_reply_can_be_cut_off_and_a_call_named() {
    let step = Step::call("note", "{}").with_id("mine").cut_off();
    let turn = ask(&ScriptedModel::new(Anthropic::new(), [step]));
    assert_eq!(
        (turn.stop(), turn.calls()[0].id()),
        (Stop::CutOff, Some("mine"))
    );
    // Bare text cannot say that it was cut off.
    for provider in built_in().into_iter().take(8) {
        let model = ScriptedModel::new(provider, [Step::text("The ans").cut_off()]);
        assert_eq!(ask(&model).stop(), Stop::CutOff);
    }
}

#[tokio::test]
async fn a_script_can_fail_after_a_call() {
    let dispatcher = crate::builder(tools![note]).build().unwrap();
    let session = Session::new(Notes::default()).with_id("chat");
    for text in ["a", "b"] {
        let steps = [
            Step::call("note", json!({"text": text})),
            Step::fail("offline"),
        ];
        let agent = Agent::new(
            ScriptedModel::new(Anthropic::new(), steps),
            dispatcher.clone(),
        );
        let run = agent.ask(&session, "Go.").await;
        assert!(
            matches!(run.ending(), Ending::ModelFailed(error) if error.to_string() == "offline")
        );
    }
    assert_eq!(session.state().lock().unwrap().len(), 2);
}

#[test]
fn a_step_that_is_missing_or_unused_fails_the_test() {
    let missing = panic_message(|| drop(ask(&ScriptedModel::new(Anthropic::new(), []))));
    assert!(
        missing.contains("no step for request 1") && missing.contains("Go."),
        "{missing}"
    );

    let model = || ScriptedModel::new(Anthropic::new(), [Step::text("Unsaid.")]);
    assert!(panic_message(|| drop(model())).contains("Unsaid."));

    let earlier = panic_message(|| {
        let _model = model();
        assert_eq!("the first failure", "");
    });
    assert!(earlier.contains("the first failure"));
}

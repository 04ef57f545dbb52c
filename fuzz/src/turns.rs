//! What must hold of every turn, however it was read.

use std::collections::HashSet;

use serde_json::{Value, json};
use tooldef::provider::{Anthropic, Bedrock, Gemini, Ollama, OpenAiChat, OpenAiResponses};
use tooldef::provider::{Prompt, Provider, ReplyError, Stop, Turn};

/// Every wire format, in the order that a seed's first digit counts in.
pub fn providers() -> [Box<dyn Provider>; 6] {
    [
        Box::new(OpenAiChat::new()),
        Box::new(OpenAiResponses::new()),
        Box::new(Anthropic::new()),
        Box::new(Gemini::new()),
        Box::new(Bedrock::new()),
        Box::new(Ollama::new()),
    ]
}

/// Nothing of an unfinished turn may run, and the turn must be fit to answer and send back.
pub fn check(provider: &dyn Provider, turn: &Turn) {
    let calls = turn.tool_calls();
    assert_eq!(calls.len(), turn.calls().len());
    let may_run = calls.iter().any(|call| !call.is_cut_off());
    assert!(!may_run || turn.stop() == Stop::Complete);

    let answers = provider.results(turn, &[]);
    assert_eq!(answers.is_empty(), calls.is_empty());
    let said = json!(turn.messages()).to_string();
    let answered = json!(answers).to_string();
    let mut ids = HashSet::new();
    for id in turn.calls().iter().filter_map(|call| call.id()) {
        assert!(!id.is_empty() && ids.insert(id), "{id:?} is no unique id");
        let id = json!(id).to_string();
        assert!(said.contains(&id), "{id} is not in the history {said}");
        assert!(answered.contains(&id), "{id} has no answer in {answered}");
    }

    let history = [&[provider.user("Hello")], turn.messages(), &answers].concat();
    let request = provider.request(Prompt::new(&history, &[])).unwrap();
    serde_json::from_str::<Value>(&request.to_string()).expect("the next request can be read");
}

/// An outcome in a form that can be compared, without the ids that are made up at random.
pub fn summary(outcome: &Result<Turn, ReplyError>) -> String {
    let turn = match outcome {
        Ok(turn) => turn,
        Err(error) => return format!("{:?}", error.kind()),
    };
    let made_up = turn.calls().iter().filter(|call| call.id_is_made_up());
    let ids = made_up.filter_map(|call| call.id());
    ids.fold(format!("{turn:?}"), |all, id| all.replace(id, ""))
}

/// Streams `chunks`, and returns the text that was shown with the outcome.
pub fn stream<'a>(
    provider: &dyn Provider,
    chunks: impl IntoIterator<Item = &'a [u8]>,
) -> (String, Result<Turn, ReplyError>) {
    let mut stream = provider.stream();
    let mut shown = String::new();
    let mut has_failed = false;
    for chunk in chunks {
        let text = stream.push(chunk);
        assert!(text.is_err() || !has_failed, "a failed stream recovered");
        has_failed = text.is_err();
        shown += &text.unwrap_or_default();
    }
    let outcome = stream.finish();
    assert!(
        outcome.is_err() || !has_failed,
        "a failed stream gave a turn"
    );
    (shown, outcome)
}

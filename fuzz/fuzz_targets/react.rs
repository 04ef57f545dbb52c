//! Any text as a model's ReAct step, as an argument within a step, and as a tool's result.

#![no_main]

use std::sync::LazyLock;

use serde_json::json;
use tooldef::provider::{PlainText, Provider, React, Turn};
use tooldef_fuzz::catalogue::TOOLS;
use tooldef_fuzz::turns::{check, stream};

static REACT: LazyLock<React<PlainText>> = LazyLock::new(|| React::new(PlainText));

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let text = String::from_utf8_lossy(input);
    as_a_step(&text);
    let turn = as_an_argument(&text);
    as_a_result(&turn);
});

fn read(text: &str) -> Turn {
    REACT.read(text.as_bytes()).unwrap()
}

fn as_a_step(text: &str) {
    let turn = read(text);
    check(&*REACT, &turn);
    assert!(turn.text().is_empty() || turn.calls().is_empty());
    for call in turn.calls() {
        assert!(text.contains(call.arguments()), "{call:?} was made up");
        // A name within JSON may have been escaped.
        assert!(text.contains(call.name()) || text.contains('\\'));
    }
    let (_, streamed) = stream(&*REACT, text.as_bytes().chunks(3));
    assert_eq!(streamed.unwrap(), turn);
}

/// Labels within a JSON string are data.
fn as_an_argument(text: &str) -> Turn {
    let arguments = json!({"value": text}).to_string();
    let turn = read(&format!("Action: anything\nAction Input: {arguments}"));
    let calls = turn.calls().iter().map(|it| (it.name(), it.arguments()));
    assert_eq!(calls.collect::<Vec<_>>(), [("anything", &*arguments)]);
    turn
}

/// A model that repeats an observation neither calls a tool nor answers.
fn as_a_result(turn: &Turn) {
    let [_, _, anything, ..] = &*TOOLS;
    let envelope = anything.strict(turn.calls()[0].arguments());
    let messages = REACT.results(turn, &[envelope]);
    let echoed = read(messages[0]["content"].as_str().unwrap());
    assert_eq!(echoed.text(), "");
    assert!(echoed.calls().iter().all(|call| call.name().is_empty()));
}

//! What a stream has given is neither erased nor doubled by the events around it.

use serde_json::{Value, json};
use tooldef::provider::{PlainText, Provider, Stop, Usage};

use crate::support::{names_and_arguments, read_events, stream};
use crate::wire::{Said, WIRES, Wire};

const CORK: &str = r#"{"port":"Cork"}"#;
const OSLO: &str = r#"{"port":"Oslo"}"#;

fn event(kind: &str, index: usize, mut members: Value) -> Value {
    members["type"] = format!("response.{kind}").into();
    members["output_index"] = index.into();
    members
}

fn completed(output: Value) -> Value {
    json!({"type": "response.completed", "response": {"status": "completed", "output": output}})
}

fn call(id: &str, arguments: Value) -> Value {
    json!({"type": "function_call", "id": format!("fc_{id}"), "call_id": id, "name": "tide", "arguments": arguments})
}

#[test]
fn an_empty_closing_item_keeps_the_streamed_arguments() {
    let reasoning = json!({"type": "reasoning", "id": "rs", "encrypted_content": "S"});
    for empty in [json!(""), json!("{}"), json!({}), json!(null)] {
        let item = |id| call(id, empty.clone());
        let lists = [
            json!([]),
            json!([item("a"), item("b")]),
            json!([item("new"), item("b")]),
            json!([item("new"), item("newer")]),
            json!([{"type": "reasoning", "id": "rs"}]),
        ];
        for (list, has_done) in lists.iter().flat_map(|list| [(list, false), (list, true)]) {
            let mut events = vec![event("output_item.done", 0, json!({"item": reasoning}))];
            for (index, id, arguments) in [(1, "a", CORK), (2, "b", OSLO)] {
                events.push(event("output_item.added", index, json!({"item": item(id)})));
                events.push(event(
                    "function_call_arguments.delta",
                    index,
                    json!({"delta": arguments}),
                ));
                if has_done {
                    events.push(event(
                        "function_call_arguments.done",
                        index,
                        json!({"arguments": empty}),
                    ));
                    events.push(event("output_item.done", index, json!({"item": item(id)})));
                }
            }
            events.push(completed(list.clone()));
            let turn = read_events(Wire::Responses, &events).unwrap();
            assert_eq!(
                names_and_arguments(&turn),
                [("tide", CORK), ("tide", OSLO)],
                "{list}"
            );
            assert_eq!(
                (turn.stop(), &turn.messages()[0]),
                (Stop::Complete, &reasoning)
            );
            assert_eq!(turn.messages()[2]["arguments"], OSLO);
        }
    }
}

#[test]
fn a_closing_list_is_paired_by_id_and_its_own_arguments_count() {
    let events = [
        event(
            "output_item.added",
            0,
            json!({"item": call("a", CORK.into())}),
        ),
        event(
            "function_call_arguments.delta",
            1,
            json!({"item_id": "fc_b", "delta": OSLO}),
        ),
        event(
            "output_item.added",
            2,
            json!({"item": call("c", "{\"po".into())}),
        ),
        completed(json!([
            call("b", "".into()),
            call("a", "".into()),
            call("c", "{\"port\":1}".into())
        ])),
    ];
    let turn = read_events(Wire::Responses, &events).unwrap();
    let expected = [("tide", OSLO), ("tide", CORK), ("tide", "{\"port\":1}")];
    assert_eq!(names_and_arguments(&turn), expected);
}

#[test]
fn an_empty_closing_item_keeps_the_streamed_text() {
    for content in [
        json!([]),
        json!(null),
        json!([{"type": "output_text", "text": ""}]),
    ] {
        let item = json!({"type": "message", "id": "m", "role": "assistant", "content": content});
        for list in [json!([]), json!([item])] {
            for text in [
                event("output_text.delta", 0, json!({"delta": "Noon."})),
                event("output_text.done", 0, json!({"text": "Noon."})),
            ] {
                let done = event("output_item.done", 0, json!({"item": item}));
                let turn =
                    read_events(Wire::Responses, &[text, done, completed(list.clone())]).unwrap();
                assert_eq!(turn.text(), "Noon.");
                assert_eq!(turn.messages()[0]["content"][0]["text"], "Noon.");
            }
        }
    }
}

#[test]
fn a_placeholder_or_a_repeat_adds_nothing_to_streamed_arguments() {
    let differing = format!("{CORK}{OSLO}");
    for wire in [Wire::Chat, Wire::Responses, Wire::Anthropic, Wire::Bedrock] {
        for (joined, expected) in [
            (format!("{{}}{CORK}"), CORK),
            (format!("{CORK}{{ }}"), CORK),
            (format!("{{}}{CORK}{{\"port\": \"Cork\"}}"), CORK),
            (differing.clone(), &differing),
            ("{}{\"po".to_owned(), "{}{\"po"),
        ] {
            let body = wire.streamed(Said::calls(&[("a", "tide", &joined)]));
            // The closing event of Responses would give the joined text once more.
            let body = match body.rsplit_once("data: ") {
                Some((events, _)) if wire == Wire::Responses => {
                    events.to_owned() + &wire.framed(&[completed(json!([]))])
                }
                _ => body,
            };
            let (turn, _) = stream(&*wire.provider(), [body.as_bytes()]).unwrap();
            assert_eq!(names_and_arguments(&turn), [("tide", expected)], "{wire:?}");
        }
    }
}

#[test]
fn an_input_that_came_with_its_block_outlasts_an_empty_delta() {
    let block = json!({"type": "tool_use", "id": "a", "name": "tide", "input": {"port": "Cork"}});
    let events = [
        json!({"type": "content_block_start", "content_block": block}),
        json!({"type": "content_block_delta", "delta": {"type": "input_json_delta", "partial_json": "{}"}}),
    ];
    let turn = read_events(Wire::Anthropic, &events).unwrap();
    assert_eq!(names_and_arguments(&turn), [("tide", CORK)]);
}

#[test]
fn an_event_that_is_only_null_is_skipped_but_the_word_is_text() {
    for wire in WIRES {
        let null = wire.framed(&[Value::Null]);
        let body = format!("{null}{}", wire.streamed(Said::text("Noon.")));
        let mut decoded = wire.provider().stream();
        decoded.push_event("null").unwrap();
        decoded.push(body.as_bytes()).unwrap();
        assert_eq!(decoded.finish().unwrap().text(), "Noon.", "{wire:?}");
    }
    assert_eq!(stream(&PlainText, [&b"null"[..]]).unwrap().1, "null");
    assert_eq!(PlainText.stream().push_event("null").unwrap(), "null");
}

#[test]
fn a_closing_zero_erases_no_count() {
    let chat = |input, output| json!({"choices": [], "usage": {"prompt_tokens": input, "completion_tokens": output}});
    let gemini = |input, output| json!({"usageMetadata": {"promptTokenCount": input, "candidatesTokenCount": output}});
    let anthropic = [
        json!({"type": "message_start", "message": {"usage": {"input_tokens": 900, "output_tokens": 1}}}),
        json!({"type": "message_delta", "usage": {"input_tokens": 0, "output_tokens": 7}}),
    ];
    for (wire, events) in [
        (Wire::Chat, [chat(900, 7), chat(0, 0)]),
        (Wire::Gemini, [gemini(900, 1), gemini(0, 7)]),
        (Wire::Anthropic, anthropic),
    ] {
        let usage = read_events(wire, &events).unwrap().usage();
        assert_eq!(usage, Some(Usage::new(900, 7)), "{wire:?}");
    }
}

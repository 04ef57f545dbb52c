use serde_json::{Value, json};
use tooldef::provider::{Assembler, ReplyError, ReplyErrorKind, Stop, Stream, Turn};

use crate::support::{names_and_arguments, read_events, stream};
use crate::wire::{Said, WIRES, Wire};

const SAID: Said<'_> = Said {
    text: "Voilà 🌦",
    calls: &[
        ("a", "get_weather", r#"{"city":"東京"}"#),
        ("b", "ping", "{}"),
    ],
    is_cut_off: false,
};

#[test]
fn a_stream_gives_the_same_turn_as_a_whole_reply() {
    for wire in WIRES {
        let provider = wire.provider();
        let whole = provider.read(wire.whole(SAID).as_bytes()).unwrap();
        let plain = wire.streamed(SAID);
        let forms = [
            plain.replace('\n', "\r\n"),
            plain.replace('\n', "\r"),
            plain.replace("data: ", ": keep-alive\n\ndata:"),
            format!("\u{feff}{}", plain.trim_end()),
            plain,
        ];
        for body in forms {
            for size in [1, 2, 3, 64, body.len()] {
                let (turn, text) = stream(&*provider, body.as_bytes().chunks(size)).unwrap();
                assert_eq!((&turn, text.as_str()), (&whole, SAID.text), "{wire:?}");
            }
        }
    }
}

#[test]
fn a_stream_that_ends_early_runs_nothing() {
    for wire in WIRES {
        let body = wire.streamed(SAID);
        for end in 1..body.trim_end().len() {
            let (turn, _) = stream(&*wire.provider(), [&body.as_bytes()[..end]]).unwrap();
            assert_eq!(turn.stop(), Stop::Interrupted, "{wire:?} at {end}");
            assert!(turn.tool_calls().iter().all(|call| call.is_cut_off()));
        }
    }
}

#[tokio::test]
async fn only_a_call_that_ran_out_of_tokens_is_asked_for_shorter() {
    let call = json!({"index": 0, "id": "a", "function": {"name": "ping", "arguments": "{}"}});
    for (reason, words) in [
        (None, "the stream ended early"),
        (Some("content_filter"), "a filter stopped it"),
        (Some("length"), "shorter"),
    ] {
        let choice = json!({"delta": {"tool_calls": [call]}, "finish_reason": reason});
        let turn = read_events(Wire::Chat, &[json!({"choices": [choice]})]).unwrap();
        let envelope = crate::support::dispatch(&turn).await.remove(0);
        let error = envelope.error().unwrap();
        assert!(error.contains(words), "{error}");
        assert_eq!(error.contains("shorter"), reason == Some("length"));
    }
}

#[test]
fn text_is_passed_on_before_the_end() {
    for wire in WIRES {
        let body = wire.streamed(SAID);
        let head = &body.as_bytes()[..body.find('à').unwrap()];
        assert_eq!(
            wire.provider().stream().push(head).unwrap(),
            "Voil",
            "{wire:?}"
        );
    }
}

#[test]
fn a_stream_has_a_limit_and_stays_failed() {
    let mut stream = Wire::Chat.provider().stream().with_limit(100);
    stream.push(&[b'x'; 100]).unwrap();
    assert_eq!(
        stream.push(b"x").unwrap_err().kind(),
        ReplyErrorKind::TooLarge
    );
    assert_eq!(
        stream.finish().unwrap_err().kind(),
        ReplyErrorKind::TooLarge
    );
}

#[test]
fn an_error_in_the_middle_fails_the_stream() {
    for wire in WIRES {
        let error = match wire {
            Wire::Bedrock => json!({"throttlingException": {"message": "Slow down."}}),
            Wire::Responses => {
                json!({"type": "response.failed", "response": {"error": {"message": "Slow down."}}})
            }
            _ => json!({"error": {"message": "Slow down."}}),
        };
        let body = wire.streamed(SAID) + &wire.framed(&[error]);
        let error = stream(&*wire.provider(), [body.as_bytes()]).unwrap_err();
        assert!(error.to_string().ends_with("Slow down."), "{error}");
    }
}

#[test]
fn chat_calls_are_told_apart_by_id_before_index() {
    type Fragment = (Option<u8>, &'static str, &'static str, &'static str);
    let cases: [&[Fragment]; 8] = [
        // One index for all.
        &[
            (Some(0), "a", "f", "{\"x\""),
            (Some(0), "", "", ":1}"),
            (Some(0), "b", "g", "{}"),
        ],
        // No index.
        &[
            (None, "a", "f", "{\"x\""),
            (None, "", "", ":1}"),
            (None, "b", "g", ""),
            (None, "", "", "{}"),
        ],
        // Interleaved by id, under one index.
        &[
            (Some(0), "a", "f", "{\"x\""),
            (Some(0), "b", "g", "{}"),
            (Some(0), "a", "", ":1}"),
        ],
        // Interleaved by index.
        &[
            (Some(3), "a", "f", "{\"x\""),
            (Some(9), "b", "g", "{}"),
            (Some(3), "", "", ":1}"),
        ],
        // The id and the name in every fragment.
        &[
            (Some(0), "a", "f", "{\"x\""),
            (Some(0), "a", "f", ":1}"),
            (Some(0), "a", "f", ""),
            (Some(1), "b", "g", "{}"),
        ],
        // One id for all.
        &[
            (Some(0), "a", "f", "{\"x\""),
            (Some(1), "a", "g", "{}"),
            (Some(0), "a", "", ":1}"),
        ],
        // Neither.
        &[
            (None, "", "f", "{\"x\""),
            (None, "", "", ":1}"),
            (None, "", "g", "{}"),
        ],
        // The name after the id, and a fragment with nothing in it.
        &[
            (Some(0), "a", "", ""),
            (Some(0), "", "f", "{\"x\":1}"),
            (Some(1), "b", "g", "{}"),
            (Some(2), "", "", ""),
        ],
    ];
    for fragments in cases {
        let chunk = |&(index, id, name, arguments): &Fragment| {
            let call = json!({"index": index, "id": id, "function": {"name": name, "arguments": arguments}});
            json!({"choices": [{"delta": {"tool_calls": [call]}}]})
        };
        let mut events: Vec<Value> = fragments.iter().map(chunk).collect();
        events.push(json!({"choices": [{"finish_reason": "tool_calls"}]}));
        events.push(json!({"choices": null, "usage": {}}));
        let turn = read_events(Wire::Chat, &events).unwrap();
        assert_eq!(
            names_and_arguments(&turn),
            [("f", "{\"x\":1}"), ("g", "{}")],
            "{fragments:?}"
        );
    }
}

#[test]
fn a_closing_stop_does_not_undo_a_cut() {
    let end = |reason| json!({"choices": [{"finish_reason": reason}]});
    let turn = read_events(Wire::Chat, &[end("length"), end("stop")]);
    assert_eq!(turn.unwrap().stop(), Stop::CutOff);
}

#[test]
fn responses_items_are_used_when_the_last_event_lists_none() {
    let reasoning = json!({"type": "reasoning", "id": "rs", "encrypted_content": "S"});
    let call = |id, arguments| json!({"type": "function_call", "call_id": id, "name": "ping", "arguments": arguments});
    let event = |kind, item| json!({"type": format!("response.output_item.{kind}"), "output_index": 0, "item": item});
    let events = [
        event("added", json!({"type": "reasoning", "id": "rs"})),
        event("done", reasoning.clone()),
        event("added", call("a", "")),
        event("added", call("b", "")),
        event("done", call("a", "{}")),
        event("done", call("b", "{ }")),
        event("done", call("c", "{}")),
        json!({"type": "response.completed", "response": {"output": null}}),
    ];
    let turn = read_events(Wire::Responses, &events).unwrap();
    assert_eq!(
        turn.messages(),
        [
            reasoning,
            call("a", "{}"),
            call("b", "{ }"),
            call("c", "{}")
        ]
    );
}

#[test]
fn streamed_reasoning_keeps_its_signature_and_is_not_text() {
    let delta = |delta| json!({"type": "content_block_delta", "index": 0, "delta": delta});
    let anthropic = vec![
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "thinking": ""}}),
        delta(json!({"type": "thinking_delta", "thinking": "H"})),
        delta(json!({"type": "thinking_delta", "thinking": "m.", "estimated_tokens": 50})),
        delta(json!({"type": "signature_delta", "signature": "S"})),
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}}),
    ];
    let delta = |more| json!({"contentBlockDelta": {"contentBlockIndex": 0, "delta": {"reasoningContent": more}}});
    let mut bedrock = [
        json!({"text": "H"}),
        json!({"text": "m."}),
        json!({"signature": "S"}),
    ]
    .map(delta)
    .to_vec();
    bedrock.push(json!({"messageStop": {"stopReason": "end_turn"}}));
    let signed = json!({"text": "", "thoughtSignature": "S"});
    let part = |part| json!({"candidates": [{"content": {"parts": [part]}}]});
    let gemini = [
        json!({"text": "H", "thought": true}),
        json!({"text": "m.", "thought": true}),
        signed.clone(),
    ];
    let cases = [
        (
            Wire::Anthropic,
            anthropic,
            "content",
            json!([{"type": "thinking", "thinking": "Hm.", "signature": "S"}]),
        ),
        (
            Wire::Bedrock,
            bedrock,
            "content",
            json!([{"reasoningContent": {"reasoningText": {"text": "Hm.", "signature": "S"}}}]),
        ),
        (
            Wire::Gemini,
            gemini.map(part).to_vec(),
            "parts",
            json!([{"text": "Hm.", "thought": true}, signed]),
        ),
    ];
    for (wire, events, key, expected) in cases {
        let mut decoded = wire.provider().stream();
        for event in &events {
            assert_eq!(decoded.push_event(&event.to_string()).unwrap(), "");
        }
        assert_eq!(decoded.finish().unwrap().messages()[0][key], expected);
        let unsigned = read_events(wire, &events[..2]).unwrap();
        assert_eq!(unsigned.messages().is_empty(), wire != Wire::Gemini);
    }
}

#[test]
fn a_call_survives_a_repeat_of_itself_and_an_id_that_changes() {
    let whole = r#"{"filter":{"a":1}}"#;
    let cases: [&[(&str, &str, &str)]; 3] = [
        &[
            ("a", "f", r#"{"filter":"#),
            ("", "", r#"{"a":1}}"#),
            ("a", "f", whole),
        ],
        &[
            ("a", "f", ""),
            ("b", "", r#"{"filter":"#),
            ("c", "", r#"{"a":1}"#),
            ("c", "", "}"),
        ],
        &[
            ("a", "f", r#"{"filter":"#),
            ("a", "f", r#"{"a":1}"#),
            ("a", "f", "}"),
        ],
    ];
    for fragments in cases {
        let chunk = |(id, name, arguments): &(&str, &str, &str)| {
            let call =
                json!({"index": 0, "id": id, "function": {"name": name, "arguments": arguments}});
            json!({"choices": [{"delta": {"tool_calls": [call]}}]})
        };
        let mut events: Vec<_> = fragments.iter().map(chunk).collect();
        events.push(json!({"choices": [{"finish_reason": "tool_calls"}]}));
        let turn = read_events(Wire::Chat, &events).unwrap();
        assert_eq!(names_and_arguments(&turn), [("f", whole)]);
        assert_eq!(turn.calls()[0].id(), Some("a"));
    }
}

#[test]
fn a_stream_knows_its_end_marker() {
    for wire in WIRES {
        let marker = match wire {
            Wire::Chat => "data: [DONE]\n\n".to_owned(),
            Wire::Anthropic => wire.framed(&[json!({"type": "message_stop"})]),
            Wire::Bedrock => wire.framed(&[json!({"metadata": {}})]),
            _ => String::new(),
        };
        let body = wire.streamed(SAID) + &marker;
        let (head, tail) = body.as_bytes().split_at(body.len() - 4);
        let mut stream = wire.provider().stream();
        stream.push(head).unwrap();
        assert!(!stream.is_ended(), "{wire:?}");
        stream.push(tail).unwrap();
        assert!(stream.is_ended(), "{wire:?}");
    }
}

/// Passes each event on as text, with a mark after it.
struct Echo;

impl Assembler for Echo {
    fn event(&mut self, data: &str, text: &mut String) -> Result<(), ReplyError> {
        text.extend([data, "|"]);
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<Turn, ReplyError> {
        Ok(Turn::builder().finish(Stop::Complete, None))
    }
}

#[tokio::test]
async fn events_are_split_as_another_parser_splits_them() {
    use futures_util::StreamExt;

    let lines = [
        "data: é",
        "data:x",
        "data:  y:z",
        "data:",
        ": note",
        "event: e",
        "id: 1",
        "",
        "",
    ];
    let mut rng = fastrand::Rng::with_seed(16);
    for _ in 0..500 {
        let end = rng.choice(["\n", "\r", "\r\n"]).unwrap();
        let mut chosen: Vec<_> = (0..12).map(|_| rng.choice(lines).unwrap()).collect();
        chosen.extend(["", ": end"]);
        let body = chosen.join(end);

        let chunk = Ok::<_, std::io::Error>(body.as_bytes());
        let events = sse_stream::SseByteStream::new(futures_util::stream::iter([chunk]));
        let events: Vec<_> = events.collect().await;
        let data = events.into_iter().filter_map(|event| event.unwrap().data);
        let expected: String = data
            .filter(|it| !it.trim().is_empty())
            .map(|it| it + "|")
            .collect();

        let mut stream = Stream::server_sent(Echo);
        let chunks = body.as_bytes().chunks(rng.usize(1..9));
        let found: String = chunks.map(|chunk| stream.push(chunk).unwrap()).collect();
        assert_eq!(found, expected, "{body:?}");
    }
}

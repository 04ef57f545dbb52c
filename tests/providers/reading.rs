use std::collections::HashSet;

use serde_json::{Value, json};
use tooldef::ErrorKind;
use tooldef::provider::{ReplyErrorKind, Stop, Turn};

use crate::support::{dispatch, read, stream};
use crate::wire::{Said, WIRES, Wire};

/// `said` as each provider reads it, whole and streamed.
fn turns(said: Said<'_>) -> impl Iterator<Item = (Wire, Turn)> {
    WIRES.into_iter().flat_map(move |wire| {
        let provider = wire.provider();
        let whole = provider.read(wire.whole(said).as_bytes()).unwrap();
        let streamed = stream(&*provider, [wire.streamed(said).as_bytes()]).unwrap();
        [(wire, whole), (wire, streamed.0)]
    })
}

#[tokio::test]
async fn a_cut_off_call_never_runs_even_if_it_parses() {
    let calls = [
        ("a", "ping", "{}"),
        ("b", "get_weather", r#"{"city":"Rome"}"#),
    ];
    for (wire, turn) in turns(Said {
        is_cut_off: true,
        ..Said::calls(&calls)
    }) {
        assert_eq!(turn.stop(), Stop::CutOff, "{wire:?}");
        let kinds: Vec<_> = dispatch(&turn).await.iter().map(|one| one.kind()).collect();
        assert_eq!(kinds, [Some(ErrorKind::MalformedArguments); 2], "{wire:?}");
    }
}

#[test]
fn only_a_complete_turn_lets_its_calls_run() {
    let cases = [
        (
            Wire::Anthropic,
            "end_turn",
            "schema_enforcement_failed",
            Stop::Malformed,
        ),
        (Wire::Anthropic, "end_turn", "refusal", Stop::Refused),
        (
            Wire::Anthropic,
            "end_turn",
            "model_context_window_exceeded",
            Stop::CutOff,
        ),
        (
            Wire::Gemini,
            "STOP",
            "MALFORMED_FUNCTION_CALL",
            Stop::Malformed,
        ),
        (Wire::Gemini, "STOP", "CONTINUATION", Stop::CutOff),
        (
            Wire::Bedrock,
            "end_turn",
            "malformed_tool_use",
            Stop::Malformed,
        ),
        (Wire::Chat, "stop", "content_filter", Stop::Refused),
        (Wire::Chat, "stop", "abort", Stop::Other),
        (Wire::Responses, "completed", "cancelled", Stop::Other),
    ];
    for (wire, complete, reason, stop) in cases {
        let body = wire.whole(Said::calls(&[("a", "ping", "{}")]));
        let body = body.replace(&format!("\"{complete}\""), &format!("\"{reason}\""));
        let turn = wire.provider().read(body.as_bytes()).unwrap();
        assert_eq!((turn.stop(), turn.stop_reason()), (stop, Some(reason)));
        assert!(turn.tool_calls()[0].is_cut_off(), "{reason}");
    }
    let item =
        json!({"type": "function_call", "name": "ping", "arguments": "{}", "status": "incomplete"});
    let turn = read(
        Wire::Responses,
        &json!({"status": "completed", "output": [item]}),
    );
    assert!(turn.unwrap().tool_calls()[0].is_cut_off());
}

#[tokio::test]
async fn arguments_reach_the_dispatcher_as_they_were_written() {
    let deep = format!("{{\"value\":{}{}}}", "[".repeat(300), "]".repeat(300));
    let calls = [
        ("a", "get_weather", r#"{"city":"Rome","city":"Oslo"}"#),
        (
            "b",
            "get_weather",
            r#"{"city":"Rome","days":18446744073709551617}"#,
        ),
        ("c", "get_weather", r#"{"city":"Rome","days":1e999}"#),
        ("d", "get_weather", r#"{"city":"\ud800"}"#),
        ("e", "store", &deep),
    ];
    for (wire, turn) in turns(Said::calls(&calls)) {
        let read: Vec<_> = turn.calls().iter().map(|call| call.arguments()).collect();
        assert_eq!(read, calls.map(|call| call.2), "{wire:?}");
        assert!(dispatch(&turn).await.iter().all(|one| one.attempts() == 0));
    }
}

#[test]
fn broken_arguments_go_back_as_an_empty_object() {
    for wire in [Wire::Chat, Wire::Responses, Wire::Anthropic, Wire::Bedrock] {
        let turn = |arguments| {
            let body = wire.streamed(Said::calls(&[("a", "ping", arguments)]));
            stream(&*wire.provider(), [body.as_bytes()]).unwrap().0
        };
        for broken in ["{\"a\":", "", "[1]"] {
            assert_eq!(turn(broken).messages(), turn("{}").messages(), "{wire:?}");
        }
        assert_eq!(turn("{\"a\":").calls()[0].arguments(), "{\"a\":");
    }
}

#[tokio::test]
async fn a_missing_or_repeated_id_is_replaced_but_not_dispatched() {
    let calls = [
        ("same", "ping", "{}"),
        ("same", "ping", "{ }"),
        ("", "ping", "{}"),
    ];
    let mut made_up = HashSet::new();
    for (wire, turn) in turns(Said::calls(&calls)) {
        let dispatched = turn.tool_calls();
        let ids: Vec<_> = dispatched.iter().map(|call| call.id()).collect();
        assert_eq!(ids, [Some("same"), None, None], "{wire:?}");
        let history = json!(turn.messages()).to_string();
        let results = json!(wire.provider().results(&turn, &dispatch(&turn).await)).to_string();
        for id in turn.calls().iter().filter_map(|call| call.id()) {
            assert_eq!(
                (history.matches(id).count(), results.matches(id).count()),
                (1, 1)
            );
            assert!(id == "same" || id.len() <= 40 && made_up.insert(id.to_owned()));
        }
        // Gemini pairs by order.
        assert_eq!(turn.calls()[2].id().is_none(), wire == Wire::Gemini);
    }
}

#[test]
fn signatures_reasoning_and_unknown_members_are_kept() {
    let function = json!({"name": "ping", "arguments": "{ }"});
    let call = json!({"id": "a", "type": "function", "function": function, "extra_content": {"signature": "S"}});
    let chat = json!({"role": "assistant", "content": null, "reasoning_content": "Hm.", "tool_calls": [call]});
    let responses = json!([
        {"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "S"},
        {"type": "message", "role": "assistant", "phase": "commentary", "content": []},
        {"type": "function_call", "id": "fc", "call_id": "a", "name": "ping", "arguments": "{}"},
    ]);
    let anthropic = json!({"role": "assistant", "content": [
        {"type": "thinking", "thinking": "Hm.", "signature": "S"},
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "q"}},
        {"type": "tool_use", "id": "a", "name": "ping", "input": {}},
    ]});
    let gemini = json!({"role": "model", "parts": [
        {"text": "Hm.", "thought": true},
        {"functionCall": {"name": "ping"}, "thoughtSignature": "S"},
    ]});
    let bedrock = json!({"role": "assistant", "content": [
        {"reasoningContent": {"reasoningText": {"text": "Hm.", "signature": "S"}}},
        {"toolUse": {"toolUseId": "a", "name": "ping", "input": {}}},
    ]});
    let cases = [
        (
            Wire::Chat,
            json!({"choices": [{"message": chat}]}),
            json!([chat]),
        ),
        (Wire::Responses, json!({"output": responses}), responses),
        (Wire::Anthropic, anthropic.clone(), json!([anthropic])),
        (
            Wire::Gemini,
            json!({"candidates": [{"content": gemini}]}),
            json!([gemini]),
        ),
        (
            Wire::Bedrock,
            json!({"output": {"message": bedrock}}),
            json!([bedrock]),
        ),
    ];
    for (wire, reply, history) in cases {
        let turn = read(wire, &reply).unwrap();
        assert_eq!(json!(turn.messages()), history);
        assert_eq!((turn.text(), turn.calls().len()), ("", 1), "{wire:?}");
    }
}

#[test]
fn a_list_that_is_null_is_empty() {
    let message = json!({"role": "assistant", "content": null, "tool_calls": null});
    let cases = [
        (
            Wire::Chat,
            json!({"choices": [{"message": message}], "error": null}),
        ),
        (Wire::Responses, json!({"output": null})),
        (Wire::Anthropic, json!({"content": null})),
        (
            Wire::Gemini,
            json!({"candidates": [{"content": {"parts": null}}]}),
        ),
        (Wire::Ollama, json!({"message": message})),
        (
            Wire::Bedrock,
            json!({"output": {"message": {"content": null}}}),
        ),
    ];
    for (wire, reply) in cases {
        let turn = read(wire, &reply).unwrap();
        assert_eq!((turn.calls().len(), turn.stop()), (0, Stop::Complete));
        assert_eq!(wire.provider().results(&turn, &[]), [] as [Value; 0]);
    }
}

#[test]
fn an_error_body_is_an_error_whole_or_streamed() {
    let bodies = [
        json!({"error": {"message": "No luck.", "type": "invalid_request_error", "code": null}}),
        json!({"type": "error", "error": {"type": "overloaded_error", "message": "No luck."}}),
        json!([{"error": {"code": 429, "message": "No luck.", "status": "RESOURCE_EXHAUSTED"}}]),
        json!({"error": "No luck."}),
        json!({"message": "No luck."}),
        json!({"object": "error", "message": "No luck."}),
    ];
    for wire in WIRES {
        for body in &bodies {
            let pretty = format!("{body:#}");
            let whole = read(wire, body);
            let as_event = stream(
                &*wire.provider(),
                [wire.framed(std::slice::from_ref(body)).as_bytes()],
            );
            let instead = stream(&*wire.provider(), pretty.as_bytes().chunks(3));
            for error in [
                whole.unwrap_err(),
                as_event.unwrap_err(),
                instead.unwrap_err(),
            ] {
                assert_eq!(
                    error.kind(),
                    ReplyErrorKind::Provider,
                    "{wire:?} {body}: {error}"
                );
                assert!(error.to_string().ends_with(": No luck."), "{error}");
            }
        }
    }
    let blocked = read(
        Wire::Gemini,
        &json!({"promptFeedback": {"blockReason": "SAFETY"}}),
    );
    assert!(blocked.unwrap_err().to_string().contains("SAFETY"));
}

#[test]
fn another_format_or_a_page_is_an_error() {
    let page = b"<html>\n<title>Bad gateway</title>";
    for wire in WIRES {
        let provider = wire.provider();
        for error in [
            provider.read(page).unwrap_err(),
            stream(&*provider, page.chunks(5)).unwrap_err(),
        ] {
            assert_eq!(error.kind(), ReplyErrorKind::NotJson);
            assert!(
                error.to_string().contains("<html> <title>Bad gateway"),
                "{error}"
            );
        }
        for other in WIRES.into_iter().filter(|&other| other != wire) {
            let said = Said::calls(&[("a", "ping", "{}")]);
            let error = provider.read(other.whole(said).as_bytes()).unwrap_err();
            assert_eq!(
                error.kind(),
                ReplyErrorKind::Unexpected,
                "{other:?} as {wire:?}"
            );
            let streamed = stream(&*provider, [other.streamed(said).as_bytes()]);
            assert!(streamed.is_err(), "{other:?} as {wire:?}");
        }
    }
}

#[test]
fn a_provider_chosen_at_run_time_keeps_its_own_methods() {
    fn greeting(provider: impl tooldef::provider::Provider) -> serde_json::Value {
        provider.user("Hi")
    }

    let gemini = tooldef::provider::Gemini::new;
    let boxed: Box<dyn tooldef::provider::Provider> = Box::new(gemini());
    assert_eq!(greeting(boxed), greeting(gemini()));
    assert_eq!(
        greeting(std::sync::Arc::new(gemini()))["parts"][0]["text"],
        "Hi"
    );
}

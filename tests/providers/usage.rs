use serde_json::{Value, json};
use tooldef::provider::{OpenAiChat, Provider, React, Usage};

use crate::support::{read, read_events, stream};
use crate::wire::{Said, WIRES, Wire};

/// How each provider says that it read 100 tokens, 60 of them from a cache, and wrote 30, 20 of
/// them reasoning.
fn members(wire: Wire) -> Value {
    match wire {
        Wire::Chat => json!({"usage": {
            "prompt_tokens": 100, "prompt_tokens_details": {"cached_tokens": 60},
            "completion_tokens": 30, "completion_tokens_details": {"reasoning_tokens": 20},
        }}),
        Wire::Responses => json!({"usage": {
            "input_tokens": 100, "input_tokens_details": {"cached_tokens": 60},
            "output_tokens": 30, "output_tokens_details": {"reasoning_tokens": 20},
        }}),
        Wire::Anthropic => json!({"usage": {
            "input_tokens": 15, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 25,
            "output_tokens": 30, "output_tokens_details": {"thinking_tokens": 20},
        }}),
        Wire::Gemini => json!({"usageMetadata": {
            "promptTokenCount": 100, "cachedContentTokenCount": 60,
            "candidatesTokenCount": 10, "thoughtsTokenCount": 20,
        }}),
        Wire::Ollama => json!({"prompt_eval_count": 100, "eval_count": 30}),
        Wire::Bedrock => json!({"usage": {
            "inputTokens": 15, "cacheReadInputTokens": 60, "cacheWriteInputTokens": 25,
            "outputTokens": 30,
        }}),
    }
}

fn with(mut object: Value, members: Value) -> Value {
    let members = members.as_object().unwrap().clone();
    object.as_object_mut().unwrap().extend(members);
    object
}

#[test]
fn usage_means_the_same_for_every_provider_whole_and_streamed() {
    for wire in WIRES {
        let plain = Usage::new(100, 30);
        let expected = match wire {
            Wire::Ollama => plain,
            Wire::Bedrock => plain.with_cached_tokens(60),
            _ => plain.with_cached_tokens(60).with_reasoning_tokens(20),
        };
        let bare: Value = serde_json::from_str(&wire.whole(Said::text("Hi."))).unwrap();
        assert_eq!(read(wire, &bare).unwrap().usage(), None);
        let reply = with(bare, members(wire));
        assert_eq!(read(wire, &reply).unwrap().usage(), Some(expected));

        let events = match wire {
            Wire::Chat => vec![with(json!({"choices": []}), members(wire))],
            Wire::Responses => vec![json!({"type": "response.completed", "response": reply})],
            Wire::Anthropic => {
                let mut start = members(wire);
                start["usage"]["output_tokens"] = 1.into();
                let rest = json!({"output_tokens": 30, "input_tokens": null});
                vec![
                    json!({"type": "message_start", "message": start}),
                    json!({"type": "message_delta", "usage": rest}),
                ]
            }
            Wire::Gemini => vec![json!({"usageMetadata": {"promptTokenCount": 100}}), reply],
            Wire::Ollama => vec![reply],
            Wire::Bedrock => vec![
                json!({"messageStart": {}}),
                json!({"metadata": members(wire)}),
            ],
        };
        assert_eq!(read_events(wire, &events).unwrap().usage(), Some(expected));
    }
}

#[test]
fn reasoning_that_a_server_counts_apart_is_output() {
    let usage = json!({"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 130});
    let reply = json!({"choices": [{"message": {"content": "Final Answer: Hi."}}], "usage": usage});
    let turn = React::new(OpenAiChat::new()).read(reply.to_string().as_bytes());
    assert_eq!(turn.unwrap().usage(), Some(Usage::new(100, 30)));
}

#[test]
fn real_streams_report_their_usage() {
    for (wire, name) in [
        (Wire::Ollama, "ollama-native-stream.ndjson"),
        (Wire::Anthropic, "llamacpp-messages-stream.sse"),
        (Wire::Responses, "llamacpp-responses-stream.sse"),
    ] {
        let path = format!(
            "{}/tests/providers/replies/{name}",
            env!("CARGO_MANIFEST_DIR")
        );
        let body = std::fs::read(path).unwrap();
        let usage = stream(&*wire.provider(), [&body[..]])
            .unwrap()
            .0
            .usage()
            .unwrap();
        assert!(
            usage.input_tokens() > 100 && usage.output_tokens() > 10,
            "{name}: {usage:?}"
        );
    }
}

#[test]
fn usage_inside_a_choice_is_counted() {
    let usage = json!({"prompt_tokens": 310, "completion_tokens": 4});
    let reply = json!({"choices": [{"message": {}, "finish_reason": "stop", "usage": usage}]});
    for turn in [
        read(Wire::Chat, &reply),
        read_events(Wire::Chat, std::slice::from_ref(&reply)),
    ] {
        assert_eq!(turn.unwrap().usage(), Some(Usage::new(310, 4)));
    }
}

#[test]
fn each_compaction_is_counted_once() {
    let pass = |kind, input| json!({"type": kind, "input_tokens": input, "output_tokens": 5});
    let iterations = [
        pass("compaction", 9000),
        pass("advisor_message", 70),
        pass("message", 200),
    ];
    let usage = json!({"input_tokens": 200, "output_tokens": 5, "iterations": iterations});
    let events = [
        json!({"type": "message_start", "message": {"usage": {"iterations": iterations[..1]}}}),
        json!({"type": "message_delta", "usage": usage}),
    ];
    let reply = json!({"content": [], "usage": usage});
    for turn in [
        read(Wire::Anthropic, &reply),
        read_events(Wire::Anthropic, &events),
    ] {
        assert_eq!(turn.unwrap().usage(), Some(Usage::new(9200, 10)));
    }
}

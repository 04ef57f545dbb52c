//! After any reply, cut anywhere, with any results, the next request obeys its provider's rules.
//!
//! The rules are stated here a second time, as checks on the request.

use std::collections::HashSet;

use fastrand::Rng;
use serde_json::{Value, json};
use tooldef::provider::{Prompt, Turn};
use tooldef::{Batch, Session};

use crate::hard_tools;
use crate::support::{definitions, stream, under};
use crate::wire::{WIRES, Wire};

#[derive(Clone, Copy)]
enum Piece<'a> {
    Text(&'a str),
    /// With its signature, which may be empty.
    Thinking(&'a str),
    Call {
        id: &'a str,
        name: &'a str,
    },
}

const LONG_NAME: &str = "a_name_that_goes_on_and_on_and_on_until_it_is_past_sixty_four_letters";

fn piece(rng: &mut Rng) -> Piece<'static> {
    let names = [
        "ping",
        "attach",
        "",
        "multi_tool_use.parallel",
        "$READ é",
        "9",
        LONG_NAME,
    ];
    match rng.u8(..3) {
        0 => Piece::Text(rng.choice(["", " ", "\n\n", "Well."]).unwrap()),
        1 => Piece::Thinking(rng.choice(["", "S", "S"]).unwrap()),
        _ => Piece::Call {
            id: rng.choice(["a", "b", "", "functions.ping:0"]).unwrap(),
            name: rng.choice(names).unwrap(),
        },
    }
}

fn events(wire: Wire, index: usize, piece: Piece<'_>) -> Vec<Value> {
    let arguments = json!({"fail": false});
    let written = arguments.to_string();
    match wire {
        Wire::Chat => {
            let detail = |key: &str, text| json!({"reasoning_details": [{"type": "reasoning.text", "format": "anthropic-claude-v1", "index": index, key: text}]});
            let deltas = match piece {
                Piece::Text(text) => vec![json!({"content": text, "channel": "final", "index": 0})],
                Piece::Thinking(seal) => vec![
                    detail("text", "H"),
                    detail("text", "m."),
                    detail("signature", seal),
                ],
                Piece::Call { id, name } => vec![
                    json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": written}}]}),
                ],
            };
            deltas
                .into_iter()
                .map(|delta| json!({"choices": [{"delta": delta}]}))
                .collect()
        }
        Wire::Responses => {
            let item = match piece {
                Piece::Text(text) => {
                    json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]})
                }
                Piece::Thinking(seal) => {
                    json!({"type": "reasoning", "id": format!("rs_{index}"), "encrypted_content": seal})
                }
                Piece::Call { id, name } => {
                    json!({"type": "function_call", "call_id": id, "name": name, "arguments": written})
                }
            };
            let event = |kind| json!({"type": format!("response.output_item.{kind}"), "output_index": index, "item": item});
            vec![event("added"), event("done")]
        }
        Wire::Anthropic => {
            let (block, delta) = match piece {
                Piece::Text(text) => (
                    json!({"type": "text", "text": ""}),
                    json!({"type": "text_delta", "text": text}),
                ),
                Piece::Thinking(seal) => (
                    json!({"type": "thinking", "thinking": "Hm."}),
                    json!({"type": "signature_delta", "signature": seal}),
                ),
                Piece::Call { id, name } => (
                    json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
                    json!({"type": "input_json_delta", "partial_json": written}),
                ),
            };
            vec![
                json!({"type": "content_block_start", "index": index, "content_block": block}),
                json!({"type": "content_block_delta", "index": index, "delta": delta}),
            ]
        }
        Wire::Gemini => {
            let part = match piece {
                Piece::Text(text) => json!({"text": text}),
                Piece::Thinking("") => json!({"text": "Hm.", "thought": true}),
                Piece::Thinking(seal) => json!({"thoughtSignature": seal}),
                Piece::Call { id, name } => {
                    json!({"functionCall": {"id": id, "name": name, "args": arguments}})
                }
            };
            vec![json!({"candidates": [{"content": {"parts": [part]}}]})]
        }
        Wire::Ollama => {
            let message = match piece {
                Piece::Text(text) => json!({"content": text}),
                Piece::Thinking(_) => json!({"thinking": "Hm."}),
                Piece::Call { id, name } => {
                    json!({"tool_calls": [{"id": id, "function": {"name": name, "arguments": arguments}}]})
                }
            };
            vec![json!({"message": message, "done": false})]
        }
        Wire::Bedrock => {
            let delta =
                |delta| json!({"contentBlockDelta": {"contentBlockIndex": index, "delta": delta}});
            match piece {
                Piece::Text(text) => vec![delta(json!({"text": text}))],
                Piece::Thinking(seal) => vec![
                    delta(json!({"reasoningContent": {"text": "Hm."}})),
                    delta(json!({"reasoningContent": {"signature": seal}})),
                ],
                Piece::Call { id, name } => vec![
                    json!({"contentBlockStart": {"contentBlockIndex": index, "start": {"toolUse": {"toolUseId": id, "name": name}}}}),
                    delta(json!({"toolUse": {"input": written}})),
                ],
            }
        }
    }
}

/// A reply that may stop at any event and for any reason, or break off at any byte.
fn turn(wire: Wire, rng: &mut Rng) -> Turn {
    let pieces = (0..rng.usize(..6)).flat_map(|index| events(wire, index, piece(rng)));
    let mut events: Vec<_> = pieces.collect();
    events.truncate(rng.usize(..=events.len() * 3));
    let reason = rng
        .choice(["stop", "stop", "max_tokens", "refusal", "pause_turn"])
        .unwrap();
    events.push(match wire {
        Wire::Chat => json!({"choices": [{"finish_reason": reason}]}),
        Wire::Responses => json!({"type": "response.completed", "response": {"status": reason}}),
        Wire::Anthropic => json!({"type": "message_delta", "delta": {"stop_reason": reason}}),
        Wire::Gemini => json!({"candidates": [{"finishReason": reason}]}),
        Wire::Ollama => json!({"done": true, "done_reason": reason}),
        Wire::Bedrock => json!({"messageStop": {"stopReason": reason}}),
    });
    let mut body = wire.framed(&events).into_bytes();
    body.truncate(rng.usize(1..=body.len() * 3));
    stream(&*wire.provider(), [&body[..]]).unwrap().0
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The string `key` of each value under `holder`.
fn strings<'a>(value: &'a Value, holder: &str, key: &str) -> Vec<&'a str> {
    under(value, holder)
        .into_iter()
        .map(|it| text(&it[key]))
        .collect()
}

/// The string `key` of each block of type `kind`.
fn typed<'a>(blocks: &'a Value, kind: &str, key: &str) -> Vec<&'a str> {
    let blocks = list(blocks).iter().filter(|block| block["type"] == kind);
    blocks.map(|block| text(&block[key])).collect()
}

fn are_legal(words: &[&str], punctuation: &str, max_length: usize) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || punctuation.contains(c);
    words
        .iter()
        .all(|word| (1..=max_length).contains(&word.len()) && word.chars().all(is_allowed))
}

fn are_unique(words: &[&str]) -> bool {
    words.iter().collect::<HashSet<_>>().len() == words.len()
}

fn none_is_blank(value: &Value) -> bool {
    under(value, "text")
        .iter()
        .all(|it| !text(it).trim().is_empty())
}

macro_rules! rule {
    ($holds:expr) => {
        if !$holds {
            return Err(stringify!($holds));
        }
    };
}

type Verdict = Result<(), &'static str>;

fn check_chat(request: &Value, wire: Wire) -> Verdict {
    let messages = list(&request["messages"]);
    for (at, message) in messages
        .iter()
        .enumerate()
        .filter(|(_, it)| it["role"] == "assistant")
    {
        let calls = list(&message["tool_calls"]);
        let has_text = !text(&message["content"]).trim().is_empty();
        rule!(has_text || !calls.is_empty());
        let results = messages[at + 1..]
            .iter()
            .take_while(|it| it["role"] == "tool");
        rule!(
            results
                .map(|it| &it["tool_call_id"])
                .eq(calls.iter().map(|it| &it["id"]))
        );
        if wire == Wire::Chat {
            let known = ["role", "content", "tool_calls", "reasoning_details"];
            rule!(
                message
                    .as_object()
                    .unwrap()
                    .keys()
                    .all(|key| known.contains(&key.as_str()))
            );
            rule!(are_legal(&strings(message, "function", "name"), "_-", 64));
            let details = list(&message["reasoning_details"]);
            rule!(
                details
                    .iter()
                    .all(|it| it["text"] == "Hm." && it["signature"] == "S")
            );
        }
    }
    Ok(())
}

fn check_responses(request: &Value) -> Verdict {
    let input = &request["input"];
    rule!(are_legal(&typed(input, "function_call", "name"), "_-", 64));
    rule!(
        typed(input, "function_call", "call_id") == typed(input, "function_call_output", "call_id")
    );
    rule!(none_is_blank(input));
    for (at, item) in list(input)
        .iter()
        .enumerate()
        .filter(|(_, it)| it["type"] == "reasoning")
    {
        rule!(item["encrypted_content"] == "S");
        rule!(["reasoning", "message", "function_call"].contains(&text(&input[at + 1]["type"])));
    }
    Ok(())
}

fn check_anthropic(request: &Value) -> Verdict {
    let messages = &request["messages"];
    let mut all_ids = Vec::new();
    for (at, message) in list(messages)
        .iter()
        .enumerate()
        .filter(|(_, it)| it["role"] == "assistant")
    {
        let blocks = &message["content"];
        rule!(
            list(blocks)
                .last()
                .is_some_and(|last| last["type"] != "thinking")
        );
        rule!(
            typed(blocks, "thinking", "signature")
                .iter()
                .all(|&seal| seal == "S")
        );
        rule!(are_legal(&typed(blocks, "tool_use", "name"), "_-", 128));
        let ids = typed(blocks, "tool_use", "id");
        rule!(ids == typed(&messages[at + 1]["content"], "tool_result", "tool_use_id"));
        all_ids.extend(ids);
    }
    rule!(are_legal(&all_ids, "_-", 128) && are_unique(&all_ids));
    rule!(all_ids.is_empty() || request["tools"][0].is_object());
    rule!(none_is_blank(messages));
    Ok(())
}

fn check_gemini(request: &Value) -> Verdict {
    let contents = &request["contents"];
    for (at, message) in list(contents)
        .iter()
        .enumerate()
        .filter(|(_, it)| it["role"] == "model")
    {
        let has_content =
            |part: &Value| !text(&part["text"]).is_empty() || part["functionCall"].is_object();
        rule!(message["parts"][0].is_object() && list(&message["parts"]).iter().all(has_content));
        let names = strings(message, "functionCall", "name");
        rule!(are_legal(&names, "_-.:", 64) && !names.contains(&"9"));
        rule!(names == strings(&contents[at + 1], "functionResponse", "name"));
    }
    Ok(())
}

fn check_bedrock(request: &Value) -> Verdict {
    let messages = &request["messages"];
    for (at, message) in list(messages).iter().enumerate() {
        rule!(message["role"] == ["user", "assistant"][at % 2]);
        let blocks = list(&message["content"]);
        rule!(
            blocks
                .last()
                .is_some_and(|last| last["reasoningContent"].is_null())
        );
        let results = under(message, "toolResult").len();
        rule!(results == 0 || results == blocks.len());
        rule!(
            strings(message, "toolUse", "toolUseId")
                == strings(&messages[at + 1], "toolResult", "toolUseId")
        );
    }
    rule!(
        strings(messages, "reasoningText", "signature")
            .iter()
            .all(|&seal| seal == "S")
    );
    rule!(are_legal(&strings(messages, "toolUse", "name"), "_-", 64));
    let ids = strings(messages, "toolUse", "toolUseId");
    rule!(are_legal(&ids, "_-.:", 64) && are_unique(&ids));
    let documents = strings(messages, "document", "name");
    rule!(are_unique(&documents) && documents.len() <= 5);
    rule!(ids.is_empty() || request["toolConfig"]["tools"][0].is_object());
    rule!(none_is_blank(messages));
    Ok(())
}

#[tokio::test]
async fn every_history_can_be_sent_again() {
    let dispatcher = hard_tools::dispatcher();
    let session = Session::new(());
    let tools = definitions(&["ping"]);
    let mut rng = Rng::with_seed(16);
    for wire in WIRES.into_iter().cycle().take(900) {
        let provider = wire.provider();
        let mut history = vec![provider.user("Go.")];
        for _ in 0..4 {
            let turn = turn(wire, &mut rng);
            let mut envelopes = Batch::new()
                .dispatch(&dispatcher, &session, turn.tool_calls())
                .await;
            envelopes.truncate(rng.usize(..9));
            history.extend_from_slice(turn.messages());
            history.extend(provider.results(&turn, &envelopes));
            history.extend(rng.bool().then(|| provider.user("More.")));

            let prompt = Prompt::new(&history, &tools[..rng.usize(..=1)]);
            let request = provider.request(prompt).unwrap();
            let verdict = match wire {
                Wire::Chat | Wire::Ollama => check_chat(&request, wire),
                Wire::Responses => check_responses(&request),
                Wire::Anthropic => check_anthropic(&request),
                Wire::Gemini => check_gemini(&request),
                Wire::Bedrock => check_bedrock(&request),
            };
            assert_eq!(verdict, Ok(()), "{wire:?}: {request}");
        }
    }
}

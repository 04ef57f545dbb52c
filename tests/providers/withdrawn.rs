//! Only what the model meant is run, or taken as its answer.

use serde_json::{Value, json};
use tooldef::provider::Stop;

use crate::support::{next_request, read, read_events, stream, under};
use crate::wire::{Said, WIRES, Wire};

fn call(id: &str) -> Value {
    json!({"type": "tool_use", "id": id, "name": "ping", "input": {}})
}

#[tokio::test]
async fn what_came_before_a_fallback_is_dropped() {
    let text = json!({"type": "text", "text": "Well."});
    let fallback = json!({"type": "fallback", "from": {}, "to": {}});
    let search = |id| json!({"type": "server_tool_use", "id": id, "name": "search", "input": {}});
    let found = json!({"type": "web_search_tool_result", "tool_use_id": "done", "content": []});
    let thinking = json!({"type": "thinking", "thinking": "Hm.", "signature": "S"});
    let blocks = json!([
        thinking,
        text,
        search("done"),
        found,
        search("open"),
        call("a"),
        fallback,
        call("b"),
        fallback,
        thinking,
        call("c"),
    ]);
    let reply = json!({"content": blocks, "stop_reason": "tool_use"});
    let turn = read(Wire::Anthropic, &reply).unwrap();
    let kept = json!([
        text,
        search("done"),
        found,
        fallback,
        fallback,
        thinking,
        call("c")
    ]);
    let next = next_request(Wire::Anthropic, &turn).await;
    assert_eq!(next["messages"][1]["content"], kept);
    assert_eq!(under(&next["messages"][2], "tool_use_id"), ["c"]);
}

#[test]
fn a_block_that_is_closed_as_incomplete_is_dropped() {
    let start = |id| json!({"type": "content_block_start", "index": 0, "content_block": call(id)});
    let stop = |is_cut| json!({"type": "content_block_stop", "index": 0, "incomplete": is_cut});
    let end = json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}});
    let events = [start("a"), stop(true), start("b"), stop(false), end];
    let turn = read_events(Wire::Anthropic, &events).unwrap();
    assert_eq!(turn.calls().len(), 1);
    assert_eq!(turn.messages()[0]["content"], json!([call("b")]));
}

#[test]
fn reasoning_in_the_text_is_neither_shown_nor_the_answer() {
    let cases = [
        ("<think>They want the hour.</think>\n\nNoon.", "Noon."),
        ("\n[THINK]é[/THINK] <thinking>é</thinking>Noon.", "Noon."),
        ("<think>Never closed", ""),
        (" <thin", " <thin"),
        ("Use <think> and </think>.", "Use <think> and </think>."),
        ("The tag </think> ends it.", "The tag </think> ends it."),
        ("```\n</think>\n```", "```\n</think>\n```"),
    ];
    for wire in WIRES {
        for (written, meant) in cases {
            let provider = wire.provider();
            let whole = provider.read(wire.whole(Said::text(written)).as_bytes());
            assert_eq!(whole.unwrap().text(), meant, "{wire:?}");
            let body = wire.streamed(Said::text(written));
            let (turn, shown) = stream(&*provider, [body.as_bytes()]).unwrap();
            assert_eq!((turn.text(), shown.as_str()), (meant, meant), "{wire:?}");
        }
    }
    let opened_by_the_template = Wire::Chat.whole(Said::text("The hour.\n</think>\nNoon."));
    let turn = Wire::Chat
        .provider()
        .read(opened_by_the_template.as_bytes());
    assert_eq!(turn.unwrap().text(), "Noon.");
}

#[test]
fn commentary_is_no_part_of_a_final_answer() {
    let message = |phase, text| json!({"type": "message", "phase": phase, "content": text});
    let output = [
        message("commentary", "I'll check."),
        message("final_answer", "42"),
    ];
    let turn = read(Wire::Responses, &json!({"output": output})).unwrap();
    assert_eq!((turn.text(), turn.messages().len()), ("42", 2));
}

#[test]
fn a_call_that_only_the_host_can_answer_is_not_a_complete_turn() {
    let item = json!({"type": "mcp_approval_request", "id": "r"});
    let turn = read(Wire::Responses, &json!({"output": [item]})).unwrap();
    assert_eq!((turn.stop(), turn.messages()), (Stop::Other, &[item][..]));

    let calls = json!([{"id": "a", "type": "custom", "custom": {"name": "sql", "input": "1"}}]);
    let reply = json!({"choices": [{"message": {"tool_calls": calls}}]});
    let turn = read(Wire::Chat, &reply).unwrap();
    assert_eq!((turn.stop(), turn.calls().len()), (Stop::Other, 0));
    assert_eq!(turn.messages()[0]["tool_calls"], calls);
}

#[test]
fn rarer_reasons_for_stopping_are_known() {
    for (reason, stop) in [
        ("MODEL_ARMOR", Stop::Refused),
        ("MALFORMED_RESPONSE", Stop::Malformed),
        ("compaction", Stop::Paused),
        ("server_timeout", Stop::CutOff),
    ] {
        let turn = read(
            Wire::Anthropic,
            &json!({"content": [], "stop_reason": reason}),
        );
        assert_eq!(turn.unwrap().stop(), stop);
    }
}

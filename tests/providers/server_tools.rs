//! Tools that the provider runs itself, or that only the host can answer.

use serde_json::{Value, json};
use tooldef::provider::{Anthropic, Prompt, Provider, Stop};

use crate::support::{dispatch, read, read_events, under};
use crate::wire::Wire;

fn request(history: &[Value]) -> Value {
    Anthropic::new().request(Prompt::new(history, &[])).unwrap()
}

fn search(id: &str) -> Value {
    json!({"type": "server_tool_use", "id": id, "name": "web_search", "input": {}})
}

#[tokio::test]
async fn an_open_call_and_its_container_go_back_until_the_user_writes() {
    let provider = Anthropic::new();
    let ping = json!({"type": "tool_use", "id": "a", "name": "ping", "input": {}});
    let container = json!({"id": "box", "expires_at": "2099-01-01T00:00:00Z"});
    let reply =
        json!({"content": [search("s"), ping], "stop_reason": "tool_use", "container": container});
    let turn = read(Wire::Anthropic, &reply).unwrap();
    let events = [
        json!({"type": "message_start", "message": {"content": reply["content"], "container": null}}),
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use", "container": container}}),
    ];
    assert_eq!(read_events(Wire::Anthropic, &events).unwrap(), turn);

    let mut history = vec![provider.user("Go."), turn.messages()[0].clone()];
    history.extend(provider.results(&turn, &dispatch(&turn).await));
    let body = request(&history);
    assert_eq!(
        body["messages"][1],
        json!({"role": "assistant", "content": [search("s"), ping]})
    );
    assert_eq!(body["container"], "box");

    history.push(provider.user("Never mind."));
    let body = request(&history);
    assert_eq!(body["messages"][1]["content"], json!([ping]));
    assert!(under(&body, "container").is_empty());
}

#[test]
fn only_a_call_without_a_result_anywhere_is_dropped() {
    let user = Anthropic::new().user("Go on.");
    let said = |content: Value| json!({"role": "assistant", "content": content});
    let found = json!({"type": "web_search_tool_result", "tool_use_id": "first", "content": []});
    let thinking = json!({"type": "thinking", "thinking": "Hm.", "signature": "S"});
    let remote = json!({"type": "mcp_tool_use", "id": "third", "name": "f", "input": {}});
    let history = [
        user.clone(),
        said(json!([search("first")])),
        said(json!([found, search("second")])),
        said(json!([thinking, remote])),
        user.clone(),
        said(json!([search("paused")])),
    ];
    let expected = json!([user, history[1], said(json!([found])), user, history[5]]);
    assert_eq!(request(&history)["messages"], expected);
}

#[test]
fn a_call_that_the_host_must_run_is_no_empty_reply() {
    for (item, stop) in [
        (
            json!({"type": "shell_call", "environment": {"type": "local"}}),
            Stop::Other,
        ),
        (json!({"type": "shell_call"}), Stop::Other),
        (
            json!({"type": "shell_call", "environment": {"type": "container_reference"}}),
            Stop::Complete,
        ),
        (
            json!({"type": "tool_search_call", "execution": "client"}),
            Stop::Other,
        ),
        (
            json!({"type": "tool_search_call", "execution": "server"}),
            Stop::Complete,
        ),
    ] {
        let reply = json!({"status": "completed", "output": [item]});
        assert_eq!(
            read(Wire::Responses, &reply).unwrap().stop(),
            stop,
            "{item}"
        );
    }
}

#[test]
fn the_end_of_geminis_own_loop_is_no_malformed_call() {
    let reply = json!({"candidates": [{"finishReason": "TOO_MANY_TOOL_CALLS"}]});
    assert_eq!(read(Wire::Gemini, &reply).unwrap().stop(), Stop::Other);
}

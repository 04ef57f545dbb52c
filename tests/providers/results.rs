use serde_json::{Value, json};
use tooldef::provider::{OpenAiChat, Prompt, Provider};

use crate::support::dispatch;
use crate::wire::{Said, WIRES, Wire};

const PONG: &str = r#"{"ok":true,"value":"pong","error":null,"detail":null}"#;

async fn results(wire: Wire, calls: &[(&str, &str, &str)]) -> Value {
    let provider = wire.provider();
    let turn = provider
        .read(wire.whole(Said::calls(calls)).as_bytes())
        .unwrap();
    provider.results(&turn, &dispatch(&turn).await).into()
}

#[tokio::test]
async fn every_call_gets_its_envelope_in_order_with_the_error_flag() {
    let failure = tooldef::ToolCall::new("attach", r#"{"fail":true}"#);
    let dispatcher = crate::hard_tools::dispatcher();
    let session = tooldef::Session::new(());
    let failed = dispatcher.dispatch(&session, failure).await.to_string();
    let parsed = |json: &str| serde_json::from_str::<Value>(json).unwrap();
    for wire in WIRES {
        let expected = match wire {
            Wire::Chat => json!([
                {"role": "tool", "tool_call_id": "a", "content": PONG},
                {"role": "tool", "tool_call_id": "b", "content": failed},
            ]),
            Wire::Responses => json!([
                {"type": "function_call_output", "call_id": "a", "output": PONG},
                {"type": "function_call_output", "call_id": "b", "output": failed},
            ]),
            Wire::Anthropic => json!([{"role": "user", "content": [
                {"type": "tool_result", "tool_use_id": "a", "content": PONG, "is_error": false},
                {"type": "tool_result", "tool_use_id": "b", "content": failed, "is_error": true},
            ]}]),
            Wire::Gemini => json!([{"role": "user", "parts": [
                {"functionResponse": {"id": "a", "name": "ping", "response": {"output": parsed(PONG)}}},
                {"functionResponse": {"id": "b", "name": "attach", "response": {"error": parsed(&failed)}}},
            ]}]),
            Wire::Ollama => json!([
                {"role": "tool", "tool_name": "ping", "tool_call_id": "a", "content": PONG},
                {"role": "tool", "tool_name": "attach", "tool_call_id": "b", "content": failed},
            ]),
            Wire::Bedrock => json!([{"role": "user", "content": [
                {"toolResult": {"toolUseId": "a", "content": [{"text": PONG}], "status": "success"}},
                {"toolResult": {"toolUseId": "b", "content": [{"text": failed}], "status": "error"}},
            ]}]),
        };
        let calls = [("a", "ping", "{}"), ("b", "attach", r#"{"fail":true}"#)];
        assert_eq!(results(wire, &calls).await, expected);
    }
}

#[tokio::test]
async fn media_goes_where_the_provider_takes_it() {
    for wire in WIRES {
        let (pointer, expected) = match wire {
            // After all tool messages, which must follow the model's turn without a gap.
            Wire::Chat => ("/2/content/1/image_url/url", "data:image/png;base64,UE5H"),
            Wire::Responses => ("/0/output/1/image_url", "data:image/png;base64,UE5H"),
            Wire::Anthropic => ("/0/content/0/content/1/source/data", "UE5H"),
            Wire::Gemini => (
                "/0/parts/0/functionResponse/parts/0/inlineData/data",
                "UE5H",
            ),
            Wire::Ollama => ("/0/images/0", "UE5H"),
            Wire::Bedrock => (
                "/0/content/0/toolResult/content/1/image/source/bytes",
                "UE5H",
            ),
        };
        let written = results(
            wire,
            &[("a", "attach", r#"{"fail":false}"#), ("b", "ping", "{}")],
        )
        .await;
        assert_eq!(written.pointer(pointer).unwrap(), expected);
        assert_eq!(written.to_string().contains("UERG"), wire != Wire::Ollama);
        assert!(
            written.to_string().contains("audio/wav."),
            "the model is told what it lacks"
        );
    }
    assert!(
        !OpenAiChat::new()
            .text_only()
            .accepts(&tooldef::Media::image("image/png", []))
    );
}

#[tokio::test]
async fn gemini_gets_as_text_what_it_would_misread() {
    for arguments in [
        r##"{"value":[{"$ref":"#"}]}"##,
        r#"{"value":9007199254740993}"#,
    ] {
        let written = results(Wire::Gemini, &[("a", "store", arguments)]).await;
        let output = written[0]["parts"][0]["functionResponse"]["response"]["output"].as_str();
        assert!(output.unwrap().contains(arguments.trim_matches(['{', '}'])));
    }
}

#[test]
fn a_call_without_an_envelope_is_still_answered() {
    let provider = Wire::Chat.provider();
    let body = Wire::Chat.whole(Said::calls(&[("a", "ping", "{}")]));
    let written = provider.results(&provider.read(body.as_bytes()).unwrap(), &[]);
    let envelope: tooldef::Envelope =
        serde_json::from_str(written[0]["content"].as_str().unwrap()).unwrap();
    assert_eq!(envelope.kind(), Some(tooldef::ErrorKind::OutcomeUnknown));
}

#[test]
fn bedrock_requests_alternate_their_roles() {
    let provider = Wire::Bedrock.provider();
    let history = [provider.user("One."), provider.user("Two.")];
    let content = json!([{"text": "One."}, {"text": "Two."}]);
    let body = provider.request(Prompt::new(&history, &[])).unwrap();
    assert_eq!(
        body,
        json!({"messages": [{"role": "user", "content": content}]})
    );
}

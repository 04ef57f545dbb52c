//! Tool choice, caching and defaults.

use serde_json::{Value, json};
use tooldef::provider::{Anthropic, Bedrock, OpenAiChat, Prompt, Provider, ToolChoice};

use crate::support::{definitions, under};
use crate::wire::{WIRES, Wire};

#[test]
fn each_provider_is_told_the_tool_choice_in_its_own_way() {
    let tools = definitions(&["get_weather", "ping"]);
    let choices = [
        ToolChoice::None,
        ToolChoice::Required,
        ToolChoice::Tool("ping".into()),
    ];
    for wire in WIRES {
        let request = |choice, tools| {
            wire.provider()
                .request(Prompt::new(&[], tools).with_tool_choice(choice))
        };
        let stated = |choice| {
            let body = request(choice, &tools).unwrap();
            match wire {
                Wire::Gemini => body["toolConfig"]["functionCallingConfig"].clone(),
                Wire::Bedrock => body["toolConfig"]["toolChoice"].clone(),
                Wire::Ollama => json!(under(&body["tools"], "name")),
                _ => body["tool_choice"].clone(),
            }
        };
        let expected = match wire {
            Wire::Chat => {
                json!(["none", "required", {"type": "function", "function": {"name": "ping"}}])
            }
            Wire::Responses => json!(["none", "required", {"type": "function", "name": "ping"}]),
            Wire::Anthropic => {
                json!([{"type": "none"}, {"type": "any"}, {"type": "tool", "name": "ping"}])
            }
            Wire::Gemini => {
                json!([{"mode": "NONE"}, {"mode": "ANY"}, {"mode": "ANY", "allowedFunctionNames": ["ping"]}])
            }
            Wire::Ollama => json!([[], ["get_weather", "ping"], ["ping"]]),
            Wire::Bedrock => json!([null, {"any": {}}, {"tool": {"name": "ping"}}]),
        };
        assert_eq!(choices.iter().map(stated).collect::<Value>(), expected);
        assert_eq!(
            request(&choices[2], &tools[..1]).unwrap_err().tool(),
            "ping"
        );
        assert!(
            !request(&choices[1], &[])
                .unwrap()
                .to_string()
                .contains("tool")
        );
    }
}

#[test]
fn caching_marks_the_tools_and_the_history() {
    let tools = definitions(&["get_weather", "ping"]);
    let request = |provider: &dyn Provider| {
        let history = [provider.user("Hi.")];
        provider
            .request(Prompt::new(&history, &tools).with_system("Be brief."))
            .unwrap()
    };
    let body = request(&Anthropic::new().cached());
    let mark = json!({"type": "ephemeral"});
    assert_eq!(
        [&body["cache_control"], &body["tools"][1]["cache_control"]],
        [&mark; 2]
    );

    let body = request(&Bedrock::new().cached());
    let mark = json!({"cachePoint": {"type": "default"}});
    assert_eq!(
        [&body["system"][1], &body["messages"][0]["content"][1]],
        [&mark; 2]
    );
}

#[test]
fn defaults_suit_current_models() {
    let request = |wire: Wire, model| {
        wire.provider()
            .request(Prompt::new(&[], &[]).with_model(model).streamed())
            .unwrap()
    };
    assert_eq!(
        request(Wire::Anthropic, "claude-sonnet-5")["max_tokens"],
        16_384
    );
    assert_eq!(
        request(Wire::Anthropic, "claude-3-haiku-20240307")["max_tokens"],
        4096
    );
    assert_eq!(request(Wire::Ollama, "m")["truncate"], false);
    assert_eq!(
        request(Wire::Chat, "m")["stream_options"]["include_usage"],
        true
    );
    assert_eq!(
        request(Wire::Responses, "gpt-6")["include"][0],
        "reasoning.encrypted_content"
    );
    assert_eq!(request(Wire::Responses, "gpt-4o").get("include"), None);

    let legacy = OpenAiChat::new().legacy_max_tokens();
    let body = legacy
        .request(Prompt::new(&[], &[]).with_max_tokens(9))
        .unwrap();
    assert_eq!(
        (&body["max_tokens"], body.get("max_completion_tokens")),
        (&json!(9), None)
    );
}

#[test]
fn the_cause_that_a_gateway_wraps_is_reported() {
    let error = json!({"message": "Provider returned error", "code": 400, "metadata": {"raw": "Invalid signature"}});
    let error = OpenAiChat::new()
        .read(json!({"error": error}).to_string().as_bytes())
        .unwrap_err();
    assert!(
        error
            .to_string()
            .ends_with("Provider returned error: Invalid signature")
    );
    assert!(!error.is_transient());
}

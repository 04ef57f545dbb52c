use serde_json::{Value, json};
use tooldef::provider::{Bedrock, Prompt, Provider, Stop, ToolChoice};

use crate::support::{definitions, read, read_events, under};
use crate::wire::Wire;

const CLAUDE: &str = "us.anthropic.claude-sonnet-5";

#[test]
fn only_claude_gets_a_default_limit_on_tokens() {
    for (model, limit) in [
        (CLAUDE, json!(16_384)),
        ("anthropic.claude-3-haiku-20240307-v1:0", json!(4096)),
        ("us.amazon.nova-pro-v1:0", Value::Null),
    ] {
        let prompt = Prompt::new(&[], &[]).with_model(model);
        let sent = |prompt| {
            Bedrock::new().request(prompt).unwrap()["inferenceConfig"]["maxTokens"].clone()
        };
        assert_eq!(
            (sent(prompt), sent(prompt.with_max_tokens(9))),
            (limit, json!(9))
        );
    }
}

#[test]
fn claude_keeps_its_tools_when_it_may_call_none() {
    let tools = definitions(&["ping"]);
    let prompt = Prompt::new(&[], &tools).with_tool_choice(&ToolChoice::None);
    let body = Bedrock::new().request(prompt.with_model(CLAUDE)).unwrap();
    assert_eq!(under(&body["toolConfig"], "name"), ["ping"]);
    assert_eq!(
        body["additionalModelRequestFields"],
        json!({"tool_choice": {"type": "none"}})
    );
    let body = Bedrock::new().request(prompt.with_model("nova")).unwrap();
    assert_eq!(body, json!({"messages": []}));
}

#[test]
fn a_cache_point_stands_only_where_it_is_taken() {
    let text = json!({"text": "Read."});
    let [csv, pdf] = ["csv", "pdf"].map(|format| json!({"document": {"format": format}}));
    let video = json!({"video": {"format": "mp4"}});
    let mark = json!({"cachePoint": {"type": "default"}});
    for (content, expected) in [
        (json!([text, csv, video]), json!([text, mark, csv, video])),
        (json!([text, pdf]), json!([text, pdf, mark])),
        (json!([csv]), json!([csv])),
    ] {
        let history = [json!({"role": "user", "content": content})];
        let body = Bedrock::new()
            .cached()
            .request(Prompt::new(&history, &[]))
            .unwrap();
        assert_eq!(body["messages"][0]["content"], expected);
    }
}

#[test]
fn a_stream_keeps_citations_as_a_whole_reply_does() {
    let citation = json!({"title": "tides", "sourceContent": [{"text": "High water at noon."}]});
    let cited = json!({"citationsContent": {"content": [{"text": "At noon."}], "citations": [citation, citation]}});
    let content = json!([{"text": "Well. "}, cited]);
    let reply = json!({"output": {"message": {"content": content}}, "stopReason": "end_turn"});
    let delta =
        |index, delta| json!({"contentBlockDelta": {"contentBlockIndex": index, "delta": delta}});
    let mut events = [
        delta(0, json!({"text": "Well. "})),
        delta(1, json!({"citation": citation})),
        delta(1, json!({"text": "At noon."})),
        delta(1, json!({"citation": citation})),
        json!({"messageStop": {"stopReason": "end_turn"}}),
    ];
    for _ in 0..2 {
        assert_eq!(
            read_events(Wire::Bedrock, &events),
            read(Wire::Bedrock, &reply)
        );
        events.swap(1, 2);
    }
}

#[test]
fn a_call_that_bedrock_cannot_read_is_a_malformed_turn() {
    let error = json!({"message": "Model produced invalid sequence as part of ToolUse."});
    let events = [
        json!({"messageStart": {}}),
        json!({"modelStreamErrorException": error}),
    ];
    for turn in [
        read(Wire::Bedrock, &error),
        read_events(Wire::Bedrock, &events),
    ] {
        assert_eq!(turn.unwrap().stop(), Stop::Malformed);
    }
}

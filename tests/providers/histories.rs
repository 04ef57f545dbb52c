//! Particular histories that a provider would refuse. `history_rules` tries many more at random.

use serde_json::{Value, json};
use tooldef::provider::{Prompt, Provider};
use tooldef::{Batch, Context, Dispatcher, Media, Session, tool, tools};

use crate::support::{next_request, read, read_events, under};
use crate::wire::{Said, Wire};

/// The header of a PNG of this height, padded to this many bytes.
fn png(height: u32, bytes: usize) -> Vec<u8> {
    let mut png = b"\x89PNG\r\n\x1a\n\0\0\0\x0dIHDR\0\0\0\x08".to_vec();
    png.extend(height.to_be_bytes());
    png.resize(bytes, 0);
    png
}

/// Take a picture.
#[tool(inline)]
fn photo(#[context] context: &Context, height: u32, bytes: usize) {
    context.attach(Media::image("image/jpeg", png(height, bytes)));
}

/// The request after one round for each picture, given as its height and its size in bytes.
async fn after_photos(wire: Wire, pictures: &[(u32, usize)]) -> Value {
    let provider = wire.provider();
    let dispatcher = Dispatcher::builder(tools![photo]).build().unwrap();
    let session = Session::new(());
    let mut history = vec![provider.user("Go.")];
    for (height, bytes) in pictures {
        let arguments = json!({"height": height, "bytes": bytes}).to_string();
        let reply = wire.whole(Said::calls(&[("a", "photo", &arguments)]));
        let turn = provider.read(reply.as_bytes()).unwrap();
        let envelopes = Batch::new()
            .dispatch(&dispatcher, &session, turn.tool_calls())
            .await;
        history.extend_from_slice(turn.messages());
        history.extend(provider.results(&turn, &envelopes));
    }
    provider.request(Prompt::new(&history, &[])).unwrap()
}

#[tokio::test]
async fn a_picture_past_the_limits_is_left_out_and_the_model_is_told() {
    for (wire, max_bytes) in [(Wire::Anthropic, 3_932_160), (Wire::Bedrock, 3_750_000)] {
        for (picture, sent) in [
            ((8000, max_bytes), 1),
            ((8001, 99), 0),
            ((9, max_bytes + 1), 0),
        ] {
            let request = after_photos(wire, &[picture]).await;
            assert_eq!(
                under(&request, "source").len(),
                sent,
                "{wire:?} {picture:?}"
            );
            assert!(sent == 1 || request.to_string().contains("left out"));
        }
    }
}

#[tokio::test]
async fn a_picture_is_labelled_by_its_bytes() {
    let request = after_photos(Wire::Anthropic, &[(9, 99)]).await;
    assert_eq!(under(&request, "media_type"), ["image/png"]);
}

#[tokio::test]
async fn the_oldest_pictures_make_room() {
    for (wire, height, count, kept) in [
        (Wire::Anthropic, 2000, 102, 100),
        (Wire::Anthropic, 2001, 22, 20),
        (Wire::Bedrock, 9, 22, 20),
    ] {
        let request = after_photos(wire, &vec![(height, 99); count]).await;
        assert_eq!(under(&request, "source").len(), kept);
        assert!(request["messages"][4].to_string().contains("left out"));
        assert_eq!(under(&request["messages"][6], "source").len(), 1);
    }
}

#[tokio::test]
async fn streamed_reasoning_goes_back_in_one_piece_and_without_stray_members() {
    let format = "anthropic-claude-v1";
    let piece = |key: &str, text: &str| {
        let detail = json!({"type": "reasoning.text", "index": 0, "format": format, key: text});
        json!({"channel": "analysis", "index": 0, "reasoning_details": [detail]})
    };
    let sealed = |data| json!({"type": "reasoning.encrypted", "index": 0, "data": data});
    let deltas = [
        piece("text", "Let"),
        json!({"reasoning_details": [sealed("A"), sealed("B")]}),
        piece("text", " me."),
        piece("signature", "S"),
        json!({"content": "Hi.", "annotations": []}),
    ];
    let events = deltas.map(|delta| json!({"choices": [{"delta": delta}]}));
    let turn = read_events(Wire::Chat, &events).unwrap();
    let joined = json!({"type": "reasoning.text", "index": 0, "format": format, "text": "Let me.", "signature": "S"});
    let details = [joined, sealed("A"), sealed("B")];
    assert_eq!(
        next_request(Wire::Chat, &turn).await["messages"][1],
        json!({"role": "assistant", "content": "Hi.", "reasoning_details": details})
    );
}

#[tokio::test]
async fn reasoning_that_is_only_an_id_is_not_sent() {
    let call = json!({"type": "function_call", "call_id": "a", "name": "ping", "arguments": "{}"});
    let mut stored = call.clone();
    stored["id"] = "fc_1".into();
    let output = json!([{"type": "reasoning", "id": "rs_1", "summary": []}, stored]);
    let turn = read(Wire::Responses, &json!({"output": output})).unwrap();
    assert_eq!(next_request(Wire::Responses, &turn).await["input"][1], call);
}

#[test]
fn only_claude_needs_its_thinking_signed() {
    let blocks = json!([{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "Hi."}]);
    let history = [json!({"role": "assistant", "content": blocks})];
    for (model, kept) in [("claude-opus-5", 0), ("kimi-k3", 1)] {
        let request = Wire::Anthropic
            .provider()
            .request(Prompt::new(&history, &[]).with_model(model));
        assert_eq!(under(&request.unwrap(), "thinking").len(), kept);
    }
}

#[tokio::test]
async fn an_older_gemini_gets_media_beside_the_response() {
    let request = after_photos(Wire::Gemini, &[(9, 99)]).await;
    let history = request["contents"].as_array().unwrap();
    for (model, place) in [
        ("gemini-2.5-flash", "/1/inlineData"),
        ("gemini-3-pro", "/0/functionResponse/parts/0/inlineData"),
    ] {
        let prompt = Prompt::new(history, &[]).with_model(model);
        let request = Wire::Gemini.provider().request(prompt).unwrap();
        let parts = &request["contents"][2]["parts"];
        assert_eq!(under(parts, "inlineData"), [parts.pointer(place).unwrap()]);
    }
}

#[tokio::test]
async fn responses_gets_no_call_id_over_64_characters() {
    let ids = ["7".repeat(64), "7".repeat(65), "7".repeat(66)];
    let calls = ids.each_ref().map(|id| (id.as_str(), "ping", "{}"));
    let wire = Wire::Responses;
    let turn = wire
        .provider()
        .read(wire.whole(Said::calls(&calls)).as_bytes())
        .unwrap();
    let request = next_request(wire, &turn).await;
    let sent = [&ids[0], "call_shortened_0", "call_shortened_1"];
    assert_eq!(under(&request, "call_id"), [sent, sent].concat());
}

#[test]
fn gemini_3_gets_a_signature_on_the_first_call_of_each_turn() {
    let call = json!({"functionCall": {"name": "ping"}});
    let signed = json!({"functionCall": {"name": "ping"}, "thoughtSignature": "own"});
    let turn = |first: &Value| json!({"role": "model", "parts": [{"text": "Well."}, first, call]});
    let history = [
        turn(&signed),
        Wire::Gemini.provider().user("Go."),
        turn(&call),
    ];
    let stand_in = "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I=";
    for (model, expected) in [
        ("gemini-3-pro", &["own", stand_in][..]),
        ("gemini-2.5-pro", &["own"]),
    ] {
        let request = Wire::Gemini
            .provider()
            .request(Prompt::new(&history, &[]).with_model(model));
        assert_eq!(under(&request.unwrap(), "thoughtSignature"), expected);
    }
}

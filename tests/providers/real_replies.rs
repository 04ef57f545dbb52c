use std::fs;

use serde_json::json;
use tooldef::provider::Stop;

use crate::support::{dispatch, stream};
use crate::wire::Wire;

#[tokio::test]
async fn every_real_reply_gives_its_calls_wherever_it_is_split() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/providers/replies");
    let mut count = 0;
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_name().unwrap().to_str().unwrap();
        let provider = match name.split('-').nth(1) {
            Some("chat") => Wire::Chat.provider(),
            Some("responses") => Wire::Responses.provider(),
            Some("messages") => Wire::Anthropic.provider(),
            Some("native") => Wire::Ollama.provider(),
            _ => continue,
        };
        count += 1;
        let body = fs::read(&path).unwrap();
        let turn = if name.contains("stream") {
            // Split at every byte.
            let whole = stream(&*provider, body.chunks(1)).unwrap();
            for size in (2..=16).chain([100, 1000, body.len()]) {
                let turn = stream(&*provider, body.chunks(size)).unwrap();
                assert_eq!(turn, whole, "{name} in chunks of {size}");
            }
            whole.0
        } else {
            provider.read(&body).unwrap()
        };

        let envelopes = dispatch(&turn).await;
        let values: Vec<_> = envelopes
            .iter()
            .filter_map(|one| one.value().cloned())
            .collect();
        let paris = json!({"city": "Paris", "days": 3});
        if name.contains("truncated") || name.contains("round2") {
            assert!(envelopes.iter().all(|one| one.attempts() == 0), "{name}");
            assert_eq!(
                envelopes.len(),
                usize::from(name.starts_with("llamacpp")),
                "{name}"
            );
            // llama.cpp calls a cut-off response "completed".
            assert_eq!(
                turn.stop() == Stop::CutOff,
                !name.contains("responses"),
                "{name}"
            );
        } else if name.contains("parallel") {
            let days = if name.starts_with("ollama") { 5 } else { 3 };
            assert_eq!(
                values,
                [paris, json!({"city": "Tokyo", "days": days})],
                "{name}"
            );
        } else {
            assert_eq!(values, [paris], "{name}");
        }
        let results = json!(provider.results(&turn, &envelopes)).to_string();
        for call in turn.tool_calls() {
            assert!(results.contains(call.id().unwrap()), "{name}");
        }
    }
    assert_eq!(count, 31);
}

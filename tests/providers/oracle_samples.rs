//! Writes the requests that `.ci/oracles/run` checks against the vendors' own SDKs.

use std::fs;
use std::path::Path;

use serde_json::{Map, json};
use tooldef::Session;
use tooldef::provider::{Anthropic, Bedrock, OpenAiChat, Prompt, Provider, ToolChoice};

use crate::hard_tools::{self, STRICT_EVERYWHERE};
use crate::support::{definitions, dispatch, with_examples};
use crate::wire::{Said, WIRES, Wire};

#[tokio::test]
async fn whole_requests_are_rendered_for_the_hard_tools() {
    let calls = [
        ("a", "get_weather", r#"{"city":"Paris"}"#),
        ("b", "attach", r#"{"fail":false}"#),
        ("c", "attach", r#"{"fail":true}"#),
        ("c", "store", r##"{"value":{"$ref":"#"}}"##),
        ("", "ping", "{}"),
        ("functions.x:0", "multi_tool_use.parallel", "{}"),
    ];
    let said = Said {
        text: "One moment.",
        ..Said::calls(&calls)
    };
    let mut all = hard_tools::dispatcher().definitions(&Session::new(()));
    all.push(with_examples());
    let mut samples = Map::new();
    for wire in WIRES {
        let provider = wire.provider();
        let turn = provider.read(wire.whole(said).as_bytes()).unwrap();
        let mut history = vec![provider.user("Hello.")];
        history.extend_from_slice(turn.messages());
        history.extend(provider.results(&turn, &dispatch(&turn).await));
        history.extend([provider.assistant("Done."), provider.user("Thanks.")]);

        let mut expressible = definitions(&STRICT_EVERYWHERE);
        if !matches!(wire, Wire::Anthropic | Wire::Bedrock) {
            expressible.extend(definitions(&["count", "evaluate"]));
        }
        let prompt = |tools| {
            Prompt::new(&history, tools)
                .with_model("m")
                .with_system("Be brief.")
                .with_max_tokens(99)
        };
        let choosing = |choice| {
            provider
                .request(prompt(&all).with_tool_choice(&choice))
                .unwrap()
        };
        let switched: Box<dyn Provider> = match wire {
            Wire::Chat => Box::new(
                OpenAiChat::new()
                    .strict_where_possible()
                    .legacy_max_tokens(),
            ),
            Wire::Anthropic => Box::new(Anthropic::new().strict_where_possible().cached()),
            Wire::Bedrock => Box::new(Bedrock::new().strict_where_possible().cached()),
            _ => wire.provider(),
        };
        let requests = json!({
            "no call": choosing(ToolChoice::None),
            "any call": choosing(ToolChoice::Required),
            "one call": choosing(ToolChoice::Tool("ping".into())),
            "no tools": provider.request(prompt(&[])).unwrap(),
            "streamed": provider.request(prompt(&all).streamed()).unwrap(),
            "switched": switched.request(prompt(&all).with_model("gemini-2.5-flash")).unwrap(),
            "claude": provider.request(prompt(&all).with_model("claude-sonnet-5").with_tool_choice(&ToolChoice::None)).unwrap(),
            "gemini 3": provider.request(prompt(&all).with_model("gemini-3-pro")).unwrap(),
            "plain": provider.request(prompt(&all)).unwrap(),
            "strict": wire.strict().request(prompt(&expressible)).unwrap(),
        });
        assert!(
            requests["plain"]
                .to_string()
                .contains("Plot a named point.")
        );
        samples.insert(format!("{wire:?}"), requests);
    }
    if let Some(path) = std::env::var_os("TOOLDEF_ORACLE_SAMPLES") {
        fs::write(Path::new(&path), json!(samples).to_string()).unwrap();
    }
}

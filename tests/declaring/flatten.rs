//! `#[arg(flatten)]` makes a struct's fields the tool's arguments.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tooldef::{ErrorKind, tool, tools};
use uuid::Uuid;

use crate::{Host, build_error};

/// What to look for.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Query<'a> {
    /// Words to look for.
    words: &'a str,
    #[schemars(range(max = 50))]
    limit: Option<u8>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Page {
    #[serde(default)]
    page_number: u8,
}

/// Search.
#[tool(example(query = Query { words: "owl", limit: Some(5) }, exact = true))]
async fn search(
    #[arg(flatten)] query: Query<'_>,
    #[arg(flatten)] Page { page_number }: Page,
    #[arg(default)] exact: bool,
) -> String {
    format!("{} {:?} {page_number} {exact}", query.words, query.limit)
}

#[tokio::test]
async fn fields_stand_beside_the_other_arguments() {
    let host = Host::new(tools![search]);
    let definition = host.definition("search");
    let properties = host.properties("search");
    let mut names: Vec<_> = properties.as_object().unwrap().keys().collect();
    names.sort();
    assert_eq!(names, ["exact", "limit", "pageNumber", "words"]);
    assert_eq!(properties["words"]["description"], "Words to look for.");
    assert_eq!(definition.input_schema()["required"], json!(["words"]));
    assert_eq!(
        definition.examples(),
        [json!({"words": "owl", "limit": 5, "exact": true})]
    );

    let all = json!({"words": "owl", "limit": 5, "pageNumber": 2, "exact": true});
    assert_eq!(host.value("search", all).await, "owl Some(5) 2 true");
    assert_eq!(
        host.value("search", json!({"words": "owl"})).await,
        "owl None 0 false"
    );
}

#[tokio::test]
async fn a_refusal_names_the_field() {
    let host = Host::new(tools![search]);
    for (arguments, path) in [
        (json!({}), "/words"),
        (json!({"words": "owl", "limit": 51}), "/limit"),
        (json!({"words": "owl", "query": {}}), "/query"),
    ] {
        let envelope = host.call("search", arguments).await;
        assert_eq!(envelope.kind(), Some(ErrorKind::InvalidArguments));
        assert_eq!(envelope.violations()[0].path(), path);
    }
}

#[tokio::test]
async fn an_enum_gives_the_fields_of_one_variant() {
    #[derive(Debug, Deserialize, JsonSchema)]
    #[serde(tag = "action", rename_all = "snake_case")]
    enum Action {
        Open { _door: u8 },
        Wait,
    }

    /// Act.
    #[tool]
    fn act(#[arg(flatten)] action: Action, who: &str) -> String {
        format!("{who}: {action:?}")
    }

    let host = Host::new(tools![act]);
    let open = json!({"action": "open", "_door": 2, "who": "a"});
    assert_eq!(host.value("act", open).await, "a: Open { _door: 2 }");
    let mixed = host
        .call("act", json!({"action": "wait", "_door": 2, "who": "a"}))
        .await;
    assert_eq!(mixed.kind(), Some(ErrorKind::InvalidArguments));
}

#[tokio::test]
async fn a_key_may_be_made_of_fields() {
    #[derive(Deserialize, JsonSchema)]
    struct Refund {
        order: Uuid,
        #[serde(default)]
        line: u8,
    }

    /// Refund.
    #[tool(idempotency_key = "refund:{order}:{line}")]
    fn refund(#[arg(flatten)] refund: Refund) -> String {
        format!("{} {}", refund.order, refund.line)
    }

    let host = Host::new(tools![refund]);
    let order = "0a1b2c3d-0000-4000-8000-00000000abcd";
    for (arguments, is_replay) in [
        (json!({"order": order}), false),
        (json!({"order": order.to_uppercase()}), true),
        (json!({"order": order, "line": 0}), true),
        (json!({"order": order, "line": 1}), false),
    ] {
        let envelope = host.call("refund", arguments.clone()).await;
        assert!(envelope.is_ok(), "{envelope}");
        assert_eq!(envelope.is_replay(), is_replay, "{arguments}");
    }
}

#[tokio::test]
async fn sensitive_covers_every_field() {
    /// Search in private.
    #[tool]
    fn whisper(#[arg(flatten, sensitive)] _query: Query<'_>) {}

    let envelope = Host::new(tools![whisper])
        .call("whisper", json!({"words": 73_519}))
        .await;
    assert_eq!(envelope.violations()[0].path(), "/words");
    assert!(!format!("{envelope} {envelope:?}").contains("73519"));
}

#[test]
fn build_reports_what_only_the_schema_shows() {
    #[derive(Deserialize, JsonSchema)]
    struct Name(#[expect(dead_code)] String);

    /// Clash.
    #[tool]
    fn clash(#[arg(flatten)] _query: Query<'_>, #[arg(rename = "words")] _text: String) {}

    /// Greet.
    #[tool]
    fn greet(#[arg(flatten)] _name: Name) {}

    /// Turn.
    #[tool(idempotency_key = "turn:{page_number}")]
    fn turn(#[arg(flatten)] _page: Page) {}

    let error = build_error(tools![clash, greet, turn]);
    for fault in [
        "has a field `words`, which is already an argument",
        "`_name` has `flatten`, which only a struct",
        "its key names `page_number`, which is not an argument",
    ] {
        assert!(error.contains(fault), "{error}");
    }
}

//! Null as "clear", where it is not the same as leaving a value out.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};
use tooldef::{Dispatcher, Registry, Session, ToolCall, tool, tools};

fn double_option<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Option<T>>, D::Error> {
    Option::deserialize(deserializer).map(Some)
}

/// It cannot be serialised, so schemars publishes no default for it.
#[derive(Debug, Deserialize, JsonSchema)]
enum Deck {
    Upper,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Patch {
    id: u8,
    #[serde(default, deserialize_with = "double_option")]
    berth: Option<Option<String>>,
    #[serde(default)]
    remark: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Sparse {
    #[serde(default, deserialize_with = "double_option")]
    #[serde(skip_serializing_if = "Option::is_none")]
    berth: Option<Option<String>>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Plain {
    name: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(tag = "op")]
enum Tagged<T> {
    Change(T),
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Flat<T> {
    #[serde(flatten)]
    inner: T,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Page<T> {
    size: u8,
    #[serde(flatten)]
    rest: T,
}

/// Whether providers are told that null has a meaning of its own in an argument of this type.
macro_rules! null_clears {
    ($kind:ty) => {{
        /// Take a value.
        #[tool]
        fn take(_value: $kind) {}
        has_clearable(tools![take])
    }};
}

fn has_clearable(registry: Registry) -> bool {
    let dispatcher = Dispatcher::builder(registry).build().unwrap();
    let definitions = dispatcher.definitions(&Session::new(()));
    tooldef::__private::compiled_schema(&definitions[0]).null_clears()
}

#[tokio::test]
async fn a_double_option_tells_null_from_omitted() {
    type Change<T> = Option<Option<T>>;

    /// Move a passenger.
    #[tool]
    fn assign(
        #[arg(default, length(max = 3))] cabin: Option<Option<&str>>,
        deck: Change<Deck>,
        extra: Option<Value>,
    ) -> String {
        format!("{cabin:?} {deck:?} {extra:?}")
    }

    let dispatcher = Dispatcher::builder(tools![assign]).build().unwrap();
    let session = Session::new(());
    for (arguments, seen) in [
        (json!({}), "None None None"),
        (
            json!({"cabin": null, "deck": null, "extra": null}),
            "Some(None) Some(None) None",
        ),
        (
            json!({"cabin": "A1", "deck": "Upper"}),
            r#"Some(Some("A1")) Some(Some(Upper)) None"#,
        ),
    ] {
        let call = ToolCall::new("assign", arguments.to_string());
        let envelope = dispatcher.dispatch(&session, call).await;
        assert_eq!(envelope.value(), Some(&json!(seen)), "{envelope}");
    }
    assert_eq!(
        dispatcher.definitions(&session)[0].input_schema()["properties"]["cabin"],
        json!({"type": ["string", "null"], "maxLength": 3})
    );
}

#[test]
fn a_field_that_null_clears_has_no_null_default() {
    let nullable = json!({"type": ["string", "null"]});
    let patch = echo!(Patch);
    assert_eq!(patch.schema()["properties"]["berth"], nullable);
    assert_eq!(
        patch.schema()["properties"]["remark"].get("default"),
        Some(&Value::Null)
    );
    assert_eq!(
        echo!(Tagged<Patch>).schema()["properties"]["berth"],
        nullable
    );
    assert_eq!(echo!(Flat<Patch>).schema()["properties"]["berth"], nullable);
}

#[test]
fn every_place_that_null_clears_is_found() {
    #[derive(Deserialize, JsonSchema)]
    struct Move {
        #[serde(default, deserialize_with = "double_option")]
        _deck: Option<Option<Deck>>,
        _then: Vec<Move>,
    }
    #[derive(Deserialize, JsonSchema)]
    struct Limit {
        #[serde(default = "ten")]
        _rows: Option<u8>,
    }
    fn ten() -> Option<u8> {
        Some(10)
    }
    assert!(null_clears!(Option<Option<u8>>));
    assert!(null_clears!(Patch));
    assert!(null_clears!(Option<Vec<(u8, Sparse)>>));
    assert!(null_clears!(std::collections::BTreeMap<String, Move>));
    assert!(null_clears!(Tagged<Patch>));
    assert!(null_clears!(Tagged<Sparse>));
    assert!(null_clears!(Flat<Sparse>));
    assert!(null_clears!(Flat<Option<Sparse>>));
    assert!(null_clears!(Tagged<Flat<Option<Page<Sparse>>>>));
    assert!(null_clears!(Limit));
}

#[test]
fn an_ordinary_option_is_not_taken_for_one() {
    #[derive(Deserialize, JsonSchema)]
    struct Defaulted {
        #[serde(default)]
        _remark: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        _deck: Option<Deck>,
    }
    assert!(!null_clears!(Option<u8>));
    assert!(!null_clears!(Option<Value>));
    assert!(!null_clears!(Vec<Defaulted>));
    assert!(!null_clears!(Tagged<Plain>));
    assert!(!null_clears!(Flat<Plain>));
    assert!(!null_clears!(Flat<Option<Plain>>));
    assert!(!null_clears!(Tagged<Flat<Option<Page<Plain>>>>));
}

//! No refusal quotes a sensitive value, wherever the value stands and whatever is wrong with it.

use std::collections::BTreeMap;

use fastrand::Rng;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tooldef::Dispatcher;

use crate::{Harness, echo, error, expected, object, paths, pick, says, wrapped};

const SECRET: &str = "4111222";

#[track_caller]
fn keeps_the_secret(envelope: &Value) {
    assert_eq!(envelope["ok"], false, "{envelope}");
    assert!(!envelope.to_string().contains(SECRET), "{envelope}");
}

/// A type whose own message quotes what it refuses.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
struct Checked(String);

impl TryFrom<String> for Checked {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Err(format!("{text} has a wrong check digit"))
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Card {
    #[schemars(extend("x-sensitive" = true))]
    number: Checked,
    month: u8,
}

#[test]
fn a_sensitive_parameter_is_not_quoted() {
    for harness in [
        typed!(String, sensitive, length(max = 4)),
        typed!(u8, sensitive),
        typed!(Checked, sensitive),
        typed!(uuid::Uuid, sensitive),
        typed!(rust_decimal::Decimal, sensitive, range(max = 5)),
        typed!(BTreeMap<u8, u8>, sensitive),
        typed!(Vec<Card>, sensitive),
    ] {
        for sent in [
            "_",
            r#""_""#,
            "_e999",
            "_000000000000000000000",
            "_.00000000000000001",
            r#"["_"]"#,
            r#"{"_":"_"}"#,
            r#"[{"number":"_","month":1}]"#,
            r#"[{"_":1}]"#,
        ] {
            keeps_the_secret(&harness.send(&sent.replace('_', SECRET)));
        }
    }
}

#[test]
fn the_rest_of_a_refusal_stays_useful() {
    let sent = json!({ "number": 4_111_222, "month": 300 });
    assert_eq!(
        error(&typed!(Card).send(&sent.to_string()), "invalid_arguments"),
        "Invalid arguments for `echo`: /v/month must be at most 255, got 300; \
         /v/number must be a string, got the number [redacted]."
    );
    let envelope = typed!(uuid::Uuid, sensitive).send(r#""x""#);
    assert!(expected(&envelope).starts_with("a UUID"), "{envelope}");
}

#[test]
fn a_secret_that_went_astray_is_not_quoted() {
    let harness = typed!(Card);
    for sent in [
        json!({ "numbr": SECRET, "month": 1 }),
        json!(SECRET),
        json!([SECRET, 1]),
        json!(json!({ "number": SECRET, "month": 1 }).to_string()),
    ] {
        keeps_the_secret(&harness.send(&sent.to_string()));
    }
}

#[test]
fn a_message_that_serde_gives_for_the_enclosing_value_is_not_quoted() {
    #[derive(Serialize, Deserialize, JsonSchema)]
    #[serde(tag = "by")]
    enum Payment {
        Cash,
        Card(Card),
    }
    for by in ["Card", "Cash", "Cheque"] {
        let sent = json!({ "by": by, "number": SECRET, "month": 1 });
        keeps_the_secret(&typed!(Payment).send(&sent.to_string()));
    }
}

#[test]
fn a_mark_in_a_given_schema_holds_behind_any_keyword() {
    let secret = json!({ "type": "boolean", "x-sensitive": true });
    let holder = json!({ "properties": { "a": secret } });
    let schemas = [
        object(json!({ "a": { "$ref": "#/$defs/secret" } })),
        json!({ "additionalProperties": secret, "maxProperties": 0 }),
        json!({ "patternProperties": { "^a": secret }, "const": 1 }),
        json!({ "unevaluatedProperties": secret, "type": "array" }),
        json!({ "anyOf": [holder, { "type": "null" }], "minProperties": 9 }),
        json!({ "if": { "required": ["b"] }, "then": holder, "not": {} }),
        json!({ "dependentSchemas": { "a": holder }, "enum": [{}] }),
    ];
    let rng = &mut Rng::with_seed(1);
    for mut schema in schemas {
        schema["$defs"] = json!({ "secret": secret });
        let harness = Harness::echo(schema);
        for _ in 0..50 {
            let mut sent = json!(SECRET);
            for _ in 0..rng.u8(..3) {
                sent = pick(rng, &[json!([sent]), json!({ SECRET: sent })]);
            }
            keeps_the_secret(&harness.send(&json!({ "a": sent }).to_string()));
        }
    }
}

#[test]
fn a_repair_does_not_name_a_sensitive_key() {
    let schema = json!({ "type": "object", "additionalProperties": { "type": "integer" }, "x-sensitive": true });
    let builder = Dispatcher::builder(echo(wrapped(schema)));
    let harness = Harness::of(builder.repair(tooldef::lenient::repair).build().unwrap());
    let call = tooldef::ToolCall::new("echo", json!({ "v": { SECRET: "1" } }));
    let session = tooldef::Session::new(());
    let envelope = harness
        .runtime
        .block_on(harness.dispatcher.dispatch(&session, call));
    assert_eq!(envelope.value(), Some(&json!({ "v": { SECRET: 1 } })));
    assert_eq!(envelope.repairs()[0].path(), "/v/[redacted]");
}

#[test]
fn malformed_text_gets_a_position_and_no_excerpt() {
    let harness = typed!(BTreeMap<String, String>, sensitive);
    for sent in ["'_'", r#""_","#, r#""_\x""#, r#"{"_":"","_":""}"#] {
        keeps_the_secret(&harness.send(&sent.replace('_', SECRET)));
    }
    says(
        &harness.send("'a'"),
        "malformed_arguments",
        "at character 6",
    );
    assert_eq!(paths(&harness.send(r#"{"a":1}"#)), ["/v/[redacted]"]);
}

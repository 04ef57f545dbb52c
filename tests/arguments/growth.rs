//! Inputs that would never be answered if the work grew exponentially or quadratically.

use serde_json::{Value, json};
use tooldef::Dispatcher;

use crate::{Harness, echo, object, paths, says, value, wrapped};

fn recursive_enums() -> Vec<(Value, &'static str)> {
    let inner = json!({ "$ref": "#/$defs/e" });
    let leaf = json!({ "type": "integer" });
    let tagged = |tag| object(json!({ "e": inner, "t": { "const": tag } }));
    let untagged = |kind| object(json!({ "e": inner, "x": { "type": kind } }));
    let open =
        |kind| json!({ "type": "object", "properties": { "e": inner, "x": { "type": kind } } });
    let twice = json!({ "type": ["object", "integer"], "properties": { "e": inner } });
    vec![
        (
            json!({ "oneOf": [tagged("a"), tagged("b"), leaf] }),
            r#"{"e":_,"t":"b"}"#,
        ),
        (
            json!({ "anyOf": [object(json!({ "a": inner })), object(json!({ "e": inner })), leaf] }),
            r#"{"e":_}"#,
        ),
        (
            json!({ "anyOf": [untagged("string"), untagged("null"), untagged("number"), leaf] }),
            r#"{"e":_,"x":1}"#,
        ),
        (
            json!({ "anyOf": [open("integer"), open("number"), leaf], "unevaluatedProperties": false }),
            r#"{"e":_,"x":1}"#,
        ),
        (json!({ "allOf": [twice, twice] }), r#"{"e":_}"#),
    ]
}

#[test]
fn enums_sixty_levels_deep_are_validated_normalised_and_explained() {
    for (definition, level) in recursive_enums() {
        let harness = Harness::echo(json!({ "$ref": "#/$defs/e", "$defs": { "e": definition } }));
        let nested =
            |leaf: &str| (0..60).fold(leaf.to_owned(), |inner, _| level.replace('_', &inner));
        assert_eq!(harness.received(&nested("7")), nested("7"));
        assert_eq!(harness.received(&nested("7.0")), nested("7"));
        assert_eq!(
            paths(&harness.send(&nested("true"))),
            [format!("/v{}", "/e".repeat(60))]
        );
    }
}

#[test]
fn a_million_faults_are_not_all_collected() {
    let harness =
        Harness::echo(json!({ "items": { "anyOf": [{ "type": "string" }, { "type": "null" }] } }));
    assert_eq!(
        paths(&harness.send(&format!("[{}0]", "0,".repeat(1_000_000)))).len(),
        20
    );
}

#[test]
fn many_nulls_are_omitted_in_one_pass() {
    let harness =
        Harness::echo(json!({ "items": { "properties": { "a": { "type": "string" } } } }));
    let envelope = harness.send(&format!("[{}{{}}]", r#"{"a":null},"#.repeat(100_000)));
    assert_eq!(value(&envelope)["v"], json!(vec![json!({}); 100_001]));
}

#[test]
fn a_schema_that_refers_to_itself_in_place_ends() {
    let cycle = json!({ "allOf": [{ "$ref": "#/$defs/e" }, { "type": "integer" }] });
    let harness = Harness::echo(json!({ "$ref": "#/$defs/e", "$defs": { "e": cycle } }));
    assert_eq!(harness.received("1.0"), "1");
    assert_eq!(paths(&harness.send("true")), ["/v"]);
}

#[test]
fn no_pattern_hangs_a_call() {
    for (pattern, length, words) in [
        ("^(a+)+$", 100_000, "a string that matches"),
        (r"^(a*)*\1$", 100, "shorter"),
        ("(?=.*x)a", 1_000_000, "shorter"),
    ] {
        let sent = json!("a".repeat(length) + "b").to_string();
        says(
            &Harness::echo(json!({ "pattern": pattern })).send(&sent),
            "invalid_arguments",
            words,
        );
    }
    let negated = Harness::echo(json!({ "not": { "pattern": "(?=a)" } }));
    assert_eq!(
        paths(&negated.send(&json!("a".repeat(100_000)).to_string())),
        ["/v"]
    );
}

#[test]
fn look_around_works_beside_long_text() {
    let harness = Harness::echo(object(
        json!({ "to": { "pattern": r"^(?!\.)\S+@" }, "body": { "pattern": "^x" } }),
    ));
    let sent = |to| json!({ "to": to, "body": "x".repeat(100_000) });
    assert_eq!(
        value(&harness.send(&sent("a@b").to_string()))["v"],
        sent("a@b")
    );
    assert_eq!(paths(&harness.send(&sent(".a@b").to_string())), ["/v/to"]);
}

#[test]
fn a_schema_in_a_file_is_not_fetched() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "{}").unwrap();
    let schema = wrapped(json!({ "$ref": format!("file://{}", file.path().display()) }));
    let error = Dispatcher::builder(echo(schema)).build().err().unwrap();
    assert!(error.to_string().contains("echo"), "{error}");
}

use serde_json::{Value, json};

use crate::{Harness, error, object, paths, says};

#[track_caller]
fn assert_explains(schema: &Value, sent: &str, explanation: &str) {
    let envelope = Harness::echo(schema.clone()).send(sent);
    let sentence = format!("Invalid arguments for `echo`: {explanation}.");
    assert_eq!(error(&envelope, "invalid_arguments"), sentence);
}

#[test]
fn a_violation_has_a_path_an_expectation_and_what_came() {
    let envelope = Harness::echo(json!({ "type": "integer" })).send(r#""50""#);
    let violation = json!({ "path": "/v", "expected": "an integer", "received": "\"50\"" });
    assert_eq!(envelope["detail"]["violations"], json!([violation]));
}

#[test]
fn each_keyword_is_put_into_words() {
    for (schema, sent, expected) in [
        (
            json!({ "type": ["integer", "null"] }),
            "1.5",
            "an integer or null, got 1.5",
        ),
        (
            json!({ "enum": ["a", "b", 3] }),
            "true",
            r#""a", "b" or 3, got true"#,
        ),
        (json!({ "maximum": 100 }), "1000", "at most 100, got 1000"),
        (
            json!({ "exclusiveMinimum": 0 }),
            "0",
            "greater than 0, got 0",
        ),
        (json!({ "multipleOf": 5 }), "7", "a multiple of 5, got 7"),
        (
            json!({ "not": { "const": 0 } }),
            "0",
            "anything but 0, got 0",
        ),
        (json!({ "not": {} }), "0", "left out, got 0"),
        (
            json!({ "minLength": 1 }),
            r#""""#,
            r#"at least 1 character long, got the string """#,
        ),
        (
            json!({ "pattern": "^a" }),
            r#""b""#,
            r#"a string that matches `^a`, got the string "b""#,
        ),
        (
            json!({ "maxItems": 1 }),
            "[1,2]",
            "an array of at most 1 item, got the array [1,2]",
        ),
        (
            json!({ "uniqueItems": true }),
            "[1,1]",
            "an array without repeated items, got the array [1,1]",
        ),
        (
            json!({ "minProperties": 2 }),
            "{}",
            "an object with at least 2 keys, got the object {}",
        ),
    ] {
        assert_explains(&schema, sent, &format!("/v must be {expected}"));
    }
}

#[test]
fn missing_and_undeclared_keys_are_reported_where_they_belong() {
    let schema = object(json!({ "limit": { "type": "integer" }, "query": {} }));
    assert_explains(
        &schema,
        r#"{"limt":1,"query":0}"#,
        r#"/v/limit is missing and must be an integer; /v/limt is not a known name (the valid names are "limit" and "query")"#,
    );
    for (schema, sent, path) in [
        (
            json!({ "dependentRequired": { "a": ["b"] } }),
            r#"{"a":1}"#,
            "/v/b",
        ),
        (
            json!({ "if": { "required": ["a"] }, "then": { "required": ["b/c"] } }),
            r#"{"a":1}"#,
            "/v/b~1c",
        ),
        (
            json!({ "propertyNames": { "maxLength": 1 } }),
            r#"{"a":1,"bc":1}"#,
            "/v/bc",
        ),
        (
            json!({ "allOf": [{ "properties": { "a": {} } }], "unevaluatedProperties": false }),
            r#"{"a":1,"b":1}"#,
            "/v/b",
        ),
        (
            json!({ "allOf": [{ "prefixItems": [{}] }], "unevaluatedItems": false }),
            "[1,2]",
            "/v/1",
        ),
    ] {
        assert_eq!(paths(&Harness::echo(schema).send(sent)), [path]);
    }
}

#[test]
fn a_tag_selects_the_variant_that_is_explained() {
    let text = json!({ "type": "string" });
    let schema = json!({ "anyOf": [
        object(json!({ "by": { "enum": ["pickup"] } })),
        object(json!({ "by": { "enum": ["post"] }, "a": text, "b": text, "c": text })),
        { "type": "null" },
    ] });
    assert_eq!(
        paths(&Harness::echo(schema.clone()).send(r#"{"by":"post"}"#)),
        ["/v/a", "/v/b", "/v/c"]
    );
    assert_explains(
        &schema,
        r#"{"by":"air"}"#,
        r#"/v/by must be "pickup" or "post", got the string "air""#,
    );
    assert_explains(
        &schema,
        r#"{"by":null}"#,
        r#"/v/by must be "pickup" or "post", got null"#,
    );
    assert_explains(
        &schema,
        "{}",
        r#"/v/by is missing and must be "pickup" or "post""#,
    );
    assert_explains(
        &schema,
        r#""post""#,
        r#"/v must be an object with "by": "pickup", an object with "by": "post" or null, got the string "post""#,
    );
}

#[test]
fn a_key_selects_an_externally_tagged_variant() {
    let number = json!({ "type": "number" });
    let schema = json!({ "oneOf": [
        { "enum": ["dot"] },
        object(json!({ "circle": number })),
        object(json!({ "box": object(json!({ "w": number, "h": number, "d": number })) })),
    ] });
    assert_eq!(
        paths(&Harness::echo(schema.clone()).send(r#"{"box":{}}"#)),
        ["/v/box/d", "/v/box/h", "/v/box/w"]
    );
    assert_explains(
        &schema,
        r#"{"ring":1}"#,
        r#"/v/ring is not a known name (the valid names are "circle" and "box")"#,
    );
    assert_explains(
        &schema,
        r#""circle""#,
        r#"/v must be "dot", an object with the key "circle" or an object with the key "box", got the string "circle""#,
    );
}

#[test]
fn an_untagged_variant_is_recognised_by_its_keys() {
    let schema = json!({ "anyOf": [object(json!({ "id": {} })), object(json!({ "a": {}, "b": {}, "c": {}, "d": {} }))] });
    let harness = Harness::echo(schema);
    assert_eq!(paths(&harness.send(r#"{"a":1}"#)), ["/v/b", "/v/c", "/v/d"]);
    says(
        &harness.send(r#"{"x":1}"#),
        "invalid_arguments",
        r#"an object with the key "id" or"#,
    );
}

#[test]
fn exclusive_alternatives_are_named() {
    let harness = Harness::echo(json!({ "oneOf": [{ "required": ["a"] }, { "required": ["b"] }] }));
    says(
        &harness.send(r#"{"a":1,"b":2}"#),
        "invalid_arguments",
        "just one of these",
    );
    says(
        &harness.send("{}"),
        "invalid_arguments",
        r#"the key "a" or an object with the key "b""#,
    );
}

#[test]
fn long_values_keys_and_lists_are_abridged() {
    let long = "é".repeat(100_000);
    let values: Vec<_> = (0..5000).map(|n| format!("value{n}")).collect();
    let envelope = Harness::echo(object(json!({ "a": { "enum": values } })))
        .send(&json!({ "a": long, &long: [long] }).to_string());
    assert_eq!(paths(&envelope).len(), 2);
    says(
        &envelope,
        "invalid_arguments",
        " more, got the string \"ééé",
    );
    assert!(envelope.to_string().len() < 4000, "{envelope}");
    assert!(!envelope.to_string().contains('\u{fffd}'));
}

#[test]
fn the_first_twenty_violations_are_reported() {
    let harness = Harness::echo(json!({ "items": { "type": "string" } }));
    let [all, some] = [20, 21].map(|count| harness.send(&json!(vec![0; count]).to_string()));
    assert_eq!(paths(&all).len(), 20);
    assert_eq!(paths(&all), paths(&some));
    assert_ne!(
        all["error"], some["error"],
        "the model is told that there are more"
    );
}

#[test]
fn a_refusal_that_cannot_be_located_still_has_a_violation() {
    let schema =
        json!({ "$dynamicRef": "#n", "$defs": { "n": { "$dynamicAnchor": "n", "type": "null" } } });
    assert_eq!(paths(&Harness::echo(schema).send("1")), [""]);
}

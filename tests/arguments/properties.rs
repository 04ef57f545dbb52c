//! Seeded property tests.

use fastrand::Rng;
use jsonschema::json::cmp::equal;
use serde_json::{Map, Value, json};
use tooldef::ToolCall;

use crate::{Harness, echo, paths, pick, wrapped};

const KEYS: [&str; 4] = ["a", "b", "é/\"", "kind"];
const TYPES: [&str; 7] = [
    "null", "boolean", "integer", "number", "string", "array", "object",
];

fn some<T>(rng: &mut Rng, least: usize, mut item: impl FnMut(&mut Rng) -> T) -> Vec<T> {
    (0..rng.usize(least..4)).map(|_| item(rng)).collect()
}

fn keyed(rng: &mut Rng, mut item: impl FnMut(&mut Rng) -> Value) -> Value {
    Value::Object(Map::from_iter(some(rng, 0, |rng| {
        (pick(rng, &KEYS).to_owned(), item(rng))
    })))
}

fn any_value(rng: &mut Rng, depth: u8) -> Value {
    match rng.u8(..if depth == 0 { 6 } else { 11 }) {
        0 => pick(rng, &[json!(null), json!(true), json!(false)]),
        1 | 2 => json!(rng.i8(-1..4)),
        3 => pick(
            rng,
            &[
                json!(-0.0),
                json!(2.0),
                json!(1.5),
                json!(u64::MAX),
                json!(i64::MIN),
            ],
        ),
        4 | 5 => json!(pick(rng, &["", "a", "b", "ab", "é\n𐐀"])),
        6 | 7 => some(rng, 0, |rng| any_value(rng, depth - 1)).into(),
        _ => keyed(rng, |rng| any_value(rng, depth - 1)),
    }
}

/// References only stand below `properties`, so that they always consume some of the value.
fn any_schema(rng: &mut Rng, depth: u8) -> Value {
    let inner = |rng: &mut Rng| any_schema(rng, depth - 1);
    let keyword = |rng: &mut Rng| match rng.u8(..if depth == 0 { 10 } else { 22 }) {
        0 | 1 => ("type", json!(pick(rng, &TYPES))),
        2 => (
            "type",
            json!([pick(rng, &TYPES[..3]), pick(rng, &TYPES[3..])]),
        ),
        3 => ("const", any_value(rng, 1)),
        4 => ("enum", json!([any_value(rng, 1), "other"])),
        5 => (
            pick(
                rng,
                &["minimum", "maximum", "exclusiveMinimum", "multipleOf"],
            ),
            pick(rng, &[json!(2), json!(1.5)]),
        ),
        6 => (
            pick(
                rng,
                &[
                    "minLength",
                    "maxLength",
                    "minItems",
                    "maxItems",
                    "maxProperties",
                ],
            ),
            json!(rng.u8(..4)),
        ),
        7 => pick(
            rng,
            &[
                ("pattern", json!("^a")),
                ("pattern", json!("^(?!a)")),
                ("uniqueItems", json!(true)),
            ],
        ),
        8 => pick(
            rng,
            &[
                ("required", json!(["a"])),
                ("required", json!(["b", "kind"])),
                ("dependentRequired", json!({ "a": ["b"] })),
            ],
        ),
        9 => (
            pick(
                rng,
                &[
                    "additionalProperties",
                    "unevaluatedProperties",
                    "unevaluatedItems",
                ],
            ),
            json!(false),
        ),
        10..=12 => (
            "properties",
            keyed(rng, |rng| {
                if rng.u8(..5) == 0 {
                    json!({ "$ref": "#/$defs/e" })
                } else {
                    inner(rng)
                }
            }),
        ),
        13..=15 => (
            pick(rng, &["anyOf", "oneOf", "allOf", "prefixItems"]),
            some(rng, 1, inner).into(),
        ),
        16 => ("patternProperties", json!({ "^[ak]": inner(rng) })),
        17 => ("dependentSchemas", keyed(rng, inner)),
        18 => (pick(rng, &["if", "then", "else", "not"]), inner(rng)),
        19 => (
            pick(rng, &["contains", "propertyNames", "unevaluatedProperties"]),
            inner(rng),
        ),
        _ => (pick(rng, &["items", "additionalProperties"]), inner(rng)),
    };
    Value::from_iter(some(rng, 1, keyword))
}

/// Whether `received` is `sent`, but for omitted nulls and floats spelt as integers.
fn is_reading_of(received: &Value, sent: &Value) -> bool {
    match (received, sent) {
        (Value::Object(received), Value::Object(sent)) => {
            received.keys().all(|key| sent.contains_key(key))
                && sent.iter().all(|(key, sent)| {
                    received
                        .get(key)
                        .map_or(sent.is_null(), |received| is_reading_of(received, sent))
                })
        }
        (Value::Array(received), Value::Array(sent)) => {
            received.len() == sent.len()
                && received.iter().zip(sent).all(|(a, b)| is_reading_of(a, b))
        }
        _ => received == sent || (sent.is_f64() && received.as_f64() == sent.as_f64()),
    }
}

#[test]
fn the_verdict_is_that_of_jsonschema_on_a_plain_value() {
    let (mut accepted, mut refused) = (0, 0);
    for seed in 0..600 {
        let rng = &mut Rng::with_seed(seed);
        let mut schema = wrapped(any_schema(rng, 3));
        schema["$defs"] = json!({ "e": any_schema(rng, 2) });
        let oracle = jsonschema::validator_for(&schema).unwrap();
        let harness = Harness::new(echo(schema.clone()));
        for _ in 0..40 {
            let sent = json!({ "v": any_value(rng, 3) });
            let envelope = harness.call("echo", &sent.to_string());
            let case = || format!("{sent} against {schema} gave {envelope}");
            let received = &envelope["value"];
            if envelope["ok"] == true {
                accepted += 1;
                assert!(
                    oracle.is_valid(received) && is_reading_of(received, &sent),
                    "{}",
                    case()
                );
                // Only arguments that would be refused otherwise lose a null.
                assert_eq!(equal(received, &sent), oracle.is_valid(&sent), "{}", case());
            } else {
                refused += 1;
                assert!(!oracle.is_valid(&sent), "{}", case());
                let paths = paths(&envelope);
                assert!(
                    !paths.is_empty() && paths.iter().all(|path| path.starts_with("/v")),
                    "{}",
                    case()
                );
                assert!(!envelope["error"].to_string().contains("Of"), "{}", case());
            }
        }
    }
    assert!(
        accepted > 5000 && refused > 5000,
        "{accepted} accepted, {refused} refused"
    );
}

/// The explainer runs only on a refused call, so each call here also has a `w` that is always wrong.
/// It must then find a fault in `v` if `v` alone is refused, and none if `v` alone is valid.
#[test]
fn the_explainer_agrees_with_the_validator() {
    let mut valid = 0;
    let mut refused = 0;
    for seed in 0..600 {
        let rng = &mut Rng::with_seed(seed);
        let mut schema = wrapped(any_schema(rng, 3));
        schema["properties"]["w"] = json!({ "type": "string" });
        schema["$defs"] = json!({ "e": any_schema(rng, 2) });
        let oracle = jsonschema::validator_for(&schema).unwrap();
        let harness = Harness::new(echo(schema.clone()));
        for _ in 0..40 {
            let alone = json!({ "v": any_value(rng, 3) });
            let sent = json!({ "v": alone["v"], "w": 0 });
            let envelope = harness.call("echo", &sent.to_string());
            let is_blamed = paths(&envelope) != ["/w"];
            if oracle.is_valid(&alone) {
                valid += 1;
                assert!(!is_blamed, "{sent} against {schema} gave {envelope}");
            } else if !alone.to_string().contains("null") {
                // A null may stand for an omitted property, and is then no fault.
                refused += 1;
                assert!(is_blamed, "{sent} against {schema} gave {envelope}");
            }
        }
    }
    assert!(valid > 5000 && refused > 5000, "{valid} and {refused}");
}

#[test]
fn any_text_gets_an_envelope_and_only_json_runs() {
    let scraps = [
        "{",
        "}",
        "[",
        "]",
        "\"",
        ",",
        ":",
        "\\",
        "\\u",
        "d800",
        "\n",
        "é",
        "𐐀",
        "-",
        "1e999",
        ".",
        "99999999999999999999",
        "null",
        "```",
        "'",
        "\u{feff}",
        "\0",
        r#""a":1,"#,
        " ",
    ];
    let harness = Harness::echo(json!({}));
    let rng = &mut Rng::with_seed(1);
    for _ in 0..20_000 {
        let mut text = json!({ "v": any_value(rng, 3) }).to_string();
        for _ in 0..rng.u8(..3) {
            let start = text.floor_char_boundary(rng.usize(..=text.len()));
            let end = text.ceil_char_boundary(start + pick(rng, &[0, 0, 1, 3, 1000]));
            text.replace_range(start..end, pick(rng, &scraps));
        }
        let envelope = harness.dispatch(ToolCall::new("echo", text.as_str()));
        let parsed = serde_json::from_str::<Value>(&text);
        match (envelope["detail"]["kind"].as_str(), parsed) {
            (None, Ok(Value::Null) | Err(_)) => {
                assert!(["", "null"].contains(&text.trim()), "{text}")
            }
            (None, Ok(parsed)) => assert!(equal(&envelope["value"], &parsed), "{text}"),
            (Some("malformed_arguments"), Ok(_)) => {
                assert!(envelope.to_string().contains("repeated"), "{text}")
            }
            (Some("malformed_arguments"), Err(_)) => {}
            (Some("invalid_arguments"), _) => assert!(!paths(&envelope).is_empty()),
            _ => panic!("{text} gave {envelope}"),
        }
    }
}

//! Small schemas and arguments that could hold a worker or overflow its stack.
//!
//! Each case runs on 2 MiB, as on a tokio worker. Past a limit, it is refused in words that name
//! the limit; below it, it works.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tooldef::Dispatcher;

use crate::{Harness, echo, expected, paths, says, value, wrapped};

fn on_a_workers_stack(test: fn()) {
    let thread = std::thread::Builder::new().stack_size(2 << 20).spawn(test);
    thread.unwrap().join().unwrap();
}

fn reference(number: usize) -> Value {
    json!({ "$ref": format!("#/$defs/d{number}") })
}

/// A schema that leads through `links` definitions to `last`.
fn chain(links: usize, link: fn(Value) -> Value, last: Value) -> Value {
    let mut schema = reference(0);
    for number in 0..links {
        schema["$defs"][format!("d{number}")] = link(reference(number + 1));
    }
    schema["$defs"][format!("d{links}")] = last;
    schema
}

fn integer() -> Value {
    json!({ "type": "integer" })
}

#[track_caller]
fn build_error(schema: Value) -> String {
    let error = Dispatcher::builder(echo(wrapped(schema))).build().err();
    error.expect("it was built").to_string()
}

fn nested(level: &str, levels: usize, leaf: &str) -> String {
    (0..levels).fold(leaf.to_owned(), |inner, _| level.replace('_', &inner))
}

/// Ways in which a definition can apply the next one to its own value.
const IN_PLACE: [fn(Value) -> Value; 6] = [
    |next| next,
    |next| json!({ "allOf": [next] }),
    |next| json!({ "anyOf": [next, { "type": "null" }] }),
    |next| json!({ "not": { "not": next } }),
    |next| json!({ "if": true, "then": next }),
    |next| json!({ "oneOf": [next], "unevaluatedProperties": false }),
];

#[test]
fn a_long_chain_of_references_is_refused_and_a_short_one_works() {
    on_a_workers_stack(|| {
        for link in IN_PLACE {
            let error = build_error(chain(3000, link, integer()));
            assert!(error.contains("in a row"), "{error}");
            let harness = Harness::echo(chain(15, link, integer()));
            assert_eq!(harness.received("7"), "7");
            assert_eq!(paths(&harness.send(r#""s""#)), ["/v"]);
        }
    });
}

#[test]
fn a_schema_that_doubles_in_place_is_refused() {
    on_a_workers_stack(|| {
        let links: [fn(Value) -> Value; 3] = [
            |next| json!({ "anyOf": [next, next] }),
            |next| json!({ "allOf": [next, next] }),
            |next| json!({ "if": next, "then": next, "else": next }),
        ];
        for link in links {
            let error = build_error(chain(25, link, integer()));
            assert!(error.contains("over and over"), "{error}");
        }
    });
}

#[test]
fn a_long_chain_through_properties_and_items_works() {
    on_a_workers_stack(|| {
        let links: [fn(Value) -> Value; 3] = [
            |next| json!({ "type": "object", "properties": { "a": next } }),
            |next| json!({ "type": "object", "properties": { "a": next, "b": next } }),
            |next| json!({ "type": "object", "additionalProperties": next, "items": next }),
        ];
        for link in links {
            let harness = Harness::echo(chain(3000, link, integer()));
            value(&harness.send(&nested(r#"{"a":_}"#, 60, "{}")));
            let envelope = harness.send(&nested(r#"{"a":_}"#, 60, "1"));
            assert_eq!(expected(&envelope), "an object");
        }
    });
}

#[test]
fn a_schema_that_doubles_at_each_level_of_the_arguments_works() {
    on_a_workers_stack(|| {
        let links: [fn(Value) -> Value; 4] = [
            |next| json!({ "allOf": [{ "properties": { "a": next } }, { "properties": { "a": next } }] }),
            |next| json!({ "anyOf": [{ "properties": { "a": next } }, { "additionalProperties": next }] }),
            |next| json!({ "properties": { "a": next }, "patternProperties": { "^a": next } }),
            |next| json!({ "if": { "properties": { "a": next } }, "properties": { "a": next } }),
        ];
        for link in links {
            for last in [
                integer(),
                json!({ "type": "integer", "items": reference(0) }),
            ] {
                let harness = Harness::echo(chain(40, link, last));
                let sent = |leaf| nested(r#"{"a":_}"#, 40, leaf);
                assert_eq!(harness.received(&sent("7.0")), sent("7"));
                assert_eq!(expected(&harness.send(&sent("true"))), "an integer");
            }
        }
    });
}

/// `jsonschema` keeps no results behind `unevaluatedProperties`, or on the way to a cycle.
#[test]
fn doubling_that_the_validator_does_not_see_through_is_cut_short() {
    on_a_workers_stack(|| {
        let links: [fn(Value) -> Value; 2] = [
            |next| json!({ "anyOf": [{ "properties": { "a": next } }], "unevaluatedProperties": false }),
            |next| json!({ "allOf": [{ "properties": { "a": next } }, { "additionalProperties": next }] }),
        ];
        let cycle = json!({ "anyOf": [integer(), reference(40)], "items": reference(0) });
        for (link, last) in links.into_iter().zip([integer(), cycle]) {
            let harness = Harness::echo(chain(40, link, last));
            value(&harness.send(&nested(r#"{"a":_}"#, 8, "{}")));
            let envelope = harness.send(&nested(r#"{"a":_}"#, 40, "7"));
            says(&envelope, "invalid_arguments", "nested less deeply");
        }
    });
}

#[test]
fn a_loop_of_references_limits_how_deeply_arguments_nest() {
    on_a_workers_stack(|| {
        for link in IN_PLACE {
            for links in [2, 5, 15] {
                let array = json!({ "type": "array", "items": reference(0) });
                let harness = Harness::echo(chain(links, link, array));
                value(&harness.send("[[[[]]]]"));
                for depth in 1..63 {
                    assert_eq!(paths(&harness.send(&nested("[_]", depth, "1"))).len(), 1);
                }
                if links == 15 {
                    let envelope = harness.send(&nested("[_]", 62, ""));
                    says(&envelope, "invalid_arguments", "nested less deeply");
                }
            }
        }
    });
}

#[test]
fn a_deeply_nested_schema_is_refused_and_one_at_the_limit_works() {
    on_a_workers_stack(|| {
        let deep = |keyword: &str, levels| {
            let wrap = |inner, _| Value::Object(Map::from_iter([(keyword.to_owned(), inner)]));
            (0..levels).fold(integer(), wrap)
        };
        for keyword in ["items", "additionalProperties", "unevaluatedItems"] {
            assert!(build_error(deep(keyword, 200)).contains("levels deep"));
            value(&Harness::echo(deep(keyword, 155)).send(&nested("[_]", 62, "")));
        }
    });
}

#[test]
fn undeclared_keys_with_a_long_common_start_are_listed_up_to_the_limit() {
    let key = |number| (format!("{}{number}", "k".repeat(128)), json!(1));
    let keys = Value::Object((0..29_000).map(key).collect());
    let envelope = typed!(Option<String>).call("echo", &keys.to_string());
    assert_eq!(paths(&envelope).len(), 20);
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
enum Filter {
    Scored { not: Box<Filter>, weight: u32 },
    Named { not: Box<Filter>, name: String },
    Word(String),
}

#[test]
fn an_untagged_enum_that_serde_decodes_twice_at_each_level_is_bounded() {
    on_a_workers_stack(|| {
        let harness = typed!(Filter);
        let sent = |levels| nested(r#"{"not":_,"name":"n"}"#, levels, r#""a""#);
        value(&harness.send(&sent(10)));
        let envelope = harness.send(&sent(40));
        says(&envelope, "invalid_arguments", "nested less deeply");
    });
}

#[test]
fn recursive_enums_that_serde_decodes_once_may_nest_to_the_limit() {
    #[derive(Serialize, Deserialize, JsonSchema)]
    #[serde(tag = "op")]
    enum Tagged {
        Not { of: Box<Tagged> },
        Maybe { of: Box<Tagged> },
        True,
    }
    #[derive(Serialize, Deserialize, JsonSchema)]
    #[serde(untagged)]
    enum Distinct {
        Not { not: Box<Distinct> },
        Maybe { maybe: Box<Distinct> },
        List(Vec<Distinct>),
        Word(String),
    }
    on_a_workers_stack(|| {
        let tagged = nested(r#"{"of":_,"op":"Maybe"}"#, 60, r#"{"op":"True"}"#);
        value(&typed!(Tagged).send(&tagged));
        value(&typed!(Distinct).send(&nested(r#"{"maybe":_}"#, 60, r#"["a"]"#)));
    });
}

#[test]
fn large_integers_are_told_apart_under_unique_items() {
    let harness = Harness::echo(json!({ "uniqueItems": true }));
    let mut items: Vec<u64> = (u64::MAX - 100_000..u64::MAX).collect();
    value(&harness.send(&json!(items).to_string()));
    items.push(items[7]);
    assert_eq!(paths(&harness.send(&json!(items).to_string())), ["/v"]);
}

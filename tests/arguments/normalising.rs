use std::sync::{Arc, Mutex};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tooldef::{Decision, Dispatcher, Request, tool, tools};

use crate::{Harness, object, paths, says, value};

#[test]
fn a_whole_float_becomes_an_integer_wherever_one_is_wanted() {
    let integer = json!({ "type": "integer" });
    let tagged = |tag, n| object(json!({ "t": { "const": tag }, "n": { "type": n } }));
    let variants = json!({ "oneOf": [tagged("f", "number"), tagged("i", "integer")] });
    for (schema, sent, received) in [
        (integer.clone(), "7.0", "7"),
        (integer.clone(), "-7e2", "-700"),
        (integer.clone(), "-0.0", "0"),
        (integer.clone(), "9007199254740991.0", "9007199254740991"),
        (json!({ "enum": [1, 2] }), "2.0", "2"),
        (json!({ "type": ["integer", "null"] }), "7.0", "7"),
        (
            json!({ "allOf": [{ "type": "number" }, integer] }),
            "7.0",
            "7",
        ),
        (
            json!({ "$ref": "#/$defs/a%20b", "$defs": { "a b": integer } }),
            "7.0",
            "7",
        ),
        (
            json!({ "$ref": "#n", "$defs": { "a": { "$anchor": "n", "type": "integer" } } }),
            "7.0",
            "7",
        ),
        (
            json!({ "prefixItems": [{}], "items": integer }),
            "[1.0,2.0]",
            "[1.0,2]",
        ),
        (
            json!({ "additionalProperties": integer }),
            r#"{"a":1.0}"#,
            r#"{"a":1}"#,
        ),
        (
            json!({ "patternProperties": { "^a": integer } }),
            r#"{"a":1.0,"b":1.0}"#,
            r#"{"a":1,"b":1.0}"#,
        ),
        (
            json!({ "allOf": [{ "properties": { "a": {} } }], "unevaluatedProperties": integer }),
            r#"{"a":1.0,"b":1.0}"#,
            r#"{"a":1.0,"b":1}"#,
        ),
        (
            variants.clone(),
            r#"{"n":1.0,"t":"i"}"#,
            r#"{"n":1,"t":"i"}"#,
        ),
        (variants, r#"{"n":1.0,"t":"f"}"#, r#"{"n":1.0,"t":"f"}"#),
        (
            json!({ "anyOf": [integer, { "type": "number" }] }),
            "7.0",
            "7.0",
        ),
        (
            json!({ "anyOf": [integer, { "type": "number", "maximum": 1 }] }),
            "7.0",
            "7",
        ),
        (
            json!({ "$schema": "http://json-schema.org/draft-04/schema#", "items": [integer] }),
            "[7.0]",
            "[7]",
        ),
    ] {
        assert_eq!(
            Harness::echo(schema.clone()).received(sent),
            received,
            "{schema}"
        );
    }
}

#[test]
fn a_float_too_large_to_be_exact_is_no_integer() {
    let harness =
        Harness::echo(json!({ "items": { "anyOf": [{ "type": "integer" }, { "type": "null" }] } }));
    let envelope = harness.send("[1.0,9007199254740992.0,-1e20,9007199254740993]");
    assert_eq!(paths(&envelope), ["/v/1", "/v/2"]);
    says(&envelope, "invalid_arguments", "written in full");

    let either = Harness::echo(json!({ "anyOf": [{ "type": "integer" }, { "type": "number" }] }));
    assert_eq!(either.received("9007199254740992.0"), "9007199254740992.0");
}

#[test]
fn null_is_omitted_only_for_an_optional_declared_property_that_cannot_be_null() {
    let harness = Harness::echo(json!({
        "items": {
            "properties": { "a": { "type": "integer" }, "b": { "type": ["integer", "null"] }, "c": {}, "d": { "type": "array" } },
            "required": ["d"],
            "additionalProperties": { "type": "string" },
        },
    }));
    assert_eq!(
        harness.received(r#"[{"a":null,"b":null,"c":{"x":null},"d":[null]},{"d":[],"a":null}]"#),
        r#"[{"b":null,"c":{"x":null},"d":[null]},{"d":[]}]"#
    );
    assert_eq!(
        paths(&harness.send(r#"[{"a":null,"d":null,"e":null}]"#)),
        ["/v/0/d", "/v/0/e"]
    );
}

#[test]
fn a_branch_that_takes_the_null_keeps_it() {
    let branch = |kind| json!({ "properties": { "a": { "type": kind } } });
    let harness = Harness::echo(json!({
        "properties": { "either": { "anyOf": [branch("string"), branch("null")] }, "other": { "type": "string" } },
    }));
    assert_eq!(
        harness.received(r#"{"either":{"a":null},"other":null}"#),
        r#"{"either":{"a":null}}"#
    );
}

#[test]
fn a_run_time_schemas_defaults_are_not_filled_in() {
    let harness = Harness::echo(json!({ "default": 1 }));
    assert_eq!(harness.call("echo", "{}")["value"], json!({}));
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Page {
    #[serde(default)]
    offset: u32,
    #[serde(default)]
    #[schemars(length(min = 1))]
    cursor: String,
    #[serde(default)]
    note: Option<String>,
    #[serde(flatten)]
    order: Option<Order>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Order {
    by: String,
    #[serde(default)]
    reversed: bool,
}

/// Return the arguments.
#[tool(read_only)]
async fn list(pages: Vec<Page>, #[arg(default = 20)] limit: u32) -> Value {
    json!([pages, limit])
}

#[test]
fn an_authoriser_sees_nested_defaults_and_arguments_that_mean_the_same() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let record = Arc::clone(&seen);
    let builder = Dispatcher::builder(tools![list]).authorise(move |request: Request<()>| {
        record.lock().unwrap().push(request.arguments().clone());
        async { Ok(Decision::Allow) }
    });
    let harness = Harness::of(builder.build().unwrap());
    let first = harness.call(
        "list",
        r#"{"pages":[{"offset":null},{"offset":2.0,"by":"a"}]}"#,
    );
    let normalised = json!({ "limit": 20, "pages": [{ "offset": 0 }, { "offset": 2, "by": "a" }] });
    assert_eq!(
        value(&harness.call("list", &normalised.to_string())),
        value(&first)
    );
    assert_eq!(*seen.lock().unwrap(), [normalised.clone(), normalised]);
}

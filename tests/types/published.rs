//! The form of the published schemas.

use std::sync::atomic::{AtomicU32, Ordering};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::catalogue::*;

/// Checks a schema, and each one inside it, for what some client would refuse.
pub fn assert_portable(schema: &Value) {
    let keywords = schema
        .as_object()
        .unwrap_or_else(|| panic!("a boolean schema"));
    for (keyword, value) in keywords {
        assert!(
            !["$schema", "oneOf", "nullable", "format"].contains(&keyword.as_str()),
            "{schema}"
        );
        match keyword.as_str() {
            "properties" | "patternProperties" | "$defs" => value
                .as_object()
                .unwrap()
                .values()
                .for_each(assert_portable),
            "anyOf" | "allOf" | "prefixItems" => {
                value.as_array().unwrap().iter().for_each(assert_portable)
            }
            "additionalProperties" | "unevaluatedProperties" if value == false => {}
            "additionalProperties" | "unevaluatedProperties" | "items" => assert_portable(value),
            _ => {}
        }
    }
}

fn byte() -> Value {
    json!({"type": "integer", "minimum": 0, "maximum": 255})
}

fn definitions(schema: &Value) -> Vec<&String> {
    let mut names: Vec<_> = schema["$defs"]
        .as_object()
        .into_iter()
        .flat_map(|all| all.keys())
        .collect();
    names.sort();
    names
}

const SIDES: &str = "A side of a ship.\n\n- \"port\": Left, facing the bow.\n- \"starboard\": Right, facing the bow.";

#[test]
fn a_plain_enum_is_an_enum_with_its_docs_in_the_description() {
    let side = json!({"type": "string", "enum": ["port", "starboard"], "description": SIDES});
    assert_eq!(echo!(Side).schema(), &side);
    assert_eq!(echo!(Side).output, side);
}

#[test]
fn an_optional_argument_loses_its_null_and_a_field_keeps_it() {
    type Alias = Option<Side>;
    let echo = echo!(Alias);
    assert_eq!(echo.schema()["enum"], json!(["port", "starboard"]));
    assert_eq!(echo.input.get("required"), None);
    let field = json!({"type": ["string", "null"], "enum": ["port", "starboard", null], "description": SIDES});
    assert_eq!(echo!(Page<Side>).schema()["properties"]["first"], field);
    assert_eq!(
        echo!(Member).input["$defs"]["Member"]["properties"]["side"],
        field
    );
    assert_eq!(echo!(Option<Value>).schema(), &json!({}));
}

#[test]
fn the_unit_variants_of_a_mixed_enum_are_one_branch() {
    let units = json!({"type": "string", "enum": ["Bare", "Documented"], "description": "- \"Documented\": Has a doc."});
    let echo = echo!(External);
    assert_eq!(echo.schema()["anyOf"][0], units);
    assert_eq!(echo.schema()["anyOf"].as_array().unwrap().len(), 5);
}

#[test]
fn a_flattened_enum_shares_out_the_common_fields() {
    let post = json!({
        "type": "object",
        "properties": {"id": byte(), "by": {"type": "string", "enum": ["post"]}, "days": byte()},
        "required": ["id", "by", "days"],
        "additionalProperties": false,
    });
    assert_eq!(echo!(FlatEnum).schema()["anyOf"][2], post);
    assert!(
        !echo!(FlatEnums)
            .input
            .to_string()
            .contains("unevaluatedProperties")
    );
}

#[test]
fn thousands_of_combinations_are_not_listed() {
    let echo = echo!(FlatMany);
    assert_eq!(echo.schema()["allOf"].as_array().unwrap().len(), 5);
    assert!(echo.input.to_string().len() < 16 * 1024);
}

#[test]
fn only_recursive_types_are_defined_and_each_once() {
    assert!(!echo!(Twice).input.to_string().contains('$'));
    let echo = echo!(Namesakes);
    assert_eq!(definitions(&echo.input), ["Tree", "Tree2"]);
    assert_eq!(definitions(&echo.output), ["Tree", "Tree2"]);
    assert_eq!(echo.input.to_string().matches("\"grafts\":").count(), 1);
    assert_eq!(
        echo!(Option<Tree>).schema(),
        &json!({"$ref": "#/$defs/Tree"})
    );
    assert_eq!(definitions(&echo!(Team).input), ["Member", "Team"]);
}

#[test]
fn wide_integers_are_limited_on_input_only() {
    let echo = echo!(i128);
    assert_eq!(echo.schema(), &json!({"type": "integer"}));
    assert_eq!(echo.output, json!({"type": "integer"}));
}

#[test]
fn a_format_of_schemars_own_becomes_words() {
    let words = json!({"type": "string", "description": "An IPv4 or IPv6 address."});
    assert_eq!(echo!(std::net::IpAddr).schema(), &words);
    assert_eq!(echo!(std::net::Ipv4Addr).schema()["format"], "ipv4");
}

#[test]
fn a_result_requires_what_is_always_written() {
    assert_eq!(
        echo!(Renamed).output["required"],
        json!(["firstName", "a/b~c", "retryCount"])
    );
}

#[test]
fn a_nested_default_is_kept_only_if_it_is_stable_and_valid() {
    fn next() -> u32 {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        COUNT.fetch_add(1, Ordering::Relaxed)
    }
    fn tenth() -> f32 {
        0.1
    }
    #[derive(Serialize, Deserialize, JsonSchema)]
    struct Job {
        #[serde(default = "next")]
        serial: u32,
        #[serde(default = "tenth")]
        share: f32,
        #[serde(default)]
        #[schemars(length(min = 1))]
        name: String,
    }
    let echo = echo!(Vec<Job>);
    let fields = &echo.schema()["items"]["properties"];
    assert_eq!(fields["serial"].get("default"), None);
    assert_eq!(fields["share"]["default"], 0.1);
    assert_eq!(fields["name"].get("default"), None);
}

#[test]
fn a_fields_range_narrows_its_type_and_never_widens_it() {
    #[derive(Serialize, Deserialize, JsonSchema)]
    struct Bounded {
        #[schemars(range(min = -5, max = 1000))]
        wide: u8,
        #[schemars(range(max = 9))]
        id: Option<Id>,
    }
    let echo = echo!(Bounded);
    assert_eq!(echo.schema()["properties"]["wide"], byte());
    echo.refuses(json!({"wide": 1, "id": 10}), &["/id"]);
}

#[test]
fn a_hand_written_rule_keeps_its_meaning() {
    #[derive(Serialize, Deserialize, JsonSchema)]
    #[schemars(extend("oneOf" = [{"required": ["email"]}, {"required": ["phone"]}]))]
    #[schemars(extend("not" = {"properties": {"email": {"const": "root"}}, "required": ["email"]}))]
    struct Contact {
        name: String,
        email: Option<String>,
        phone: Option<String>,
    }
    let echo = echo!(Contact);
    assert!(echo.send(&json!({"name": "n", "email": "e"})).is_ok());
    assert!(
        echo.send(&json!({"name": "n", "email": "e", "phone": "p"}))
            .is_err()
    );
    assert!(echo.send(&json!({"name": "n", "email": "root"})).is_err());
}

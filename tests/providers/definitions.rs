use serde_json::{Value, json};
use tooldef::provider::Prompt;
use tooldef::{ErrorKind, ToolDefinition};

use crate::support::{definitions, dispatch, given, schema};
use crate::wire::{Said, WIRES, Wire};

fn rendered(wire: Wire, tools: &[ToolDefinition]) -> Value {
    schema(wire, &wire.provider().tools(tools).unwrap())
}

#[test]
fn a_provider_that_takes_json_schema_gets_it_unchanged() {
    for name in ["ship", "draw", "label", "count", "store"] {
        let tools = definitions(&[name]);
        for wire in [Wire::Chat, Wire::Responses, Wire::Anthropic, Wire::Bedrock] {
            assert_eq!(&rendered(wire, &tools), tools[0].input_schema(), "{name}");
        }
    }
    let responses = Wire::Responses.provider().tools(&definitions(&["ping"]));
    assert_eq!(responses.unwrap()[0]["strict"], false);
}

#[tokio::test]
async fn a_dropped_constraint_is_described_and_still_enforced() {
    let ollama = |name| rendered(Wire::Ollama, &definitions(&[name]))["properties"].take();
    let days = json!({"type": "integer", "description": "At least 1. At most 14."});
    assert_eq!(ollama("get_weather")["days"], days);
    assert_eq!(
        ollama("ship")["parcels"]["description"],
        "At least 0. At most 255. Default: 1."
    );
    assert_eq!(
        ollama("ship")["tags"]["description"],
        "No item may be repeated."
    );
    assert!(
        ollama("label")["counts"]["description"]
            .as_str()
            .unwrap()
            .contains("integer")
    );
    assert!(
        ollama("plot")["point"]["description"]
            .as_str()
            .unwrap()
            .contains("in order")
    );

    let gemini = rendered(Wire::Gemini, &definitions(&["ship"]));
    let zip = json!({"type": "string", "description": "Must match the pattern `^[0-9]{5}$`."});
    assert_eq!(gemini["properties"]["to"]["properties"]["zip"], zip);

    let body = Wire::Ollama.whole(Said::calls(&[(
        "a",
        "get_weather",
        r#"{"city":"Rome","days":15}"#,
    )]));
    let turn = Wire::Ollama.provider().read(body.as_bytes()).unwrap();
    assert_eq!(
        dispatch(&turn).await[0].kind(),
        Some(ErrorKind::InvalidArguments)
    );
}

#[test]
fn ollama_gets_no_references() {
    let schema = rendered(Wire::Ollama, &definitions(&["count"]));
    assert!(!schema.to_string().contains('$'), "{schema}");
    for name in ["tree", "other"] {
        let child = &schema["properties"][name]["properties"]["children"]["items"];
        assert_eq!(child["type"], "object");
        assert!(child["description"].as_str().unwrap().contains("`name`"));
    }
}

#[test]
fn a_cycle_for_gemini_passes_through_an_optional_property() {
    let schema = rendered(Wire::Gemini, &definitions(&["evaluate"]));
    let branches = &schema["$defs"]["Expression"]["anyOf"];
    assert_eq!(branches[0]["required"], json!(["number"]));
    assert_eq!(branches[1]["required"], json!([]));
    assert_eq!(
        branches[1]["properties"]["negate"]["description"],
        "Required."
    );
}

#[test]
fn a_union_at_the_root_becomes_one_object() {
    let branch = |kind, key: &str| json!({"properties": {"kind": {"const": kind}, key: {"type": "string"}}, "required": ["kind", key]});
    let tools = given(json!({"type": "object", "oneOf": [branch("a", "x"), branch("b", "y")]}));
    for wire in WIRES {
        let schema = rendered(wire, &tools);
        assert!(schema.get("oneOf").is_none() && schema.get("anyOf").is_none());
        assert_eq!(schema["required"], json!(["kind"]));
        assert!(jsonschema::is_valid(
            &schema,
            &json!({"kind": "b", "y": ""})
        ));
        assert!(!jsonschema::is_valid(&schema, &json!({"kind": "c"})));
        let all = wire.provider().tools(&tools).unwrap().to_string();
        assert!(all.contains("Echo. Must fit exactly one of"), "{all}");
    }
}

#[test]
fn older_spellings_are_understood() {
    let tools = given(json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "type": "object",
        "properties": {
            "colour": {"allOf": [{"$ref": "#/definitions/a%20colour"}], "description": "Paint."},
            "description": {"oneOf": [{"const": 1}, {"type": "string"}]},
        },
        "definitions": {"a colour": {"enum": ["red", "green"]}},
    }));
    let expected = json!({"type": "object", "properties": {
        "colour": {"type": "string", "enum": ["red", "green"], "description": "Paint."},
        "description": {"anyOf": [{"type": "integer", "enum": [1]}, {"type": "string"}]},
    }});
    assert_eq!(rendered(Wire::Ollama, &tools), expected);
    assert_eq!(rendered(Wire::Gemini, &tools), expected);
}

#[test]
fn openai_arrays_always_have_items() {
    let schema = rendered(Wire::Chat, &definitions(&["plot"]));
    assert!(schema["properties"]["point"].get("items").is_some());
}

#[test]
fn inlining_has_a_limit() {
    let level = |n: usize| {
        let next = json!({"$ref": format!("#/$defs/d{}", n + 1)});
        (
            format!("d{n}"),
            json!({"description": "x".repeat(2000), "properties": {"a": next, "b": next}}),
        )
    };
    let mut all: serde_json::Map<_, _> = (0..14).map(level).collect();
    all.insert("d14".into(), json!({"type": "string"}));
    let tools =
        given(json!({"type": "object", "properties": {"a": {"$ref": "#/$defs/d0"}}, "$defs": all}));
    let error = Wire::Ollama.provider().tools(&tools).unwrap_err();
    assert!(error.to_string().contains("over 4 MiB"), "{error}");
    assert!(Wire::Gemini.provider().tools(&tools).is_ok());
}

#[test]
fn what_a_provider_would_refuse_is_an_error_first() {
    let many = vec![definitions(&["ping"]).remove(0); 129];
    assert!(Wire::Chat.provider().tools(&many[..128]).is_ok());
    assert!(
        Wire::Chat
            .provider()
            .request(Prompt::new(&[], &many))
            .is_err()
    );
    let odd = given(json!({"type": "object", "properties": {"a/b": {}}}));
    assert_eq!(
        Wire::Anthropic.provider().tools(&odd).unwrap_err().path(),
        "/properties/a~1b"
    );
    for wire in WIRES {
        let body = wire.provider().request(Prompt::new(&[], &[])).unwrap();
        assert!(!body.to_string().contains("tool"), "{body}");
    }
}

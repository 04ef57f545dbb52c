use serde_json::{Value, json};
use tooldef::provider::{PlainText, Prompt, Provider, React};
use tooldef::{Dispatcher, DynamicTool, ErrorKind, Session, ToolDefinition, ToolError};

use crate::support::{definitions, dispatch, given, schema, under, with_examples};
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

#[test]
fn references_that_do_not_recur_are_written_out() {
    let port = json!({"type": "object", "properties": {"name": {"type": "string"}}, "additionalProperties": false});
    let tools = given(json!({
        "type": "object",
        "properties": {
            "from": {"$ref": "#/$defs/Port", "description": "Start."},
            "to": {"$ref": "#/$defs/Port", "required": ["name"]},
            "data": {"const": {"$ref": "#/$defs/Port"}},
        },
        "$defs": {"Port": port},
    }));
    let mut from = port.clone();
    from["description"] = "Start.".into();
    let expected = json!({"type": "object", "properties": {
        "from": from,
        "to": {"allOf": [port], "required": ["name"]},
        "data": {"const": {"$ref": "#/$defs/Port"}},
    }});
    for wire in [Wire::Chat, Wire::Responses, Wire::Anthropic, Wire::Bedrock] {
        assert_eq!(rendered(wire, &tools), expected);
    }
}

#[test]
fn only_the_references_on_a_cycle_are_kept() {
    let to = |name: &str| json!({"$ref": format!("#/$defs/{name}")});
    let object = |properties| json!({"type": "object", "properties": properties});
    // `Bridge` leads from one cycle to another, and lies on neither.
    let tools = given(json!({
        "type": "object",
        "properties": {"start": to("Before")},
        "$defs": {
            "Before": object(json!({"next": to("Ping")})),
            "Ping": object(json!({"next": to("Pong")})),
            "Pong": object(json!({"next": to("Ping"), "away": to("Bridge")})),
            "Bridge": object(json!({"next": to("Own")})),
            "Own": object(json!({"next": to("Own")})),
        },
    }));
    let start = rendered(Wire::Chat, &tools)["properties"]["start"].clone();
    assert_eq!(start, object(json!({"next": to("Ping")})));

    let mut schema = tools[0].input_schema().clone();
    for name in ["Before", "Bridge", "Pong", "Own"] {
        schema["properties"][name] = to(name);
    }
    let sent = rendered(Wire::Chat, &given(schema));
    let is_kept = ["Before", "Bridge", "Pong", "Own"].map(|it| sent["properties"][it] == to(it));
    assert_eq!(is_kept, [false, false, true, true]);
}

#[test]
fn a_flag_on_a_bound_becomes_a_number() {
    let days = json!({"type": "integer", "minimum": 0, "exclusiveMinimum": true, "maximum": 9, "exclusiveMaximum": false});
    let draft = "http://json-schema.org/draft-04/schema#";
    let tools = given(json!({"$schema": draft, "type": "object", "properties": {"days": days}}));
    let days = json!({"type": "integer", "exclusiveMinimum": 0, "maximum": 9});
    let expected = json!({"type": "object", "properties": {"days": days}});
    assert_eq!(rendered(Wire::Anthropic, &tools), expected);
    assert_eq!(
        rendered(Wire::Ollama, &tools)["properties"]["days"]["description"],
        "More than 0. At most 9."
    );
}

#[test]
fn openai_is_told_of_a_unicode_class_in_words() {
    let text = |pattern| json!({"type": "string", "pattern": pattern});
    let properties = json!({"name": text(r"^\p{L}+$"), "path": text(r"^C:\\pics")});
    let tools = given(json!({"type": "object", "properties": properties}));
    for provider in [Wire::Chat.provider(), Wire::Chat.strict()] {
        let sent = schema(Wire::Chat, &provider.tools(&tools).unwrap())["properties"].take();
        assert_eq!(sent["name"].get("pattern"), None);
        assert_eq!(
            sent["name"]["description"],
            r"Must match the pattern `^\p{L}+$`."
        );
        assert_eq!(sent["path"]["pattern"], r"^C:\\pics");
    }
}

#[test]
fn the_mark_on_a_secret_is_not_sent() {
    let pin = json!({"type": "string", "x-sensitive": true});
    let properties =
        json!({"pin": pin, "pins": {"type": "array", "items": {"$ref": "#/$defs/Pin"}}});
    let tools = given(json!({"type": "object", "properties": properties, "$defs": {"Pin": pin}}));
    let react: Box<dyn Provider> = Box::new(React::new(PlainText));
    let all = WIRES
        .into_iter()
        .flat_map(|wire| [wire.provider(), wire.strict()]);
    for provider in all.chain([react]) {
        let sent = provider.tools(&tools).unwrap().to_string();
        assert!(
            sent.contains("pins") && !sent.contains("x-sensitive"),
            "{sent}"
        );
    }
}

#[test]
fn a_costly_schema_is_rendered_or_refused_on_a_small_stack() {
    type Link = fn(Value) -> Value;
    let doubling: Link = |next| json!({"anyOf": [next, next]});
    let branching: Link = |next| json!({"type": "object", "properties": {"a": next, "b": next}});
    let nesting: Link = |next| json!({"type": "array", "items": next});
    let chained: Link = |next| json!({"allOf": [next]});
    let to = |n: usize| json!({"$ref": format!("#/$defs/d{n}")});
    let mut rendered = 0;
    for (links, link) in [
        (12, doubling),
        (40, doubling),
        (40, branching),
        (25, chained),
        (120, chained),
        (120, nesting),
        (3000, chained),
        (1500, nesting),
    ] {
        for last in [json!({"type": "integer"}), nesting(to(0))] {
            let mut all: serde_json::Map<_, _> = (0..links)
                .map(|n| (format!("d{n}"), link(to(n + 1))))
                .collect();
            all.insert(format!("d{links}"), last);
            let schema = json!({"type": "object", "properties": {"x": to(0)}, "$defs": all});
            let bound = 20 * schema.to_string().len() + (4 << 20);
            let tool = DynamicTool::new("find", "Find.", schema, |_| async {
                Ok::<_, ToolError>(())
            });
            // The dispatcher has limits of its own, and no provider sees what it refuses.
            let Ok(dispatcher) = Dispatcher::builder(tool).build() else {
                continue;
            };
            rendered += 1;
            let tools = dispatcher.definitions(&Session::new(()));
            let render = move || {
                assert!(Wire::Chat.provider().tools(&tools).is_ok());
                for wire in [Wire::Chat, Wire::Anthropic, Wire::Gemini, Wire::Ollama] {
                    match wire.strict().tools(&tools) {
                        Ok(sent) => assert!(sent.to_string().len() < bound),
                        Err(error) => assert_eq!(error.tool(), "find"),
                    }
                }
            };
            let thread = std::thread::Builder::new().stack_size(2 << 20);
            thread.spawn(render).unwrap().join().unwrap();
        }
    }
    assert!(rendered >= 4);
}

#[test]
fn examples_go_to_anthropic_as_such_and_to_the_others_in_the_description() {
    let tools = [with_examples()];
    let sent = Wire::Anthropic.provider().tools(&tools).unwrap();
    assert_eq!(sent[0]["description"], "Search.");
    // The schema does not allow the null, although the dispatcher reads it as omitted.
    assert_eq!(
        sent[0]["input_examples"],
        json!([{"limit": 5, "query": "owl"}, {"query": "wren"}])
    );

    let description = concat!(
        "Search.\n\nExample arguments:\n",
        r#"{"limit":5,"query":"owl"}"#,
        "\n",
        r#"{"limit":null,"query":"wren"}"#,
    );
    let others = WIRES.into_iter().filter(|&wire| wire != Wire::Anthropic);
    for provider in others.flat_map(|wire| [wire.provider(), wire.strict()]) {
        let sent = provider.tools(&tools).unwrap();
        assert_eq!(under(&sent, "description"), [description]);
    }
    let catalogue = React::new(PlainText).tools(&tools).unwrap();
    assert!(catalogue.as_str().unwrap().contains("wren"));
}

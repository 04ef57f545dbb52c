use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tooldef::provider::{Anthropic, Bedrock, OpenAiChat, OpenAiResponses, Prompt, Provider};
use tooldef::{Dispatcher, Session, ToolCall, ToolDefinition, tool, tools};

use crate::hard_tools;
use crate::support::{definitions, dynamic, given, schema};
use crate::wire::Wire;

const STRICT: [Wire; 4] = [Wire::Chat, Wire::Responses, Wire::Anthropic, Wire::Bedrock];

/// Checks that OpenAI's strict schema takes `arguments`, and returns what the tool makes of them.
async fn round_trip(dispatcher: &Dispatcher, name: &str, arguments: Value) -> Value {
    let session = Session::new(());
    let tool = dispatcher.definition(&session, name).unwrap().clone();
    let strict = schema(Wire::Chat, &Wire::Chat.strict().tools(&[tool]).unwrap());
    assert!(jsonschema::is_valid(&strict, &arguments), "{strict:#}");
    assert!(!jsonschema::is_valid(&strict, &json!({})));
    let envelope = dispatcher
        .dispatch(&session, ToolCall::new(name, arguments))
        .await;
    envelope
        .value()
        .unwrap_or_else(|| panic!("{envelope}"))
        .clone()
}

#[tokio::test]
async fn null_for_an_omitted_optional_is_accepted_at_dispatch() {
    let tools = hard_tools::dispatcher();
    let to = json!({"zip": "12345", "floor": null, "is_home": null});
    let sent = json!({"to": to, "from": null, "speed": null, "tags": null, "parcels": null});
    let shipped = round_trip(&tools, "ship", sent).await;
    assert_eq!(
        (&shipped["parcels"], &shipped["to"]["is_home"]),
        (&json!(1), &json!(false))
    );

    let shapes = json!([{"kind": "dot"}, {"kind": "circle", "radius": 1, "is_filled": null}]);
    let drawn = round_trip(&tools, "draw", json!({"shapes": shapes, "frame": null})).await;
    assert_eq!(drawn["shapes"][1]["is_filled"], false);

    let tree = json!({"name": "a", "children": [{"name": "b", "children": null}]});
    let counted = round_trip(&tools, "count", json!({"tree": tree, "other": null})).await;
    assert_eq!(counted[0]["children"][0]["children"], json!([]));
}

#[tokio::test]
async fn a_given_schema_round_trips_too() {
    let text = json!({"type": "string"});
    let tools = dynamic(
        "given",
        json!({
            "type": "object",
            "properties": {
                "mode": {"const": "fast"},
                "again": {"$ref": "#"},
                "pick": {
                    "type": "object",
                    "properties": {"common": text},
                    "oneOf": [
                        {"properties": {"a": text}, "required": ["a"]},
                        {"properties": {"b": text}, "required": ["b"]},
                    ],
                },
                "either": {"properties": {"a": text, "b": text}, "oneOf": [{"required": ["a"]}, {"required": ["b"]}]},
            },
        }),
    );
    let sent = json!({"mode": null, "again": null, "pick": {"common": null, "b": "x"}, "either": {"a": "x", "b": null}});
    let echoed = round_trip(&tools, "given", sent).await;
    assert_eq!(echoed, json!({"pick": {"b": "x"}, "either": {"a": "x"}}));
}

#[test]
fn anthropic_keeps_optionals_and_describes_bounds() {
    let tools = Wire::Anthropic
        .strict()
        .tools(&definitions(&["get_weather"]))
        .unwrap();
    let schema = json!({
        "type": "object",
        "properties": {
            "city": {"type": "string", "description": "The city."},
            "days": {"type": "integer", "description": "At least 1. At most 14."},
        },
        "required": ["city"],
        "additionalProperties": false,
    });
    let tool = json!({"name": "get_weather", "description": "Get a forecast.", "input_schema": schema, "strict": true});
    assert_eq!(tools, json!([tool]));
}

#[test]
fn what_strict_mode_cannot_express_names_the_tool_and_the_path() {
    let cases = [
        ("label", "/properties/counts", "a map"),
        ("plot", "/properties/point", "a tuple"),
        ("store", "/properties/value", "any type"),
        ("evaluate", "/properties/expression", "recursive"),
    ];
    for (name, path, what) in cases {
        for wire in STRICT {
            let rendered = wire.strict().tools(&definitions(&["ping", name]));
            if what == "recursive" && matches!(wire, Wire::Chat | Wire::Responses) {
                assert!(rendered.is_ok());
                continue;
            }
            let error = rendered.unwrap_err();
            assert_eq!((error.tool(), error.path()), (name, path));
            assert!(error.to_string().contains(what), "{error}");
        }
    }
}

#[test]
fn budgets_are_checked_before_any_request() {
    let with = |count: usize, each: Value| {
        let properties: Map<_, _> = (0..count)
            .map(|n| (format!("p{n}"), each.clone()))
            .collect();
        given(json!({"type": "object", "properties": properties}))
    };
    let refusal = |wire: Wire, tools: &[_]| wire.strict().tools(tools).unwrap_err().to_string();
    let twelve = with(12, json!({"type": "string"}));
    let mut tools = [twelve.clone(), twelve].concat();
    assert!(Wire::Anthropic.strict().tools(&tools).is_ok());
    tools.extend(definitions(&["get_weather"]));
    assert!(refusal(Wire::Anthropic, &tools).contains("`get_weather`, at /properties/days"));
    assert!(
        refusal(
            Wire::Anthropic,
            &with(17, json!({"type": ["string", "null"]}))
        )
        .contains("16 unions")
    );
    assert!(
        refusal(Wire::Anthropic, &vec![definitions(&["ping"]).remove(0); 21]).contains("20 tools")
    );

    let values: Vec<_> = (0..1001).collect();
    assert!(refusal(Wire::Chat, &with(1, json!({"enum": values}))).contains("1,000 enum values"));
    let nested = |levels| {
        let wrap = |inner, _| json!({"type": "object", "properties": {"a": inner}});
        given((0..levels).fold(json!({"type": "string"}), wrap))
    };
    assert!(Wire::Chat.strict().tools(&nested(10)).is_ok());
    assert!(refusal(Wire::Chat, &nested(11)).contains("10 levels"));
}

#[tokio::test]
async fn unions_and_flattened_options_round_trip() {
    #[derive(Deserialize, Serialize, JsonSchema)]
    struct Page {
        size: u8,
        number: u8,
        cursor: Option<String>,
    }

    #[derive(Deserialize, Serialize, JsonSchema)]
    #[serde(untagged)]
    enum Query {
        Text(String),
        Paged {
            words: String,
            #[serde(flatten)]
            page: Option<Page>,
        },
    }

    /// Search.
    #[tool(inline)]
    fn search(query: Option<Query>) -> Option<Query> {
        query
    }

    let tools = Dispatcher::builder(tools![search]).build().unwrap();
    let query = json!({"words": "w", "size": null, "number": null, "cursor": null});
    assert_eq!(
        round_trip(&tools, "search", json!({"query": query})).await,
        json!({"words": "w"})
    );
    assert_eq!(
        round_trip(&tools, "search", json!({"query": null})).await,
        Value::Null
    );
}

/// Whether each tool that `provider` renders is in strict mode.
fn strictness(provider: impl Provider, tools: &[ToolDefinition]) -> Vec<bool> {
    let rendered = provider.tools(tools).unwrap();
    let is_strict = |tool: &Value| tool.to_string().contains(r#""strict":true"#);
    rendered.as_array().unwrap().iter().map(is_strict).collect()
}

#[test]
fn strict_mode_can_be_chosen_for_each_tool() {
    let tools = definitions(&["get_weather", "label", "ping"]);
    let only_ping = |tool: &ToolDefinition| tool.name() == "ping";
    for chosen in [
        strictness(OpenAiChat::new().strict_if(only_ping), &tools),
        strictness(OpenAiResponses::new().strict_if(only_ping), &tools),
        strictness(Anthropic::new().strict_if(only_ping), &tools),
        strictness(Bedrock::new().strict_if(only_ping), &tools),
    ] {
        assert_eq!(chosen, [false, false, true]);
    }
    let possible = Anthropic::new().strict_where_possible();
    assert_eq!(strictness(possible, &tools), [true, false, true]);

    // The tool that cannot be strict uses none of the budget.
    let mut many = definitions(&["label"]);
    many.extend(vec![tools[2].clone(); 21]);
    let expected = [&[false][..], &[true; 20], &[false]].concat();
    assert_eq!(strictness(possible, &many), expected);
}

#[test]
fn a_tool_in_which_null_clears_goes_without_openais_strict_mode() {
    /// Change a booking.
    #[tool]
    fn amend(berth: Option<Option<String>>) -> bool {
        berth.is_some()
    }

    let dispatcher = Dispatcher::builder(tools![amend]).build().unwrap();
    let mut tools = dispatcher.definitions(&Session::new(()));
    tools.extend(definitions(&["ship"]));
    assert_eq!(
        strictness(OpenAiChat::new().strict(), &tools),
        [false, true]
    );
    assert_eq!(
        strictness(OpenAiResponses::new().strict(), &tools),
        [false, true]
    );
    // Here a model can leave the key out.
    assert_eq!(strictness(Anthropic::new().strict(), &tools), [true, true]);
    let sent = schema(Wire::Chat, &Wire::Chat.strict().tools(&tools).unwrap());
    assert!(jsonschema::is_valid(&sent, &json!({})));
}

#[test]
fn claudes_budgets_spare_definitions_and_hold_on_bedrock() {
    let optional = |n| (format!("p{n}"), json!({"type": "string"}));
    let wide =
        json!({"type": "object", "properties": (0..25).map(optional).collect::<Map<_, _>>()});
    let properties = json!({"a": {"$ref": "#/$defs/wide"}});
    let behind =
        given(json!({"type": "object", "properties": properties, "$defs": {"wide": wide}}));
    assert!(Wire::Anthropic.strict().tools(&behind).is_ok());

    let tools = given(wide);
    let request = |model| {
        Wire::Bedrock
            .strict()
            .request(Prompt::new(&[], &tools).with_model(model))
    };
    assert!(request("us.amazon.nova-pro-v1:0").is_ok());
    let error = request("us.anthropic.claude-sonnet-5").unwrap_err();
    assert!(error.to_string().contains("24 optional"), "{error}");
}

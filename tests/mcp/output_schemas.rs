//! An output schema holds nothing that a client would judge differently than the server does.
//! `.ci/mcp/results.mts` has the TypeScript clients themselves check results.

use serde_json::{Value, json};
use tooldef::mcp::Server;
use tooldef::{Dispatcher, DynamicTool, Session, ToolError};

use crate::client::{Dialect, Lines, STATELESS};

async fn published(schema: Value) -> Value {
    let body = async |_| Ok::<_, ToolError>(());
    let tool =
        DynamicTool::new("t", "A tool.", json!({"type": "object"}), body).output_schema(schema);
    let server = Server::new(Dispatcher::builder(tool).build().unwrap());
    let mut client = Lines::open(server, Session::new(()), Dialect::new(STATELESS)).await;
    client.tool("t").await["outputSchema"].take()
}

#[tokio::test]
async fn a_pattern_is_published_only_if_javascript_compiles_it() {
    for pattern in [r"^[A-Z]{3}$", r"^[\w.\-]+$", r"^\p{L}+(?:-\d+)?$"] {
        let schema = json!({"type": "string", "pattern": pattern});
        assert_eq!(published(schema.clone()).await, schema);
    }
    for pattern in [
        r"^\d\-\d$",
        r"^[\w-.]+$",
        "(?i)^a$",
        "(?i:a)",
        "(?P<n>a)",
        "[[:alpha:]]",
    ] {
        let schema = json!({"type": "array", "items": {"type": "string", "pattern": pattern}});
        assert_eq!(published(schema).await["items"], json!({"type": "string"}));
    }
}

#[tokio::test]
async fn what_is_left_out_never_makes_a_schema_refuse_more() {
    let odd = r"^\-";
    for (schema, expected) in [
        (
            json!({"properties": {"format": {"type": "string", "format": "uri"}}}),
            json!({"properties": {"format": {"type": "string"}}}),
        ),
        (
            json!({"type": "number", "multipleOf": 0.01}),
            json!({"type": "number"}),
        ),
        (
            json!({"patternProperties": {odd: {}}, "additionalProperties": false}),
            json!({}),
        ),
        (
            json!({"oneOf": [{"pattern": odd}, {"pattern": "^a"}]}),
            json!({"anyOf": [{}, {"pattern": "^a"}]}),
        ),
        (
            json!({"type": "string", "not": {"pattern": odd}}),
            json!({"type": "string"}),
        ),
    ] {
        assert_eq!(published(schema).await, expected);
    }
}

#[tokio::test]
async fn a_success_under_a_published_schema_always_has_structured_content() {
    /// Give a power of two.
    #[tooldef::tool(read_only)]
    fn power(exponent: u8) -> u128 {
        1 << exponent
    }
    let server = Server::new(Dispatcher::builder(tooldef::tools![power]).build().unwrap());
    let mut client = Lines::open(server, Session::new(()), Dialect::new(STATELESS)).await;
    let small = client.call("power", json!({"exponent": 63})).await;
    assert_eq!(small["result"]["structuredContent"], 1_u64 << 63);
    let huge = client.call("power", json!({"exponent": 100})).await;
    assert_eq!(huge["result"]["isError"], true, "{huge}");
}

#[tokio::test]
async fn a_schema_that_does_not_compile_is_not_published() {
    for property in [json!({"$ref": "#/$defs/Missing"}), json!({"type": "int"})] {
        let schema = json!({"type": "object", "properties": {"x": property}});
        assert_eq!(published(schema).await, json!({"type": "object"}));
    }
}

//! Tools that return their arguments, over the kinds of schema that tooldef treats apart.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use jsonschema::Validator;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tooldef::{Arguments, Dispatcher, DynamicTool, Envelope, Registry, Session};
use tooldef::{ToolCall, ToolError, lenient, tool, tools};

use crate::block_on;

#[derive(Deserialize, Serialize, JsonSchema)]
struct Line {
    #[schemars(length(min = 1, max = 9))]
    sku: String,
    #[schemars(range(min = 1, max = 100))]
    qty: u32,
    price: Option<f64>,
    #[serde(default)]
    gift: bool,
    size: Option<(i8, u64)>,
    #[serde(default)]
    stock: BTreeMap<String, i64>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
enum Step {
    Stop,
    Wait(u8),
    Go(Route),
    Say(Word),
    All(Vec<Step>),
    If { test: bool, then: Box<Step> },
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(tag = "by")]
enum Route {
    Foot,
    Rail { line: u16, seat: Option<String> },
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(untagged)]
enum Word {
    Flag(bool),
    Text(String),
    Codes(Vec<i32>),
}

/// Return the lines.
#[tool(read_only)]
async fn lines(value: Vec<Line>) -> Vec<Line> {
    value
}

/// Return the step.
#[tool(read_only)]
async fn step(value: Step) -> Step {
    value
}

/// Return the value.
#[tool(read_only)]
async fn anything(value: Value) -> Value {
    value
}

fn given_schemas() -> [(&'static str, Value); 3] {
    let keywords = json!({
        "type": "object",
        "properties": {
            "n": {"type": "integer", "multipleOf": 3, "exclusiveMinimum": -9},
            "x": {"type": "number", "maximum": 1.5},
            "s": {"type": "string", "pattern": "^[a-z]*$", "maxLength": 4},
            "e": {"enum": [1, "a", [2], {"b": true}]},
            "u": {"type": "array", "uniqueItems": true, "contains": {"type": "boolean"}},
            "t": {"prefixItems": [{"type": "integer"}, {"type": "object"}], "items": false},
            "r": {"$ref": "#"}
        },
        "patternProperties": {"^p": {"type": "boolean"}},
        "additionalProperties": {"type": "array", "items": {"type": "number"}},
        "dependentRequired": {"x": ["n"]},
        "propertyNames": {"maxLength": 3}
    });
    let branches = json!({
        "type": "object",
        "properties": {"k": {"type": "string"}, "r": {"$ref": "#"}},
        "oneOf": [
            {"properties": {"a": {"type": "integer"}}, "required": ["a"]},
            {"properties": {"b": {"anyOf": [{"type": "boolean"}, {"const": 2}]}}, "required": ["b"]}
        ],
        "if": {"properties": {"k": {"const": "c"}}, "required": ["k"]},
        "then": {"properties": {"c": {"type": "integer", "not": {"const": 0}}}, "required": ["c"]},
        "unevaluatedProperties": false
    });
    let open = json!({"type": "object"});
    [
        ("keywords", keywords),
        ("branches", branches),
        ("open", open),
    ]
}

fn registry() -> Registry {
    let derived = Registry::new().with(tools![lines, step, anything]);
    (given_schemas().into_iter()).fold(derived, |registry, (name, schema)| {
        let echo = |arguments| async { Ok::<Value, ToolError>(arguments) };
        registry.with(DynamicTool::new(name, "Return the arguments.", schema, echo).read_only())
    })
}

static STRICT: LazyLock<Dispatcher> =
    LazyLock::new(|| Dispatcher::builder(registry()).build().unwrap());

static LENIENT: LazyLock<Dispatcher> = LazyLock::new(|| {
    let builder = Dispatcher::builder(registry()).repair(lenient::repair);
    builder.build().unwrap()
});

/// Every tool, in the order that a seed's first digit counts in.
pub static TOOLS: LazyLock<[Echo; 6]> = LazyLock::new(|| {
    [
        Echo::new("lines", Some(through::<Vec<Line>>)),
        Echo::new("step", Some(through::<Step>)),
        Echo::new("anything", Some(through::<Value>)),
        Echo::new("keywords", None),
        Echo::new("branches", None),
        Echo::new("open", None),
    ]
});

type Decode = fn(&Value) -> Option<Value>;

fn through<T: DeserializeOwned + Serialize>(arguments: &Value) -> Option<Value> {
    serde_json::to_value(T::deserialize(arguments.get("value")?).ok()?).ok()
}

/// One tool, with what other libraries make of its arguments.
pub struct Echo {
    name: &'static str,
    /// jsonschema on the published schema.
    pub validator: Validator,
    /// For a derived tool, its result if serde_json alone decoded the arguments.
    pub decode: Option<Decode>,
}

impl Echo {
    fn new(name: &'static str, decode: Option<Decode>) -> Self {
        let definition = STRICT.definition(&Session::new(()), name).unwrap();
        Self {
            name,
            validator: jsonschema::validator_for(definition.input_schema()).unwrap(),
            decode,
        }
    }

    /// Calls it with default settings.
    pub fn strict(&self, arguments: impl Into<Arguments>) -> Envelope {
        block_on(STRICT.dispatch(&Session::new(()), ToolCall::new(self.name, arguments)))
    }

    /// Calls it in lenient mode.
    pub fn lenient(&self, arguments: &str) -> Envelope {
        block_on(LENIENT.dispatch(&Session::new(()), ToolCall::new(self.name, arguments)))
    }
}

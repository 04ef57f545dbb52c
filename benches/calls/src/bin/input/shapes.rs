//! Arguments that can be made any size, each of which leans on one part of the dispatcher.

use std::collections::HashMap;

use bench_calls::place_order;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tooldef::ErrorKind::{self, InvalidArguments, MalformedArguments};
use tooldef::{Dispatcher, DispatcherBuilder, DynamicTool, Registry, ToolError, tool, tools};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Filter {
    Is(u8),
    Not(Box<Filter>),
    Any(Vec<Filter>),
}

impl Filter {
    fn takes(&self, number: u8) -> bool {
        match self {
            Self::Is(own) => *own == number,
            Self::Not(filter) => !filter.takes(number),
            Self::Any(filters) => filters.iter().any(|filter| filter.takes(number)),
        }
    }
}

/// Apply a filter to zero.
#[tool(read_only)]
async fn filter(filter: Filter) -> bool {
    filter.takes(0)
}

/// Count the items in stock.
#[tool(read_only)]
async fn count(stock: HashMap<String, u32>) -> usize {
    stock.len()
}

/// Measure a text.
#[tool(read_only)]
async fn measure(text: &str) -> usize {
    text.len()
}

/// Add up numbers.
#[tool(read_only)]
async fn total(numbers: Vec<u8>) -> u64 {
    numbers.into_iter().map(u64::from).sum()
}

/// A tool that does nothing with arguments that meet `schema`.
pub fn checking(name: &str, schema: Value) -> DynamicTool {
    let body = |_| async { Ok::<_, ToolError>(()) };
    DynamicTool::new(name, "Do nothing.", schema, body).read_only()
}

pub fn builder() -> DispatcherBuilder {
    let unique = json!({"type": "object", "properties": {"items": {"uniqueItems": true}}});
    // Both branches descend, so trying each in turn would double the work at every level.
    let branch = |kind| json!({"properties": {"in": {"$ref": "#/$defs/n"}, "v": {"type": kind}}});
    let overlap = json!({
        "type": "object",
        "properties": {"items": {"items": {"$ref": "#/$defs/n"}}},
        "$defs": {"n": {"anyOf": [branch("string"), branch("integer")]}}
    });
    let registry = Registry::new().with(tools![place_order, filter, count, measure, total]);
    let registry = registry.with(checking("unique", unique));
    Dispatcher::builder(registry.with(checking("overlap", overlap)))
}

/// An opening, as many items as fit, and a closing.
pub struct Shape {
    pub name: &'static str,
    pub tool: &'static str,
    pub refusal: Option<ErrorKind>,
    pub is_lenient: bool,
    open: &'static str,
    /// A `#` stands for the item's number.
    item: String,
    close: &'static str,
}

impl Shape {
    fn new(name: &'static str, (tool, open, close): Frame, item: &str) -> Self {
        Self {
            name,
            tool,
            refusal: None,
            is_lenient: false,
            open,
            item: item.into(),
            close,
        }
    }

    fn refused(self, kind: ErrorKind) -> Self {
        let refusal = Some(kind);
        Self { refusal, ..self }
    }

    fn ending(self, close: &'static str) -> Self {
        Self { close, ..self }
    }

    fn lenient(self) -> Self {
        let is_lenient = true;
        Self { is_lenient, ..self }
    }

    pub fn arguments(&self, bytes: usize) -> String {
        let item = |number: usize| self.item.replace('#', &format!("{number:07}"));
        let items: Vec<_> = (0..bytes / (item(0).len() + 1)).map(item).collect();
        format!("{}{}{}", self.open, items.join(","), self.close)
    }
}

type Frame = (&'static str, &'static str, &'static str);

const ORDER: Frame = ("place_order", r#"{"customer":"Ada","lines":["#, "]}");
const FILTER: Frame = ("filter", r#"{"filter":{"any":["#, "]}}");
const STOCK: Frame = ("count", r#"{"stock":{"#, "}}");
const ROOT: Frame = ("measure", r#"{"text":"","#, "}");
const TEXT: Frame = ("measure", r#"{"text":""#, r#""}"#);
const NUMBERS: Frame = ("total", r#"{"numbers":["#, "]}");
const UNIQUE: Frame = ("unique", r#"{"items":["#, "]}");
const OVERLAP: Frame = ("overlap", r#"{"items":["#, "]}");

pub fn all() -> Vec<Shape> {
    let line = |qty| format!(r#"{{"sku":"SKU-#","qty":{qty},"price":19.99,"status":"open"}}"#);
    let nested = |open: &str, leaf| format!("{}{leaf}{}", open.repeat(50), "}".repeat(50));
    let negated = |leaf| nested(r#"{"not":"#, leaf);
    let boxed = |leaf| nested(r#"{"v":1,"in":"#, leaf);
    let (good, bad) = (r#"{"is":1}"#, r#"{"is":"1"}"#);
    let invalid = |name, frame, item: &str| Shape::new(name, frame, item).refused(InvalidArguments);
    let malformed =
        |name, frame, item: &str| Shape::new(name, frame, item).refused(MalformedArguments);
    vec![
        Shape::new("order", ORDER, &line("2")),
        Shape::new("order, 2.0 for 2", ORDER, &line("2.0")),
        Shape::new("order, quoted, lenient", ORDER, &line(r#""2""#)).lenient(),
        invalid("order, every line bad", ORDER, &line("0")),
        invalid("order, last line bad", ORDER, &line("2")).ending(",{}]}"),
        malformed("order, cut off", ORDER, &line("2")).ending(""),
        Shape::new("enums 50 deep", FILTER, &negated(good)),
        invalid("enums, every leaf bad", FILTER, &negated(bad)),
        invalid("enums, last one bad", FILTER, &negated(good)).ending(",{}]}}"),
        Shape::new("overlapping unions", OVERLAP, &boxed(r#"{"v":1}"#)),
        invalid("unions, every leaf bad", OVERLAP, &boxed(r#"{"v":[]}"#)),
        Shape::new("one object", STOCK, r##""#":1"##),
        malformed("object, last key repeated", STOCK, r##""#":1"##).ending(r#","0000000":1}}"#),
        invalid("object, undeclared keys", ROOT, r##""#":null"##),
        Shape::new("one string with escapes", TEXT, r"caf\u00e9\n"),
        Shape::new("one-digit numbers", NUMBERS, "1"),
        Shape::new("unique objects", UNIQUE, r##"{"id":"#"}"##),
    ]
}

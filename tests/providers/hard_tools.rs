//! Tools with the schemas that providers find hard.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tooldef::{Context, Dispatcher, Media, ToolError, tool, tools};

pub const STRICT_EVERYWHERE: [&str; 5] = ["attach", "draw", "get_weather", "ping", "ship"];

pub fn dispatcher() -> Dispatcher {
    let tools = tools![
        attach,
        count,
        draw,
        evaluate,
        get_weather,
        label,
        ping,
        plot,
        ship,
        store
    ];
    Dispatcher::builder(tools).build().unwrap()
}

/// Get a forecast.
#[tool(read_only, inline)]
fn get_weather(
    /// The city.
    city: String,
    #[arg(range(min = 1, max = 14))] days: Option<u8>,
) -> Value {
    json!({"city": city, "days": days})
}

/// Check the line.
#[tool(read_only, inline)]
fn ping() -> &'static str {
    "pong"
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Speed {
    Slow,
    Fast,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Address {
    #[schemars(regex(pattern = "^[0-9]{5}$"))]
    zip: String,
    floor: Option<u8>,
    #[serde(default)]
    is_home: bool,
}

/// Ship a parcel.
#[tool(inline)]
fn ship(
    to: Address,
    from: Option<Address>,
    speed: Option<Speed>,
    tags: Option<BTreeSet<String>>,
    #[arg(default = 1)] parcels: u8,
) -> Value {
    json!({"to": to, "from": from, "speed": speed, "tags": tags, "parcels": parcels})
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Shape {
    Dot,
    Circle {
        radius: f64,
        #[serde(default)]
        is_filled: bool,
    },
}

/// Draw shapes.
#[tool(inline)]
fn draw(#[arg(length(min = 2, max = 9))] shapes: Vec<Shape>, frame: Option<Shape>) -> Value {
    json!({"shapes": shapes, "frame": frame})
}

/// Count things by name.
#[tool(inline)]
fn label(counts: BTreeMap<String, u8>) -> usize {
    counts.len()
}

/// Plot a named point.
#[tool(inline)]
fn plot(point: (String, f64)) -> String {
    point.0
}

/// Store any value.
#[tool(inline)]
fn store(value: Value) -> Value {
    value
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Node {
    name: String,
    #[serde(default)]
    children: Vec<Node>,
}

/// Echo a tree.
#[tool(inline)]
fn count(
    /// The root.
    tree: Node,
    other: Option<Node>,
) -> Value {
    json!([tree, other])
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Expression {
    Number(f64),
    Negate(Box<Expression>),
}

/// Echo an expression.
#[tool(inline)]
fn evaluate(expression: Expression) -> Expression {
    expression
}

/// Attach a picture, a PDF and a recording.
#[tool(inline)]
fn attach(#[context] cx: &Context, fail: bool) -> Result<&'static str, ToolError> {
    cx.attach(Media::image("image/png", *b"PNG"));
    cx.attach(Media::file("a.pdf", "application/pdf", *b"PDF"));
    cx.attach(Media::audio("audio/wav", *b"WAV"));
    if fail {
        Err("No camera.".into())
    } else {
        Ok("attached")
    }
}

//! What the tools do and what they are sent, which is the same for every contender.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

/// The arguments of `add`, for contenders that want a struct.
#[derive(Deserialize, JsonSchema)]
pub struct Pair {
    /// The first term.
    pub a: i64,
    /// The second term.
    pub b: i64,
}

/// The arguments of `place_order`, for contenders that want a struct.
#[derive(Deserialize, JsonSchema)]
pub struct Order {
    /// Who is buying.
    pub customer: String,
    /// What they are buying.
    pub lines: Vec<Line>,
}

/// One line of an order.
#[derive(Deserialize, JsonSchema)]
pub struct Line {
    sku: String,
    #[schemars(range(min = 1, max = 1000))]
    qty: u32,
    price: f64,
    status: Status,
}

#[derive(Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Status {
    Open,
    Shipped,
    Cancelled,
}

/// The result of `place_order`.
#[derive(Serialize, JsonSchema)]
pub struct Receipt {
    customer: String,
    cents: u64,
}

/// The body of `place_order`.
pub fn place_order(customer: String, lines: &[Line]) -> Receipt {
    let cents = lines
        .iter()
        .filter(|line| line.status != Status::Cancelled && !line.sku.is_empty())
        .map(|line| u64::from(line.qty) * (line.price * 100.0 + 0.5) as u64)
        .sum();
    Receipt { customer, cents }
}

/// Gains a permit for each call that has reached the body of `hold`.
pub static HELD: Semaphore = Semaphore::const_new(0);

/// Each permit lets one call of `hold` end.
pub static RELEASED: Semaphore = Semaphore::const_new(0);

/// The body of `hold`: an `add` that stays in flight until it is released.
pub async fn hold(a: i64, b: i64) -> i64 {
    HELD.add_permits(1);
    RELEASED.acquire().await.expect("never closed").forget();
    a + b
}

/// A call, with the result that it must give.
pub struct Case {
    /// Its name in reports and on the command line.
    pub name: String,
    /// The tool to call.
    pub tool: &'static str,
    /// The arguments as text.
    pub arguments: String,
    /// The right result.
    pub result: Value,
}

impl Case {
    /// The three calls that the speed targets are set on.
    pub fn standard() -> [Self; 3] {
        [Self::pair("add"), Self::order(4), Self::order(1000)]
    }

    /// Two integers for `add` or `hold`.
    pub fn pair(tool: &'static str) -> Self {
        Self {
            name: tool.into(),
            tool,
            arguments: r#"{"a":17,"b":25}"#.into(),
            result: json!(42),
        }
    }

    /// An order of this many lines.
    pub fn order(count: usize) -> Self {
        let customer = "Northern Hardware Wholesale Ltd";
        let line = |n| format!(r#"{{"sku":"SKU-{n:05}","qty":2,"price":19.99,"status":"open"}}"#);
        let lines = (1..=count).map(line).collect::<Vec<_>>().join(",");
        Self {
            name: format!("order-{count}"),
            tool: "place_order",
            arguments: format!(r#"{{"customer":"{customer}","lines":[{lines}]}}"#),
            result: json!({"customer": customer, "cents": count * 3998}),
        }
    }
}

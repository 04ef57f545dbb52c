use bench_peers::Contender;
use bench_peers::work::{self, Line, Receipt};
use serde_json::Value;
use tooldef::{Dispatcher, Session, ToolCall, Tools, tool, tools};

/// Add two integers.
#[tool(read_only)]
pub async fn add(a: i64, b: i64) -> i64 {
    a + b
}

/// Add two integers, later.
#[tool(read_only)]
async fn hold(a: i64, b: i64) -> i64 {
    work::hold(a, b).await
}

/// Price an order.
#[tool(read_only)]
pub async fn place_order(customer: String, lines: Vec<Line>) -> Receipt {
    work::place_order(customer, &lines)
}

/// A dispatcher with default settings, and one session.
pub struct Tooldef {
    dispatcher: Dispatcher,
    session: Session<()>,
}

impl Tooldef {
    /// Serves these tools in place of the usual three.
    pub fn serving(tools: impl Tools<()>) -> Self {
        Self {
            dispatcher: Dispatcher::builder(tools).build().expect("valid tools"),
            session: Session::new(()),
        }
    }
}

impl Contender for Tooldef {
    const NAME: &str = "tooldef";

    fn new() -> Self {
        Self::serving(tools![add, hold, place_order])
    }

    async fn call(&self, tool: &'static str, arguments: &str) -> String {
        let call = ToolCall::new(tool, arguments);
        let envelope = self.dispatcher.dispatch(&self.session, call).await;
        serde_json::to_string(&envelope).expect("envelopes serialise")
    }

    fn result(mut answer: Value) -> Value {
        answer["value"].take()
    }
}

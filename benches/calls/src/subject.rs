use bench_peers::Contender;
use bench_peers::work::{self, Line, Receipt};
use serde_json::Value;
use tooldef::{Dispatcher, DispatcherBuilder, Session, ToolCall, tool, tools};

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

/// A dispatcher and one session.
#[derive(Clone)]
pub struct Tooldef {
    dispatcher: Dispatcher,
    session: Session<()>,
}

impl Tooldef {
    /// Serves another dispatcher's tools in place of the usual three.
    pub fn serving(builder: DispatcherBuilder) -> Self {
        Self {
            dispatcher: builder.build().expect("valid tools"),
            session: Session::new(()),
        }
    }
}

impl Contender for Tooldef {
    const NAME: &str = "tooldef";

    fn new() -> Self {
        Self::serving(Dispatcher::builder(tools![add, hold, place_order]))
    }

    async fn call(&self, tool: &'static str, arguments: &str) -> String {
        let call = ToolCall::new(tool, arguments);
        let envelope = self.dispatcher.dispatch(&self.session, call).await;
        envelope.to_model_json()
    }

    fn result(mut answer: Value) -> Value {
        answer["value"].take()
    }
}

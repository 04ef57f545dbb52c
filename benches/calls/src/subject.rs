use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use bench_peers::Contender;
use bench_peers::work::{self, Line, Receipt};
use serde_json::Value;
use tooldef::{
    Decision, Dispatcher, DispatcherBuilder, Envelope, Request, Session, ToolCall, tool, tools,
};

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

    fn dispatch(&self, call: ToolCall) -> impl Future<Output = Envelope> + Send {
        self.dispatcher.dispatch(&self.session, call)
    }
}

impl Contender for Tooldef {
    const NAME: &str = "tooldef";

    fn new() -> Self {
        Self::serving(Dispatcher::builder(tools![add, hold, place_order]))
    }

    async fn call(&self, tool: &'static str, arguments: &str) -> String {
        let envelope = self.dispatch(ToolCall::new(tool, arguments)).await;
        envelope.to_model_json()
    }

    fn result(mut answer: Value) -> Value {
        answer["value"].take()
    }
}

/// tooldef as an application runs it: each call has an id, an observer sees it, and an authoriser
/// reads one of its arguments.
pub struct Guarded(Tooldef);

impl Contender for Guarded {
    const NAME: &str = "guarded";

    fn new() -> Self {
        let authorise = async |call: Request| {
            let is_allowed = match call.tool().name() {
                "place_order" => !call.argument::<&str>("customer")?.is_empty(),
                _ => call.argument::<i64>("a")? > 0,
            };
            Ok(if is_allowed {
                Decision::Allow
            } else {
                Decision::deny("no")
            })
        };
        let builder = Dispatcher::builder(tools![add, hold, place_order])
            .authorise(authorise)
            .observe(|call| {
                black_box(call.envelope().kind());
            });
        Self(Tooldef::serving(builder))
    }

    async fn call(&self, tool: &'static str, arguments: &str) -> String {
        let call = ToolCall::new(tool, arguments).with_id("call_4fQ9xT2mLw8ZbR7cV1nK0aYd");
        self.0.dispatch(call).await.to_model_json()
    }

    fn result(answer: Value) -> Value {
        Tooldef::result(answer)
    }
}

/// A write under a new key for each call, with the memory store.
pub struct Keyed {
    inner: Tooldef,
    calls: AtomicU64,
}

/// Add two integers, once for each call.
#[tool(name = "add", idempotency_key)]
async fn add_once(a: i64, b: i64) -> i64 {
    a + b
}

/// Price an order, once for each call.
#[tool(name = "place_order", idempotency_key)]
async fn place_order_once(customer: String, lines: Vec<Line>) -> Receipt {
    work::place_order(customer, &lines)
}

impl Contender for Keyed {
    const NAME: &str = "keyed";

    fn new() -> Self {
        // A short retention keeps the store from filling.
        let builder = Dispatcher::builder(tools![add_once, place_order_once]);
        Self {
            inner: Tooldef::serving(builder.retention(Duration::from_millis(100))),
            calls: AtomicU64::new(0),
        }
    }

    async fn call(&self, tool: &'static str, arguments: &str) -> String {
        let id = self.calls.fetch_add(1, Ordering::Relaxed).to_string();
        let call = ToolCall::new(tool, arguments).with_id(id);
        self.inner.dispatch(call).await.to_model_json()
    }

    fn result(answer: Value) -> Value {
        Tooldef::result(answer)
    }
}

use std::hint::black_box;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use bench_peers::Contender;
use bench_peers::work::{self, Line, Receipt};
use serde_json::Value;
use tooldef::store::MemoryStore;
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
            session: Session::new(()).with_id("chat").with_scope("tenant"),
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

/// The same tools as writes without a key, which run to their end if their caller leaves.
pub struct Write(Tooldef);

/// Add two integers.
#[tool(name = "add")]
async fn add_as_write(a: i64, b: i64) -> i64 {
    a + b
}

/// Add two integers, later.
#[tool(name = "hold")]
async fn hold_as_write(a: i64, b: i64) -> i64 {
    work::hold(a, b).await
}

/// Price an order.
#[tool(name = "place_order")]
async fn place_order_as_write(customer: String, lines: Vec<Line>) -> Receipt {
    work::place_order(customer, &lines)
}

fn writes() -> DispatcherBuilder {
    Dispatcher::builder(tools![add_as_write, hold_as_write, place_order_as_write])
}

impl Contender for Write {
    const NAME: &str = "write";

    fn new() -> Self {
        Self(Tooldef::serving(writes()))
    }

    fn call(&self, tool: &'static str, arguments: &str) -> impl Future<Output = String> + Send {
        self.0.call(tool, arguments)
    }

    fn result(answer: Value) -> Value {
        Tooldef::result(answer)
    }
}

/// A write under a new key for each call, with the memory store. The key is the host's, since the
/// arguments never change and any other key would make each call a replay.
pub struct Keyed {
    inner: Tooldef,
    calls: AtomicU64,
}

impl Contender for Keyed {
    const NAME: &str = "keyed";

    fn new() -> Self {
        // A short retention keeps the store from filling.
        let retention = Duration::from_millis(100);
        let builder = writes().store(Arc::new(MemoryStore::new()));
        let builder = builder.retention(retention).approval_lifetime(retention);
        Self {
            inner: Tooldef::serving(builder),
            calls: AtomicU64::new(0),
        }
    }

    async fn call(&self, tool: &'static str, arguments: &str) -> String {
        let key = self.calls.fetch_add(1, Ordering::Relaxed).to_string();
        let call = ToolCall::new(tool, arguments).with_idempotency_key(key);
        let envelope = self.inner.dispatch(call).await;
        // A refusal or a replay is quicker than a run, and would flatter the figure.
        assert!(envelope.is_ok() && !envelope.is_replay(), "{envelope}");
        envelope.to_model_json()
    }

    fn result(answer: Value) -> Value {
        Tooldef::result(answer)
    }
}

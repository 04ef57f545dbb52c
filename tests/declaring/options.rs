//! Each option reaches the dispatcher. What the dispatcher does with it is tested elsewhere.

use std::thread;
use std::time::Duration;

use serde_json::json;
use tokio::time::{Instant, sleep};
use tooldef::{Context, ErrorKind, IdempotencyKey, Session, ToolCall, ToolError, tool, tools};

use crate::Host;

#[test]
fn effects_are_published() {
    /// Read.
    #[tool(read_only)]
    fn read() {}

    /// Write.
    #[tool(retries = 0)]
    fn write() {}

    /// Wipe.
    #[tool(idempotent, destructive, approval)]
    fn wipe() {}

    let host = Host::new(tools![read, write, wipe]);
    let flags = |name| {
        let tool = host.definition(name);
        [
            tool.is_read_only(),
            tool.is_idempotent(),
            tool.is_destructive(),
            tool.needs_approval(),
        ]
    };
    assert_eq!(flags("read"), [true, true, false, false]);
    assert_eq!(flags("write"), [false; 4]);
    assert_eq!(flags("wipe"), [false, true, true, true]);
}

#[tokio::test(start_paused = true)]
async fn timeouts_and_retries_follow_the_options() {
    /// Hang.
    #[tool(
        read_only,
        timeout = "1.5m",
        retry_on_timeout,
        retries = 3,
        backoff = "none"
    )]
    async fn hang() {
        std::future::pending().await
    }

    let start = Instant::now();
    let envelope = Host::new(tools![hang]).call("hang", json!({})).await;
    assert_eq!(
        (envelope.kind(), envelope.attempts()),
        (Some(ErrorKind::Timeout), 4)
    );
    assert_eq!(start.elapsed().as_secs(), 4 * 90);
}

#[tokio::test(start_paused = true)]
async fn concurrency_makes_calls_queue() {
    /// Work.
    #[tool(concurrency = 1)]
    async fn work() {
        sleep(Duration::from_secs(1)).await;
    }

    let (host, start) = (Host::new(tools![work]), Instant::now());
    tokio::join!(host.value("work", json!({})), host.value("work", json!({})));
    assert_eq!(start.elapsed().as_secs(), 2);
}

#[tokio::test]
async fn only_an_inline_function_runs_on_the_calling_thread() {
    /// Name the thread.
    #[tool(inline)]
    fn here() -> String {
        format!("{:?}", thread::current().id())
    }

    /// Name the thread.
    #[tool]
    fn there() -> String {
        here()
    }

    let host = Host::new(tools![here, there]);
    assert_eq!(host.value("here", json!({})).await, here());
    assert_ne!(host.value("there", json!({})).await, here());
}

#[tokio::test]
async fn a_key_names_parameters_even_if_they_are_renamed() {
    /// Refund.
    #[tool(idempotency_key = "refund:{order}")]
    async fn refund(#[arg(rename = "order_id")] order: u8) -> u8 {
        order
    }

    let host = Host::new(tools![refund]);
    for (order, is_replay) in [(1, false), (2, false), (1, true)] {
        let envelope = host.call("refund", json!({"order_id": order})).await;
        assert_eq!(
            (envelope.value(), envelope.is_replay()),
            (Some(&json!(order)), is_replay)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_key_parameter_makes_a_tool_keyed_and_safe_to_retry() {
    /// Pay.
    #[tool]
    async fn pay(
        #[idempotency_key] _: &IdempotencyKey,
        #[context] context: &Context,
    ) -> Result<u32, ToolError> {
        match context.attempt() {
            1 => Err(ToolError::transient("busy")),
            attempt => Ok(attempt),
        }
    }

    let Host {
        dispatcher,
        session,
    } = Host::new(tools![pay]);
    for is_replay in [false, true] {
        let envelope = dispatcher
            .dispatch(&session, ToolCall::new("pay", "{}").with_id("c1"))
            .await;
        assert_eq!(
            (envelope.value(), envelope.is_replay()),
            (Some(&json!(2)), is_replay)
        );
    }
}

#[tokio::test]
async fn tags_and_deferred_are_published() {
    const TEAM: &str = "finance";

    /// Refund.
    #[tool(tags("billing", TEAM))]
    fn refund() {}

    /// Archive.
    #[tool(deferred)]
    fn archive() -> &'static str {
        "archived"
    }

    let host = Host::new(tools![refund, archive]);
    assert_eq!(host.definition("refund").tags(), ["billing", "finance"]);
    assert!(!host.names().contains(&"archive".to_owned()));
    assert_eq!(host.value("archive", json!({})).await, "archived");
}

#[tokio::test]
async fn a_key_per_actor_is_not_shared_between_actors() {
    /// Claim a month's credit.
    #[tool(idempotency_key = "claim:{month}", key_per_actor)]
    fn claim(month: String) -> String {
        month
    }

    let host = Host::new(tools![claim]);
    for (actor, is_replay) in [("first", false), ("second", false), ("first", true)] {
        let session = Session::new(()).with_scope("tenant").with_actor(actor);
        let call = ToolCall::new("claim", json!({"month": "May"}));
        let envelope = host.dispatcher.dispatch(&session, call).await;
        assert!(envelope.is_ok(), "{envelope}");
        assert_eq!(envelope.is_replay(), is_replay, "{actor}");
    }
    assert!(!host.call("claim", json!({"month": "May"})).await.is_ok());
}

use futures_util::future::join_all;
use serde_json::json;
use tokio::time::Instant;
use tooldef::{Context, Dispatcher, Effect, ErrorKind, ToolCall, tool, tools};

use crate::support::*;

/// Never answer.
#[tool]
async fn hang(#[state] log: &Log) {
    let _running = log.enter();
    std::future::pending().await
}

/// Never answer, harmlessly.
#[tool(read_only, timeout = "2s")]
async fn stare() {
    std::future::pending().await
}

/// Tell the milliseconds that are left.
#[tool(timeout = "3s")]
async fn time_left(#[context] cx: &Context) -> u128 {
    (cx.deadline().unwrap() - Instant::now().into_std()).as_millis()
}

/// Tell whether there is a deadline.
#[tool(inline)]
fn has_deadline(#[context] cx: &Context) -> bool {
    cx.deadline().is_some()
}

/// Work for a second, two at a time.
#[tool(concurrency = 2, timeout = "3s")]
async fn work(#[state] log: &Log) {
    let _running = log.enter();
    log.note("started");
    pause(1000).await;
}

#[tokio::test(start_paused = true)]
async fn a_hung_write_is_answered_after_thirty_seconds_and_runs_on() {
    let rig = Rig::new(tools![hang]);
    let envelope = rig.plain("hang").await;
    assert_fails(&envelope, ErrorKind::Timeout, Effect::Possible);
    assert_says(&envelope, "30s");
    assert_eq!((envelope.duration(), envelope.attempts()), (ms(30_000), 1));
    assert_eq!(rig.log.running(), 1);
}

#[tokio::test(start_paused = true)]
async fn the_attribute_overrides_the_dispatcher_and_the_host_overrides_both() {
    let builder = || Dispatcher::builder(tools![hang, stare]).timeout(ms(5000));
    let rig = Rig::of(builder());
    assert_eq!(rig.plain("hang").await.duration(), ms(5000));
    let envelope = rig.plain("stare").await;
    assert_fails(&envelope, ErrorKind::Timeout, Effect::None);
    assert_eq!((envelope.duration(), envelope.attempts()), (ms(2000), 1));

    let rig = Rig::of(builder().tool_timeout("stare", ms(7000)));
    assert_eq!(rig.plain("stare").await.duration(), ms(7000));
    let call = ToolCall::new("stare", "").with_timeout(ms(9000));
    assert_eq!(rig.send(call).await.duration(), ms(9000));
}

#[tokio::test(start_paused = true)]
async fn the_deadline_cuts_an_attempt_short() {
    let tools = tools![hang, time_left, has_deadline];
    let rig = Rig::of(Dispatcher::builder(tools).deadline(ms(1000)));
    let envelope = rig.plain("hang").await;
    assert_says(&envelope, "within 1s");
    assert_eq!(envelope.duration(), ms(1000));
    assert_value(&rig.plain("time_left").await, 1000);
    assert_value(&rig.plain("has_deadline").await, false);
    assert_value(&Rig::new(tools![time_left]).plain("time_left").await, 3000);
}

#[tokio::test(start_paused = true)]
async fn concurrency_holds_across_sessions_and_waiting_counts() {
    let rig = Rig::new(tools![work]);
    let calls = (0..8).map(|n| {
        let rig = rig.with(|session| session.with_id(format!("session-{n}")));
        async move { rig.call("work", json!({})).await }
    });
    let envelopes = join_all(calls).await;
    assert_eq!((rig.log.most_running(), rig.log.count()), (2, 6));
    assert!(envelopes[..6].iter().all(|envelope| envelope.is_ok()));
    for envelope in &envelopes[6..] {
        assert_fails(envelope, ErrorKind::Timeout, Effect::None);
        assert_eq!((envelope.duration(), envelope.attempts()), (ms(3000), 0));
    }
}

#[tokio::test]
async fn a_body_that_is_always_ready_to_go_on_still_times_out() {
    /// Spin, yielding only when tokio's budget is used up.
    #[tool(timeout = "20ms")]
    async fn spin() {
        loop {
            tokio::task::consume_budget().await;
        }
    }

    let envelope = Rig::new(tools![spin]).plain("spin").await;
    assert_fails(&envelope, ErrorKind::Timeout, Effect::Possible);
}

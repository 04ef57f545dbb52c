use serde_json::json;
use tooldef::{
    CancellationToken, Context, Decision, Dispatcher, Effect, ErrorKind, ToolCall, ToolError, tool,
    tools,
};

use crate::support::*;

/// Work for a second, alone.
#[tool(concurrency = 1)]
async fn work(#[state] log: &Log) {
    let _running = log.enter();
    log.note("started");
    pause(1000).await;
}

/// Stop when told to.
#[tool(timeout = "1s")]
async fn attentive(#[state] log: &Log, #[context] cx: &Context) -> Result<(), ToolError> {
    cx.cancellation().cancelled().await;
    log.note("noticed");
    Err(ToolError::new("stopped").no_effect())
}

/// Always be busy.
#[tool(idempotent, backoff = "8s")]
async fn busy(#[state] log: &Log) -> Result<(), ToolError> {
    log.note("started");
    Err(ToolError::transient("busy"))
}

/// Leave work behind, which lasts until the context is cancelled.
#[tool]
async fn delegate(#[context] cx: &Context) {
    tokio::spawn(cx.cancellation().clone().cancelled_owned());
}

fn cancel_after(millis: u64) -> CancellationToken {
    let token = CancellationToken::new();
    let trigger = token.clone();
    tokio::spawn(async move {
        pause(millis).await;
        trigger.cancel();
    });
    token
}

fn cancelled_after(name: &str, millis: u64) -> ToolCall {
    ToolCall::new(name, "").with_cancellation(cancel_after(millis))
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_session_starts_nothing() {
    let token = CancellationToken::new();
    token.cancel();
    let rig = Rig::new(tools![work, busy]).with(|session| session.with_cancellation(token));
    let keyed = ToolCall::new("busy", "").with_idempotency_key("k");
    for call in [ToolCall::new("work", ""), ToolCall::new("busy", ""), keyed] {
        assert_fails(&rig.send(call).await, ErrorKind::Cancelled, Effect::None);
    }
    assert_eq!(rig.log.count(), 0);
}

#[tokio::test(start_paused = true)]
async fn cancelling_a_session_reaches_running_and_waiting_calls() {
    let rig = Rig::new(tools![work]).with(|session| session.with_cancellation(cancel_after(10)));
    let (running, waiting) = tokio::join!(rig.plain("work"), rig.plain("work"));
    assert_fails(&running, ErrorKind::Cancelled, Effect::Possible);
    assert_fails(&waiting, ErrorKind::Cancelled, Effect::None);
    assert_eq!(
        (waiting.duration(), rig.log.count(), rig.log.running()),
        (ms(10), 1, 1)
    );
}

#[tokio::test(start_paused = true)]
async fn cancelling_one_call_spares_the_others() {
    let rig = Rig::new(tools![work]);
    let (one, other) = tokio::join!(rig.send(cancelled_after("work", 10)), rig.plain("work"));
    assert_eq!(one.kind(), Some(ErrorKind::Cancelled));
    assert_eq!((other.is_ok(), other.duration()), (true, ms(2000)));
}

#[tokio::test(start_paused = true)]
async fn cancellation_ends_a_backoff() {
    let rig = Rig::new(tools![busy]);
    let envelope = rig.send(cancelled_after("busy", 100)).await;
    assert_fails(&envelope, ErrorKind::Cancelled, Effect::Possible);
    assert_eq!(
        (envelope.duration(), envelope.attempts(), rig.log.count()),
        (ms(100), 1, 1)
    );
}

#[tokio::test(start_paused = true)]
async fn cancellation_ends_the_wait_for_an_authoriser() {
    let hung = async |_| std::future::pending::<Result<Decision, _>>().await;
    let rig = Rig::of(Dispatcher::builder(tools![work]).authorise(hung));
    let envelope = rig.send(cancelled_after("work", 100)).await;
    assert_fails(&envelope, ErrorKind::Cancelled, Effect::None);
    assert_eq!(envelope.duration(), ms(100));
}

#[tokio::test(start_paused = true)]
async fn an_async_body_notices_a_cancellation_or_a_timeout() {
    let rig = Rig::new(tools![attentive]);
    let envelope = rig.send(cancelled_after("attentive", 10)).await;
    assert_fails(&envelope, ErrorKind::Cancelled, Effect::None);
    assert_fails(
        &rig.plain("attentive").await,
        ErrorKind::Timeout,
        Effect::Possible,
    );
    rig.dispatcher.drain().await;
    assert_eq!(rig.log.entries(), ["noticed"; 2]);
}

#[tokio::test(start_paused = true)]
async fn a_body_that_ends_well_is_not_cancelled() {
    assert!(Rig::new(tools![delegate]).plain("delegate").await.is_ok());
    pause(10).await;
    assert_eq!(live_tasks(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_dropped_future_leaks_no_task_and_no_permit() {
    let rig = Rig::new(tools![work]);
    let keyed = |key: &str| ToolCall::new("work", "").with_idempotency_key(key);
    let calls = async { tokio::join!(rig.plain("work"), rig.plain("work"), rig.send(keyed("k"))) };
    assert!(tokio::time::timeout(ms(10), calls).await.is_err());
    rig.dispatcher.drain().await;
    pause(60_000).await;
    assert_eq!(
        (live_tasks(), rig.log.running(), rig.log.count()),
        (0, 0, 1)
    );

    // The keyed call was still waiting for its turn, so its key is free too.
    let envelope = rig.send(keyed("k")).await;
    assert_value(&envelope, json!(null));
    assert_eq!(
        (envelope.duration(), envelope.is_replay()),
        (ms(1000), false)
    );
}

#[tokio::test(start_paused = true)]
async fn a_keyed_call_stops_waiting_for_its_turn_when_its_caller_leaves() {
    let rig = Rig::new(tools![work]);
    rig.spawn(ToolCall::new("work", ""));
    pause(1).await;
    let keyed = rig.send(ToolCall::new("work", "").with_idempotency_key("k"));
    assert!(tokio::time::timeout(ms(10), keyed).await.is_err());
    rig.dispatcher.drain().await;
    assert_eq!(rig.log.count(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_panic_is_not_passed_off_as_a_cancellation() {
    /// Panic when told to stop.
    #[tool]
    async fn touchy(#[context] cx: &Context) {
        cx.cancellation().cancelled().await;
        panic!("stopped");
    }

    let envelope = Rig::new(tools![touchy])
        .send(cancelled_after("touchy", 10))
        .await;
    assert_fails(&envelope, ErrorKind::Internal, Effect::Possible);
}

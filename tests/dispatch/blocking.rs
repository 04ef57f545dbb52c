//! Bodies on real threads. Each runs until the test lets it go, so that no test depends on speed.

use std::thread;

use tooldef::{CancellationToken, Context, Effect, ErrorKind, ToolCall, tool, tools};

use crate::support::*;

fn block_until(condition: impl Fn() -> bool) {
    for _ in 0..20_000 {
        if condition() {
            return;
        }
        thread::sleep(ms(1));
    }
}

fn released(log: &Log) -> bool {
    log.entries().iter().any(|entry| entry == "release")
}

/// Block until released.
#[tool(idempotent, retry_on_timeout, concurrency = 1, timeout = "400ms")]
fn stubborn(#[state] log: &Log) {
    let _running = log.enter();
    log.note("started");
    block_until(|| released(log));
}

/// Block until cancelled.
#[tool]
fn attentive(#[state] log: &Log, #[context] cx: &Context) -> Result<(), &'static str> {
    let _running = log.enter();
    block_until(|| cx.cancellation().is_cancelled());
    log.note(cx.is_cancelled());
    Err("stopped")
}

/// Block until cancelled, the first time.
#[tool(idempotent, retry_on_timeout, backoff = "none", timeout = "400ms")]
fn slow_at_first(#[state] log: &Log, #[context] cx: &Context) -> u32 {
    let _running = log.enter();
    block_until(|| cx.attempt() > 1 || cx.is_cancelled());
    cx.attempt()
}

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

#[tokio::test]
async fn a_synchronous_body_leaves_the_thread_unless_it_is_inline() {
    let rig = Rig::new(tools![here, there]);
    assert_value(&rig.plain("here").await, here());
    assert_ne!(rig.plain("there").await.value().unwrap(), &here());
}

#[tokio::test]
async fn attempts_never_overlap_and_a_body_keeps_its_permit() {
    let rig = Rig::new(tools![stubborn]);
    let envelope = rig.plain("stubborn").await;
    assert_fails(&envelope, ErrorKind::Timeout, Effect::Possible);
    assert_eq!(envelope.attempts(), 1);

    let waiting = ToolCall::new("stubborn", "").with_timeout(ms(20));
    assert_fails(&rig.send(waiting).await, ErrorKind::Timeout, Effect::None);
    rig.log.note("release");
    until(|| rig.log.running() == 0).await;
    assert!(rig.plain("stubborn").await.is_ok());
    assert_eq!(rig.log.most_running(), 1);
}

#[tokio::test]
async fn a_timeout_is_retried_once_its_body_has_ended() {
    let rig = Rig::new(tools![slow_at_first]);
    assert_value(&rig.plain("slow_at_first").await, 2);
    assert_eq!(rig.log.most_running(), 1);
}

#[tokio::test]
async fn cancelling_the_session_reaches_a_body_whose_call_has_a_token_too() {
    let token = CancellationToken::new();
    let rig = Rig::new(tools![attentive]).with(|session| session.with_cancellation(token.clone()));
    let call =
        rig.spawn(ToolCall::new("attentive", "").with_cancellation(CancellationToken::new()));
    until(|| rig.log.running() == 1).await;
    token.cancel();
    assert_fails(&call.await.unwrap(), ErrorKind::Cancelled, Effect::Possible);
    until(|| rig.log.entries() == ["true"]).await;
}

#[tokio::test]
async fn dropping_the_caller_cancels_the_body() {
    let rig = Rig::new(tools![attentive]);
    let call = rig.spawn(ToolCall::new("attentive", ""));
    until(|| rig.log.running() == 1).await;
    call.abort();
    until(|| rig.log.entries() == ["true"]).await;
}

/// Runs `give_up` while its call can only queue, then checks that the body never starts.
fn with_the_only_thread_busy(give_up: impl AsyncFnOnce(&Rig)) {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_time().max_blocking_threads(1).build();
    runtime.unwrap().block_on(async {
        let rig = Rig::new(tools![stubborn]);
        let log = rig.log.clone();
        tokio::task::spawn_blocking(move || block_until(|| released(&log)));
        give_up(&rig).await;
        rig.log.note("release");
        tokio::task::spawn_blocking(|| ()).await.unwrap();
        assert_eq!(rig.log.entries(), ["release"]);
    });
}

#[test]
fn a_body_that_timed_out_in_the_queue_never_starts() {
    with_the_only_thread_busy(async |rig| {
        let call = ToolCall::new("stubborn", "").with_timeout(ms(20));
        assert_fails(&rig.send(call).await, ErrorKind::Timeout, Effect::None);
    });
}

#[test]
fn a_queued_body_whose_caller_left_never_starts() {
    with_the_only_thread_busy(async |rig| {
        assert!(
            tokio::time::timeout(ms(20), rig.plain("stubborn"))
                .await
                .is_err()
        );
    });
}

#[tokio::test]
async fn a_body_that_was_told_to_stop_is_tried_again_unless_it_crashed() {
    /// Block until cancelled, the first time, and then fail.
    #[tool(idempotent, retry_on_timeout, backoff = "none", timeout = "400ms")]
    fn interrupted(#[context] cx: &Context, crashes: bool) -> Result<(), &'static str> {
        if cx.attempt() > 1 {
            return Ok(());
        }
        block_until(|| cx.is_cancelled());
        assert!(!crashes, "crashed");
        Err("stopped")
    }

    let rig = Rig::new(tools![interrupted]);
    let send = |arguments| rig.send(ToolCall::new("interrupted", arguments));
    let (stopped, crashed) =
        tokio::join!(send(r#"{"crashes":false}"#), send(r#"{"crashes":true}"#));
    assert!(stopped.is_ok(), "{stopped}");
    assert_fails(&crashed, ErrorKind::Internal, Effect::Possible);
}

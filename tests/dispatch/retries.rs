use std::collections::BTreeSet;

use futures_util::future::join_all;
use serde_json::json;
use tooldef::{Context, Dispatcher, Effect, ErrorKind, RetryPolicy, ToolError, tool, tools};

use crate::support::*;

/// Play one step of the script in each attempt, and succeed after the last.
async fn play(log: &Log, cx: &Context, script: &[String]) -> Result<u32, ToolError> {
    log.note(cx.attempt());
    let busy = ToolError::transient("busy");
    match script.get(cx.attempt() as usize - 1).map(String::as_str) {
        None => Ok(cx.attempt()),
        Some("busy") => Err(busy),
        Some("harmless") => Err(busy.no_effect()),
        Some("refused") => Err(ToolError::new("no").no_effect().retry_after(ms(1))),
        Some("hang") => std::future::pending().await,
        Some(millis) => Err(busy.retry_after(ms(millis.parse().unwrap()))),
    }
}

/// Follow the dispatcher's policy.
#[tool(idempotent)]
async fn safe(
    #[state] log: &Log,
    #[context] cx: &Context,
    script: &[String],
) -> Result<u32, ToolError> {
    play(log, cx, script).await
}

/// Follow a policy of its own.
#[tool(
    read_only,
    retries = 4,
    backoff = "20s",
    retry_on_timeout,
    timeout = "1s"
)]
async fn own(
    #[state] log: &Log,
    #[context] cx: &Context,
    script: &[String],
) -> Result<u32, ToolError> {
    play(log, cx, script).await
}

/// Never repeat.
#[tool]
async fn write(
    #[state] log: &Log,
    #[context] cx: &Context,
    script: &[String],
) -> Result<u32, ToolError> {
    play(log, cx, script).await
}

fn rig(policy: RetryPolicy) -> Rig {
    Rig::of(Dispatcher::builder(tools![safe, own, write]).retry(policy))
}

async fn run(rig: &Rig, tool: &str, script: &[&str]) -> tooldef::Envelope {
    rig.call(tool, json!({ "script": script })).await
}

#[tokio::test(start_paused = true)]
async fn a_transient_failure_is_retried_twice_by_default() {
    let rig = rig(RetryPolicy::default());
    let envelope = run(&rig, "safe", &["busy"; 2]).await;
    assert_value(&envelope, 3);
    assert!((ms(150)..=ms(302)).contains(&envelope.duration()));
    let envelope = run(&rig, "safe", &["busy"; 3]).await;
    assert_fails(&envelope, ErrorKind::Unavailable, Effect::Possible);
    assert_eq!(envelope.attempts(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_persistent_failure_or_a_timeout_is_reported_at_once() {
    let rig = rig(RetryPolicy::default());
    assert_eq!(run(&rig, "safe", &["refused"]).await.attempts(), 1);
    assert_eq!(run(&rig, "safe", &["hang"]).await.attempts(), 1);
}

#[tokio::test(start_paused = true)]
async fn no_setting_makes_an_unsafe_tool_retry() {
    let rig = rig(RetryPolicy::immediate(9).retry_on_timeout());
    for step in ["busy", "harmless", "hang", "5"] {
        assert_eq!(run(&rig, "write", &[step]).await.attempts(), 1);
    }
    assert_eq!(rig.log.count(), 4);
    assert_value(&run(&rig, "safe", &["busy"]).await, 2);
}

#[tokio::test(start_paused = true)]
async fn a_policy_gives_up_retries_at_once_or_waits() {
    assert_eq!(
        run(&rig(RetryPolicy::never()), "safe", &["busy"])
            .await
            .attempts(),
        1
    );

    let envelope = run(&rig(RetryPolicy::immediate(5)), "safe", &["busy"; 5]).await;
    assert_eq!((envelope.attempts(), envelope.duration()), (6, ms(0)));

    // The delays are 1, 2, 4, 4 and 4 s, and each wait is at least half of its delay.
    let mut durations = BTreeSet::new();
    for _ in 0..30 {
        let rig = rig(RetryPolicy::backoff(5, ms(1000), ms(4000)));
        durations.insert(run(&rig, "safe", &["busy"; 5]).await.duration());
    }
    assert!(
        durations
            .iter()
            .all(|total| (ms(7500)..=ms(15_005)).contains(total))
    );
    assert!(durations.len() > 20, "no jitter: {durations:?}");
}

#[tokio::test(start_paused = true)]
async fn backoff_does_not_overflow() {
    let rig = rig(RetryPolicy::backoff(200, ms(1), ms(50)).budget(0.0, 200));
    assert_value(&run(&rig, "safe", &["busy"; 200]).await, 201);
}

#[tokio::test(start_paused = true)]
async fn the_attribute_overrides_the_policy() {
    let envelope = run(&rig(RetryPolicy::never()), "own", &["hang"; 9]).await;
    assert_fails(&envelope, ErrorKind::Timeout, Effect::None);
    assert_eq!(envelope.attempts(), 5);
    assert!((ms(45_000)..=ms(85_005)).contains(&envelope.duration()));
}

#[tokio::test(start_paused = true)]
async fn retry_after_is_waited_for_or_passed_on() {
    let rig = rig(RetryPolicy::default());
    assert_eq!(run(&rig, "safe", &["60000"]).await.duration(), ms(60_000));
    for long in [60_001, u64::MAX] {
        let envelope = run(&rig, "safe", &[&long.to_string()]).await;
        assert_eq!((envelope.attempts(), envelope.duration()), (1, ms(0)));
        assert_eq!(envelope.retry_after(), Some(ms(long)));
    }
}

#[tokio::test(start_paused = true)]
async fn no_retry_is_planned_past_the_deadline() {
    let rig = Rig::of(Dispatcher::builder(tools![safe]).deadline(ms(100_000)));
    let envelope = run(&rig, "safe", &["70000", "30000"]).await;
    assert_fails(&envelope, ErrorKind::Unavailable, Effect::Possible);
    assert_eq!((envelope.attempts(), envelope.duration()), (2, ms(70_000)));
}

#[tokio::test(start_paused = true)]
async fn the_effect_covers_every_attempt() {
    let rig = rig(RetryPolicy::default());
    let envelope = run(&rig, "safe", &["busy", "harmless", "refused"]).await;
    assert_fails(&envelope, ErrorKind::Failed, Effect::Possible);
    let envelope = run(&rig, "safe", &["harmless", "refused"]).await;
    assert_fails(&envelope, ErrorKind::Failed, Effect::None);
}

#[tokio::test(start_paused = true)]
async fn an_outage_draws_little_more_than_the_first_attempts() {
    let one_by_one = rig(RetryPolicy::default());
    for _ in 0..1000 {
        run(&one_by_one, "safe", &["busy"; 3]).await;
    }
    let together = rig(RetryPolicy::default());
    join_all((0..1000).map(|_| run(&together, "safe", &["busy"; 3]))).await;
    for rig in [one_by_one, together] {
        assert!(
            (1200..=1210).contains(&rig.log.count()),
            "{}",
            rig.log.count()
        );
        // Another tool has its own budget, and healthy calls refill this one.
        assert_value(&run(&rig, "own", &["busy"; 4]).await, 5);
        join_all((0..10).map(|_| run(&rig, "safe", &[]))).await;
        assert_value(&run(&rig, "safe", &["busy"; 2]).await, 3);
    }
}

#[tokio::test(start_paused = true)]
async fn a_long_calm_saves_up_no_more_than_the_reserve() {
    let rig = rig(RetryPolicy::immediate(50).budget(0.5, 3));
    join_all((0..100).map(|_| run(&rig, "safe", &[]))).await;
    assert_eq!(run(&rig, "safe", &["busy"; 50]).await.attempts(), 4);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_never_started_earns_no_retry() {
    let rig = rig(RetryPolicy::immediate(9).budget(0.5, 0));
    let token = tooldef::CancellationToken::new();
    token.cancel();
    run(
        &rig.with(|session| session.with_cancellation(token)),
        "safe",
        &[],
    )
    .await;
    assert_eq!(run(&rig, "safe", &["busy"]).await.attempts(), 1);
    assert_eq!(run(&rig, "safe", &["busy"]).await.attempts(), 2);
}

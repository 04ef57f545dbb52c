use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tooldef::{Decision, Effect, ErrorKind, ExpectedError, Limits, ToolError, tool, tools};

use crate::support::*;

#[derive(Debug, thiserror::Error)]
enum BankError {
    #[error("the card was declined")]
    Declined(#[source] std::io::Error),
    #[error("the bank is closed")]
    Closed,
}

impl ExpectedError for BankError {
    fn is_transient(&self) -> bool {
        matches!(self, Self::Closed)
    }

    fn has_no_effect(&self) -> bool {
        matches!(self, Self::Closed)
    }

    fn retry_after(&self) -> Option<Duration> {
        Some(ms(1500))
    }
}

fn secret() -> std::io::Error {
    std::io::Error::other("password=hunter2")
}

/// Fail in the way that is named.
#[tool]
async fn fail(how: &str) -> Result<(), ToolError> {
    match how {
        "declined" => Err(BankError::Declined(secret()))?,
        "closed" => Err(BankError::Closed)?,
        "caused" => Err(ToolError::new("Try another card!").with_cause(secret())),
        "io" => Err(secret())?,
        "boxed" => Err(Box::<dyn std::error::Error + Send + Sync>::from(secret()))?,
        "local" => Err(Box::<dyn std::error::Error>::from(secret()))?,
        "harmless" => Err(ToolError::internal(secret()).no_effect()),
        _ => panic!("{}", secret()),
    }
}

/// Panic on the blocking pool.
#[tool]
fn crash() {
    panic!("password=hunter2")
}

/// Panic on the caller's thread.
#[tool(inline)]
fn crash_inline() {
    panic!("password=hunter2")
}

/// Return what JSON cannot hold.
#[tool]
async fn unwritable() -> BTreeMap<(u8, u8), u8> {
    BTreeMap::from([((1, 2), 3)])
}

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "u8")]
struct Even;

impl TryFrom<u8> for Even {
    type Error = &'static str;

    fn try_from(number: u8) -> Result<Self, Self::Error> {
        assert_ne!(number, 13, "password=hunter2");
        number.is_multiple_of(2).then_some(Self).ok_or("it is odd")
    }
}

/// Take even numbers.
#[tool(idempotency_key)]
async fn pair(#[state] log: &Log, a: Even, b: Even) {
    let (Even, Even) = (a, b);
    log.note("ran");
}

struct Bomb;

impl Drop for Bomb {
    fn drop(&mut self) {
        panic!("password=hunter2")
    }
}

/// Hang, and panic when dropped.
#[tool(read_only, timeout = "1s")]
async fn sore_loser() {
    let _bomb = Bomb;
    std::future::pending().await
}

fn rig() -> Rig {
    Rig::new(tools![fail, crash, crash_inline, unwritable, sore_loser])
}

#[track_caller]
fn assert_private(envelope: &tooldef::Envelope, effect: Effect) {
    assert_fails(envelope, ErrorKind::Internal, effect);
    assert!(!envelope.to_string().contains("hunter2"));
    assert!(envelope.cause().unwrap().to_string().contains("hunter2"));
    assert_says(envelope, envelope.reference().unwrap());
}

#[tokio::test]
async fn an_expected_error_shows_its_display_and_not_its_sources() {
    let envelope = rig().call("fail", json!({"how": "declined"})).await;
    assert_fails(&envelope, ErrorKind::Failed, Effect::Possible);
    assert_says(&envelope, "`fail` failed: the card was declined.");
    assert!(!envelope.to_string().contains("hunter2"));
    assert!(envelope.cause().unwrap().is::<BankError>());
    assert_eq!(envelope.retry_after(), None);

    let envelope = rig().call("fail", json!({"how": "caused"})).await;
    assert_says(&envelope, "Try another card! It may");
    assert!(envelope.cause().unwrap().is::<std::io::Error>());
}

#[tokio::test]
async fn an_expected_error_keeps_its_marks_through_the_question_mark() {
    let envelope = rig().call("fail", json!({"how": "closed"})).await;
    assert_fails(&envelope, ErrorKind::Unavailable, Effect::None);
    assert_eq!(envelope.retry_after(), Some(ms(1500)));
}

#[tokio::test]
async fn any_other_error_or_panic_is_for_the_host_alone() {
    let rig = rig();
    for how in ["io", "boxed", "local", "panic"] {
        assert_private(
            &rig.call("fail", json!({ "how": how })).await,
            Effect::Possible,
        );
    }
    assert_private(&rig.plain("crash").await, Effect::Possible);
    assert_private(&rig.plain("crash_inline").await, Effect::Possible);
    assert_private(
        &rig.call("fail", json!({"how": "harmless"})).await,
        Effect::None,
    );
    assert_eq!(ToolError::internal(secret()).to_string(), "internal error");
}

#[tokio::test(start_paused = true)]
async fn a_body_that_panics_as_it_is_dropped_is_answered() {
    assert_private(&rig().plain("sore_loser").await, Effect::None);
}

#[tokio::test]
async fn a_result_that_cannot_be_written_is_not_a_success() {
    assert_fails(
        &rig().plain("unwritable").await,
        ErrorKind::Internal,
        Effect::Possible,
    );
}

#[tokio::test]
async fn a_type_refuses_before_any_authoriser_is_asked() {
    let rig = Rig::of(
        stored(tools![pair]).authorise(async |call: tooldef::Request<Log>| {
            call.state().note("asked");
            Ok(Decision::Allow)
        }),
    );
    let arguments = |a: u8, b: u8| json!({"a": a, "b": b});

    let envelope = rig.call("pair", arguments(1, 3)).await;
    assert_fails(&envelope, ErrorKind::InvalidArguments, Effect::None);
    assert_says(&envelope, "it is odd");
    assert!(!envelope.error().unwrap().contains("and more"));
    assert_eq!(envelope.violations().len(), 2);
    assert_private(&rig.call("pair", arguments(2, 13)).await, Effect::None);
    assert_eq!(rig.log.count(), 0);

    assert!(rig.call("pair", arguments(2, 4)).await.is_ok());
    assert_eq!(rig.log.entries(), ["asked", "ran"]);
}

#[test]
fn a_runtime_without_timers_gets_an_envelope_too() {
    /// Wait a moment.
    #[tool(read_only)]
    async fn nap() {
        tokio::task::yield_now().await;
    }

    let runtime = tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap();
    let envelope = runtime.block_on(Rig::new(tools![nap]).plain("nap"));
    assert_fails(&envelope, ErrorKind::Internal, Effect::None);
    assert!(envelope.cause().unwrap().to_string().contains("timers"));
}

#[tokio::test]
async fn the_refusals_of_types_obey_the_limit_on_violations() {
    for (limit, has_more) in [(1, true), (2, false)] {
        let limits = Limits::default().with_violations(limit);
        let rig = Rig::of(stored(tools![pair]).limits(limits));
        let envelope = rig.call("pair", json!({"a": 1, "b": 3})).await;
        assert_eq!(envelope.violations().len(), limit);
        assert_eq!(envelope.error().unwrap().contains("and more"), has_more);
    }
}

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tooldef::{Decision, Dispatcher, Effect, ErrorKind, Request, ToolCall, ToolError, tool, tools};

use crate::support::*;

#[derive(Deserialize, Serialize, JsonSchema)]
struct Line {
    qty: u8,
    #[serde(default)]
    gift: bool,
}

/// Place an order.
#[tool]
async fn order(
    #[state] log: &Log,
    line: Line,
    #[arg(default = "standard")] shipping: &str,
    note: Option<&str>,
) {
    assert_eq!(note, None);
    log.note(json!({"line": line, "shipping": shipping}));
}

/// Read.
#[tool(read_only)]
async fn read(#[state] log: &Log) {
    log.note("read");
}

/// Write.
#[tool]
async fn write(#[state] log: &Log) {
    log.note("write");
}

async fn allow(_: Request<Log>) -> Result<Decision, ToolError> {
    Ok(Decision::Allow)
}

async fn deny(_: Request<Log>) -> Result<Decision, ToolError> {
    pause(10).await;
    Ok(Decision::deny("not yours"))
}

async fn hold(_: Request<Log>) -> Result<Decision, ToolError> {
    Ok(Decision::hold("a large sum"))
}

#[tokio::test]
async fn the_authoriser_sees_the_very_arguments_that_the_body_gets() {
    let rig = Rig::of(
        Dispatcher::builder(tools![order]).authorise(async |call: Request<Log>| {
            let seen = (call.tool().name(), call.call_id(), call.session().id());
            assert_eq!(seen, ("order", Some("c1"), "session-1"));
            call.state().note(call.arguments());
            Ok(Decision::Allow)
        }),
    );
    let call = ToolCall::new("order", r#"{"line":{"qty":2.0},"note":null}"#).with_id("c1");
    assert!(rig.send(call).await.is_ok());
    let expected = json!({"line": {"gift": false, "qty": 2}, "shipping": "standard"});
    assert_eq!(
        rig.log.entries(),
        [expected.to_string(), expected.to_string()]
    );

    rig.call("order", json!({"line": 1})).await;
    assert_eq!(rig.log.count(), 2, "an invalid call reached the authoriser");
}

#[tokio::test(start_paused = true)]
async fn all_that_apply_must_agree() {
    let tools = tools![read].with(tools![write].authorise(deny).authorise(allow));
    let rig = Rig::of(Dispatcher::builder(tools).authorise(allow));
    let envelope = rig.plain("write").await;
    assert_fails(&envelope, ErrorKind::Denied, Effect::None);
    assert_says(&envelope, "not yours");
    assert!(rig.plain("read").await.is_ok());
    assert_eq!(rig.log.entries(), ["read"]);

    let rig = Rig::of(Dispatcher::builder(tools![write].authorise(allow)).authorise(deny));
    assert_eq!(rig.plain("write").await.kind(), Some(ErrorKind::Denied));
}

#[tokio::test(start_paused = true)]
async fn a_group_keeps_its_authoriser_under_a_prefix_and_covers_no_later_tool() {
    let rig = Rig::new(
        tools![write]
            .authorise(deny)
            .prefixed("db")
            .with(tools![read]),
    );
    assert_eq!(rig.plain("db_write").await.kind(), Some(ErrorKind::Denied));
    assert!(rig.plain("read").await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_denial_beats_a_hold() {
    let rig = Rig::new(tools![write].authorise(hold).authorise(deny));
    assert_eq!(rig.plain("write").await.kind(), Some(ErrorKind::Denied));

    let rig = Rig::new(tools![write].authorise(hold).authorise(allow));
    let envelope = rig.plain("write").await;
    assert_fails(&envelope, ErrorKind::ApprovalRequired, Effect::None);
    assert_eq!(envelope.pending().unwrap().reasons(), ["a large sum"]);
    assert!(!envelope.to_string().contains("a large sum"));
    assert_eq!(rig.log.count(), 0);
}

#[tokio::test(start_paused = true)]
async fn an_authoriser_that_fails_panics_or_hangs_lets_nothing_run() {
    let rig = Rig::new(tools![write].authorise(|call: Request<Log>| {
        let how = call.call_id().unwrap().to_owned();
        assert_ne!(how, "panics early", "secret");
        async move {
            match how.as_str() {
                "fails" => Err("secret")?,
                "is busy" => Err(ToolError::transient("try later")),
                "hangs" => std::future::pending().await,
                _ => panic!("secret"),
            }
        }
    }));
    for (how, kind) in [
        ("fails", ErrorKind::Internal),
        ("panics", ErrorKind::Internal),
        ("panics early", ErrorKind::Internal),
        ("is busy", ErrorKind::Unavailable),
        ("hangs", ErrorKind::Timeout),
    ] {
        let envelope = rig.send(ToolCall::new("write", "").with_id(how)).await;
        assert_fails(&envelope, kind, Effect::None);
        assert!(!envelope.to_string().contains("secret"));
    }
    assert_eq!(rig.log.count(), 0);
}

#[tokio::test(start_paused = true)]
async fn authorisers_share_one_timeout() {
    let slow = async |_| {
        pause(60).await;
        Ok(Decision::Allow)
    };
    let builder = Dispatcher::builder(tools![write].authorise(slow)).authorise(slow);
    let envelope = Rig::of(builder.authoriser_timeout(ms(100)))
        .plain("write")
        .await;
    assert_eq!(
        (envelope.kind(), envelope.duration()),
        (Some(ErrorKind::Timeout), ms(100))
    );
}

#[tokio::test]
async fn a_repeat_is_authorised_like_any_call() {
    let rig = Rig::new(tools![write].authorise(
        async |call: Request<Log>| match call.state().count() {
            0 => Ok(Decision::Allow),
            _ => Ok(Decision::deny("no longer")),
        },
    ));
    let call = ToolCall::new("write", "").with_idempotency_key("k");
    assert!(rig.send(call.clone()).await.is_ok());
    assert_fails(&rig.send(call).await, ErrorKind::Denied, Effect::None);
}

/// Send money.
#[tool]
fn transfer(#[arg(default = 900)] amount: rust_decimal::Decimal) -> String {
    amount.to_string()
}

#[tokio::test]
async fn a_typed_argument_is_the_value_that_the_body_would_get() {
    let limit = async |call: Request<Log>| {
        if call.argument::<rust_decimal::Decimal>("amount")? > 500.into() {
            return Ok(Decision::deny("that is too much"));
        }
        Ok(Decision::Allow)
    };
    let rig = Rig::new(tools![transfer].authorise(limit));
    for arguments in [
        json!({"amount": 501}),
        json!({"amount": "500.01"}),
        json!({}),
    ] {
        let envelope = rig.call("transfer", arguments).await;
        assert_fails(&envelope, ErrorKind::Denied, Effect::None);
    }
    assert_value(&rig.call("transfer", json!({"amount": "500"})).await, "500");
}

#[tokio::test]
async fn an_authoriser_that_misreads_an_argument_lets_nothing_run() {
    for name in ["amuont", "amount"] {
        let misread = move |call: Request<Log>| async move {
            call.argument::<Option<bool>>(name)?;
            Ok(Decision::Allow)
        };
        let rig = Rig::new(tools![transfer].authorise(misread));
        let envelope = rig.call("transfer", json!({"amount": 1})).await;
        assert_fails(&envelope, ErrorKind::Internal, Effect::None);
    }
}

//! The seam that lenient mode is built on.

use serde_json::{Value, json};
use tooldef::{
    Arguments, Dispatcher, Effect, ErrorKind, Limits, Repair, Repaired, ToolCall, tool, tools,
};

use crate::support::*;

/// Count.
#[tool]
async fn count(n: u8) -> u8 {
    n
}

/// A dispatcher whose repairer answers everything with `n`.
fn repairing_to(n: Value) -> Rig {
    let limits = Limits::default().with_argument_bytes(20).with_depth(2);
    let builder = Dispatcher::builder(tools![count]).limits(limits);
    Rig::of(builder.repair(move |_, _, _| {
        assert!(!n.is_null(), "a broken repairer");
        Some(Repaired::new(
            json!({ "n": n }),
            vec![Repair::new("/n", "replaced")],
        ))
    }))
}

#[tokio::test]
async fn only_malformed_and_invalid_arguments_are_offered() {
    let rig = repairing_to(json!(7));
    for arguments in [Arguments::from("{"), "{}".into(), json!({"n": "1"}).into()] {
        let envelope = rig.send(ToolCall::new("count", arguments)).await;
        assert_value(&envelope, 7);
        assert_eq!(envelope.repairs(), [Repair::new("/n", "replaced")]);
    }
    assert_value(&rig.call("count", json!({"n": 1})).await, 1);
    for arguments in [
        Arguments::from("x".repeat(21)),
        "[[[1]]]".into(),
        json!([[[1]]]).into(),
    ] {
        let envelope = rig.send(ToolCall::new("count", arguments)).await;
        assert_fails(&envelope, ErrorKind::TooLarge, Effect::None);
    }
    assert!(
        !rig.send(ToolCall::new("count", "{").cut_off())
            .await
            .is_ok()
    );
}

#[tokio::test]
async fn a_repair_is_validated_and_a_panic_repairs_nothing() {
    let envelope = repairing_to(json!(256))
        .send(ToolCall::new("count", "{"))
        .await;
    assert_fails(&envelope, ErrorKind::InvalidArguments, Effect::None);
    let envelope = repairing_to(Value::Null)
        .send(ToolCall::new("count", "{"))
        .await;
    assert_fails(&envelope, ErrorKind::MalformedArguments, Effect::None);
}

//! Format version 1, as literals. What a release has stored must open in every later one, so
//! nothing here may change: a new format adds tests beside these.

use std::sync::Arc;

use serde_json::{Value, json};
use tooldef::store::Record;
use tooldef::testing::FaultyStore;
use tooldef::{Dispatcher, Effect, ErrorKind, IdempotencyKey, PendingCall, ToolCall, tool, tools};

use crate::support::*;

const FINGERPRINT: &str = "d55e27333f720c75b43ee709348665ff86f5322a786139494d4deccd03b2c19c";
const NAMED_KEY: &str = "afe11b74580bc890ec5c657553bfb49cc985299f46e00346c23be798fee1346a";
const HOST_KEY: &str = "08692246dc2d636fe4738aae06ae4cbe73a0a064085edabc38feb6484cad0cc3";
const CALL_KEY: &str = "82b03be46d74266d1d3ed6079a31889292d1ef3ce73fefba054fd6891bcd2dbc";
const DOUBT: &str = "2ba6ea98b3ab277daf7febbf0982eea125a8c321cd195f858f8ca9696b2dfa37";
const SECOND_DOUBT: &str = "da348a543bb9a56dce9fde66dab25e28050b44d98b57a04816a2ed33cbbc4273";
const FORWARDED: &str = "8051231a1641b7935f9f70f813b73a7f358e69f20be414ef7752db9fc0dc9f28";
const APPROVAL: &str = "a60e7e11022d9bb1c4486c40367562a85e5235f35b9498378659d17e4aacc7a8";

/// Forward the key.
#[tool(idempotency_key = "named:{order}")]
async fn named(#[idempotency_key] key: &IdempotencyKey, order: &str, extra: Value) -> Value {
    json!([key.as_str(), order, extra[0]])
}

/// Pay.
#[tool(idempotency_key)]
async fn bare(#[state] log: &Log, order: &str, extra: Value) -> usize {
    log.note(json!([order, extra]))
}

/// Pay, with a person's yes.
#[tool(approval)]
async fn held(#[state] log: &Log, order: &str, extra: Value) -> usize {
    bare(log, order, extra).await
}

fn arguments() -> Value {
    json!({"order": "A1", "extra": [null, true, -2, 0.5, "é"]})
}

fn call(tool: &str) -> ToolCall {
    ToolCall::new(tool, arguments()).with_id("c1")
}

async fn open(records: &[Record]) -> (Rig, Arc<FaultyStore>) {
    let store = FaultyStore::new();
    for record in records {
        store.inner().insert(record).await.unwrap();
    }
    let rig = Rig::of(Dispatcher::builder(tools![named, bare, held]).store(store.clone()));
    (rig.with(|session| session.with_scope("tenant")), store)
}

fn finished(key: &str, owner: &str, result: &str) -> Record {
    let mut record = Record::new(key, owner);
    record.fingerprint = FINGERPRINT.into();
    record.result = Some(result.into());
    record.time_left = ms(600_000);
    record
}

#[tokio::test]
async fn the_hashes_have_known_values() {
    let (rig, store) = open(&[]).await;
    assert_value(
        &rig.send(call("named")).await,
        json!([FORWARDED, "A1", null]),
    );
    rig.send(call("bare").with_idempotency_key("k1")).await;
    rig.send(call("bare")).await;
    rig.send(call("held")).await;
    let records = store.inserted();
    let keys: Vec<_> = records.iter().map(|record| &record.key).collect();
    assert_eq!(keys, [NAMED_KEY, HOST_KEY, CALL_KEY, APPROVAL]);
    assert_eq!(records[0].fingerprint, FINGERPRINT);
    assert!(records[2].call.contains(DOUBT));
}

#[tokio::test]
async fn stored_results_replay_to_the_byte() {
    for envelope in [
        r#"{"ok":true,"value":{"z":340282366920938463463374607431768211455,"a":1.0},"error":null,"detail":null}"#,
        r#"{"ok":true,"value":null,"error":null,"detail":null}"#,
        r#"{"ok":false,"value":null,"error":"No.","detail":{"kind":"failed","effect":"possible"}}"#,
    ] {
        let result = format!(r#"{{"version":1,"envelope":{envelope}}}"#);
        let (rig, _) = open(&[finished(CALL_KEY, "ab", &result)]).await;
        assert_eq!(rig.send(call("bare")).await.to_string(), envelope);
    }
}

#[tokio::test]
async fn a_stored_doubt_and_a_stored_repeat_lead_to_the_first_call() {
    let result = r#"{"version":1,"envelope":{"ok":true,"value":7,"error":null,"detail":null}}"#;
    let repeats = format!(r#"{{"version":1,"repeats":"{HOST_KEY}"}}"#);
    for pointer in [
        finished(DOUBT, HOST_KEY, r#"{"version":1}"#),
        finished(CALL_KEY, "ab", &repeats),
    ] {
        let (rig, _) = open(&[finished(HOST_KEY, "ab", result), pointer]).await;
        assert_value(&rig.send(call("bare")).await, 7);
    }
}

#[tokio::test]
async fn a_stored_unknown_call_is_listed_whole() {
    let mut record = Record::new(NAMED_KEY, "ab");
    record.fingerprint = FINGERPRINT.into();
    record.call = r#"{"version":1,"tool":"named","scope":"tenant","session_id":"s","call_id":"c1","idempotency_key":null,"arguments":{"order":"A1"},"started_at_ms":1000,"doubt":null}"#.into();
    let (rig, _) = open(&[record]).await;
    let unknown = &rig.dispatcher.unknown_calls(None, 9).await.unwrap()[0];
    assert_eq!(
        (unknown.id(), unknown.forwarded_key().as_str()),
        (NAMED_KEY, FORWARDED)
    );
    assert_eq!(unknown.started_at(), std::time::UNIX_EPOCH + ms(1000));
    assert_eq!(unknown.arguments(), &json!({"order": "A1"}));
}

#[tokio::test]
async fn a_stored_pending_call_can_be_approved() {
    let mut stored = json!({"version": 1, "token": "ab", "binding": APPROVAL, "session_id": "session-1",
        "tool": "held", "call_id": "c1", "idempotency_key": null, "arguments": arguments(),
        "reasons": ["large"], "expires_at_ms": 9_000_000_000_000_u64});
    let pending: PendingCall = serde_json::from_value(stored.clone()).unwrap();
    assert_eq!(json!(pending), stored);
    let (rig, _) = open(&[finished(APPROVAL, "ab", r#"{"version":1}"#)]).await;
    assert_value(&rig.send(pending.approve()).await, 1);

    stored["version"] = json!(2);
    let error = serde_json::from_value::<PendingCall>(stored).unwrap_err();
    assert!(error.to_string().contains("format version 2"));
}

#[tokio::test]
async fn a_record_that_cannot_be_read_lets_nothing_run() {
    let endless = format!(r#"{{"version":1,"repeats":"{CALL_KEY}"}}"#);
    for (result, cause) in [
        (r#"{"version":2,"envelope":[]}"#, "format version 2"),
        (r#"{"version":1}"#, "no envelope"),
        (&endless, "kept changing"),
    ] {
        let (rig, _) = open(&[finished(CALL_KEY, "ab", result)]).await;
        let envelope = rig.send(call("bare")).await;
        assert_fails(&envelope, ErrorKind::Unavailable, Effect::Possible);
        assert!(envelope.cause().unwrap().to_string().contains(cause));
        assert_eq!(rig.log.count(), 0);
    }
}

#[tokio::test]
async fn a_stored_doubt_is_found_behind_one_that_has_ended() {
    let result = r#"{"version":1,"envelope":{"ok":true,"value":7,"error":null,"detail":null}}"#;
    let (rig, _) = open(&[
        finished(HOST_KEY, "ab", result),
        finished(DOUBT, NAMED_KEY, r#"{"version":1,"ended":true}"#),
        finished(SECOND_DOUBT, HOST_KEY, r#"{"version":1}"#),
    ])
    .await;
    assert_value(&rig.send(call("bare")).await, 7);
}

#[tokio::test]
async fn an_unknown_call_of_a_newer_format_is_not_taken_over() {
    let mut record = Record::new(NAMED_KEY, "ab");
    (record.fingerprint, record.call) = (FINGERPRINT.into(), r#"{"version":2}"#.into());
    let envelope = open(&[record]).await.0.send(call("named")).await;
    assert_fails(&envelope, ErrorKind::Unavailable, Effect::Possible);
}

#[tokio::test]
async fn a_doubt_about_a_call_that_was_itself_a_repeat_ends_too() {
    let result = r#"{"version":1,"envelope":{"ok":true,"value":7,"error":null,"detail":null}}"#;
    let repeats = format!(r#"{{"version":1,"repeats":"{HOST_KEY}"}}"#);
    let (rig, _) = open(&[
        finished(HOST_KEY, "ab", result),
        finished(NAMED_KEY, "ab", &repeats),
        finished(DOUBT, NAMED_KEY, r#"{"version":1}"#),
    ])
    .await;
    assert_value(&rig.send(call("bare")).await, 7);
    assert_value(&rig.send(call("bare").with_id("c2")).await, 1);
}

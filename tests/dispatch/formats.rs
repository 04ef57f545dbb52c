//! Format version 2, as literals. What a release has stored must open in every later one, so nothing
//! here may change: a new format adds tests beside these. `tests/upgrade` has version 1.

use serde_json::{Value, json};
use tooldef::store::{Kind, Purpose, Record, Store, Timestamp, Update};
use tooldef::testing::FaultyStore;
use tooldef::{Cap, Effect, ErrorKind, IdempotencyKey, PendingCall, ToolCall, tool, tools};

use crate::support::*;

const NAMED_KEY: &str = "852193a776f76b45f03f028b3c59cd93a133ade20571e837f87ccfdb205c5196";
const HOST_KEY: &str = "8c3a9da2537ca42f5aa1ad3318869282f5500027dd8d528406a3b52cef79406b";
const BARE_KEY: &str = "55e5e39f17e5bfc0ee6250271ccc5e5fbf746763ff3e6813fba4b302ecf9eb20";
const APPROVAL: &str = "095892c0173fea938438a025bdf85f740713ca653f7f02b79b9982df9fd2d63b";
const ACCOUNT: &str = "6051c0ce193e60fa6cfa5241592fc9f2a2fcb6fcb75e35c33b5cf987c94fdf14";
const FINGERPRINT: &str = "dceed2eaf58e394f46600d0033bc1581bc8548f9d4904f94d5bacd81604fcdfd";
const FORWARDED: &str = "8051231a1641b7935f9f70f813b73a7f358e69f20be414ef7752db9fc0dc9f28";

/// Forward the key.
#[tool(idempotency_key = "named:{order}", spends(calls = 1))]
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

fn call(tool: &str) -> ToolCall {
    let arguments = json!({"order": "A1", "extra": [null, true, -2, 0.5, "é"]});
    ToolCall::new(tool, arguments).with_id("c1")
}

fn open(store: &std::sync::Arc<FaultyStore>) -> Rig {
    let builder = stored(tools![named, bare, held]).store(store.clone());
    Rig::of(builder.cap(Cap::new("calls", 5))).with(|session| session.with_scope("tenant"))
}

/// A rig whose store has one record, which lasts for as long as any can.
async fn with_record(key: &'static str, kind: Kind, data: &str, result: Option<&str>) -> Rig {
    let mut record = Record::new(kind, Timestamp::from_micros(i64::MAX / 2));
    record.data = data.to_owned();
    record.result = result.map(str::to_owned);
    let store = FaultyStore::new();
    let write = Update::new(Purpose::Begin, vec![key.to_owned()], move |rows| {
        rows.set(key, Some(record.clone()));
    });
    store.update(write).await.unwrap();
    open(&store)
}

fn done() -> String {
    format!(
        r#"{{"version":2,"owner":"ab","state":"done","lifetime":"retained","generation":0,"tool":"bare","actor":{{"is":null}},"fingerprint":"{FINGERPRINT}","digests":{{}},"run":null}}"#
    )
}

#[tokio::test]
async fn the_hashes_have_known_values() {
    let store = FaultyStore::new();
    let rig = open(&store);
    assert_value(
        &rig.send(call("named")).await,
        json!([FORWARDED, "A1", null]),
    );
    rig.send(call("bare").with_idempotency_key("k1")).await;
    rig.send(call("bare")).await;
    rig.send(call("held")).await;
    let records = store.inserted();
    let keys: Vec<_> = records.iter().map(|(key, _)| key).collect();
    assert_eq!(keys, [ACCOUNT, NAMED_KEY, HOST_KEY, BARE_KEY, APPROVAL]);
}

#[tokio::test]
async fn stored_results_replay_to_the_byte() {
    for envelope in [
        r#"{"ok":true,"value":{"z":340282366920938463463374607431768211455,"a":1.0},"error":null,"detail":null}"#,
        r#"{"ok":true,"value":null,"error":null,"detail":null}"#,
    ] {
        let result = format!(r#"{{"version":2,"envelope":{envelope}}}"#);
        let rig = with_record(BARE_KEY, Kind::Expiring, &done(), Some(&result)).await;
        assert_eq!(rig.send(call("bare")).await.to_string(), envelope);
    }
}

#[tokio::test]
async fn stored_spending_counts() {
    let account = r#"{"version":2,"slots":[[4000000000000000000,5]]}"#;
    let rig = with_record(ACCOUNT, Kind::Expiring, account, None).await;
    assert_says(&rig.send(call("named")).await, "has 0 left");
}

#[tokio::test]
async fn a_stored_pending_call_can_be_approved() {
    let mut stored = json!({"version": 2, "token": "ab", "binding": "630a2e0514a49d0782123677e5d4d02143215e3f90b646e5d50e4996fb0c2040", "row": APPROVAL,
        "session_id": "session-1", "tool": "held", "call_id": "c1", "idempotency_key": null,
        "arguments": {"order": "A1", "extra": [null, true, -2, 0.5, "é"]},
        "reasons": [], "expires_at_ms": 9_000_000_000_000_u64});
    let pending: PendingCall = serde_json::from_value(stored.clone()).unwrap();
    assert_eq!(json!(pending), stored);
    let approval = format!(
        r#"{{"version":2,"ticket":"ab","identity":"{APPROVAL}","binding":"9375c66745dd56b5b25015ac204b6199f59df04d8bbd70fd2bf4334ea22e11cf","state":"open","spent_by":null,
        "call":{{"tool":"held","scope":"tenant","session_id":"session-1","call_id":"c1","idempotency_key":null,"actor":null,"arguments":{{}},"is_redacted":false}},
        "holds":{{"is_held":true,"is_review":false,"reasons":[]}},"plan":null}}"#
    );
    let rig = with_record(APPROVAL, Kind::Waiting, &approval, None).await;
    assert_value(&rig.send(pending.approve()).await, 1);

    stored["version"] = json!(3);
    let error = serde_json::from_value::<PendingCall>(stored).unwrap_err();
    assert!(error.to_string().contains("format version 3"));
}

#[tokio::test]
async fn a_record_that_cannot_be_read_lets_nothing_run() {
    for (data, result, cause) in [
        (r#"{"version":3}"#, "{}", "format version 3"),
        (
            &done(),
            r#"{"version":3,"envelope":[]}"#,
            "format version 3",
        ),
        (&done(), r#"{"version":2}"#, "envelope"),
    ] {
        let rig = with_record(BARE_KEY, Kind::Expiring, data, Some(result)).await;
        let envelope = rig.send(call("bare")).await;
        assert_fails(&envelope, ErrorKind::Unavailable, Effect::Possible);
        assert!(envelope.cause().unwrap().to_string().contains(cause));
        assert_eq!(rig.log.count(), 0);
    }
}

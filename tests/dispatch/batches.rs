use serde_json::json;
use tokio::time::Instant;
use tooldef::{Batch, Effect, Envelope, ErrorKind, ToolCall, tool, tools};

use crate::support::*;

/// Read what was written, slowly.
#[tool(read_only)]
async fn read(#[state] log: &Log, millis: u64) -> Vec<String> {
    pause(millis).await;
    log.entries()
}

/// Write, slowly.
#[tool(idempotent)]
async fn write(#[state] log: &Log, millis: u64) {
    pause(millis).await;
    log.note(millis);
}

/// Panic.
#[tool]
async fn crash() {
    panic!("crashed")
}

fn call(name: &str, millis: u64) -> ToolCall {
    ToolCall::new(name, json!({ "millis": millis }))
}

/// The envelopes, the writes in the order in which they ended, and the milliseconds taken.
async fn run(batch: Batch, calls: Vec<ToolCall>) -> (Vec<Envelope>, Vec<String>, u128) {
    let (rig, start) = (Rig::new(tools![read, write, crash]), Instant::now());
    let task = async move {
        let envelopes = batch.dispatch(&rig.dispatcher, &rig.session, calls).await;
        (envelopes, rig.log.entries(), start.elapsed().as_millis())
    };
    tokio::spawn(task).await.unwrap()
}

fn turn() -> Vec<ToolCall> {
    let calls = [
        ("read", 50),
        ("read", 10),
        ("write", 30),
        ("write", 20),
        ("read", 1),
        ("read", 2),
    ];
    calls.map(|(name, millis)| call(name, millis)).into()
}

#[tokio::test(start_paused = true)]
async fn reads_overlap_and_writes_keep_the_models_order() {
    let (envelopes, _, millis) = run(Batch::new(), turn()).await;
    let values: Vec<_> = envelopes.iter().map(Envelope::value).collect();
    assert_eq!(
        json!(values),
        json!([[], [], null, null, ["30", "20"], ["30", "20"]])
    );
    assert_eq!(millis, 50 + 30 + 20 + 2);
}

#[tokio::test(start_paused = true)]
async fn the_host_can_overlap_everything_or_nothing() {
    let (_, writes, millis) = run(Batch::new().parallel(), turn()).await;
    assert_eq!((writes, millis), (vec!["20".into(), "30".into()], 50));
    assert_eq!(run(Batch::new().sequential(), turn()).await.2, 113);
}

#[tokio::test(start_paused = true)]
async fn one_failure_does_not_disturb_its_neighbours() {
    let calls = vec![
        ToolCall::new("crash", ""),
        call("nothing", 1),
        call("read", 99_000),
        call("write", 1),
    ];
    let (envelopes, writes, _) = run(Batch::new(), calls).await;
    let kinds: Vec<_> = envelopes.iter().map(Envelope::kind).collect();
    assert_eq!(
        json!(kinds),
        json!(["internal", "unknown_tool", "timeout", null])
    );
    assert_eq!(writes, ["1"]);
}

#[tokio::test(start_paused = true)]
async fn past_the_limit_every_call_is_answered_and_none_runs() {
    let (envelopes, writes, _) = run(Batch::new(), vec![call("write", 1); 129]).await;
    assert_eq!((envelopes.len(), writes.len()), (129, 0));
    assert_fails(&envelopes[128], ErrorKind::TooLarge, Effect::None);
    assert_says(&envelopes[0], "at most 128");
    assert_eq!(
        run(Batch::new().limit(2), vec![call("write", 1); 2])
            .await
            .1
            .len(),
        2
    );
    assert!(run(Batch::new(), Vec::new()).await.0.is_empty());
}

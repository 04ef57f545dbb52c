use metrics_util::debugging::{DebugValue, DebuggingRecorder};
use tooldef::{Context, ToolCall, ToolError, tool, tools};

use crate::support::*;

/// Succeed at the second attempt.
#[tool(idempotent, backoff = "none")]
async fn save(#[context] cx: &Context) -> Result<(), ToolError> {
    pause(500).await;
    match cx.attempt() {
        1 => Err(ToolError::transient("busy")),
        _ => Ok(()),
    }
}

#[tokio::test(start_paused = true)]
async fn calls_are_counted_and_timed_by_tool_and_kind() {
    let recorder = DebuggingRecorder::new();
    let _guard = metrics::set_default_local_recorder(&recorder);
    let rig = Rig::of(stored(tools![save]).observe(tooldef::metrics::record));
    for name in ["save", "save", "made_up", "invented"] {
        rig.send(ToolCall::new(name, "").with_idempotency_key("k"))
            .await;
    }
    rig.send(ToolCall::new("save", "[]")).await;

    let mut lines = Vec::new();
    for (key, _, _, value) in recorder.snapshotter().snapshot().into_vec() {
        let labels: Vec<_> = key.key().labels().map(|label| label.value()).collect();
        let value = match value {
            DebugValue::Counter(count) => count.to_string(),
            DebugValue::Histogram(times) => format!("{}s", times.iter().map(|t| t.0).sum::<f64>()),
            other => panic!("{other:?}"),
        };
        lines.push(format!("{} {} {value}", key.key().name(), labels.join(",")));
    }
    lines.sort();
    let expected = [
        "gen_ai.execute_tool.duration _OTHER,unknown_tool 0s",
        "gen_ai.execute_tool.duration save 1s",
        "gen_ai.execute_tool.duration save,invalid_arguments 0s",
        "tooldef.calls _OTHER,unknown_tool 2",
        "tooldef.calls save 2",
        "tooldef.calls save,invalid_arguments 1",
        "tooldef.replays save 1",
        "tooldef.retries save 1",
    ];
    assert_eq!(lines, expected);
}

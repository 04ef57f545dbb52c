//! What a child is given, and what becomes of a reply that cannot be read.
#![cfg(unix)]

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use axum::response::IntoResponse;
use serde_json::{Value, json};
use tooldef::mcp::Import;
use tooldef::{CancellationToken, Dispatcher, Effect, ErrorKind, Session, ToolCall};

use crate::client::soon;
use crate::import::{build, call};
use crate::scripted::{one_tool, tool};

/// Answers `tools/list` with its first argument, and runs its second for each `tools/call`.
const SERVER: &str = r#"
answer() { printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$1"; }
while read -r request; do
    id=${request#*'"id":'}
    id=${id%%,*}
    case $request in
    *server/discover*) answer '"error":{"code":-32601,"message":"unknown"}' ;;
    *'"initialize"'*)
        answer '"result":{"protocolVersion":"2025-11-25","capabilities":{},"serverInfo":{"name":"sh","version":"1"}}' ;;
    *tools/list*) answer "\"result\":{\"tools\":[$1]}" ;;
    *tools/call*) eval "$2" ;;
    esac
done"#;

fn shell(tools: &str, on_call: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", SERVER, "server", tools, on_call]);
    command
}

/// A child whose one tool, `t`, runs `on_call`.
pub fn child(on_call: &str) -> Import {
    let on_call = on_call.to_owned();
    Import::command("far", move || shell(&tool("t").to_string(), &on_call))
}

/// A command that answers with what `command` prints.
pub fn saying(command: &str) -> String {
    format!(r#"answer '"result":{{"content":[{{"type":"text","text":"'"$({command})"'"}}]}}'"#)
}

async fn connected(import: Import) -> Dispatcher {
    build(soon(import.connect()).await.unwrap())
}

#[tokio::test]
async fn a_child_gets_a_short_environment_and_what_its_command_sets() {
    let names = async |prepare: fn(&mut Command) -> &mut Command| {
        let import = Import::command("far", move || {
            let mut command = shell(
                &tool("t").to_string(),
                &saying(r"/usr/bin/env | cut -d= -f1 | tr '\n' ' '"),
            );
            prepare(&mut command);
            command
        });
        let envelope = call(&connected(import).await, "far_t", json!({})).await;
        let names = envelope.value().unwrap().as_str().unwrap().split(' ');
        names.map(str::to_owned).collect::<Vec<_>>()
    };
    let has = |names: &[String], name: &str| names.iter().any(|each| each == name);
    for name in ["CARGO_PKG_NAME", "CARGO_MANIFEST_DIR", "HOME"] {
        assert!(
            std::env::var_os(name).is_some(),
            "run this with `cargo test`"
        );
    }
    let given = names(|command| command.env("TOKEN", "t").env("CARGO_PKG_NAME", "mine")).await;
    for name in ["PATH", "HOME", "TOKEN", "CARGO_PKG_NAME"] {
        assert!(has(&given, name), "{name} is not in {given:?}");
    }
    assert!(!has(&given, "CARGO_MANIFEST_DIR"), "{given:?}");
    assert!(!has(
        &names(|command| command.env_remove("HOME")).await,
        "HOME"
    ));
    assert!(!has(&names(Command::env_clear).await, "HOME"));
}

fn unreadable_results() -> [String; 4] {
    let deep = "[".repeat(200) + &"]".repeat(200);
    let structured =
        |value: &str| format!(r#"{{"content":[],"structuredContent":{{"a":{value}}}}}"#);
    [&deep, "NaN", r#""\ud83d""#, "1e999"].map(structured)
}

#[tokio::test]
async fn a_reply_that_cannot_be_read_fails_its_call_on_every_transport() {
    for result in unreadable_results() {
        let id_last =
            format!(r#"printf '{{"result":%s,"jsonrpc":"2.0","id":%s}}\n' '{result}' "$id""#);
        let mut servers = vec![
            connected(child(&format!(r#"answer '"result":{result}'"#))).await,
            connected(child(&id_last)).await,
        ];
        for (kind, before, after) in [
            ("application/json", "", ""),
            ("text/event-stream", "data: ", "\n\n"),
        ] {
            let result = result.clone();
            let answer = move |request: &Value| {
                let id = &request["id"];
                let body =
                    format!(r#"{before}{{"jsonrpc":"2.0","id":{id},"result":{result}}}{after}"#);
                ([("content-type", kind)], body).into_response()
            };
            servers.push(one_tool(answer).await);
        }
        for far in servers {
            let envelope = call(&far, "far_t", json!({})).await;
            assert_eq!(envelope.kind(), Some(ErrorKind::Failed), "{envelope}");
            assert!(
                envelope.error().unwrap().contains("cannot be read"),
                "{envelope}"
            );
        }
    }
}

#[tokio::test]
async fn a_tool_that_cannot_be_used_does_not_cost_a_child_its_others() {
    let deep = r#"{"properties":{"a":"#.repeat(70) + "{}" + &"}}".repeat(70);
    let mut task = tool("task");
    task["execution"] = json!({"taskSupport": "required"});
    let tools = format!(
        r#"{{"name":"deep","inputSchema":{deep}}},{task},{}"#,
        tool("t")
    );
    let import = Import::command("far", move || shell(&tools, ""));
    let imported = soon(import.connect()).await.unwrap();
    assert!(imported.tools().iter().map(|tool| tool.name()).eq(["t"]));
    assert!(
        imported
            .skipped()
            .iter()
            .map(|tool| tool.name())
            .eq(["deep", "task"])
    );
    assert!(imported.skipped()[0].reason().contains("recursion limit"));
}

#[tokio::test]
async fn a_child_whose_line_has_no_end_is_stopped_and_started_again() {
    let folder = tempfile::tempdir().unwrap();
    let mark = folder.path().join("flooded");
    let on_call = format!(
        "[ -e {mark:?} ] || {{ touch {mark:?}; cat /dev/zero; }}; {}",
        saying("echo well")
    );
    let far = connected(child(&on_call).reply_bytes(10_000)).await;
    assert_eq!(
        call(&far, "far_t", json!({})).await.kind(),
        Some(ErrorKind::Unavailable)
    );
    assert_eq!(
        call(&far, "far_t", json!({})).await.value(),
        Some(&json!("well"))
    );
}

#[tokio::test]
async fn a_write_that_is_never_answered_ends_and_its_server_is_told() {
    let folder = tempfile::tempdir().unwrap();
    for is_cancelled in [false, true] {
        let [started, told] =
            ["started", "told"].map(|name| folder.path().join(format!("{name}-{is_cancelled}")));
        let on_call = format!(r#"touch {started:?}; read -r notice; echo "$notice" >{told:?}"#);
        let tools = soon(child(&on_call).connect()).await.unwrap();
        let timeout = Duration::from_secs(if is_cancelled { 600 } else { 1 });
        let far = Dispatcher::builder(tools).timeout(timeout).build().unwrap();
        let token = CancellationToken::new();
        let session = Session::new(()).with_cancellation(token.clone());
        let cancel = async {
            if is_cancelled {
                soon(written(&started, "")).await;
                token.cancel();
            }
        };
        let (envelope, ()) =
            tokio::join!(far.dispatch(&session, ToolCall::new("far_t", "{}")), cancel);
        assert_eq!(envelope.effect(), Some(Effect::Possible), "{envelope}");
        soon(far.drain()).await;
        soon(written(&told, "notifications/cancelled")).await;
    }
}

async fn written(file: &Path, text: &str) {
    while !std::fs::read_to_string(file).is_ok_and(|contents| contents.contains(text)) {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

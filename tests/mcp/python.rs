//! Imports a server written with the official Python SDK. `.ci/mcp/run` installs it and runs these.

use std::process::{Command, Stdio};

use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};
use tooldef::mcp::Import;
use tooldef::{Effect, ErrorKind, Media};

use crate::client::soon;
use crate::import::{build, call};

fn server() -> Command {
    let variable = |name| std::env::var(name).expect("run `.ci/mcp/run`, which sets this");
    let mut command = Command::new(variable("MCP_PYTHON"));
    command.arg(variable("MCP_PYTHON_SERVER"));
    command
}

async fn check(import: Import, after_death: ErrorKind) {
    let tools = import.connect().await.unwrap();
    assert_eq!(tools.skipped(), []);
    let py = build(tools);
    let sum = call(&py, "py_maths_add", json!({"a": 17, "b": 25})).await;
    assert_eq!(sum.value(), Some(&json!({"result": 42})));
    // The server itself would take the string for a number.
    let invalid = call(&py, "py_maths_add", json!({"a": "17", "b": 25})).await;
    assert_eq!(invalid.kind(), Some(ErrorKind::InvalidArguments));
    let picture = call(&py, "py_picture", json!({})).await;
    assert_eq!(picture.media(), [Media::image("image/png", *b"pixels")]);
    let refused = call(&py, "py_refuse", json!({})).await;
    assert!(
        refused.error().unwrap().contains("the shop is shut"),
        "{refused}"
    );

    let died = call(&py, "py_die", json!({})).await;
    let outcome = (died.kind(), died.effect());
    assert_eq!(
        outcome,
        (Some(ErrorKind::Unavailable), Some(Effect::Possible)),
        "{died:?}"
    );
    let after = call(&py, "py_refuse", json!({})).await;
    assert_eq!(after.kind(), Some(after_death), "{after:?}");
}

#[tokio::test]
#[ignore = "needs the Python SDK"]
async fn from_a_child_process() {
    // The child is started again, and refuses as it did before.
    check(Import::command("py", server), ErrorKind::Failed).await;
}

#[tokio::test]
#[ignore = "needs the Python SDK"]
async fn from_a_url() {
    let mut command = tokio::process::Command::from(server());
    command
        .arg("--http")
        .stdout(Stdio::piped())
        .kill_on_drop(true);
    let mut child = command.spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let url = soon(lines.next_line()).await.unwrap().unwrap();
    check(Import::url("py", url), ErrorKind::Unavailable).await;
}

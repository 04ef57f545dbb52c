//! Imports the official filesystem and everything servers. `.ci/mcp/run` installs them.
#![cfg(unix)]

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::sync::Notify;
use tooldef::mcp::Import;
use tooldef::{Dispatcher, Effect, ErrorKind, Media, Registry, Session, ToolCall};

use crate::client::soon;
use crate::import::call;

fn modules() -> PathBuf {
    let modules = std::env::var_os("TOOLDEF_TEST_NODE_MODULES");
    modules.expect("run this through `.ci/mcp/run`").into()
}

/// A server that writes the id of its process to `folder/NAME.pid` as it starts.
fn server(modules: &Path, name: &'static str, folder: &Path, argument: &Path) -> Import {
    let node = modules.join(".bin/node");
    let script = modules.join(format!("@modelcontextprotocol/server-{name}/dist/index.js"));
    let arguments = [
        folder.join(format!("{name}.pid")),
        node,
        script,
        argument.into(),
    ];
    let command = move || {
        let mut command = Command::new("sh");
        command
            .args(["-c", r#"echo $$ >"$0"; exec "$@" 2>/dev/null"#])
            .args(&arguments);
        command
    };
    Import::command(name, command).connect_timeout(Duration::from_secs(80))
}

/// Kills a server, and waits until its process has gone.
async fn kill(folder: &Path, name: &str) {
    let id = std::fs::read_to_string(folder.join(format!("{name}.pid"))).unwrap();
    let signal = |signal| {
        let mut kill = Command::new("sh");
        kill.args(["-c", r#"kill "$0" "$1""#, signal, id.trim()])
            .stderr(Stdio::null());
        kill.status().unwrap().success()
    };
    assert!(signal("-9"));
    while signal("-0") {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

#[tokio::test]
#[ignore = "needs the official servers from npm"]
async fn the_official_servers_are_imported_killed_and_used_again() {
    let modules = modules();
    let folder = tempfile::tempdir().unwrap();
    let folder = &folder.path().canonicalize().unwrap();
    let (files, everything) = tokio::join!(
        server(&modules, "filesystem", folder, folder).connect(),
        server(&modules, "everything", folder, Path::new("stdio")).connect(),
    );
    let files = files.unwrap();
    let everything = everything.unwrap();
    assert_eq!((files.skipped().len(), everything.skipped().len()), (0, 1));
    let tools = Registry::new().with(files).with(everything);
    let tools = Dispatcher::builder(tools)
        .timeout(Duration::from_secs(80))
        .build()
        .unwrap();

    let note = json!({"path": folder.join("note.txt"), "content": "High tide at six."});
    assert!(call(&tools, "filesystem_write_file", note).await.is_ok());
    soon(kill(folder, "filesystem")).await;
    let note = json!({"path": folder.join("note.txt")});
    let read = call(&tools, "filesystem_read_text_file", note)
        .await
        .to_model_json();
    assert_eq!(read.matches("High tide at six.").count(), 1, "{read}");

    std::fs::write(folder.join("a.png"), "pixels and more").unwrap();
    let picture = json!({"path": folder.join("a.png")});
    let picture = call(&tools, "filesystem_read_media_file", picture).await;
    assert_eq!(
        picture.media(),
        [Media::image("image/png", "pixels and more")]
    );

    assert!(!picture.to_model_json().contains("cGl4ZWxz"), "{picture}");

    // It is killed in the middle of a call, at the first report of progress.
    let reported = Arc::new(Notify::new());
    let listener = reported.clone();
    let long = json!({"duration": 600, "steps": 6000});
    let long = ToolCall::new("everything_trigger-long-running-operation", long)
        .with_progress(move |_| listener.notify_one());
    let session = Session::new(());
    let (died, ()) = soon(futures_util::future::join(
        tools.dispatch(&session, long),
        async {
            reported.notified().await;
            kill(folder, "everything").await;
        },
    ))
    .await;
    assert_eq!(
        (died.kind(), died.effect(), died.attempts()),
        (Some(ErrorKind::Unavailable), Some(Effect::Possible), 1)
    );
    let embedded = call(&tools, "everything_get-resource-reference", json!({})).await;
    assert!(
        embedded
            .to_model_json()
            .contains("This is a plaintext resource"),
        "{embedded}"
    );
}

#[tokio::test]
#[ignore = "needs the official servers from npm"]
async fn a_tool_that_runs_only_as_a_task_is_skipped() {
    let modules = modules();
    let folder = tempfile::tempdir().unwrap();
    let everything = server(&modules, "everything", folder.path(), Path::new("stdio"));
    let imported = everything.connect().await.unwrap();
    let [task] = imported.skipped() else {
        panic!("{imported:?}");
    };
    assert_eq!(task.name(), "simulate-research-query");
    assert!(task.reason().contains("task"), "{task:?}");
}

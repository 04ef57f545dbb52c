//! Standard input and output, with this test program as the child process.

use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tooldef::mcp::{Import, Server};
use tooldef::{Dispatcher, Effect, ErrorKind, Session, ToolCall, tool, tools};

use crate::client::{Dialect, STATELESS, listen, soon, text};

/// Print, as a careless tool would.
#[tool]
fn chatter() -> &'static str {
    print!("chatter");
    std::io::Write::flush(&mut std::io::stdout()).unwrap();
    "said"
}

/// End the process.
#[tool]
fn die() {
    std::process::exit(1)
}

/// Return more than the importer takes.
#[tool]
fn flood() -> String {
    "x".repeat(50_000)
}

const ROLE: &str = "TOOLDEF_TEST_CHILD";
const LIFELINE: &str = "TOOLDEF_TEST_LIFELINE";

#[tokio::test]
#[ignore = "the other tests run it as their child process"]
async fn process() {
    let Ok(role) = std::env::var(ROLE) else {
        return;
    };
    let _lifeline = match std::env::var(LIFELINE) {
        Ok(address) => Some(TcpStream::connect(address).await.unwrap()),
        Err(_) => None,
    };
    // Ends the line that the test harness has begun.
    println!("\nready");
    if role == "old" {
        let mut first = String::new();
        std::io::stdin().read_line(&mut first).unwrap();
        if first.contains(r#""initialize""#) {
            let server = Server::new(Dispatcher::builder(tools![flood]).build().unwrap());
            let input = first.as_bytes().chain(tokio::io::stdin());
            server
                .serve_streams(Session::new(()), input, tokio::io::stdout())
                .await
                .unwrap();
        }
        return;
    }
    if role != "mute" {
        let dispatcher = Dispatcher::builder(tools![chatter, die, flood])
            .build()
            .unwrap();
        Server::new(dispatcher)
            .serve_stdio(Session::new(()))
            .await
            .unwrap();
    }
    if role != "server" {
        std::future::pending::<()>().await;
    }
}

pub fn command(role: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "child::process", "--ignored", "--nocapture"]);
    command.env(ROLE, role);
    command
}

#[cfg(unix)]
#[tokio::test]
async fn what_a_tool_prints_goes_to_standard_error() {
    let mut command = tokio::process::Command::from(command("server"));
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.kill_on_drop(true).spawn().unwrap();
    let call = Dialect::new(STATELESS)
        .call("chatter", json!({}))
        .to_string();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(call.as_bytes())
        .await
        .unwrap();
    let output = soon(child.wait_with_output()).await.unwrap();
    assert!(output.status.success());
    let printed = String::from_utf8(output.stdout).unwrap();
    let reply: Value = serde_json::from_str(printed.split_once("ready\n").unwrap().1).unwrap();
    assert_eq!(text(&reply), "said");
    assert!(
        String::from_utf8(output.stderr)
            .unwrap()
            .contains("chatter")
    );
}

#[tokio::test]
async fn a_huge_reply_and_a_death_each_give_an_envelope() {
    let import = Import::command("child", || command("server")).reply_bytes(20_000);
    let dispatcher = Dispatcher::builder(import.connect().await.unwrap())
        .build()
        .unwrap();
    let session = Session::new(());
    let call = async |name| soon(dispatcher.dispatch(&session, ToolCall::new(name, ""))).await;
    assert!(
        call("child_flood")
            .await
            .error()
            .unwrap()
            .contains("too large")
    );
    assert_eq!(call("child_flood").await.kind(), Some(ErrorKind::Failed));

    let died = call("child_die").await;
    assert_eq!(died.kind(), Some(ErrorKind::Unavailable), "{died}");
    assert_eq!(
        (died.effect(), died.attempts()),
        (Some(Effect::Possible), 1)
    );
    // Only a child that has been started again can send this reply.
    let again = call("child_flood").await;
    assert!(again.error().unwrap().contains("too large"), "{again}");
}

#[tokio::test]
async fn a_child_ends_with_its_last_tool_or_an_abandoned_start() {
    // Neither ends by itself when its input does.
    for role in ["stubborn", "mute"] {
        let (listener, _) = listen().await;
        let address = listener.local_addr().unwrap().to_string();
        let command = move || {
            let mut command = command(role);
            command.env(LIFELINE, &address);
            command
        };
        let connecting = tokio::spawn(Import::command("child", command).connect());
        let (mut lifeline, _) = soon(listener.accept()).await.unwrap();
        if role == "mute" {
            connecting.abort();
        } else {
            let tools = connecting.await.unwrap().unwrap();
            let flood = tools.declare(|remote, tool| (remote.name() == "flood").then_some(tool));
            let (dispatcher, session) = (
                Dispatcher::builder(flood).build().unwrap(),
                Session::new(()),
            );
            assert!(
                dispatcher
                    .dispatch(&session, ToolCall::new("child_flood", ""))
                    .await
                    .is_ok()
            );
        }
        assert_eq!(soon(lifeline.read(&mut [0])).await.unwrap_or(0), 0);
    }
}

#[tokio::test]
async fn a_child_that_does_not_serve_is_an_error() {
    let error = async |import: Import| soon(import.connect()).await.unwrap_err().to_string();
    let mute = Import::command("c", || command("mute"));
    assert_eq!(
        error(mute.connect_timeout(std::time::Duration::from_millis(200))).await,
        "cannot import the MCP server `c`: it did not list its tools within 200ms"
    );
    let missing = error(Import::command("c", || Command::new("./no-such-server"))).await;
    assert!(
        missing.contains(r#""./no-such-server" did not start"#),
        "{missing}"
    );
    let with_header = Import::command("c", || command("server")).header("a", "b");
    assert!(error(with_header).await.contains("takes no headers"));
}

#[tokio::test]
async fn a_server_that_ends_unless_it_is_initialised_first_is_imported() {
    let imported = Import::command("child", || command("old")).connect();
    assert_eq!(soon(imported).await.unwrap().tools()[0].name(), "flood");
}

//! Idle connections and hung tools do not stop the server.

use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::TcpStream;
use tokio::process::{Child, ChildStdout, Command};
use tooldef::mcp::Server;
use tooldef::{Dispatcher, Session, tool, tools};

use crate::client::{Dialect, STATELESS, Site, Web, failure, soon, text};
use crate::fixtures;

const HALF_A_HEADER: &str = "POST /mcp HTTP/1.1\r\nhost: loc";

async fn send(url: &str, text: &str) -> TcpStream {
    let address = url.trim_start_matches("http://").trim_end_matches("/mcp");
    let mut stream = TcpStream::connect(address).await.unwrap();
    stream.write_all(text.as_bytes()).await.unwrap();
    stream
}

#[tokio::test(start_paused = true)]
async fn a_connection_that_is_idle_or_sends_half_a_header_is_closed() {
    let site = Site::start(fixtures::server()).await;
    for sent in [
        "",
        HALF_A_HEADER,
        "GET /mcp HTTP/1.1\r\nhost: localhost\r\n\r\n",
    ] {
        let mut stream = send(&site.url, sent).await;
        // A paused clock jumps whenever the sockets are quiet, so it must jump in small steps.
        let mut received = Vec::new();
        let closed = async {
            let step = Duration::from_millis(100);
            while tokio::time::timeout(step, stream.read_to_end(&mut received))
                .await
                .is_err()
            {}
        };
        soon(closed).await;
        assert_eq!(
            received.starts_with(b"HTTP/1.1 401"),
            sent.starts_with("GET")
        );
    }
}

/// Never return.
#[tool(read_only, timeout = "50ms")]
fn hang() {
    loop {
        std::thread::park();
    }
}

const ROLE: &str = "TOOLDEF_TEST_SERVER";

#[test]
#[ignore = "the other tests run it as their child process"]
fn process() {
    let Ok(role) = std::env::var(ROLE) else {
        return;
    };
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime
        .max_blocking_threads(2)
        .enable_all()
        .build()
        .unwrap();
    runtime.block_on(async {
        if role == "http" {
            let site = Site::start(fixtures::server()).await;
            println!("\nready {}", site.url);
            return site.served.await.unwrap().unwrap();
        }
        println!("\nready ");
        let server = Server::new(Dispatcher::builder(tools![hang]).build().unwrap());
        server.serve_stdio(Session::new(())).await.unwrap();
    });
}

/// Starts a server that may open 64 files. Returns it with its output and its URL.
#[cfg(unix)]
async fn start(role: &str) -> (Child, Lines<BufReader<ChildStdout>>, String) {
    let mut child = Command::new("sh")
        .args(["-c", r#"ulimit -n 64 && exec "$@""#, "sh"])
        .arg(std::env::current_exe().unwrap())
        .args(["--exact", "staying_up::process", "--ignored", "--nocapture"])
        .env(ROLE, role)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut output = BufReader::new(child.stdout.take().unwrap()).lines();
    loop {
        let line = soon(output.next_line()).await.unwrap().unwrap();
        if let Some(url) = line.strip_prefix("ready ") {
            return (child, output, url.to_owned());
        }
    }
}

#[cfg(unix)]
#[tokio::test]
async fn idle_connections_give_way_when_descriptors_run_out() {
    let (_child, _output, url) = start("http").await;
    // Waiting for these to time out, 60 at a time, would take longer than `soon` allows.
    let mut idle = Vec::new();
    for sent in ["", HALF_A_HEADER].repeat(200) {
        idle.push(soon(send(&url, sent)).await);
    }
    let web = Web::open(&url, "bob", STATELESS).await;
    assert_eq!(text(&web.call("add", json!({"a": 1, "b": 2})).await), "3");
}

#[cfg(unix)]
#[tokio::test]
async fn hung_blocking_tools_do_not_silence_standard_output() {
    let (mut child, mut output, _) = start("stdio").await;
    let mut input = child.stdin.take().unwrap();
    let call = format!("{}\n", Dialect::new(STATELESS).call("hang", json!({})));
    // The first two take the whole blocking pool.
    for _ in 0..4 {
        input.write_all(call.as_bytes()).await.unwrap();
        let line = soon(output.next_line()).await.unwrap().unwrap();
        let reply: Value = serde_json::from_str(&line).unwrap();
        assert!(failure(&reply).contains("`hang`"), "{reply}");
    }
}

//! Other processes. Each is this test program again, running the payments example's own code,
//! since Cargo does not build an example for a test.

#[expect(dead_code, reason = "`child` stands in for its `main`")]
#[path = "../../../examples/payments/main.rs"]
mod example;

use std::process::{ExitCode, Stdio};
use std::{env, fs};

use clap::Parser;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

use super::site::Site;
use crate::shop::soon;

const ARGUMENTS: &str = "TOOLDEF_TEST_CHILD";

/// Parts the harness's own output from the program's.
const READY: &str = "ready";

#[test]
#[ignore = "the entry point of the processes that other tests start"]
fn child() {
    let Ok(arguments) = env::var(ARGUMENTS) else {
        return;
    };
    let arguments: Vec<String> = serde_json::from_str(&arguments).unwrap();
    println!("\n{READY}");
    let code = match arguments[0].as_str() {
        "payments" => example::run(example::Options::parse_from(arguments)),
        "bank" => super::transactions::serve(&arguments[1]),
        "desk" => super::desk::serve(&arguments[1], &arguments[2], &arguments[3]),
        _ => super::approval::answer_approvals(&arguments[1], &arguments[2]),
    };
    std::process::exit(i32::from(code != ExitCode::SUCCESS));
}

pub struct Process {
    child: Child,
    output: Lines<BufReader<ChildStdout>>,
}

impl Process {
    pub async fn start(arguments: &[&str]) -> Self {
        let mut child = Command::new(env::current_exe().unwrap())
            .args([
                "durable::child::child",
                "--exact",
                "--ignored",
                "--nocapture",
            ])
            .env(ARGUMENTS, json!(arguments).to_string())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let mut output = BufReader::new(child.stdout.take().unwrap()).lines();
        while output.next_line().await.unwrap().expect("no child ran") != READY {}
        Self { child, output }
    }

    pub async fn payments(site: &Site, more: &[&str]) -> Self {
        let ledger = site.file("ledger");
        let usual = [
            "payments",
            "--store",
            &site.address,
            "--ledger",
            ledger.to_str().unwrap(),
        ];
        Self::start(&[&usual, more].concat()).await
    }

    pub async fn send(&mut self, input: impl AsRef<[u8]>) {
        let stdin = self.child.stdin.as_mut().unwrap();
        stdin.write_all(input.as_ref()).await.unwrap();
    }

    pub async fn next(&mut self) -> Option<Value> {
        loop {
            let line = soon("a line", self.output.next_line()).await.unwrap()?;
            // The harness reports a test that has run for a minute.
            if !line.starts_with("test ") {
                return Some(serde_json::from_str(&line).unwrap());
            }
        }
    }

    async fn rest(&mut self) -> Vec<Value> {
        drop(self.child.stdin.take());
        let mut lines = Vec::new();
        while let Some(line) = self.next().await {
            lines.push(line);
        }
        lines
    }

    /// What it printed, or its complaint if it failed.
    pub async fn finish(mut self) -> Result<Vec<Value>, String> {
        let lines = self.rest().await;
        let ended = self.child.wait_with_output().await.unwrap();
        if ended.status.success() {
            Ok(lines)
        } else {
            Err(String::from_utf8(ended.stderr).unwrap())
        }
    }

    pub async fn answer(mut self, input: impl AsRef<[u8]>) -> Vec<Value> {
        self.send(input).await;
        self.finish().await.unwrap()
    }

    /// SIGKILL. Returns what it had printed.
    pub async fn kill(mut self) -> Vec<Value> {
        self.child.kill().await.unwrap();
        self.rest().await
    }
}

pub fn pay(order: &str, cents: u32) -> String {
    let arguments = json!({"order": order, "cents": cents});
    format!(
        "{}\n",
        json!({"id": "c1", "name": "pay", "arguments": arguments})
    )
}

/// The orders in the ledger, sorted.
pub fn paid(site: &Site) -> Vec<String> {
    let ledger = fs::read_to_string(site.file("ledger")).unwrap_or_default();
    let order = |line| {
        let entry: Value = serde_json::from_str(line).unwrap();
        entry["order"].as_str().unwrap().to_owned()
    };
    let mut orders: Vec<_> = ledger.lines().map(order).collect();
    orders.sort();
    orders
}

/// An envelope's kind, or `ok`.
pub fn kind(envelope: &Value) -> &str {
    assert_eq!(envelope["ok"], envelope["detail"].is_null(), "{envelope}");
    envelope["detail"]["kind"].as_str().unwrap_or("ok")
}

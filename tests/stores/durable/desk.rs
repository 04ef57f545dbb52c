//! Held calls that are answered at the desks of other processes.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use tooldef::{
    ApprovalId, Dispatcher, Envelope, ErrorKind, Plan, Session, ToolCall, ToolError, WaitingCall,
    tool, tools,
};

use super::child::{Process, kind, paid};
use super::site::{Site, open};

on_each_store!(
    one_of_many_racing_answers_counts,
    a_yes_outlasts_a_kill_before_the_run,
    a_plan_that_changes_after_the_yes_is_held_again,
);

struct Shop {
    folder: PathBuf,
    /// Whether a plan waits for the process to be killed.
    stops: bool,
}

impl Shop {
    async fn price(&self) -> Result<Plan<u64>, ToolError> {
        if self.stops {
            println!("{}", json!("stopped"));
            std::future::pending::<()>().await;
        }
        let price = fs::read_to_string(self.folder.join("price")).unwrap();
        Ok(Plan::new(price.parse().unwrap()).hold("a manager must look"))
    }
}

/// Refund an order's price.
#[tool(idempotency_key = "refund:{order}")]
async fn refund(
    #[state] shop: &Shop,
    order: &str,
    #[plan(shop.price().await)] cents: &u64,
) -> io::Result<u64> {
    let ledger = shop.folder.join("ledger");
    let mut ledger = File::options().create(true).append(true).open(ledger)?;
    ledger.write_all(format!("{}\n", json!({"order": order})).as_bytes())?;
    Ok(*cents)
}

struct Host {
    dispatcher: Dispatcher<Shop>,
    folder: PathBuf,
}

impl Host {
    async fn new(address: &str, folder: PathBuf, lease: Duration) -> Self {
        let builder = Dispatcher::builder(tools![refund]).store(open(address).await.unwrap());
        let dispatcher = builder.lease(lease).build().unwrap();
        Self { dispatcher, folder }
    }

    async fn on(site: &Site) -> Self {
        fs::write(site.file("price"), "480").unwrap();
        Self::new(&site.address, site.file(""), Duration::from_secs(30)).await
    }

    async fn send(&self, order: &str, stops: bool) -> Envelope {
        let folder = self.folder.clone();
        let session = Session::new(Shop { folder, stops }).with_scope("shop");
        let session = session.with_id("chat").with_actor("clerk");
        let call = ToolCall::new("refund", json!({"order": order}));
        self.dispatcher.dispatch(&session, call).await
    }

    /// Sends a call that must be held, and gives the desk's only entry.
    async fn hold(&self, order: &str) -> WaitingCall {
        let held = self.send(order, false).await;
        assert!(held.pending().is_some(), "{held}");
        let mut waiting = self.dispatcher.desk("shop").waiting(10).await.unwrap();
        assert_eq!(waiting.len(), 1);
        waiting.remove(0)
    }
}

/// A child process. A line is `approve ID`, `refuse ID`, `send ORDER` or `stop ORDER`.
#[tokio::main]
pub async fn serve(address: &str, folder: &str, lease_ms: &str) -> ExitCode {
    let lease = Duration::from_millis(lease_ms.parse().unwrap());
    let host = Host::new(address, folder.into(), lease).await;
    let desk = host.dispatcher.desk("shop");
    for line in io::stdin().lines() {
        let line = line.unwrap();
        let (command, subject) = line.split_once(' ').unwrap();
        let answered = match command {
            "approve" => {
                desk.approve(subject.parse::<ApprovalId>().unwrap(), "manager")
                    .await
            }
            "refuse" => {
                desk.refuse(subject.parse::<ApprovalId>().unwrap(), "manager", "no")
                    .await
            }
            _ => {
                println!("{}", host.send(subject, command == "stop").await);
                continue;
            }
        };
        println!(
            "{}",
            json!(answered.map_err(|error| format!("{error:?}")).err())
        );
    }
    ExitCode::SUCCESS
}

async fn start(site: &Site, lease_ms: &str) -> Process {
    let folder = site.file("");
    Process::start(&["desk", &site.address, folder.to_str().unwrap(), lease_ms]).await
}

async fn ask(process: &mut Process, line: String) -> Value {
    process.send(line + "\n").await;
    process.next().await.unwrap()
}

async fn one_of_many_racing_answers_counts(site: Site) {
    let clerk = Host::on(&site).await;
    let mut managers = join_all((0..4).map(|_| start(&site, "30000"))).await;
    let mut approved = Vec::new();
    for round in 10..30 {
        let order = format!("A{round}");
        let id = clerk.hold(&order).await.id();
        let mut commands = ["approve", "approve", "refuse", "refuse"];
        commands.rotate_left(round % 4);
        let clicks = managers.iter_mut().zip(commands);
        let clicks = clicks.map(|(manager, command)| ask(manager, format!("{command} {id}")));
        let errors = join_all(clicks).await;
        let late = errors.iter().filter(|error| *error == "NotWaiting");
        assert_eq!(late.count(), 3, "{errors:?}");

        if commands[errors.iter().position(Value::is_null).unwrap()] == "refuse" {
            let denied = clerk.send(&order, false).await;
            assert_eq!(denied.kind(), Some(ErrorKind::Denied), "{denied}");
            continue;
        }
        let repeats = managers.iter_mut();
        for envelope in join_all(repeats.map(|host| ask(host, format!("send {order}")))).await {
            assert_eq!(envelope["value"], 480, "{envelope}");
        }
        approved.push(order);
    }
    assert_eq!(paid(&site), approved);
}

async fn a_yes_outlasts_a_kill_before_the_run(site: Site) {
    let clerk = Host::on(&site).await;
    let id = clerk.hold("A1").await.id();
    let mut doomed = start(&site, "300").await;
    assert_eq!(ask(&mut doomed, format!("approve {id}")).await, Value::Null);
    assert_eq!(ask(&mut doomed, "stop A1".into()).await, "stopped");
    doomed.kill().await;
    assert!(paid(&site).is_empty());

    let heir = start(&site, "30000").await;
    let envelopes = heir.answer("send A1\nsend A1\n").await;
    assert_eq!(envelopes.iter().map(kind).collect::<Vec<_>>(), ["ok"; 2]);
    assert_eq!(paid(&site), ["A1"]);
    assert_eq!(site.count("kind = 'unfinished'").await, 0);
}

async fn a_plan_that_changes_after_the_yes_is_held_again(site: Site) {
    let clerk = Host::on(&site).await;
    let mut manager = start(&site, "30000").await;
    let first = clerk.hold("A1").await;
    assert_eq!(first.plan(), Some(&json!(480)));
    let first_yes = format!("approve {}", first.id());
    assert_eq!(ask(&mut manager, first_yes.clone()).await, Value::Null);

    fs::write(site.file("price"), "4800").unwrap();
    let second = clerk.hold("A1").await;
    assert_eq!(second.plan(), Some(&json!(4800)));
    assert_eq!(ask(&mut manager, first_yes).await, "NotWaiting");
    assert!(paid(&site).is_empty());

    let second_yes = format!("approve {}", second.id());
    assert_eq!(ask(&mut manager, second_yes).await, Value::Null);
    assert_eq!(clerk.send("A1", false).await.value(), Some(&json!(4800)));
    assert_eq!(paid(&site), ["A1"]);
}

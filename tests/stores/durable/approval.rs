//! An approval is good for one execution, among all the processes that share a store.

use std::fs::File;
use std::io::{self, Write};
use std::process::ExitCode;

use futures_util::future::join_all;
use serde_json::json;
use tooldef::{Dispatcher, ErrorKind, PendingCall, Session, ToolCall, tool, tools};

use super::child::{Process, kind, paid};
use super::site::{Site, open};

on_each_store!(
    one_of_four_processes_uses_an_approval,
    a_refusal_holds_in_every_process
);

/// Refund an order. It has no key, so only its approval keeps it from running twice.
#[tool(approval)]
fn refund(#[state] ledger: &String, order: String) -> io::Result<()> {
    let mut ledger = File::options().create(true).append(true).open(ledger)?;
    ledger.write_all(format!("{}\n", json!({"order": order})).as_bytes())
}

async fn host(address: &str, ledger: &str) -> (Dispatcher<String>, Session<String>) {
    let builder = Dispatcher::builder(tools![refund]).store(open(address).await.unwrap());
    let session = Session::new(ledger.to_owned()).with_id("chat");
    (builder.build().unwrap(), session)
}

/// A child process, which approves the pending call on each line.
#[tokio::main]
pub async fn answer_approvals(address: &str, ledger: &str) -> ExitCode {
    let (dispatcher, session) = host(address, ledger).await;
    for line in io::stdin().lines() {
        let pending: PendingCall = serde_json::from_str(&line.unwrap()).unwrap();
        println!("{}", dispatcher.dispatch(&session, pending.approve()).await);
    }
    ExitCode::SUCCESS
}

fn ledger(site: &Site) -> String {
    site.file("ledger").display().to_string()
}

async fn approver(site: &Site) -> Process {
    Process::start(&["approver", &site.address, &ledger(site)]).await
}

async fn request(host: &(Dispatcher<String>, Session<String>), order: &str) -> PendingCall {
    let call = ToolCall::new("refund", json!({"order": order})).with_id(order);
    let envelope = host.0.dispatch(&host.1, call).await;
    envelope.pending().unwrap().clone()
}

fn line(pending: &PendingCall) -> String {
    format!("{}\n", json!(pending))
}

async fn one_of_four_processes_uses_an_approval(site: Site) {
    let asker = host(&site.address, &ledger(&site)).await;
    let orders: Vec<_> = (10..30).map(|number| format!("A{number}")).collect();
    let pending = join_all(orders.iter().map(|order| request(&asker, order))).await;
    drop(asker);

    let mut approvers = join_all((0..4).map(|_| approver(&site))).await;
    for pending in &pending {
        join_all(
            approvers
                .iter_mut()
                .map(|approver| approver.send(line(pending))),
        )
        .await;
        let envelopes = join_all(approvers.iter_mut().map(Process::next)).await;
        let mut kinds: Vec<_> = envelopes.iter().flatten().map(kind).collect();
        kinds.sort_unstable();
        assert_eq!(kinds, ["denied", "denied", "denied", "ok"]);
    }
    let after_a_restart = approver(&site).await.answer(line(&pending[0])).await;
    assert_eq!(kind(&after_a_restart[0]), "denied");
    assert_eq!(paid(&site), orders);
}

async fn a_refusal_holds_in_every_process(site: Site) {
    let asker = host(&site.address, &ledger(&site)).await;
    let pending = request(&asker, "A1").await;
    let refused = asker.0.dispatch(&asker.1, pending.refuse("too much")).await;
    assert_eq!(refused.kind(), Some(ErrorKind::Denied));

    let envelopes = approver(&site).await.answer(line(&pending)).await;
    assert_eq!(kind(&envelopes[0]), "denied");
    assert!(paid(&site).is_empty());
}

//! The tools, with a scripted model and no server.

use back_office::Office;
use back_office::staff::Staff;
use futures_util::future::join_all;
use serde_json::{Value, json};
use tempfile::TempDir;
use tooldef::agent::Agent;
use tooldef::provider::{Anthropic, OpenAiChat};
use tooldef::testing::{ScriptedModel, Step, assert_manifest, assert_sendable};
use tooldef::{Envelope, ErrorKind, ToolCall};

async fn office() -> (Office, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let office = Office::open(&folder.path().join("shop.db")).await.unwrap();
    (office, folder)
}

fn refund(order: &str, cents: i64) -> Value {
    json!({"order": order, "cents": cents, "why": "it broke"})
}

async fn call(office: &Office, staff: &str, tool: &str, arguments: Value) -> Envelope {
    let session = office.session(Staff::named(staff).unwrap(), staff);
    let call = ToolCall::new(tool, arguments);
    office.dispatcher.dispatch(&session, call).await
}

async fn refunds(office: &Office) -> Vec<u32> {
    let select = sqlx::query_scalar("SELECT cents FROM refunds");
    select.fetch_all(&office.pool).await.unwrap()
}

#[tokio::test]
async fn the_tools_are_as_they_were_reviewed() {
    let (office, _folder) = office().await;
    assert_manifest(&office.dispatcher, "tools.json");
    assert_sendable(&office.dispatcher, Anthropic::new().strict());
    assert_sendable(&office.dispatcher, OpenAiChat::new().strict());
}

#[tokio::test]
async fn a_model_can_correct_a_refund_that_was_too_large() {
    let (office, _folder) = office().await;
    let steps = [
        Step::call("refund", refund("N-2", 4000)),
        Step::call("refund", refund("N-2", 3550)),
        Step::text("I refunded the whole price."),
    ];
    let model = ScriptedModel::new(Anthropic::new(), steps);
    let session = office.session(Staff::named("north-clerk").unwrap(), "conversation-1");
    let agent = Agent::new(&model, office.dispatcher.clone());
    let run = agent.ask(&session, "Refund the lamp.").await;

    assert_eq!(run.answer(), Some("I refunded the whole price."));
    assert!(model.requests()[1].to_string().contains("cost only 3550"));
    assert_eq!(refunds(&office).await, [3550]);
}

#[tokio::test]
async fn an_order_is_refunded_once_whoever_asks() {
    let (office, _folder) = office().await;
    let race = (0..20).map(|_| call(&office, "north-clerk", "refund", refund("N-2", 2000)));
    let race = join_all(race).await;
    let colleague = call(&office, "north-manager", "refund", refund("N-2", 2000)).await;
    let other = call(&office, "north-clerk", "refund", refund("N-2", 500)).await;

    assert!(race.iter().all(Envelope::is_ok), "{race:?}");
    assert_eq!(race.iter().filter(|call| call.is_replay()).count(), 19);
    assert_eq!(colleague.kind(), Some(ErrorKind::Conflict));
    assert_eq!(other.kind(), Some(ErrorKind::Conflict));
    assert_eq!(refunds(&office).await, [2000]);
}

#[tokio::test]
async fn only_a_refund_that_can_be_paid_waits_for_a_manager() {
    let (office, _folder) = office().await;
    for (staff, cents, kind) in [
        ("north-clerk", 42_001, ErrorKind::Failed),
        ("north-clerk", -200, ErrorKind::InvalidArguments),
        ("south-clerk", 10_001, ErrorKind::Failed),
        ("north-clerk", 10_001, ErrorKind::ApprovalRequired),
    ] {
        let envelope = call(&office, staff, "refund", refund("N-1", cents)).await;
        assert_eq!(envelope.kind(), Some(kind), "{staff}, {cents}");
    }
    let waiting = office.dispatcher.desk("north").waiting(10).await.unwrap();
    assert_eq!(waiting.len(), 1);
    assert!(refunds(&office).await.is_empty());
}

#[tokio::test]
async fn a_card_that_changed_after_the_yes_is_shown_again() {
    let (office, _folder) = office().await;
    let desk = office.dispatcher.desk("north");
    call(&office, "north-clerk", "refund", refund("N-1", 25_000)).await;
    let id = desk.waiting(1).await.unwrap()[0].id();
    desk.approve(id, "north-manager").await.unwrap();
    let change = sqlx::query("UPDATE orders SET card = 'Visa ending 9999'");
    change.execute(&office.pool).await.unwrap();

    call(&office, "north-clerk", "refund", refund("N-1", 25_000)).await;
    let waiting = desk.waiting(1).await.unwrap();
    assert_eq!(waiting[0].plan().unwrap()["card"], "Visa ending 9999");
    assert!(refunds(&office).await.is_empty());
}

#[tokio::test]
async fn each_tenant_has_its_own_orders() {
    let (office, _folder) = office().await;
    let orders = call(&office, "south-clerk", "list_orders", json!({})).await;
    let chair = json!({"id": "S-1", "item": "chair", "cents": 18_000, "refunded_cents": 0});
    assert_eq!(orders.value(), Some(&json!([chair])));
    let parcel = call(&office, "south-clerk", "reship", json!({"order": "N-1"})).await;
    assert!(parcel.error().unwrap().contains("no such order"));
}

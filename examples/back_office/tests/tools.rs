//! The tools and their policy, with a scripted model and no server.

use std::num::NonZeroU32;

use back_office::database::Database;
use back_office::staff::Staff;
use back_office::{Office, audit};
use governor::Quota;
use serde_json::{Value, json};
use tooldef::agent::Agent;
use tooldef::provider::{Anthropic, OpenAiChat};
use tooldef::testing::{Fault, FaultyStore, ScriptedModel, Step, assert_manifest, assert_sendable};
use tooldef::{Envelope, ErrorKind, ToolCall};

const DESK: &str = "11111111-1111-4111-8111-111111111111";
const LAMP: &str = "22222222-2222-4222-8222-222222222222";
const IBAN: &str = "GB33BUKB20201555555555";
const THREE_AN_HOUR: Quota = Quota::per_hour(NonZeroU32::new(3).unwrap());

fn office() -> Office {
    let database = Database::open(":memory:").unwrap();
    Office::new(database, FaultyStore::new(), THREE_AN_HOUR).unwrap()
}

fn refund(order: &str, amount: &str) -> Value {
    json!({"order": order, "amount": amount, "account": IBAN})
}

async fn call(office: &Office, staff: &str, tool: &str, arguments: Value) -> Envelope {
    let session = office.session(Staff::named(staff).unwrap(), staff);
    let call = ToolCall::new(tool, arguments);
    office.dispatcher.dispatch(&session, call).await
}

async fn refunded_of_lamp(office: &Office) -> Value {
    let orders = call(office, "north-clerk", "list_orders", json!({})).await;
    orders.value().unwrap()[1]["refunded"].clone()
}

#[test]
fn the_tools_are_as_they_were_reviewed() {
    let dispatcher = office().dispatcher;
    assert_manifest(&dispatcher, "tools.json");
    assert_sendable(&dispatcher, Anthropic::new().strict());
    assert_sendable(&dispatcher, OpenAiChat::new().strict());
}

#[tokio::test]
async fn a_model_can_correct_a_refund_that_was_too_large() {
    let office = office();
    let steps = [
        Step::call("refund", refund(LAMP, "40")),
        Step::call("refund", refund(LAMP, "35.50")),
        Step::text("I refunded the whole price."),
    ];
    let model = ScriptedModel::new(Anthropic::new(), steps);
    let session = office.session(Staff::named("north-clerk").unwrap(), "conversation-1");
    let agent = Agent::new(&model, office.dispatcher.clone());
    let run = agent.ask(&session, "Refund the lamp.").await;

    assert_eq!(run.answer(), Some("I refunded the whole price."));
    assert!(model.requests()[1].to_string().contains("cost only 35.50"));
    assert_eq!(refunded_of_lamp(&office).await, "35.50");
}

#[tokio::test]
async fn an_order_is_refunded_once_whoever_asks() {
    let office = office();
    let first = call(&office, "north-clerk", "refund", refund(LAMP, "20")).await;
    let same = call(&office, "north-manager", "refund", refund(LAMP, "20.00")).await;
    let other = call(&office, "north-clerk", "refund", refund(LAMP, "5")).await;

    assert!(first.is_ok() && same.is_replay());
    assert_eq!(other.kind(), Some(ErrorKind::Conflict));
    assert_eq!(refunded_of_lamp(&office).await, "20");
}

#[tokio::test]
async fn an_order_is_not_paid_again_once_its_key_is_forgotten() {
    let office = office();
    let first = call(&office, "north-clerk", "refund", refund(LAMP, "20")).await;
    let later = Office::new(office.database, FaultyStore::new(), THREE_AN_HOUR).unwrap();
    let other = call(&later, "north-clerk", "refund", refund(LAMP, "5")).await;
    let same = call(&later, "north-clerk", "refund", refund(LAMP, "20")).await;

    assert_eq!(other.kind(), Some(ErrorKind::Failed));
    assert!(same.is_ok() && !same.is_replay());
    assert_eq!(same.value(), first.value());
    assert_eq!(refunded_of_lamp(&later).await, "20");
}

#[tokio::test]
async fn only_a_refund_that_can_be_paid_waits_for_a_manager() {
    let office = office();
    for (staff, amount, kind) in [
        ("north-clerk", "100.01", ErrorKind::ApprovalRequired),
        ("north-clerk", "100.005", ErrorKind::Denied),
        ("north-clerk", "420.01", ErrorKind::Denied),
        ("north-clerk", "-200", ErrorKind::InvalidArguments),
        ("south-clerk", "100.01", ErrorKind::Denied),
    ] {
        let envelope = call(&office, staff, "refund", refund(DESK, amount)).await;
        assert_eq!(envelope.kind(), Some(kind), "{staff}, {amount}");
    }
}

#[tokio::test]
async fn each_tenant_has_its_own_orders_and_rate_limit() {
    let office = office();
    for _ in 0..3 {
        let orders = call(&office, "north-clerk", "list_orders", json!({})).await;
        assert_eq!(orders.value().unwrap().as_array().unwrap().len(), 2);
    }
    let limited = call(&office, "north-manager", "list_orders", json!({})).await;
    assert_eq!(limited.kind(), Some(ErrorKind::Unavailable));
    assert!(limited.retry_after().is_some());

    let orders = call(&office, "south-clerk", "list_orders", json!({})).await;
    assert_eq!(orders.value().unwrap()[0]["item"], "chair");
}

#[tokio::test]
async fn nothing_is_paid_while_the_store_is_down() {
    let store = FaultyStore::new();
    let database = Database::open(":memory:").unwrap();
    let office = Office::new(database, store.clone(), THREE_AN_HOUR).unwrap();
    store.fail(Fault::Down);

    let envelope = call(&office, "north-clerk", "refund", refund(LAMP, "20")).await;
    assert_eq!(envelope.kind(), Some(ErrorKind::Unavailable));
    assert_eq!(refunded_of_lamp(&office).await, Value::Null);
}

#[tokio::test]
async fn a_mistyped_account_is_not_quoted() {
    let office = office();
    let mistyped = json!({"order": LAMP, "amount": 5, "account": IBAN.to_lowercase()});
    let envelope = call(&office, "north-clerk", "refund", mistyped).await;
    let log = audit::read(&office.database, "north").await.unwrap();

    assert_eq!(log[0]["outcome"], "invalid_arguments");
    assert!(!format!("{envelope} {log:?}").contains(&IBAN[8..]));
}

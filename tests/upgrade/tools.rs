//! The application that wrote the fixtures, with each key as its compile error says to write it.
#![expect(unused_variables, reason = "the arguments matter only to keys")]

use std::sync::{Arc, Mutex};

use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tooldef::store::Store;
use tooldef::{Decision, Dispatcher, IdempotencyKey, Registry, ToolError, tool, tools};
use uuid::Uuid;

type Outcome = Result<String, ToolError>;

/// Notes each run of a body, with the key that it forwarded. The old bodies answered `before`.
#[derive(Default)]
pub struct Bank(Mutex<Vec<Option<String>>>);

impl Bank {
    fn act(&self, key: Option<&IdempotencyKey>) -> Outcome {
        self.0.lock().unwrap().push(key.map(ToString::to_string));
        Ok("after".into())
    }

    /// The runs since this was last asked.
    pub fn take_runs(&self) -> Vec<Option<String>> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

#[derive(PartialEq, Serialize, Deserialize, JsonSchema)]
struct Address {
    street: String,
    floor: Option<u8>,
    #[serde(default)]
    country: String,
}

#[derive(PartialEq, Serialize, Deserialize, JsonSchema)]
struct Adjustment {
    #[serde(rename = "accountId")]
    account: String,
    cents: i64,
    memo: Option<String>,
}

/// Refund an order.
#[tool(idempotency_key = "refund:{order}")]
async fn refund(#[state] bank: &Bank, order: String, cents: u64) -> Outcome {
    bank.act(None)
}

/// Charge an order.
#[tool(idempotency_key = "charge:{order}", retries = 0)]
async fn charge(
    #[state] bank: &Bank,
    #[idempotency_key] key: &IdempotencyKey,
    order: String,
    cents: u64,
) -> Outcome {
    bank.act(Some(key))
}

/// Charge a fee.
#[tool(idempotency_key = "billing_fee:{order}", retries = 0)]
async fn billing_fee(
    #[state] bank: &Bank,
    #[idempotency_key] key: &IdempotencyKey,
    order: String,
) -> Outcome {
    bank.act(Some(key))
}

/// Ship a line.
#[tool(idempotency_key = "ship:{parcel}:{line}", retries = 0)]
async fn ship(
    #[state] bank: &Bank,
    #[idempotency_key] key: &IdempotencyKey,
    parcel: Uuid,
    line: u32,
) -> Outcome {
    bank.act(Some(key))
}

/// Settle an invoice.
#[tool(idempotency_key = "settle:{invoice}", retries = 0)]
async fn settle(
    #[state] bank: &Bank,
    #[idempotency_key] key: &IdempotencyKey,
    invoice: Uuid,
    amount: Decimal,
) -> Outcome {
    bank.act(Some(key))
}

/// Book a trip.
#[tool(idempotency_key = "book:{reference}:{seats}", retries = 0)]
async fn book(
    #[state] bank: &Bank,
    #[idempotency_key] key: &IdempotencyKey,
    #[arg(rename = "ref")] reference: String,
    #[arg(default = 1)] seats: u32,
    note: Option<String>,
    address: Option<Address>,
) -> Outcome {
    bank.act(Some(key))
}

/// Send a letter.
#[tool]
async fn mail(#[state] bank: &Bank, text: String) -> Outcome {
    bank.act(None)
}

/// Post a message.
#[tool(idempotency_key, timeout = "2s")]
async fn post(#[state] bank: &Bank, text: String) -> Outcome {
    bank.act(None)
}

/// Publish a message.
#[tool(idempotency_key, retries = 0)]
async fn publish(
    #[state] bank: &Bank,
    #[idempotency_key] key: &IdempotencyKey,
    text: String,
) -> Outcome {
    bank.act(Some(key))
}

/// Close an account.
#[tool(approval)]
async fn close(
    #[state] bank: &Bank,
    account: Uuid,
    #[arg(default = 30)] days: u32,
    note: Option<String>,
) -> Outcome {
    bank.act(None)
}

/// Withdraw money.
#[tool]
async fn withdraw(#[state] bank: &Bank, cents: u64) -> Outcome {
    bank.act(None)
}

/// Pay out.
#[tool(idempotency_key = "payout:{order}", retries = 0)]
async fn repay(
    #[state] bank: &Bank,
    #[idempotency_key] key: &IdempotencyKey,
    order: String,
) -> Outcome {
    bank.act(Some(key))
}

/// Wire money.
#[tool(idempotency_key = "transfer:{order}", retries = 0)]
async fn wire(
    #[state] bank: &Bank,
    #[idempotency_key] key: &IdempotencyKey,
    order: String,
) -> Outcome {
    bank.act(Some(key))
}

/// Void an order.
#[tool(approval, idempotency_key = "cancel:{order}")]
async fn void(#[state] bank: &Bank, order: String) -> Outcome {
    bank.act(None)
}

/// Claim a credit.
#[tool(idempotency_key = "credit:{month}", key_per_actor, retries = 0)]
async fn credit(
    #[state] bank: &Bank,
    #[idempotency_key] key: &IdempotencyKey,
    month: String,
) -> Outcome {
    bank.act(Some(key))
}

/// Adjust an account.
#[tool(idempotency_key = "adjust:{accountId}", retries = 0)]
async fn adjust(
    #[state] bank: &Bank,
    #[idempotency_key] key: &IdempotencyKey,
    #[arg(flatten)] adjustment: Adjustment,
) -> Outcome {
    bank.act(Some(key))
}

pub fn dispatcher(store: Arc<dyn Store>) -> Dispatcher<Bank> {
    let held = tools![withdraw].authorise(async |_| Ok(Decision::hold("it is a large sum")));
    let tools = Registry::new()
        .with(tools![refund, charge, ship, settle, book, credit, adjust])
        .with(tools![mail, post, publish, close, repay, wire, void])
        .with(tools![charge, billing_fee, repay].prefixed("billing"))
        .with(tools![charge].prefixed("billing").prefixed("eu"))
        .with(held);
    Dispatcher::builder(tools).store(store).build().unwrap()
}

//! A shop whose refunds need a manager, and which then writes to the customer.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use serde_json::json;
use tooldef::agent::Agent;
use tooldef::store::MemoryStore;
use tooldef::testing::{ScriptedModel, Step};
use tooldef::{Dispatcher, DispatcherBuilder, Plan, Session, ToolError, tool, tools};

use crate::script::{Log, script};
use crate::wire::Wire;

/// With this fee, the plan fails for the time being.
pub const BANK_IS_AWAY: u64 = u64::MAX;

#[derive(Default)]
pub struct Shop {
    pub log: Log,
    pub fee: AtomicU64,
}

impl Shop {
    fn price(&self) -> Result<Plan<u64>, ToolError> {
        match self.fee.load(SeqCst) {
            BANK_IS_AWAY => Err(ToolError::transient("The bank is away.")),
            fee => Ok(Plan::new(500 - fee).hold("it is a refund")),
        }
    }
}

/// Refund an order.
#[tool(idempotency_key = "refund:{order}")]
async fn refund(
    #[state] shop: &Shop,
    order: u8,
    #[plan(shop.price())] cents: &u64,
) -> Result<(), ToolError> {
    if order == 0 {
        return Err("The card is closed.".into());
    }
    shop.log.add(format!("refund {cents}"));
    Ok(())
}

/// Write to the customer.
#[tool]
async fn email(#[state] shop: &Shop, text: &str) {
    shop.log.add(format!("email {text}"));
}

/// Close the customer's account.
#[tool(approval)]
async fn close(#[state] shop: &Shop) {
    shop.log.add("close");
}

/// Look the customer up.
#[tool(read_only)]
async fn look(#[state] shop: &Shop) {
    shop.log.add("look");
}

pub fn dispatcher() -> Dispatcher<Shop> {
    builder().build().unwrap()
}

pub fn builder() -> DispatcherBuilder<Shop> {
    Dispatcher::builder(tools![refund, email, close, look]).store(Arc::new(MemoryStore::new()))
}

pub fn agent(tools: &Dispatcher<Shop>, steps: &[Step]) -> Agent<ScriptedModel, Shop> {
    Agent::new(script(Wire::Chat, steps), tools.clone())
}

pub fn clerk() -> Session<Shop> {
    Session::new(Shop::default())
        .with_id("conversation")
        .with_scope("shop")
        .with_actor("clerk")
}

pub fn refund_and_email(order: u8) -> Step {
    Step::call("refund", json!({"order": order})).and_call("email", json!({"text": "refunded"}))
}

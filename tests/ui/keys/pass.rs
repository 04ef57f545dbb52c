use tooldef::{IdempotencyKey, Registry, tool, tools};

/// Refund an order.
#[tool(idempotency_key = "refund:{order}:{part}")]
async fn refund(order: &str, part: Option<u32>) -> String {
    format!("{order} {part:?}")
}

/// Charge for an order.
#[tool(idempotency_key = "charge:{order}", resend_within = "12h")]
async fn charge(#[idempotency_key] key: &IdempotencyKey, order: &str) -> String {
    format!("{key} {order}")
}

/// Greet a customer once. The key's use of a parameter is a use.
#[tool(idempotency_key = "greet:{customer}:{type}")]
async fn greet(customer: &str, r#type: u8) {}

pub fn registry() -> Registry {
    tools![refund, charge, greet]
}

use tooldef::{Plan, Registry, ToolError, tool, tools};

async fn check(cents: u64) -> Result<Plan<u64>, ToolError> {
    Ok(Plan::new(cents))
}

/// Refund an order.
#[tool]
async fn refund(cents: u64, #[plan(check(cents).await)] amount: &u64) -> u64 {
    cents.min(*amount)
}

/// Refund an order, on a thread.
#[tool]
fn repay(cents: u64, #[plan(Ok(Plan::new(cents)))] amount: &u64) -> u64 {
    cents.min(*amount)
}

pub fn registry() -> Registry {
    tools![refund, repay]
}

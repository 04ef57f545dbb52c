//! Which calls may run, which need a manager, and how many a tenant may make.

use governor::clock::Clock;
use rusqlite::OptionalExtension;
use rust_decimal::Decimal;
use tooldef::{Decision, Next, Reply, Request, ToolError};
use uuid::Uuid;

use crate::{Desk, Error};

/// These checks come before the approval, so no manager is asked about a refund that cannot be paid.
pub async fn check_refund(call: Request<Desk>) -> Result<Decision, ToolError> {
    let amount: Decimal = call.argument("amount")?;
    // Another tenant's order gets the same answer as one that does not exist.
    let Some(price) = price_of(call.state(), call.argument("order")?).await? else {
        return Ok(Decision::deny("there is no such order"));
    };
    Ok(if amount.round_dp(2) != amount {
        Decision::deny("the amount must be in whole cents")
    } else if amount > price {
        Decision::deny(format!("the order cost only {price}"))
    } else if amount > Decimal::ONE_HUNDRED {
        Decision::hold("it is more than 100.00")
    } else {
        Decision::Allow
    })
}

async fn price_of(desk: &Desk, order: Uuid) -> Result<Option<Decimal>, Error> {
    let wanted = (order.to_string(), desk.tenant);
    let price = desk.database.run(move |connection| {
        let select = "SELECT price FROM orders WHERE id = ?1 AND tenant = ?2";
        let price = connection.query_row(select, wanted, |row| row.get::<_, String>(0));
        Ok(price.optional()?.map(|price| price.parse()).transpose()?)
    });
    price.await
}

pub async fn limit_rate(call: Request<Desk>, next: Next) -> Reply {
    let desk = call.state();
    match desk.limiter.check_key(&desk.tenant) {
        Ok(()) => next.run().await,
        Err(refusal) => {
            let wait = refusal.wait_time_from(desk.limiter.clock().now());
            next.refuse(ToolError::transient("there have been too many calls").retry_after(wait))
        }
    }
}

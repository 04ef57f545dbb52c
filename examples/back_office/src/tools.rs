//! What the model can do. Every query names the session's tenant.

use rusqlite::OptionalExtension;
use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::Serialize;
use tooldef::{IdempotencyKey, ToolError, tool};
use uuid::Uuid;

use crate::{Desk, Error};

#[derive(Serialize, JsonSchema)]
pub struct Order {
    pub id: Uuid,
    pub item: String,
    pub price: Decimal,
    pub refunded: Option<Decimal>,
}

#[derive(Serialize, JsonSchema)]
pub struct Receipt {
    pub order: Uuid,
    pub amount: Decimal,
}

/// List the shop's orders, with what has been refunded of each.
#[tool(read_only)]
pub async fn list_orders(#[state] desk: &Desk) -> Result<Vec<Order>, ToolError> {
    let tenant = desk.tenant;
    let orders = desk.database.run(move |connection| {
        let mut select = connection.prepare(
            "SELECT id, item, price, amount FROM orders LEFT JOIN refunds ON order_id = id
             WHERE tenant = ?1 ORDER BY id",
        )?;
        select.query_and_then([tenant], read_order)?.collect()
    });
    Ok(orders.await?)
}

fn read_order(row: &rusqlite::Row) -> Result<Order, Error> {
    let refunded: Option<String> = row.get("amount")?;
    Ok(Order {
        id: row.get::<_, String>("id")?.parse()?,
        item: row.get("item")?,
        price: row.get::<_, String>("price")?.parse()?,
        refunded: refunded.map(|amount| amount.parse()).transpose()?,
    })
}

/// Pay some or all of an order's price back. An order can be refunded once.
#[tool(destructive, idempotency_key = "refund:{order}")]
pub async fn refund(
    #[state] desk: &Desk,
    #[idempotency_key] key: &IdempotencyKey,
    order: Uuid,
    /// In euros.
    #[arg(range(min = 0.01, max = 5000))]
    amount: Decimal,
    /// The IBAN to pay to.
    #[arg(sensitive, pattern = "^[A-Z]{2}[0-9]{2}[A-Z0-9]{11,30}$")]
    account: String,
) -> Result<Receipt, ToolError> {
    let key = key.to_string();
    let paid = desk.database.run(move |connection| {
        // This row stands for the payment. It holds the key, so a call that is sent again after a
        // crash finds the row, pays nothing, and answers with what the first call did.
        connection.execute(
            "INSERT INTO refunds VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO NOTHING",
            (&key, order.to_string(), amount.to_string(), account),
        )?;
        let select = "SELECT amount FROM refunds WHERE key = ?1";
        let paid = connection.query_row(select, [&key], |row| row.get::<_, String>(0));
        Ok(paid.optional()?.map(|paid| paid.parse()).transpose()?)
    });
    match paid.await? {
        Some(amount) => Ok(Receipt { order, amount }),
        // Other arguments make another key. The store refuses them for a day, and the table for good.
        None => Err(ToolError::new("that order has already been refunded").no_effect()),
    }
}

//! What the model can do. It reaches an order only through a query that names the session's tenant.

use std::io;

use schemars::JsonSchema;
use serde::Serialize;
use sqlx::SqliteConnection;
use tooldef::{Plan, ToolError, tool};

use crate::Shop;

#[derive(Serialize, JsonSchema)]
pub struct Order {
    id: String,
    item: String,
    cents: u32,
    refunded_cents: u32,
}

/// List the shop's orders, with what has been refunded of each.
#[tool(read_only)]
pub async fn list_orders(#[state] shop: &Shop) -> sqlx::Result<Vec<Order>> {
    let select = sqlx::query_as(
        "SELECT id, item, cents, (SELECT coalesce(sum(cents), 0) FROM refunds WHERE order_id = id)
         FROM orders WHERE tenant = ? ORDER BY id",
    );
    let rows = select.bind(shop.tenant).fetch_all(&shop.pool).await?;
    let orders = rows
        .into_iter()
        .map(|(id, item, cents, refunded_cents)| Order {
            id,
            item,
            cents,
            refunded_cents,
        });
    Ok(orders.collect())
}

/// What a refund will do. It is what a manager approves, and then the receipt.
#[derive(Clone, Serialize, JsonSchema)]
pub struct Refund {
    order: String,
    item: String,
    cents: u32,
    card: String,
}

/// Pay some or all of an order's price back to its card. An order can be refunded once.
#[tool(destructive, idempotency_key = "refund:{order}", spends(refunded_cents = u64::from(cents)))]
pub async fn refund(
    #[state] shop: &Shop,
    #[transaction] db: &mut SqliteConnection,
    order: &str,
    #[arg(range(min = 1))] cents: u32,
    /// What the customer gave as the reason.
    #[arg(length(max = 500))]
    why: &str,
    #[plan(plan_refund(db, shop.tenant, order, cents).await)] refund: &Refund,
) -> sqlx::Result<Refund> {
    // This row is the payment. It is committed with the key, the approval and the spending.
    sqlx::query("INSERT INTO refunds VALUES (?, ?, ?, ?)")
        .bind(&refund.order)
        .bind(refund.cents)
        .bind(&refund.card)
        .bind(why)
        .execute(db)
        .await?;
    Ok(refund.clone())
}

async fn plan_refund(
    db: &mut SqliteConnection,
    tenant: &str,
    order: &str,
    cents: u32,
) -> Result<Plan<Refund>, ToolError> {
    let (item, price, card) = find(db, tenant, order).await?;
    if cents > price {
        return Err(ToolError::new(format!("the order cost only {price} cents")));
    }
    let order = order.to_owned();
    let plan = Plan::new(Refund {
        order,
        item,
        cents,
        card,
    });
    if cents > 10_000 {
        return Ok(plan.hold("it is more than 100.00"));
    }
    Ok(plan)
}

/// An order's item, price and card. Another tenant's order is answered as one that does not exist.
async fn find(
    db: impl sqlx::SqliteExecutor<'_>,
    tenant: &str,
    order: &str,
) -> Result<(String, u32, String), ToolError> {
    let select = sqlx::query_as("SELECT item, cents, card FROM orders WHERE tenant = ? AND id = ?");
    let found = select.bind(tenant).bind(order).fetch_optional(db).await;
    Ok(found
        .map_err(ToolError::internal)?
        .ok_or("there is no such order")?)
}

#[derive(Serialize)]
pub struct Parcel {
    item: String,
}

/// Have the courier bring a replacement for an order. An order can be replaced once.
#[tool(idempotency_key = "reship:{order}")]
pub async fn reship(
    #[state] shop: &Shop,
    order: &str,
    #[plan(plan_parcel(shop, order).await)] parcel: &Parcel,
) -> io::Result<()> {
    // No transaction reaches a courier. This stand-in hangs up on lamps, to show an unknown outcome.
    tracing::info!(order, item = parcel.item, "the courier is booked");
    if parcel.item == "lamp" {
        return Err(io::ErrorKind::ConnectionReset.into());
    }
    Ok(())
}

async fn plan_parcel(shop: &Shop, order: &str) -> Result<Plan<Parcel>, ToolError> {
    let (item, ..) = find(&shop.pool, shop.tenant, order).await?;
    Ok(Plan::new(Parcel { item }))
}

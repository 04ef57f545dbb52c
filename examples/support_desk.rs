//! A support desk for two tenants, with the policy in the dispatcher and none of it in the tools.
//! The model's calls and the supervisor's answer are scripted.
//!
//! `cargo run --example support_desk`

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tooldef::{
    Context, Decision, Dispatcher, Envelope, ErrorKind, PendingCall, Provides, Request, Session,
    ToolCall, ToolError, tool, tools,
};

/// A larger refund needs a supervisor.
const REFUND_WITHOUT_APPROVAL: u64 = 2000;

#[derive(Clone, serde::Serialize)]
struct Order {
    tenant: &'static str,
    cents: u64,
    refunded: u64,
}

struct Orders(tokio::sync::Mutex<BTreeMap<&'static str, Order>>);

/// A session's state. The model can name any order, but it has no say in the tenant.
struct Desk {
    tenant: &'static str,
    orders: Arc<Orders>,
}

impl Provides<Orders> for Desk {
    fn provide(&self) -> &Orders {
        &self.orders
    }
}

/// Look up an order.
#[tool(read_only)]
async fn look_up(#[state] orders: &Orders, order: &str) -> Result<Order, ToolError> {
    Ok(orders
        .0
        .lock()
        .await
        .get(order)
        .ok_or("no such order")?
        .clone())
}

/// Refund an order, once.
#[tool(destructive, idempotency_key = "refund:{order}")]
async fn refund(
    #[state] orders: &Orders,
    order: &str,
    #[arg(range(min = 1))] cents: u64,
) -> Result<Order, ToolError> {
    let mut orders = orders.0.lock().await;
    let Some(order) = orders.get_mut(order).filter(|order| cents <= order.cents) else {
        return Err(ToolError::new("that is more than the order cost").no_effect());
    };
    order.refunded += cents;
    Ok(order.clone())
}

/// Ask the courier where an order is.
#[tool(read_only, backoff = "20ms")]
async fn track(#[context] cx: &Context, order: &str) -> Result<String, ToolError> {
    // The courier's service answers every third request.
    match cx.attempt() {
        ..3 => Err(ToolError::transient("the courier's service is busy")),
        _ => Ok(format!("{order} is out for delivery")),
    }
}

async fn own_orders_only(call: Request<Desk>) -> Result<Decision, ToolError> {
    let (desk, id) = (call.state(), call.arguments()["order"].as_str());
    let orders = desk.orders.0.lock().await;
    Ok(match id.and_then(|id| orders.get(id)) {
        Some(order) if order.tenant == desk.tenant => Decision::Allow,
        // The same words for a missing order, so that the model cannot probe for other tenants'.
        _ => Decision::deny("this account has no such order"),
    })
}

async fn small_refunds_only(call: Request<Desk>) -> Result<Decision, ToolError> {
    Ok(match call.arguments()["cents"].as_u64() {
        Some(..=REFUND_WITHOUT_APPROVAL) => Decision::Allow,
        _ => Decision::hold("the refund is above the desk's limit"),
    })
}

async fn show(dispatcher: &Dispatcher<Desk>, session: &Session<Desk>, call: ToolCall) -> Envelope {
    println!("{} calls {}", session.scope(), call.name());
    let envelope = dispatcher.dispatch(session, call).await;
    let (attempts, replay) = (envelope.attempts(), envelope.is_replay());
    println!("{envelope}\nattempts: {attempts}, replay: {replay}\n");
    envelope
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let outcomes = Arc::new(Mutex::new(BTreeMap::<&str, u32>::new()));
    let tally = outcomes.clone();
    let tools = tools![look_up, track].with(tools![refund].authorise(small_refunds_only));
    let dispatcher = Dispatcher::builder(tools)
        .authorise(own_orders_only)
        .observe(move |call| {
            let kind = call.envelope().kind().map_or("ok", ErrorKind::as_str);
            *tally
                .lock()
                .expect("nothing panics while counting")
                .entry(kind)
                .or_default() += 1;
        })
        .build()?;

    let order = |tenant, cents| Order {
        tenant,
        cents,
        refunded: 0,
    };
    let orders = [("N-1", order("north", 9000)), ("S-1", order("south", 1500))];
    let orders = Arc::new(Orders(BTreeMap::from(orders).into()));
    // The tenant is the scope, so an order is refunded once whichever conversation asks.
    let session = |tenant| {
        let orders = orders.clone();
        Session::new(Desk { tenant, orders }).with_scope(tenant)
    };
    let (north, south) = (session("north"), session("south"));
    let call = |name, arguments: Value| ToolCall::new(name, arguments);

    show(
        &dispatcher,
        &north,
        call("look_up", json!({"order": "N-1"})),
    )
    .await;
    show(
        &dispatcher,
        &south,
        call("look_up", json!({"order": "N-1"})),
    )
    .await;

    let large = call("refund", json!({"order": "N-1", "cents": 9000}));
    let held = show(&dispatcher, &north, large).await;
    let stored = serde_json::to_string(held.pending().ok_or("the refund was not held")?)?;
    let pending: PendingCall = serde_json::from_str(&stored)?;
    println!(
        "A supervisor approves {} {}\n",
        pending.tool(),
        pending.arguments()
    );
    show(&dispatcher, &north, pending.approve()).await;

    let small = call("refund", json!({"order": "S-1", "cents": 1500}));
    show(&dispatcher, &south, small.clone()).await;
    show(&dispatcher, &session("south"), small).await;

    show(&dispatcher, &south, call("track", json!({"order": "S-1"}))).await;

    println!("{:<20}calls", "outcome");
    for (kind, count) in outcomes
        .lock()
        .expect("nothing panics while counting")
        .iter()
    {
        println!("{kind:<20}{count:>5}");
    }
    Ok(())
}

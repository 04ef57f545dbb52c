//! A support desk for two tenants: an authoriser keeps them apart, and a plan holds large refunds.
//! The model's calls and the supervisor's answer are scripted.
//!
//! `cargo run --example support_desk`

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tooldef::store::MemoryStore;
use tooldef::{
    Context, Decision, Dispatcher, ErrorKind, Plan, Provides, Request, Session, ToolCall,
    ToolError, tool, tools,
};

/// A larger refund needs a supervisor.
const REFUND_WITHOUT_APPROVAL: u64 = 2000;

#[derive(Clone, serde::Serialize)]
struct Order {
    tenant: &'static str,
    cents: u64,
    refunded: u64,
}

struct Orders(tokio::sync::Mutex<BTreeMap<String, Order>>);

/// A session's state. The model can name any order, but it has no say in the tenant.
struct Account {
    tenant: &'static str,
    orders: Arc<Orders>,
}

impl Provides<Orders> for Account {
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
    #[plan(plan_refund(orders, order, cents).await)] refunded: &Order,
) -> Order {
    let mut orders = orders.0.lock().await;
    orders.insert(order.to_owned(), refunded.clone());
    refunded.clone()
}

/// The order as it will be after the refund.
async fn plan_refund(orders: &Orders, order: &str, cents: u64) -> Result<Plan<Order>, ToolError> {
    let mut order = look_up(orders, order).await?;
    if cents > order.cents {
        return Err(ToolError::new("that is more than the order cost"));
    }
    order.refunded = cents;
    if cents > REFUND_WITHOUT_APPROVAL {
        return Ok(Plan::new(order).hold("it is more than 20.00"));
    }
    Ok(Plan::new(order))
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

async fn own_orders_only(call: Request<Account>) -> Result<Decision, ToolError> {
    let (account, id) = (call.state(), call.arguments()["order"].as_str());
    let orders = account.orders.0.lock().await;
    Ok(match id.and_then(|id| orders.get(id)) {
        Some(order) if order.tenant == account.tenant => Decision::Allow,
        // The same words for a missing order, so that the model cannot probe for other tenants'.
        _ => Decision::deny("this account has no such order"),
    })
}

async fn show(dispatcher: &Dispatcher<Account>, session: &Session<Account>, call: ToolCall) {
    println!("{} calls {}", session.scope(), call.name());
    let envelope = dispatcher.dispatch(session, call).await;
    let (attempts, replay) = (envelope.attempts(), envelope.is_replay());
    println!("{}", envelope.to_model_json());
    println!("attempts: {attempts}, replay: {replay}\n");
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let outcomes = Arc::new(Mutex::new(BTreeMap::<&str, u32>::new()));
    let tally = outcomes.clone();
    let dispatcher = Dispatcher::builder(tools![look_up, refund, track])
        // The orders are in memory, so their keys may be too.
        .store(Arc::new(MemoryStore::new()))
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
    let orders = [
        ("N-1".to_owned(), order("north", 9000)),
        ("S-1".to_owned(), order("south", 1500)),
    ];
    let orders = Arc::new(Orders(BTreeMap::from(orders).into()));
    // The tenant is the scope, so an order is refunded once whichever conversation asks.
    let session = |tenant, conversation| {
        let orders = orders.clone();
        Session::new(Account { tenant, orders })
            .with_scope(tenant)
            .with_id(conversation)
            .with_actor("clerk")
    };
    let (north, south) = (session("north", "1"), session("south", "2"));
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
    show(&dispatcher, &north, large.clone()).await;
    let desk = dispatcher.desk("north");
    for held in desk.waiting(10).await? {
        println!("A supervisor approves {}\n", json!(held.plan()));
        desk.approve(held.id(), "supervisor").await?;
    }
    show(&dispatcher, &north, large).await;

    let small = call("refund", json!({"order": "S-1", "cents": 1500}));
    show(&dispatcher, &south, small.clone()).await;
    show(&dispatcher, &session("south", "3"), small).await;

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

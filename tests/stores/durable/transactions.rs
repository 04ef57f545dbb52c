//! `#[transaction]` tools and caps, under races, kills and crashes.

use std::collections::BTreeSet;
use std::io;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use sqlx::{AssertSqlSafe, Executor, PgConnection, SqliteConnection};
use tokio::sync::Barrier;
use tokio::task::JoinSet;
use tooldef::store::Store;
use tooldef::{
    Cap, Dispatcher, DispatcherBuilder, Effect, Envelope, ErrorKind, Session, ToolCall, ToolError,
    tool, tools,
};

use super::child::{Process, kind};
use super::proxy::Proxy;
use super::server::Server;
use super::site::{Site, open_sqlx};
use crate::shop::{HOUR, soon};

on!([sqlx_sqlite, sqlx_postgres, sqlx_pgbouncer]:
    racing_calls_run_once_on_a_pool_of_any_size,
    a_failure_a_panic_or_a_timeout_leaves_nothing,
);
on!([sqlx_sqlite, sqlx_postgres]: racing_transactions_never_pass_a_cap);
on_every_driver!(racing_calls_never_pass_a_cap);

/// How many bodies have begun.
type Runs = Arc<AtomicU32>;

/// Each body writes its row, and then ends as the cents say.
async fn end(runs: &Runs, written: sqlx::Result<()>, cents: u32) -> Result<u32, ToolError> {
    runs.fetch_add(1, SeqCst);
    written.map_err(ToolError::internal)?;
    match cents {
        1001 => Err(ToolError::new("declined")),
        1002 => panic!("the body is broken"),
        1003 => std::future::pending().await,
        _ => Ok(cents),
    }
}

fn insertion(order: u32, cents: u32) -> AssertSqlSafe<String> {
    AssertSqlSafe(format!("INSERT INTO refunds VALUES ({order}, {cents})"))
}

/// Refund an order.
#[tool(name = "refund", idempotency_key = "refund:{order}", spends(refunds = u64::from(cents)))]
async fn in_postgres(
    #[state] runs: &Runs,
    #[transaction] db: &mut PgConnection,
    order: u32,
    cents: u32,
) -> Result<u32, ToolError> {
    let written = db.execute(insertion(order, cents)).await;
    end(runs, written.map(drop), cents).await
}

/// Refund an order.
#[tool(name = "refund", idempotency_key = "refund:{order}", spends(refunds = u64::from(cents)))]
async fn in_sqlite(
    #[state] runs: &Runs,
    #[transaction] db: &mut SqliteConnection,
    order: u32,
    cents: u32,
) -> Result<u32, ToolError> {
    let written = db.execute(insertion(order, cents)).await;
    end(runs, written.map(drop), cents).await
}

/// Refund an order, somewhere else.
#[tool(name = "refund", idempotency_key = "refund:{order}", spends(refunds = u64::from(cents)))]
async fn elsewhere(#[state] runs: &Runs, order: u32, cents: u32) -> Result<u32, ToolError> {
    let _ = order;
    end(runs, Ok(()), cents).await
}

fn builder(address: &str, store: Arc<dyn Store>, cap: u64) -> DispatcherBuilder<Runs> {
    let builder = if address.contains("sqlite:") {
        Dispatcher::builder(tools![in_sqlite])
    } else {
        Dispatcher::builder(tools![in_postgres])
    };
    configure(builder, store, cap)
}

fn configure(
    builder: DispatcherBuilder<Runs>,
    store: Arc<dyn Store>,
    cap: u64,
) -> DispatcherBuilder<Runs> {
    let builder = builder.store(store).timeout(HOUR).store_timeout(HOUR);
    builder.cap(Cap::new("refunds", cap).per(HOUR))
}

/// No column is unique, so a second run would show.
async fn create_table(site: &Site) {
    site.execute("CREATE TABLE refunds (id integer, cents integer)")
        .await;
}

async fn host(site: &Site, connections: u32, cap: u64) -> Dispatcher<Runs> {
    let store = site.open_sqlx_with(connections).await;
    builder(&site.address, store, cap).build().unwrap()
}

async fn refunded(site: &Site) -> Vec<u32> {
    let orders = "SELECT CAST(id AS text) AS name FROM refunds ORDER BY id";
    let orders = site.column(orders).await;
    orders.iter().map(|order| order.parse().unwrap()).collect()
}

fn call(order: u32, cents: u32) -> ToolCall {
    ToolCall::new("refund", json!({"order": order, "cents": cents}))
}

fn session(runs: &Runs) -> Session<Runs> {
    Session::new(runs.clone()).with_scope("shop")
}

/// Sends the calls at once, through the hosts in turn.
async fn race(
    hosts: &[Dispatcher<Runs>],
    runs: &Runs,
    calls: impl Iterator<Item = ToolCall>,
) -> Vec<Envelope> {
    let mut racers = JoinSet::new();
    for (call, host) in calls.zip(hosts.iter().cycle().cloned()) {
        let session = session(runs);
        racers.spawn(async move {
            loop {
                let envelope = host.dispatch(&session, call.clone()).await;
                // On a busy machine, the wait for a lock can outlast the statement's timeout.
                if envelope.kind() != Some(ErrorKind::Unavailable) {
                    return envelope;
                }
                assert_eq!(envelope.effect(), Some(Effect::None), "{envelope:?}");
            }
        });
    }
    let envelopes = tokio::time::timeout(Duration::from_secs(600), racers.join_all()).await;
    envelopes.expect("the racers never ended")
}

async fn racing_calls_run_once_on_a_pool_of_any_size(site: Site) {
    create_table(&site).await;
    let hosts = join_all([1, 1, 5].map(|connections| host(&site, connections, u64::MAX))).await;
    let runs = Runs::default();
    let envelopes = race(&hosts, &runs, (0..120).map(|racer| call(racer / 12, 5))).await;
    for envelope in &envelopes {
        assert_eq!(envelope.value(), Some(&json!(5)), "{envelope:?}");
    }
    assert_eq!(envelopes.iter().filter(|one| one.is_replay()).count(), 110);
    assert_eq!(runs.load(SeqCst), 10);
    assert_eq!(refunded(&site).await, Vec::from_iter(0..10));
}

async fn a_failure_a_panic_or_a_timeout_leaves_nothing(site: Site) {
    create_table(&site).await;
    let host = host(&site, 1, 1003).await;
    let session = session(&Runs::default());
    let hanging = call(1, 1003).with_timeout(Duration::from_millis(500));
    let failures = [
        (call(1, 1001), ErrorKind::Failed),
        (call(1, 1002), ErrorKind::Internal),
        (hanging, ErrorKind::Timeout),
    ];
    for (call, kind) in failures {
        let envelope = soon("a failure", host.dispatch(&session, call)).await;
        assert_eq!(envelope.kind(), Some(kind), "{envelope:?}");
        assert_eq!(envelope.effect(), Some(Effect::None), "{envelope:?}");
    }
    assert_eq!(site.count("true").await, 0);
    let envelope = soon("the key", host.dispatch(&session, call(1, 1000))).await;
    assert!(envelope.is_ok() && !envelope.is_replay(), "{envelope:?}");
    assert_eq!(refunded(&site).await, [1]);
}

/// Races 1,000 calls of 7 cents for a cap of 3,000, and gives how many succeeded.
async fn race_for_a_cap(hosts: &[Dispatcher<Runs>]) -> usize {
    let runs = Runs::default();
    let envelopes = race(hosts, &runs, (0..1000).map(|order| call(order, 7))).await;
    let (paid, denied): (Vec<_>, Vec<_>) = envelopes.into_iter().partition(Envelope::is_ok);
    for envelope in denied {
        assert_eq!(envelope.kind(), Some(ErrorKind::Denied), "{envelope:?}");
    }
    assert_eq!(runs.load(SeqCst) as usize, paid.len());
    paid.len()
}

async fn racing_transactions_never_pass_a_cap(site: Site) {
    create_table(&site).await;
    let hosts = join_all((0..4).map(|_| host(&site, 3, 3000))).await;
    assert_eq!(race_for_a_cap(&hosts).await, 3000 / 7);
    assert_eq!(refunded(&site).await.len(), 3000 / 7);
}

async fn racing_calls_never_pass_a_cap(site: Site) {
    let mut hosts = Vec::new();
    for _ in 0..4 {
        let builder = Dispatcher::builder(tools![elsewhere]);
        hosts.push(configure(builder, site.open().await, 3000).build().unwrap());
    }
    assert_eq!(race_for_a_cap(&hosts).await, 3000 / 7);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn a_deadlock_is_tried_again() {
    struct Bank {
        runs: AtomicU32,
        both_hold_a_row: Barrier,
    }

    /// Move a cent to the other of two accounts.
    #[tool(idempotency_key = "transfer:{from}")]
    async fn transfer(
        #[state] bank: &Bank,
        #[transaction] db: &mut PgConnection,
        from: i32,
    ) -> Result<(), ToolError> {
        let debit = sqlx::query("UPDATE accounts SET debits = debits + 1 WHERE id = $1");
        let debited = debit.bind(from).execute(&mut *db).await;
        debited.map_err(ToolError::internal)?;
        if bank.runs.fetch_add(1, SeqCst) < 2 {
            bank.both_hold_a_row.wait().await;
        }
        let credit = sqlx::query("UPDATE accounts SET credits = credits + 1 WHERE id <> $1");
        let credited = credit.bind(from).execute(db).await;
        credited.map(drop).map_err(ToolError::internal)
    }

    let site = Site::sqlx_postgres().await;
    site.execute(
        "CREATE TABLE accounts (id integer, debits integer, credits integer);
         INSERT INTO accounts VALUES (1, 0, 0), (2, 0, 0)",
    )
    .await;
    let builder = Dispatcher::builder(tools![transfer]).store(site.open().await);
    let dispatcher = builder.build().unwrap();
    let bank = Bank {
        runs: AtomicU32::new(0),
        both_hold_a_row: Barrier::new(2),
    };
    let session = Session::new(bank).with_scope("shop");
    let calls = [1, 2].map(|from| ToolCall::new("transfer", json!({"from": from})));
    for envelope in join_all(calls.map(|call| dispatcher.dispatch(&session, call))).await {
        assert!(envelope.is_ok(), "{envelope:?}");
    }
    assert!(session.state().runs.load(SeqCst) > 2);
    let books = "SELECT debits || ' ' || credits FROM accounts";
    assert_eq!(site.column(books).await, ["1 1"; 2]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn the_store_is_asked_about_a_commit_whose_answer_was_lost() {
    let site = Site::sqlx_postgres().await;
    create_table(&site).await;
    let proxy = Proxy::start(&site).await;
    let store = open_sqlx(&proxy.address, 1).await.unwrap();
    let host = builder(&site.address, store, u64::MAX).build().unwrap();
    let runs = Runs::default();
    let session = session(&runs);

    proxy.cut_next_commit();
    let first = host.dispatch(&session, call(1, 5)).await;
    assert!(first.is_ok() && !first.is_replay(), "{first:?}");
    assert!(proxy.connections() > 1);
    assert!(host.dispatch(&session, call(1, 5)).await.is_replay());
    assert_eq!(runs.load(SeqCst), 1);
    assert_eq!(refunded(&site).await, [1]);
}

/// A child process, which refunds the order on each line.
#[tokio::main]
pub async fn serve(address: &str) -> ExitCode {
    // Another lane may be crashing the server just as this process starts.
    let open = async || open_sqlx(address, 2).await.ok();
    let store = super::till::eventually("the database", open).await;
    let host = builder(address, store, u64::MAX).build().unwrap();
    let session = session(&Runs::default());
    for order in io::stdin().lines() {
        let call = call(order.unwrap().parse().unwrap(), 5);
        println!("{}", host.dispatch(&session, call).await);
    }
    ExitCode::SUCCESS
}

const KILLS_IN_EACH_LANE: u32 = 25;
const ORDERS_PER_KILL: u32 = 12;

fn lines(orders: std::ops::Range<u32>) -> String {
    orders.map(|order| format!("{order}\n")).collect()
}

/// Starts and kills one process after another, and gives the orders that they acknowledged.
async fn lane(site: &Site, seed: u64) -> Vec<u32> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut acknowledged = Vec::new();
    for kill in 0..KILLS_IN_EACH_LANE {
        let orders = kill * ORDERS_PER_KILL..(kill + 1) * ORDERS_PER_KILL;
        let mut process = Process::start(&["bank", &site.address]).await;
        process.send(lines(orders.clone())).await;
        let mut envelopes = Vec::new();
        for _ in 0..random.u32(1..ORDERS_PER_KILL - 3) {
            envelopes.extend(process.next().await);
        }
        if seed == 0 && kill == KILLS_IN_EACH_LANE / 2 && site.server.is_some() {
            site.go_away();
            site.come_back();
        }
        std::thread::sleep(Duration::from_micros(random.u64(..3000)));
        envelopes.extend(process.kill().await);
        for (envelope, order) in envelopes.iter().zip(orders) {
            if kind(envelope) == "ok" {
                acknowledged.push(order);
            } else {
                assert_eq!(envelope["detail"]["effect"], "none", "{envelope}");
            }
        }
    }
    acknowledged
}

/// Four lanes race for the same orders.
async fn no_kill_repeats_or_loses_a_refund_or_needs_an_operator(site: Site) {
    create_table(&site).await;
    let acknowledged = join_all((0..4).map(|seed| lane(&site, seed))).await;
    let acknowledged = BTreeSet::from_iter(acknowledged.concat());
    let in_the_table = refunded(&site).await;
    assert!(acknowledged.len() >= 50, "{acknowledged:?}");
    assert!(in_the_table.is_sorted_by(|a, b| a < b), "{in_the_table:?}");
    assert!(acknowledged.is_subset(&BTreeSet::from_iter(in_the_table)));
    assert_eq!(site.count("kind = 'unfinished'").await, 0);

    let orders = 0..KILLS_IN_EACH_LANE * ORDERS_PER_KILL;
    let last = Process::start(&["bank", &site.address]).await;
    for envelope in last.answer(lines(orders.clone())).await {
        assert_eq!(kind(&envelope), "ok", "{envelope}");
    }
    assert_eq!(refunded(&site).await, Vec::from_iter(orders.clone()));
    let host = host(&site, 1, u64::MAX).await;
    let caps = host.desk("shop").caps(&session(&Runs::default())).await;
    assert_eq!(caps.unwrap()[0].spent(), 5 * u64::from(orders.end));
}

#[tokio::test(flavor = "multi_thread")]
async fn sqlite_outlives_100_kills() {
    no_kill_repeats_or_loses_a_refund_or_needs_an_operator(Site::sqlx_sqlite().await).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn postgres_outlives_100_kills_and_a_crash() {
    let site = Site::on(Server::private()).await.through_sqlx();
    no_kill_repeats_or_loses_a_refund_or_needs_an_operator(site).await;
}

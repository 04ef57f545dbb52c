//! The manual's recipe: the forwarded key goes into a unique column, in the transaction that moves
//! the money. Processes are killed at each point, and no operator is needed.

use std::io;
use std::process::ExitCode;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::Mutex;
use tooldef::{Dispatcher, IdempotencyKey, Session, ToolCall, ToolError, tool, tools};

use super::child::{Process, kind};
use super::server::connect;
use super::site::{Site, open};

on_each_store!(no_kill_repeats_a_payment_or_needs_an_operator);

/// The application's own connection, to the database that also holds the store.
enum Database {
    Sqlite(rusqlite::Connection),
    Postgres(tokio_postgres::Client),
}

impl Database {
    /// Returns the number of rows changed.
    async fn execute(&mut self, sql: &str) -> Result<usize, ToolError> {
        match self {
            Self::Sqlite(db) => db.execute(sql, []).map_err(ToolError::internal),
            Self::Postgres(db) => {
                let changed = db.execute_typed(sql, &[]).await;
                Ok(changed.map_err(ToolError::internal)? as usize)
            }
        }
    }
}

struct Bank {
    database: Mutex<Database>,
    schema: String,
    /// A point in a body and an order, such as `committed 7`, at which to wait for the kill.
    stop: String,
}

impl Bank {
    async fn reach(&self, point: &str, order: u32) {
        if self.stop == format!("{point} {order}") {
            println!("{}", json!("stopped"));
            std::future::pending().await
        }
    }
}

/// Pay one cent for an order.
#[tool(idempotency_key(order))]
async fn pay(
    #[state] bank: &Bank,
    #[idempotency_key] key: &IdempotencyKey,
    order: u32,
) -> Result<u32, ToolError> {
    let schema = &bank.schema;
    let mut db = bank.database.lock().await;
    bank.reach("claimed", order).await;
    db.execute("BEGIN").await?;
    let insert =
        format!("INSERT INTO {schema}.payments VALUES ('{key}') ON CONFLICT (key) DO NOTHING");
    if db.execute(&insert).await? == 1 {
        db.execute(&format!("UPDATE {schema}.account SET paid = paid + 1"))
            .await?;
    }
    bank.reach("written", order).await;
    db.execute("COMMIT").await?;
    bank.reach("committed", order).await;
    Ok(order)
}

/// A child process, which pays the order on each line.
#[tokio::main]
pub async fn serve(address: &str, schema: &str, stop: &str) -> ExitCode {
    let database = match address.strip_prefix("sqlite:") {
        Some(path) => Database::Sqlite(rusqlite::Connection::open(path).unwrap()),
        None => Database::Postgres(connect(address.split('?').next().unwrap()).await),
    };
    let bank = Bank {
        database: Mutex::new(database),
        schema: schema.to_owned(),
        stop: stop.to_owned(),
    };
    let session = Session::new(bank).with_scope("shop");
    let builder = Dispatcher::builder(tools![pay]).store(open(address).await.unwrap());
    let dispatcher = builder.lease(Duration::from_millis(300)).build().unwrap();
    for order in io::stdin().lines() {
        let call = ToolCall::new("pay", format!(r#"{{"order":{}}}"#, order.unwrap()));
        println!("{}", dispatcher.dispatch(&session, call).await);
    }
    ExitCode::SUCCESS
}

fn orders(count: usize) -> String {
    (0..count).map(|order| format!("{order}\n")).collect()
}

async fn no_kill_repeats_a_payment_or_needs_an_operator(site: Site) {
    site.execute(
        "CREATE TABLE payments (key text PRIMARY KEY);
         CREATE TABLE account (paid integer);
         INSERT INTO account VALUES (0)",
    )
    .await;
    let schema = if site.server.is_some() {
        &site.name
    } else {
        "main"
    };
    let start = async |stop: &str| Process::start(&["bank", &site.address, schema, stop]).await;
    let paid = async || site.column("SELECT CAST(paid AS text) FROM account").await;

    // Each process first repeats the order that its forerunner died on.
    for (order, point, cents) in [
        (0, "claimed", "0"),
        (1, "written", "1"),
        (2, "committed", "3"),
    ] {
        let mut process = start(&format!("{point} {order}")).await;
        process.send(orders(order + 1)).await;
        for _ in 0..order {
            assert_eq!(kind(&process.next().await.unwrap()), "ok");
        }
        assert_eq!(process.next().await, Some(Value::from("stopped")));
        process.kill().await;
        assert_eq!(paid().await, [cents]);
        assert_eq!(site.count("result IS NULL").await, 1);
    }

    let mut random = fastrand::Rng::with_seed(9);
    for kills in 1..=8 {
        let mut process = start("").await;
        process.send(orders(10 * kills)).await;
        for _ in 0..10 * (kills - 1) + random.usize(1..6) {
            let envelope = process.next().await.unwrap();
            assert_eq!(kind(&envelope), "ok", "{envelope}");
        }
        std::thread::sleep(Duration::from_micros(random.u64(..10_000)));
        process.kill().await;
    }

    let envelopes = start("").await.answer(orders(80)).await;
    assert_eq!(envelopes.iter().map(kind).collect::<Vec<_>>(), ["ok"; 80]);
    assert_eq!(paid().await, ["80"]);
    assert_eq!(site.count("result IS NULL").await, 0);
}

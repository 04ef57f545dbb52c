//! What `#[transaction]` and a cap cost. Each ratio is one of times: the first side is the quicker.

use std::sync::Arc;

use anyhow::{Result, ensure};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{Executor, PgConnection, PgPool, SqliteConnection, SqlitePool};
use tooldef::store::{SqlxStore, Store};
use tooldef::{Cap, Dispatcher, DispatcherBuilder, Session, ToolError, tool, tools};

use crate::compare::{Side, compare};
use crate::{
    CALLERS, DAY, Database, SMALL, builder, heading, paying, postgres, random_key, sqlite,
};

/// Each unique column starts with as many keys as the store has.
const TABLES: &str = "
    CREATE TABLE payments (name text NOT NULL, cents bigint NOT NULL);
    CREATE TABLE keyed_payments (key text PRIMARY KEY, name text NOT NULL, cents bigint NOT NULL);
    CREATE TABLE keys (key text PRIMARY KEY);
    INSERT INTO keyed_payments SELECT key, '', 5 FROM tooldef_records;
    INSERT INTO keys SELECT key FROM tooldef_records";
const PAY: &str = "INSERT INTO payments VALUES ($1, $2)";
const PAY_ONCE: &str = "INSERT INTO keyed_payments VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
const CLAIM: &str = "INSERT INTO keys VALUES ($1) ON CONFLICT DO NOTHING";

const EARLIER_CALLS: u64 = 100_000;

/// The same tools and the same transaction by hand, for each of sqlx's databases.
macro_rules! with_sqlx {
    ($module:ident, $pool:ty, $connection:ty) => {
        mod $module {
            use super::*;

            /// Pay for an order.
            #[tool(idempotency_key = "pay:{order}")]
            async fn pay(
                #[transaction] db: &mut $connection,
                order: &str,
                cents: i64,
            ) -> Result<i64, ToolError> {
                let paid = sqlx::query(PAY).bind(order).bind(cents).execute(db).await;
                paid.map_err(ToolError::internal)?;
                Ok(cents)
            }

            /// Pay for an order.
            #[tool(name = "pay", idempotency_key = "pay:{order}", spends(payments = 1))]
            async fn capped(
                #[transaction] db: &mut $connection,
                order: &str,
                cents: i64,
            ) -> Result<i64, ToolError> {
                pay(db, order, cents).await
            }

            async fn by_hand(pool: $pool) -> Result<()> {
                let mut transaction = pool.begin().await?;
                let order = fastrand::u64(..).to_string();
                let insert = sqlx::query(PAY_ONCE)
                    .bind(random_key())
                    .bind(order)
                    .bind(5_i64);
                ensure!(insert.execute(&mut *transaction).await?.rows_affected() == 1);
                Ok(transaction.commit().await?)
            }

            /// The least that any library can do, since it must look at the key before the body runs.
            /// It keeps no result, and does not compare the arguments.
            async fn with_a_table_of_keys(pool: $pool) -> Result<()> {
                let mut transaction = pool.begin().await?;
                let claim = sqlx::query(CLAIM).bind(random_key());
                ensure!(claim.execute(&mut *transaction).await?.rows_affected() == 1);
                let order = fastrand::u64(..).to_string();
                let insert = sqlx::query(PAY).bind(order).bind(5_i64);
                insert.execute(&mut *transaction).await?;
                Ok(transaction.commit().await?)
            }

            pub async fn sides(pool: $pool) -> Result<Sides> {
                pool.execute(TABLES).await?;
                let store: Arc<dyn Store> = Arc::new(SqlxStore::new(pool.clone()).await?);
                let same_pool = pool.clone();
                Ok(Sides {
                    by_hand: Side::new(move |_| by_hand(pool.clone())),
                    table_of_keys: Side::new(move |_| with_a_table_of_keys(same_pool.clone())),
                    plain: Dispatcher::builder(tools![pay]).store(store.clone()),
                    capped: Dispatcher::builder(tools![capped]).store(store.clone()),
                    store,
                })
            }
        }
    };
}

with_sqlx!(in_postgres, PgPool, PgConnection);
with_sqlx!(in_sqlite, SqlitePool, SqliteConnection);

struct Sides {
    by_hand: Side,
    table_of_keys: Side,
    plain: DispatcherBuilder,
    capped: DispatcherBuilder,
    store: Arc<dyn Store>,
}

async fn sides(database: &Database) -> Result<Sides> {
    match database {
        Database::Sqlite(folder) => {
            let path = folder.path().join(random_key());
            sqlite::store(&path, SMALL).await?;
            let options = SqliteConnectOptions::new().filename(path);
            in_sqlite::sides(SqlitePool::connect_with(options).await?).await
        }
        Database::Postgres(server) => {
            let url = postgres::filled(server, SMALL).await?;
            in_postgres::sides(PgPool::connect(&url).await?).await
        }
    }
}

pub async fn beside_hand_written(databases: &[Database]) -> Result<()> {
    heading(&[
        "Database",
        "By hand, calls/s",
        "The other, calls/s",
        "Times as long (quartiles)",
    ]);
    for database in databases {
        let sides = sides(database).await?;
        let ours = paying(sides.plain)?;
        for (kind, other) in [
            ("`#[transaction]`", ours),
            ("a table of keys", sides.table_of_keys),
        ] {
            for callers in CALLERS {
                let title = format!("{}, {kind}, {callers} at once", database.name());
                compare(&title, callers, &sides.by_hand, &other).await?;
            }
        }
    }
    Ok(())
}

/// Pay for an order.
#[tool(name = "pay", idempotency_key = "pay:{order}", spends(payments = 1))]
async fn pay_under_a_cap(order: &str, cents: usize) -> usize {
    order.len() + cents
}

fn cap() -> Cap {
    Cap::new("payments", u64::MAX).per(DAY)
}

/// Makes the earlier calls of the cap's window, and gives a side that adds to them.
async fn busy_cap(store: Arc<dyn Store>) -> Result<Side> {
    let builder = || {
        Dispatcher::builder(tools![pay_under_a_cap])
            .store(store.clone())
            .cap(cap())
    };
    let desk = builder().build()?.desk("shop");
    let side = paying(builder())?;
    while desk.caps(&Session::new(())).await?[0].spent() < EARLIER_CALLS {
        side.calls_per_second(256).await?;
    }
    Ok(side)
}

pub async fn under_a_cap(databases: &[Database]) -> Result<()> {
    heading(&[
        "Store",
        "No cap, calls/s",
        "Under a cap, calls/s",
        "Times as long (quartiles)",
    ]);
    for database in databases {
        let name = database.name();
        let store = database.store(SMALL).await?;
        let keyed = (paying(builder(store.clone()))?, busy_cap(store).await?);
        let sides = sides(database).await?;
        busy_cap(sides.store).await?;
        let transactional = (paying(sides.plain)?, paying(sides.capped.cap(cap()))?);
        for (kind, (free, capped)) in [("keyed", keyed), ("`#[transaction]`", transactional)] {
            for callers in CALLERS {
                let title = format!("{name}, {kind}, {callers} at once");
                compare(&title, callers, &free, &capped).await?;
            }
        }
    }
    Ok(())
}

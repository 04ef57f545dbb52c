//! The transactions that `SqlxStore` lends, used directly.

use std::sync::Arc;
use std::time::Duration;

use sqlx::{Connection, Executor, PgConnection, SqliteConnection};
use tokio::time::timeout;
use tooldef::store::{Kind, Record, Rows, SqlxStore, Store, Transaction};

use super::postgres::until_one_is_blocked;
use super::site::{Site, postgres_pool, sqlite_pool};
use crate::rows::{claim, get, put};
use crate::shop::soon;

on!([sqlx_sqlite, sqlx_postgres, sqlx_pgbouncer]:
    a_tools_writes_and_the_records_are_one_commit,
    a_transaction_that_the_tool_ended_is_not_committed,
);
on!([sqlx_postgres, sqlx_pgbouncer]: a_drop_during_a_long_query_frees_the_keys_and_the_connection);

/// A transaction that has locked the key `a`, and rows that put a record there.
async fn begin(store: &dyn Store) -> (Rows, Box<dyn Transaction>) {
    let keys = ["a".to_owned()];
    let (mut rows, transaction) = store.transactions().unwrap().begin(&keys).await.unwrap();
    let mut record = Record::new(Kind::Lasting, rows.now());
    record.data = "it's done".to_owned();
    rows.set("a", Some(record));
    (rows, transaction)
}

async fn run(transaction: &mut dyn Transaction, sql: &'static str) -> sqlx::Result<()> {
    let connection = transaction.connection();
    if let Some(db) = connection.downcast_mut::<PgConnection>() {
        return db.execute(sql).await.map(drop);
    }
    let db = connection.downcast_mut::<SqliteConnection>().unwrap();
    db.execute(sql).await.map(drop)
}

/// Commits a transaction of the tool's own, inside the lent one.
async fn nest(transaction: &mut dyn Transaction) -> sqlx::Result<()> {
    let connection = transaction.connection();
    if let Some(db) = connection.downcast_mut::<PgConnection>() {
        return db.begin().await?.commit().await;
    }
    let db = connection.downcast_mut::<SqliteConnection>().unwrap();
    db.begin().await?.commit().await
}

async fn a_tools_writes_and_the_records_are_one_commit(site: Site) {
    site.execute("CREATE TABLE notes (note text)").await;
    let store = site.open_sqlx_with(1).await;
    for commits in [false, true] {
        let (rows, mut transaction) = begin(&*store).await;
        let insert = "INSERT INTO notes VALUES ('paid')";
        run(&mut *transaction, insert).await.unwrap();
        nest(&mut *transaction).await.unwrap();
        if commits {
            transaction.commit(&rows).await.unwrap();
        } else {
            drop(transaction);
        }
        let record = get(&*store, "a").await.unwrap();
        assert_eq!(record.as_deref(), commits.then_some("it's done"));
        let notes = site.column("SELECT note FROM notes").await;
        assert_eq!(notes.len(), usize::from(commits));
    }
}

async fn a_transaction_that_the_tool_ended_is_not_committed(site: Site) {
    site.execute("CREATE TABLE notes (note text NOT NULL)")
        .await;
    let store = site.open_sqlx_with(1).await;
    let spoiler = match site.server {
        Some(_) => "INSERT INTO notes VALUES (NULL)",
        None => "INSERT OR ROLLBACK INTO notes VALUES (NULL)",
    };
    for sql in [spoiler, "ROLLBACK", "COMMIT", "ROLLBACK; BEGIN"] {
        let (rows, mut transaction) = begin(&*store).await;
        let _ = run(&mut *transaction, sql).await;
        assert!(transaction.commit(&rows).await.is_err(), "{sql}");
        assert_eq!(get(&*store, "a").await.unwrap(), None, "{sql}");
    }
    let (rows, transaction) = begin(&*store).await;
    transaction.commit(&rows).await.unwrap();
}

async fn a_drop_during_a_long_query_frees_the_keys_and_the_connection(site: Site) {
    let store = site.open_sqlx_with(1).await;
    let (_, mut transaction) = begin(&*store).await;
    let query = run(&mut *transaction, "SELECT pg_sleep(3600)");
    assert!(timeout(Duration::from_millis(200), query).await.is_err());
    drop(transaction);
    let has_it = soon("the key", claim(&*store, "a", "next")).await;
    assert!(has_it.unwrap());
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_waiter_sees_the_last_commit_at_any_isolation_level() {
    for level in ["serializable", "repeatable%5C%20read"] {
        let site = Site::sqlx_postgres().await;
        let address = format!(
            "{}%20-cdefault_transaction_isolation%3D{level}",
            site.address
        );
        let pool = postgres_pool(&address, 3).await;
        let store = SqlxStore::new(pool).await.unwrap();
        let (rows, first) = begin(&store).await;
        let commit = async {
            until_one_is_blocked(&site).await;
            first.commit(&rows).await.unwrap();
        };
        let keys = ["a".to_owned()];
        let (second, ()) = tokio::join!(store.transactions().unwrap().begin(&keys), commit);
        let (seen, mut second) = second.unwrap();
        assert_eq!(seen.get("a"), rows.get("a"));

        let db: &mut PgConnection = second.connection().downcast_mut().unwrap();
        let isolation = sqlx::query_scalar("SHOW transaction_isolation");
        let isolation: String = isolation.fetch_one(db).await.unwrap();
        assert_eq!(isolation, level.replace("%5C%20", " "));
    }
}

#[tokio::test]
async fn sqlite_in_memory_works_and_keeps_the_pools_own_settings() {
    let pool = sqlite_pool("sqlx+sqlite::memory:", 1).await;
    pool.execute("PRAGMA synchronous = NORMAL").await.unwrap();
    let store = Arc::new(SqlxStore::new(pool.clone()).await.unwrap());
    put(&*store, "b", "kept").await.unwrap();
    drop(begin(&*store).await);
    assert_eq!(get(&*store, "b").await.unwrap().unwrap(), "kept");
    let synchronous = sqlx::query_scalar("PRAGMA synchronous").fetch_one(&pool);
    assert_eq!(synchronous.await.ok(), Some(1_i64));
}

//! What a `#[transaction]` tool commits when its body fails, or a hook or an authoriser steps in.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use serde_json::json;
use sqlx::{Executor, SqliteConnection, SqlitePool};
use tooldef::store::SqlxStore;
use tooldef::{
    Context, Decision, Dispatcher, DispatcherBuilder, Effect, Envelope, ErrorKind, Next, Request,
    Session, ToolCall, ToolError, tool, tools,
};

use super::site::sqlite_pool;
use crate::shop::soon;

/// Write a row, and then fail in the first `failures` attempts.
#[tool(idempotency_key = "pay:{order}", retries = 2, backoff = "none")]
async fn pay(
    #[transaction] db: &mut SqliteConnection,
    #[context] cx: &Context,
    order: u32,
    failures: u32,
) -> Result<(), ToolError> {
    let insert = sqlx::query("INSERT INTO payments VALUES ($1)").bind(order);
    insert.execute(db).await.map_err(ToolError::internal)?;
    if cx.attempt() <= failures {
        return Err(ToolError::transient("the bank is busy"));
    }
    Ok(())
}

struct Books {
    pool: SqlitePool,
    store: Arc<SqlxStore<sqlx::Sqlite>>,
}

impl Books {
    async fn open() -> Self {
        let pool = sqlite_pool("sqlx+sqlite::memory:", 1).await;
        pool.execute("CREATE TABLE payments (id)").await.unwrap();
        let store = Arc::new(SqlxStore::new(pool.clone()).await.unwrap());
        Self { pool, store }
    }

    fn builder(&self) -> DispatcherBuilder {
        Dispatcher::builder(tools![pay]).store(self.store.clone())
    }

    async fn payments(&self) -> u32 {
        let count = sqlx::query_scalar("SELECT count(*) FROM payments");
        count.fetch_one(&self.pool).await.unwrap()
    }
}

async fn send(builder: DispatcherBuilder, failures: u32) -> Envelope {
    let session = Session::new(()).with_scope("shop").with_id("chat");
    let call = ToolCall::new("pay", json!({"order": 7, "failures": failures}));
    let dispatcher = builder.build().unwrap();
    soon("the answer", dispatcher.dispatch(&session, call)).await
}

#[tokio::test]
async fn each_attempt_has_a_transaction_of_its_own() {
    let books = Books::open().await;
    let failed = send(books.builder(), 3).await;
    assert_eq!(failed.kind(), Some(ErrorKind::Unavailable));
    assert_eq!(
        (failed.attempts(), failed.effect()),
        (3, Some(Effect::None))
    );
    assert_eq!(books.payments().await, 0);

    let paid = send(books.builder(), 2).await;
    assert!(paid.is_ok() && paid.attempts() == 3, "{paid}");
    assert_eq!(books.payments().await, 1);
}

#[tokio::test]
async fn a_hook_cannot_commit_what_the_body_did_not_finish() {
    let books = Books::open().await;
    let in_its_place = async |_: Request, next: Next| next.answer("cached");
    let over_a_failure = async |_: Request, next: Next| next.run().await.with_value("fine");
    let over_a_success = async |_: Request, next: Next| next.run().await.with_error("no");
    assert!(send(books.builder().around(in_its_place), 0).await.is_ok());
    assert!(
        send(books.builder().around(over_a_failure), 9)
            .await
            .is_ok()
    );
    let withheld = send(books.builder().around(over_a_success), 0).await;
    assert_eq!(withheld.effect(), Some(Effect::None));
    assert_eq!(books.payments().await, 0);

    assert!(!send(books.builder(), 0).await.is_replay());
    assert_eq!(books.payments().await, 1);
}

#[tokio::test]
async fn an_authoriser_can_use_the_only_connection_when_it_learns_of_a_yes() {
    let books = Books::open().await;
    let approvers = Arc::new(AtomicU32::new(0));
    let reviewed = || {
        let (pool, approvers) = (books.pool.clone(), approvers.clone());
        books.builder().authorise(move |call: Request| {
            approvers.fetch_add(call.approver().is_some().into(), SeqCst);
            let pool = pool.clone();
            async move {
                pool.execute("SELECT 1")
                    .await
                    .map_err(ToolError::internal)?;
                Ok(Decision::hold("it is a payment"))
            }
        })
    };
    assert!(send(reviewed(), 0).await.pending().is_some());
    let desk = reviewed().build().unwrap().desk("shop");
    let waiting = desk.waiting(1).await.unwrap();
    desk.approve(waiting[0].id(), "manager").await.unwrap();

    let paid = send(reviewed(), 0).await;
    assert!(paid.is_ok(), "{paid}");
    assert_eq!((books.payments().await, approvers.load(SeqCst)), (1, 1));
}

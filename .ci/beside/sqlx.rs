//! An application that uses sqlx for PostgreSQL alone.

use std::sync::Arc;

use tooldef::store::{SqlxStore, check_contract};

#[tokio::main]
async fn main() {
    let server = std::env::var("TOOLDEF_TEST_POSTGRES").expect("set by .ci/postgres");
    let pool = sqlx::PgPool::connect(&server).await.unwrap();
    let store = SqlxStore::new(pool).await.unwrap();
    check_contract(Arc::new(store)).await.unwrap();
}

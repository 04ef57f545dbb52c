//! Checks the SQLite store on whichever rusqlite Cargo chose.

use std::sync::Arc;

use tooldef::store::{SqliteStore, check_contract};

#[tokio::main]
pub async fn main() {
    let store = SqliteStore::open("keys.db").await.unwrap();
    check_contract(Arc::new(store)).await.unwrap();
}

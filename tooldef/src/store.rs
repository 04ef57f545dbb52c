//! Where keys, approvals and spending are recorded.
//!
//! | Store | Feature | Shared by | Survives a restart |
//! |---|---|---|---|
//! | [`MemoryStore`], for tests | | one process | no |
//! | `SqliteStore` | `sqlite` | the processes of one host | yes |
//! | `PostgresStore` | `postgres` | a fleet of hosts | yes |
//! | `SqlxStore`, which also lends transactions | `sqlx09` | whoever shares your database | yes |
//!
//! Give one to [`DispatcherBuilder::store`](crate::DispatcherBuilder::store). For another
//! database, implement [`Store`] and test it with [`check_contract`].

#[cfg(feature = "sqlite-unbundled")]
pub use tooldef_ledger::store::SqliteStore;
#[cfg(feature = "sqlx09")]
pub use tooldef_ledger::store::SqlxStore;
pub use tooldef_ledger::store::{
    ContractError, Kind, Listing, MemoryStore, Purpose, Record, Rows, Store, StoreError,
    StoreFuture, Timestamp, Transaction, Transactions, Update, check_contract,
};
#[cfg(feature = "postgres")]
pub use tooldef_ledger::store::{PostgresStore, PostgresStoreBuilder};

//! Where idempotency keys and approvals are recorded.
//!
//! | Store | Feature | Shared by | Survives a restart |
//! |---|---|---|---|
//! | [`MemoryStore`], the default | | one process | no |
//! | `SqliteStore` | `sqlite` | the processes of one host | yes |
//! | `PostgresStore` | `postgres` | a fleet of hosts | yes |
//!
//! Give one to [`DispatcherBuilder::store`](crate::DispatcherBuilder::store). For another
//! database, implement [`Store`] and test it with [`check_contract`].

mod contract;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "sqlite-unbundled")]
mod sqlite;
#[cfg(any(feature = "postgres", feature = "sqlite-unbundled"))]
mod table;

pub use contract::{ContractError, check_contract};
#[cfg(feature = "postgres")]
pub use postgres::{PostgresStore, PostgresStoreBuilder};
#[cfg(feature = "sqlite-unbundled")]
pub use sqlite::SqliteStore;
pub use tooldef_runtime::store::{MemoryStore, Record, Store, StoreError, StoreFuture};

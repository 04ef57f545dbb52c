//! Where keys, approvals and spending are recorded.

mod contract;
mod faulty;
mod memory;
#[cfg(feature = "postgres")]
mod postgres;
mod record;
#[cfg(any(feature = "postgres", feature = "sqlite-unbundled", feature = "sqlx09"))]
mod sql;
#[cfg(feature = "sqlite-unbundled")]
mod sqlite;
#[cfg(feature = "sqlx09")]
mod sqlx;
mod transaction;
mod update;

use std::error::Error;
use std::fmt;
use std::pin::Pin;

#[cfg(feature = "sqlx09")]
pub use self::sqlx::SqlxStore;
pub use contract::{ContractError, check_contract};
pub use faulty::{Fault, FaultyStore};
pub use memory::MemoryStore;
#[cfg(feature = "postgres")]
pub use postgres::{PostgresStore, PostgresStoreBuilder};
pub(crate) use record::scope_hash;
pub use record::{Kind, Record, Timestamp};
#[cfg(feature = "sqlite-unbundled")]
pub use sqlite::SqliteStore;
pub use transaction::{Transaction, Transactions};
pub use update::{Purpose, Rows, Update};

use crate::util::BoxError;

/// What a [`Store`]'s methods return: `Box::pin(async move { … })`.
pub type StoreFuture<'a, T> = Pin<Box<dyn Future<Output = Result<T, StoreError>> + Send + 'a>>;

/// A table of [`Record`]s with a clock, in which a few rows can be changed together.
///
/// A store holds no rules of its own. It locks rows, lets the ledger decide, and writes what was
/// decided. As it goes, it should delete what each record's [`Kind`] says has expired.
///
/// Keys are 64 hexadecimal digits, and no text holds a NUL. A future may be dropped at any point.
/// `tooldef::store::check_contract` tests an implementation.
pub trait Store: Send + Sync + 'static {
    /// The records under `keys`, without a lock.
    fn read<'a>(&'a self, keys: &'a [String]) -> StoreFuture<'a, Rows>;

    /// Locks the [keys](Update::keys) of `update` among all who share the store, whether or not
    /// they have records. Then reads their rows and the clock, [applies](Update::apply) the update,
    /// and writes its [changes](Rows::changes), all or none, before it lets go of the keys.
    ///
    /// The changes are as durable as the store gets when the future ends. After an error they may
    /// or may not have been made. A store may try again from the start: an update finds its own
    /// earlier work, and does not repeat it.
    fn update(&self, update: Update) -> StoreFuture<'_, ()>;

    /// Up to `limit` of the records that `listing` describes, in its order.
    fn list<'a>(&'a self, listing: Listing<'a>, limit: usize) -> StoreFuture<'a, Rows>;

    /// Whether the store was given rows by [`Record::from_version_1`]. If so, each keyed call
    /// costs one more read.
    fn has_version_1_records(&self) -> bool {
        false
    }

    /// How the store lends its transactions to `#[transaction]` parameters, if it can.
    fn transactions(&self) -> Option<&dyn Transactions> {
        None
    }
}

/// Which records [`Store::list`] is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listing<'a> {
    /// The [`Kind::Unfinished`] records whose time has come, in the byte order of their keys.
    Unknown {
        /// If there is one, only the records with this [scope](Record::scope).
        scope: Option<&'a str>,
        /// Only the records whose keys sort after this.
        after: &'a str,
    },
    /// The [`Kind::Waiting`] records whose time has not come, by [`Record::since`], oldest first.
    Waiting {
        /// Only the records with this [scope](Record::scope).
        scope: &'a str,
    },
}

/// A store could not do what it was asked. The model never sees the text.
#[derive(Debug)]
pub struct StoreError(BoxError);

impl StoreError {
    /// Wraps a driver's error, or a message.
    pub fn new(cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self(cause.into())
    }

    /// The error that was wrapped.
    pub(crate) fn cause(&self) -> &(dyn Error + 'static) {
        &*self.0
    }
}

impl fmt::Display for StoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Error for StoreError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.cause().source()
    }
}

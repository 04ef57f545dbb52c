use std::any::{Any, TypeId};
use std::error::Error;

use super::{Rows, StoreFuture};

/// A store that can lend a transaction to a tool, so that the tool's writes and its records are one
/// commit.
pub trait Transactions: Send + Sync {
    /// The type of [`Transaction::connection`].
    fn connection_type(&self) -> TypeId;

    /// Opens a transaction, and locks and reads `keys` in it as [`Store::update`](super::Store::update)
    /// would. They are sorted, and each stands once.
    fn begin<'a>(&'a self, keys: &'a [String]) -> StoreFuture<'a, (Rows, Box<dyn Transaction>)>;

    /// Whether `error` is the driver's report of a deadlock or a serialisation failure, after which
    /// the transaction should be tried again. It is asked about each error in a chain of causes.
    fn is_retryable(&self, error: &(dyn Error + 'static)) -> bool;
}

/// An open transaction. Dropping it rolls it back.
pub trait Transaction: Send + 'static {
    /// What a `#[transaction]` parameter is given.
    fn connection(&mut self) -> &mut (dyn Any + Send);

    /// Writes the [changes](Rows::changes) of `rows`, and commits. It fails if the tool's own
    /// statements have ended or spoilt the transaction.
    fn commit(self: Box<Self>, rows: &Rows) -> StoreFuture<'_, ()>;
}

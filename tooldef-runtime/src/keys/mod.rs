//! Idempotency keys: how they are derived, what is stored under them, and the operator's side.
//! The stage that uses them is `dispatch::claim`.

mod derive;
mod format;
mod hash;
mod operator;

use std::pin::pin;

pub use derive::IdempotencyKey;
pub(crate) use derive::Key;
pub(crate) use format::{StoredCall, StoredResult, Version};
pub(crate) use hash::Hasher;
pub use operator::{Resolution, ResolveError, UnknownCall};
pub(crate) use operator::{list_unknown, resolve};

use crate::builder::Settings;
use crate::store::{Store, StoreError, StoreFuture};
use crate::support::catch_async;

impl Settings {
    /// One operation of the store, which may hang or panic like any of the application's code.
    pub(crate) async fn ask_store<'a, T>(
        &'a self,
        operation: impl FnOnce(&'a dyn Store) -> StoreFuture<'a, T>,
    ) -> Result<T, StoreError> {
        let operation = pin!(async { operation(&*self.store).await });
        match tokio::time::timeout(self.store_timeout, catch_async(operation)).await {
            Ok(answer) => answer.map_err(StoreError::new)?,
            Err(_) => Err(self.store_timed_out()),
        }
    }

    pub(crate) fn store_timed_out(&self) -> StoreError {
        let timeout = self.store_timeout;
        StoreError::new(format!("the store did not answer within {timeout:?}"))
    }
}

//! How the dispatcher speaks to a store that may fail, hang or panic.

use std::pin::pin;
use std::time::Duration;

use tokio::time::{Instant, sleep};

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

    /// The time between a lease's renewals, so that one may be lost.
    pub(crate) fn renewal_period(&self) -> Duration {
        (self.lease / 3).max(Duration::from_millis(1))
    }

    /// Repeats a write while the store is away, for about as long as `patience`.
    pub(crate) async fn persist<T, F>(&self, patience: Duration, write: impl Fn() -> F)
    where
        F: Future<Output = Result<T, StoreError>>,
    {
        let (end, mut pause) = (Instant::now() + patience, Duration::from_millis(50));
        while let Err(error) = write().await {
            if end <= Instant::now() {
                return warn("a record was not written", &error);
            }
            sleep(pause).await;
            pause = (pause * 2)
                .min(self.renewal_period())
                .min(Duration::from_secs(5));
        }
    }
}

pub(crate) fn warn(what: &str, error: &StoreError) {
    tracing::warn!(target: "tooldef", cause = crate::error::chain(error), "{what}");
}

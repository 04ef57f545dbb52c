//! A call whose records and whose body's writes are one commit.

use std::any::Any;
use std::error::Error;
use std::iter::successors;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{MappedMutexGuard, Mutex, MutexGuard};
use tokio::time::{Instant, sleep};

use crate::Ledger;
use crate::claim::{Claim, State};
use crate::ledger::{FIRST_RETRY, within};
use crate::store::{Purpose, Rows, StoreError, Transaction};

/// An open transaction, as a call's plan and body reach it.
#[derive(Clone)]
pub struct SharedTransaction(Arc<Mutex<Option<Box<dyn Transaction>>>>);

impl SharedTransaction {
    /// Lends the connection, if it is a `T` and nobody else has it.
    pub fn connection<T: Any>(&self) -> Option<MappedMutexGuard<'_, T>> {
        let transaction = self.0.try_lock().ok()?;
        MutexGuard::try_map(transaction, |open| {
            open.as_mut()?.connection().downcast_mut()
        })
        .ok()
    }

    /// Ends the sharing. Dropping what this returns rolls it back.
    pub(crate) fn take(&self) -> Option<Box<dyn Transaction>> {
        self.0.try_lock().ok()?.take()
    }
}

impl Ledger {
    /// Opens a transaction with `keys` locked. It waits for as long as another call's body may run.
    pub(crate) async fn begin(
        &self,
        keys: &[String],
        patience: Duration,
    ) -> Result<(Rows, SharedTransaction), StoreError> {
        let lender = self.store.transactions();
        let lender = lender.ok_or_else(|| StoreError::new("the store lends no transactions"))?;
        let limit = self.timing.store_timeout.max(patience);
        let (rows, transaction) = within(limit, async { lender.begin(keys).await }).await?;
        Ok((
            rows,
            SharedTransaction(Arc::new(Mutex::new(Some(transaction)))),
        ))
    }

    pub(crate) async fn commit(
        &self,
        transaction: &SharedTransaction,
        rows: &Rows,
    ) -> Result<(), StoreError> {
        let transaction = transaction.take();
        let transaction =
            transaction.ok_or_else(|| StoreError::new("the transaction is still in use"))?;
        within(self.timing.store_timeout, async {
            transaction.commit(rows).await
        })
        .await
    }

    /// Whether a commit that went unanswered has landed, if the store says so in time.
    ///
    /// This takes the row's lock, and so waits for a commit that is still on its way.
    pub(crate) async fn has_committed(&self, row: &str, owner: &str) -> Option<bool> {
        let give_up = Instant::now() + self.timing.store_timeout;
        let mut pause = FIRST_RETRY;
        loop {
            let (row, owner) = (row.to_owned(), owner.to_owned());
            let look = self.update(Purpose::Maintain, vec![row.clone()], move |rows| {
                Claim::owned(rows, &row, &owner).is_some_and(|claim| claim.state == State::Done)
            });
            match look.await {
                Ok(has_committed) => return Some(has_committed),
                Err(_) if give_up <= Instant::now() => return None,
                Err(_) => sleep(pause).await,
            }
            pause = self.timing.next_retry(pause);
        }
    }

    /// Whether `error` comes of a deadlock or a serialisation failure.
    pub fn is_retryable(&self, error: &(dyn Error + 'static)) -> bool {
        const MAX_SOURCES: usize = 32;
        let Some(lender) = self.store.transactions() else {
            return false;
        };
        let mut causes = successors(Some(error), |&error| error.source()).take(MAX_SOURCES);
        causes.any(|cause| match cause.downcast_ref::<StoreError>() {
            Some(wrapper) => lender.is_retryable(wrapper.cause()),
            None => lender.is_retryable(cause),
        })
    }
}

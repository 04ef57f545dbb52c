//! This process's hold on a key: taking it, keeping it, and writing what became of it.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep_until, timeout_at};

use super::{FIRST_RETRY, Records, warn};
use crate::store::{Record, StoreError};
use crate::util::{BoxFuture, random_token};

#[derive(Clone)]
pub(crate) struct Lease {
    pub(crate) key: String,
    pub(crate) owner: String,
    /// Whether it was taken over from a call whose outcome is unknown.
    pub(crate) is_inherited: bool,
    /// The canonical key, which stands for this one for as long as the record lasts.
    pub(crate) alias: Option<Alias>,
    /// When the store was asked for it, which is the earliest that it can have begun.
    asked: Instant,
    next_renewal: Instant,
}

/// A record that stands for another.
#[derive(Clone)]
pub(crate) struct Alias {
    pub(crate) key: String,
    pub(crate) owner: String,
}

/// A claim on its way to the store.
pub(crate) type ClaimRequest = BoxFuture<'static, Result<Acquired, StoreError>>;

pub(crate) enum Acquired {
    Ours,
    /// The key's record, as another call has it.
    Taken(Record),
    /// The record changed before it could be taken over.
    Changed,
}

/// What a record becomes when its owner is done with it.
pub(crate) enum Settlement {
    Finished(String),
    Released,
    Unknown,
}

impl Lease {
    /// A lease that the store has yet to grant.
    pub(crate) fn new(records: &Records, key: &str, is_inherited: bool) -> Self {
        let asked = Instant::now();
        Self {
            key: key.to_owned(),
            owner: random_token(),
            is_inherited,
            alias: None,
            asked,
            next_renewal: asked + records.timing.renewal_period(),
        }
    }

    /// Asks the store to insert `record`.
    ///
    /// The request outlasts `store_timeout` by one lease. Its caller is answered in time, but if the
    /// claim lands late, we must hear of it to give it back. Otherwise it looks like a call that died.
    pub(crate) fn claim(records: &Arc<Records>, record: Record) -> ClaimRequest {
        let records = Arc::clone(records);
        Box::pin(async move {
            let insert = records.ask_within(claim_timeout(&records), |store| store.insert(&record));
            // A store that tried its statement twice can find our own claim in its way.
            let other = insert.await?.filter(|other| other.owner != record.owner);
            Ok(other.map_or(Acquired::Ours, Acquired::Taken))
        })
    }

    /// Asks the store for the unknown record that `previous` owns. It lasts as [`Self::claim`] does.
    pub(crate) fn take_over(&self, records: &Arc<Records>, previous: String) -> ClaimRequest {
        let records = Arc::clone(records);
        let lease = self.clone();
        Box::pin(async move {
            let taken = records.ask_within(claim_timeout(&records), |store| {
                store.take_over(&lease.key, &previous, &lease.owner, records.timing.lease)
            });
            Ok(if taken.await? {
                Acquired::Ours
            } else {
                Acquired::Changed
            })
        })
    }

    /// Whether the claim took so long that the lease may have run out on the way.
    pub(crate) fn is_stale(&self) -> bool {
        self.next_renewal < Instant::now()
    }

    /// Returns whether the record is still ours.
    pub(crate) async fn renew(&self, records: &Records) -> Result<bool, StoreError> {
        let lease = records.timing.lease;
        records
            .ask(|store| store.renew(&self.key, &self.owner, lease))
            .await
    }

    /// Renews the lease, and returns at its ceiling or once another owner has the key.
    pub(crate) async fn keep_alive(&mut self, records: &Records) {
        let ceiling = self.asked + records.timing.lease_ceiling;
        let period = records.timing.renewal_period();
        let renewals = async {
            let mut pause = FIRST_RETRY.min(period);
            loop {
                sleep_until(self.next_renewal).await;
                let due = Instant::now() + period;
                // One that hangs is given up when the next is due.
                let renewed = timeout_at(due, self.renew(records)).await;
                self.next_renewal = due;
                match renewed.unwrap_or_else(|late| Err(StoreError::new(late))) {
                    Ok(true) => pause = FIRST_RETRY.min(period),
                    Ok(false) => break,
                    Err(error) => {
                        warn("a lease was not renewed", &error);
                        self.next_renewal = due.min(Instant::now() + pause);
                        pause = records.timing.next_retry(pause);
                    }
                }
            }
        };
        let _ = timeout_at(ceiling, renewals).await;
    }

    /// What the record becomes if nothing is done under this lease.
    pub(crate) fn unused(&self) -> Settlement {
        if self.is_inherited {
            Settlement::Unknown
        } else {
            Settlement::Released
        }
    }

    /// Returns whether the record was still ours. It is safe to repeat after an error.
    pub(crate) async fn settle(
        &self,
        records: &Records,
        settlement: &Settlement,
    ) -> Result<bool, StoreError> {
        let Self { key, owner, .. } = self;
        match settlement {
            Settlement::Finished(result) => {
                let keep = records.timing.retention;
                let is_ours = records
                    .ask(|store| store.finish(key, owner, result, keep))
                    .await?;
                if let Some(alias) = self.alias.as_ref().filter(|_| is_ours) {
                    records.keep_alias(alias, key, keep).await?;
                }
                Ok(is_ours)
            }
            Settlement::Released => {
                // The alias goes first, and only while the key is ours. Otherwise the next owner
                // could rely on it just before we remove it, and a third spelling would run too.
                if let Some(alias) = &self.alias
                    && self.renew(records).await?
                {
                    records
                        .ask(|store| store.remove(&alias.key, &alias.owner))
                        .await?;
                }
                records.ask(|store| store.remove(key, owner)).await
            }
            Settlement::Unknown => {
                records
                    .ask(|store| store.renew(key, owner, Duration::ZERO))
                    .await
            }
        }
    }
}

fn claim_timeout(records: &Records) -> Duration {
    records.timing.store_timeout + records.timing.lease
}

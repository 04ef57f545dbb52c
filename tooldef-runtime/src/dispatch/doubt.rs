//! A model that is left in doubt sends its call again under a new id, which would be a new bare
//! key. So the doubt is recorded, and the next call with the same session, tool and arguments is
//! led to the first call's key.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::task::JoinHandle;

use super::Job;
use crate::dispatcher::Shared;
use crate::failure::Failure;
use crate::keys::{Doubt, Key, StoredResult, warn};
use crate::store::{Record, StoreError};
use crate::support::random_token;
use crate::{Effect, Envelope, ErrorKind};

/// Doubts on their way to the store, with how long each is to last. A repeat can come at once, so
/// this process knows of a doubt from the moment that it arises.
#[derive(Default)]
pub(crate) struct Unwritten(Mutex<BTreeMap<Doubt, Duration>>);

impl Unwritten {
    fn lock(&self) -> MutexGuard<'_, BTreeMap<Doubt, Duration>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn calls(&self, row: &str) -> Vec<String> {
        let (row, call) = (row.to_owned(), String::new());
        let (unwritten, start) = (self.lock(), Doubt { row, call });
        let doubts = unwritten.range(&start..).map(|(doubt, _)| doubt);
        let in_row = doubts.take_while(|doubt| doubt.row == start.row);
        in_row.map(|doubt| doubt.call.clone()).collect()
    }
}

/// Whether the model cannot tell from `envelope` what its call did.
pub(super) fn is_left_by(envelope: &Envelope) -> bool {
    envelope.effect() == Some(Effect::Possible) && envelope.kind() != Some(ErrorKind::Failed)
}

/// The keys of the calls in doubt that this one may be the repeat of, the likeliest first.
pub(super) async fn find(job: &Job<'_>, key: &Key) -> Result<Vec<String>, Failure> {
    let Some(row) = &key.doubts else {
        return Ok(Vec::new());
    };
    // Read first, since a doubt leaves this list only once the store has it.
    let unwritten = job.shared.unwritten_doubts.calls(row);
    let stored = job.ask_store(|_| Box::pin(Doubt::calls(job.settings(), row)));
    let mut calls = [stored.await?, unwritten].concat();
    // A call that has released its key since must not hide one that took effect.
    for index in (0..calls.len().saturating_sub(1)).rev() {
        if job
            .ask_store(|store| store.get(&calls[index]))
            .await?
            .is_none()
        {
            calls[index..].rotate_left(1);
        }
    }
    Ok(calls)
}

/// Makes this call a repeat of `first` for good, so that a second delivery of it finds the same
/// result. A call that already has a record of its own keeps that.
pub(super) async fn follow(job: &Job<'_>, key: &Key, first: &str) -> Result<(), Failure> {
    let mut record = Record::new(&key.record, random_token());
    record.fingerprint.clone_from(&key.fingerprint);
    record.result = Some(StoredResult::write_repeats(first));
    record.time_left = job.settings().retention;
    job.ask_store(|store| store.insert(&record)).await.map(drop)
}

/// A change on its way to the store. It gets there whether or not anybody waits for it.
pub(super) struct Writing(Option<JoinHandle<()>>);

impl Writing {
    /// Waits for the first try, so that other processes know too, unless the call must end sooner.
    pub(super) async fn tried(self, job: &Job<'_>) {
        if let Some(task) = self.0 {
            let _ = job.race(pin!(task), || job.deadline()).await;
        }
    }
}

/// Notes that the call under `key` is in doubt, for `keep` at least.
pub(super) fn raise(job: &Job<'_>, key: &Key, keep: Duration) -> Writing {
    let Some(doubt) = key.doubt() else {
        return Writing(None);
    };
    let mut unwritten = job.shared.unwritten_doubts.lock();
    let longest = unwritten.entry(doubt.clone()).or_default();
    *longest = keep.max(*longest);
    drop(unwritten);
    write(job, doubt, |shared, doubt| async move {
        let Some(keep) = shared.unwritten_doubts.lock().get(&doubt).copied() else {
            return Ok(());
        };
        doubt.write(&shared.settings, keep).await?;
        // Unless it was raised for longer meanwhile.
        let mut unwritten = shared.unwritten_doubts.lock();
        if unwritten.get(&doubt).is_some_and(|&wanted| wanted <= keep) {
            unwritten.remove(&doubt);
        }
        Ok(())
    })
}

/// Ends the doubt about the call under `key` or, if its result is `unseen`, lets it last only as
/// long as that result.
pub(super) fn settle(job: &Job<'_>, key: &Key, unseen: bool) -> Writing {
    let Some(doubt) = key.doubt() else {
        return Writing(None);
    };
    let mut unwritten = job.shared.unwritten_doubts.lock();
    if unwritten.remove(&doubt).is_some() && unseen {
        unwritten.insert(doubt.clone(), job.settings().retention);
    }
    drop(unwritten);
    write(job, doubt, move |shared, doubt| async move {
        doubt.settle(&shared.settings, unseen).await
    })
}

fn write<F>(
    job: &Job<'_>,
    doubt: Doubt,
    change: impl Fn(Arc<Shared>, Doubt) -> F + Send + Sync + 'static,
) -> Writing
where
    F: Future<Output = Result<(), StoreError>> + Send,
{
    let (shared, open) = (Arc::clone(&job.shared), job.shared.open_leases.subscribe());
    let first_try = async move {
        let _open = open;
        if let Err(error) = change(shared.clone(), doubt.clone()).await {
            warn("a doubt is not recorded yet", &error);
            tokio::spawn(async move {
                let again = || change(shared.clone(), doubt.clone());
                (shared
                    .settings
                    .persist(shared.settings.lease_ceiling, again))
                .await;
            });
        }
    };
    Writing(
        Handle::try_current()
            .ok()
            .map(|runtime| runtime.spawn(first_try)),
    )
}

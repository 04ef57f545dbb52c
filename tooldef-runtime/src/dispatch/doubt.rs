//! A model that is left in doubt sends its call again under a new id, which would be a new bare
//! key. So a doubt is recorded under the session, tool and arguments, with the first call's key as
//! its owner, and the next such call is led to that key.

use std::time::Duration;

use super::Job;
use crate::builder::Settings;
use crate::failure::Failure;
use crate::keys::{Key, StoredResult};
use crate::store::{Record, StoreError};
use crate::support::random_token;
use crate::{Effect, Envelope, ErrorKind};

/// Whether the model cannot tell from `envelope` what its call did.
pub(super) fn is_left_by(envelope: &Envelope) -> bool {
    envelope.effect() == Some(Effect::Possible) && envelope.kind() != Some(ErrorKind::Failed)
}

/// The key of the call that is in doubt, if there is one.
pub(super) async fn find(job: &Job<'_>, key: &Key) -> Result<Option<String>, Failure> {
    let Some(doubt) = &key.doubt else {
        return Ok(None);
    };
    let record = job.ask_store(|store| store.get(doubt)).await?;
    Ok(record.map(|record| record.owner))
}

/// Makes this call a repeat of `first` for good, so that a second delivery of it finds the same
/// result. A call that already has a record of its own keeps that.
pub(super) async fn follow(job: &Job<'_>, key: &Key, first: &str) -> Result<(), Failure> {
    if key.record != first {
        let mut record = Record::new(&key.record, random_token());
        record.fingerprint.clone_from(&key.fingerprint);
        record.result = Some(StoredResult::write_repeats(first));
        record.time_left = job.settings().retention;
        job.ask_store(|store| store.insert(&record)).await?;
    }
    Ok(())
}

/// Records that the call under `key` is in doubt, for `keep` at least.
pub(super) async fn raise(
    settings: &Settings,
    key: &Key,
    keep: Duration,
) -> Result<(), StoreError> {
    let Some(doubt) = &key.doubt else {
        return Ok(());
    };
    let mut record = Record::new(doubt, &key.record);
    record.result = Some(StoredResult::MARK.to_owned());
    record.time_left = keep;
    match settings.ask_store(|store| store.insert(&record)).await? {
        Some(raised) if raised.time_left < keep => expire(settings, key, keep).await,
        _ => Ok(()),
    }
}

/// Lets the doubt about the call under `key`, if there is one, end after `keep`.
pub(super) async fn expire(
    settings: &Settings,
    key: &Key,
    keep: Duration,
) -> Result<(), StoreError> {
    if let Some(doubt) = &key.doubt {
        let mark = StoredResult::MARK;
        (settings.ask_store(|store| store.finish(doubt, &key.record, mark, keep))).await?;
    }
    Ok(())
}

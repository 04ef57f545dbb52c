//! The records that say which calls with a bare key have left their model in doubt.
//!
//! Calls with the same session, tool and arguments share a row of slots, read from the first up to
//! the first that is absent. A slot's owner is the key of a call. There is one slot unless such
//! calls overlapped, and one whose doubt has ended stays, so that those behind it are still found.

use std::time::Duration;

use super::{Hasher, StoredResult};
use crate::builder::Settings;
use crate::store::{Record, StoreError};

const ENDED: &str = r#"{"version":1,"ended":true}"#;
const MOST_SLOTS: usize = 256;

/// One call's place in the row of slots that begins at `row`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Doubt {
    pub(crate) row: String,
    pub(crate) call: String,
}

fn slot_key(row: &str, index: usize) -> String {
    match index {
        0 => row.to_owned(),
        _ => Hasher::new("doubt slot")
            .text(row)
            .json(&index.into())
            .finish(),
    }
}

fn has_ended(slot: &Record) -> bool {
    slot.result.as_deref() == Some(ENDED)
}

async fn slots(settings: &Settings, row: &str) -> Result<Vec<Record>, StoreError> {
    let mut slots = Vec::new();
    while slots.len() < MOST_SLOTS {
        let key = slot_key(row, slots.len());
        match settings.ask_store(|store| store.get(&key)).await? {
            Some(slot) => slots.push(slot),
            None => break,
        }
    }
    Ok(slots)
}

impl Doubt {
    /// The keys of the calls in `row` that are in doubt.
    pub(crate) async fn calls(settings: &Settings, row: &str) -> Result<Vec<String>, StoreError> {
        let slots = slots(settings, row).await?.into_iter();
        let live = slots.filter(|slot| !has_ended(slot));
        Ok(live.map(|slot| slot.owner).collect())
    }

    fn is_in(&self, slot: &Record) -> bool {
        slot.owner == self.call && !has_ended(slot)
    }

    /// Records it, for `keep` at least. It fails if another call takes its slot first.
    pub(crate) async fn write(
        &self,
        settings: &Settings,
        keep: Duration,
    ) -> Result<(), StoreError> {
        let slots = slots(settings, &self.row).await?;
        if let Some(own) = slots.iter().find(|slot| self.is_in(slot)) {
            return extend(settings, own, keep).await;
        }
        let index = slots.iter().position(has_ended).unwrap_or(slots.len());
        if let Some(ended) = slots.get(index) {
            (settings.ask_store(|store| store.remove(&ended.key, &ended.owner))).await?;
        }
        let mut slot = Record::new(slot_key(&self.row, index), &self.call);
        slot.result = Some(StoredResult::MARK.to_owned());
        slot.time_left = keep;
        match settings.ask_store(|store| store.insert(&slot)).await? {
            None => Ok(()),
            Some(own) if self.is_in(&own) => extend(settings, &own, keep).await,
            Some(_) => Err(StoreError::new("a doubt's slot was taken")),
        }
    }

    /// If it is recorded, ends it. One whose call has a result that the model has yet to see is
    /// only limited to that result's retention.
    pub(crate) async fn settle(&self, settings: &Settings, unseen: bool) -> Result<(), StoreError> {
        let result = if unseen { StoredResult::MARK } else { ENDED };
        let slots = slots(settings, &self.row).await?;
        match slots.iter().find(|slot| self.is_in(slot)) {
            Some(own) => set(settings, own, result, settings.retention).await,
            None => Ok(()),
        }
    }
}

async fn extend(settings: &Settings, slot: &Record, keep: Duration) -> Result<(), StoreError> {
    set(settings, slot, StoredResult::MARK, keep.max(slot.time_left)).await
}

async fn set(
    settings: &Settings,
    slot: &Record,
    result: &str,
    keep: Duration,
) -> Result<(), StoreError> {
    let finish = settings.ask_store(|store| store.finish(&slot.key, &slot.owner, result, keep));
    finish.await.map(drop)
}

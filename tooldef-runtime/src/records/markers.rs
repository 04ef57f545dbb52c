//! Resend markers: records that say which calls with a bare key never gave their model an outcome.
//!
//! Such a model sends its call again under a new id, which would be a new key. The marker leads
//! the next call with the same session, tool and arguments to the first call's record.
//!
//! Those calls share a row of slots, which is read from the first slot up to the first that is
//! absent. A slot's owner is the key of a marked call. There is one slot, unless identical calls
//! overlapped. A gap would hide the markers behind it and let their calls run twice, so a slot whose
//! marker has ended stays, and no slot expires before a live one behind it.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::task::JoinHandle;

use super::{Records, StoredResult, warn};
use crate::store::{Record, StoreError};
use crate::util::{FOREVER, Hasher, lock};

const MAX_SLOTS: usize = 256;

/// The marker of the call whose record is under `call`, in the row that begins at `row`.
#[derive(Clone)]
pub(crate) struct ResendMarker {
    pub(crate) row: String,
    pub(crate) call: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MarkerChange {
    /// Sets the marker, for this long at least.
    Mark(Duration),
    /// If the marker is live, makes it expire with its call's result.
    Limit,
    /// `Mark`, then `Limit`.
    MarkAndLimit,
    /// Ends the marker, since the model has had the outcome or there is none to have.
    End,
}

impl MarkerChange {
    /// The one change that does what `self` and then `next` would.
    fn then(self, next: Self) -> Self {
        match (self, next) {
            (Self::Mark(first), Self::Mark(second)) => Self::Mark(first.max(second)),
            (Self::Mark(_) | Self::MarkAndLimit, Self::Limit) => Self::MarkAndLimit,
            // `Mark` alone never shortens a marker, so one that the store keeps for good would stay.
            (Self::Limit | Self::MarkAndLimit | Self::End, Self::Mark(keep)) if keep < FOREVER => {
                Self::MarkAndLimit
            }
            (Self::End, Self::Limit) => Self::End,
            (_, next) => next,
        }
    }
}

/// The changes that the store does not have yet, by row. A repeat can come at once, so this
/// process reads them on top of the store.
#[derive(Default)]
pub(super) struct PendingMarkers(Mutex<HashMap<String, PendingRow>>);

#[derive(Default)]
struct PendingRow {
    changes: BTreeMap<String, MarkerChange>,
    /// Held while the row is written. Without it, a `Mark` that stalls in the store could land
    /// after the `End` that followed it, and the next call would be replayed although it is new.
    writer: Arc<tokio::sync::Mutex<()>>,
}

impl PendingMarkers {
    fn add(&self, marker: &ResendMarker, change: MarkerChange) {
        let mut rows = lock(&self.0);
        let row = rows.entry(marker.row.clone()).or_default();
        let pending = row.changes.entry(marker.call.clone());
        pending
            .and_modify(|earlier| *earlier = earlier.then(change))
            .or_insert(change);
    }

    fn changes(&self, row: &str) -> BTreeMap<String, MarkerChange> {
        let rows = lock(&self.0);
        rows.get(row)
            .map(|row| row.changes.clone())
            .unwrap_or_default()
    }

    fn writer(&self, row: &str) -> Option<Arc<tokio::sync::Mutex<()>>> {
        Some(lock(&self.0).get(row)?.writer.clone())
    }

    /// Forgets the marker's change if it `is_done`, and the row once nobody needs its lock.
    fn forget(&self, marker: &ResendMarker, is_done: impl FnOnce(MarkerChange) -> bool) {
        let mut rows = lock(&self.0);
        let Some(row) = rows.get_mut(&marker.row) else {
            return;
        };
        if row.changes.get(&marker.call).copied().is_some_and(is_done) {
            row.changes.remove(&marker.call);
        }
        if row.changes.is_empty() && Arc::strong_count(&row.writer) == 1 {
            rows.remove(&marker.row);
        }
    }
}

/// The keys of the calls that have a marker in one row.
#[derive(Default)]
pub(crate) struct MarkedCalls {
    pub(crate) live: Vec<String>,
    pub(crate) ended: Vec<String>,
}

/// The first try at writing a change. The change gets there whether or not anybody awaits this.
pub(crate) type FirstWrite = JoinHandle<()>;

impl Records {
    pub(crate) async fn marked_calls(&self, row: &str) -> Result<MarkedCalls, StoreError> {
        // Read first, since a change stops being pending only once the store has it.
        let pending = self.pending_markers.changes(row);
        let mut calls = MarkedCalls::default();
        for slot in self.slots(row).await? {
            if is_live(&slot) {
                calls.live.push(slot.owner);
            } else {
                calls.ended.push(slot.owner);
            }
        }
        for (call, change) in pending {
            match change {
                MarkerChange::End => {
                    calls.live.retain(|marked| *marked != call);
                    calls.ended.push(call);
                }
                MarkerChange::Limit => {}
                _ if calls.live.contains(&call) => {}
                _ => calls.live.push(call),
            }
        }
        calls.ended.retain(|call| !calls.live.contains(call));
        Ok(calls)
    }

    /// Changes a marker: at once for this process, and in the store as soon as it can.
    pub(crate) fn change_marker(
        self: &Arc<Self>,
        marker: ResendMarker,
        change: MarkerChange,
    ) -> Option<FirstWrite> {
        self.pending_markers.add(&marker, change);
        let records = Arc::clone(self);
        let drain_guard = self.drain_guard();
        let write = async move {
            let _drain_guard = drain_guard;
            if let Err(error) = records.flush(&marker).await {
                warn("a resend marker is not recorded yet", &error);
                tokio::spawn(async move {
                    if records.persist(|| records.flush(&marker)).await.is_none() {
                        records.pending_markers.forget(&marker, |_| true);
                    }
                });
            }
        };
        // A caller's future can be dropped outside any runtime.
        Some(Handle::try_current().ok()?.spawn(write))
    }

    async fn flush(&self, marker: &ResendMarker) -> Result<(), StoreError> {
        let pending = &self.pending_markers;
        let Some(writer) = pending.writer(&marker.row) else {
            return Ok(());
        };
        let writing = writer.lock_owned().await;
        if let Some(&change) = pending.changes(&marker.row).get(&marker.call) {
            self.write_marker(marker, change).await?;
            // If it has changed meanwhile, whoever changed it is waiting for the lock.
            pending.forget(marker, |latest| latest == change);
        }
        drop(writing);
        pending.forget(marker, |_| false);
        Ok(())
    }

    async fn write_marker(
        &self,
        marker: &ResendMarker,
        change: MarkerChange,
    ) -> Result<(), StoreError> {
        let retention = self.timing.retention;
        let mut slots = self.slots(&marker.row).await?;
        let own = slots
            .iter()
            .position(|slot| is_live(slot) && slot.owner == marker.call);
        let Some(own) = own else {
            return match change {
                MarkerChange::Mark(keep) => self.add_slot(marker, slots, keep).await,
                MarkerChange::MarkAndLimit => self.add_slot(marker, slots, retention).await,
                MarkerChange::Limit | MarkerChange::End => Ok(()),
            };
        };
        let needed_behind = longest_live(&slots[own + 1..]);
        let slot = &mut slots[own];
        slot.time_left = match change {
            MarkerChange::Mark(keep) => keep.max(slot.time_left),
            _ => retention.max(needed_behind),
        };
        if change == MarkerChange::End {
            slot.result = Some(StoredResult::ENDED.to_owned());
        }
        self.rewrite_slot(slot).await?;
        self.align_slots(&mut slots, own).await
    }

    async fn add_slot(
        &self,
        marker: &ResendMarker,
        mut slots: Vec<Record>,
        keep: Duration,
    ) -> Result<(), StoreError> {
        // Reusing a slot leaves a gap for a moment, so only one with nothing live behind it will do.
        let index = slots.iter().rposition(is_live).map_or(0, |last| last + 1);
        if index == MAX_SLOTS {
            return Err(StoreError::new(
                "too many identical calls have unknown outcomes",
            ));
        }
        if let Some(ended) = slots.get(index) {
            self.ask(|store| store.remove(&ended.key, &ended.owner))
                .await?;
        }
        let mut slot = Record::new(slot_key(&marker.row, index), &marker.call);
        slot.result = Some(StoredResult::PRESENT.to_owned());
        slot.time_left = keep;
        if self.ask(|store| store.insert(&slot)).await?.is_some() {
            return Err(StoreError::new("another process took a marker's slot"));
        }
        slots.truncate(index);
        slots.push(slot);
        self.align_slots(&mut slots, index).await
    }

    /// Makes the slots before `changed` outlast the live ones behind them, and lets those that
    /// lasted only for that expire once they need not.
    async fn align_slots(&self, slots: &mut [Record], changed: usize) -> Result<(), StoreError> {
        for index in (0..changed).rev() {
            let needed = longest_live(&slots[index + 1..]);
            let slot = &mut slots[index];
            let is_lasting = slot.time_left > FOREVER / 2;
            if slot.time_left < needed && !is_lasting {
                slot.time_left = needed;
            } else if is_lasting && needed < FOREVER / 2 && !self.is_in_doubt(slot).await? {
                slot.time_left = needed.max(self.timing.retention);
            } else {
                continue;
            }
            self.rewrite_slot(slot).await?;
        }
        Ok(())
    }

    /// Whether the slot marks a call that has no result yet.
    async fn is_in_doubt(&self, slot: &Record) -> Result<bool, StoreError> {
        if !is_live(slot) {
            return Ok(false);
        }
        let call = self.get(&slot.owner).await?;
        Ok(call.is_some_and(|record| record.result.is_none()))
    }

    async fn rewrite_slot(&self, slot: &Record) -> Result<(), StoreError> {
        let result = slot.result.as_deref().unwrap_or(StoredResult::PRESENT);
        let keep = slot.time_left.min(FOREVER);
        self.ask(|store| store.finish(&slot.key, &slot.owner, result, keep))
            .await?;
        Ok(())
    }

    async fn slots(&self, row: &str) -> Result<Vec<Record>, StoreError> {
        let mut slots = Vec::new();
        while slots.len() < MAX_SLOTS {
            match self.get(&slot_key(row, slots.len())).await? {
                Some(slot) => slots.push(slot),
                None => break,
            }
        }
        Ok(slots)
    }
}

fn slot_key(row: &str, index: usize) -> String {
    if index == 0 {
        return row.to_owned();
    }
    Hasher::new("doubt slot")
        .text(row)
        .json(&index.into())
        .finish()
}

fn is_live(slot: &Record) -> bool {
    slot.result.as_deref() != Some(StoredResult::ENDED)
}

fn longest_live(slots: &[Record]) -> Duration {
    let live = slots.iter().filter(|slot| is_live(slot));
    live.map(|slot| slot.time_left).max().unwrap_or_default()
}

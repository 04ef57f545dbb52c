//! Decides when a call needs a [resend marker](crate::records::ResendMarker), and when it no longer
//! does. Only a call with a bare key ever has one.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::Key;
use crate::records::{FirstWrite, MarkerChange, Records, ResendMarker, Settlement};
use crate::store::StoreError;
use crate::util::lock;

/// The caller and its task share this, since the caller can leave at any moment.
pub(super) struct Resend {
    records: Arc<Records>,
    /// One for each spelling of the arguments, or none if the key is not bare.
    rows: Vec<String>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The key whose outcome the caller has yet to hear, and how long its marker would have to last.
    awaited: Option<(String, Duration)>,
    /// The live markers that led this call to its record, or that it has set.
    markers: Vec<ResendMarker>,
    has_caller_left: bool,
}

impl Resend {
    pub(super) fn new(records: &Arc<Records>, key: &Key) -> Self {
        Self {
            records: Arc::clone(records),
            rows: key.marker_rows().cloned().collect(),
            state: Mutex::default(),
        }
    }

    /// The markers of the calls that this one may be the resend of, the likeliest first.
    pub(super) async fn find(&self) -> Result<Vec<ResendMarker>, StoreError> {
        let mut markers = Vec::new();
        let mut ended = Vec::new();
        for row in &self.rows {
            let calls = self.records.marked_calls(row).await?;
            ended.extend(calls.ended);
            markers.extend(calls.live.into_iter().map(|call| ResendMarker {
                row: row.clone(),
                call,
            }));
        }
        // A resend in another spelling ends a marker only in the rows that it has. The marker that
        // it leaves behind would make the next deliberate call a replay.
        markers.retain(|marker| !ended.contains(&marker.call));
        // A call that has released its key since must not hide one that took effect.
        for index in (0..markers.len().saturating_sub(1)).rev() {
            if self.records.get(&markers[index].call).await?.is_none() {
                markers[index..].rotate_left(1);
            }
        }
        Ok(markers)
    }

    /// Makes this call answer for markers that led it to its record.
    pub(super) fn adopt(&self, markers: impl Iterator<Item = ResendMarker>) {
        lock(&self.state).markers.extend(markers);
    }

    /// Notes that a body has started under `key`, or is about to.
    pub(super) fn await_outcome(&self, key: &str, keep: Duration) {
        lock(&self.state).awaited = Some((key.to_owned(), keep));
    }

    /// Notes that the record which the call was waiting on is gone, and with it any effect.
    pub(super) fn await_nothing(&self) {
        lock(&self.state).awaited = None;
    }

    /// The caller has gone, or is about to get an answer that does not say what its call did.
    pub(super) fn leave_without_outcome(&self) -> Vec<FirstWrite> {
        let mut state = lock(&self.state);
        state.has_caller_left = true;
        let Some((call, keep)) = state.awaited.take() else {
            return Vec::new();
        };
        let marker = |row: &String| ResendMarker {
            row: row.clone(),
            call: call.clone(),
        };
        let markers: Vec<_> = self.rows.iter().map(marker).collect();
        state.markers.extend(markers.iter().cloned());
        self.change(markers, MarkerChange::Mark(keep))
    }

    /// The caller is about to get the outcome. If that is the result under `finished`, it may still
    /// leave before it reads it.
    pub(super) fn deliver_outcome(&self, finished: Option<&str>) -> Vec<FirstWrite> {
        let mut state = lock(&self.state);
        if state.has_caller_left {
            return Vec::new();
        }
        state.awaited = finished.map(|key| (key.to_owned(), self.records.timing.retention));
        self.change(std::mem::take(&mut state.markers), MarkerChange::End)
    }

    /// The store has the call's settlement. A marker that nobody has ended follows it.
    pub(super) fn follow(&self, settlement: &Settlement) {
        let change = match settlement {
            Settlement::Finished(_) => MarkerChange::Limit,
            Settlement::Released => MarkerChange::End,
            Settlement::Unknown => return,
        };
        let mut state = lock(&self.state);
        self.change(std::mem::take(&mut state.markers), change);
    }

    /// Called with the state locked, so that changes are queued in the order they were decided.
    fn change(&self, markers: Vec<ResendMarker>, change: MarkerChange) -> Vec<FirstWrite> {
        let write = |marker| self.records.change_marker(marker, change);
        markers.into_iter().filter_map(write).collect()
    }
}

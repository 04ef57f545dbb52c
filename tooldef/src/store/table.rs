//! What the SQL stores share: the format version, the unit of time, and the pace of the sweep.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use super::StoreError;

/// The version of the tables' layout, as the one row of `tooldef_format` gives it.
const FORMAT: i64 = 1;

/// A sweep deletes more than is inserted between two sweeps, so a backlog shrinks.
const INSERTS_PER_SWEEP: u32 = 64;
pub(super) const ROWS_PER_SWEEP: i64 = 256;

/// A thousand years. Longer durations are cut to it, so that no sum of times overflows.
const MAX_MICROS: i64 = 1000 * 365 * 24 * 60 * 60 * 1_000_000;

pub(super) fn check_format(version: Option<i64>) -> Result<(), StoreError> {
    Err(StoreError::new(match version {
        Some(FORMAT) => return Ok(()),
        Some(newer) if newer > FORMAT => format!(
            "the store's tables have format version {newer}, which is newer than the version \
             {FORMAT} that this release of tooldef reads; upgrade tooldef"
        ),
        _ => "the table `tooldef_format` holds no known format version".to_owned(),
    }))
}

/// Rounds up, so that only zero means "now".
pub(super) fn to_micros(duration: Duration) -> i64 {
    let micros = i64::try_from(duration.as_nanos().div_ceil(1000));
    micros.unwrap_or(MAX_MICROS).min(MAX_MICROS)
}

/// A time that has passed leaves zero.
pub(super) fn time_left(micros: i64) -> Duration {
    Duration::from_micros(u64::try_from(micros).unwrap_or(0))
}

pub(super) fn row_limit(limit: usize) -> i64 {
    i64::try_from(limit).unwrap_or(i64::MAX)
}

/// Spreads the deletion of expired records over the inserts.
#[derive(Default)]
pub(super) struct SweepSchedule(AtomicU32);

impl SweepSchedule {
    /// Counts an insert. The first one sweeps, so that short-lived processes do their share.
    pub(super) fn is_due(&self) -> bool {
        let earlier = self.0.fetch_add(1, Ordering::Relaxed);
        earlier.is_multiple_of(INSERTS_PER_SWEEP)
    }
}

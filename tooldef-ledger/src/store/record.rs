use std::ops::Add;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use crate::util::Hasher;

/// One row of a [`Store`](super::Store). Its texts are opaque to the store.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Record {
    /// What becomes of the record at [`until`](Self::until).
    pub kind: Kind,
    /// A hash of the scope to which it belongs.
    pub scope: String,
    /// What is known of the call, the approval or the spending, as JSON with a format version.
    pub data: String,
    /// The call's answer, as JSON.
    pub result: Option<String>,
    /// When the call was first made or held.
    pub since: Timestamp,
    /// The end of its lease or of its retention.
    pub until: Timestamp,
}

impl Record {
    /// A record with empty texts. Set the other fields afterwards.
    pub fn new(kind: Kind, until: Timestamp) -> Self {
        Self {
            kind,
            scope: String::new(),
            data: String::new(),
            result: None,
            since: Timestamp::default(),
            until,
        }
    }

    pub(super) fn text_bytes(&self) -> usize {
        self.data.len() + self.result.as_ref().map_or(0, String::len)
    }
}

/// How a store lists a [`Record`], and what it may delete once the record's time has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// A call without an outcome. From its time on it is listed as unknown. It is never deleted.
    Unfinished,
    /// A call that waits for a person. It is listed until its time, and then deleted.
    Waiting,
    /// It is deleted at its time.
    Expiring,
    /// Its result is deleted at its time, and the rest stays for good.
    Lasting,
}

impl Kind {
    /// Every kind.
    pub const ALL: [Self; 4] = [
        Self::Unfinished,
        Self::Waiting,
        Self::Expiring,
        Self::Lasting,
    ];

    /// The name to store, such as `waiting`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Unfinished => "unfinished",
            Self::Waiting => "waiting",
            Self::Expiring => "expiring",
            Self::Lasting => "lasting",
        }
    }

    /// The kind that [`as_str`](Self::as_str) calls `name`.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.as_str() == name)
    }
}

/// A time by a store's own clock, in microseconds since 1970.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Timestamp(i64);

impl Timestamp {
    /// The time that many microseconds after 1970 began.
    pub fn from_micros(micros: i64) -> Self {
        Self(micros)
    }

    /// The microseconds since 1970 began.
    pub fn as_micros(self) -> i64 {
        self.0
    }

    /// How long after `earlier` this is, or zero.
    pub fn since(self, earlier: Self) -> Duration {
        let micros = self.0.saturating_sub(earlier.0);
        Duration::from_micros(u64::try_from(micros).unwrap_or(0))
    }
}

/// Rounds up, so that only a duration of zero ends at once.
impl Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        let micros = i64::try_from(duration.as_nanos().div_ceil(1000)).unwrap_or(i64::MAX);
        Self(self.0.saturating_add(micros))
    }
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        Self::default() + time.duration_since(UNIX_EPOCH).unwrap_or_default()
    }
}

/// A time that the platform cannot represent reads as the epoch.
impl From<Timestamp> for SystemTime {
    fn from(time: Timestamp) -> Self {
        let time = UNIX_EPOCH.checked_add(time.since(Timestamp::default()));
        time.unwrap_or(UNIX_EPOCH)
    }
}

/// A scope is any text, and so may be too long for an index, or hold a NUL.
pub(crate) fn scope_hash(scope: &str) -> String {
    let mut hash = Hasher::new("scope").text(scope).finish();
    hash.truncate(32);
    hash
}

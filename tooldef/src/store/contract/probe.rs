//! Puts records into each state, and compares what the store shows with what it should.

use std::error::Error;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use crate::store::{Record, Store};

pub(super) type Verdict<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;

pub(super) const HOUR: Duration = Duration::from_secs(60 * 60);

/// How far a time may have run down since it was set. No rule takes this long.
const SLACK: Duration = Duration::from_secs(120);

/// A store may round a time up.
const ROUNDING: Duration = Duration::from_millis(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    Absent,
    Running,
    Unknown,
    Finished,
    Expired,
}

impl State {
    pub(super) const ALL: [Self; 5] = [
        Self::Absent,
        Self::Running,
        Self::Unknown,
        Self::Finished,
        Self::Expired,
    ];

    pub(super) fn is_visible(self) -> bool {
        !matches!(self, Self::Absent | Self::Expired)
    }
}

/// A store, and a range of keys that nobody else uses.
#[derive(Clone)]
pub(super) struct Probe {
    pub(super) store: Arc<dyn Store>,
    prefix: u64,
    keys: Arc<AtomicU64>,
}

impl Probe {
    pub(super) fn new(store: Arc<dyn Store>) -> Self {
        Self {
            store,
            prefix: RandomState::new().hash_one(()),
            keys: Arc::default(),
        }
    }

    fn key(&self, number: u64) -> String {
        format!("{:016x}{number:048x}", self.prefix)
    }

    /// A running record that is not in the store yet. Its key sorts after all earlier ones.
    pub(super) fn draft(&self) -> Record {
        let key = self.key(self.keys.fetch_add(1, Ordering::Relaxed));
        claim(&key, "first")
    }

    pub(super) async fn add(&self, record: &Record) -> Verdict {
        let found = self.store.insert(record).await?;
        compare("`insert` under a free key", found.as_ref(), None)
    }

    pub(super) async fn place(&self, state: State) -> Verdict<Record> {
        let mut record = self.draft();
        if matches!(state, State::Finished | State::Expired) {
            record.result = Some(r#"{"result":"first"}"#.to_owned());
        }
        if matches!(state, State::Unknown | State::Expired) {
            record.time_left = Duration::ZERO;
        }
        if state != State::Absent {
            self.add(&record).await?;
        }
        Ok(record)
    }

    pub(super) async fn expect(&self, when: &str, key: &str, wanted: Option<&Record>) -> Verdict {
        let found = self.store.get(key).await?;
        compare(&format!("`get` {when}"), found.as_ref(), wanted)
    }

    pub(super) async fn tidy(self) -> Verdict {
        for number in 0..self.keys.load(Ordering::Relaxed) {
            if let Some(record) = self.store.get(&self.key(number)).await? {
                self.store.remove(&record.key, &record.owner).await?;
            }
        }
        Ok(())
    }
}

/// A running record whose every text shows whose it is.
pub(super) fn claim(key: &str, owner: &str) -> Record {
    let mut record = Record::new(key, owner);
    record.fingerprint = format!("fingerprint of {owner}");
    record.call = format!(r#"{{"call":"{owner}"}}"#);
    record.time_left = HOUR;
    record
}

pub(super) fn compare(what: &str, found: Option<&Record>, wanted: Option<&Record>) -> Verdict {
    let (found, wanted) = match (found, wanted) {
        (None, None) => return Ok(()),
        (None, Some(_)) => return Err(format!("{what} gave no record").into()),
        (Some(_), None) => return Err(format!("{what} gave a record, but there is none").into()),
        (Some(found), Some(wanted)) => (found, wanted),
    };
    let left = found.time_left;
    let set = wanted.time_left;
    let on_time = left.is_zero() == set.is_zero()
        && (set.saturating_sub(SLACK)..=set + ROUNDING).contains(&left);
    let fields = [
        ("key", found.key == wanted.key),
        ("owner", found.owner == wanted.owner),
        ("fingerprint", found.fingerprint == wanted.fingerprint),
        ("result", found.result == wanted.result),
        ("call", found.call == wanted.call || wanted.result.is_some()),
    ];
    match fields.iter().find(|(_, same)| !same) {
        Some((field, _)) => Err(format!("{what} gave a record with the wrong `{field}`").into()),
        None if on_time => Ok(()),
        None => Err(format!("{what} gave a `time_left` of {left:?}, not about {set:?}").into()),
    }
}

use std::fmt;
use std::sync::Arc;

use super::{Kind, Record, Timestamp};

/// A decision about a few rows, for a [`Store`](super::Store) to take under their locks.
/// A clone is cheap.
#[derive(Clone)]
pub struct Update {
    purpose: Purpose,
    keys: Arc<[String]>,
    decide: Arc<dyn Fn(&mut Rows) + Send + Sync>,
    /// The claim that it closes, as its owner last wrote it. A store can then save itself the read.
    pub(crate) open_claim: Option<Arc<Rows>>,
}

/// What an [`Update`] is for. A busy store should serve the others before `Begin`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Purpose {
    /// A claim or an approval, for a call that has not started.
    Begin,
    /// The renewal or the release of a claim.
    Maintain,
    /// The recording of a result, or of an operator's act.
    Finish,
}

impl Update {
    /// An update that lets `decide` read and change the rows under `keys`.
    pub fn new(
        purpose: Purpose,
        mut keys: Vec<String>,
        decide: impl Fn(&mut Rows) + Send + Sync + 'static,
    ) -> Self {
        keys.sort_unstable();
        keys.dedup();
        Self {
            purpose,
            keys: keys.into(),
            decide: Arc::new(decide),
            open_claim: None,
        }
    }

    /// What it is for.
    pub fn purpose(&self) -> Purpose {
        self.purpose
    }

    /// The keys to lock, each once. They are sorted, so that locking them in turn cannot deadlock.
    pub fn keys(&self) -> &[String] {
        &self.keys
    }

    /// Changes `rows`, which hold the records under its keys and may hold others. It is quick, and
    /// does not panic. Several updates can be applied to the same rows, and written together.
    pub fn apply(&self, rows: &mut Rows) {
        (self.decide)(rows);
    }
}

impl fmt::Debug for Update {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Update")
            .field("purpose", &self.purpose)
            .field("keys", &self.keys)
            .finish_non_exhaustive()
    }
}

/// Some records of a [`Store`](super::Store), and the time by its clock when they were read.
#[derive(Clone, Debug)]
pub struct Rows {
    now: Timestamp,
    rows: Vec<Row>,
}

#[derive(Clone, Debug)]
struct Row {
    key: String,
    record: Option<Record>,
    state: RowState,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum RowState {
    Found,
    Changed,
    /// The store has no row under its key.
    New,
}

impl Rows {
    /// The `records` that were found at `now`, each with its key. Expired ones may be among them.
    pub fn new(now: Timestamp, records: impl IntoIterator<Item = (String, Record)>) -> Self {
        let rows = records.into_iter().map(|(key, record)| Row {
            key,
            record: Some(record),
            state: RowState::Found,
        });
        Self {
            now,
            rows: rows.collect(),
        }
    }

    /// When they were read.
    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// The record under `key`, unless it has expired and only waits to be deleted.
    pub fn get(&self, key: &str) -> Option<&Record> {
        let row = self.rows.iter().find(|row| row.key == key)?;
        let record = row.record.as_ref()?;
        let expires = matches!(record.kind, Kind::Waiting | Kind::Expiring);
        if expires && record.until <= self.now {
            return None;
        }
        Some(record)
    }

    /// Every record with its key, in the order in which they were given.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Record)> {
        let rows = self.rows.iter();
        rows.filter_map(|row| Some((row.key.as_str(), row.record.as_ref()?)))
    }

    /// Puts `record` under `key` or, given `None`, deletes what is there.
    pub fn set(&mut self, key: &str, record: Option<Record>) {
        match self.rows.iter_mut().find(|row| row.key == key) {
            Some(row) => {
                row.record = record;
                if row.state == RowState::Found {
                    row.state = RowState::Changed;
                }
            }
            None => self.rows.push(Row {
                key: key.to_owned(),
                record,
                state: RowState::New,
            }),
        }
    }

    /// What the store has to write: each key that was [set](Self::set), and its record if any.
    pub fn changes(&self) -> impl Iterator<Item = (&str, Option<&Record>)> {
        let changed = self.rows.iter().filter(|row| row.state != RowState::Found);
        changed.map(|row| (row.key.as_str(), row.record.as_ref()))
    }

    /// Whether any change is to a row that the store already has.
    #[cfg(any(feature = "postgres", feature = "sqlite-unbundled", feature = "sqlx09"))]
    pub(super) fn overwrites(&self) -> bool {
        self.rows.iter().any(|row| row.state == RowState::Changed)
    }

    pub(super) fn into_changes(self) -> impl Iterator<Item = (String, Option<Record>)> {
        self.rows
            .into_iter()
            .filter(|row| row.state != RowState::Found)
            .map(|row| (row.key, row.record))
    }
}

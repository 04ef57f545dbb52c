use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::ops::Bound;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use foldhash::fast::RandomState;
use tokio::time::Instant;

use super::{Kind, Listing, Record, Rows, Store, StoreError, StoreFuture, Timestamp, Update};
use crate::util::lock;

/// How many expired records an update deletes at most, unless it needs their room.
const MAX_SWEEP: usize = 32;

/// A store for tests, and for programs that may forget. It is lost when the process ends, and no
/// other process sees it.
///
/// When it is full it refuses new records, so new keyed calls do not run. It never evicts a record
/// that has not expired, and always takes the result of a call that did run.
///
/// One scope cannot fill it for the others: a scope's new records are refused once it holds more
/// than is still free. So a scope that is alone can use half of the capacity.
///
/// Its clock follows Tokio's, so a test can pause and advance it.
pub struct MemoryStore {
    table: Mutex<Table>,
    capacity: Usage,
    created: (Timestamp, Instant),
}

/// Keys and scopes are hashes already, so a quick hasher will do.
#[derive(Default)]
struct Table {
    records: HashMap<Arc<str>, Record, RandomState>,
    /// The keys of the records from which something is to be deleted, by when.
    expiring: BTreeSet<(Timestamp, Arc<str>)>,
    unfinished: BTreeSet<Arc<str>>,
    /// The scope, the start and the key of each waiting record.
    waiting: BTreeSet<(String, Timestamp, Arc<str>)>,
    used: Usage,
    used_by_scope: HashMap<String, Usage, RandomState>,
}

#[derive(Clone, Copy, Default)]
struct Usage {
    records: usize,
    bytes: usize,
}

impl MemoryStore {
    /// A store for 100,000 records and 256 MiB of arguments and results.
    pub fn new() -> Self {
        Self::with_capacity(100_000, 256 << 20)
    }

    /// A store that is full at `records` records, or at `bytes` of arguments and results.
    pub fn with_capacity(records: usize, bytes: usize) -> Self {
        Self {
            table: Mutex::default(),
            capacity: Usage { records, bytes },
            created: (SystemTime::now().into(), Instant::now()),
        }
    }

    fn now(&self) -> Timestamp {
        let (time, instant) = self.created;
        time + instant.elapsed()
    }

    fn check_room(&self, table: &Table, rows: &Rows) -> Result<(), StoreError> {
        let mut added = Usage::default();
        for (key, record) in rows.changes() {
            let Some(record) = record else { continue };
            if table.records.contains_key(key) {
                continue;
            }
            added.add(record);
            let free = Usage {
                records: self.capacity.records.saturating_sub(table.used.records),
                bytes: self.capacity.bytes.saturating_sub(table.used.bytes),
            };
            if added.exceeds(free) {
                return Err(StoreError::new("the memory store is full"));
            }
            if let Some(own) = table.used_by_scope.get(&record.scope)
                && own.exceeds(free)
            {
                return Err(StoreError::new(
                    "this scope's share of the memory store is full",
                ));
            }
        }
        Ok(())
    }
}

impl Store for MemoryStore {
    fn read<'a>(&'a self, keys: &'a [String]) -> StoreFuture<'a, Rows> {
        Box::pin(async move {
            let table = lock(&self.table);
            Ok(Rows::new(self.now(), table.copies(keys)))
        })
    }

    fn update(&self, update: Update) -> StoreFuture<'_, ()> {
        Box::pin(async move {
            let mut table = lock(&self.table);
            let now = self.now();
            table.sweep(now, MAX_SWEEP);
            let mut rows = Rows::new(now, table.copies(update.keys()));
            update.apply(&mut rows);
            if self.check_room(&table, &rows).is_err() {
                table.sweep(now, usize::MAX);
                self.check_room(&table, &rows)?;
            }
            for (key, record) in rows.into_changes() {
                let old = table.take(&key);
                if let Some(record) = record {
                    let key = old.map_or_else(|| key.into(), |(key, _)| key);
                    table.put(key, record);
                }
            }
            Ok(())
        })
    }

    fn list<'a>(&'a self, listing: Listing<'a>, limit: usize) -> StoreFuture<'a, Rows> {
        Box::pin(async move {
            let mut table = lock(&self.table);
            let now = self.now();
            // After this, every waiting record that is left is one whose time has not come.
            table.sweep(now, usize::MAX);
            let records = match listing {
                Listing::Unknown { scope, after } => {
                    let later = (Bound::Excluded(after), Bound::Unbounded);
                    let keys = table.unfinished.range::<str, _>(later).filter(|&key| {
                        table.records.get(key).is_some_and(|record| {
                            record.until <= now && scope.is_none_or(|scope| scope == record.scope)
                        })
                    });
                    table.copies(keys.take(limit))
                }
                Listing::Waiting { scope } => {
                    let first = (
                        scope.to_owned(),
                        Timestamp::from_micros(i64::MIN),
                        "".into(),
                    );
                    let entries = table.waiting.range(first..);
                    let entries = entries.take_while(|(other, ..)| other == scope);
                    table.copies(entries.take(limit).map(|(_, _, key)| key))
                }
            };
            Ok(Rows::new(now, records))
        })
    }
}

impl Table {
    fn copies(&self, keys: impl IntoIterator<Item: AsRef<str>>) -> Vec<(String, Record)> {
        let mut copies = Vec::new();
        for key in keys {
            if let Some(record) = self.records.get(key.as_ref()) {
                copies.push((key.as_ref().to_owned(), record.clone()));
            }
        }
        copies
    }

    fn put(&mut self, key: Arc<str>, record: Record) {
        self.used.add(&record);
        if let Some(own) = self.used_by_scope.get_mut(&record.scope) {
            own.add(&record);
        } else {
            let own = self.used_by_scope.entry(record.scope.clone());
            own.or_default().add(&record);
        }
        if expires(&record) {
            self.expiring.insert((record.until, key.clone()));
        }
        if record.kind == Kind::Unfinished {
            self.unfinished.insert(key.clone());
        }
        if record.kind == Kind::Waiting {
            let entry = (record.scope.clone(), record.since, key.clone());
            self.waiting.insert(entry);
        }
        self.records.insert(key, record);
    }

    fn take(&mut self, key: &str) -> Option<(Arc<str>, Record)> {
        let (key, record) = self.records.remove_entry(key)?;
        self.used.subtract(&record);
        if let Some(own) = self.used_by_scope.get_mut(&record.scope) {
            own.subtract(&record);
            if own.records == 0 {
                self.used_by_scope.remove(&record.scope);
            }
        }
        if expires(&record) {
            self.expiring.remove(&(record.until, key.clone()));
        }
        if record.kind == Kind::Unfinished {
            self.unfinished.remove(&key);
        }
        if record.kind == Kind::Waiting {
            let entry = (record.scope.clone(), record.since, key.clone());
            self.waiting.remove(&entry);
        }
        Some((key, record))
    }

    fn sweep(&mut self, now: Timestamp, limit: usize) {
        for _ in 0..limit {
            let key = match self.expiring.first() {
                Some((until, key)) if *until <= now => key.clone(),
                _ => break,
            };
            if let Some((key, mut record)) = self.take(&key)
                && record.kind == Kind::Lasting
            {
                record.result = None;
                self.put(key, record);
            }
        }
    }
}

fn expires(record: &Record) -> bool {
    match record.kind {
        Kind::Unfinished => false,
        Kind::Waiting | Kind::Expiring => true,
        Kind::Lasting => record.result.is_some(),
    }
}

impl Usage {
    fn add(&mut self, record: &Record) {
        self.records += 1;
        self.bytes += record.text_bytes();
    }

    fn subtract(&mut self, record: &Record) {
        self.records -= 1;
        self.bytes -= record.text_bytes();
    }

    fn exceeds(self, other: Self) -> bool {
        self.records > other.records || self.bytes > other.bytes
    }
}

impl Default for MemoryStore {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryStore")
            .field("records", &lock(&self.table).records.len())
            .finish_non_exhaustive()
    }
}

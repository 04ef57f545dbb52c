use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::future::ready;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

use super::{Record, Store, StoreError, StoreFuture};
use crate::support::FOREVER;

/// How many expired records one insertion deletes at most.
const SWEEP: usize = 32;

/// The default store. It is lost when the process ends, and no other process sees it.
///
/// When it is full it refuses new records, so new keyed calls do not run. It never evicts a record
/// that has not expired, and always takes the result of a call that did run.
pub struct MemoryStore {
    table: Mutex<Table>,
    most_records: usize,
    most_bytes: usize,
}

#[derive(Default)]
struct Table {
    rows: HashMap<Arc<str>, Row>,
    /// The rows that have a result, by when they expire.
    expiry: BTreeSet<(Instant, Arc<str>)>,
    bytes: usize,
}

struct Row {
    owner: String,
    fingerprint: String,
    call: String,
    result: Option<String>,
    until: Instant,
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
            most_records: records,
            most_bytes: bytes,
        }
    }

    fn locked<T>(&self, work: impl FnOnce(&mut Table, Instant) -> T) -> T {
        let mut table = self.table.lock().unwrap_or_else(PoisonError::into_inner);
        work(&mut table, Instant::now())
    }

    /// Replaces the row that `owner` has by what `change` makes of it, if it `applies`.
    fn change(
        &self,
        (key, owner): (&str, &str),
        applies: impl FnOnce(&Row, Instant) -> bool,
        change: impl FnOnce(Row, Instant) -> Option<Row>,
    ) -> StoreFuture<'_, bool> {
        let changed = self.locked(|table, now| {
            table
                .live(key, now)
                .filter(|row| row.owner == owner && applies(row, now))?;
            let (key, row) = table.take(key)?;
            if let Some(row) = change(row, now) {
                table.put(key, row);
            }
            Some(())
        });
        Box::pin(ready(Ok(changed.is_some())))
    }
}

impl Table {
    fn live(&self, key: &str, now: Instant) -> Option<&Row> {
        let row = self.rows.get(key)?;
        (row.result.is_none() || now < row.until).then_some(row)
    }

    fn put(&mut self, key: Arc<str>, row: Row) {
        self.bytes += row.bytes();
        if row.result.is_some() {
            self.expiry.insert((row.until, key.clone()));
        }
        self.rows.insert(key, row);
    }

    fn take(&mut self, key: &str) -> Option<(Arc<str>, Row)> {
        let (key, row) = self.rows.remove_entry(key)?;
        self.bytes -= row.bytes();
        if row.result.is_some() {
            self.expiry.remove(&(row.until, key.clone()));
        }
        Some((key, row))
    }

    fn sweep(&mut self, now: Instant) {
        for _ in 0..SWEEP {
            match self.expiry.first() {
                Some((until, key)) if *until <= now => self.take(&key.clone()),
                _ => break,
            };
        }
    }
}

impl Row {
    fn bytes(&self) -> usize {
        self.call.len() + self.result.as_ref().map_or(0, String::len)
    }

    fn is_unknown(&self, now: Instant) -> bool {
        self.result.is_none() && self.until <= now
    }

    fn lasting(mut self, now: Instant, duration: Duration) -> Self {
        self.until = now + duration.min(FOREVER);
        self
    }

    fn to_record(&self, key: &str, now: Instant) -> Record {
        Record {
            key: key.to_owned(),
            owner: self.owner.clone(),
            fingerprint: self.fingerprint.clone(),
            call: self.call.clone(),
            result: self.result.clone(),
            time_left: self.until.saturating_duration_since(now),
        }
    }
}

impl Store for MemoryStore {
    fn insert<'a>(&'a self, record: &'a Record) -> StoreFuture<'a, Option<Record>> {
        Box::pin(ready(self.locked(|table, now| {
            if let Some(row) = table.live(&record.key, now) {
                return Ok(Some(row.to_record(&record.key, now)));
            }
            table.take(&record.key);
            table.sweep(now);
            let row = Row {
                owner: record.owner.clone(),
                fingerprint: record.fingerprint.clone(),
                call: record.call.clone(),
                result: record.result.clone(),
                until: now,
            };
            if table.rows.len() >= self.most_records || table.bytes + row.bytes() > self.most_bytes
            {
                return Err(StoreError::new("the memory store is full"));
            }
            table.put(
                record.key.as_str().into(),
                row.lasting(now, record.time_left),
            );
            Ok(None)
        })))
    }

    fn get<'a>(&'a self, key: &'a str) -> StoreFuture<'a, Option<Record>> {
        let record = self.locked(|table, now| Some(table.live(key, now)?.to_record(key, now)));
        Box::pin(ready(Ok(record)))
    }

    fn renew<'a>(&'a self, key: &'a str, owner: &'a str, lease: Duration) -> StoreFuture<'a, bool> {
        let unfinished = |row: &Row, _| row.result.is_none();
        self.change((key, owner), unfinished, |row, now| {
            Some(row.lasting(now, lease))
        })
    }

    fn finish<'a>(
        &'a self,
        key: &'a str,
        owner: &'a str,
        result: &'a str,
        keep: Duration,
    ) -> StoreFuture<'a, bool> {
        let finish = |mut row: Row, now| {
            (row.call, row.result) = (String::new(), Some(result.to_owned()));
            Some(row.lasting(now, keep))
        };
        self.change((key, owner), |_, _| true, finish)
    }

    fn remove<'a>(&'a self, key: &'a str, owner: &'a str) -> StoreFuture<'a, bool> {
        self.change((key, owner), |_, _| true, |_, _| None)
    }

    fn take_over<'a>(
        &'a self,
        key: &'a str,
        previous: &'a str,
        owner: &'a str,
        lease: Duration,
    ) -> StoreFuture<'a, bool> {
        self.change((key, previous), Row::is_unknown, |mut row, now| {
            owner.clone_into(&mut row.owner);
            Some(row.lasting(now, lease))
        })
    }

    fn unknown<'a>(&'a self, after: &'a str, limit: usize) -> StoreFuture<'a, Vec<Record>> {
        Box::pin(ready(Ok(self.locked(|table, now| {
            let wanted = |&(key, row): &(&Arc<str>, &Row)| row.is_unknown(now) && **key > *after;
            let mut rows: Vec<_> = table.rows.iter().filter(wanted).collect();
            rows.sort_unstable_by_key(|&(key, _)| key);
            let page = rows.into_iter().take(limit);
            page.map(|(key, row)| row.to_record(key, now)).collect()
        }))))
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
            .field("records", &self.locked(|table, _| table.rows.len()))
            .finish_non_exhaustive()
    }
}

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::future::ready;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::Instant;

use super::{Record, Store, StoreError, StoreFuture};
use crate::util::{FOREVER, lock};

/// How many expired records one insertion deletes at most.
const MAX_SWEEP: usize = 32;

/// The default store. It is lost when the process ends, and no other process sees it.
///
/// When it is full it refuses new records, so new keyed calls do not run. It never evicts a record
/// that has not expired, and always takes the result of a call that did run.
///
/// A scope's open approvals, running calls and unknown outcomes may take half of the room that the
/// other scopes' leave. Past that, its further calls are refused, and the other scopes are served.
pub struct MemoryStore {
    table: Mutex<Table>,
    max_records: usize,
    max_bytes: usize,
}

#[derive(Default)]
struct Table {
    rows: HashMap<Arc<str>, Row>,
    /// The rows that have a result, by when they expire.
    expiry: BTreeSet<(Instant, Arc<str>)>,
    bytes: usize,
    /// What the rows that have a scope take, in all and for each scope.
    open: Usage,
    open_by_scope: HashMap<Arc<str>, Usage>,
}

#[derive(Clone, Copy, Default)]
struct Usage {
    records: usize,
    bytes: usize,
}

impl Usage {
    fn add(&mut self, row: &Row) {
        self.records += 1 + row.companions;
        self.bytes += row.bytes();
    }

    fn subtract(&mut self, row: &Row) {
        self.records -= 1 + row.companions;
        self.bytes -= row.bytes();
    }
}

struct Row {
    /// Set until the call has a result, since results do not count against their scope.
    scope: Option<Arc<str>>,
    companions: usize,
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
            max_records: records,
            max_bytes: bytes,
        }
    }

    fn locked<T>(&self, work: impl FnOnce(&mut Table, Instant) -> T) -> T {
        let mut table = lock(&self.table);
        work(&mut table, Instant::now())
    }

    fn check_room(&self, table: &Table, row: &Row) -> Result<(), StoreError> {
        if table.rows.len() >= self.max_records || table.bytes + row.bytes() > self.max_bytes {
            return Err(StoreError::new("the memory store is full"));
        }
        let Some(own) = row
            .scope
            .as_ref()
            .and_then(|scope| table.open_by_scope.get(scope))
        else {
            return Ok(());
        };
        // To take no more than half of what the others leave is to take no more than is left.
        let records_left = self.max_records.saturating_sub(table.open.records);
        let bytes_left = self.max_bytes.saturating_sub(table.open.bytes);
        if own.records > records_left || own.bytes > bytes_left {
            return Err(StoreError::new(
                "this scope's share of the memory store is full of open approvals, running calls \
                 and unknown outcomes",
            ));
        }
        Ok(())
    }

    /// Replaces the row that `owner` has by what `change` makes of it, if it `applies`.
    fn change(
        &self,
        key: &str,
        owner: &str,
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
        if let Some(scope) = &row.scope {
            self.open.add(&row);
            self.open_by_scope
                .entry(scope.clone())
                .or_default()
                .add(&row);
        }
        if row.result.is_some() {
            self.expiry.insert((row.until, key.clone()));
        }
        self.rows.insert(key, row);
    }

    fn take(&mut self, key: &str) -> Option<(Arc<str>, Row)> {
        let (key, row) = self.rows.remove_entry(key)?;
        self.bytes -= row.bytes();
        if let Some(scope) = &row.scope
            && let Some(own) = self.open_by_scope.get_mut(scope)
        {
            self.open.subtract(&row);
            own.subtract(&row);
            if own.records == 0 {
                self.open_by_scope.remove(scope);
            }
        }
        if row.result.is_some() {
            self.expiry.remove(&(row.until, key.clone()));
        }
        Some((key, row))
    }

    fn sweep(&mut self, now: Instant) {
        for _ in 0..MAX_SWEEP {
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
            ..Record::default()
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
                scope: record.share.scope.clone(),
                companions: record.share.companions,
                owner: record.owner.clone(),
                fingerprint: record.fingerprint.clone(),
                call: record.call.clone(),
                result: record.result.clone(),
                until: now,
            };
            self.check_room(table, &row)?;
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
        self.change(key, owner, unfinished, |row, now| {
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
            row.scope = None;
            row.call = String::new();
            row.result = Some(result.to_owned());
            Some(row.lasting(now, keep))
        };
        self.change(key, owner, |_, _| true, finish)
    }

    fn remove<'a>(&'a self, key: &'a str, owner: &'a str) -> StoreFuture<'a, bool> {
        self.change(key, owner, |_, _| true, |_, _| None)
    }

    fn take_over<'a>(
        &'a self,
        key: &'a str,
        previous: &'a str,
        owner: &'a str,
        lease: Duration,
    ) -> StoreFuture<'a, bool> {
        self.change(key, previous, Row::is_unknown, |mut row, now| {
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

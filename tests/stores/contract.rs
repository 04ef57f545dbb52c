//! The contract suite passes the memory store, and catches a store with any one of these flaws.

use std::sync::Arc;
use std::time::Duration;

use tooldef::store::{
    Kind, Listing, MemoryStore, Record, Rows, Store, StoreError, StoreFuture, Timestamp, Update,
    check_contract,
};

use crate::rows::{put, set, unknown};

#[tokio::test(flavor = "multi_thread")]
async fn the_memory_store_keeps_the_contract() {
    check_contract(Arc::new(MemoryStore::new())).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn the_suite_leaves_a_store_as_it_found_it() {
    let store = Arc::new(MemoryStore::new());
    let keys = ["0", "8", "f"].map(|digit| digit.repeat(64));
    for key in &keys {
        put(&*store, key, "").await.unwrap();
    }
    check_contract(store.clone()).await.unwrap();
    assert_eq!(unknown(&*store).await, keys);
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flaw {
    TakesNoLocks,
    LocksOnlyRowsThatExist,
    WritesRowByRow,
    ForgetsUnknownRecords,
    RoundsTimeDownToSeconds,
    HasAClockThatStands,
    CutsLongResults,
    IgnoresThePageStart,
    IgnoresTheScope,
    ListsByKey,
    Fails,
    Panics,
    Hangs,
}

#[tokio::test(start_paused = true)]
async fn each_flaw_is_caught_and_its_rule_named() {
    let flaws = [
        (Flaw::TakesNoLocks, "take turns"),
        (Flaw::LocksOnlyRowsThatExist, "take turns"),
        (Flaw::WritesRowByRow, "all or nothing"),
        (Flaw::ForgetsUnknownRecords, "Unfinished went early"),
        (Flaw::RoundsTimeDownToSeconds, "as they were written"),
        (Flaw::HasAClockThatStands, "by its clock"),
        (Flaw::CutsLongResults, "as they were written"),
        (Flaw::IgnoresThePageStart, "pages through"),
        (Flaw::IgnoresTheScope, "pages through"),
        (Flaw::ListsByKey, "oldest first"),
        (Flaw::Fails, "the disk is on fire"),
        (Flaw::Panics, "not written yet"),
        (Flaw::Hangs, "did not answer"),
    ];
    for (flaw, rule) in flaws {
        let verdict = check_contract(Arc::new(Flawed(MemoryStore::new(), flaw))).await;
        let report = verdict.map_or_else(|error| error.to_string(), |()| "passed".to_owned());
        assert!(report.contains(rule), "{flaw:?}: {report}");
    }
}

struct Flawed(MemoryStore, Flaw);

async fn round_trip() {
    tokio::time::sleep(Duration::from_millis(1)).await;
}

fn owned(rows: &Rows) -> Vec<(String, Record)> {
    let records = rows.iter();
    records
        .map(|(key, record)| (key.to_owned(), record.clone()))
        .collect()
}

impl Store for Flawed {
    fn read<'a>(&'a self, keys: &'a [String]) -> StoreFuture<'a, Rows> {
        Box::pin(async move {
            let rows = self.0.read(keys).await?;
            let mut now = rows.now();
            let mut records = owned(&rows);
            for (_, record) in &mut records {
                match (self.1, &mut record.result) {
                    (Flaw::CutsLongResults, Some(result)) => {
                        result.truncate(result.floor_char_boundary(65_535));
                    }
                    (Flaw::RoundsTimeDownToSeconds, _) => {
                        let seconds = record.since.as_micros() / 1_000_000;
                        record.since = Timestamp::from_micros(seconds * 1_000_000);
                    }
                    _ => {}
                }
            }
            if self.1 == Flaw::ForgetsUnknownRecords {
                records.retain(|(_, record)| record.kind != Kind::Unfinished || now < record.until);
            }
            if self.1 == Flaw::HasAClockThatStands {
                now = Timestamp::from_micros(1_800_000_000_000_000);
            }
            Ok(Rows::new(now, records))
        })
    }

    fn update(&self, update: Update) -> StoreFuture<'_, ()> {
        Box::pin(async move {
            let mut rows = self.read(update.keys()).await?;
            match self.1 {
                Flaw::TakesNoLocks => round_trip().await,
                Flaw::LocksOnlyRowsThatExist if rows.iter().count() == 0 => round_trip().await,
                Flaw::WritesRowByRow | Flaw::HasAClockThatStands => {}
                _ => return self.0.update(update).await,
            }
            update.apply(&mut rows);
            for (key, record) in rows.changes() {
                set(&self.0, key, record.cloned()).await?;
                if self.1 == Flaw::WritesRowByRow {
                    round_trip().await;
                }
            }
            Ok(())
        })
    }

    fn list<'a>(&'a self, mut listing: Listing<'a>, limit: usize) -> StoreFuture<'a, Rows> {
        Box::pin(async move {
            match (self.1, &mut listing) {
                (Flaw::IgnoresThePageStart, Listing::Unknown { after, .. }) => *after = "",
                (Flaw::IgnoresTheScope, Listing::Unknown { scope, .. }) => *scope = None,
                (Flaw::Fails, _) => return Err(StoreError::new("the disk is on fire")),
                (Flaw::Panics, _) => panic!("not written yet"),
                (Flaw::Hangs, _) => std::future::pending().await,
                _ => {}
            }
            let rows = self.0.list(listing, limit).await?;
            let mut records = owned(&rows);
            if self.1 == Flaw::ListsByKey {
                records.sort_by(|first, second| first.0.cmp(&second.0));
            }
            Ok(Rows::new(rows.now(), records))
        })
    }
}

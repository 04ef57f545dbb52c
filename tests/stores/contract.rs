//! The contract suite passes the memory store, and catches a store with any one of these flaws.

use std::sync::Arc;
use std::time::Duration;

use tooldef::store::{MemoryStore, Record, Store, StoreError, StoreFuture, check_contract};

use crate::shop::HOUR;

#[tokio::test(flavor = "multi_thread")]
async fn the_memory_store_keeps_the_contract() {
    check_contract(Arc::new(MemoryStore::new())).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn the_suite_leaves_a_store_as_it_found_it() {
    let store = Arc::new(MemoryStore::new());
    let keys = ["0", "8", "f"].map(|digit| digit.repeat(64));
    let records = keys.map(|key| Record::new(key, "owner"));
    for record in &records {
        store.insert(record).await.unwrap();
    }
    check_contract(store.clone()).await.unwrap();
    assert_eq!(store.unknown("", 100).await.unwrap(), records);
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flaw {
    ReclaimsLapsedKeys,
    ChecksThenInserts,
    TakesAVanishedRivalForAWin,
    ForgetsUnknownRecords,
    RoundsTimeDownToSeconds,
    CutsLongResults,
    LetsAnyoneRenew,
    LetsAnyoneFinish,
    KeepsResultsTooLong,
    ChecksThenRemoves,
    TakesOverRunningRecords,
    IgnoresThePageStart,
    Fails,
    Panics,
    Hangs,
}

#[tokio::test(start_paused = true)]
async fn each_flaw_is_caught_and_its_rule_named() {
    let flaws = [
        (Flaw::ReclaimsLapsedKeys, "`insert` takes only a free key"),
        (Flaw::ChecksThenInserts, "one of many inserts wins"),
        (Flaw::TakesAVanishedRivalForAWin, "keeps changing hands"),
        (Flaw::ForgetsUnknownRecords, "without a result vanished"),
        (Flaw::RoundsTimeDownToSeconds, "before the time had come"),
        (Flaw::CutsLongResults, "the wrong `result`"),
        (Flaw::LetsAnyoneRenew, "`renew` moves only its owner's"),
        (
            Flaw::LetsAnyoneFinish,
            "`finish` completes only its owner's",
        ),
        (Flaw::KeepsResultsTooLong, "`finish` completes only"),
        (Flaw::ChecksThenRemoves, "calls of `remove` succeeded"),
        (
            Flaw::TakesOverRunningRecords,
            "takes only an unknown record",
        ),
        (Flaw::IgnoresThePageStart, "`unknown` pages through"),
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

impl Flawed {
    /// The owner to go by, where `flaw` is that of not comparing owners.
    async fn owner(&self, flaw: Flaw, key: &str, given: &str) -> Result<String, StoreError> {
        let record = self.0.get(key).await?.filter(|_| self.1 == flaw);
        Ok(record.map_or(given.to_owned(), |record| record.owner))
    }
}

async fn round_trip() {
    tokio::time::sleep(Duration::from_millis(1)).await;
}

fn is_unknown(record: &Record) -> bool {
    record.result.is_none() && record.time_left.is_zero()
}

impl Store for Flawed {
    fn insert<'a>(&'a self, record: &'a Record) -> StoreFuture<'a, Option<Record>> {
        Box::pin(async move {
            if self.1 == Flaw::ChecksThenInserts && self.0.get(&record.key).await?.is_none() {
                round_trip().await;
                return self.0.insert(record).await.map(|_| None);
            }
            match (self.0.insert(record).await?, self.1) {
                (Some(old), Flaw::ReclaimsLapsedKeys) if is_unknown(&old) => {
                    self.0.remove(&old.key, &old.owner).await?;
                    self.0.insert(record).await
                }
                (found, Flaw::TakesAVanishedRivalForAWin) => {
                    round_trip().await;
                    Ok(found.and(self.0.get(&record.key).await?))
                }
                (found, _) => Ok(found),
            }
        })
    }

    fn get<'a>(&'a self, key: &'a str) -> StoreFuture<'a, Option<Record>> {
        Box::pin(async move {
            let mut found = self.0.get(key).await?;
            if let (Some(record), Flaw::RoundsTimeDownToSeconds) = (&mut found, self.1) {
                record.time_left = Duration::from_secs(record.time_left.as_secs());
            }
            Ok(found.filter(|record| self.1 != Flaw::ForgetsUnknownRecords || !is_unknown(record)))
        })
    }

    fn renew<'a>(&'a self, key: &'a str, owner: &'a str, lease: Duration) -> StoreFuture<'a, bool> {
        Box::pin(async move {
            let owner = self.owner(Flaw::LetsAnyoneRenew, key, owner).await?;
            self.0.renew(key, &owner, lease).await
        })
    }

    fn finish<'a>(
        &'a self,
        key: &'a str,
        owner: &'a str,
        result: &'a str,
        keep: Duration,
    ) -> StoreFuture<'a, bool> {
        Box::pin(async move {
            let owner = self.owner(Flaw::LetsAnyoneFinish, key, owner).await?;
            let (result, keep) = match self.1 {
                Flaw::CutsLongResults => (&result[..result.floor_char_boundary(65_535)], keep),
                Flaw::KeepsResultsTooLong => (result, keep.max(HOUR)),
                _ => (result, keep),
            };
            self.0.finish(key, &owner, result, keep).await
        })
    }

    fn remove<'a>(&'a self, key: &'a str, owner: &'a str) -> StoreFuture<'a, bool> {
        Box::pin(async move {
            let mut was_there = false;
            if self.1 == Flaw::ChecksThenRemoves {
                let found = self.0.get(key).await?;
                was_there = found.is_some_and(|record| record.owner == owner);
                round_trip().await;
            }
            Ok(self.0.remove(key, owner).await? || was_there)
        })
    }

    fn take_over<'a>(
        &'a self,
        key: &'a str,
        previous: &'a str,
        owner: &'a str,
        lease: Duration,
    ) -> StoreFuture<'a, bool> {
        Box::pin(async move {
            if self.1 == Flaw::TakesOverRunningRecords {
                self.0.renew(key, previous, Duration::ZERO).await?;
            }
            self.0.take_over(key, previous, owner, lease).await
        })
    }

    fn unknown<'a>(&'a self, after: &'a str, limit: usize) -> StoreFuture<'a, Vec<Record>> {
        match self.1 {
            Flaw::IgnoresThePageStart => self.0.unknown("", limit),
            Flaw::Fails => Box::pin(async { Err(StoreError::new("the disk is on fire")) }),
            Flaw::Panics => panic!("not written yet"),
            Flaw::Hangs => Box::pin(std::future::pending()),
            _ => self.0.unknown(after, limit),
        }
    }
}

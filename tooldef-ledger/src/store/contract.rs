//! The tests that every [`Store`] must pass.

use std::error::Error;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use tokio::task::{JoinSet, yield_now};
use tokio::time::{sleep, timeout};

use super::{Kind, Listing, Purpose, Record, Rows, Store, Timestamp, Update};
use crate::util::{BoxError, BoxFuture, lock, random_token};

const RULE_TIMEOUT: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(3600);
const RACERS: usize = 48;

type Verdict = Result<(), BoxError>;
type Rule = (&'static str, fn(Probe) -> BoxFuture<'static, Verdict>);

const RULES: [Rule; 6] = [
    ("records come back as they were written", |probe| {
        Box::pin(probe.records())
    }),
    ("time passes, and only what has expired goes", |probe| {
        Box::pin(probe.time())
    }),
    ("`list` pages through the unknown records", |probe| {
        Box::pin(probe.unknown())
    }),
    ("`list` gives the waiting records, oldest first", |probe| {
        Box::pin(probe.waiting())
    }),
    ("updates of one key take turns", |probe| {
        Box::pin(probe.races())
    }),
    ("a dropped update does all or nothing", |probe| {
        Box::pin(probe.drops())
    }),
];

/// Tests that `store` does what [`Store`] asks: reading, writing and listing, the passing of time,
/// races, and dropped futures. It cannot test that a change survives a crash.
///
/// It writes a few dozen records under random keys and removes them, so use a database for tests;
/// it need not be empty. It needs a tokio runtime with timers, and finds more races on one with
/// several threads.
///
/// ```
/// use std::sync::Arc;
/// use tooldef::store::{MemoryStore, check_contract};
///
/// # #[tokio::main]
/// # async fn main() {
/// check_contract(Arc::new(MemoryStore::new())).await.unwrap();
/// # }
/// ```
///
/// # Errors
///
/// Names every rule that the store broke. An error, a panic or a hang breaks the rule under test.
pub async fn check_contract(store: Arc<dyn Store>) -> Result<(), ContractError> {
    let mut breaches = Vec::new();
    for (rule, check) in RULES {
        let probe = Probe {
            store: store.clone(),
            scope: random_token(),
        };
        let verdict = supervise(check(probe.clone())).await;
        let tidied = supervise(Box::pin(probe.tidy())).await;
        if let Err(breach) = verdict.and(tidied) {
            breaches.push(format!("{rule}: {breach}"));
        }
    }
    if breaches.is_empty() {
        Ok(())
    } else {
        Err(ContractError { breaches })
    }
}

async fn supervise(check: BoxFuture<'static, Verdict>) -> Verdict {
    let mut task = JoinSet::new();
    task.spawn(timeout(RULE_TIMEOUT, check));
    let ended = task.join_next().await.ok_or("the check did not start")??;
    ended.map_err(|_| format!("the store did not answer within {RULE_TIMEOUT:?}"))?
}

fn ensure(holds: bool, breach: &str) -> Verdict {
    if holds { Ok(()) } else { Err(breach.into()) }
}

/// One rule's view of the store: a scope of its own, and eight keys.
#[derive(Clone)]
struct Probe {
    store: Arc<dyn Store>,
    scope: String,
}

impl Probe {
    fn key(&self, number: usize) -> String {
        format!("{}{number:032x}", self.scope)
    }

    fn keys(&self) -> Vec<String> {
        (0..8).map(|number| self.key(number)).collect()
    }

    fn record(&self, kind: Kind, until: Timestamp) -> Record {
        let mut record = Record::new(kind, until);
        record.scope.clone_from(&self.scope);
        record
    }

    async fn read(&self) -> Result<Rows, BoxError> {
        Ok(self.store.read(&self.keys()).await?)
    }

    /// Sets one key, and gives the rows that the update was shown.
    async fn set(&self, number: usize, record: Option<Record>) -> Result<Rows, BoxError> {
        let key = self.key(number);
        let shown = Arc::new(Mutex::new(None));
        let report = shown.clone();
        let update = Update::new(Purpose::Finish, vec![key.clone()], move |rows| {
            lock(&report).get_or_insert_with(|| rows.clone());
            rows.set(&key, record.clone());
        });
        self.store.update(update).await?;
        let shown = lock(&shown).take();
        Ok(shown.ok_or("the update was not applied")?)
    }

    /// An update that adds `mark` to the data under two keys, unless it is there.
    fn marking(&self, numbers: [usize; 2], mark: usize) -> Update {
        let keys = numbers.map(|number| self.key(number));
        let blank = self.record(Kind::Lasting, Timestamp::default());
        let mark = format!("<{mark}>");
        Update::new(Purpose::Begin, keys.to_vec(), move |rows| {
            for key in &keys {
                let mut record = rows.get(key).unwrap_or(&blank).clone();
                if !record.data.contains(&mark) {
                    record.data += &mark;
                    rows.set(key, Some(record));
                }
            }
        })
    }

    async fn lists(&self, listing: Listing<'_>, limit: usize, wanted: &[usize]) -> Verdict {
        let rows = self.store.list(listing, limit).await?;
        let found: Vec<_> = rows.iter().map(|(key, _)| key).collect();
        let wanted: Vec<_> = wanted.iter().map(|&number| self.key(number)).collect();
        let breach = format!("{listing:?} gave {found:?} in place of {wanted:?}");
        ensure(found == wanted, &breach)
    }

    async fn tidy(self) -> Verdict {
        let keys = self.keys();
        let update = Update::new(Purpose::Maintain, keys.clone(), move |rows| {
            for key in &keys {
                rows.set(key, None);
            }
        });
        Ok(self.store.update(update).await?)
    }

    async fn records(self) -> Verdict {
        let key = self.key(0);
        let texts = ["", "'\"\\ $1 %s ; -- é😀\n", &"é".repeat(100_000), "12"];
        let mut earlier = None;
        for (kind, text) in Kind::ALL.into_iter().zip(texts) {
            for result in [Some(text.to_owned()), None] {
                let mut record = self.record(kind, Timestamp::from_micros(i64::MAX - 1));
                record.since = Timestamp::from_micros(1_800_000_000_000_001);
                record.data = text.to_owned();
                record.result = result;
                let shown = self.set(0, Some(record.clone())).await?;
                ensure(shown.get(&key) == earlier.as_ref(), "`update` saw another")?;
                let read = self.read().await?;
                ensure(read.get(&key) == Some(&record), "`read` gave another")?;
                earlier = Some(record);
            }
        }
        self.set(0, None).await?;
        ensure(self.read().await?.iter().count() == 0, "none was deleted")
    }

    async fn time(self) -> Verdict {
        let start = self.read().await?.now();
        let lasting = [
            (Kind::Unfinished, start),
            (Kind::Lasting, start),
            (Kind::Waiting, start + HOUR),
            (Kind::Expiring, start + HOUR),
            (Kind::Lasting, start + HOUR),
        ];
        for (number, (kind, until)) in lasting.into_iter().enumerate() {
            let mut record = self.record(kind, until);
            record.result = Some("{}".to_owned());
            self.set(number, Some(record)).await?;
        }
        sleep(Duration::from_millis(50)).await;
        let passed = self.set(7, None).await?.now().since(start);
        let is_likely = (Duration::from_millis(25)..RULE_TIMEOUT).contains(&passed);
        ensure(is_likely, &format!("50 ms took {passed:?} by its clock"))?;
        // A store that sweeps as it goes gets its chance.
        for _ in 0..100 {
            self.set(7, None).await?;
        }
        let rows = self.read().await?;
        for (number, (kind, until)) in lasting.into_iter().enumerate() {
            let record = rows.get(&self.key(number));
            let is_whole = record.is_some_and(|record| record.result.is_some() || until == start);
            ensure(is_whole, &format!("a record of kind {kind:?} went early"))?;
        }
        Ok(())
    }

    async fn unknown(self) -> Verdict {
        let now = self.read().await?.now();
        let unknown = self.record(Kind::Unfinished, now);
        let mut foreign = unknown.clone();
        foreign.scope = random_token();
        let running = self.record(Kind::Unfinished, now + HOUR);
        let finished = self.record(Kind::Lasting, now);
        let records = [&unknown, &running, &unknown, &finished, &foreign, &unknown];
        for (number, record) in records.into_iter().enumerate().rev() {
            self.set(number, Some(record.clone())).await?;
        }
        let scope = Some(&*self.scope);
        let all = Listing::Unknown { scope, after: "" };
        self.lists(all, usize::MAX, &[0, 2, 5]).await?;
        self.lists(all, 2, &[0, 2]).await?;
        let after = &self.key(2);
        self.lists(Listing::Unknown { scope, after }, 9, &[5])
            .await?;
        self.lists(Listing::Unknown { scope: None, after }, 2, &[4, 5])
            .await
    }

    async fn waiting(self) -> Verdict {
        let now = self.read().await?.now();
        for (number, since) in [30, 10, 20, 1, 2, 3].into_iter().enumerate() {
            let mut record = self.record(Kind::Waiting, now + HOUR);
            record.since = Timestamp::from_micros(since);
            match number {
                3 => record.until = now,
                4 => record.kind = Kind::Expiring,
                5 => record.scope = random_token(),
                _ => {}
            }
            self.set(number, Some(record)).await?;
        }
        let waiting = Listing::Waiting { scope: &self.scope };
        self.lists(waiting, usize::MAX, &[1, 2, 0]).await?;
        self.lists(waiting, 2, &[1, 2]).await?;
        self.set(1, Some(self.record(Kind::Expiring, now + HOUR)))
            .await?;
        self.lists(waiting, 9, &[2, 0]).await
    }

    /// The keys have no rows at first, and each racer's two overlap those of others.
    async fn races(self) -> Verdict {
        let mut racers = JoinSet::new();
        for racer in 0..RACERS {
            let update = self.marking([racer % 8, (racer + 3) % 8], racer);
            let store = self.store.clone();
            racers.spawn(async move { store.update(update).await });
        }
        while let Some(outcome) = racers.join_next().await {
            outcome??;
        }
        let rows = self.read().await?;
        let marks = rows.iter().map(|(_, row)| row.data.matches('<').count());
        ensure(marks.sum::<usize>() == 2 * RACERS, "a change was lost")
    }

    async fn drops(self) -> Verdict {
        for polls in 0..24 {
            let mut dropped = self.store.update(self.marking([0, 1], polls));
            for poll in 0..polls {
                if dropped.as_mut().now_or_never().is_some() {
                    break;
                }
                if poll % 4 == 3 {
                    sleep(Duration::from_millis(1)).await;
                }
                yield_now().await;
            }
        }
        self.store.update(self.marking([0, 1], 99)).await?;
        let rows = self.read().await?;
        let [first, second] = [0, 1].map(|number| rows.get(&self.key(number)));
        ensure(first.is_some() && first == second, "only one key changed")
    }
}

/// The rules that a store broke, a line for each.
#[derive(Clone, PartialEq, Eq)]
pub struct ContractError {
    breaches: Vec<String>,
}

impl fmt::Display for ContractError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the store breaks its contract:")?;
        for breach in &self.breaches {
            write!(f, "\n- {breach}")?;
        }
        Ok(())
    }
}

/// The same as `Display`, since it is mostly read after an `unwrap` in a test.
impl fmt::Debug for ContractError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Error for ContractError {}

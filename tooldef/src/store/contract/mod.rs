//! The tests that every [`Store`] must pass.

mod probe;
mod races;
mod states;

use std::error::Error;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::Store;
use probe::{Probe, Verdict};

const RULE_TIMEOUT: Duration = Duration::from_secs(60);

type Check = fn(Probe) -> BoxFuture<'static, Verdict>;

const RULES: &[(&str, Check)] = &[
    ("texts come back as they were given", |p| {
        Box::pin(states::texts(p))
    }),
    ("`insert` takes only a free key", |p| {
        Box::pin(states::insert(p))
    }),
    ("`renew` moves only its owner's unfinished record", |p| {
        Box::pin(states::renew(p))
    }),
    ("`finish` completes only its owner's record", |p| {
        Box::pin(states::finish(p))
    }),
    ("`remove` deletes only its owner's record", |p| {
        Box::pin(states::remove(p))
    }),
    ("`take_over` takes only an unknown record", |p| {
        Box::pin(states::take_over(p))
    }),
    ("`unknown` pages through the unknown records", |p| {
        Box::pin(states::unknown(p))
    }),
    ("time passes, and only finished records expire", |p| {
        Box::pin(states::time(p))
    }),
    ("one of many inserts wins", |p| Box::pin(races::inserts(p))),
    ("one of many changes wins", |p| Box::pin(races::changes(p))),
    ("a key that keeps changing hands has one owner", |p| {
        Box::pin(races::churn(p))
    }),
    ("a dropped future does all or nothing", |p| {
        Box::pin(races::drops(p))
    }),
];

/// Tests that `store` does what [`Store`] asks: each method on a record in each state, the passing
/// of time, races, and dropped futures. It cannot test that a change survives a crash.
///
/// It writes a few hundred records under random keys and removes them, so use a database for
/// tests; it need not be empty. It needs a tokio runtime with timers, and finds more races on one
/// with several threads.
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
        let probe = Probe::new(store.clone());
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

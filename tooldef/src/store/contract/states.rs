//! What each method does to a record in each state, one caller at a time.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::probe::{HOUR, Probe, State, Verdict, claim, compare};
use crate::store::{Record, Store, StoreFuture};

const THIRTY_YEARS: Duration = Duration::from_secs(30 * 365 * 24 * 60 * 60);

/// The times that a change is tried with: at once, sooner than before, and the longest.
const TIMES: [Duration; 3] = [Duration::ZERO, Duration::from_secs(600), THIRTY_YEARS];

const RESULT: &str = r#"{"result":"second"}"#;

pub(super) async fn texts(probe: Probe) -> Verdict {
    let awkward = r#"{ "b": 1.0, "a": "'); -- \\ \u0000 %s $1 ?1 é é 漢 🦀" } "#;
    for text in ["", "007", awkward, &format!("\"{}\"", "é".repeat(1 << 19))] {
        let mut record = probe.draft();
        record.fingerprint = text.chars().take(64).collect();
        text.clone_into(&mut record.call);
        probe.add(&record).await?;
        probe
            .expect("after `insert`", &record.key, Some(&record))
            .await?;
        probe
            .store
            .finish(&record.key, &record.owner, text, HOUR)
            .await?;
        record.result = Some(text.to_owned());
        probe
            .expect("after `finish`", &record.key, Some(&record))
            .await?;
    }
    Ok(())
}

pub(super) async fn insert(probe: Probe) -> Verdict {
    for state in State::ALL {
        let first = probe.place(state).await?;
        let second = claim(&first.key, "second");
        let in_the_way = state.is_visible().then_some(&first);
        let what = format!("`insert` on a record that is {state:?}");
        let found = probe.store.insert(&second).await?;
        compare(&what, found.as_ref(), in_the_way)?;
        let kept = in_the_way.or(Some(&second));
        probe
            .expect(&format!("after {what}"), &first.key, kept)
            .await?;
    }
    Ok(())
}

pub(super) async fn renew(probe: Probe) -> Verdict {
    let method = Method {
        applies: |state| matches!(state, State::Running | State::Unknown),
        call: |store, key, owner, lease| store.renew(key, owner, lease),
        outcome: Some,
    };
    method.check(&probe, &TIMES).await
}

pub(super) async fn finish(probe: Probe) -> Verdict {
    let method = Method {
        applies: State::is_visible,
        call: |store, key, owner, keep| store.finish(key, owner, RESULT, keep),
        outcome: |mut record| {
            record.result = Some(RESULT.to_owned());
            (!record.time_left.is_zero()).then_some(record)
        },
    };
    method.check(&probe, &TIMES).await
}

pub(super) async fn remove(probe: Probe) -> Verdict {
    let method = Method {
        applies: State::is_visible,
        call: |store, key, owner, _| store.remove(key, owner),
        outcome: |_| None,
    };
    method.check(&probe, &[Duration::ZERO]).await
}

pub(super) async fn take_over(probe: Probe) -> Verdict {
    let method = Method {
        applies: |state| state == State::Unknown,
        call: |store, key, previous, lease| store.take_over(key, previous, "heir", lease),
        outcome: |mut record| {
            "heir".clone_into(&mut record.owner);
            Some(record)
        },
    };
    method.check(&probe, &TIMES).await
}

/// A method that changes a record for its owner.
struct Method {
    applies: fn(State) -> bool,
    call: for<'a> fn(&'a dyn Store, &'a str, &'a str, Duration) -> StoreFuture<'a, bool>,
    /// What becomes of a record, whose time is already the new one.
    outcome: fn(Record) -> Option<Record>,
}

impl Method {
    async fn check(&self, probe: &Probe, times: &[Duration]) -> Verdict {
        for state in State::ALL {
            for &time in times {
                let record = probe.place(state).await?;
                let mut wanted = state.is_visible().then(|| record.clone());
                for (who, owner) in [("a stranger", "stranger"), ("the owner", &record.owner)] {
                    let what = format!("a call by {who} on a record that is {state:?}");
                    let applies = owner == record.owner && (self.applies)(state);
                    let answer = (self.call)(&*probe.store, &record.key, owner, time).await?;
                    if answer != applies {
                        return Err(format!("{what} returned {answer}").into());
                    }
                    if applies {
                        let mut changed = record.clone();
                        changed.time_left = time;
                        wanted = (self.outcome)(changed);
                    }
                    probe
                        .expect(&format!("after {what}"), &record.key, wanted.as_ref())
                        .await?;
                }
            }
        }
        Ok(())
    }
}

pub(super) async fn unknown(probe: Probe) -> Verdict {
    let start = probe.draft().key;
    // Inserted in falling order, so that the order of insertion does not pass for that of keys.
    let mut wanted: Vec<_> = (0..12).map(|_| probe.draft()).collect();
    for record in wanted.iter_mut().rev() {
        record.time_left = Duration::ZERO;
        probe.add(record).await?;
    }
    for state in State::ALL.into_iter().cycle().take(10) {
        let record = probe.place(state).await?;
        wanted.extend((state == State::Unknown).then_some(record));
    }
    let end = probe.draft().key;

    for (skip, limit) in [(0, 0), (0, 1), (0, 5), (5, 5), (10, 100), (0, usize::MAX)] {
        let last_skipped = wanted.iter().take(skip).next_back();
        let after = last_skipped.map_or(&start, |record| &record.key);
        let mut page = probe.store.unknown(after, limit).await?;
        let what = format!("a page of {limit}, after {skip} records,");
        if page.len() > limit {
            return Err(format!("{what} has {} records", page.len()).into());
        }
        page.retain(|record| record.key < end);
        let mut rest = wanted.iter().skip(skip).take(limit);
        for record in &page {
            compare(&what, Some(record), rest.next())?;
        }
        compare(&what, None, rest.next())?;
    }
    match probe.store.unknown("", 1).await?.len() {
        1 => Ok(()),
        found => Err(format!("the first page of 1 has {found} records").into()),
    }
}

pub(super) async fn time(probe: Probe) -> Verdict {
    let brief = Duration::from_millis(300);
    let mut finished = probe.draft();
    finished.result = Some(RESULT.to_owned());
    finished.time_left = brief;
    let mut running = probe.draft();
    running.time_left = brief;
    let started = Instant::now();
    probe.add(&finished).await?;
    probe.add(&running).await?;
    let inserted = Instant::now();
    loop {
        let overdue = inserted.elapsed() > brief + Duration::from_secs(5);
        let found = probe.store.get(&running.key).await?;
        let left = found.ok_or("a record without a result vanished")?.time_left;
        if left.is_zero() && started.elapsed() < brief * 9 / 10 {
            return Err("`time_left` was zero before the time had come".into());
        } else if left.is_zero() {
            break;
        } else if overdue {
            return Err(format!("a lease of {brief:?} did not run out").into());
        }
        sleep(brief / 10).await;
    }
    probe
        .expect("after a result's time", &finished.key, None)
        .await?;

    // Enough inserts to set off a sweep, which must spare the unknown record.
    for _ in 0..80 {
        probe.place(State::Expired).await?;
    }
    running.time_left = Duration::ZERO;
    probe
        .expect("after a lease's time", &running.key, Some(&running))
        .await
}

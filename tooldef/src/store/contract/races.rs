//! What must hold when several callers work on one key at once.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::Barrier;
use tokio::task::JoinSet;

use super::probe::{HOUR, Probe, State, Verdict, claim, compare};

const RIVALS: usize = 8;
const ROUNDS: usize = 10;

/// Starts the rivals together on `key`, each with a name of its own.
async fn race<T, F>(
    probe: &Probe,
    key: &str,
    rival: fn(Probe, String, String) -> F,
) -> Verdict<Vec<T>>
where
    T: Send + 'static,
    F: Future<Output = Verdict<T>> + Send + 'static,
{
    let start = Arc::new(Barrier::new(RIVALS));
    let mut tasks = JoinSet::new();
    for number in 0..RIVALS {
        let run = rival(probe.clone(), key.to_owned(), format!("rival{number}"));
        let start = start.clone();
        tasks.spawn(async move {
            start.wait().await;
            run.await
        });
    }
    let mut outcomes = Vec::new();
    while let Some(outcome) = tasks.join_next().await {
        outcomes.push(outcome??);
    }
    Ok(outcomes)
}

fn sole<T>(what: &str, winners: impl IntoIterator<Item = T>) -> Verdict<T> {
    let winners: Vec<_> = winners.into_iter().collect();
    let [winner] = <[T; 1]>::try_from(winners)
        .map_err(|winners| format!("{} of {RIVALS} {what} succeeded", winners.len()))?;
    Ok(winner)
}

pub(super) async fn inserts(probe: Probe) -> Verdict {
    for state in [State::Absent, State::Expired].repeat(ROUNDS) {
        let key = probe.place(state).await?.key;
        let outcomes = race(&probe, &key, |probe, key, name| async move {
            let record = claim(&key, &name);
            Ok((probe.store.insert(&record).await?, record))
        });
        let outcomes = outcomes.await?;
        let winners = outcomes.iter().filter(|(found, _)| found.is_none());
        let (_, winner) = sole(&format!("inserts on a record that is {state:?}"), winners)?;
        for found in outcomes.iter().filter_map(|(found, _)| found.as_ref()) {
            compare("an `insert` that lost", Some(found), Some(winner))?;
        }
        probe.expect("after the race", &key, Some(winner)).await?;
    }
    Ok(())
}

pub(super) async fn changes(probe: Probe) -> Verdict {
    for _ in 0..ROUNDS {
        let mut record = probe.place(State::Unknown).await?;
        let heirs = race(&probe, &record.key, |probe, key, name| async move {
            let taken = probe.store.take_over(&key, "first", &name, HOUR).await?;
            Ok(taken.then_some(name))
        });
        record.owner = sole("calls of `take_over`", heirs.await?.into_iter().flatten())?;
        record.time_left = HOUR;
        probe
            .expect("after the race", &record.key, Some(&record))
            .await?;

        let key = probe.place(State::Finished).await?.key;
        let removals = race(&probe, &key, |probe, key, _| async move {
            Ok(probe.store.remove(&key, "first").await?.then_some(()))
        });
        sole("calls of `remove`", removals.await?.into_iter().flatten())?;

        // An owner that comes back late, against those who would take its place.
        let key = probe.place(State::Unknown).await?.key;
        let rivals = race(&probe, &key, |probe, key, name| async move {
            let won = match name.as_str() {
                "rival3" => probe.store.finish(&key, "first", "{}", HOUR).await?,
                _ => probe.store.take_over(&key, "first", &name, HOUR).await?,
            };
            Ok(won.then_some(()))
        });
        sole(
            "calls of `finish` and `take_over`",
            rivals.await?.into_iter().flatten(),
        )?;
    }
    Ok(())
}

/// The row that stops an insert may be gone a moment later. That does not make the insert a success.
pub(super) async fn churn(probe: Probe) -> Verdict {
    let key = probe.draft().key;
    let rivals = race(&probe, &key, |probe, key, name| async move {
        for round in 0..3 * ROUNDS {
            let record = claim(&key, &format!("{name}round{round}"));
            let store = &probe.store;
            let owner = &record.owner;
            if let Some(found) = store.insert(&record).await? {
                let whole = claim(&key, &found.owner);
                compare("an `insert` that lost", Some(&found), Some(&whole))?;
                continue;
            }
            let held = match round % 2 {
                0 => store.remove(&key, owner).await?,
                _ => store.finish(&key, owner, "{}", Duration::ZERO).await?,
            };
            if !held {
                return Err("an `insert` succeeded, but its owner did not have the record".into());
            }
        }
        Ok(())
    });
    rivals.await?;
    probe.expect("after every owner let go", &key, None).await
}

pub(super) async fn drops(probe: Probe) -> Verdict {
    for _ in 0..ROUNDS {
        let dropped = probe.draft();
        probe.store.insert(&dropped).now_or_never().transpose()?;
        let next = claim(&dropped.key, "second");
        let found = probe.store.insert(&next).await?;
        if found.is_some() {
            compare(
                "`insert` after a dropped one",
                found.as_ref(),
                Some(&dropped),
            )?;
        }
        let winner = found.as_ref().unwrap_or(&next);
        probe
            .expect("after a dropped `insert`", &next.key, Some(winner))
            .await?;
    }
    Ok(())
}

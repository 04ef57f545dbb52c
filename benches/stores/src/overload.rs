//! More calls than a store can take: for a while, and all at once.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use peak_alloc::PeakAlloc;
use tokio::task::{JoinSet, yield_now};
use tokio::time::sleep;
use tooldef::{Dispatcher, Effect, ErrorKind};

use crate::{Database, SMALL, builder, dispatching, heading, payment};

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

const LOADS: [f64; 3] = [1.0, 3.0, 10.0];
const ROUNDS: usize = 3;
const BURST: u64 = 30_000;

/// Enough callers, each waiting for its answer, to keep a store busy.
const SATURATING_CALLERS: usize = 256;

/// Short, so that the queue has filled, and settled at its length under overload, after the warm-up.
const STORE_TIMEOUT: Duration = Duration::from_secs(1);
const WARM_UP: Duration = Duration::from_millis(2500);
const HALF: Duration = Duration::from_millis(1500);

/// What one half of a turn saw.
#[derive(Clone, Copy)]
struct Sample {
    offered: f64,
    succeeded: f64,
    peak_mib: f64,
}

/// Starts `rate` calls a second, whether or not the earlier ones have been answered.
async fn offer(
    dispatcher: &Dispatcher,
    rate: f64,
    time: Duration,
    successes: &Arc<AtomicU32>,
) -> Sample {
    let started = Instant::now();
    let mut offered = 0_u32;
    successes.store(0, Relaxed);
    HEAP.reset_peak_usage();
    while started.elapsed() < time {
        if f64::from(offered) > rate * started.elapsed().as_secs_f64() {
            sleep(Duration::from_millis(1)).await;
            continue;
        }
        let payment = payment(dispatcher, fastrand::u64(..));
        let successes = successes.clone();
        tokio::spawn(async move {
            successes.fetch_add(payment.await.is_ok().into(), Relaxed);
        });
        offered += 1;
        // Like a server's accept loop, this takes turns with the calls. If the processor cannot
        // keep up, fewer calls are offered, and the table shows it.
        if offered.is_multiple_of(64) {
            yield_now().await;
        }
    }
    let seconds = started.elapsed().as_secs_f64();
    Sample {
        offered: f64::from(offered) / seconds,
        succeeded: f64::from(successes.load(Relaxed)) / seconds,
        peak_mib: HEAP.peak_usage_as_mb().into(),
    }
}

async fn turn(dispatcher: Dispatcher, rate: f64) -> [Sample; 2] {
    let successes = Arc::default();
    offer(&dispatcher, rate, WARM_UP, &successes).await;
    let first = offer(&dispatcher, rate, HALF, &successes).await;
    let second = offer(&dispatcher, rate, HALF, &successes).await;
    // Each call holds a reference until it is answered.
    while Arc::strong_count(&successes) > 1 {
        sleep(Duration::from_millis(10)).await;
    }
    dispatcher.drain().await;
    [first, second]
}

/// The least, the median and the greatest.
fn spread(figures: impl Iterator<Item = f64>) -> [f64; 3] {
    let mut figures: Vec<_> = figures.collect();
    figures.sort_by(f64::total_cmp);
    [0, figures.len() / 2, figures.len() - 1].map(|index| figures[index])
}

/// The loads take turns, so that the machine's other work slows them alike.
pub async fn sustained(databases: &[Database]) -> Result<()> {
    heading(&[
        "Store",
        "Load",
        "Offered, calls/s",
        "Succeeded, calls/s (range)",
        "Of the peak",
        "Heap in each half, MiB",
    ]);
    for database in databases {
        let store = database.store(SMALL).await?;
        let saturated = dispatching(store.clone())?;
        let mut capacities = Vec::new();
        for _ in 0..15 {
            capacities.push(saturated.calls_per_second(SATURATING_CALLERS).await?);
        }
        let [_, capacity, _] = spread(capacities.into_iter());

        let dispatcher = builder(store).store_timeout(STORE_TIMEOUT).build()?;
        let mut turns = LOADS.map(|_| Vec::new());
        for _ in 0..ROUNDS {
            for (load, turns) in LOADS.iter().zip(&mut turns) {
                turns.push(tokio::spawn(turn(dispatcher.clone(), load * capacity)).await?);
            }
        }
        let succeeded = turns
            .each_ref()
            .map(|turns| spread(turns.iter().flatten().map(|half| half.succeeded)));
        let [_, _, peak] = spread(succeeded.iter().map(|[_, median, _]| *median));
        for ((load, turns), [low, median, high]) in LOADS.iter().zip(&turns).zip(succeeded) {
            let [_, offered, _] = spread(turns.iter().flatten().map(|half| half.offered));
            let [_, _, first] = spread(turns.iter().map(|[first, _]| first.peak_mib));
            let [_, _, second] = spread(turns.iter().map(|[_, second]| second.peak_mib));
            let name = database.name();
            let share = median / peak;
            println!(
                "| {name} | {load} | {offered:.0} | {median:.0} ({low:.0} to {high:.0}) | {share:.2} | {first:.0}, {second:.0} |"
            );
        }
    }
    Ok(())
}

/// With the default settings. It fails unless each call that succeeded is replayed afterwards, and
/// each that was refused can run.
pub async fn burst(databases: &[Database]) -> Result<()> {
    heading(&[
        "Store",
        "Succeeded",
        "Refused",
        "All answered, s",
        "All recorded, s",
    ]);
    for database in databases {
        let dispatcher = builder(database.store(SMALL).await?).build()?;
        let started = Instant::now();
        let mut calls = JoinSet::new();
        for order in 0..BURST {
            let payment = payment(&dispatcher, order);
            calls.spawn(async move { (order, payment.await) });
        }
        let answers = calls.join_all().await;
        let answered = started.elapsed().as_secs_f64();
        dispatcher.drain().await;
        let recorded = started.elapsed().as_secs_f64();

        for some in answers.chunks(SATURATING_CALLERS) {
            let repeats: Vec<_> = some
                .iter()
                .map(|(order, _)| tokio::spawn(payment(&dispatcher, *order)))
                .collect();
            for ((_, first), repeat) in some.iter().zip(repeats) {
                let is_refusal = first.kind() == Some(ErrorKind::Unavailable)
                    && first.effect() == Some(Effect::None);
                ensure!(first.is_ok() || is_refusal, "{first}");
                let repeat = repeat.await?;
                ensure!(
                    repeat.is_ok() && repeat.is_replay() == first.is_ok(),
                    "{first}, then {repeat}"
                );
            }
        }
        let succeeded = answers.iter().filter(|(_, first)| first.is_ok()).count();
        let refused = answers.len() - succeeded;
        let name = database.name();
        println!("| {name} | {succeeded} | {refused} | {answered:.1} | {recorded:.1} |");
    }
    Ok(())
}

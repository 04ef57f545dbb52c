//! Two sides take short turns, so that the machine's other work slows both alike.

use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::task::JoinSet;

const PAIRS: usize = 41;
const TURN: Duration = Duration::from_millis(100);

type Call = Pin<Box<dyn Future<Output = Result<()>> + Send>>;

/// Makes one call for the caller with the given number.
pub struct Side(Arc<dyn Fn(usize) -> Call + Send + Sync>);

impl Side {
    pub fn new<F>(call: impl Fn(usize) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        Self(Arc::new(move |caller| Box::pin(call(caller))))
    }

    pub async fn calls_per_second(&self, callers: usize) -> Result<f64> {
        let started = Instant::now();
        let mut tasks = JoinSet::<Result<u32>>::new();
        for caller in 0..callers {
            let call = self.0.clone();
            tasks.spawn(async move {
                let mut calls = 0;
                while started.elapsed() < TURN {
                    call(caller).await?;
                    calls += 1;
                }
                Ok(calls)
            });
        }
        let calls = tasks.join_all().await.into_iter().sum::<Result<u32>>()?;
        Ok(f64::from(calls) / started.elapsed().as_secs_f64())
    }
}

/// Prints each side's median rate, and the median of the pairs' ratios.
pub async fn compare(title: &str, callers: usize, first: &Side, second: &Side) -> Result<()> {
    first.calls_per_second(callers).await?;
    second.calls_per_second(callers).await?;
    let mut pairs = Vec::new();
    for pair in 0..PAIRS {
        let mut rates = [0.0; 2];
        for side in [pair % 2, 1 - pair % 2] {
            rates[side] = [first, second][side].calls_per_second(callers).await?;
        }
        pairs.push(rates);
    }
    let quartiles = |figure: fn(&[f64; 2]) -> f64| {
        let mut figures: Vec<_> = pairs.iter().map(figure).collect();
        figures.sort_by(f64::total_cmp);
        [1, 2, 3].map(|quarter| figures[PAIRS * quarter / 4])
    };
    let [_, first, _] = quartiles(|rates| rates[0]);
    let [_, second, _] = quartiles(|rates| rates[1]);
    let [low, ratio, high] = quartiles(|rates| rates[0] / rates[1]);
    println!("| {title} | {first:.0} | {second:.0} | {ratio:.2} ({low:.2} to {high:.2}) |");
    Ok(())
}

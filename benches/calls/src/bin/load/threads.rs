//! Calls a second through one dispatcher and one session, with one worker thread and with two.
//!
//! This is wall time. Bare serde shares nothing, so its gain is what the machine had to give.

use std::sync::Arc;
use std::time::Instant;

use bench_calls::Tooldef;
use bench_calls::timing::{median, repeat};
use bench_peers::work::Case;
use bench_peers::{Contender, Floor};
use tokio::runtime::Builder;

const ROUNDS: usize = 9;

pub fn report() {
    println!("Million calls a second with 1 and 2 threads, and the gain (target: above 1)");
    row::<Floor>(Case::pair("add"), 500_000);
    row::<Tooldef>(Case::pair("add"), 100_000);
    row::<Floor>(Case::order(4), 50_000);
    row::<Tooldef>(Case::order(4), 25_000);
}

fn row<C: Contender>(case: Case, calls_each: u32) {
    print!("{:<10}{:<10}", case.name, C::NAME);
    let shared = Arc::new((C::new(), case));
    let round = |_| [1, 2].map(|threads| throughput(&shared, threads, calls_each));
    let rounds: Vec<_> = (0..ROUNDS).map(round).collect();
    let [one, two] = [0, 1].map(|column| median(rounds.iter().map(|round| round[column])));
    println!("{one:>8.2}{two:>8.2}{:>8.2}", two / one);
}

fn throughput(shared: &Arc<(impl Contender, Case)>, threads: u32, calls_each: u32) -> f64 {
    let mut builder = Builder::new_multi_thread();
    let runtime = builder.worker_threads(threads as usize).enable_time();
    let runtime = runtime.build().expect("a runtime");
    let start = Instant::now();
    let spawn = |_| {
        let shared = shared.clone();
        runtime.spawn(async move {
            let (contender, case) = &*shared;
            repeat(contender, case.tool, &case.arguments, calls_each).await;
        })
    };
    for task in (0..threads).map(spawn).collect::<Vec<_>>() {
        runtime.block_on(task).expect("no panic");
    }
    f64::from(threads * calls_each) / start.elapsed().as_secs_f64() / 1e6
}

//! Timing that holds on a busy machine.
//!
//! The clock is the thread's CPU time. Workloads take turns in short samples, so whatever slows
//! one slows its neighbours too, and a median drops the samples that were disturbed.

use std::hint::black_box;
use std::time::Duration;

use bench_peers::Contender;
use bench_peers::work::Case;
use rustix::time::{ClockId, clock_gettime};
use tokio::runtime::{Builder, Runtime};

const SAMPLE: Duration = Duration::from_micros(300);

/// Makes a given number of calls, and says how long they took.
pub type Workload<'a> = Box<dyn Fn(u32) -> Duration + 'a>;

/// A runtime on the calling thread, with timers.
pub fn runtime() -> Runtime {
    let runtime = Builder::new_current_thread().enable_time().build();
    runtime.expect("a runtime")
}

/// How long this thread has run.
pub fn cpu_time() -> Duration {
    let time = clock_gettime(ClockId::ThreadCPUTime);
    time.try_into().expect("a time above zero")
}

/// Panics unless `answer` holds the right result for `case`.
pub fn check<C: Contender>(case: &Case, answer: &str) {
    let result = C::result(serde_json::from_str(answer).expect("a JSON answer"));
    assert_eq!(result, case.result, "{} answered {answer}", C::NAME);
}

/// Makes the same call `times` times.
pub async fn repeat(contender: &impl Contender, tool: &'static str, arguments: &str, times: u32) {
    for _ in 0..times {
        black_box(contender.call(black_box(tool), black_box(arguments)).await);
    }
}

/// The calls of `case` through `contender`, once it has given the right answer.
pub fn workload<'a, C: Contender>(
    runtime: &'a Runtime,
    contender: C,
    case: &'a Case,
) -> Workload<'a> {
    let answer = runtime.block_on(contender.call(case.tool, &case.arguments));
    check::<C>(case, &answer);
    unchecked(runtime, contender, case.tool, &case.arguments)
}

/// The calls of `tool` through `contender`, whatever it answers.
pub fn unchecked<'a>(
    runtime: &'a Runtime,
    contender: impl Contender,
    tool: &'static str,
    arguments: &'a str,
) -> Workload<'a> {
    Box::new(move |times| {
        runtime.block_on(async {
            let start = cpu_time();
            repeat(&contender, tool, arguments, times).await;
            cpu_time() - start
        })
    })
}

/// What one call of a workload costs.
#[derive(Clone, Copy)]
pub struct Cost {
    /// The median over all rounds.
    pub nanoseconds: f64,
    /// The median over all rounds of its time divided by the first workload's in the same round.
    pub multiple: f64,
}

/// Runs each workload once a round.
pub fn interleave(workloads: &[Workload<'_>], rounds: usize) -> Vec<Cost> {
    // Until glibc has freed one large block, it may hand memory back to the kernel after every
    // call. That depends on the heap's layout, and can double a contender's time.
    drop(black_box(Vec::<u8>::with_capacity(30 << 20)));
    let counts: Vec<u32> = workloads.iter().map(calls_per_sample).collect();
    let mut samples = vec![Vec::with_capacity(rounds); workloads.len()];
    for round in 0..rounds {
        for turn in 0..workloads.len() {
            let index = (round + turn) % workloads.len();
            let (workload, count) = (&workloads[index], counts[index]);
            // The last workload left its own code and data in the caches.
            workload(1);
            samples[index].push(workload(count).as_nanos() as f64 / f64::from(count));
        }
    }
    let cost = |own: &Vec<f64>| Cost {
        nanoseconds: median(own.iter().copied()),
        multiple: median(own.iter().zip(&samples[0]).map(|(own, first)| own / first)),
    };
    samples.iter().map(cost).collect()
}

fn calls_per_sample(workload: &Workload<'_>) -> u32 {
    let mut count = 1;
    // One quick run in three shows that the slow ones were disturbed.
    while (0..3).any(|_| workload(count) < SAMPLE) {
        count *= 2;
    }
    count
}

/// The middle value. There must be one at least.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

//! Time and memory for large and bad input: `input [sizes|limits]`.

mod limits;
mod shapes;
mod sizes;

use std::process::ExitCode;

use peak_alloc::PeakAlloc;

// Its counters would slow the threads of `load`, which is why this is a program of its own.
#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

fn main() -> ExitCode {
    bench_calls::run_reports(&[("sizes", sizes::report), ("limits", limits::report)])
}

/// The output of `work`, and the most bytes of heap that it added.
fn with_peak_heap<T>(work: impl FnOnce() -> T) -> (T, usize) {
    let before = HEAP.current_usage();
    HEAP.reset_peak_usage();
    let output = work();
    (output, HEAP.peak_usage().saturating_sub(before))
}

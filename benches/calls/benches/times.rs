//! The spread of each contender's time, for a quiet machine. `speed` prints the multiples.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use bench_calls::Tooldef;
use bench_calls::timing::{check, runtime};
use bench_peers::work::Case;
use bench_peers::{Contender, Floor, LlmTool, Rig, RigCore, Rmcp};
use divan::counter::BytesCount;
use divan::{Bencher, black_box};

fn main() {
    divan::main();
}

#[divan::bench(types = [Floor, Rmcp, Rig, RigCore, LlmTool, Tooldef])]
fn add<C: Contender>(bencher: Bencher) {
    measure::<C>(bencher, &Case::pair("add"));
}

#[divan::bench(types = [Floor, Rmcp, Rig, RigCore, LlmTool, Tooldef], args = [4, 1000])]
fn order<C: Contender>(bencher: Bencher, lines: usize) {
    measure::<C>(bencher, &Case::order(lines));
}

fn measure<C: Contender>(bencher: Bencher, case: &Case) {
    let runtime = runtime();
    let _entered = runtime.enter();
    let contender = C::new();
    let call = || finish(contender.call(black_box(case.tool), black_box(&case.arguments)));
    check::<C>(case, &call());
    let bencher = bencher.counter(BytesCount::of_str(&case.arguments));
    bencher.bench_local(|| drop(black_box(call())));
}

// These tools never wait, and `block_on` would cost more than the smallest call does.
fn finish<T>(future: impl Future<Output = T>) -> T {
    let mut future = pin!(future);
    loop {
        if let Poll::Ready(output) = future
            .as_mut()
            .poll(&mut Context::from_waker(Waker::noop()))
        {
            return output;
        }
    }
}

//! Repeats one call for a profiler:
//! `repeat serde|tooldef|write|guarded|keyed add|order-4|order-1000 TIMES`.

use std::process::ExitCode;

use bench_calls::timing::{Workload, runtime, workload};
use bench_calls::{Guarded, Keyed, Tooldef, Write};
use bench_peers::work::Case;
use bench_peers::{Contender, Floor};

fn main() -> ExitCode {
    if run().is_none() {
        eprintln!("usage: repeat serde|tooldef|write|guarded|keyed add|order-4|order-1000 TIMES");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn run() -> Option<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [contender, case, times] = arguments.try_into().ok()?;
    let case = Case::standard()
        .into_iter()
        .find(|known| known.name == case)?;
    let runtime = runtime();
    let workload = match contender.as_str() {
        Floor::NAME => workload(&runtime, Floor::new(), &case),
        Tooldef::NAME => workload(&runtime, Tooldef::new(), &case),
        Guarded::NAME => workload(&runtime, Guarded::new(), &case),
        Write::NAME => workload(&runtime, Write::new(), &case),
        Keyed::NAME => workload(&runtime, Keyed::new(), &case),
        _ => return None,
    };
    measured(&workload, times.parse().ok()?);
    Some(())
}

// callgrind counts inside this function alone, which it finds by name.
#[inline(never)]
fn measured(workload: &Workload<'_>, times: u32) {
    std::hint::black_box(workload(times));
}

//! Memory and throughput under many calls: `load [in-flight|flat|threads|tools]`. Linux only.

mod flat;
mod in_flight;
mod memory;
mod threads;
mod tools;

use std::process::ExitCode;

const REPORTS: [(&str, fn()); 4] = [
    ("in-flight", in_flight::report),
    ("flat", flat::report),
    ("threads", threads::report),
    ("tools", tools::report),
];

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if let [flag, contender] = &arguments[..]
        && flag == in_flight::CHILD_FLAG
    {
        in_flight::child(contender);
        return ExitCode::SUCCESS;
    }
    bench_calls::run_reports(&REPORTS)
}

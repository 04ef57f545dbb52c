//! What the benchmarks share: tooldef as a contender, and a way to time calls on a busy machine.

mod subject;
pub mod timing;

use std::process::ExitCode;

pub use subject::{Guarded, Keyed, Tooldef, Write, add, place_order};

/// What ends a report's line: nothing, unless its target was missed.
pub fn mark(is_met: bool) -> &'static str {
    if is_met { "" } else { "  missed" }
}

/// Runs the report that the command line names, or all of them if it names none.
pub fn run_reports(reports: &[(&str, fn())]) -> ExitCode {
    let wanted = std::env::args().nth(1);
    let mut status = ExitCode::FAILURE;
    for (name, report) in reports {
        if wanted.as_deref().is_none_or(|wanted| wanted == *name) {
            report();
            println!();
            status = ExitCode::SUCCESS;
        }
    }
    if status == ExitCode::FAILURE {
        let names: Vec<_> = reports.iter().map(|(name, _)| *name).collect();
        eprintln!("the reports are: {}", names.join(", "));
    }
    status
}

//! Prints what a call costs through each contender, as a multiple of bare serde.

use bench_calls::timing::{Cost, Workload, interleave, runtime, workload};
use bench_calls::{Guarded, Keyed, Tooldef, Write};
use bench_peers::work::Case;
use bench_peers::{Contender, Floor, LlmTool, Rig, RigCore, Rmcp};
use tokio::runtime::Runtime;

const ROUNDS: usize = 301;

fn main() {
    let runtime = runtime();
    let _entered = runtime.enter();
    for case in Case::standard() {
        println!("{}, {} bytes", case.name, case.arguments.len());
        report(vec![
            named::<Floor>(&runtime, &case),
            named::<Rmcp>(&runtime, &case),
            named::<Rig>(&runtime, &case),
            named::<RigCore>(&runtime, &case),
            named::<LlmTool>(&runtime, &case),
            named::<Tooldef>(&runtime, &case),
            named::<Write>(&runtime, &case),
            named::<Guarded>(&runtime, &case),
            named::<Keyed>(&runtime, &case),
        ]);
    }

    for case in Case::standard() {
        println!(
            "{}, a write as a multiple of a read (target 1.20)",
            case.name
        );
        report(vec![
            named::<Tooldef>(&runtime, &case),
            named::<Write>(&runtime, &case),
        ]);
    }

    // A subscriber turns tracing on for the whole process, so this comes last.
    let subscriber = tracing_subscriber::registry();
    tracing::subscriber::set_global_default(subscriber).expect("the only subscriber");
    for case in Case::standard() {
        println!("{}, with a tracing subscriber", case.name);
        report(vec![
            named::<Floor>(&runtime, &case),
            named::<Guarded>(&runtime, &case),
        ]);
    }
}

fn named<'a, C: Contender>(runtime: &'a Runtime, case: &'a Case) -> (&'static str, Workload<'a>) {
    (C::NAME, workload(runtime, C::new(), case))
}

fn report(contenders: Vec<(&str, Workload<'_>)>) {
    let (names, workloads): (Vec<_>, Vec<_>) = contenders.into_iter().unzip();
    for (name, cost) in names.iter().zip(interleave(&workloads, ROUNDS)) {
        let Cost {
            nanoseconds,
            multiple,
        } = cost;
        println!("  {name:<10}{multiple:>8.2}{nanoseconds:>12.0} ns");
    }
}

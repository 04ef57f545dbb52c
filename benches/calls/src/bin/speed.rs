//! Prints what a call costs through each contender, as a multiple of bare serde.

use bench_calls::timing::{interleave, runtime, workload};
use bench_calls::{Tooldef, mark};
use bench_peers::work::Case;
use bench_peers::{Contender, Floor, LlmTool, Rig, RigCore, Rmcp};

const ROUNDS: usize = 301;
const TARGETS: [f64; 3] = [5.5, 2.5, 2.0];

fn main() {
    let runtime = runtime();
    let _entered = runtime.enter();
    print!("{:<12}{:>8}{:>12}", "call", "bytes", "serde, ns");
    for heading in [
        Rmcp::NAME,
        Rig::NAME,
        RigCore::NAME,
        LlmTool::NAME,
        Tooldef::NAME,
    ] {
        print!("{heading:>10}");
    }
    println!("{:>10}", "target");

    for (case, target) in Case::standard().iter().zip(TARGETS) {
        let workloads = [
            workload(&runtime, Floor::new(), case),
            workload(&runtime, Rmcp::new(), case),
            workload(&runtime, Rig::new(), case),
            workload(&runtime, RigCore::new(), case),
            workload(&runtime, LlmTool::new(), case),
            workload(&runtime, Tooldef::new(), case),
        ];
        let costs = interleave(&workloads, ROUNDS);
        let (bytes, floor) = (case.arguments.len(), costs[0].nanoseconds);
        print!("{:<12}{bytes:>8}{floor:>12.0}", case.name);
        for cost in &costs[1..] {
            print!("{:>10.2}", cost.multiple);
        }
        let is_met = costs.last().is_some_and(|own| own.multiple <= target);
        println!("{target:>10.2}{}", mark(is_met));
    }
}

//! Peak memory with many calls waiting in their bodies at once, each in a task of its own.

use std::process::Command;
use std::sync::Arc;

use bench_calls::timing::check;
use bench_calls::{Tooldef, Write, mark};
use bench_peers::work::{Case, HELD, RELEASED};
use bench_peers::{Contender, Floor, LlmTool, Rig, RigCore, Rmcp};
use tokio::runtime::Runtime;

use crate::memory::peak_resident;

/// A peak never falls, so each contender gets a process.
pub const CHILD_FLAG: &str = "--in-flight-child";

const CALLS: u32 = 100_000;
const TARGET_MIB: f64 = 150.0;
const CONTENDERS: [(&str, fn()); 7] = [
    (Floor::NAME, hold::<Floor>),
    (Rmcp::NAME, hold::<Rmcp>),
    (Rig::NAME, hold::<Rig>),
    (RigCore::NAME, hold::<RigCore>),
    (LlmTool::NAME, hold::<LlmTool>),
    (Tooldef::NAME, hold::<Tooldef>),
    (Write::NAME, hold::<Write>),
];

pub fn report() {
    println!("Peak resident MiB with {CALLS} calls in flight (target {TARGET_MIB})");
    for (name, _) in CONTENDERS {
        let mut child = Command::new(std::env::current_exe().expect("this program's path"));
        let status = child.args([CHILD_FLAG, name]).status();
        assert!(status.expect("a child process").success());
    }
}

pub fn child(contender: &str) {
    let found = CONTENDERS.iter().find(|(name, _)| *name == contender);
    found.expect("a contender's name").1();
}

fn hold<C: Contender>() {
    Runtime::new().expect("a runtime").block_on(async {
        let shared = Arc::new((C::new(), Case::pair("hold")));
        let start = |_| {
            let shared = shared.clone();
            tokio::spawn(async move {
                let (contender, case) = &*shared;
                check::<C>(case, &contender.call(case.tool, &case.arguments).await);
            })
        };
        let calls: Vec<_> = (0..CALLS).map(start).collect();
        let _all_are_in_flight = HELD.acquire_many(CALLS).await;
        RELEASED.add_permits(calls.len());
        for call in calls {
            call.await.expect("the right answer");
        }
    });
    let peak = peak_resident();
    let is_met = ![Tooldef::NAME, Write::NAME].contains(&C::NAME) || peak <= TARGET_MIB;
    println!("{:<12}{peak:>8.0}{}", C::NAME, mark(is_met));
}

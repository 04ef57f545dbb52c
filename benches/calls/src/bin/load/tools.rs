//! Whether a call's cost depends on how many tools are registered.

use bench_calls::timing::{interleave, runtime, unchecked, workload};
use bench_calls::{Tooldef, add, mark};
use bench_peers::work::Case;
use serde_json::json;
use tooldef::{Dispatcher, DynamicTool, Registry, ToolError, tools};

const TARGET: f64 = 1.1;

pub fn report() {
    println!("Nanoseconds a call with 10 and 10,000 tools, and the ratio (target {TARGET})");
    let (runtime, case) = (runtime(), Case::pair("add"));
    let sizes = [10, 10_000].map(serving);
    let good = (sizes.clone()).map(|tooldef| workload(&runtime, tooldef, &case));
    let refused = sizes.map(|tooldef| unchecked(&runtime, tooldef, "add", r#"{"a":"17"}"#));
    for (what, workloads) in [("accepted", good), ("refused", refused)] {
        let costs = interleave(&workloads, 301);
        let (few, many, ratio) = (
            costs[0].nanoseconds,
            costs[1].nanoseconds,
            costs[1].multiple,
        );
        let verdict = mark(ratio <= TARGET);
        println!("{what:<12}{few:>8.0}{many:>8.0}{ratio:>8.2}{verdict}");
    }
}

fn serving(count: usize) -> Tooldef {
    let registry = (1..count).fold(Registry::new().with(tools![add]), |registry, number| {
        let schema = json!({"type": "object", "properties": {"text": {"type": "string"}}});
        let echo = |arguments| async { Ok::<_, ToolError>(arguments) };
        registry.with(DynamicTool::new(
            format!("echo_{number}"),
            "Echo.",
            schema,
            echo,
        ))
    });
    Tooldef::serving(Dispatcher::builder(registry))
}

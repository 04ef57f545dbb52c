//! Whether time and memory are linear in the size of the arguments, accepted or refused.

use bench_calls::timing::{interleave, runtime, unchecked};
use bench_calls::{Tooldef, mark};
use bench_peers::Contender;
use serde_json::Value;
use tooldef::ErrorKind;

use crate::shapes::{self, Shape};
use crate::with_peak_heap;

const SIZES: [usize; 3] = [40_000, 400_000, 4_000_000];

/// Quadratic growth would give 100. The margin above 1 is for caches and for buffers that double.
const TARGET: f64 = 3.0;

pub fn report() {
    println!("At 40 KB, 400 KB and 4 MB; growth is the cost per byte at 4 MB over that at 40 KB");
    println!(
        "{:<26}{:>24}{:>8}{:>24}{:>8}  (target {TARGET})",
        "", "milliseconds", "growth", "heap per byte sent", "growth"
    );
    shapes::all().iter().for_each(row);
}

fn row(shape: &Shape) {
    let runtime = runtime();
    let mut builder = shapes::builder();
    if shape.is_lenient {
        builder = builder.repair(tooldef::lenient::repair);
    }
    let tooldef = Tooldef::serving(builder);
    let texts = SIZES.map(|bytes| shape.arguments(bytes));
    let heaps = texts.each_ref().map(|text| {
        let (answer, heap) = with_peak_heap(|| runtime.block_on(tooldef.call(shape.tool, text)));
        let envelope: Value = serde_json::from_str(&answer).expect("an envelope");
        let kind = envelope["detail"]["kind"].as_str();
        assert_eq!(kind, shape.refusal.map(ErrorKind::as_str), "{answer}");
        heap as f64 / text.len() as f64
    });
    let workload = |text| unchecked(&runtime, tooldef.clone(), shape.tool, text);
    let costs = interleave(&texts.each_ref().map(String::as_str).map(workload), 3);

    let time_growth = costs[2].multiple * texts[0].len() as f64 / texts[2].len() as f64;
    let heap_growth = heaps[2] / heaps[0];
    print!("{:<26}", shape.name);
    for cost in costs {
        print!("{:>8.2}", cost.nanoseconds / 1e6);
    }
    print!("{time_growth:>8.2}");
    for heap in heaps {
        print!("{heap:>8.1}");
    }
    let verdict = mark(time_growth.max(heap_growth) <= TARGET);
    println!("{heap_growth:>8.2}{verdict}");
}

//! Prints what a search among 10,000 tools costs, as a multiple of serialising 100 of them.

use std::hint::black_box;

use bench_calls::timing::{Workload, cpu_time, interleave};
use serde_json::{Map, json};
use tooldef::search::Index;
use tooldef::{Dispatcher, DynamicTool, Registry, Session, ToolError};

const TOOLS: usize = 10_000;
const VOCABULARY: f64 = 20_000.0;
const ROUNDS: usize = 301;

/// Made-up words with the frequencies of real ones: the word of rank `n` has about `1/n`.
struct Words(fastrand::Rng);

impl Words {
    fn take(&mut self, count: usize, separator: &str) -> String {
        let word = |_| {
            let rank = VOCABULARY.powf(self.0.f64()) as u64;
            let mut letters = fastrand::Rng::with_seed(rank);
            (0..letters.usize(4..10))
                .map(|_| letters.lowercase())
                .collect()
        };
        let words: Vec<String> = (0..count).map(word).collect();
        words.join(separator)
    }

    /// A tool with a description of 14 words, and three parameters.
    fn tool(&mut self, number: usize) -> DynamicTool {
        let mut properties = Map::new();
        for _ in 0..3 {
            let property = json!({"type": "string", "description": self.take(10, " ")});
            properties.insert(self.take(2, "_"), property);
        }
        let name = format!("{}_{number}", self.take(3, "_"));
        let schema = json!({"type": "object", "properties": properties});
        DynamicTool::new(name, self.take(14, " "), schema, async |_| {
            Ok::<_, ToolError>(())
        })
    }
}

fn timed<'a>(work: impl Fn() + 'a) -> Workload<'a> {
    Box::new(move |times| {
        let start = cpu_time();
        (0..times).for_each(|_| work());
        cpu_time() - start
    })
}

fn main() {
    let mut words = Words(fastrand::Rng::with_seed(1));
    let registry = (0..TOOLS)
        .map(|number| words.tool(number))
        .fold(Registry::new(), Registry::with);
    let dispatcher = Dispatcher::builder(registry).build().expect("sound tools");
    let definitions = dispatcher.definitions(&Session::new(()));
    let start = cpu_time();
    let index = Index::new(&definitions);
    let indexing = cpu_time() - start;

    let serialise = || serde_json::to_string(&definitions[..100]).expect("JSON");
    println!("100 definitions are {} bytes", serialise().len());
    for length in [4, 12, 24] {
        let queries: Vec<_> = (0..20).map(|_| words.take(length, " ")).collect();
        assert!(
            queries
                .iter()
                .all(|query| index.search(query, 5).len() == 5)
        );
        let workloads = [
            timed(|| {
                for _ in &queries {
                    black_box(serialise());
                }
            }),
            timed(|| {
                for query in &queries {
                    black_box(index.search(black_box(query), 5));
                }
            }),
        ];
        let multiple = interleave(&workloads, ROUNDS)[1].multiple;
        println!("a search of {length:>2} words: {multiple:.2} times serialising them");
    }
    println!("indexing {TOOLS} tools took {indexing:.0?}");
}

//! The test kit and the manifest.

mod assertions;
mod file;
mod model;
mod parts;
mod policies;
mod schemas;
mod soundness;
mod types;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use serde_json::Value;
use tooldef::manifest::{Manifest, Severity};
use tooldef::store::MemoryStore;
use tooldef::{Dispatcher, DispatcherBuilder, DynamicTool, ToolError, Tools};

fn dynamic(name: &str, schema: Value) -> DynamicTool {
    DynamicTool::new(name, "A tool.", schema, async |_| Ok::<_, ToolError>(()))
}

fn builder<S: Send + Sync + 'static>(tools: impl Tools<S>) -> DispatcherBuilder<S> {
    Dispatcher::builder(tools).store(Arc::new(MemoryStore::new()))
}

fn manifest(tools: impl Tools<()>) -> Manifest {
    Manifest::of(&builder(tools).build().unwrap())
}

/// Checks the severity of the gravest change, and that a sentence of that severity has `words`.
#[track_caller]
fn assert_graded(old: &Manifest, new: &Manifest, severity: Severity, words: &str) {
    let changes = old.compare(new);
    let gravest = changes.first().map(|change| change.severity());
    assert_eq!(gravest, Some(severity), "{words}: {changes:#?}");
    let mut sentences = changes
        .iter()
        .filter(|change| change.severity() == severity);
    assert!(
        sentences.any(|it| it.to_string().contains(words)),
        "{words}: {changes:#?}"
    );
}

#[track_caller]
fn panic_message(test: impl FnOnce()) -> String {
    let panic = catch_unwind(AssertUnwindSafe(test)).expect_err("it passed");
    *panic.downcast().unwrap()
}

#![allow(unused)]
use tooldef::{Registry, tool, tools};

/// Measure a text.
#[tool]
fn measure(#[arg(length(min = 1))] text: &str) {
    let length = text.;
}

fn registry() -> Registry<()> {
    measure("");
    tools![measure]
}

fn main() {}

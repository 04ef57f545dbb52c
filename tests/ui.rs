//! What the compiler says about bad definitions.
//!
//! Each folder of `ui` is one kind of mistake. Its `fail` cases are compared with snapshots, and its
//! `pass.rs` holds their nearest correct neighbours, which must compile here without a warning.

#![deny(warnings)]

use std::env;
use std::process::Command;

use tooldef::{Dispatcher, Registry};

/// The release whose wording the snapshots hold.
const RUSTC: &str = "rustc 1.95.";

#[test]
fn each_mistake_draws_its_error() {
    let rustc = env::var_os("RUSTC").unwrap_or("rustc".into());
    let version = Command::new(rustc)
        .arg("--version")
        .output()
        .unwrap()
        .stdout;
    let version = String::from_utf8_lossy(&version);
    if version.starts_with(RUSTC) {
        trybuild::TestCases::new().compile_fail("tests/ui/*/fail/*.rs");
    } else {
        eprintln!("skipped: the snapshots are those of {RUSTC}x, and this is {version}");
    }
}

macro_rules! neighbours {
    ($($kind:ident),*) => {
        mod ui {
            $(pub mod $kind { pub mod pass; })*
        }

        #[test]
        fn the_neighbours_build() {
            $(build(ui::$kind::pass::registry());)*
        }
    };
}

neighbours!(
    bounds,
    contradictions,
    lints,
    listing,
    naming,
    options,
    placement,
    recovery,
    signatures,
    types
);

fn build<S: Send + Sync + 'static>(registry: Registry<S>) {
    Dispatcher::builder(registry).build().unwrap();
}

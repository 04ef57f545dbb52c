//! What the compiler says about bad definitions.
//!
//! Each folder of `ui` is one kind of mistake. Its `fail` cases are compared with snapshots, and its
//! `pass.rs` holds their nearest correct neighbours, which must compile here without a warning.
//! Another compiler words its errors differently, so there each case only has to fail.

#![deny(warnings)]

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::{env, fs};

use tooldef::store::MemoryStore;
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
        each_mistake_fails_to_compile();
    }
}

/// Checks every case as a binary of one scratch package. trybuild cannot ignore the wording.
fn each_mistake_fails_to_compile() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let package = Path::new(env!("CARGO_TARGET_TMPDIR")).join("ui");
    let cases: Vec<_> = children(&root.join("tests/ui"))
        .flat_map(|kind| children(&kind.join("fail")))
        .filter(|file| file.extension().is_some_and(|it| it == "rs"))
        .collect();
    assert!(!cases.is_empty());

    let mut manifest = format!(
        "[package]\nname = 'ui'\nedition = '2024'\n[workspace]\n[dependencies]\n\
         schemars = '1'\nserde = {{ version = '1', features = ['derive'] }}\n\
         tooldef.path = {:?}\n",
        root.join("tooldef")
    );
    for (index, case) in cases.iter().enumerate() {
        manifest += &format!("[[bin]]\nname = 'case{index}'\npath = {case:?}\n");
    }
    fs::create_dir_all(&package).unwrap();
    fs::write(package.join("Cargo.toml"), manifest).unwrap();
    fs::copy(root.join("Cargo.lock"), package.join("Cargo.lock")).unwrap();
    let output = Command::new(env!("CARGO"))
        .args([
            "check",
            "--offline",
            "--keep-going",
            "--message-format=json",
        ])
        .args(["--target-dir", "target"])
        .current_dir(&package)
        .output()
        .unwrap();

    // A case must draw an error of its own, and not merely go unbuilt.
    let failed: Vec<PathBuf> = serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter::<serde_json::Value>()
        .map(Result::unwrap)
        .filter(|line| line["message"]["level"] == "error")
        .map(|line| line["target"]["src_path"].as_str().unwrap().into())
        .collect();
    let log = String::from_utf8_lossy(&output.stderr);
    for case in cases {
        assert!(failed.contains(&case), "{case:?} drew no error\n{log}");
    }
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).unwrap();
    entries.map(|entry| entry.unwrap().path())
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
    examples,
    flatten,
    keys,
    lints,
    listing,
    naming,
    options,
    placement,
    plans,
    porting,
    recovery,
    signatures,
    types
);

fn build<S: Send + Sync + 'static>(registry: Registry<S>) {
    let store = Arc::new(MemoryStore::new());
    Dispatcher::builder(registry).store(store).build().unwrap();
}

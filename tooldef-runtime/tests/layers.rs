//! No layer of the runtime may use one above it.

use std::fs;
use std::path::Path;

/// The crate's modules, in the order in which `lib.rs` declares them.
fn layers(source: &Path) -> Vec<String> {
    let root = fs::read_to_string(source.join("lib.rs")).unwrap();
    let declared = |line: &str| {
        let name = line.trim_start_matches("pub ").strip_prefix("mod ")?;
        Some(name.strip_suffix(';')?.to_owned())
    };
    root.lines().filter_map(declared).collect()
}

#[test]
fn each_layer_uses_only_those_below_it() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let layers = layers(&source);
    assert!(layers.len() >= 9, "{layers:?}");
    for (height, layer) in layers.iter().enumerate() {
        for file in fs::read_dir(source.join(layer)).unwrap() {
            let path = file.unwrap().path();
            let text = fs::read_to_string(&path).unwrap();
            let code = text
                .lines()
                .filter(|line| !line.trim_start().starts_with("//"));
            for used in code.flat_map(|line| line.split("crate::").skip(1)) {
                let name = used.split(|c: char| !c.is_alphanumeric()).next().unwrap();
                // `util` is the ledger's module, and so is below them all.
                let is_allowed =
                    name == "util" || layers[..=height].iter().any(|layer| layer == name);
                assert!(is_allowed, "{} uses `crate::{used}`", path.display());
            }
        }
    }
}

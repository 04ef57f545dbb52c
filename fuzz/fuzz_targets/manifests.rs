//! Two manifest files: each is read back from its own text, and only equal ones have no changes.
//! The exception is format version 1, whose keys and former names an upgrade respells.

#![no_main]

use tooldef::manifest::Manifest;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let manifests: Vec<Manifest> = text.splitn(2, '\n').flat_map(str::parse).collect();
    for manifest in &manifests {
        assert_eq!(manifest.to_string().parse().as_ref(), Ok(manifest));
    }
    if let [old, new] = &manifests[..] {
        let written = format!("{old}{new}");
        let may_be_upgrade =
            written.contains("\"arguments\"") || written.contains("\"former_name\"");
        for changes in [old.compare(new), new.compare(old)] {
            if old == new || !may_be_upgrade {
                assert_eq!(changes.is_empty(), old == new);
            }
        }
    }
});

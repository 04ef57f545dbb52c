//! Two manifest files: each is read back from its own text, and only equal ones have no changes.

#![no_main]

use tooldef::manifest::Manifest;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let manifests: Vec<Manifest> = text.splitn(2, '\n').flat_map(str::parse).collect();
    for manifest in &manifests {
        assert_eq!(manifest.to_string().parse().as_ref(), Ok(manifest));
    }
    if let [old, new] = &manifests[..] {
        assert_eq!(old.compare(new).is_empty(), old == new);
        assert_eq!(new.compare(old).is_empty(), old == new);
    }
});

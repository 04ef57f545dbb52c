//! A suspended run's stored JSON: once it has been read, storing and reading it changes nothing.

#![no_main]

use tooldef::agent::Suspended;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(suspended) = serde_json::from_str::<Suspended>(text) else {
        return;
    };
    let stored = serde_json::to_string(&suspended).unwrap();
    let again: Suspended = serde_json::from_str(&stored).unwrap();
    assert_eq!(serde_json::to_string(&again).unwrap(), stored);
    assert!(again.pending().eq(suspended.pending()));
});

//! Whole replies in each provider's format.

#![no_main]

use serde::de::IgnoredAny;
use tooldef_fuzz::choose;
use tooldef_fuzz::turns::{check, providers, summary};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let providers = providers();
    let Some((provider, body)) = choose(&providers, input) else {
        return;
    };
    let outcome = provider.read(body);
    let turn = match &outcome {
        Ok(turn) => turn,
        Err(error) => return assert!((1..=4096).contains(&error.to_string().len())),
    };
    check(&**provider, turn);

    let json = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    serde_json::from_slice::<IgnoredAny>(json).expect("only JSON gives a turn");
    let padded = ["\u{feff}\r\n ".as_bytes(), json, b"\n"].concat();
    assert_eq!(summary(&provider.read(&padded)), summary(&outcome));
});

//! A PostgreSQL connection string: its options are read the same when they are written out again.

#![no_main]

// The public way to this parser goes on to connect, to whatever host the input names.
#[expect(dead_code, reason = "the store uses the rest")]
#[path = "../../tooldef-ledger/src/store/postgres/options.rs"]
mod options;

use options::{Options, is_name};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(options) = Options::parse(text) else {
        return;
    };
    let mut url = String::from("postgres://?");
    let named = options.0.iter().filter(|(name, _)| is_name(name));
    for (name, value) in named.clone() {
        url += &format!("{name}={}&", percent_encode(value, NON_ALPHANUMERIC));
    }
    let again = Options::parse(&url).unwrap();
    for (name, _) in named {
        assert_eq!(again.bytes(name), options.bytes(name), "{name} in {url}");
        assert_eq!(again.list(name), options.list(name), "{name} in {url}");
    }
});

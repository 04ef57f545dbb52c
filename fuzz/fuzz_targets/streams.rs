//! A stream gives the same text and the same turn wherever its chunks are split.

#![no_main]

use tooldef_fuzz::choose;
use tooldef_fuzz::turns::{check, providers, stream, summary};

const CHUNK_SIZES: [usize; 6] = [1, 2, 3, 7, 31, 100];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let providers = providers();
    let Some((provider, rest)) = choose(&providers, input) else {
        return;
    };
    let Some((&size, body)) = choose(&CHUNK_SIZES, rest) else {
        return;
    };
    let (text, whole) = stream(&**provider, [body]);
    let chunks = body.chunks(size).flat_map(|chunk| [chunk, &[]]);
    let (split_text, split) = stream(&**provider, chunks);
    assert_eq!(summary(&split), summary(&whole));
    if let Ok(turn) = whole {
        assert_eq!(split_text, text);
        check(&**provider, &turn);
    }
});

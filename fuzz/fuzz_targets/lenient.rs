//! Lenient mode changes only refused calls, only by unwrapping, and reports every change.

#![no_main]

use tooldef::ErrorKind::{InvalidArguments, MalformedArguments, TooLarge};
use tooldef_fuzz::catalogue::{Echo, TOOLS};
use tooldef_fuzz::{choose, sent};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Some((tool, text)) = choose(&*TOOLS, input) {
        check(tool, &String::from_utf8_lossy(text));
    }
});

fn check(tool: &Echo, text: &str) {
    let (strict, lenient) = (tool.strict(text), tool.lenient(text));
    if strict.is_ok() || lenient.repairs().is_empty() {
        assert_eq!(lenient.repairs(), []);
        return assert_eq!(lenient.to_string(), strict.to_string());
    }
    let Some(result) = lenient.value() else {
        let kind = lenient.kind().unwrap();
        return assert!([InvalidArguments, MalformedArguments, TooLarge].contains(&kind));
    };

    let (arguments, survey) = sent::read(unwrapped(text)).expect("only JSON is repaired");
    assert!(!survey.has_repeat, "a repeated key was dropped");
    if tool.decode.is_some() {
        return;
    }
    assert!(tool.validator.is_valid(result), "a body ran on {result}");
    let reread = |path: &str, text: &str| {
        let (_, survey) = sent::read(text)?;
        let is_reported = lenient.repairs().iter().any(|it| it.path() == path);
        (serde_json::from_str(text).ok()).filter(|_| is_reported && !survey.has_repeat)
    };
    let is_faithful = sent::is_faithful(&arguments, result, "", &reread);
    assert!(is_faithful, "the body got {result}");
    assert_eq!(tool.lenient(&result.to_string()).repairs(), []);
}

/// Without a byte order mark, or a fence and the name of its language.
fn unwrapped(text: &str) -> &str {
    let text = text.trim_start_matches('\u{feff}').trim();
    if !text.starts_with(['`', '~']) {
        return text;
    }
    let inside = text.trim_matches(['`', '~']).trim_start_matches(' ');
    inside.trim_start_matches(char::is_alphanumeric).trim()
}

//! A call's verdict and decoded arguments, against serde_json and jsonschema.

#![no_main]

use serde_json::Value;
use tooldef::{Effect, Envelope, ErrorKind, Limits};
use tooldef_fuzz::catalogue::{Echo, TOOLS};
use tooldef_fuzz::{choose, sent};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Some((tool, text)) = choose(&*TOOLS, input) {
        check(tool, &String::from_utf8_lossy(text));
    }
});

fn check(tool: &Echo, text: &str) {
    let envelope = tool.strict(text);
    check_form(&envelope);
    let Some((arguments, survey)) = sent::read(text) else {
        return assert!(!envelope.is_ok(), "text that is not JSON was accepted");
    };
    if survey.has_repeat || survey.has_reserved_key {
        return assert!(!envelope.is_ok(), "an ambiguous key was accepted");
    }
    if survey.depth > Limits::default().depth() {
        return assert_eq!(envelope.kind(), Some(ErrorKind::TooLarge));
    }

    // Leaving out a null can mend arguments, and a float that stands for many integers spoils them.
    let is_valid = tool.validator.is_valid(&arguments);
    if let Some(result) = envelope.value() {
        assert!(is_valid || survey.has_null, "jsonschema refuses these");
        check_result(tool, &arguments, result);
    } else {
        assert_eq!(envelope.kind(), Some(ErrorKind::InvalidArguments));
        assert!(!is_valid || survey.has_huge_float, "{envelope}");
        check_paths(&envelope, &arguments);
    }
    if !survey.has_huge_float {
        assert_eq!(tool.strict(arguments).value(), envelope.value());
    }
}

fn check_form(envelope: &Envelope) {
    let wire: Value = serde_json::from_str(&envelope.to_model_json()).unwrap();
    assert_eq!(wire["ok"], envelope.is_ok());
    let Some(error) = envelope.error() else {
        return;
    };
    assert!((1..=4096).contains(&error.len()));
    assert_eq!(envelope.effect(), Some(Effect::None));
    assert_eq!(envelope.attempts(), 0, "a body ran");
    let violations = match envelope.kind() {
        Some(ErrorKind::InvalidArguments) => 1..=20,
        Some(ErrorKind::MalformedArguments | ErrorKind::TooLarge) => 0..=0,
        _ => panic!("{envelope} because of {:?}", envelope.cause()),
    };
    assert!(violations.contains(&envelope.violations().len()));
}

fn check_result(tool: &Echo, arguments: &Value, result: &Value) {
    if let Some(decode) = tool.decode {
        // serde_json alone takes neither `7.0` for an integer nor null for a field with a default.
        assert!(decode(arguments).is_none_or(|decoded| decoded == *result));
    } else {
        assert!(tool.validator.is_valid(result), "a body ran on {result}");
        let is_faithful = sent::is_faithful(arguments, result, "", &|_, _| None);
        assert!(is_faithful, "the body got {result}");
    }
}

/// A violation points at something that was sent, or at a key missing from it.
fn check_paths(envelope: &Envelope, arguments: &Value) {
    for path in envelope.violations().iter().map(|it| it.path()) {
        let parent = path.rsplit_once('/').map_or(path, |(parent, _)| parent);
        let has_cut_key = path.contains('…');
        assert!(has_cut_key || arguments.pointer(parent).is_some(), "{path}");
    }
}

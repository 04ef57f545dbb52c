//! What `#[arg]` options and parameter docs do to a schema.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicUsize;

use serde_json::json;
use tooldef::{Dispatcher, Registry, Session, tool, tools};

use crate::catalogue::*;

#[track_caller]
fn assert_unbuildable(registry: Registry<AtomicUsize>, words: &str) {
    let error = Dispatcher::builder(registry)
        .build()
        .expect_err("built")
        .to_string();
    assert!(
        ["echo", "`value`", words]
            .iter()
            .all(|part| error.contains(part)),
        "{error}"
    );
}

#[test]
fn required_arguments_are_listed_as_declared() {
    /// Take several arguments.
    #[tool]
    fn several(zebra: u8, maybe: Option<u8>, #[arg(default = 1)] size: u8, apple: u8) -> [u8; 4] {
        [zebra, maybe.unwrap_or(0), size, apple]
    }
    let dispatcher = Dispatcher::builder(tools![several]).build().unwrap();
    let definitions = json!(dispatcher.definitions(&Session::new(())));
    assert_eq!(
        definitions[0]["input_schema"]["required"],
        json!(["zebra", "apple"])
    );
}

#[test]
fn a_description_goes_before_the_types_own() {
    let echo = echo!(Option<Side>, description = "Where to board.");
    let description = echo.schema()["description"].as_str().unwrap();
    assert!(description.starts_with("Where to board.\n\nA side of a ship.\n\n- \"port\": Left"));
    assert_eq!(
        echo!(Id, description = "An identifier.").schema()["description"],
        "An identifier."
    );
}

#[test]
fn a_range_narrows_and_never_widens() {
    let narrowed = json!({"type": "integer", "minimum": 1, "maximum": 255});
    assert_eq!(echo!(u8, range(min = 1, max = 1000)).schema(), &narrowed);
    assert_eq!(
        echo!(Option<std::num::NonZeroU8>, range(min = 0)).schema(),
        &narrowed
    );
    echo!(Id, range(max = 9)).refuses(json!(10), &[""]);
    let share = echo!(f32, default = 0.1, range(min = 0.1, max = 0.3));
    assert_eq!(
        share.schema(),
        &json!({"type": "number", "minimum": 0.1, "maximum": 0.3, "default": 0.1})
    );
}

#[test]
fn a_length_suits_the_type() {
    assert_eq!(echo!(String, length(max = 2)).schema()["maxLength"], 2);
    assert_eq!(
        echo!(Option<Vec<u8>>, length(min = 1)).schema()["minItems"],
        1
    );
    assert_eq!(
        echo!(BTreeMap<u8, u8>, length(max = 2)).schema()["maxProperties"],
        2
    );
    let forest = echo!(Forest, length(max = 1));
    forest.accepts(json!([[[], []]]));
    forest.refuses(json!([[], []]), &[""]);
}

#[test]
fn a_constraint_applies_to_the_variants_that_can_have_it() {
    let echo = echo!(Untagged, pattern = "^a", range(max = 5));
    echo.accepts(json!("ab"));
    echo.accepts(json!(5));
    echo.refuses(json!("b"), &[""]);
    echo.refuses(json!(6), &[""]);
}

#[test]
fn a_bound_that_the_type_cannot_have_is_reported() {
    assert_unbuildable(registry!(Side, range(min = 1)), "only a number");
    assert_unbuildable(
        registry!(Point, length(min = 1)),
        "a string, an array or a map",
    );
    assert_unbuildable(registry!(Id, pattern = "a"), "only a string");
    assert_unbuildable(registry!(f64, range(max = f64::NAN)), "not a finite number");
}

#[test]
fn an_empty_range_is_reported() {
    assert_unbuildable(
        registry!(Id, range(min = 70000)),
        "at least 70000 and at most 65535",
    );
    assert_unbuildable(registry!(char, length(min = 2)), "empty `length`");
}

#[test]
fn a_default_that_breaks_its_schema_is_reported() {
    const NONE: u8 = 0;
    assert_unbuildable(registry!(u8, default = NONE, range(min = 1)), "default");
}

#[test]
fn a_bad_pattern_is_reported() {
    assert_unbuildable(
        registry!(String, pattern = "(a"),
        "not a regular expression",
    );
}

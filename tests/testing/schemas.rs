//! Schemas as other languages write them, and ones that are costly to compare.

use serde_json::{Map, Value, json};
use tooldef::manifest::Manifest;
use tooldef::manifest::Severity::{Breaking, Compatible};

use crate::{assert_graded, dynamic, manifest};

fn of(schema: Value) -> Manifest {
    manifest(dynamic("t", schema))
}

fn argument(schema: Value) -> Manifest {
    of(json!({"properties": {"a": schema}}))
}

#[test]
fn bounds_are_compared_exactly() {
    let at_most = |bound: u64| argument(json!({"maximum": bound}));
    assert_graded(
        &at_most(u64::MAX),
        &at_most(u64::MAX - 1),
        Breaking,
        "at most",
    );
    let below = argument(json!({"exclusiveMaximum": 5.0}));
    assert_graded(&at_most(5), &below, Breaking, "less than 5");
    assert_graded(&below, &at_most(5), Compatible, "less than 5");
}

#[test]
fn a_new_argument_of_an_open_object_was_free_before() {
    let new = argument(json!({"type": "string"}));
    assert_graded(&of(json!({})), &new, Breaking, "`/a` is now declared");
}

#[test]
fn a_branch_of_one_of_is_compatible_if_it_overlaps_no_other() {
    let pet = |tag| json!({"type": "object", "properties": {"kind": {"const": tag}}, "required": ["kind"]});
    let pets = |branches: Value| {
        let definitions = json!({"Cat": pet("cat"), "Dog": pet("dog")});
        of(json!({"properties": {"a": {"oneOf": branches}}, "$defs": definitions}))
    };
    let cat = json!({"$ref": "#/$defs/Cat"});
    let old = pets(json!([cat]));
    assert_graded(
        &old,
        &pets(json!([cat, {"$ref": "#/$defs/Dog"}])),
        Compatible,
        "`/a",
    );
    assert_graded(
        &old,
        &pets(json!([cat, {"type": "object"}])),
        Breaking,
        "`oneOf`",
    );
}

#[test]
fn what_cannot_be_proved_is_breaking_unless_only_its_words_changed() {
    let schemas: [fn(u8, &str) -> Value; 4] = [
        |n, words| json!({"not": {"maxProperties": n, "description": words}}),
        |n, words| json!({"maxProperties": n, "unevaluatedProperties": false, "description": words}),
        |n, words| json!({"$ref": "#a", "$defs": {"a": {"$anchor": "a", "maxProperties": n}}, "description": words}),
        |n, words| json!({"$schema": "http://json-schema.org/draft-04/schema#", "maxProperties": n, "description": words}),
    ];
    for schema in schemas {
        let old = of(schema(1, "Old."));
        assert_graded(&old, &of(schema(2, "Old.")), Breaking, "cannot be proved");
        assert_graded(&old, &of(schema(1, "New.")), Compatible, "`t`");
    }
}

#[test]
fn draft_7_is_followed_but_not_trusted_with_what_it_ignores() {
    let draft_7 = |a: Value| {
        let draft = "http://json-schema.org/draft-07/schema#";
        of(json!({"$schema": draft, "properties": {"a": a}, "definitions": {"any": {}}}))
    };
    let bounded = draft_7(json!({"maximum": 5}));
    assert_graded(
        &bounded,
        &draft_7(json!({"maximum": 6})),
        Compatible,
        "at most 5",
    );
    let ignored = draft_7(json!({"$ref": "#/definitions/any", "maximum": 5}));
    assert_graded(&ignored, &bounded, Breaking, "cannot be proved");
}

#[test]
fn one_more_among_hundreds_of_variants_is_compatible() {
    let variants = |count: u16| {
        let variant = |tag| json!({"type": "object", "properties": {"tag": {"const": tag}}, "required": ["tag"]});
        stored(json!({"anyOf": Vec::from_iter((0..count).map(variant))}))
    };
    assert_graded(
        &variants(200),
        &variants(201),
        Compatible,
        "whose `tag` is 200",
    );
}

/// A file may hold a schema that no dispatcher would take.
fn stored(schema: Value) -> Manifest {
    let tool = json!({"description": "A tool.", "input_schema": schema});
    serde_json::from_value(json!({"version": 1, "tools": {"t": tool}})).unwrap()
}

/// Each definition refers to the next twice, so the last is reached in 2^`length` ways.
fn chain(length: usize, maximum: u8) -> Manifest {
    let link = |number: usize| {
        let next = json!({"$ref": format!("#/$defs/{}", number + 1)});
        (
            number.to_string(),
            json!({"properties": {"l": next, "r": next}}),
        )
    };
    let mut definitions: Map<_, _> = (0..length).map(link).collect();
    definitions.insert(length.to_string(), json!({"maximum": maximum}));
    stored(json!({"$ref": "#/$defs/0", "$defs": definitions}))
}

#[test]
fn shared_definitions_are_compared_once_and_depth_has_a_limit() {
    assert_graded(&chain(40, 1), &chain(40, 2), Compatible, "at most 1");
    assert_graded(&chain(40, 2), &chain(40, 1), Breaking, "at most 1");
    assert_graded(
        &chain(120, 2),
        &chain(120, 1),
        Breaking,
        "very large or deep",
    );
}

#[test]
fn no_schema_in_a_file_makes_the_comparison_panic_or_loop() {
    let odd = [
        json!(null),
        json!(false),
        json!([1]),
        json!({"$ref": "#"}),
        json!({"$ref": "#/nowhere"}),
        json!({"allOf": [{"$ref": "#"}], "type": 7, "required": {}, "properties": []}),
        json!({"properties": {"a": 1}, "items": [3], "enum": "x", "minimum": "y"}),
        json!({"type": "object", "additionalProperties": {"$ref": "#"}}),
    ];
    for old in &odd {
        for new in &odd {
            let changes = stored(old.clone()).compare(&stored(new.clone()));
            assert_eq!(changes.is_empty(), old == new, "{old} to {new}");
        }
    }
}

#[test]
fn one_more_among_thousands_of_variants_is_proved_harmless() {
    let kinds: [fn(String) -> Value; 3] = [
        |name| json!({"const": name}),
        |name| json!({"type": "object", "properties": {"kind": {"const": name}}, "required": ["kind"]}),
        |name| json!({"type": "object", "properties": {&name: {}}, "required": [name], "additionalProperties": false}),
    ];
    // These are read as text, since compiling them would take longer than comparing them.
    let written = |schema: Value| {
        let tool = json!({"description": "A tool.", "input_schema": {"properties": {"a": schema}}});
        let file = json!({"version": 1, "tools": {"t": tool}});
        file.to_string().parse::<Manifest>().unwrap()
    };
    let names = |count| (0..count).map(|number: u32| format!("v{number}"));
    for kind in kinds {
        let union = |count| written(json!({"oneOf": Vec::from_iter(names(count).map(kind))}));
        let (fewer, more) = (union(5_000), union(5_001));
        assert_graded(&fewer, &more, Compatible, "v5000");
        assert_graded(&more, &fewer, Breaking, "v5000");
    }
    let listed = |count| written(json!({"enum": Vec::from_iter(names(count))}));
    assert_graded(&listed(20_001), &listed(20_000), Breaking, "v20000");
}

#[test]
fn the_deepest_schema_that_builds_can_be_read_back() {
    let nest = |inner, _| json!({"type": "object", "properties": {"a": inner}});
    let deep = of((0..79).fold(json!({}), nest));
    assert_eq!(deep.to_string().parse::<Manifest>().unwrap(), deep);
    assert!("[".repeat(500).parse::<Manifest>().is_err());
}

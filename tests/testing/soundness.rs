//! Where a change is called compatible, no value passes the old schema and fails the new one. The
//! judge is the `jsonschema` crate.

use fastrand::Rng;
use serde_json::{Value, json};
use tooldef::manifest::{Manifest, Severity};

const NAMES: [&str; 3] = ["a", "b", "ab"];
const TYPES: [&str; 7] = [
    "null", "boolean", "integer", "number", "string", "array", "object",
];

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

/// Values and schemas are drawn from few names and small numbers, so that they often meet.
fn value(rng: &mut Rng, depth: u8) -> Value {
    match rng.u8(..if depth == 0 { 5 } else { 9 }) {
        0 => pick(rng, &[json!(null), json!(true), json!(false)]),
        1 => rng.i8(-1..4).into(),
        2 => pick(rng, &[0.5, 1.0, 2.5]).into(),
        3 | 4 => pick(rng, &["", "a", "b", "ab", "éé", "bab"]).into(),
        5 | 6 => (0..rng.u8(..4)).map(|_| value(rng, depth - 1)).collect(),
        _ => {
            let count = rng.u8(..4);
            let member = |_| (pick(rng, &["a", "b", "ab", "c"]), value(rng, depth - 1));
            (0..count).map(member).collect()
        }
    }
}

/// `may_refer` holds below a member or an item, where a reference cannot go round for ever.
fn schema(rng: &mut Rng, depth: u8, may_refer: bool) -> Value {
    match rng.u8(..12) {
        0 => rng.bool().into(),
        1 if may_refer => json!({"$ref": "#/$defs/shared"}),
        _ => (0..rng.u8(1..4))
            .map(|_| keyword(rng, depth, may_refer))
            .collect(),
    }
}

fn keyword(rng: &mut Rng, depth: u8, may_refer: bool) -> (&'static str, Value) {
    let bounds = [
        "minimum",
        "maximum",
        "exclusiveMinimum",
        "exclusiveMaximum",
        "minLength",
        "maxLength",
        "minItems",
        "maxItems",
        "minProperties",
        "maxProperties",
    ];
    let below = |rng: &mut Rng| schema(rng, depth - 1, true);
    let beside = |rng: &mut Rng| schema(rng, depth - 1, may_refer);
    match rng.u8(..if depth == 0 { 10 } else { 24 }) {
        0..=2 => ("type", pick(rng, &TYPES).into()),
        3 => (
            "type",
            json!([pick(rng, &TYPES[..3]), pick(rng, &TYPES[3..])]),
        ),
        4 | 5 => (pick(rng, &bounds), rng.u8(..4).into()),
        6 => ("enum", (0..rng.u8(1..4)).map(|_| value(rng, 1)).collect()),
        7 => ("const", value(rng, 0)),
        8 => ("required", json!([pick(rng, &NAMES)])),
        9 => {
            let rules = [
                ("pattern", json!("^a")),
                ("pattern", json!("b$")),
                ("uniqueItems", json!(true)),
                ("multipleOf", json!(2)),
                ("dependentRequired", json!({"a": ["b"]})),
                ("additionalProperties", json!(false)),
            ];
            pick(rng, &rules)
        }
        10..=12 => (
            "properties",
            (0..2).map(|_| (pick(rng, &NAMES), below(rng))).collect(),
        ),
        13 | 14 => (pick(rng, &["additionalProperties", "items"]), below(rng)),
        15 => (
            "patternProperties",
            json!({pick(rng, &["^a", "b$"]): below(rng)}),
        ),
        16 => (
            "prefixItems",
            (0..rng.u8(1..3)).map(|_| below(rng)).collect(),
        ),
        17..=21 => {
            let keyword = pick(rng, &["anyOf", "anyOf", "oneOf", "oneOf", "allOf"]);
            (keyword, (0..rng.u8(1..4)).map(|_| beside(rng)).collect())
        }
        22 => (pick(rng, &["not", "if", "then", "else"]), beside(rng)),
        _ => {
            let keywords = [
                "contains",
                "propertyNames",
                "unevaluatedProperties",
                "unevaluatedItems",
            ];
            (pick(rng, &keywords), below(rng))
        }
    }
}

/// Adds, replaces or removes one keyword, here or further down.
fn edit(rng: &mut Rng, part: &mut Value, may_refer: bool) {
    let Value::Object(keywords) = part else {
        *part = schema(rng, 1, may_refer);
        return;
    };
    let chosen = rng.choice(keywords.keys()).cloned().unwrap_or_default();
    let inner = match (chosen.as_str(), keywords.get_mut(&chosen)) {
        ("properties" | "patternProperties", Some(Value::Object(all))) => {
            rng.choice(all.values_mut()).map(|one| (one, true))
        }
        ("anyOf" | "oneOf" | "allOf" | "prefixItems", Some(Value::Array(all))) => {
            if rng.u8(..4) == 0 {
                all.push(schema(rng, 1, may_refer));
                return;
            }
            rng.choice(all.iter_mut()).map(|one| (one, may_refer))
        }
        ("items" | "additionalProperties" | "not" | "if" | "contains", Some(one)) => {
            Some((one, may_refer))
        }
        _ => None,
    };
    match inner.filter(|_| rng.u8(..4) > 0) {
        Some((inner, may_refer)) => edit(rng, inner, may_refer),
        None if rng.bool() => drop(keywords.remove(&chosen)),
        None => {
            let (keyword, value) = keyword(rng, 1, may_refer);
            keywords.insert(keyword.into(), value);
        }
    }
}

fn severity(field: &str, old: &Value, new: &Value) -> Option<Severity> {
    let manifest = |schema: &Value| -> Manifest {
        let mut tool = json!({"description": "A tool.", "input_schema": {}});
        tool[field] = schema.clone();
        serde_json::from_value(json!({"version": 1, "tools": {"t": tool}})).unwrap()
    };
    let changes = manifest(old).compare(&manifest(new));
    changes.iter().map(|change| change.severity()).max()
}

#[test]
fn a_compatible_change_refuses_no_value_that_passed() {
    let rounds = std::env::var("TOOLDEF_TEST_ROUNDS").map_or(1000, |it| it.parse().unwrap());
    let mut rng = Rng::with_seed(0);
    let values: Vec<_> = (0..600).map(|_| value(&mut rng, 3)).collect();
    let mut compatible = 0;
    for seed in 0..rounds {
        let rng = &mut Rng::with_seed(seed);
        let mut old =
            json!({"allOf": [schema(rng, 2, true)], "$defs": {"shared": schema(rng, 2, false)}});
        let mut new = old.clone();
        for _ in 0..rng.u8(1..3) {
            edit(rng, &mut new["allOf"][0], true);
            if rng.u8(..3) == 0 {
                edit(rng, &mut new["$defs"]["shared"], false);
            }
        }
        if rng.bool() {
            std::mem::swap(&mut old, &mut new);
        }
        if rng.u8(..6) == 0 {
            old["$schema"] = "http://json-schema.org/draft-07/schema#".into();
            new["$schema"] = old["$schema"].clone();
        }
        let graded = severity("input_schema", &old, &new);
        assert_eq!(graded, severity("output_schema", &new, &old), "seed {seed}");
        if graded != Some(Severity::Compatible) {
            continue;
        }
        compatible += 1;
        let before = jsonschema::validator_for(&old).unwrap();
        let after = jsonschema::validator_for(&new).unwrap();
        let lost = values
            .iter()
            .find(|it| before.is_valid(it) && !after.is_valid(it));
        assert_eq!(lost, None, "seed {seed}:\n{old}\n{new}");
    }
    // Calling everything breaking would be sound too.
    assert!(compatible > rounds / 4, "only {compatible} were compatible");
}

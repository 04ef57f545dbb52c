//! A decimal meets its bounds in every spelling, and arrives exactly or not at all.

use std::collections::BTreeMap;
use std::str::FromStr;

use bigdecimal::BigDecimal;
use fastrand::Rng;
use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Harness, expected, paths, pick, value};

/// A number near one of the bounds that these tests use, as a JSON number or a string.
fn any_amount(rng: &mut Rng) -> String {
    let sign = pick(rng, &["", "", "", "-"]);
    let whole = pick(rng, &["0", "0", "1", "5", "50", "499", "500", "9999"]);
    let filler = pick(rng, &["0", "9"]).repeat(pick(rng, &[0, 1, 2, 11, 16, 25, 27, 40]));
    let fraction = match rng.u8(..4) {
        0 => String::new(),
        1 => format!(".{filler}0"),
        _ => format!(".{filler}{}", rng.u8(..10)),
    };
    let exponent = pick(
        rng,
        &["", "", "", "", "e0", "e1", "E2", "e-2", "e+1", "e30"],
    );
    let number = format!("{sign}{whole}{fraction}{exponent}");
    if rng.bool() {
        format!(r#""{}{number}""#, pick(rng, &["", "", "", "", "00", "+"]))
    } else {
        number
    }
}

fn exact(text: &str) -> Option<BigDecimal> {
    BigDecimal::from_str(text.trim_matches('"')).ok()
}

/// Sends amounts at the `_` in `template`, to a place that takes 0.01 to 500.
fn holds_its_bounds(harness: &Harness, template: &str, pointer: &str) {
    let bounds = exact("0.01").unwrap()..=exact("500").unwrap();
    let rng = &mut Rng::with_seed(1);
    let mut accepted = 0;
    for _ in 0..1500 {
        let sent = any_amount(rng);
        let envelope = harness.send(&template.replace('_', &sent));
        let meant = exact(&sent).filter(|amount| bounds.contains(amount));
        if envelope["ok"] == true {
            accepted += 1;
            let received = envelope["value"]["v"].pointer(pointer).unwrap();
            assert!(meant.is_some(), "{sent} gave {envelope}");
            assert_eq!(exact(received.as_str().unwrap()), meant, "{sent}");
        } else {
            let is_ordinary = sent.len() < 16 && !sent.contains(['e', 'E', '+']);
            assert!(meant.is_none() || !is_ordinary, "{sent} gave {envelope}");
            assert!(!paths(&envelope).is_empty());
        }
    }
    assert!(accepted > 100, "{accepted}");
}

#[test]
fn no_spelling_passes_a_bound_on_a_parameter() {
    for harness in [
        typed!(Decimal, range(min = 0.01, max = 500)),
        typed!(BigDecimal, range(min = 0.01, max = 500)),
        typed!(Option<Decimal>, range(min = 0.01, max = 500)),
    ] {
        holds_its_bounds(&harness, "_", "");
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Line {
    #[schemars(range(min = 0.01, max = 500))]
    price: Decimal,
}

#[test]
fn no_spelling_passes_a_bound_at_any_depth() {
    #[derive(Serialize, Deserialize, JsonSchema)]
    #[serde(tag = "op")]
    enum Change {
        Remove,
        Add(Line),
    }
    #[derive(Serialize, Deserialize, JsonSchema)]
    struct Bundle {
        #[serde(flatten)]
        line: Line,
        parts: Vec<Bundle>,
    }
    #[derive(Serialize, Deserialize, JsonSchema)]
    struct Tips(#[schemars(inner(range(min = 0.01, max = 500)))] Vec<BigDecimal>);
    #[derive(Serialize, Deserialize, JsonSchema)]
    struct Money(#[schemars(range(min = 0.01, max = 1000))] Decimal);

    #[derive(Serialize, Deserialize, JsonSchema)]
    struct Patch {
        #[schemars(range(min = 0.01, max = 500))]
        price: Option<Option<BigDecimal>>,
    }

    let map = typed!(BTreeMap<String, (f64, Line)>);
    holds_its_bounds(&map, r#"{"a":[1.5,{"price":_}]}"#, "/a/1/price");
    holds_its_bounds(&typed!(Change), r#"{"price":_,"op":"Add"}"#, "/price");
    let bundle = r#"{"price":1.5,"parts":[{"price":_,"parts":[]}]}"#;
    holds_its_bounds(&typed!(Bundle), bundle, "/parts/0/price");
    holds_its_bounds(&typed!(Patch), r#"{"price":_}"#, "/price");
    holds_its_bounds(&typed!(Tips), "[2,_]", "/1");
    holds_its_bounds(&typed!(Money, range(max = 500)), "_", "");
}

#[test]
fn no_spelling_passes_a_bound_in_a_flattened_parameter() {
    /// Return the fare.
    #[tooldef::tool(read_only, inline)]
    fn echo(#[arg(flatten)] fare: Fare) -> Value {
        json!({ "v": fare.v })
    }
    #[derive(Deserialize, JsonSchema)]
    struct Fare {
        #[schemars(range(min = 0.01, max = 500))]
        v: BigDecimal,
    }
    holds_its_bounds(&Harness::new(tooldef::tools![echo]), "_", "");
}

#[test]
fn a_pattern_of_its_own_does_not_lift_a_decimals_bounds() {
    macro_rules! with_pattern {
        ($pattern:literal) => {{
            #[derive(Serialize, Deserialize, JsonSchema)]
            struct Price(#[schemars(range(max = 500), regex(pattern = $pattern))] Decimal);
            [
                typed!(Price),
                typed!(Decimal, range(max = 500), pattern = $pattern),
            ]
        }};
    }
    let harnesses = [
        with_pattern!(r"^\d+\.\d{2}$"),
        with_pattern!(r"^[1-8][0-9]*(?:\.[0-9][05])?$"),
        with_pattern!(r"^(?!0\d)[^-\s]+\.\w\w$"),
    ];
    for harness in harnesses.iter().flatten() {
        assert_eq!(harness.received(r#""19.95""#), r#""19.95""#);
        assert_eq!(expected(&harness.send(r#""500.05""#)), "at most 500");
        assert!(expected(&harness.send(r#""19.5""#)).contains("matches"));
    }
}

#[test]
fn a_type_that_also_takes_a_word_keeps_it_and_its_bounds() {
    #[derive(Serialize, Deserialize, JsonSchema)]
    #[schemars(extend("type" = ["string", "number"], "pattern" = r"^(auto|\d+)$", "maximum" = 500))]
    struct Width(Value);
    let harness = typed!(Width);
    for sent in [r#""auto""#, r#""007""#, "1.5"] {
        assert_eq!(harness.received(sent), sent);
    }
    assert_eq!(expected(&harness.send(r#""501""#)), "at most 500");
    assert!(expected(&harness.send(r#""wide""#)).contains("matches"));
}

#[test]
fn exclusive_bounds_and_steps_hold_on_strings() {
    #[derive(Serialize, Deserialize, JsonSchema)]
    #[schemars(extend("exclusiveMinimum" = 0, "multipleOf" = 0.05))]
    struct Fare(Decimal);
    let harness = typed!(Fare);
    assert_eq!(harness.received(r#""1.150""#), r#""1.150""#);
    assert_eq!(harness.received("1.15"), r#""1.15""#);
    assert_eq!(expected(&harness.send(r#""-0.00""#)), "greater than 0");
    assert_eq!(expected(&harness.send(r#""1.151""#)), "a multiple of 0.05");
}

#[test]
fn a_later_variant_does_not_let_an_amount_past_its_bound() {
    #[derive(Serialize, Deserialize, JsonSchema)]
    #[serde(untagged)]
    enum Limit {
        Amount(#[schemars(range(max = 500))] Decimal),
        Word(String),
    }
    #[derive(Serialize, Deserialize, JsonSchema)]
    #[serde(untagged)]
    enum Item {
        Priced(Line),
        Quoted { price: String },
    }
    let limit = typed!(Limit);
    assert_eq!(limit.received(r#""none""#), r#""none""#);
    for sent in [r#""9999""#, r#""9_999""#, r#""+9999.""#, r#""1e4""#, "9999"] {
        assert_eq!(expected(&limit.send(sent)), "at most 500", "{sent}");
    }
    let item = typed!(Item);
    assert_eq!(item.received(r#"{"price":"ask"}"#), r#"{"price":"ask"}"#);
    assert_eq!(expected(&item.send(r#"{"price":"9999"}"#)), "at most 500");
}

#[test]
fn a_variant_that_serde_passes_over_does_not_bound_the_amount() {
    #[derive(Serialize, Deserialize, JsonSchema)]
    #[serde(untagged, deny_unknown_fields)]
    enum Payment {
        Small {
            #[schemars(range(max = 500))]
            amount: Decimal,
            to: u32,
        },
        Named {
            amount: Decimal,
            to: String,
        },
        Signed {
            amount: Decimal,
            by: String,
            to: u32,
        },
    }
    let harness = typed!(Payment);
    value(&harness.send(r#"{"amount":"9999","to":"Ada"}"#));
    value(&harness.send(r#"{"amount":"9999","by":"Ada","to":7}"#));
    let envelope = harness.send(r#"{"amount":"9999","to":7}"#);
    assert_eq!(expected(&envelope), "at most 500");
}

#[test]
fn a_decimal_arrives_as_it_was_written() {
    for harness in [typed!(Decimal), typed!(BigDecimal)] {
        for (sent, received) in [
            ("0.1", "0.1"),
            ("19.90", "19.90"),
            ("10.0", "10.0"),
            ("1.5e2", "150"),
            ("18446744073709551615", "18446744073709551615"),
            (r#""12345678901234567.89""#, "12345678901234567.89"),
        ] {
            assert_eq!(value(&harness.send(sent))["v"], received);
        }
        for sent in ["12345678901234567.89", "18446744073709551616", "1e-400"] {
            assert!(expected(&harness.send(sent)).starts_with("in quotes"));
        }
    }
}

#[test]
fn a_string_that_its_type_would_round_is_refused() {
    let sent = r#""0.12345678901234567890123456789012""#;
    assert!(expected(&typed!(Decimal).send(sent)).contains("28 digits"));
    assert_eq!(typed!(BigDecimal).received(sent), sent);
}

#[test]
fn a_decimal_of_a_billion_digits_is_refused() {
    for sent in [r#""1e999999999""#, r#""1e99999999999""#] {
        let envelope = typed!(BigDecimal).send(sent);
        assert!(expected(&envelope).contains("at most 10000 digits"));
    }
}

#[test]
fn a_dynamic_tool_keeps_the_meaning_of_json_schema() {
    let harness = Harness::echo(json!({
        "type": ["string", "number"],
        "pattern": r"^-?\d+(\.\d+)?([eE]\d+)?$",
        "maximum": 500
    }));
    assert_eq!(value(&harness.send(r#""9999""#))["v"], Value::from("9999"));
    assert_eq!(expected(&harness.send("9999")), "at most 500");
}

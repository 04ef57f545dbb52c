//! serde decodes what the schema accepted: no bound is dodged, and nothing is dropped in silence.

use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;

use chrono::NaiveDate;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tooldef::{tool, tools};
use uuid::Uuid;

use crate::Harness;

/// A [`Harness`] whose tool `echo` takes a `v` of a type that need not serialise.
macro_rules! taking {
    ($kind:ty) => {{
        /// Take the argument.
        #[tool(read_only, inline)]
        fn echo(#[arg(rename = "v")] _value: $kind) {}
        Harness::new(tools![echo])
    }};
}

#[track_caller]
fn assert_takes(harness: &Harness, good: Value, bad: Value, says: &str) {
    let answer = harness.send(&good.to_string());
    assert_eq!(answer["ok"], true, "{good}: {answer}");
    let answer = harness.send(&bad.to_string());
    assert_eq!(
        answer["detail"]["kind"], "invalid_arguments",
        "{bad}: {answer}"
    );
    assert!(answer["error"].as_str().unwrap().contains(says), "{answer}");
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(untagged)]
enum Refund {
    Petty {
        #[schemars(range(max = 100))]
        cents: u64,
    },
    Signed {
        cents: u64,
        signature: String,
    },
}

#[test]
fn an_earlier_variant_does_not_take_what_only_a_later_one_allows() {
    #[derive(Deserialize, Serialize, JsonSchema)]
    #[serde(tag = "t", content = "c")]
    enum Order {
        Cancel,
        Refund(Vec<Refund>),
    }
    #[derive(Deserialize, Serialize, JsonSchema)]
    #[serde(untagged)]
    enum Note {
        Short(#[schemars(length(max = 3))] String),
        Long(String),
    }
    let petty = json!({"cents": 90});
    let large = json!({"cents": 900, "signature": "x"});
    let signed = json!({"cents": 9, "signature": "x"});
    assert_takes(
        &taking!(Refund),
        petty.clone(),
        large.clone(),
        "at most 100",
    );
    assert_takes(&taking!(Refund), petty.clone(), signed, "/v/signature");
    let order = |second| json!({"t": "Refund", "c": [petty, second]});
    assert_takes(
        &taking!(Order),
        order(&petty),
        order(&large),
        "/v/c/1/cents",
    );
    assert_takes(&taking!(Note), json!("abc"), json!("abcd"), "at most 3");
}

#[test]
fn variants_with_one_required_key_are_checked_unless_it_tells_them_apart() {
    #[derive(Deserialize, JsonSchema)]
    #[serde(untagged)]
    enum SameKey {
        Short {
            #[schemars(length(max = 3))]
            _note: String,
        },
        Long {
            _note: String,
        },
    }
    #[derive(Deserialize, JsonSchema)]
    #[serde(untagged)]
    enum OptionalKey {
        Petty {
            #[schemars(range(max = 100))]
            _cents: u64,
        },
        Signed {
            _cents: Option<u64>,
            _by: String,
        },
    }
    #[derive(Deserialize, Serialize, JsonSchema)]
    enum Order {
        Not(Box<Order>),
        Refund(Refund),
    }
    let note = |text| json!({"_note": text});
    assert_takes(&taking!(SameKey), note("abc"), note("abcd"), "at most 3");
    assert_takes(
        &taking!(OptionalKey),
        json!({"_by": "Ann"}),
        json!({"_by": "Ann", "_cents": 900}),
        "/v/_by",
    );
    assert_takes(
        &taking!(Order),
        json!({"Not": {"Refund": {"cents": 90}}}),
        json!({"Not": {"Refund": {"cents": 900, "signature": "x"}}}),
        "/v/Not/Refund/cents",
    );
}

#[test]
fn a_variant_that_checks_for_itself_leaves_the_value_to_the_next() {
    #[derive(Debug, Deserialize, JsonSchema)]
    #[serde(try_from = "String")]
    #[schemars(extend("pattern" = "^#"))]
    struct Code;
    impl TryFrom<String> for Code {
        type Error = &'static str;

        fn try_from(text: String) -> Result<Self, Self::Error> {
            text.strip_prefix('#').map(|_| Self).ok_or("no code")
        }
    }
    #[derive(Debug, Deserialize, JsonSchema)]
    #[serde(untagged, deny_unknown_fields)]
    #[expect(dead_code, reason = "only its `Debug` form is read")]
    enum Any {
        Code(Code),
        Name(String),
        Small(u8),
        Big(u64),
        Pair([u8; 2]),
        List(Vec<u8>),
        One { a: u8 },
        Two { a: u8, b: u8 },
    }
    #[derive(Debug, Deserialize, JsonSchema)]
    #[serde(tag = "t", content = "c")]
    #[expect(dead_code, reason = "only its `Debug` form is read")]
    enum Late {
        None,
        All(Vec<Any>),
    }
    /// Say what was decoded.
    #[tool(read_only, inline)]
    fn echo(v: Late) -> Value {
        json!({"v": format!("{v:?}")})
    }
    let all = r##"["#1", "Ann", 7, 700, [1, 2, 3], {"a": 1, "b": 2}]"##;
    for sent in [
        format!(r#"{{"t":"All","c":{all}}}"#),
        format!(r#"{{"c":{all},"t":"All"}}"#),
    ] {
        assert_eq!(
            Harness::new(tools![echo]).received(&sent),
            r#""All([Code(Code), Name(\"Ann\"), Small(7), Big(700), List([1, 2, 3]), Two { a: 1, b: 2 }])""#
        );
    }
}

#[test]
fn a_value_that_its_variant_refuses_does_not_fall_past_a_later_bound() {
    #[derive(Deserialize, Serialize, JsonSchema)]
    #[serde(untagged)]
    enum Refund {
        Signed {
            cents: u64,
            by: Uuid,
        },
        Petty {
            #[schemars(range(max = 100))]
            cents: u64,
        },
    }
    let signed = |by| json!({"cents": 900, "by": by});
    assert_takes(
        &taking!(Refund),
        signed(ID),
        signed("me"),
        "/v/by must be a UUID",
    );
}

#[test]
fn a_flattened_option_is_not_dropped_for_a_bad_field() {
    #[derive(Deserialize, Serialize, JsonSchema)]
    struct Window {
        before: Option<NaiveDate>,
    }
    #[derive(Deserialize, Serialize, JsonSchema)]
    enum Owner {
        Team(String),
        User(Uuid),
    }
    #[derive(Deserialize, Serialize, JsonSchema)]
    struct Filter {
        #[serde(flatten)]
        window: Option<Window>,
        #[serde(flatten)]
        owner: Option<Owner>,
    }
    #[derive(Deserialize, Serialize, JsonSchema)]
    #[serde(tag = "do")]
    enum Action {
        Count,
        Purge(Filter),
    }
    let before = |day| json!({"before": day});
    assert_takes(
        &taking!(Filter),
        before("2030-02-20"),
        before("2030-02-30"),
        "valid",
    );
    assert_takes(
        &taking!(Filter),
        json!({"User": ID}),
        json!({"User": "me"}),
        "a UUID",
    );
    let purge = |day| json!({"do": "Purge", "before": day});
    assert_takes(
        &taking!(Action),
        purge("2030-02-20"),
        purge("2030-02-30"),
        "valid",
    );

    /// Purge.
    #[tool(read_only, inline)]
    fn flat(#[arg(flatten)] _filter: Filter) {}
    let harness = Harness::new(tools![flat]);
    assert_eq!(harness.call("flat", "{}")["ok"], true);
    assert_eq!(
        harness.call("flat", r#"{"before":"2030-02-30"}"#)["ok"],
        false
    );
}

const ID: &str = "0a1b2c3d-0000-4000-8000-00000000abcd";

#[test]
fn two_keys_that_spell_one_value_are_refused() {
    #[derive(PartialEq, Eq, Hash, Deserialize, JsonSchema)]
    #[serde(from = "String")]
    struct Email(String);
    impl From<String> for Email {
        fn from(text: String) -> Self {
            Self(text.to_lowercase())
        }
    }
    #[derive(Deserialize, JsonSchema)]
    #[serde(tag = "kind")]
    enum Payment {
        Split { _shares: Vec<HashMap<Uuid, u8>> },
    }
    const SAME: &str = "no two keys mean the same";
    let two = |one: &str, other: &str| json!({one: 1, other: 1});
    let ids = [two(ID, &ID.replace('a', "b")), two(ID, &ID.to_uppercase())];
    let [good, bad] = ids
        .clone()
        .map(|map| json!({"kind": "Split", "_shares": [map]}));
    assert_takes(&taking!(Payment), good, bad, SAME);
    let [good, bad] = ids;
    assert_takes(&taking!(BTreeMap<Uuid, u8>), good, bad.clone(), SAME);
    assert_takes(
        &taking!(BTreeMap<String, u8>),
        bad,
        json!({"a": -1}),
        "at least 0",
    );
    assert_takes(
        &taking!(HashMap<Email, u8>),
        two("a", "b"),
        two("a", "A"),
        SAME,
    );
    assert_takes(
        &taking!(HashMap<IpAddr, u8>),
        two("::1", "::2"),
        two("::1", "0::1"),
        SAME,
    );
    let days = taking!(BTreeMap<NaiveDate, u8>);
    assert_takes(
        &days,
        two("2030-01-01", "2030-01-02"),
        two("2030-01-01", "2030-1-1"),
        SAME,
    );
}

#[test]
fn a_bound_on_a_newtype_holds_inside_a_recursive_type() {
    #[derive(Deserialize, Serialize, JsonSchema)]
    struct Cents(u64);
    #[derive(Deserialize, Serialize, JsonSchema)]
    struct Parts(Vec<Budget>);
    #[derive(Deserialize, Serialize, JsonSchema)]
    struct Limits {
        #[schemars(inner(range(max = 5)))]
        steps: Vec<Cents>,
    }
    #[derive(Deserialize, Serialize, JsonSchema)]
    struct Budget {
        #[schemars(range(max = 100))]
        cents: Option<Cents>,
        free: Option<Cents>,
        limits: Option<Limits>,
        #[schemars(length(max = 1))]
        parts: Option<Parts>,
    }
    let budget = taking!(Vec<Budget>);
    let part = |part| json!([{"parts": [part]}]);
    let good = part(json!({"cents": 100, "free": 900, "limits": {"steps": [5]}}));
    assert_takes(
        &budget,
        good.clone(),
        part(json!({"cents": 101})),
        "at most 100",
    );
    assert_takes(
        &budget,
        good.clone(),
        part(json!({"limits": {"steps": [6]}})),
        "at most 5",
    );
    assert_takes(&budget, good, part(json!({"parts": [{}, {}]})), "at most 1");
}

#[test]
fn a_bound_on_the_items_of_a_newtype_holds_inside_a_recursive_type() {
    #[derive(Deserialize, Serialize, JsonSchema)]
    struct Amounts(Vec<u32>);
    #[derive(Deserialize, Serialize, JsonSchema)]
    struct Node {
        #[schemars(inner(range(max = 100)))]
        amounts: Amounts,
        free: Amounts,
        children: Vec<Node>,
    }
    let node = taking!(Node);
    let with = |amount| json!({"amounts": [amount], "free": [999], "children": []});
    assert_takes(&node, with(json!(100)), with(json!(101)), "at most 100");
    assert_takes(&node, with(json!(0)), with(json!("7")), "an integer");
}

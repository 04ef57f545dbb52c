//! How a change to a function's signature is graded.
#![allow(dead_code, unused_variables, reason = "only the signatures matter")]

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tooldef::manifest::Severity::{Breaking, Compatible, Unsafe};
use tooldef::{tool, tools};
use uuid::Uuid;

use crate::{assert_graded, manifest};

/// The manifest of a tool with these options, parameters and result.
macro_rules! signature {
    ([$($option:tt)*] ($($parameters:tt)*) $(-> $result:ty)?) => { &{
        /// A tool.
        #[tool($($option)*)]
        async fn t($($parameters)*) $(-> $result)? {
            unreachable!()
        }
        manifest(tools![t])
    }};
}

macro_rules! takes {
    ($($parameters:tt)*) => { signature!([] ($($parameters)*)) };
}

macro_rules! keyed {
    ($type:ty $(, $($rest:tt)*)?) => { signature!([idempotency_key = "t:{id}"] (id: $type, $($($rest)*)?)) };
}

macro_rules! gives {
    ($result:ty) => { signature!([] () -> $result) };
}

macro_rules! types {
    ($($item:item)*) => { $(#[derive(Serialize, Deserialize, JsonSchema)] $item)* };
}

types! {
    enum Two { Port, Starboard }
    enum Three { Port, Starboard, Aft }
    enum Respelt { Left, Starboard }
    #[serde(tag = "by")]
    enum Pay { Card { number: String }, Cash }
    #[serde(tag = "by")]
    enum PayMore { Cheque { bank: u8 }, Card { number: String }, Cash }
    #[serde(tag = "by")]
    enum PayStrictly { Card { number: String, code: u16 }, Cash }
    struct Line { sku: String }
    struct NotedLine { sku: String, note: Option<String> }
    struct CountedLine { sku: String, #[serde(default)] count: u8 }
    struct Login { user: String, #[schemars(extend("x-sensitive" = true))] password: String }
    struct OpenLogin { user: String, password: String }
    enum Narrow { Leaf(u8), Not(Box<Narrow>), All(Vec<Narrow>), Maybe(Option<Box<Narrow>>) }
    enum Wide { Leaf(u16), Not(Box<Wide>), All(Vec<Wide>), Maybe(Option<Box<Wide>>) }
}

#[test]
fn a_wider_type_is_compatible_and_the_way_back_is_breaking() {
    let pairs = [
        (
            takes!(a: u8),
            takes!(a: u32),
            "`/a` must now be at most 255",
        ),
        (takes!(a: u32), takes!(a: i64), "at least 0"),
        (takes!(a: i32), takes!(a: f64), "be an integer"),
        (takes!(a: u8), takes!(a: Option<u8>), "`/a` is now required"),
        (
            takes!(a: u8),
            takes!(a: u8, b: Option<u8>),
            "`/b` is no longer allowed",
        ),
        (
            takes!(a: Two),
            takes!(a: Three),
            r#"can no longer be "Aft""#,
        ),
        (takes!(a: Two), takes!(a: String), "be one of"),
        (takes!(a: Uuid), takes!(a: String), "uuid"),
        (takes!(a: IpAddr), takes!(a: String), "format"),
        (takes!(a: Line), takes!(a: Value), "be an object"),
        (takes!(a: BTreeSet<u8>), takes!(a: Vec<u8>), "no item twice"),
        (
            takes!(a: (u8, u8)),
            takes!(a: Vec<u16>),
            "`/a/1` must now be at most 255",
        ),
        (
            takes!(a: Vec<Line>),
            takes!(a: Vec<NotedLine>),
            "`/a/*/note`",
        ),
        (takes!(a: Vec<Line>), takes!(a: Vec<Option<Line>>), "`/a/*`"),
        (
            takes!(a: BTreeMap<u8, u8>),
            takes!(a: BTreeMap<u8, u16>),
            "at most 255",
        ),
        (
            takes!(a: Pay),
            takes!(a: PayMore),
            r#"an object whose `by` is "Cheque""#,
        ),
        (
            takes!(a: Narrow),
            takes!(a: Wide),
            "`/a/Leaf` must now be at most 255",
        ),
        (
            takes!(#[arg(length(max = 3))] a: &str),
            takes!(a: &str),
            "at most 3 characters",
        ),
        (
            takes!(#[arg(range(max = 9))] a: Decimal),
            takes!(a: Decimal),
            "at most 9",
        ),
    ];
    for (narrow, wide, words) in pairs {
        assert_graded(narrow, wide, Compatible, "`t`: the argument `/");
        assert_graded(wide, narrow, Breaking, words);
    }
}

#[test]
fn a_new_required_argument_or_field_is_one_breaking_change() {
    let changes = takes!(a: u8).compare(takes!(a: u8, b: u8));
    let sentences: Vec<_> = changes.iter().map(ToString::to_string).collect();
    let sentence =
        "`t`: the argument `/b` is now required, so a call that was valid may be refused.";
    assert_eq!(sentences, [sentence]);
    assert_graded(
        takes!(a: Pay),
        takes!(a: PayStrictly),
        Breaking,
        "`/a/code` is now required",
    );
}

#[test]
fn words_are_compatible_and_the_order_of_parameters_is_nothing() {
    let described = takes!(#[doc = "How many."] a: u8);
    assert_graded(
        takes!(a: u8),
        described,
        Compatible,
        "`/a` has another description",
    );
    assert_eq!(
        takes!(a: u8, b: u8).to_string(),
        takes!(b: u8, a: u8).to_string()
    );
}

#[test]
fn a_result_breaks_when_it_can_be_something_new() {
    let pairs = [
        (
            gives!(u8),
            gives!(u32),
            "its result need no longer be at most 255",
        ),
        (gives!(Two), gives!(Three), r#"can now be "Aft""#),
        (
            gives!(Line),
            gives!(Option<Line>),
            "need no longer be an object",
        ),
        (
            gives!(CountedLine),
            gives!(Line),
            "`/count` in its result is no longer required",
        ),
    ];
    for (narrow, wide, words) in pairs {
        assert_graded(narrow, wide, Breaking, words);
        assert_graded(wide, narrow, Compatible, "its result");
    }
}

#[test]
fn a_key_that_is_written_another_way_is_unsafe() {
    let pairs = [
        (keyed!(u32), keyed!(String)),
        (keyed!(Uuid), keyed!(String)),
        (keyed!(IpAddr), keyed!(String)),
        (keyed!(u32), keyed!(Decimal)),
        (keyed!(Two), keyed!(Respelt)),
        (keyed!(Line), keyed!(NotedLine)),
        (keyed!(Vec<u8>), keyed!(Vec<String>)),
    ];
    for (one, other) in pairs {
        assert_graded(one, other, Unsafe, "`id`, which is in its key");
        assert_graded(other, one, Unsafe, "`id`, which is in its key");
    }
    // Each earlier key is still written as it was.
    assert_graded(keyed!(u32), keyed!(u64), Compatible, "`/id`");
    assert_graded(keyed!(Two), keyed!(Three), Compatible, "`/id`");
    assert_graded(keyed!(u32), keyed!(i8), Breaking, "`/id`");
}

#[test]
fn a_default_is_unsafe_to_touch_on_a_keyed_tool_alone() {
    let one = keyed!(u8, #[arg(default = 1)] n: u8);
    let others = [
        keyed!(u8, #[arg(default = 2)] n: u8),
        keyed!(u8, n: Option<u8>),
        keyed!(u8),
    ];
    for other in others {
        assert_graded(one, other, Unsafe, "the default of the argument `/n`");
        assert_graded(other, one, Unsafe, "the default of the argument `/n`");
    }
    let nested = keyed!(u8, lines: Vec<CountedLine>);
    assert_graded(
        keyed!(u8, lines: Vec<Line>),
        nested,
        Unsafe,
        "`/lines/*/count`",
    );
    assert_graded(keyed!(u8), keyed!(u8, n: Option<u8>), Compatible, "`/n`");

    let old = takes!(#[arg(default = 1)] n: u8);
    assert_graded(
        old,
        takes!(#[arg(default = 2)] n: u8),
        Compatible,
        "from 1 to 2",
    );
}

#[test]
fn a_secret_must_stay_one() {
    let hidden = takes!(#[arg(sensitive)] a: OpenLogin);
    let open = takes!(a: OpenLogin);
    assert_graded(hidden, open, Unsafe, "`/a` is no longer `sensitive`");
    assert_graded(open, hidden, Compatible, "`/a` is now `sensitive`");
    assert_graded(takes!(a: Login), open, Unsafe, "`/a/password`");
    assert_graded(takes!(a: Login), takes!(a: Value), Unsafe, "`/a/password`");
    assert_graded(
        takes!(a: Vec<Login>),
        takes!(a: Vec<OpenLogin>),
        Unsafe,
        "`/a/*/password`",
    );
    assert_graded(takes!(a: Login), hidden, Compatible, "`/a`");
    assert_graded(hidden, takes!(), Breaking, "no longer allowed");
}

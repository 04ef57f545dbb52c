use std::collections::BTreeMap;
use std::num::NonZeroU8;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tooldef::{Envelope, tool, tools};

use crate::{Host, build_error};

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Side {
    #[default]
    Port,
    Starboard,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Cents(u64);

#[derive(Deserialize, Serialize, JsonSchema)]
struct Sku(String);

const LANGUAGE: &str = "en";
const MAX: usize = 3;

fn faults(envelope: &Envelope) -> Vec<&str> {
    let mut paths: Vec<_> = envelope.violations().iter().map(|it| it.path()).collect();
    paths.sort_unstable();
    paths
}

#[tokio::test]
async fn borrowed_arguments_arrive_with_or_without_escapes() {
    /// Echo.
    #[tool]
    async fn echo(a: &str, b: Option<&str>, c: &[u8], d: std::option::Option<&[&str]>) -> Value {
        json!([a, b, c, d])
    }

    let host = Host::new(tools![echo]);
    let all = json!({"a": "x\n\"", "b": "\\", "c": [1, 2], "d": ["\t", "y"]});
    assert_eq!(
        host.value("echo", all).await,
        json!(["x\n\"", "\\", [1, 2], ["\t", "y"]])
    );
    assert_eq!(
        host.value("echo", json!({"a": "", "c": []})).await,
        json!(["", null, [], null])
    );
    assert_eq!(
        host.definition("echo").input_schema()["required"],
        json!(["a", "c"])
    );
}

/// Asserts that `#[arg(default ...)]` on a type publishes, and hands the function, this JSON.
macro_rules! assert_default {
    ($type:ty $(= $default:expr)? => $json:tt) => {{
        /// Echo.
        #[tool]
        fn echo(#[arg(default $(= $default)?)] value: $type) -> String {
            serde_json::to_string(&value).unwrap()
        }

        let host = Host::new(tools![echo]);
        let case = stringify!($type $(= $default)?);
        assert_eq!(host.properties("echo")["value"]["default"], json!($json), "{case}");
        assert_eq!(host.value("echo", json!({})).await, json!($json).to_string(), "{case}");
    }};
}

#[tokio::test]
async fn a_default_is_any_expression_that_suits_the_type() {
    assert_default!(String = "en" => "en");
    assert_default!(String = "en".into() => "en");
    assert_default!(String = LANGUAGE => "en");
    assert_default!(&str = LANGUAGE => "en");
    assert_default!(Option<&str> = "en" => "en");
    assert_default!(char = 'x' => "x");
    assert_default!(bool = true => true);
    assert_default!(i8 = -128 => (-128));
    assert_default!(u32 = MAX => 3);
    assert_default!(u64 = 1 << 40 => 1_099_511_627_776_u64);
    assert_default!(NonZeroU8 = 1 => 1);
    assert_default!(f32 = 0.1 => 0.1);
    assert_default!(Option<u8> = 5 => 5);
    assert_default!(Option<u8> = Some(5) => 5);
    assert_default!(Option<u8> = None => null);
    assert_default!(Side = Side::Starboard => "starboard");
    assert_default!(Side = "starboard" => "starboard");
    assert_default!(Option<Side> = Side::Port => "port");
    assert_default!(Cents = Cents(5) => 5);
    assert_default!(Cents = 5_000_000_000 => 5_000_000_000_u64);
    assert_default!(Vec<String> = Vec::new() => []);
    assert_default!(Vec<String> = ["a"] => ["a"]);
    assert_default!(Vec<String> = vec!["a"] => ["a"]);
    assert_default!(&[u64] = &[1, 2] => [1, 2]);
    assert_default!(&[String] = [] => []);
    assert_default!(&[String] = &[] => []);
    assert_default!(Side => "port");
    assert_default!(&str => "");
    assert_default!(BTreeMap<String, u8> => {});
}

#[tokio::test]
async fn a_whole_number_can_be_the_default_of_a_float() {
    /// Halve.
    #[tool]
    fn halve(#[arg(default = 1)] x: f64) -> f64 {
        x / 2.0
    }

    assert_eq!(
        Host::new(tools![halve]).value("halve", json!({})).await,
        0.5
    );
}

#[tokio::test]
async fn bounds_hold_through_options_newtypes_and_constants() {
    /// Order.
    #[tool]
    fn order(
        #[arg(range(min = -2, max = MAX))] _shift: Option<i8>,
        #[arg(range(min = -0.5, max = 1))] _ratio: f32,
        #[arg(range(max = 5_000_000_000))] _price: Cents,
        #[arg(length(max = MAX), pattern = concat!("^", "[a-z]+$"))] _sku: Option<Sku>,
        #[arg(length(min = MAX - 2))] _tags: &[u8],
    ) {
    }

    let host = Host::new(tools![order]);
    let at_the_edge =
        json!({"_shift": 3, "_ratio": -0.5, "_price": 5e9, "_sku": "abc", "_tags": [1]});
    assert_eq!(host.value("order", at_the_edge).await, json!(null));
    let past_it = json!({"_shift": -3, "_ratio": 1.5, "_price": 6e9, "_sku": "ABCD", "_tags": []});
    let refusal = host.call("order", past_it).await;
    assert_eq!(
        faults(&refusal),
        ["/_price", "/_ratio", "/_shift", "/_sku", "/_sku", "/_tags"]
    );
}

#[tokio::test]
async fn the_model_uses_the_renamed_or_unraw_name() {
    /// Move.
    #[tool]
    fn r#move(r#ref: u8, #[arg(rename = "self")] this: u8) -> [u8; 2] {
        [r#ref, this]
    }

    let host = Host::new(tools![r#move]);
    assert_eq!(
        host.value("move", json!({"ref": 1, "self": 2})).await,
        json!([1, 2])
    );
    assert_eq!(
        faults(&host.call("move", json!({"ref": 1, "this": 2})).await),
        ["/self", "/this"]
    );
}

#[tokio::test]
async fn a_parameter_follows_its_cfg() {
    /// Add.
    #[tool]
    fn add(
        #[cfg(test)] a: u8,
        #[cfg(not(test))] a: String,
        #[cfg(not(test))]
        #[state]
        missing: &Missing,
        #[cfg_attr(test, cfg_attr(all(test, true), arg(default = 2)), doc = "Second.")] b: u8,
    ) -> u8 {
        a + b
    }

    let host = Host::new(tools![add]);
    assert_eq!(host.value("add", json!({"a": 1})).await, 3);
    assert_eq!(host.properties("add")["b"]["description"], "Second.");
}

/// Asserts that `build()` refuses `#[arg(...)]` on a type, naming the tool, argument and option.
macro_rules! assert_refused_by_build {
    ($type:ty, $option:literal, $($options:tt)*) => {{
        /// Try.
        #[tool]
        fn suspect(#[arg(rename = "culprit", $($options)*)] _value: $type) {}

        let error = build_error(tools![suspect]);
        for word in ["suspect", "culprit", $option] {
            assert!(error.contains(word), "no {word} in: {error}");
        }
    }};
}

#[test]
fn build_reports_what_the_compiler_cannot_know() {
    assert_refused_by_build!(String, "pattern", pattern = "(");
    assert_refused_by_build!(Sku, "range", range(min = 1));
    assert_refused_by_build!(Cents, "length", length(min = 1));
    assert_refused_by_build!(Side, "default", default = "aft");
    assert_refused_by_build!(u8, "default", default = MAX, range(max = 2));
    assert_refused_by_build!(u8, "range", range(min = MAX + 1, max = MAX));
    assert_refused_by_build!(u8, "range", range(min = 300));
    assert_refused_by_build!(f64, "range", range(min = f64::NAN, max = 1));
}

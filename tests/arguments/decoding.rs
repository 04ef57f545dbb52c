use std::collections::BTreeMap;
use std::net::IpAddr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tooldef::{tool, tools};

use crate::{Harness, error, paths, says, value};

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(untagged)]
enum Amount {
    Count(i64),
    Weight(f64),
}

#[derive(Deserialize, Serialize, JsonSchema)]
enum Route {
    Via(Vec<IpAddr>),
}

#[derive(Deserialize, JsonSchema)]
struct Raw(#[schemars(with = "Value")] Box<RawValue>);

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
enum SecretRustName {
    Address(#[expect(dead_code)] IpAddr),
}

/// Return the arguments.
#[tool(inline)]
fn typed(
    names: Option<BTreeMap<u8, String>>,
    narrow: Option<f32>,
    wide: Option<i128>,
    amount: Option<Amount>,
    route: Option<Route>,
    host: Option<SecretRustName>,
) -> Value {
    json!([
        names,
        narrow.map(f32::to_bits),
        wide,
        amount,
        route,
        host.is_some()
    ])
}

/// Return the arguments.
#[tool(inline)]
fn borrowed(
    text: &str,
    #[arg(default = vec!["a\"b".to_owned()])] tags: Vec<String>,
    raw: Raw,
) -> Value {
    json!([text, tags, raw.0.get()])
}

fn call(arguments: &str) -> Value {
    Harness::new(tools![typed]).call("typed", arguments)
}

#[test]
fn a_types_own_refusal_points_at_the_value() {
    let envelope = call(r#"{"route":{"Via":["::1","nowhere"]}}"#);
    assert_eq!(paths(&envelope), ["/route/Via/1"]);
    says(&envelope, "invalid_arguments", "IP address");
}

#[test]
fn refusals_name_no_rust_type() {
    for (arguments, path, words) in [
        (
            r#"{"names":{"256":""}}"#,
            "/names/256",
            "an integer from 0 to 255",
        ),
        (r#"{"narrow":1e39}"#, "/narrow", "3.4028235e"),
        (r#"{"host":"nowhere"}"#, "/host", "nowhere"),
    ] {
        let envelope = call(arguments);
        assert_eq!(paths(&envelope), [path]);
        says(&envelope, "invalid_arguments", words);
        let error = error(&envelope, "invalid_arguments");
        assert!(
            ["u8", "f32", "SecretRustName"]
                .iter()
                .all(|name| !error.contains(name)),
            "{error}"
        );
    }
}

#[test]
fn two_spellings_cannot_become_one_key() {
    assert_eq!(
        paths(&call(r#"{"names":{"1":"a","01":"b"}}"#)),
        ["/names/01"]
    );
    assert_eq!(
        value(&call(r#"{"names":{"1":"a"}}"#))[0],
        json!({ "1": "a" })
    );
}

#[test]
fn numbers_arrive_as_they_would_from_serde_json() {
    // Rounding this one to `f64` first, and then to `f32`, gives its neighbour.
    assert_eq!(
        value(&call(r#"{"narrow":7.038531e-26}"#))[1],
        7.038531e-26_f32.to_bits()
    );
    assert_eq!(value(&call(r#"{"wide":-5.0}"#))[2], -5);
    assert_eq!(value(&call(r#"{"amount":7}"#))[3].to_string(), "7");
    assert_eq!(value(&call(r#"{"amount":7.0}"#))[3].to_string(), "7.0");
}

#[test]
fn escapes_defaults_and_raw_values_arrive_together() {
    let envelope = Harness::new(tools![borrowed]).call(
        "borrowed",
        r#"{"t\u0065xt":"a\nb","tags":null,"raw":{"z":1.0,"a":[null]}}"#,
    );
    assert_eq!(
        value(&envelope),
        &json!(["a\nb", ["a\"b"], r#"{"z":1.0,"a":[null]}"#])
    );
}

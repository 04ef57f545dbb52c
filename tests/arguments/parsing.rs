use serde_json::{Value, json};
use tooldef::ToolCall;

use crate::{Harness, error, paths, says, value};

fn anything() -> Harness {
    Harness::echo(json!({}))
}

#[test]
fn malformed_text_names_its_cause() {
    let harness = anything();
    for (text, cause) in [
        (r#"{"v":"first ha"#, "cut off"),
        (r#"{"v":[1,"#, "cut off"),
        (r#"{"v":"\ud83d"#, "cut off"),
        (r#"{"v":tr"#, "cut off"),
        (r#"{"v":1."#, "cut off"),
        ("```json\n{\"v\":1}\n```", "code fence"),
        ("Here:\n```\n{\"v\":1}\n```", "code fence"),
        (r#"{"v":1}{"v":2}"#, "second JSON object"),
        ("{\"v\":1},\r\n{\"v\":2}", "second JSON object"),
        (r#"{"v":1}}"#, "extra closing bracket"),
        (r#"{"v":[1}"#, "does not match"),
        (r#"{"v":1,}"#, "trailing comma"),
        (r#"{"v":[1,]}"#, "trailing comma"),
        ("{'v':1}", "single quotes"),
        ("{\"é\":1,\r\n \"v\":'a'}", "single quotes"),
        ("{“v”:1}", "curly quotes"),
        ("{v:1}", "double quotes"),
        (r#"{"v":north}"#, "without double quotes"),
        ("{\"v\":\"a\nb\"}", "raw line break"),
        ("{\"v\":\"a\r\nb\"}", "raw line break"),
        ("{\"v\":\"a\tb\"}", "raw tab"),
        (r#"{"v":"\ud801"}"#, "surrogate"),
        (r#"{"v":"\udc00"}"#, "surrogate"),
        (r#"{"v":"\ud801\u0041"}"#, "surrogate"),
        (r#"{"v":"C:\Users"}"#, "backslash"),
        (r#"{\"v\":1}"#, "backslash"),
        (r#"{"v":"a "b" c"}"#, "not escaped"),
        (r#"Sure! {"v":1}"#, "text before"),
        (r#"{"v":1} Hope that helps."#, "text after"),
        ("v=1", "not JSON"),
        ("\u{feff}{\"v\":1}", "byte order mark"),
        ("{\"v\":\u{a0}1}", "plain space"),
        ("{\"v\":1 // one\n}", "comment"),
        (r#"{"v":[1, ...]}"#, "ellipsis"),
        (r#"{"v":True}"#, "lower case"),
        (r#"{"v":None}"#, "lower case"),
        (r#"{"v":NaN}"#, "NaN or Infinity"),
        (r#"{"v":nan}"#, "NaN or Infinity"),
        (r#"{"v":-Infinity}"#, "NaN or Infinity"),
        (r#"{"v":007}"#, "number"),
    ] {
        says(&harness.call("echo", text), "malformed_arguments", cause);
    }
}

#[test]
fn a_fence_inside_a_string_is_not_blamed() {
    let envelope = anything().call("echo", r#"{"v":"```rust"#);
    says(&envelope, "malformed_arguments", "cut off");
}

#[test]
fn blank_text_and_null_are_no_arguments() {
    for text in ["", " \r\n\t", "null", " null\n"] {
        assert_eq!(value(&anything().call("echo", text)), &json!({}));
    }
    assert_eq!(
        value(&anything().dispatch(ToolCall::new("echo", Value::Null))),
        &json!({})
    );
}

#[test]
fn a_repeated_key_is_refused_however_it_is_spelt() {
    let harness = anything();
    let many: String = (0..50_000).map(|n| format!(r#""k{n}":0,"#)).collect();
    for (v, path) in [
        (r#"{"a":1,"b":2,"a":1}"#, "/v/a "),
        (r#"{"a":1,"\u0061":2}"#, "/v/a "),
        (r#"{"":1,"":2}"#, "/v/ "),
        (r#"[0,{"a/b~":{},"a/b~":2}]"#, "/v/1/a~1b~0 "),
        (&format!(r#"{{{many}"k7":1}}"#), "/v/k7 "),
    ] {
        says(&harness.send(v), "malformed_arguments", path);
    }
    assert_eq!(
        value(&harness.send(&format!(r#"{{{many}"k":1}}"#)))["v"]["k"],
        1
    );
    assert_eq!(
        harness.received(r#"{"a":{"a":1},"b":{"a":2}}"#),
        r#"{"a":{"a":1},"b":{"a":2}}"#
    );
}

#[test]
fn an_integer_beyond_64_bits_is_refused_not_rounded() {
    let harness = anything();
    for literal in [
        "18446744073709551616",
        "-9223372036854775809",
        &"9".repeat(400),
        "1e999",
    ] {
        let envelope = harness.send(&format!(r#"{{"1e5 \" 7\\":[true,-0,1e30,{literal}]}}"#));
        assert_eq!(paths(&envelope), [r#"/v/1e5 " 7\/3"#]);
        says(
            &envelope,
            "invalid_arguments",
            &format!("got {}", &literal[..5]),
        );
    }
    let extremes = "[18446744073709551615,-9223372036854775808]";
    assert_eq!(harness.received(extremes), extremes);
    assert_eq!(
        value(&harness.send("[-0,18446744073709551616.0]"))["v"][1],
        2_f64.powi(64)
    );
}

#[test]
fn a_key_cannot_pose_as_one_of_serde_jsons_tokens() {
    let harness = Harness::echo(json!({ "type": "object" }));
    for key in [
        "$serde_json::private::RawValue",
        r"\u0024serde_json::private::Number",
    ] {
        let envelope = harness.send(&format!(r#"{{"{key}":"7"}}"#));
        says(&envelope, "invalid_arguments", "reserved");
    }
    assert_eq!(harness.received(r#"{"$ref":"7"}"#), r#"{"$ref":"7"}"#);
}

/// Arguments with this many levels, the root included.
fn nested(levels: usize) -> Value {
    let inner = (1..levels).fold(Value::Null, |inner, _| Value::Array(vec![inner]));
    Value::Object([("v".to_owned(), inner)].into_iter().collect())
}

#[test]
fn text_and_parsed_values_meet_the_same_limits() {
    let harness = anything();
    let sized = |bytes: usize| json!({ "v": "x".repeat(bytes - 8) });
    for (within, past) in [
        (nested(64), nested(65)),
        (sized(4 << 20), sized((4 << 20) + 1)),
    ] {
        assert_eq!(value(&harness.call("echo", &within.to_string())), &within);
        assert_eq!(
            value(&harness.dispatch(ToolCall::new("echo", within.clone()))),
            &within
        );
        let refusal = harness.call("echo", &past.to_string());
        error(&refusal, "too_large");
        assert_eq!(harness.dispatch(ToolCall::new("echo", past)), refusal);
    }
}

#[test]
fn a_very_deep_value_does_not_overflow_the_stack() {
    let harness = anything();
    says(
        &harness.dispatch(ToolCall::new("echo", nested(100_000))),
        "too_large",
        "64 levels",
    );
    error(
        &harness.dispatch(ToolCall::new("other", nested(100_000))),
        "unknown_tool",
    );
}

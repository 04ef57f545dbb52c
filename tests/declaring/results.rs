use std::borrow::Cow;
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::error::Error;
use std::rc::Rc;
use std::{fmt, io};

use serde::Serialize;
use serde_json::{Value, json};
use tooldef::{Effect, Envelope, ErrorKind, ExpectedError, ToolError, tool, tools};

use crate::Host;

#[derive(Debug, Serialize, thiserror::Error)]
#[error("sold out")]
struct SoldOut;

impl ExpectedError for SoldOut {}

/// An error that is neither `Send` nor written for the model.
#[derive(Debug, thiserror::Error)]
#[error("secret {0}")]
struct Local(Rc<u8>, #[source] fmt::Error);

/// No error at all, but its author said what it means.
struct Closed;

impl From<Closed> for ToolError {
    fn from(_: Closed) -> Self {
        Self::new("sold out").no_effect()
    }
}

#[derive(Serialize)]
struct Undescribed(u8);

type Fallible<T = u8> = Result<T, SoldOut>;

/// The output schema and the envelope of a tool with this return type and body.
macro_rules! returning {
    ($type:ty, $body:expr) => {{
        /// Return.
        #[tool]
        async fn subject() -> $type {
            $body
        }

        let host = Host::new(tools![subject]);
        let schema = host.definition("subject").output_schema().cloned();
        (schema, host.call("subject", json!({})).await)
    }};
}

type Returned = (Option<Value>, Envelope);

#[track_caller]
fn assert_value((schema, envelope): Returned, value: Value, schema_type: Option<&str>) {
    assert_eq!(envelope.value(), Some(&value), "{envelope:?}");
    assert_eq!(
        schema.map(|schema| schema["type"].clone()),
        schema_type.map(Value::from)
    );
}

#[track_caller]
fn assert_told((_, envelope): Returned) {
    assert_eq!(envelope.kind(), Some(ErrorKind::Failed));
    assert!(
        envelope.error().unwrap().contains("sold out"),
        "{envelope:?}"
    );
}

#[track_caller]
fn assert_withheld((_, envelope): Returned, cause: &str) {
    assert_eq!(envelope.kind(), Some(ErrorKind::Internal), "{envelope:?}");
    assert!(!envelope.to_model_json().contains(cause));
    assert!(
        envelope.cause().unwrap().to_string().contains(cause),
        "{envelope:?}"
    );
}

#[tokio::test]
async fn the_value_and_its_schema_are_those_of_the_ok_type() {
    assert_value(returning!(u8, 1), json!(1), Some("integer"));
    assert_value(returning!(Fallible, Ok(1)), json!(1), Some("integer"));
    assert_value(
        returning!(io::Result<()>, Ok(())),
        json!(null),
        Some("null"),
    );
    assert_value(
        returning!(Result<bool, Infallible>, Ok(true)),
        json!(true),
        Some("boolean"),
    );
    assert_value(returning!(Undescribed, Undescribed(1)), json!(1), None);
    assert_value(
        returning!(Fallible<Undescribed>, Ok(Undescribed(1))),
        json!(1),
        None,
    );
    assert_value(returning!(impl Serialize, 1), json!(1), None);
    assert_value(returning!(Fallible<impl Serialize>, Ok(1)), json!(1), None);
}

#[tokio::test]
async fn errors_written_for_the_model_reach_it() {
    assert_told(returning!(Fallible, Err(SoldOut)));
    assert_told(returning!(Result<u8, ToolError>, Err(SoldOut.into())));
    assert_told(returning!(Result<u8, &'static str>, Err("sold out")));
    assert_told(returning!(Result<u8, String>, Err("sold out".into())));
    assert_told(returning!(Result<u8, Cow<'static, str>>, Err("sold out".into())));

    let converted = returning!(Result<u8, Closed>, Err(Closed));
    assert_eq!(converted.1.effect(), Some(Effect::None));
    assert_told(converted);
}

#[tokio::test]
async fn other_errors_reach_only_the_host() {
    assert_withheld(
        returning!(io::Result<u8>, Err(io::Error::other("secret"))),
        "secret",
    );
    assert_withheld(
        returning!(anyhow::Result<u8>, anyhow::bail!("secret")),
        "secret",
    );
    assert_withheld(
        returning!(Result<u8, Box<dyn Error>>, Err("secret".into())),
        "secret",
    );
    assert_withheld(
        returning!(Result<u8, Box<dyn Error + Send + Sync>>, Err("secret".into())),
        "secret",
    );
    assert_withheld(
        returning!(Result<u8, impl Error>, "x".parse::<u8>()),
        "invalid digit",
    );
    assert_withheld(
        returning!(Result<u8, Local>, Err(Local(Rc::new(1), fmt::Error))),
        "secret 1: an error occurred",
    );

    let (_, envelope) = returning!(Result<u8, fmt::Error>, Err(fmt::Error));
    assert!(envelope.cause().unwrap().is::<fmt::Error>());
}

#[tokio::test]
async fn an_err_that_the_compiler_cannot_see_is_no_success() {
    #[derive(Serialize)]
    struct Wrapper(Option<Result<u8, &'static str>>);

    assert_withheld(returning!(impl Serialize, Err::<u8, _>("secret")), "secret");
    assert_withheld(
        returning!(Fallible<Wrapper>, Ok(Wrapper(Some(Err("secret"))))),
        "secret",
    );

    let lookalike = returning!(BTreeMap<&'static str, u8>, [("Err", 1)].into());
    assert_value(lookalike, json!({"Err": 1}), Some("object"));
}

#[tokio::test]
async fn a_result_may_borrow_from_the_arguments() {
    /// Take the first word.
    #[tool]
    fn first<'a>(
        words: &'a [String],
        #[arg(default = "sold out")] or: &'a str,
    ) -> Result<&'a str, &'a str> {
        words.first().map(String::as_str).ok_or(or)
    }

    /// Drop the first number.
    #[tool]
    async fn rest(numbers: &[u8]) -> impl Serialize {
        &numbers[1..]
    }

    let host = Host::new(tools![first, rest]);
    assert_eq!(host.value("first", json!({"words": ["a", "b"]})).await, "a");
    assert_told((None, host.call("first", json!({"words": []})).await));
    assert_eq!(
        host.value("rest", json!({"numbers": [1, 2]})).await,
        json!([2])
    );
}

#[tokio::test]
async fn an_error_may_borrow_too() {
    #[derive(Debug, thiserror::Error)]
    #[error("stuck at {0}")]
    struct Stuck<'a>(&'a str);

    /// Parse.
    #[tool]
    async fn parse(text: &str) -> Result<u8, Stuck<'_>> {
        Err(Stuck(text))
    }

    let host = Host::new(tools![parse]);
    let envelope = host.call("parse", json!({"text": "x"})).await;
    assert_withheld((None, envelope), "stuck at x");
}

#[tokio::test]
async fn a_tool_need_never_return() {
    /// Give up.
    #[tool]
    fn give_up() -> ! {
        panic!("secret")
    }

    let envelope = Host::new(tools![give_up]).call("give_up", json!({})).await;
    assert_withheld((None, envelope), "secret");
    assert_withheld(returning!(!, panic!("secret")), "secret");
}

#[tokio::test]
async fn a_float_that_json_cannot_hold_is_an_error_at_any_depth() {
    #[derive(serde::Serialize)]
    enum Reading {
        Mean { of: Vec<(Option<f32>, Option<f32>)> },
    }
    /// Divide.
    #[tool(read_only)]
    fn divide(by: f32) -> std::collections::BTreeMap<&'static str, Reading> {
        let of = vec![(None, Some(1.0 / by))];
        [("null", Reading::Mean { of })].into()
    }

    let host = Host::new(tools![divide]);
    assert_eq!(
        host.value("divide", json!({"by": 2})).await,
        json!({"null": {"Mean": {"of": [[null, 0.5]]}}})
    );
    let infinite = host.call("divide", json!({"by": 0})).await;
    assert_eq!(infinite.kind(), Some(tooldef::ErrorKind::Internal));

    let hooked = tools![divide].around(async |_: tooldef::Request, next: tooldef::Next| {
        next.run().await.with_value([f64::NAN])
    });
    let replaced = Host::new(hooked).call("divide", json!({"by": 2})).await;
    assert_eq!(replaced.kind(), Some(tooldef::ErrorKind::Internal));
}

#[tokio::test]
async fn an_integer_past_64_bits_keeps_its_digits_in_every_view() {
    /// Give some large numbers.
    #[tool(read_only)]
    fn large() -> (u128, i128, u64, &'static str) {
        (
            u128::MAX,
            i128::from(i64::MIN) - 1,
            u64::MAX,
            "\" 99999999999999999999",
        )
    }

    let passed_on = tools![large].around(async |_: tooldef::Request, next: tooldef::Next| {
        let reply = next.run().await;
        let value = reply.value();
        reply.with_value(value)
    });
    for registry in [tools![large], passed_on] {
        let answer = Host::new(registry).call("large", json!({})).await;
        let value = answer.value().unwrap();
        for text in [value.to_string(), answer.to_model_json()] {
            assert!(text.contains(&u128::MAX.to_string()) && text.contains("-9223372036854775809"));
        }
        assert_eq!(
            (&value[2], &value[3]),
            (&json!(u64::MAX), &json!("\" 99999999999999999999"))
        );
    }
}

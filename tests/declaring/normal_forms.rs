//! A parameter whose type tidies its input is keyed by what it decodes to.

use std::borrow::Cow;

use chrono::{DateTime, FixedOffset};
use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};
use tooldef::{ErrorKind, Registry, ToolCall, tool, tools};

use crate::Host;

#[derive(PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(from = "String")]
struct Email(String);

impl From<String> for Email {
    fn from(text: String) -> Self {
        Self(text.trim().to_lowercase())
    }
}

/// Whether each call, with these values in turn for a key of this type, was a replay.
macro_rules! replays {
    ($kind:ty, $values:tt) => {{
        /// Take a value, once.
        #[tool(idempotency_key = "take:{_value}")]
        async fn take(_value: $kind) {}
        replays(tools![take], json!($values)).await
    }};
}

async fn replays(registry: Registry, values: Value) -> Vec<bool> {
    let host = Host::new(registry);
    let mut replays = Vec::new();
    for value in values.as_array().unwrap() {
        let envelope = host.call("take", json!({"_value": value})).await;
        assert!(envelope.is_ok(), "{value}: {envelope}");
        replays.push(envelope.is_replay());
    }
    replays
}

#[tokio::test]
async fn spellings_of_one_value_are_one_key() {
    assert_eq!(
        replays!(
            Email,
            [
                " A@Example.com",
                "a@example.com",
                "A@EXAMPLE.COM ",
                "b@example.com"
            ]
        ),
        [false, true, true, false]
    );
    assert_eq!(
        replays!(Vec<Option<Email>>, [["a@x.org"], ["A@x.org"], [null]]),
        [false, true, false]
    );
    assert_eq!(replays!(String, ["a@x.org", "A@x.org"]), [false, false]);
}

#[tokio::test]
async fn what_the_schema_merges_stays_merged() {
    assert_eq!(
        replays!(Decimal, ["10", "10.00", 10, "10.01"]),
        [false, true, true, false]
    );
    assert_eq!(
        replays!(
            DateTime<FixedOffset>,
            ["2030-01-31T09:30:00+01:00", "2030-01-31T08:30:00Z"]
        ),
        [false, true]
    );
}

#[tokio::test]
async fn a_serialize_that_hides_something_merges_nothing() {
    #[derive(PartialEq, Deserialize, JsonSchema)]
    struct Card(String);

    impl Serialize for Card {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.serialize_str(&format!("****{}", &self.0[4..]))
        }
    }

    #[derive(PartialEq, Deserialize, JsonSchema)]
    struct Secret(String);

    impl Serialize for Secret {
        fn serialize<S: Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
            panic!("a secret is never written")
        }
    }

    assert_eq!(
        replays!(Card, ["40001111", "50001111", "****1111", "40001111"]),
        [false, false, false, true]
    );
    assert_eq!(replays!(Secret, ["a", "b", "a"]), [false, false, true]);
}

#[tokio::test]
async fn a_type_may_borrow() {
    #[derive(PartialEq, Deserialize, Serialize, JsonSchema)]
    struct Name<'a>(&'a str);

    #[derive(PartialEq, Deserialize, Serialize, JsonSchema)]
    #[serde(from = "String")]
    struct Trimmed<'a>(Cow<'a, str>);

    impl From<String> for Trimmed<'_> {
        fn from(text: String) -> Self {
            Self(text.trim().to_owned().into())
        }
    }

    assert_eq!(replays!(Name<'_>, ["a", "b", "a"]), [false, false, true]);
    assert_eq!(
        replays!(Trimmed<'_>, ["a", " a ", "b"]),
        [false, true, false]
    );
}

#[tokio::test]
async fn a_repeat_is_compared_by_what_it_decodes_to() {
    /// Invite.
    #[tool]
    fn invite(to: Email) -> String {
        to.0
    }

    let host = Host::new(tools![invite]);
    let send = |to| {
        let call = ToolCall::new("invite", json!({"to": to})).with_idempotency_key("one");
        host.dispatcher.dispatch(&host.session, call)
    };
    assert!(send("A@x.org").await.is_ok());
    assert!(send(" a@X.org").await.is_replay());
    assert_eq!(send("b@x.org").await.kind(), Some(ErrorKind::Conflict));
}

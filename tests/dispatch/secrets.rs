//! A sensitive value goes down every path of a dispatcher, and comes out of none.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tooldef::testing::FaultyStore;
use tooldef::{
    Decision, Dispatcher, DynamicTool, ErrorKind, Observation, Registry, Request, Resolution,
    ToolCall, ToolError, tool, tools,
};

use crate::printed::printed_during;
use crate::support::*;

const SECRET: &str = "4111222233334444";

/// Its own message quotes the value, as such messages do.
#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "u64")]
struct CardNumber(u64);

impl TryFrom<u64> for CardNumber {
    type Error = String;

    fn try_from(number: u64) -> Result<Self, String> {
        if number.to_string().len() == 16 {
            Ok(Self(number))
        } else {
            Err(format!("{number} does not have 16 digits"))
        }
    }
}

#[derive(Deserialize, JsonSchema)]
struct Payment {
    order: String,
    #[schemars(extend("x-sensitive" = true))]
    card: CardNumber,
}

async fn pay(order: &str, card: u64) -> Result<(), ToolError> {
    assert!(card.to_string() == SECRET, "the body got another card");
    match order {
        "declined" => return Err(ToolError::new("the card was declined")),
        "late" => pause(3_000).await,
        "crashed" => panic!("the bank's client broke"),
        _ => {}
    }
    Ok(())
}

/// Charge a card.
#[tool(name = "charge", idempotency_key = "charge:{order}", timeout = "1s")]
async fn marked_parameter(
    order: &str,
    #[arg(sensitive)] card: CardNumber,
) -> Result<(), ToolError> {
    pay(order, card.0).await
}

/// Charge a card.
#[tool(name = "charge", idempotency_key = "charge:{card}", timeout = "1s")]
async fn marked_key(order: &str, #[arg(sensitive)] card: CardNumber) -> Result<(), ToolError> {
    pay(order, card.0).await
}

/// Charge a card.
#[tool(name = "charge", idempotency_key = "charge:{order}", timeout = "1s")]
async fn marked_field(#[arg(flatten)] payment: Payment) -> Result<(), ToolError> {
    pay(&payment.order, payment.card.0).await
}

fn marked_property() -> DynamicTool<Log> {
    let card =
        json!({"type": "integer", "maximum": 9_999_999_999_999_999_u64, "x-sensitive": true});
    let schema = json!({
        "type": "object",
        "properties": {"order": {"type": "string"}, "card": card},
        "required": ["order", "card"],
        "additionalProperties": false,
    });
    let body = async |arguments: Value| {
        let order = arguments["order"].as_str().unwrap();
        pay(order, arguments["card"].as_u64().unwrap()).await
    };
    DynamicTool::new("charge", "Charge a card.", schema, body).timeout(ms(1_000))
}

async fn hold_one_order(call: Request<Log>) -> Result<Decision, ToolError> {
    assert!(call.arguments()["card"] == SECRET.parse::<u64>().unwrap());
    tracing::debug!(?call, "authorising");
    if call.arguments()["order"] == "held" {
        Ok(Decision::hold("it is large"))
    } else {
        Ok(Decision::Allow)
    }
}

/// Logs all that an observer or an auditor can print.
fn report(call: &Observation<'_>) {
    let envelope = call.envelope();
    let arguments = call.arguments().map(|arguments| arguments.to_string());
    tracing::info!(occasion = call.occasion().as_str(), key = call.key(), arguments, ?call, ?envelope, %envelope);
}

/// Each order has a scope, and so a key, of its own. The host's key makes a `DynamicTool` keyed.
async fn charge(rig: &Rig, order: &str, rest: &str) -> tooldef::Envelope {
    let rest = rest.replace("SECRET", SECRET);
    let call = ToolCall::new("charge", format!(r#"{{"order":"{order}",{rest}"#));
    let rig = rig.with(|session| session.with_scope(order));
    rig.send(call.with_idempotency_key(order)).await
}

async fn take_every_path(rig: &Rig) {
    use ErrorKind::*;
    let valid = r#""card":SECRET}"#;
    for (order, rest, kind) in [
        ("mistyped", r#""card":"SECRET!"}"#, Some(InvalidArguments)),
        ("nested", r#""card":{"SECRET":1}}"#, Some(InvalidArguments)),
        ("too long", r#""card":SECRET5}"#, Some(InvalidArguments)),
        ("misspelt", r#""crad":SECRET}"#, Some(InvalidArguments)),
        ("unclosed", r#""card":SECRET"#, Some(MalformedArguments)),
        ("stray", r#""card":SECRET x}"#, Some(MalformedArguments)),
        ("repaired", r#""card":"SECRET"}"#, None),
        (
            "half repaired",
            r#""card":"SECRET5"}"#,
            Some(InvalidArguments),
        ),
        ("paid", valid, None),
        ("paid", valid, None),
        ("declined", valid, Some(Failed)),
        ("late", valid, Some(Timeout)),
        ("crashed", valid, Some(Internal)),
        ("crashed", valid, Some(OutcomeUnknown)),
    ] {
        let envelope = charge(rig, order, rest).await;
        assert_eq!(envelope.kind(), kind, "{order}: {envelope}");
    }

    let held = charge(rig, "held", valid).await;
    let approved = held.pending().unwrap().approve_as("manager-1");
    let in_scope = rig.with(|session| session.with_scope("held"));
    assert!(in_scope.send(approved).await.is_ok());

    rig.dispatcher.drain().await;
    let unknown = rig.dispatcher.unknown_calls(None, 10).await.unwrap();
    tracing::info!(?unknown);
    assert_eq!(unknown.len(), 2);
    assert_eq!(unknown[0].arguments()["card"], "[redacted]");
    let resolved = rig
        .dispatcher
        .resolve_as("operator", unknown[0].id(), Resolution::NotDone);
    resolved.await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_sensitive_value_is_in_no_envelope_log_observation_or_record() {
    let dynamic = Registry::new().with(marked_property());
    for tools in [
        tools![marked_parameter],
        tools![marked_key],
        tools![marked_field],
        dynamic,
    ] {
        let store = FaultyStore::new();
        let builder = Dispatcher::builder(tools)
            .store(store.clone())
            .repair(tooldef::lenient::repair)
            .authorise(hold_one_order)
            .log_contents(true)
            .observe(report)
            .audit(report);
        let printed = printed_during(take_every_path(&Rig::of(builder))).await;
        let stored = format!("{:#?}", store.inserted());

        // Half of the number is enough, since an excerpt may be cut.
        for line in printed.lines().chain(stored.lines()) {
            assert!(!line.contains(&SECRET[..8]), "{line}");
            assert!(!line.contains(&SECRET[8..]), "{line}");
        }
        assert!(stored.contains("[redacted]"), "{stored}");
        for sign in [
            "gen_ai.tool.call.arguments",
            "arguments repaired",
            "PendingCall",
            r#""ended_late""#,
            r#""resolved""#,
        ] {
            assert!(printed.contains(sign), "no {sign} in {printed}");
        }
    }
}

#[tokio::test]
async fn a_panic_that_quotes_a_sensitive_value_is_not_the_cause() {
    #[derive(Deserialize, JsonSchema)]
    #[serde(from = "String")]
    struct Pin;

    impl From<String> for Pin {
        fn from(text: String) -> Self {
            panic!("{text} is no PIN")
        }
    }

    /// Unlock the card.
    #[tool]
    async fn unlock(#[arg(sensitive)] pin: Pin) {
        let Pin = pin;
    }

    let rig = Rig::new(tools![unlock]);
    let envelope = rig.call("unlock", json!({"pin": SECRET})).await;
    assert_eq!(envelope.kind(), Some(ErrorKind::Internal));
    let cause = envelope.cause().unwrap().to_string();
    assert!(!cause.contains(SECRET), "{cause}");
}

//! An authoriser, an approver and a key see the value that the body gets.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};
use tooldef::{Decision, ErrorKind, Registry, Request, ToolCall, tool, tools};
use uuid::Uuid;

use crate::Host;

/// For each value, whether it is the same as the first to a key.
macro_rules! same_as_first {
    ($kind:ty, $values:tt) => {{
        /// Take a value.
        #[tool]
        async fn take(_value: $kind) {}
        same_as_first(tools![take], json!($values)).await
    }};
}

async fn same_as_first(registry: Registry, values: Value) -> Vec<bool> {
    let host = Host::new(registry);
    let mut replays = Vec::new();
    for value in values.as_array().unwrap() {
        let call = ToolCall::new("take", json!({"_value": value})).with_idempotency_key("one");
        let answer = host.dispatcher.dispatch(&host.session, call).await;
        let is_conflict = answer.kind() == Some(ErrorKind::Conflict);
        assert!(answer.is_ok() || is_conflict, "{value}: {answer}");
        replays.push(answer.is_replay());
    }
    replays.split_off(1)
}

#[derive(PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(from = "String")]
struct Lower(String);

impl From<String> for Lower {
    fn from(text: String) -> Self {
        Self(text.to_lowercase())
    }
}

#[tokio::test]
async fn null_is_an_omission_unless_it_clears() {
    fn present<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Option<u8>>, D::Error> {
        Option::deserialize(from).map(Some)
    }
    fn one() -> Option<u8> {
        Some(1)
    }
    #[derive(Deserialize, JsonSchema)]
    struct Plain {
        _line: Option<u8>,
        #[serde(default, deserialize_with = "present")]
        _berth: Option<Option<u8>>,
        #[serde(default = "one")]
        _copies: Option<u8>,
    }
    #[derive(PartialEq, Deserialize, Serialize, JsonSchema)]
    #[serde(tag = "kind")]
    enum Tagged {
        Change {
            #[serde(default)]
            line: Option<u8>,
            #[serde(default, deserialize_with = "present")]
            berth: Option<Option<u8>>,
        },
    }
    assert_eq!(
        same_as_first!(Vec<Plain>, [[{}], [{"_line": null}], [{"_copies": 1}], [{"_berth": null}], [{"_copies": null}]]),
        [true, true, false, false]
    );
    assert_eq!(
        same_as_first!(Tagged, [{"kind": "Change"}, {"kind": "Change", "line": null}, {"kind": "Change", "berth": null}]),
        [true, false]
    );
}

#[tokio::test]
async fn a_set_has_no_order_and_a_list_has() {
    #[derive(Deserialize, JsonSchema)]
    struct Both {
        _set: HashSet<u8>,
        _list: Vec<u8>,
    }
    #[derive(PartialEq, Deserialize, Serialize, JsonSchema)]
    struct Tags(#[schemars(with = "Vec<String>")] HashSet<Lower>);
    #[derive(PartialEq, Deserialize, JsonSchema)]
    struct Ranking(#[schemars(extend("uniqueItems" = true))] Vec<u8>);

    assert_eq!(
        same_as_first!(Both, [
            {"_set": [1, 2], "_list": [1, 2]}, {"_set": [2, 1], "_list": [1, 2]}, {"_set": [1, 2], "_list": [2, 1]}
        ]),
        [true, false]
    );
    assert_eq!(
        same_as_first!(
            Tags,
            [
                ["a", "b", "c", "d"],
                ["D", "c", "a", "b"],
                ["a", "b", "c", "d"],
                ["a"]
            ]
        ),
        [true, true, false]
    );
    assert_eq!(
        same_as_first!(BTreeSet<Decimal>, [[10, "9.5"], [9.5, "10.0"]]),
        [true]
    );
    assert_eq!(same_as_first!(Ranking, [[1, 2], [2, 1]]), [false]);
    assert_eq!(same_as_first!(Value, [[1, 2], [2, 1]]), [false]);
}

#[tokio::test]
async fn a_default_that_serde_does_not_write_is_the_same_given_or_omitted() {
    #[derive(Deserialize, Serialize, JsonSchema)]
    struct Written {
        #[serde(default, skip_serializing_if = "String::is_empty")]
        note: String,
    }
    #[derive(Default, PartialEq, Deserialize, JsonSchema)]
    enum Speed {
        Fast,
        #[default]
        Slow,
    }
    #[derive(PartialEq, Deserialize, JsonSchema)]
    struct Compared {
        #[serde(default)]
        speed: Speed,
    }
    assert_eq!(
        same_as_first!(Written, [{}, {"note": ""}, {"note": "a"}]),
        [true, false]
    );
    assert_eq!(
        same_as_first!(Compared, [{}, {"speed": "Slow"}, {"speed": "Fast"}]),
        [true, false]
    );
}

#[tokio::test]
async fn a_type_tidies_at_any_depth() {
    #[derive(PartialEq, Deserialize, Serialize, JsonSchema)]
    struct Mail {
        to: Vec<Lower>,
        #[serde(skip_serializing, default)]
        pin: String,
    }
    assert_eq!(
        same_as_first!(Mail, [{"to": ["a", "b"]}, {"to": ["A", "B"]}, {"to": ["b", "a"]}, {"to": ["a", "b"], "pin": "1"}]),
        [true, false, false]
    );
    let id = "0a1b2c3d-0000-4000-8000-00000000abcd";
    assert_eq!(
        same_as_first!(BTreeMap<Uuid, u8>, [{id: 1}, {id.to_uppercase(): 1}, {id: 2}]),
        [true, false]
    );
}

#[tokio::test]
async fn a_default_that_is_new_each_time_hides_no_repeat() {
    #[derive(PartialEq, Deserialize, Serialize, JsonSchema)]
    struct Ticket {
        #[serde(default = "draw")]
        id: u64,
    }
    fn draw() -> u64 {
        fastrand::u64(..)
    }
    assert_eq!(same_as_first!(Ticket, [{}, {}, {"id": 1}]), [true, false]);

    /// Open a ticket.
    #[tool]
    fn open(#[arg(default = draw())] _id: u64) {}
    let error = crate::build_error(tools![open]);
    assert!(error.contains("is new each time"), "{error}");
}

/// Lets every call through, after `read` has looked at it. Gives what was read last.
fn watched(registry: Registry, read: fn(&Request) -> Value) -> (Host, impl Fn() -> Value) {
    let seen = Arc::new(Mutex::new(Value::Null));
    let noted = seen.clone();
    let host = Host::new(registry.authorise(move |call: Request| {
        *noted.lock().unwrap() = read(&call);
        async { Ok(Decision::Allow) }
    }));
    (host, move || seen.lock().unwrap().clone())
}

#[tokio::test]
async fn an_authoriser_reads_defaults_and_tidied_text() {
    fn usual() -> Option<u64> {
        Some(50)
    }
    fn unlimited() -> i8 {
        -1
    }
    #[derive(PartialEq, Deserialize, Serialize, JsonSchema)]
    struct Grant {
        to: Lower,
        #[serde(default = "usual")]
        cents: Option<u64>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        tags: Vec<String>,
        #[serde(default = "unlimited")]
        #[schemars(range(min = 1))]
        days: i8,
    }
    /// Grant credit.
    #[tool]
    fn grant(#[arg(flatten)] _grant: Grant) {}

    let (host, seen) = watched(tools![grant], |call| {
        json!([
            call.argument::<Option<u64>>("cents").unwrap(),
            call.argument::<Option<i8>>("days").unwrap(),
            call.arguments(),
        ])
    });
    assert!(host.call("grant", json!({"to": "Ann"})).await.is_ok());
    assert_eq!(
        seen(),
        json!([50, -1, {"to": "ann", "cents": 50, "tags": []}])
    );
}

#[tokio::test]
async fn a_default_that_nobody_can_see_is_not_read_as_none() {
    #[derive(Default, Deserialize, JsonSchema)]
    enum Reach {
        #[default]
        Everyone,
    }
    #[derive(Deserialize, JsonSchema)]
    struct Post {
        #[serde(default)]
        _reach: Reach,
    }
    /// Post.
    #[tool]
    fn post(#[arg(flatten)] _post: Post) {}

    let (host, seen) = watched(tools![post], |call| {
        call.argument::<Option<Reach>>("_reach").is_err().into()
    });
    host.call("post", json!({})).await;
    assert_eq!(seen(), true);
}

#[tokio::test]
async fn a_default_that_changes_is_current_and_then_fixed_for_the_call() {
    static DAY: AtomicU32 = AtomicU32::new(1);
    fn today() -> u32 {
        DAY.load(SeqCst)
    }
    #[derive(Deserialize, JsonSchema)]
    struct Stay {
        #[serde(default = "today")]
        from: u32,
    }
    /// Book a room.
    #[tool]
    fn book(stay: Stay, #[arg(default = today(), range(max = 5))] paid: u32) -> [u32; 2] {
        [stay.from, paid]
    }

    // Midnight passes each time that the authoriser has looked.
    let (host, seen) = watched(tools![book], |call| {
        let arguments = call.arguments().clone();
        DAY.fetch_add(1, SeqCst);
        arguments
    });
    let published = || {
        host.dispatcher.definitions(&host.session)[0]
            .input_schema()
            .to_string()
    };
    assert!(published().contains(r#""default":1"#));
    for day in 1..=5 {
        let answer = host.call("book", json!({"stay": {}})).await;
        assert_eq!(answer.value(), Some(&json!([day, day])));
        assert_eq!(seen(), json!({"stay": {"from": day}, "paid": day}));
    }
    assert!(!published().contains("default"));
    let past_its_bound = host.call("book", json!({"stay": {}})).await;
    assert_eq!(past_its_bound.kind(), Some(ErrorKind::InvalidArguments));
}

#[tokio::test]
async fn an_approved_call_runs_with_the_defaults_that_were_shown() {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    fn next() -> u32 {
        NEXT.fetch_add(1, SeqCst)
    }
    fn today() -> String {
        "2030-01-31".into()
    }
    #[derive(Deserialize, JsonSchema)]
    struct Invoice {
        #[serde(default = "next")]
        number: u32,
        #[serde(default = "today")]
        _day: String,
    }
    /// Send an invoice.
    #[tool(approval)]
    fn send(invoice: Invoice) -> u32 {
        invoice.number
    }

    let host = Host::new(tools![send]);
    let tool = host.dispatcher.definition(&host.session, "send").unwrap();
    assert!(!tool.input_schema().to_string().contains("default"));
    let held = host.call("send", json!({"invoice": {}})).await;
    let pending = held.pending().unwrap();
    let answer = host
        .dispatcher
        .dispatch(&host.session, pending.approve())
        .await;
    assert!(answer.is_ok(), "{answer}");
    assert_eq!(answer.value(), pending.arguments()["invoice"].get("number"));
}

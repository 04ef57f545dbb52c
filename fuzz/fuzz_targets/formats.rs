//! Two spellings of a decimal, a UUID, a date, a time, a URL or an address, against the crates that
//! decode them: unequal values never share a key, and no spelling passes a bound that it breaks.

#![no_main]

use std::net::IpAddr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bigdecimal::{BigDecimal, Zero};
use chrono::{DateTime, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime};
use rust_decimal::Decimal;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tooldef::store::MemoryStore;
use tooldef::{Dispatcher, Envelope, Session, ToolCall, tool, tools};
use tooldef_fuzz::{block_on, choose};
use url::Url;
use uuid::Uuid;

type Equality = fn(&Value, &Value) -> bool;

/// Declares a keyed tool for each type, in the order that a seed's first digit counts in.
/// The keys are bare, since named ones never expire and would fill the store.
macro_rules! keyed_tools {
    ($($name:ident: $type:ty),* $(,)?) => {
        $(
            /// Take a value once.
            #[tool(idempotency_key)]
            async fn $name(value: $type) {
                let _ = value;
            }
        )*

        const TOOLS: &[(&str, Equality)] = &[$((stringify!($name), are_equal::<$type>)),*];

        static DISPATCHER: LazyLock<Dispatcher> = LazyLock::new(|| {
            let builder = Dispatcher::builder(tools![pay, $($name),*]);
            let builder = builder.store(Arc::new(MemoryStore::with_capacity(10_000_000, 4 << 30)));
            let second = Duration::from_secs(1);
            builder.retention(second).approval_lifetime(second).build().unwrap()
        });
    };
}

keyed_tools! {
    decimal: Decimal,
    big_decimal: BigDecimal,
    id: Uuid,
    link: Url,
    address: IpAddr,
    instant: DateTime<FixedOffset>,
    timestamp: jiff::Timestamp,
    local: NaiveDateTime,
    day: NaiveDate,
    time: NaiveTime,
}

/// Pay an amount.
#[tool(read_only)]
async fn pay(#[arg(range(min = 0.01, max = 500))] value: Decimal) {
    let bounds = Decimal::new(1, 2)..=Decimal::from(500);
    assert!(bounds.contains(&value), "a body ran on {value}");
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some(((tool, are_equal), text)) = choose(TOOLS, input) else {
        return;
    };
    let text = String::from_utf8_lossy(text);
    let Some((first, second)) = text.split_once('\n') else {
        return;
    };
    let (first, second) = (json!(first), json!(second));
    let session = new_conversation();
    send(&session, "pay", &first);
    if send(&session, tool, &first).is_ok() && send(&session, tool, &second).is_replay() {
        assert!(
            are_equal(&first, &second),
            "{first} and {second} are one key"
        );
    }
});

/// `Decimal` cannot read `0e44`, which reaches a tool because the dispatcher writes its exponent
/// out. `BigDecimal` judges such a pair. Any other spelling that its type cannot read is a failure.
fn are_equal<T: DeserializeOwned + PartialEq>(first: &Value, second: &Value) -> bool {
    match (T::deserialize(first), T::deserialize(second)) {
        (Ok(first), Ok(second)) => first == second,
        _ => any_decimal(first) == any_decimal(second),
    }
}

/// Zero is zero under any exponent, even one that is too long for `BigDecimal`.
fn any_decimal(value: &Value) -> BigDecimal {
    let text = value.as_str().unwrap();
    let mantissa: BigDecimal = text.split(['e', 'E']).next().unwrap().parse().unwrap();
    if mantissa.is_zero() {
        return mantissa;
    }
    text.parse().unwrap()
}

/// A session in which no earlier input has left a record.
fn new_conversation() -> Session {
    static CONVERSATIONS: AtomicU64 = AtomicU64::new(0);
    Session::new(()).with_id(CONVERSATIONS.fetch_add(1, Ordering::Relaxed).to_string())
}

fn send(session: &Session, tool: &str, value: &Value) -> Envelope {
    block_on(DISPATCHER.dispatch(session, ToolCall::new(tool, json!({"value": value}))))
}

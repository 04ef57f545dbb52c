//! One value is one key, and two values are never one. The types' own parsers are the oracle.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use bigdecimal::BigDecimal;
use chrono::{DateTime, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, Utc};
use fastrand::Rng;
use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::Url;
use uuid::Uuid;

use crate::{Harness, pick};

/// A [`Harness`] whose tool is keyed by a `v` of this type, and returns a number that tells its runs apart.
macro_rules! keyed {
    ($kind:ty) => {{
        /// Do something once.
        #[tooldef::tool(idempotency_key = "echo:{v}")]
        async fn echo(v: $kind) -> u64 {
            let _ = v;
            fastrand::u64(..)
        }
        Harness::new(tooldef::tools![echo])
    }};
}

/// The run that answers a call with this `v`. Calls share a run if and only if they share a key.
fn run_of(harness: &Harness, v: &Value) -> Option<Value> {
    let session = tooldef::Session::new(()).with_scope("tenant");
    let call = tooldef::ToolCall::new("echo", json!({ "v": v }));
    let envelope = harness
        .runtime
        .block_on(harness.dispatcher.dispatch(&session, call));
    assert!(
        envelope.is_ok() || !envelope.violations().is_empty(),
        "{v} gave {envelope}"
    );
    envelope.value().cloned()
}

/// Sends the spellings that the manual lists, and damaged copies of them. Unequal values must never
/// share a key, and equal values in listed spellings always must.
fn keys_follow_values<T>(harness: Harness, listed: fn(&mut Rng) -> String)
where
    T: DeserializeOwned + PartialEq + Debug,
{
    let rng = &mut Rng::with_seed(1);
    let mut seen: Vec<(String, bool, T, Value)> = Vec::new();
    let mut merged = 0;
    for _ in 0..700 {
        let mut text = listed(rng);
        let is_listed = rng.bool();
        if !is_listed {
            let start = rng.usize(..=text.len());
            let end = text.len().min(start + rng.usize(..2));
            let scraps = [
                "", "0", "1", "9", "A", " ", "-", "+", ":", ".", "/", "@", "_",
            ];
            text.replace_range(start..end, pick(rng, &scraps));
        }
        let Some(run) = run_of(&harness, &json!(text)) else {
            assert!(!is_listed, "{text} is refused");
            continue;
        };
        let value: T = serde_json::from_value(json!(text)).unwrap();
        for (earlier, was_listed, earlier_value, earlier_run) in &seen {
            if run == *earlier_run {
                assert_eq!(value, *earlier_value, "{text} and {earlier} are one key");
                merged += usize::from(text != *earlier);
            } else if is_listed && *was_listed {
                assert_ne!(value, *earlier_value, "{text} and {earlier} are two keys");
            }
        }
        seen.push((text, is_listed, value, run));
    }
    assert!(merged > 50, "{merged}");
}

macro_rules! check {
    ($listed:expr => $($kind:ty),+) => {
        $(keys_follow_values::<$kind>(keyed!($kind), $listed);)+
    };
}

fn in_any_case(rng: &mut Rng, text: &str) -> String {
    let in_either = |letter: char| pick(rng, &[letter, letter.to_ascii_uppercase()]);
    text.chars().map(in_either).collect()
}

#[test]
fn uuids() {
    fn uuid(rng: &mut Rng) -> String {
        let id = Uuid::from_u128((0xabc << pick(rng, &[0, 40, 100])) + rng.u128(..3));
        let digits = in_any_case(rng, &id.to_string());
        match rng.u8(..4) {
            0 => digits.replace('-', ""),
            1 => format!("urn:uuid:{digits}"),
            2 => format!("{{{digits}}}"),
            _ => digits,
        }
    }
    check!(uuid => Uuid);
}

#[test]
fn decimals() {
    fn decimal(rng: &mut Rng) -> String {
        let sign = pick(rng, &["", "-"]);
        let whole = pick(rng, &["0", "1", "01", "10", "100", "12345678901234567"]);
        let fraction = pick(rng, &["", ".0", ".00", ".1", ".10", ".01", ".00000001"]);
        format!(
            "{sign}{whole}{fraction}{}",
            pick(rng, &["", "", "e1", "E2"])
        )
    }
    check!(decimal => Decimal, BigDecimal);
}

fn time(rng: &mut Rng) -> String {
    let time = pick(rng, &["00:00:00", "00:30:00", "23:30:00", "23:59:59"]);
    let fraction = pick(rng, &["", ".0", ".000", ".5", ".500", ".000000001"]);
    format!("{time}{fraction}")
}

#[test]
fn instants() {
    fn instant(rng: &mut Rng) -> String {
        let days = ["2023-12-31", "2024-02-28", "2024-02-29", "2100-02-28"];
        let utc = format!("{}T{}Z", pick(rng, &days), time(rng));
        let offset = FixedOffset::east_opt(pick(rng, &[0, 60, -60, 345, -720]) * 60).unwrap();
        let local = DateTime::parse_from_rfc3339(&utc).unwrap();
        let local = local.with_timezone(&offset).to_rfc3339();
        match rng.u8(..4) {
            0 => utc,
            1 => utc.to_lowercase(),
            2 => local.replace('T', " "),
            _ => local,
        }
    }
    check!(instant => DateTime<Utc>, DateTime<FixedOffset>, jiff::Timestamp);
}

#[test]
fn local_dates_and_times() {
    fn date(rng: &mut Rng) -> String {
        let month = pick(rng, &["1", "01", "11"]);
        format!("2030-{month}-{}", pick(rng, &["1", "01", "11", "10"]))
    }
    fn date_and_time(rng: &mut Rng) -> String {
        format!("2030-01-0{}T{}", rng.u8(1..3), time(rng))
    }
    fn short_time(rng: &mut Rng) -> String {
        let long = time(rng);
        pick(rng, &[&long[..5], &long]).to_owned()
    }
    check!(date => NaiveDate);
    check!(date_and_time => NaiveDateTime, jiff::civil::DateTime);
    check!(short_time => NaiveTime, jiff::civil::Time);
}

#[test]
fn a_zoned_time_keeps_its_offset() {
    let first = json!("2030-01-31T09:30:00+01:00[+01:00]");
    let same = json!("2030-01-31 09:30+01:00[+01:00]");
    let elsewhere = json!("2030-01-31T10:30:00+02:00[+02:00]");
    assert!(is_one_key(keyed!(jiff::Zoned), first.clone(), same));
    assert!(!is_one_key(keyed!(jiff::Zoned), first, elsewhere));
}

#[test]
fn urls() {
    fn url(rng: &mut Rng) -> String {
        let scheme = pick(rng, &["http", "https", "wss"]);
        let host = pick(rng, &["a.example", "192.0.2.1", "[2001:db8::a]"]);
        format!(
            "{}://{}{}{}{}",
            in_any_case(rng, scheme),
            pick(rng, &["", "", "", "me@", "Me@"]),
            in_any_case(rng, host),
            pick(rng, &["", ":80", ":443"]),
            pick(rng, &["", "/", "/a", "/A", "?a"]),
        )
    }
    check!(url => Url);
}

#[test]
fn addresses() {
    fn v6(rng: &mut Rng) -> String {
        let forms = [
            "::ffff:102:_",
            "0:0:0:0:0:ffff:0102:000_",
            "::ffff:1.2.0._",
            "a::_",
            "a:0::0_",
        ];
        let form = pick(rng, &forms);
        in_any_case(rng, form).replace('_', pick(rng, &["1", "2"]))
    }
    fn either(rng: &mut Rng) -> String {
        let v6 = v6(rng);
        pick(rng, &["1.2.0.1", "1.2.0.2", &v6, &v6]).to_owned()
    }
    check!(v6 => Ipv6Addr);
    check!(either => IpAddr);
    assert!(!is_one_key(
        keyed!(Ipv4Addr),
        json!("1.2.0.1"),
        json!("1.2.0.10")
    ));
}

#[track_caller]
fn is_one_key(harness: Harness, first: Value, second: Value) -> bool {
    run_of(&harness, &first).unwrap() == run_of(&harness, &second).unwrap()
}

const LOWER: &str = "0a1b2c3d-0000-4000-8000-00000000abcd";
const UPPER: &str = "0A1B2C3D-0000-4000-8000-00000000ABCD";

#[test]
fn spellings_are_equal_at_any_depth_whatever_the_enclosing_type() {
    #[derive(Deserialize, JsonSchema)]
    #[serde(tag = "of")]
    #[expect(dead_code)]
    enum Target {
        Note { id: String },
        Order { id: Uuid, total: Option<Decimal> },
        Batch { all: BTreeMap<String, (u8, Target)> },
    }
    let batch = |inner: Value| json!({ "of": "Batch", "all": { "a": [1, inner] } });
    let order = |id, total: Value| batch(json!({ "of": "Order", "id": id, "total": total }));
    let note = |id| batch(json!({ "of": "Note", "id": id }));
    let first = order(LOWER, json!(10.5));
    assert!(is_one_key(
        keyed!(Target),
        first,
        order(UPPER, json!("10.50"))
    ));
    assert!(!is_one_key(keyed!(Target), note(LOWER), note(UPPER)));
}

#[test]
fn an_untagged_enum_is_keyed_by_the_variant_that_serde_takes() {
    #[derive(Deserialize, JsonSchema)]
    #[serde(untagged)]
    enum Either<A, B> {
        First(A),
        Second(B),
    }
    assert!(is_one_key(
        keyed!(Either<Uuid, String>),
        json!(LOWER),
        json!(UPPER)
    ));
    assert!(!is_one_key(
        keyed!(Either<String, Uuid>),
        json!(LOWER),
        json!(UPPER)
    ));
    // Both fill the key's template alike, but they are two values, so one is no repeat of the other.
    let harness = keyed!(Either<u32, Decimal>);
    assert_eq!(harness.send("10")["ok"], true);
    assert_eq!(harness.send(r#""10""#)["detail"]["kind"], "conflict");
    // jiff refuses the first, which is then text.
    let harness = keyed!(Either<jiff::civil::Date, String>);
    assert!(!is_one_key(harness, json!("2030-1-1"), json!("2030-01-01")));
}

#[test]
fn a_string_without_a_format_stays_as_sent() {
    assert!(!is_one_key(keyed!(String), json!(LOWER), json!(UPPER)));
    assert!(!is_one_key(keyed!(Value), json!("1.0"), json!("1.00")));
    assert!(!is_one_key(
        keyed!(Url),
        json!("s3://Bucket/a"),
        json!("s3://bucket/a")
    ));
}

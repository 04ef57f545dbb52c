//! Serves, over standard input and output, tools that return awkward values of money, ids, dates
//! and other types. `.ci/mcp/run` has the official TypeScript clients check each result against
//! its output schema.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::str::FromStr;

use bigdecimal::BigDecimal;
use chrono::{DateTime, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, Utc, Weekday};
use jiff::{SignedDuration, Span, Timestamp, Zoned, civil, tz};
use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::Serialize;
use tooldef::{Dispatcher, Registry, Session, mcp, tool};
use url::Url;
use uuid::Uuid;

/// Before 2026-07-28, only an object has an output schema.
#[derive(Serialize, JsonSchema)]
struct Values<T> {
    values: Vec<T>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(extend("multipleOf" = 0.01))]
struct Euros<T>(T);

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
enum IdOrName {
    Id(Uuid),
    Name(String),
}

#[derive(Serialize, JsonSchema)]
enum Contact {
    Email(#[schemars(email)] String),
    Phone(#[schemars(regex(pattern = r"^\d{3}\-\d{4}$"))] String),
    Handle(#[schemars(regex(pattern = r"(?i)^[\w-.]+$"))] String),
    Country(#[schemars(regex(pattern = r"^[A-Z]{2}$"))] String),
}

fn parsed<T: FromStr<Err: std::fmt::Debug>>(texts: &[&str]) -> Vec<T> {
    texts
        .iter()
        .map(|text| text.parse().expect("a valid sample"))
        .collect()
}

/// Declares a tool for each line, and `samples`, which lists them.
macro_rules! samples {
    ($($name:ident: $kind:ty = $values:expr;)*) => {
        $(
            /// Return some values.
            #[tool(read_only)]
            fn $name() -> Values<$kind> {
                Values { values: Vec::from($values) }
            }
        )*

        fn samples() -> Registry {
            tooldef::tools![$($name),*]
        }
    };
}

samples! {
    decimals: Decimal = [Decimal::MIN, Decimal::ZERO, Decimal::new(1990, 2), Decimal::new(1, 28)];
    big_decimals: BigDecimal = parsed(&["-19.90", "1e400", "1e-400", "0"]);
    euros: Euros<Decimal> = [Euros(Decimal::new(1999, 2))];
    float_euros: Euros<f64> = [Euros(19.99), Euros(0.07)];
    ids: Uuid = [Uuid::nil(), Uuid::max()];
    ids_or_names: IdOrName = [IdOrName::Id(Uuid::max()), IdOrName::Name("Ada".into())];
    counts_by_id: BTreeMap<Uuid, u64> = [BTreeMap::from([(Uuid::nil(), u64::MAX)])];
    large_ids: BTreeSet<u64> = [BTreeSet::from([u64::MAX - 1, u64::MAX])];
    dates: NaiveDate = [NaiveDate::MIN, NaiveDate::default(), NaiveDate::MAX];
    times: NaiveTime = parsed(&["00:00:00", "23:59:60.5"]);
    local_times: NaiveDateTime = [NaiveDateTime::MIN, NaiveDateTime::default(), NaiveDateTime::MAX];
    instants: DateTime<Utc> = [DateTime::<Utc>::MIN_UTC, DateTime::UNIX_EPOCH, DateTime::<Utc>::MAX_UTC];
    offset_instants: DateTime<FixedOffset> = parsed(&["2030-01-31T09:30:60.25+05:45"]);
    weekdays: Weekday = [Weekday::Mon, Weekday::Sun];
    jiff_dates: civil::Date = [civil::Date::MIN, civil::Date::MAX];
    jiff_times: civil::Time = [civil::Time::MIN, civil::Time::MAX];
    jiff_local_times: civil::DateTime = [civil::DateTime::MIN, civil::DateTime::MAX];
    jiff_instants: Timestamp = [Timestamp::MIN, Timestamp::MAX];
    jiff_zoned: Zoned = [Timestamp::UNIX_EPOCH.to_zoned(tz::TimeZone::fixed(tz::offset(-5)))];
    jiff_spans: Span = parsed(&["PT0S", "-P1Y2W3DT0.5S"]);
    jiff_durations: SignedDuration = [SignedDuration::MIN, SignedDuration::from_millis(1500)];
    durations: std::time::Duration = [std::time::Duration::MAX];
    urls: Url = parsed(&["https://example.com/?filter[size]=9&font=Lato|Roboto&off=50%", "mailto:a@example.com"]);
    addresses: IpAddr = parsed(&["192.0.2.1", "2001:db8::a"]);
    ipv4_addresses: Ipv4Addr = [Ipv4Addr::UNSPECIFIED, Ipv4Addr::BROADCAST];
    ipv6_addresses: Ipv6Addr = parsed(&["::", "::ffff:192.0.2.1"]);
    sockets: SocketAddr = parsed(&["[2001:db8::a]:80"]);
    patches: Option<Option<String>> = [None, Some(None), Some(Some("B12".into()))];
    tuples: (char, i64, f32) = [('🦀', i64::MIN, f32::MAX)];
    contacts: Contact = [
        Contact::Email("jörg@localhost".into()),
        Contact::Phone("555-0100".into()),
        Contact::Handle("Ada-1".into()),
        Contact::Country("IE".into()),
    ];
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let dispatcher = Dispatcher::builder(samples()).build()?;
    Ok(mcp::Server::new(dispatcher)
        .serve_stdio(Session::new(()))
        .await?)
}

//! A string that its type refuses is told the form that is wanted, with an example.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;
use uuid::Uuid;

use crate::{expected, paths, value};

#[test]
fn each_format_is_named_with_an_example_that_its_type_takes() {
    for (harness, sent, words) in [
        (typed!(NaiveDate), "04/03/2026", "YYYY-MM-DD"),
        (typed!(NaiveDate), "2026-02-30", "a date that exists"),
        (typed!(jiff::civil::Date), "2026-3-4", "YYYY-MM-DD"),
        (typed!(DateTime<Utc>), "2026-03-04T11:00:00", "its offset"),
        (typed!(jiff::Timestamp), "2026-03-04", "its offset"),
        (typed!(NaiveDateTime), "2026-03-04T11:00:00Z", "no offset"),
        (typed!(jiff::civil::DateTime), "tomorrow", "no offset"),
        (typed!(NaiveTime), "9am", "HH:MM:SS"),
        (typed!(jiff::civil::Time), "25:00", "HH:MM:SS"),
        (typed!(jiff::SignedDuration), "soon", "ISO 8601"),
        (typed!(Uuid), "order-7", "a UUID"),
        (typed!(Url), "example.com/page", "its scheme"),
        (typed!(Url), "https://", "its scheme"),
        (typed!(IpAddr), "localhost", "an IP address"),
        (typed!(Ipv4Addr), "192.0.2.256", "an IPv4 address"),
        (typed!(Ipv6Addr), "192.0.2.1", "an IPv6 address"),
        (typed!(rust_decimal::Decimal), "$1,000", "a decimal number"),
    ] {
        let envelope = harness.send(&json!(sent).to_string());
        let form = expected(&envelope);
        assert!(form.contains(words), "{sent}: {form}");
        let (_, example) = form.split_once("such as ").unwrap();
        let example = example.split(' ').next().unwrap().trim_matches('"');
        value(&harness.send(&json!(example).to_string()));
    }
}

#[test]
fn a_value_of_another_type_is_told_the_form_too() {
    assert!(expected(&typed!(NaiveDate).send("20260304")).contains("YYYY-MM-DD"));
    assert!(expected(&typed!(Uuid).call("echo", "{}")).starts_with("a UUID"));
}

#[test]
fn the_string_is_found_where_serde_loses_its_place() {
    #[derive(Serialize, Deserialize, JsonSchema)]
    struct Stay {
        guest: Uuid,
        nights: Vec<NaiveDate>,
    }
    #[derive(Serialize, Deserialize, JsonSchema)]
    #[serde(tag = "op")]
    enum Tagged {
        Book(Stay),
        Cancel,
    }
    #[derive(Serialize, Deserialize, JsonSchema)]
    #[serde(untagged)]
    enum Untagged {
        Id(u32),
        Stay(Stay),
    }
    #[derive(Serialize, Deserialize, JsonSchema)]
    struct Flat {
        #[serde(flatten)]
        stay: Stay,
    }
    let stay = json!({ "guest": Uuid::nil(), "nights": ["2026-03-04", "5 March"] });
    let mut tagged = stay.clone();
    tagged["op"] = "Book".into();
    for envelope in [
        typed!(Stay).send(&stay.to_string()),
        typed!(Tagged).send(&tagged.to_string()),
        typed!(Untagged).send(&stay.to_string()),
        typed!(Flat).send(&stay.to_string()),
    ] {
        assert_eq!(paths(&envelope), ["/v/nights/1"]);
        assert!(expected(&envelope).contains("YYYY-MM-DD"), "{envelope}");
    }
}

#[test]
fn a_set_cannot_hold_one_value_in_two_spellings() {
    let id = Uuid::max().to_string();
    let envelope = typed!(BTreeSet<Uuid>).send(&json!([id, id.to_uppercase()]).to_string());
    assert_eq!(expected(&envelope), "an array without repeated items");
}

#[test]
fn a_map_takes_a_formatted_key() {
    let harness = typed!(BTreeMap<NaiveDate, u8>);
    assert_eq!(
        harness.received(r#"{"2026-03-04":1}"#),
        r#"{"2026-03-04":1}"#
    );
    assert_eq!(paths(&harness.send(r#"{"4 March":1}"#)), ["/v/4 March"]);
}

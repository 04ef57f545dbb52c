//! Dates that chrono alone would read as days in the first centuries.

use chrono::{DateTime, FixedOffset, NaiveDate, NaiveDateTime};
use serde_json::json;

#[test]
fn a_short_year_is_refused_at_any_depth() {
    for day in ["15-03-24", "1-2-3", " 31-01-05", "203-01-31"] {
        echo!(NaiveDate).refuses(json!(day), &[""]);
    }
    echo!(NaiveDateTime).refuses(json!("15-03-24T09:30:00"), &[""]);
    echo!(DateTime<FixedOffset>).refuses(json!("15-03-24T09:30:00-01:00"), &[""]);
    echo!(Vec<Option<NaiveDate>>).refuses(json!(["2015-03-24", null, "15-03-24"]), &["/2"]);
}

#[test]
fn a_whole_year_and_a_string_beside_it_are_taken() {
    echo!(NaiveDate).accepts(json!("0015-03-24"));
    assert_eq!(
        echo!(NaiveDate).send(&json!("2015-3-4")),
        Ok(json!("2015-03-04"))
    );
    echo!(DateTime<FixedOffset>).accepts(json!("2015-03-24T09:30:00-01:00"));
    echo!((NaiveDate, String)).accepts(json!(["2015-03-24", "15-03-24"]));
}

//! Schemas as servers in other languages write them.

use serde_json::json;

use crate::{Harness, paths};

#[test]
fn a_format_is_a_description_in_every_draft() {
    for draft in ["04", "06", "07"] {
        for (format, sent) in [
            ("uri", "https://de.wikipedia.org/wiki/Köln?filter[a]=x|y"),
            ("date-time", "2026-01-31T09:30:00"),
            ("idn-email", "nobody"),
            ("idn-hostname", "-"),
        ] {
            let dialect = format!("http://json-schema.org/draft-{draft}/schema#");
            let harness = Harness::echo(json!({ "$schema": dialect, "format": format }));
            let sent = json!(sent).to_string();
            assert_eq!(harness.received(&sent), sent);
        }
    }
}

#[test]
fn a_dialect_whose_host_is_in_capitals_is_enforced() {
    let harness = Harness::echo(json!({
        "$schema": "http://JSON-Schema.org/draft-07/schema#",
        "type": "integer",
        "minimum": 1,
        "multipleOf": 2,
    }));
    assert_eq!(harness.received("2"), "2");
    for bad in ["0", "3", "0.7"] {
        assert_eq!(paths(&harness.send(bad)), ["/v"], "{bad}");
    }
}

#[test]
fn a_pattern_that_javascript_takes_is_enforced() {
    for (pattern, good, bad) in [
        (r"^[\w-.]+$", "a-b.c", "a,b"),
        (r"^[\w-\.]+@([\w-]+\.)+[\w-]{2,4}$", "a.b@c-d.de", "a@b"),
        (r"^{[a-z]+}$", "{id}", "id"),
        (r"^[^]{2}$", "a\n", "a"),
        (r"^[[a]+]$", "[a]", "a"),
    ] {
        let harness = Harness::echo(json!({ "pattern": pattern }));
        let good = json!(good).to_string();
        assert_eq!(harness.received(&good), good, "{pattern}");
        let envelope = harness.send(&json!(bad).to_string());
        assert_eq!(paths(&envelope), ["/v"], "{pattern}");
    }
}

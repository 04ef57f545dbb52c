//! The manifest that an application committed before the upgrade.

use std::sync::Arc;

use serde_json::{Value, json};
use tooldef::manifest::{Manifest, Severity};
use tooldef::store::MemoryStore;

use crate::site::SECOND;
use crate::tools::dispatcher;

fn today() -> Manifest {
    Manifest::of(&dispatcher(Arc::new(MemoryStore::new())))
}

#[test]
fn the_upgrade_is_no_change() {
    let old: Manifest = SECOND.read("manifest.json").parse().unwrap();
    assert_eq!(old.compare(&today()), []);
}

#[test]
fn a_template_that_would_miss_the_old_records_is_unsafe() {
    let old: Manifest = SECOND.read("manifest.json").parse().unwrap();
    let mistakes = [
        ("repay", "repay:{order}"),
        ("billing_repay", "repay:{order}"),
        ("ship", "ship:{parcel}"),
    ];
    for (tool, template) in mistakes {
        let mut new: Value = today().to_string().parse().unwrap();
        new["tools"][tool]["idempotency_key"] = json!({"named": template});
        let changes = old.compare(&new.to_string().parse().unwrap());
        let grades: Vec<_> = changes
            .iter()
            .map(|change| (change.tool(), change.severity()))
            .collect();
        assert_eq!(grades, [(tool, Severity::Unsafe)]);
    }
}

#[test]
fn only_a_registrys_prefix_leads_to_records_under_a_longer_name() {
    let old: Manifest = SECOND.read("manifest.json").parse().unwrap();
    let mut new: Value = today().to_string().parse().unwrap();
    // It is now a function called `billing_repay`, which looks under `payout` and its own name.
    let entry = new["tools"]["billing_repay"].as_object_mut().unwrap();
    assert_eq!(entry.remove("prefix"), Some("billing_".into()));
    let changes = old.compare(&new.to_string().parse().unwrap());
    assert_eq!(changes[0].severity(), Severity::Unsafe);
}

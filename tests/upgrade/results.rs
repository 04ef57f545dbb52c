//! Calls that finished before the upgrade.

use serde_json::json;
use tooldef::{DeskError, ErrorKind};

use crate::site::{MINUTES, SECOND, Site, Upgrade, YEARS};

crate::on_each_store![
    a_named_key_finds_its_result,
    a_named_key_never_expires,
    other_arguments_conflict_and_leave_the_result,
    other_scopes_actors_and_orders_are_free,
    each_spelling_that_the_release_knew_is_a_repeat,
    a_failure_stands_until_it_is_forgotten,
    host_keys_and_bare_keys_last_as_long_as_their_results,
    a_forgotten_key_runs_once_more_and_forwards_a_new_key,
];

fn named_keys(site: &Site) -> Vec<&'static str> {
    let mut names = vec![
        "refund",
        "resolved refund",
        "charge",
        "prefixed",
        "prefixed twice",
        "prefixed with its own first word",
        "renamed",
        "renamed and prefixed",
        "renamed by the builder",
        "uuid and integer",
        "other spelling",
        "other decimal",
        "defaults left out",
        "nulls",
        "nested defaults",
        "defaults spelt out",
    ];
    if site.release == SECOND {
        names.extend(["per actor", "flattened"]);
    }
    names
}

async fn a_named_key_finds_its_result(upgrade: Upgrade) {
    let site = upgrade.after(MINUTES).await;
    for name in named_keys(&site) {
        let call = site.call(name).under_a_new_id();
        // The first repeat moves the record, and the second finds it in its new place.
        site.assert_replayed(&call).await;
        site.assert_replayed(&call).await;
    }
}

async fn a_named_key_never_expires(upgrade: Upgrade) {
    let site = upgrade.after(YEARS).await;
    // A store's first write also deletes what has expired.
    site.run(&site.call("refund").with("order", "Z9")).await;
    for name in named_keys(&site) {
        for _ in 0..2 {
            let envelope = site.repeat(&site.call(name)).await;
            assert!(envelope.to_string().contains("already done"), "{envelope}");
        }
    }
}

async fn other_arguments_conflict_and_leave_the_result(upgrade: Upgrade) {
    let site = upgrade.after(MINUTES).await;
    let call = site.call("refund");
    for _ in 0..2 {
        let envelope = site.repeat(&call.clone().with("cents", 901)).await;
        assert_eq!(envelope.kind(), Some(ErrorKind::Conflict));
        site.assert_replayed(&call).await;
    }
}

async fn other_scopes_actors_and_orders_are_free(upgrade: Upgrade) {
    let site = upgrade.after(MINUTES).await;
    let call = site.call("refund");
    site.run(&call.clone().with("order", "Z9")).await;
    if site.release == SECOND {
        let mut call = site.call("per actor");
        call.actor = Some("bob".into());
        site.run(&call).await;
    }
    let elsewhere = site.session(&call).with_scope("another tenant");
    let envelope = site.dispatcher.dispatch(&elsewhere, call.to_call()).await;
    assert_eq!(json!(envelope)["value"], "after");
}

async fn each_spelling_that_the_release_knew_is_a_repeat(upgrade: Upgrade) {
    let site = upgrade.after(MINUTES).await;
    site.assert_replayed(&site.call("defaults left out").with("seats", 1))
        .await;
    site.assert_replayed(&site.call("nested defaults").with(
        "address",
        json!({"street": "High St", "floor": null, "country": ""}),
    ))
    .await;

    let call = site.call("uuid and integer");
    let parcel = call.arguments["parcel"].as_str().unwrap().to_uppercase();
    site.assert_replayed(&call.with("parcel", parcel)).await;

    for name in ["other spelling", "other decimal"] {
        let call = site.call(name);
        // The first release knew only the spelling that it was sent, so that must come once.
        if site.release != SECOND {
            site.assert_replayed(&call).await;
        }
        let invoice = call.arguments["invoice"].as_str().unwrap().to_lowercase();
        let amount = format!("{}0", call.arguments["amount"].as_str().unwrap());
        site.assert_replayed(&call.with("invoice", invoice).with("amount", amount))
            .await;
    }
}

async fn a_failure_stands_until_it_is_forgotten(upgrade: Upgrade) {
    for age in [MINUTES, YEARS] {
        let site = upgrade.after(age).await;
        let call = site.call("failed refund");
        for _ in 0..2 {
            let envelope = site.repeat(&call).await;
            assert_eq!(envelope.kind(), Some(ErrorKind::Failed));
            assert!(envelope.to_string().contains("the bank hung up"));
        }
        let desk = site.dispatcher.desk("tenant");
        desk.forget(&site.session(&call), call.to_call(), "operator")
            .await
            .unwrap();
        site.run(&call).await;
    }
}

async fn host_keys_and_bare_keys_last_as_long_as_their_results(upgrade: Upgrade) {
    let fresh = upgrade.after(MINUTES).await;
    let expired = upgrade.after(YEARS).await;
    for name in ["host key", "forwarded host key", "bare", "resend"] {
        fresh.assert_replayed(&fresh.call(name)).await;
        fresh
            .assert_replayed(&fresh.call(name).under_a_new_id())
            .await;
        expired.run(&expired.call(name)).await;
    }
    // Its caller was answered `timeout`, so only its resend marker leads to it.
    fresh
        .assert_replayed(&fresh.call("late bare").under_a_new_id())
        .await;
}

async fn a_forgotten_key_runs_once_more_and_forwards_a_new_key(upgrade: Upgrade) {
    for (age, is_repeated_first) in [(MINUTES, false), (MINUTES, true), (YEARS, false)] {
        let site = upgrade.after(age).await;
        let desk = site.dispatcher.desk("tenant");
        for name in named_keys(&site) {
            let call = site.call(name);
            let session = site.session(&call);
            if is_repeated_first {
                site.assert_replayed(&call).await;
            }
            desk.forget(&session, call.to_call(), "operator")
                .await
                .unwrap();
            let again = desk.forget(&session, call.to_call(), "operator").await;
            assert!(matches!(again, Err(DeskError::NotFinished)), "{again:?}");
            if let Some(forwarded) = site.run(&call).await {
                assert_ne!(Some(forwarded), call.forwarded);
            }
            assert_eq!(json!(site.repeat(&call).await)["value"], "after");
        }
    }
}

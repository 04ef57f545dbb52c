//! Calls whose outcome was unknown at the upgrade.

use serde_json::json;
use tooldef::{ErrorKind, Resolution, ResolveError};

use crate::site::{HOURS, MINUTES, OldCall, SECOND, Site, Upgrade, YEARS};

crate::on_each_store![
    each_is_listed_as_it_was_made,
    none_runs_until_it_is_resolved,
    one_that_was_done_is_replayed,
    one_that_was_not_done_runs_once,
    a_resend_forwards_the_first_key,
    another_spelling_comes_to_the_same_call,
    overlapping_calls_must_each_be_resolved,
];

const KEEP_THEIR_KEY: [&str; 5] = [
    "unknown refund",
    "refund whose process died",
    "unknown host key",
    "unknown bare",
    "unknown bare without an id",
];
const FORWARD_THEIR_KEY: [&str; 6] = [
    "unknown charge",
    "unknown prefixed",
    "unknown renamed",
    "unknown other spelling",
    "unknown forwarded host key",
    "unknown forwarded bare",
];

fn all(site: &Site) -> impl Iterator<Item = OldCall> {
    KEEP_THEIR_KEY
        .iter()
        .chain(&FORWARD_THEIR_KEY)
        .map(|name| site.call(name))
}

async fn assert_unknown(site: &Site, call: &OldCall) {
    let envelope = site.repeat(call).await;
    assert_eq!(
        envelope.kind(),
        Some(ErrorKind::OutcomeUnknown),
        "{envelope}"
    );
}

async fn each_is_listed_as_it_was_made(upgrade: Upgrade) {
    let site = upgrade.after(YEARS).await;
    let everywhere = site.dispatcher.unknown_calls(None, 100).await.unwrap();
    let overlapping = 2;
    assert_eq!(everywhere.len(), all(&site).count() + overlapping);
    for call in all(&site) {
        let [unknown] = site.unknown(&call).await.try_into().unwrap();
        assert!(everywhere.iter().any(|listed| listed.id() == unknown.id()));
        assert_eq!((unknown.scope(), unknown.session_id()), ("tenant", "chat"));
        assert_eq!(unknown.call_id(), call.id.as_deref());
        assert_eq!(unknown.actor(), call.actor.as_deref());
        assert_eq!(unknown.idempotency_key(), call.host_key.as_deref());
        let age = unknown.started_at().elapsed().unwrap();
        assert!((YEARS..YEARS + HOURS).contains(&age));
        if let Some(forwarded) = call.forwarded {
            assert_eq!(unknown.forwarded_key().to_string(), forwarded);
        }
    }
    assert!(
        site.dispatcher
            .desk("another tenant")
            .unknown(100)
            .await
            .unwrap()
            .is_empty()
    );
}

async fn none_runs_until_it_is_resolved(upgrade: Upgrade) {
    for age in [HOURS, YEARS] {
        let site = upgrade.after(age).await;
        for call in all(&site) {
            assert_unknown(&site, &call.clone().under_a_new_id()).await;
            assert_unknown(&site, &call).await;
            assert_eq!(site.unknown(&call).await.len(), 1);
        }
    }
}

/// Resolves `call`, by an id that was listed before the model sent it again.
async fn resolve(site: &Site, call: &OldCall, resolution: Resolution) {
    let [unknown] = site.unknown(call).await.try_into().unwrap();
    assert_unknown(site, call).await;
    let desk = site.dispatcher.desk("tenant");
    desk.resolve(unknown.id(), resolution, "operator")
        .await
        .unwrap();
    let again = desk
        .resolve(unknown.id(), Resolution::NotDone, "operator")
        .await;
    assert!(matches!(again, Err(ResolveError::NotUnknown)), "{again:?}");
    assert!(site.unknown(call).await.is_empty());
}

async fn one_that_was_done_is_replayed(upgrade: Upgrade) {
    let site = upgrade.after(HOURS).await;
    for call in all(&site) {
        resolve(&site, &call, Resolution::Done(json!("before"))).await;
        site.assert_replayed(&call.clone().under_a_new_id()).await;
        site.assert_replayed(&call).await;
    }

    // Here no repeat has moved the record before it is resolved.
    let site = upgrade.after(HOURS).await;
    for call in all(&site) {
        let [unknown] = site.unknown(&call).await.try_into().unwrap();
        let done = Resolution::Done(json!("before"));
        let resolved = site.dispatcher.resolve_as("operator", unknown.id(), done);
        resolved.await.unwrap();
        site.assert_replayed(&call).await;
    }
}

async fn one_that_was_not_done_runs_once(upgrade: Upgrade) {
    let site = upgrade.after(HOURS).await;
    for call in all(&site) {
        resolve(&site, &call, Resolution::NotDone).await;
        site.run(&call).await;
        assert!(site.repeat(&call).await.is_replay());
    }
}

async fn a_resend_forwards_the_first_key(upgrade: Upgrade) {
    let site = upgrade.after(MINUTES).await;
    for name in FORWARD_THEIR_KEY {
        let call = site.call(name).under_a_new_id();
        assert_eq!(site.run(&call).await, call.forwarded);
        assert!(site.repeat(&call).await.is_replay());
        assert!(site.unknown(&call).await.is_empty());
    }
}

async fn another_spelling_comes_to_the_same_call(upgrade: Upgrade) {
    let respell = |call: OldCall| {
        let invoice = call.arguments["invoice"].as_str().unwrap().to_lowercase();
        call.with("invoice", invoice).with("amount", "5")
    };
    let site = upgrade.after(HOURS).await;
    let call = site.call("unknown other spelling");
    // The first release knew only the spelling that it was sent, so that must come once.
    if site.release != SECOND {
        assert_unknown(&site, &call).await;
    }
    assert_unknown(&site, &respell(call)).await;

    let site = upgrade.after(MINUTES).await;
    if site.release == SECOND {
        let call = site.call("unknown other spelling");
        assert_eq!(site.run(&respell(call.clone())).await, call.forwarded);
    }
}

async fn overlapping_calls_must_each_be_resolved(upgrade: Upgrade) {
    for order in [[0, 1], [1, 0]] {
        let site = upgrade.after(HOURS).await;
        let call = site.call("overlapping bare").under_a_new_id();
        let listed = site.unknown(&call).await;
        for index in order {
            assert_unknown(&site, &call).await;
            let resolved =
                site.dispatcher
                    .resolve_as("operator", listed[index].id(), Resolution::NotDone);
            resolved.await.unwrap();
        }
        site.run(&call).await;
    }
}

//! One value is one key, however it is spelt.

use futures_util::future::join_all;
use rust_decimal::Decimal;
use serde_json::json;
use tooldef::testing::{Fault, FaultyStore};
use tooldef::{
    DispatcherBuilder, Effect, ErrorKind, IdempotencyKey, Resolution, ToolCall, ToolError, tool,
    tools,
};
use uuid::Uuid;

use crate::support::*;

/// The first is the canonical one.
const ORDER: [&str; 5] = [
    "67e55044-10b1-426f-9247-bb680e5fe0c8",
    "67E55044-10B1-426F-9247-BB680E5FE0C8",
    "67e5504410b1426f9247bb680e5fe0c8",
    "urn:uuid:67e55044-10b1-426f-9247-bb680e5fe0c8",
    "{67e55044-10b1-426f-9247-bb680e5fe0c8}",
];

/// Refund an order. `then` lists what each run does.
#[tool(idempotency_key = "named:{order}")]
async fn named(
    #[state] log: &Log,
    order: Uuid,
    amount: Decimal,
    then: &str,
) -> Result<usize, ToolError> {
    let number = log.note(format!("{order} {amount}"));
    pause(50).await;
    match then.split(' ').nth(number - 1) {
        Some("reject") => Err(ToolError::new("rejected").no_effect()),
        Some("crash") => panic!("crashed"),
        _ => Ok(number),
    }
}

/// Refund once for each call.
#[tool(idempotency_key)]
async fn bare(
    #[state] log: &Log,
    order: Uuid,
    amount: Decimal,
    then: &str,
) -> Result<usize, ToolError> {
    named(log, order, amount, then).await
}

/// Refund through a service that takes the key. The first run crashes.
#[tool(idempotency_key = "forwarding:{order}")]
async fn forwarding(
    #[state] log: &Log,
    #[idempotency_key] key: &IdempotencyKey,
    order: Uuid,
) -> String {
    assert!(log.note(key) > 1, "crashed");
    order.to_string()
}

fn builder() -> DispatcherBuilder<Log> {
    stored(tools![named, bare, forwarding])
}

fn refund(tool: &str, order: &str, amount: &str, then: &str) -> ToolCall {
    ToolCall::new(
        tool,
        json!({"order": order, "amount": amount, "then": then}),
    )
}

fn pairs() -> impl Iterator<Item = (&'static str, &'static str)> {
    ORDER
        .into_iter()
        .flat_map(|first| ORDER.map(|second| (first, second)))
}

#[tokio::test(start_paused = true)]
async fn a_repeat_in_any_spelling_is_replayed_under_every_kind_of_key() {
    for (first, second) in pairs() {
        for (tool, host_key) in [("named", ""), ("bare", ""), ("bare", "k")] {
            let rig = Rig::of(builder());
            let call = |order, amount| {
                refund(tool, order, amount, "")
                    .with_id("c1")
                    .with_idempotency_key(host_key)
            };
            assert_value(&rig.send(call(first, "5.0")).await, 1);
            for amount in ["5.0", "5", "5.00"] {
                assert_value(&rig.send(call(second, amount)).await, 1);
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn another_value_is_a_conflict_or_another_key() {
    for (first, second) in pairs() {
        let rig = Rig::of(builder());
        rig.send(refund("named", first, "5.0", "")).await;
        let more = rig.send(refund("named", second, "50", "")).await;
        assert_fails(&more, ErrorKind::Conflict, Effect::Possible);
        assert_value(
            &rig.send(refund("named", &second.replace('8', "9"), "5.0", ""))
                .await,
            2,
        );
    }
}

#[tokio::test(start_paused = true)]
async fn spellings_that_race_run_once() {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..100 {
        let store = FaultyStore::new();
        store.fail(Fault::Slow(ms(3)));
        let rig = Rig::of(builder().store(store));
        let then = ["", "reject"][random.usize(..2)];
        let calls = (0..6).map(|_| {
            let call = refund("named", ORDER[random.usize(..5)], "5", then);
            let delay = random.u64(..80);
            let rig = &rig;
            async move {
                pause(delay).await;
                rig.send(call).await
            }
        });
        let envelopes = join_all(calls).await;
        let runs = 1 + usize::from(then == "reject");
        assert_eq!(
            (
                rig.log.count(),
                envelopes.iter().filter(|envelope| envelope.is_ok()).count()
            ),
            (runs, 7 - runs)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_unknown_outcome_holds_every_spelling_until_it_is_resolved() {
    for (first, second) in pairs() {
        for (resolution, value) in [(Resolution::Done(json!(9)), 9), (Resolution::NotDone, 2)] {
            for tool in ["named", "bare"] {
                let rig = Rig::of(builder().retention(ms(1000)));
                rig.send(refund(tool, first, "5", "crash")).await;
                pause(5000).await;
                let repeat = || rig.send(refund(tool, second, "5.0", "crash"));
                assert_fails(&repeat().await, ErrorKind::OutcomeUnknown, Effect::Possible);
                let unknown = rig.dispatcher.unknown_calls(None, 9).await.unwrap();
                assert_eq!(unknown.len(), 1);
                rig.dispatcher
                    .resolve_as("operator", unknown[0].id(), resolution.clone())
                    .await
                    .unwrap();
                assert_value(&repeat().await, value);
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_repeat_in_another_spelling_forwards_the_first_ones_key() {
    for (first, second) in pairs() {
        let rig = Rig::of(builder());
        rig.call("forwarding", json!({"order": first})).await;
        assert!(
            rig.call("forwarding", json!({"order": second}))
                .await
                .is_ok()
        );
        let keys = rig.log.entries();
        assert_eq!(keys[0], keys[1]);
    }
}

#[tokio::test(start_paused = true)]
async fn no_bare_key_outlasts_the_result() {
    for then in ["", "reject"] {
        let store = FaultyStore::new();
        let rig = Rig::of(builder().store(store.clone()).retention(ms(1000)));
        for order in ORDER.into_iter().rev() {
            rig.send(refund("bare", order, "5", then)).await;
        }
        pause(2000).await;
        assert_eq!(records_left(&store).await, []);
    }
}

#[tokio::test(start_paused = true)]
async fn nobody_is_asked_to_approve_another_spelling_of_a_spent_key() {
    for (first, second) in pairs() {
        let (sender, keys) = std::sync::mpsc::channel();
        let builder = builder()
            .authorise(async |_| Ok(tooldef::Decision::hold("money")))
            .audit(move |call| sender.send(call.key().map(str::to_owned)).unwrap());
        let rig = Rig::of(builder);
        let held = rig.send(refund("named", first, "5", "")).await;
        rig.send(held.pending().unwrap().approve_as("manager"))
            .await;
        assert!(
            rig.send(refund("named", second, "5.0", ""))
                .await
                .is_replay()
        );
        let keys: Vec<_> = keys.try_iter().collect();
        assert_eq!(keys, vec![keys[0].clone(); 3]);
    }
}

#[tokio::test(start_paused = true)]
async fn no_bare_key_outlasts_a_resolution() {
    for resolution in [Resolution::Done(json!(9)), Resolution::NotDone] {
        let store = FaultyStore::new();
        let rig = Rig::of(builder().store(store.clone()).retention(ms(1000)));
        rig.send(refund("bare", ORDER[1], "5", "crash")).await;
        let unknown = rig.dispatcher.unknown_calls(None, 9).await.unwrap();
        let resolved = rig
            .dispatcher
            .resolve_as("operator", unknown[0].id(), resolution);
        resolved.await.unwrap();
        pause(2000).await;
        assert_eq!(records_left(&store).await, []);
    }
}

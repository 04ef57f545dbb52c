//! A write that has started runs to its end, and a batch keeps its order.

use std::sync::mpsc;

use serde_json::json;
use tokio::time::timeout;
use tooldef::{
    Batch, CancellationToken, Context, Decision, Effect, ErrorKind, Next, Occasion, Registry,
    Request, ToolCall, tool, tools,
};

use crate::support::*;

/// Move money.
#[tool(timeout = "1s")]
async fn transfer(#[state] log: &Log, #[context] cx: &Context, millis: u64) -> bool {
    let _running = log.enter();
    log.note("debit");
    pause(millis).await;
    log.note("credit");
    cx.is_cancelled()
}

/// Tell the customer.
#[tool]
async fn notify(#[state] log: &Log) {
    log.note("notified");
}

/// Look.
#[tool(read_only)]
async fn look() {}

/// Pay out.
#[tool(approval)]
async fn pay_out() {}

fn slow(millis: u64) -> ToolCall {
    ToolCall::new("transfer", json!({"millis": millis}))
}

#[tokio::test(start_paused = true)]
async fn a_write_outlasts_its_caller_hears_of_it_and_is_audited_and_drained() {
    for way in ["timeout", "cancelled", "dropped"] {
        let (sender, trail) = mpsc::channel();
        let builder =
            stored(tools![transfer]).around(async |_: Request<Log>, next: Next| next.run().await);
        let rig = Rig::of(builder.audit(move |event| {
            let envelope = event.envelope();
            sender
                .send((
                    event.occasion(),
                    envelope.effect(),
                    envelope.value().cloned(),
                ))
                .unwrap();
        }));
        let token = CancellationToken::new();
        let caller = rig.spawn(slow(5000).with_cancellation(token.clone()));
        pause(100).await;
        let mut first = Occasion::Answered;
        match way {
            "cancelled" => token.cancel(),
            "dropped" => {
                first = Occasion::Abandoned;
                caller.abort();
            }
            _ => {}
        }
        if let Ok(envelope) = caller.await {
            assert_eq!(
                (envelope.kind().unwrap().as_str(), envelope.attempts()),
                (way, 1)
            );
            assert!(envelope.duration() <= ms(1000));
        }
        rig.dispatcher.drain().await;
        assert_eq!(rig.log.entries(), ["debit", "credit"]);
        let expected = [
            (first, Some(Effect::Possible), None),
            (Occasion::EndedLate, None, Some(json!(true))),
        ];
        assert_eq!(trail.try_iter().collect::<Vec<_>>(), expected, "{way}");
    }
}

#[test]
fn a_write_goes_on_when_its_caller_is_dropped_outside_the_runtime() {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_time().start_paused(true).build().unwrap();
    let rig = Rig::new(tools![transfer]);
    let mut call = Box::pin(rig.send(slow(500)));
    assert!(
        runtime
            .block_on(async { timeout(ms(100), &mut call).await })
            .is_err()
    );
    drop(call);
    runtime.block_on(rig.dispatcher.drain());
    assert_eq!(rig.log.entries(), ["debit", "credit"]);
}

#[tokio::test(start_paused = true)]
async fn a_body_starts_in_its_callers_task() {
    tokio::task_local!(static TENANT: u8);

    /// Say whose call this is.
    #[tool]
    async fn whose() -> u8 {
        pause(10).await;
        TENANT.get()
    }

    let rig = Rig::new(tools![whose]);
    assert_value(&TENANT.scope(7, rig.plain("whose")).await, 7);
    assert_eq!(live_tasks(), 0);
    for key in ["a", "b", "c"] {
        let call = ToolCall::new("whose", "{}").with_idempotency_key(key);
        assert_value(&TENANT.scope(7, rig.send(call)).await, 7);
    }
    // One task renews every lease.
    assert_eq!(live_tasks(), 1);
}

#[tokio::test(start_paused = true)]
async fn writes_that_do_not_end_are_bounded() {
    let rig = Rig::new(tools![transfer, notify]);
    for _ in 0..128 {
        assert_fails(
            &rig.send(slow(1_000_000)).await,
            ErrorKind::Timeout,
            Effect::Possible,
        );
    }
    pause(1).await;
    assert_fails(&rig.send(slow(0)).await, ErrorKind::Timeout, Effect::None);
    assert_eq!(rig.log.most_running(), 128);
    assert!(rig.plain("notify").await.is_ok());
    pause(872_000).await;
    assert!(rig.send(slow(0)).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn no_write_overtakes_one_that_is_held_or_still_running() {
    for (first, why) in [
        (
            ToolCall::new("pay_out", "{}"),
            "`pay_out` is waiting for approval",
        ),
        (slow(5000), "`transfer` may still be running"),
    ] {
        for batch in [Batch::new(), Batch::new().sequential()] {
            let rig = Rig::new(tools![transfer, notify, look, pay_out]);
            let later = ["notify", "look", "pay_out"].map(|name| ToolCall::new(name, "{}"));
            let calls = [first.clone()].into_iter().chain(later);
            let answers = batch.dispatch(&rig.dispatcher, &rig.session, calls).await;
            for skipped in [&answers[1], &answers[3]] {
                assert_fails(skipped, ErrorKind::Unavailable, Effect::None);
                assert_says(skipped, why);
            }
            assert!(answers[2].is_ok() && !rig.log.entries().contains(&"notified".into()));
        }
    }
}

#[test]
fn a_guard_that_covers_no_tool_does_not_build() {
    let authorised = || {
        Registry::new()
            .authorise(async |_| Ok(Decision::deny("staff only")))
            .with(tools![notify])
    };
    let hooked = Registry::new().around(async |_: Request<Log>, next: Next| next.run().await);
    for tools in [authorised(), tools![notify].with(hooked)] {
        assert!(
            stored(tools)
                .build()
                .unwrap_err()
                .to_string()
                .contains("covers no tool")
        );
    }
    let base = Rig::new(tools![look]).dispatcher;
    assert!(base.variant().with(authorised()).build().is_err());
}

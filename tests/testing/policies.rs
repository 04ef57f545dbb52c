//! How a change to a tool's name or policy is graded.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tooldef::manifest::Manifest;
use tooldef::manifest::Severity::{Breaking, Compatible, Unsafe};
use tooldef::store::MemoryStore;
use tooldef::{
    Cap, Decision, Dispatcher, DispatcherBuilder, DynamicTool, IdempotencyKey, Plan, Registry,
    Session, ToolCall, ToolError, tool, tools,
};

use crate::{assert_graded, builder, dynamic, manifest};

fn of(builder: DispatcherBuilder) -> Manifest {
    Manifest::of(&builder.build().unwrap())
}

fn named(name: &str) -> DynamicTool {
    let properties = json!({"order": {"type": "string"}, "line": {"type": "integer"}});
    dynamic(
        name,
        json!({"type": "object", "properties": properties, "required": ["order"]}),
    )
}

fn plain() -> DynamicTool {
    named("refund")
}

fn keyed(name: &str) -> DynamicTool {
    named(name).idempotency_key("refund:{order}")
}

#[test]
fn each_option_is_graded_when_it_is_added_and_when_it_is_removed() {
    let second = Duration::from_secs(1);
    let options = [
        (plain().approval(), "`approval`", Breaking, Unsafe),
        (plain().destructive(), "`destructive`", Compatible, Unsafe),
        (plain().idempotent(), "`idempotent`", Unsafe, Compatible),
        (plain().read_only(), "`read_only`", Unsafe, Breaking),
        (
            keyed("refund"),
            r#"`idempotency_key = "refund:{order}"`"#,
            Breaking,
            Unsafe,
        ),
        (
            plain().bare_idempotency_key(),
            "`idempotency_key`",
            Compatible,
            Unsafe,
        ),
        (plain().key_per_actor(), "`key_per_actor`", Breaking, Unsafe),
        (plain().timeout(second), "timeout", Breaking, Compatible),
        (
            plain().concurrency(1),
            "`concurrency`",
            Compatible,
            Compatible,
        ),
        (plain().deferred(), "`deferred`", Compatible, Compatible),
        (plain().tags(&["money"]), "`tags`", Compatible, Compatible),
        (plain().title("Refund"), "`title`", Compatible, Compatible),
        (
            plain().example(json!({"order": "A"})),
            "examples",
            Compatible,
            Compatible,
        ),
        (
            plain().output_schema(json!({})),
            "its result",
            Compatible,
            Breaking,
        ),
    ];
    let without = manifest(plain());
    for (tool, words, added, removed) in options {
        let with = manifest(tool);
        assert_graded(&without, &with, added, words);
        assert_graded(&with, &without, removed, words);
        assert_eq!(with.compare(&with), []);
    }
}

#[test]
fn another_key_is_unsafe() {
    let old = manifest(plain().idempotency_key("refund:{order}:{line}"));
    let others = [
        plain().idempotency_key("refund:{order}"),
        plain().idempotency_key("refund:{line}:{order}"),
        plain().idempotency_key("repay:{order}:{line}"),
        plain()
            .idempotency_key("refund:{order}:{line}")
            .key_per_actor(),
        plain().bare_idempotency_key(),
    ];
    for other in others {
        assert_graded(&old, &manifest(other), Unsafe, "can run again");
    }
}

#[test]
fn forwarding_the_key_makes_a_write_repeatable_and_must_go_on() {
    /// Charge a card.
    #[tool(name = "charge", idempotency_key = "charge:{order}")]
    async fn keeps(order: u8) -> u8 {
        order
    }

    /// Charge a card.
    #[tool(name = "charge", idempotency_key = "charge:{order}")]
    async fn forwards(#[idempotency_key] _key: &IdempotencyKey, order: u8) -> u8 {
        order
    }

    /// Charge a card.
    #[tool(
        name = "charge",
        idempotency_key = "charge:{order}",
        resend_within = "20h"
    )]
    async fn resends(#[idempotency_key] _key: &IdempotencyKey, order: u8) -> u8 {
        order
    }

    let resends = manifest(tools![resends]);
    let keeps = manifest(tools![keeps]);
    let forwards = manifest(tools![forwards]);
    assert_graded(&keeps, &forwards, Unsafe, "may now be retried");
    assert_graded(&forwards, &keeps, Unsafe, "downstream");
    assert_graded(&forwards, &resends, Unsafe, "has forgotten its key");
    assert_graded(&resends, &forwards, Compatible, "`resend_within`");
}

/// Refund an order.
#[tool(name = "refund")]
async fn unguarded(cents: u64) -> u64 {
    cents
}

#[test]
fn a_plan_can_come_but_not_go() {
    /// Refund an order.
    #[tool(name = "refund")]
    async fn planned(cents: u64, #[plan(Ok::<_, ToolError>(Plan::new(cents)))] _plan: &u64) -> u64 {
        cents
    }

    let (with, without) = (manifest(tools![planned]), manifest(tools![unguarded]));
    assert_graded(&without, &with, Breaking, "`#[plan]` was added");
    assert_graded(&with, &without, Unsafe, "`#[plan]` was removed");
}

#[test]
fn each_cap_can_come_but_not_go() {
    let spending = |caps: &[&str]| {
        let mut tool = plain();
        for cap in caps {
            tool = tool.spends(*cap, |_| Some(1));
        }
        let mut builder = builder(tool);
        for cap in caps {
            builder = builder.cap(Cap::new(*cap, 100));
        }
        of(builder)
    };
    let both = spending(&["refunds", "calls"]);
    let one = spending(&["refunds"]);
    assert_graded(&one, &both, Breaking, "`spends(calls)` was added");
    assert_graded(&both, &one, Unsafe, "`spends(calls)` was removed");
    assert_graded(
        &one,
        &spending(&["calls"]),
        Unsafe,
        "`spends(refunds)` was removed",
    );
    assert_eq!(both, spending(&["calls", "refunds"]));
}

#[cfg(feature = "sqlx09")]
#[tokio::test]
async fn a_transaction_can_come_but_not_go() {
    /// Refund an order.
    #[tool(name = "refund", retries = 0)]
    async fn atomic(cents: u64, #[transaction] _db: &mut sqlx::SqliteConnection) -> u64 {
        cents
    }

    let folder = tempfile::tempdir().unwrap();
    let url = format!("sqlite:{}?mode=rwc", folder.path().join("shop").display());
    let pool = sqlx::SqlitePool::connect(&url).await.unwrap();
    let store = tooldef::store::SqlxStore::new(pool).await.unwrap();
    let with = of(Dispatcher::builder(tools![atomic]).store(Arc::new(store)));
    let without = manifest(tools![unguarded]);
    assert_graded(&without, &with, Compatible, "`#[transaction]` was added");
    assert_graded(&with, &without, Unsafe, "`#[transaction]` was removed");
}

#[test]
fn a_shorter_retention_is_unsafe_only_for_keys_that_expire() {
    let minute = Duration::from_secs(60);
    let bare = || plain().bare_idempotency_key();
    let brief = |tool| of(builder(tool).retention(minute).approval_lifetime(minute));
    assert_graded(&manifest(bare()), &brief(bare()), Unsafe, "retention");
    assert_graded(&brief(bare()), &manifest(bare()), Compatible, "retention");
    let named = manifest(keyed("refund"));
    assert_graded(&named, &brief(keyed("refund")), Compatible, "retention");
}

#[test]
fn the_dispatchers_authorisers_count_as_each_tools() {
    let old = manifest(plain());
    let guarded = of(builder(plain()).authorise(async |_| Ok(Decision::Allow)));
    assert_graded(&old, &guarded, Breaking, "denied");
    assert_graded(&guarded, &old, Unsafe, "authorisers went from 1 to 0");
}

#[test]
fn a_tool_can_come_but_not_go() {
    let none = manifest(Registry::new());
    let hidden = manifest(plain().deferred());
    assert_graded(&none, &hidden, Compatible, "`refund`: it is new.");
    assert_graded(&hidden, &none, Breaking, "`refund`: it was removed");
    assert_graded(&manifest(keyed("refund")), &none, Unsafe, "removed");
}

#[tokio::test]
async fn a_renaming_is_unsafe_exactly_when_a_repeat_runs_again() {
    let alone = |tool| Registry::new().with(tool);
    let bare = |name| alone(named(name).bare_idempotency_key());
    let first = || alone(keyed("refund"));
    let renamings = [
        (first(), alone(keyed("repay")), false),
        (first(), first().prefixed("billing"), false),
        (first().prefixed("billing"), first(), false),
        (
            first(),
            alone(named("repay").idempotency_key("repay:{order}")),
            true,
        ),
        (bare("refund"), bare("repay"), true),
    ];
    for (old, new, runs_again) in renamings {
        let store = Arc::new(MemoryStore::new());
        let session = Session::new(()).with_id("chat").with_scope("tenant");
        let release = async |tool: Registry<()>| {
            let dispatcher = Dispatcher::builder(tool)
                .store(store.clone())
                .build()
                .unwrap();
            let call = ToolCall::new(
                dispatcher.definitions(&session)[0].name(),
                r#"{"order":"A"}"#,
            );
            let envelope = dispatcher.dispatch(&session, call).await;
            (
                Manifest::of(&dispatcher),
                envelope.is_ok() && !envelope.is_replay(),
            )
        };
        let (old, has_run) = release(old).await;
        let (new, has_run_again) = release(new).await;
        assert_eq!((has_run, has_run_again), (true, runs_again));
        if runs_again {
            assert_graded(&old, &new, Unsafe, "can run again");
        } else {
            assert_graded(&old, &new, Breaking, "carry on");
        }
    }
}

#[test]
fn a_renamed_tool_is_still_compared_with_what_it_was() {
    let old = manifest(keyed("refund").approval());
    let new = manifest(keyed("repay"));
    assert_graded(&old, &new, Unsafe, "`repay`: `approval` was removed");
}

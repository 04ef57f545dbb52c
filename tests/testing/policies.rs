//! How a change to a tool's name or policy is graded.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tooldef::manifest::Manifest;
use tooldef::manifest::Severity::{Breaking, Compatible, Unsafe};
use tooldef::store::MemoryStore;
use tooldef::{
    Decision, Dispatcher, DynamicTool, IdempotencyKey, Registry, Session, ToolCall, tool, tools,
};

use crate::{assert_graded, dynamic, manifest};

fn named(name: &str) -> DynamicTool {
    let properties = json!({"order": {"type": "string"}, "line": {"type": "integer"}});
    dynamic(name, json!({"type": "object", "properties": properties}))
}

fn plain() -> DynamicTool {
    named("refund")
}

fn keyed(name: &str) -> DynamicTool {
    named(name).idempotency_key(&["order"])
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
            "`idempotency_key(order)`",
            Breaking,
            Unsafe,
        ),
        (
            plain().idempotency_key(&[]),
            "`idempotency_key`",
            Compatible,
            Unsafe,
        ),
        (plain().key_per_actor(), "`key_per_actor`", Breaking, Unsafe),
        (
            plain().former_name("repay"),
            "former name",
            Breaking,
            Breaking,
        ),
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
            plain().example(json!({})),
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
fn another_key_is_unsafe_and_another_order_of_its_arguments_is_no_change() {
    let key = |names| manifest(plain().idempotency_key(names));
    let old = key(&["order"]);
    assert_graded(&old, &key(&["order", "line"]), Unsafe, "can run again");
    assert_graded(&old, &key(&[]), Unsafe, "can run again");
    assert_graded(
        &old,
        &manifest(keyed("refund").key_per_actor()),
        Unsafe,
        "key_per_actor",
    );
    assert_eq!(key(&["line", "order"]), key(&["order", "line"]));
}

#[test]
fn forwarding_the_key_makes_a_write_repeatable_and_must_go_on() {
    /// Charge a card.
    #[tool(name = "charge", idempotency_key(order))]
    async fn keeps(order: u8) -> u8 {
        order
    }

    /// Charge a card.
    #[tool(name = "charge", idempotency_key(order))]
    async fn forwards(#[idempotency_key] _key: &IdempotencyKey, order: u8) -> u8 {
        order
    }

    let keeps = manifest(tools![keeps]);
    let forwards = manifest(tools![forwards]);
    assert_graded(&keeps, &forwards, Unsafe, "may now be retried");
    assert_graded(&forwards, &keeps, Unsafe, "downstream");
}

#[test]
fn the_dispatchers_settings_count_as_each_tools() {
    let builder = || Dispatcher::builder(keyed("refund"));
    let old = manifest(keyed("refund"));
    let brief = Manifest::of(
        &builder()
            .retention(Duration::from_secs(60))
            .build()
            .unwrap(),
    );
    assert_graded(&old, &brief, Unsafe, "retention");
    assert_graded(&brief, &old, Compatible, "retention");

    let guarded = builder().authorise(async |_| Ok(Decision::Allow));
    let guarded = Manifest::of(&guarded.build().unwrap());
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
    let first = || keyed("refund");
    let second = || keyed("repay").former_name("refund");
    let renamings = [
        (first(), keyed("repay"), true),
        (first(), second(), false),
        (second(), first(), false),
        (second(), keyed("repay"), true),
        (second(), keyed("return").former_name("repay"), true),
        (second(), keyed("return").former_name("refund"), false),
    ];
    for (old, new, runs_again) in renamings {
        let store = Arc::new(MemoryStore::new());
        let session = Session::new(());
        let release = async |tool: DynamicTool| {
            let dispatcher = Dispatcher::builder(tool)
                .store(store.clone())
                .build()
                .unwrap();
            let call = ToolCall::new(
                dispatcher.definitions(&session)[0].name(),
                r#"{"order":"A"}"#,
            );
            let envelope = dispatcher.dispatch(&session, call).await;
            (Manifest::of(&dispatcher), envelope.is_replay())
        };
        let (old, _) = release(old).await;
        let (new, is_replay) = release(new).await;
        assert_eq!(is_replay, !runs_again);
        if runs_again {
            assert_graded(&old, &new, Unsafe, r#"`former_name = "refund"`"#);
        } else {
            assert_graded(&old, &new, Breaking, "carry on");
        }
    }
}

#[test]
fn a_renamed_tool_is_still_compared_with_what_it_was() {
    let old = manifest(keyed("refund").approval());
    let new = manifest(keyed("repay").former_name("refund"));
    assert_graded(&old, &new, Unsafe, "`repay`: `approval` was removed");
}

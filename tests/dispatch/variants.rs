//! A dispatcher made from another, and a tool that has been renamed.

use serde_json::json;
use tooldef::{
    Decision, DynamicTool, Effect, ErrorKind, Request, ToolCall, ToolError, Variant, tool, tools,
};

use crate::payments::{builder, pay};
use crate::support::*;

/// Take a turn.
#[tool(concurrency = 1)]
async fn turn(#[state] log: &Log) -> &'static str {
    let _running = log.enter();
    pause(100).await;
    "old"
}

fn constant(name: &str, value: &'static str) -> DynamicTool<Log> {
    let body = move |_| async move { Ok::<_, ToolError>(value) };
    DynamicTool::new(name, "Say one thing.", json!({"type": "object"}), body)
}

fn vary(rig: &Rig, change: impl FnOnce(Variant<'_, Log>) -> Variant<'_, Log>) -> Rig {
    let dispatcher = change(rig.dispatcher.variant()).build().unwrap();
    Rig {
        dispatcher,
        ..rig.clone()
    }
}

fn names(rig: &Rig) -> Vec<String> {
    let tools = rig.dispatcher.definitions(&rig.session);
    tools.iter().map(|tool| tool.name().to_owned()).collect()
}

#[tokio::test(start_paused = true)]
async fn tools_are_added_replaced_and_removed_and_the_original_stays() {
    let rig = Rig::new(
        tools![turn]
            .with(constant("a", "a"))
            .with(constant("b", "b")),
    );
    let running = rig.spawn(ToolCall::new("turn", "{}"));
    pause(10).await;
    let variant = vary(&rig, |variant| {
        variant
            .with(constant("c", "c"))
            .replace(constant("turn", "new"))
            .remove("a")
    });
    assert_eq!(names(&variant), ["b", "c", "turn"]);
    assert_eq!(names(&rig), ["a", "b", "turn"]);
    assert_value(&variant.plain("turn").await, "new");
    assert_value(&running.await.unwrap(), "old");
}

#[test]
fn a_change_that_makes_no_sense_is_reported() {
    let rig = Rig::new(tools![turn]);
    let variant = rig
        .dispatcher
        .variant()
        .remove("gone")
        .replace(constant("other", ""));
    let error = variant.with(constant("turn", "")).build().unwrap_err();
    let expected = "`remove` names `gone`, which is not registered\n\
                    `replace` names `other`, which is not registered\n\
                    two tools are named `turn`";
    assert_eq!(error.to_string(), expected);
}

#[test]
fn a_tool_that_stays_is_not_compiled_again() {
    let rig = Rig::new(tools![turn]);
    let variant = vary(&rig, |variant| variant.with(constant("a", "a")));
    let schema = |rig: &Rig| {
        std::ptr::from_ref(
            rig.dispatcher
                .definition(&rig.session, "turn")
                .unwrap()
                .input_schema(),
        )
    };
    assert_eq!(schema(&rig), schema(&variant));
}

#[tokio::test(start_paused = true)]
async fn a_concurrency_limit_holds_across_variants_even_for_a_replaced_tool() {
    let rig = Rig::new(tools![turn]);
    let kept = vary(&rig, |variant| variant);
    let replaced = vary(&rig, |variant| variant.replace(tools![turn]));
    tokio::join!(
        rig.plain("turn"),
        kept.plain("turn"),
        replaced.plain("turn")
    );
    assert_eq!(rig.log.most_running(), 1);
}

#[tokio::test(start_paused = true)]
async fn variants_share_their_store_and_their_drain() {
    let rig = Rig::of(builder());
    let variant = vary(&rig, |variant| variant.remove("bare"));
    variant.send(pay("named", 1500, "succeed")).await;
    rig.dispatcher.drain().await;
    assert_eq!(rig.log.running(), 0);
    assert!(rig.send(pay("named", 1500, "succeed")).await.is_replay());
}

#[tokio::test]
async fn a_replacement_keeps_the_authorisers_of_its_group() {
    let deny = async |_: Request<Log>| Ok(Decision::deny("no"));
    let rig = Rig::new(tools![turn].authorise(deny));
    let variant = vary(&rig, |variant| variant.replace(constant("turn", "new")));
    assert_fails(
        &variant.plain("turn").await,
        ErrorKind::Denied,
        Effect::None,
    );
}

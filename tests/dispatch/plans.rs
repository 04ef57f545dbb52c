//! A plan is made before its body, shown to whoever approves, and given to the body unchanged.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, mpsc};

use futures_util::future::join_all;
use serde::Serialize;
use serde_json::{Value, json};
use tooldef::testing::{Fault, FaultyStore};
use tooldef::{
    Context, Decision, Effect, ErrorKind, Plan, Registry, Request, ToolCall, ToolError, tool, tools,
};

use crate::support::*;

#[derive(Default)]
pub struct Shop {
    pub card: AtomicU64,
    pub plans: AtomicU64,
}

#[derive(Serialize)]
pub struct Refund {
    cents: u64,
    card: u64,
}

#[tool]
impl Shop {
    /// Pay some of an order's price back.
    #[tool(idempotency_key = "refund:{order}", timeout = "1s")]
    async fn refund(
        &self,
        #[state] log: &Log,
        order: &str,
        cents: u64,
        #[plan(self.check(order, cents).await)] refund: &Refund,
    ) -> usize {
        let run = log.note(format!("{} to card {}", refund.cents, refund.card));
        assert_ne!(refund.cents, 13, "crashed");
        run
    }

    async fn check(&self, order: &str, cents: u64) -> Result<Plan<Refund>, ToolError> {
        self.plans.fetch_add(1, SeqCst);
        pause(10).await;
        let card = self.card.load(SeqCst);
        let plan = Plan::new(Refund { cents, card });
        match cents {
            0 => Err(ToolError::new(format!("{order} has nothing to refund"))),
            1 => panic!("crashed"),
            2 => std::future::pending().await,
            _ if card == 99 => Err(ToolError::new("the card is closed")),
            10_001.. => Ok(plan.hold("it is more than 100.00")),
            5_001.. => Ok(plan.confirm("it is more than 50.00")),
            _ => Ok(plan),
        }
    }
}

pub fn shop() -> (Registry<Log>, Arc<Shop>) {
    let shop = Arc::new(Shop::default());
    (Registry::new().with(shop.clone()), shop)
}

pub fn refund(cents: u64) -> ToolCall {
    ToolCall::new("refund", json!({"order": "A1", "cents": cents}))
}

#[tokio::test(start_paused = true)]
async fn the_model_neither_sees_nor_sets_the_plan() {
    let rig = Rig::new(shop().0);
    let tool = rig.dispatcher.definition(&rig.session, "refund").unwrap();
    assert_eq!(tool.input_schema()["properties"].get("refund"), None);
    let forged = json!({"order": "A1", "cents": 5, "refund": {"cents": 9, "card": 9}});
    assert_eq!(
        rig.call("refund", forged).await.kind(),
        Some(ErrorKind::InvalidArguments)
    );
}

#[tokio::test(start_paused = true)]
async fn a_plans_failure_has_no_effect_and_spends_no_key() {
    let rig = Rig::new(shop().0);
    for (cents, kind) in [
        (0, ErrorKind::Failed),
        (1, ErrorKind::Internal),
        (2, ErrorKind::Timeout),
    ] {
        let envelope = rig.send(refund(cents)).await;
        assert_fails(&envelope, kind, Effect::None);
        assert_eq!(envelope.attempts(), 0);
    }
    assert!(
        tokio::time::timeout(ms(5), rig.send(refund(2)))
            .await
            .is_err()
    );
    assert_value(&rig.send(refund(900)).await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_process_that_dies_while_it_plans_leaves_no_unknown_outcome() {
    let shared = FaultyStore::new();
    let link = FaultyStore::wrapping(shared.clone());
    let dying = Rig::of(stored(shop().0).store(link.clone()));
    dying.spawn(refund(2));
    pause(100).await;
    link.fail(Fault::Down);
    pause(31_000).await;
    let rig = Rig::of(stored(shop().0).store(shared));
    assert!(
        rig.dispatcher
            .unknown_calls(None, 9)
            .await
            .unwrap()
            .is_empty()
    );
    assert_value(&rig.send(refund(900)).await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_repeat_and_a_denied_call_are_not_planned() {
    let (tools, shop) = shop();
    let odd = async |call: Request<Log>| {
        Ok(if call.argument::<u64>("cents")? == 77 {
            Decision::deny("no")
        } else {
            Decision::Allow
        })
    };
    let rig = Rig::new(tools.authorise(odd));
    assert_eq!(rig.send(refund(77)).await.kind(), Some(ErrorKind::Denied));
    for envelope in join_all((0..10).map(|_| rig.send(refund(900)))).await {
        assert_value(&envelope, 1);
    }
    assert_eq!(shop.plans.load(SeqCst), 1);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_waited_for_a_rejected_plan_runs() {
    let rig = Rig::new(shop().0);
    let (rejected, corrected) = tokio::join!(rig.send(refund(0)), rig.send(refund(900)));
    assert_fails(&rejected, ErrorKind::Failed, Effect::None);
    assert_value(&corrected, 1);
}

#[tokio::test(start_paused = true)]
async fn nobody_is_asked_about_a_call_that_would_be_rejected() {
    let rig = Rig::new(shop().0.authorise(async |_| Ok(Decision::hold("always"))));
    assert_fails(&rig.send(refund(0)).await, ErrorKind::Failed, Effect::None);
    assert!(
        rig.dispatcher
            .desk("shop")
            .waiting(9)
            .await
            .unwrap()
            .is_empty()
    );
}

#[tokio::test(start_paused = true)]
async fn a_held_call_gives_its_key_back_and_a_plan_that_differs_is_held_again() {
    let (tools, shop) = shop();
    let rig = Rig::new(tools);
    let first = rig.send(refund(48_000)).await.pending().unwrap().clone();
    assert_eq!(first.plan(), Some(&json!({"cents": 48_000, "card": 0})));
    assert!(first.is_review());
    assert!(!rig.send(refund(6000)).await.pending().unwrap().is_review());

    // A plan that fails after the yes leaves the yes to be used.
    shop.card.store(99, SeqCst);
    assert_fails(
        &rig.send(first.approve_as("manager")).await,
        ErrorKind::Failed,
        Effect::None,
    );
    shop.card.store(2, SeqCst);
    let second = rig
        .send(first.approve_as("manager"))
        .await
        .pending()
        .unwrap()
        .clone();
    assert_eq!(second.plan(), Some(&json!({"cents": 48_000, "card": 2})));
    assert_eq!(
        rig.send(first.approve_as("manager")).await.kind(),
        Some(ErrorKind::Denied)
    );
    assert_value(&rig.send(second.approve_as("manager")).await, 1);
    assert_eq!(rig.log.entries(), ["48000 to card 2"]);
}

#[tokio::test(start_paused = true)]
async fn a_preview_runs_nothing_and_writes_nothing() {
    let store = FaultyStore::new();
    let (sender, audited) = mpsc::channel();
    let rig = Rig::of(
        stored(shop().0)
            .store(store.clone())
            .audit(move |_| sender.send(()).unwrap()),
    );
    let preview = |call| rig.dispatcher.preview(&rig.session, call);
    assert_value(
        &preview(refund(900)).await,
        json!({"cents": 900, "card": 0}),
    );
    assert_fails(&preview(refund(0)).await, ErrorKind::Failed, Effect::None);
    assert_eq!(
        preview(ToolCall::new("refund", "{}")).await.kind(),
        Some(ErrorKind::InvalidArguments)
    );
    let held = preview(refund(48_000)).await;
    assert_says(&held, "it is more than 100.00");
    assert_eq!(held.pending().unwrap().plan().unwrap()["cents"], 48_000);
    assert_eq!(
        (
            store.inserted().len(),
            rig.log.count(),
            audited.try_iter().count()
        ),
        (0, 0, 0)
    );

    // It neither gives, nor spends, nor closes the approval of a call that really waits.
    let pending = rig.send(refund(48_000)).await.pending().unwrap().clone();
    let previewed = preview(refund(48_000))
        .await
        .pending()
        .unwrap()
        .approve_as("manager");
    assert_eq!(rig.send(previewed).await.kind(), Some(ErrorKind::Denied));
    assert!(preview(pending.approve_as("manager")).await.is_ok());
    assert_eq!(
        preview(pending.refuse("no")).await.kind(),
        Some(ErrorKind::Denied)
    );
    assert_value(&rig.send(pending.approve_as("manager")).await, 1);
    assert!(preview(refund(48_000)).await.is_replay());
}

#[tokio::test]
async fn a_preview_of_a_tool_without_a_plan_is_null() {
    /// Write.
    #[tool]
    async fn write(#[state] log: &Log) {
        log.note("write");
    }

    let rig = Rig::new(tools![write]);
    assert_value(
        &rig.dispatcher
            .preview(&rig.session, ToolCall::new("write", "{}"))
            .await,
        Value::Null,
    );
    assert_eq!(rig.log.count(), 0);
}

#[tokio::test]
async fn a_plan_is_written_like_a_first_line() {
    fn parse(text: &str) -> Result<Plan<u8>, std::num::ParseIntError> {
        text.parse().map(Plan::new)
    }
    fn positive(number: u8) -> Result<u8, &'static str> {
        number.checked_sub(1).ok_or("it is zero")
    }

    /// On the blocking pool, with an error that the model may not read.
    #[tool]
    fn blocking(text: String, #[plan(parse(&text))] number: &u8) -> String {
        format!("{text}={number}")
    }

    /// With `?`, a bare `Ok` and a context.
    #[tool(inline, read_only)]
    fn inline(
        #[plan(Ok(Plan::new(format!("{text} {} {}", positive(n)?, cx.attempt()))))] line: &String,
        #[context] cx: &Context,
        text: &str,
        n: u8,
    ) -> String {
        line.clone()
    }

    let rig = Rig::new(tools![blocking, inline]);
    assert_value(&rig.call("blocking", json!({"text": "07"})).await, "07=7");
    assert_fails(
        &rig.call("blocking", json!({"text": "x"})).await,
        ErrorKind::Internal,
        Effect::None,
    );
    assert_value(
        &rig.call("inline", json!({"text": "a", "n": 3})).await,
        "a 2 1",
    );
    assert_says(
        &rig.call("inline", json!({"text": "a", "n": 0})).await,
        "it is zero",
    );
}

#[tokio::test]
async fn a_plan_shows_no_sensitive_argument_and_a_maps_order_is_no_change() {
    fn plan(iban: &str) -> Result<Plan<HashMap<String, String>>, ToolError> {
        let lines = (0..20).map(|line| (line.to_string(), format!("pay to {iban}")));
        Ok(Plan::new(lines.collect()).confirm(format!("{iban} is new")))
    }

    /// Pay out.
    #[tool]
    async fn pay_out(
        #[arg(sensitive)] iban: &str,
        #[plan(plan(iban))] lines: &HashMap<String, String>,
    ) -> String {
        lines["0"].clone()
    }

    let rig = Rig::new(tools![pay_out]);
    let pending = rig
        .call("pay_out", json!({"iban": "XX001234"}))
        .await
        .pending()
        .unwrap()
        .clone();
    assert_eq!(pending.plan().unwrap()["0"], "pay to [redacted]");
    assert_eq!(pending.reasons(), ["[redacted] is new"]);
    assert_value(&rig.send(pending.approve()).await, "pay to XX001234");
}

/// Pay to the card that is in use: the first, until something is on the log.
#[tool(approval)]
async fn pay_card(
    #[state] log: &Log,
    #[arg(sensitive)] cards: Vec<String>,
    #[plan(Ok(Plan::new(json!({&cards[log.count()]: 48_000, "all": cards.concat()}))))]
    plan: &Value,
) -> bool {
    plan.get(&cards[log.count()]).is_some()
}

#[tokio::test]
async fn a_plan_that_changes_only_in_a_secret_is_held_again() {
    let rig = Rig::new(tools![pay_card]);
    let cards = json!({"cards": ["4000-0001", "4000-0002", "48000"]});
    let held = rig.call("pay_card", cards).await;
    let pending = held.pending().unwrap();
    let shown = pending.plan().unwrap().to_string();
    assert!(
        !shown.contains("4000-") && shown.contains(":48000"),
        "{shown}"
    );
    rig.log.note("the first card has expired");
    let again = rig.send(pending.approve()).await;
    assert_eq!(again.pending().unwrap().plan(), pending.plan());
    assert_value(&rig.send(again.pending().unwrap().approve()).await, true);
}

#[tokio::test]
async fn secrets_that_spell_their_own_replacement_are_hidden_in_one_pass() {
    let cards = ["[reda", "cted]"].repeat(100);
    let rig = Rig::new(tools![pay_card]);
    let held = rig.call("pay_card", json!({"cards": cards})).await;
    let plan = held.pending().unwrap().plan().unwrap();
    assert_eq!(plan["all"], "[redacted]".repeat(200));
}

#[tokio::test(start_paused = true)]
async fn an_unknown_call_is_resent_only_with_the_plan_that_it_had() {
    /// Pay what the log says, and lose the answer.
    #[tool(idempotency_key = "pay:{order}", idempotent, retries = 0)]
    async fn pay(
        #[state] log: &Log,
        order: u8,
        #[plan(Ok(Plan::new(log.count() / 2)))] cents: &usize,
    ) -> Result<(), ToolError> {
        log.note(format!("{order} {cents}"));
        Err(ToolError::transient("the answer was lost"))
    }

    let rig = Rig::new(tools![pay]);
    for kind in [
        ErrorKind::Unavailable,
        ErrorKind::Unavailable,
        ErrorKind::OutcomeUnknown,
    ] {
        let envelope = rig.call("pay", json!({"order": 1})).await;
        assert_fails(&envelope, kind, Effect::Possible);
    }
    assert_eq!(rig.log.entries(), ["1 0", "1 0"]);
}

#[tokio::test(start_paused = true)]
async fn a_body_keeps_the_turn_of_its_plan() {
    async fn look(log: &Log) -> Result<Plan<usize>, ToolError> {
        pause(10).await;
        Ok(Plan::new(log.count()))
    }

    /// Pay, one at a time.
    #[tool(concurrency = 1)]
    async fn pay(#[state] log: &Log, #[plan(look(log).await)] paid_before: &usize) {
        log.note(paid_before);
    }

    let rig = Rig::new(tools![pay]);
    join_all((0..3).map(|_| rig.plain("pay"))).await;
    assert_eq!(rig.log.entries(), ["0", "1", "2"]);
}

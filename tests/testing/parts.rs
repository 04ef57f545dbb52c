//! The context, the view of an error, and the store.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};

use serde_json::json;
use tooldef::testing::{ErrorView, Fault, FaultyStore, TestContext};
use tooldef::{
    CancellationToken, Context, Dispatcher, DynamicTool, Effect, ErrorKind, Media, Progress,
    Session, ToolCall, ToolError, tool, tools,
};

/// Draw a chart.
#[tool]
async fn draw(#[context] cx: &Context) -> u32 {
    cx.report(Progress::new(1.0).with_total(2.0));
    cx.attach(Media::image("image/png", *b"PNG"));
    cx.attempt()
}

#[tokio::test]
async fn a_context_shows_what_it_got() {
    let cx = TestContext::new();
    assert_eq!(draw(&cx).await, 1);
    assert_eq!(cx.progress(), [Progress::new(1.0).with_total(2.0)]);
    assert_eq!(cx.media(), [Media::image("image/png", *b"PNG")]);
}

#[tokio::test]
async fn a_context_tells_what_it_was_given() {
    let token = CancellationToken::new();
    let session = Session::new(7_u8)
        .with_id("chat")
        .with_cancellation(token.clone());
    let deadline = Instant::now();
    let cx = TestContext::in_session(&session)
        .with_call_id("c")
        .with_deadline(deadline)
        .with_attempt(3);
    assert_eq!((draw(&cx).await, cx.progress().len()), (3, 1));
    assert_eq!(
        (cx.call_id(), cx.session_id(), cx.deadline()),
        (Some("c"), "chat", Some(deadline))
    );
    assert_eq!(cx.session::<u8>().unwrap().state(), &7);
    assert!(!cx.is_cancelled());
    token.cancel();
    assert!(cx.is_cancelled());
}

#[tokio::test]
async fn the_view_of_an_error_agrees_with_its_envelope() {
    let errors: [fn() -> ToolError; 4] = [
        || ToolError::new("no such order"),
        || ToolError::new("no such order").no_effect(),
        || ToolError::transient("busy").retry_after(Duration::from_secs(2)),
        || ToolError::internal("a secret").no_effect(),
    ];
    for error in errors {
        let body = move |_| async move { Err::<(), _>(error()) };
        let tool = DynamicTool::new("t", "Fail.", json!({}), body);
        let dispatcher = Dispatcher::builder(tool).build().unwrap();
        let envelope = dispatcher
            .dispatch(&Session::new(()), ToolCall::new("t", "{}"))
            .await;
        let view = ErrorView::of(&error());
        assert_eq!(envelope.kind(), Some(view.kind()));
        assert_eq!(
            envelope.effect() == Some(Effect::None),
            view.has_no_effect()
        );
        assert_eq!(envelope.retry_after(), view.retry_after());
        assert!(
            view.message()
                .is_none_or(|it| envelope.to_string().contains(it))
        );
    }
}

/// Refund an order.
#[tool(idempotency_key = "refund:{order}")]
async fn refund(#[state] runs: &AtomicU32, order: u8) -> u8 {
    runs.fetch_add(1, SeqCst);
    order
}

#[tokio::test(start_paused = true)]
async fn a_store_can_take_a_claim_and_lose_its_result() {
    let store = FaultyStore::new();
    let dispatcher = Dispatcher::builder(tools![refund])
        .store(store.clone())
        .build()
        .unwrap();
    let session = Session::new(AtomicU32::new(0)).with_scope("shop");
    let refund = || dispatcher.dispatch(&session, ToolCall::new("refund", r#"{"order":1}"#));

    store.fail(Fault::Down);
    assert_eq!(refund().await.kind(), Some(ErrorKind::Unavailable));
    store.fail_to_finish(Fault::Down);
    assert!(refund().await.is_ok());
    let keys = [store.inserted().remove(0).0];
    let rows = store.inner().read(&keys).await.unwrap();
    assert_eq!(rows.get(&keys[0]).unwrap().result, None);

    store.recover();
    dispatcher.drain().await;
    assert!(refund().await.is_replay());
    assert_eq!(session.state().load(SeqCst), 1);
}

use std::sync::Mutex;

use serde_json::{Value, json};
use tooldef::{
    Context, Dispatcher, Limits, Media, MediaKind, Progress, ToolCall, ToolError, tool, tools,
};

use crate::support::*;

/// Draw, succeeding at the second attempt.
#[tool(read_only, backoff = "none")]
async fn draw(#[context] cx: &Context) -> Result<&'static str, ToolError> {
    cx.attach(Media::image("image/png", [cx.attempt() as u8; 6]));
    if cx.attempt() == 1 {
        return Err(ToolError::transient("busy"));
    }
    cx.attach(Media::audio("audio/wav", [0; 5]));
    cx.attach(Media::file("a.pdf", "application/pdf", [0; 4]));
    Ok("drawn")
}

static LEFT_BEHIND: Mutex<Option<Context>> = Mutex::new(None);

/// Count to two.
#[tool]
fn count(#[context] cx: &Context) {
    cx.report(Progress::new(1.0));
    cx.report(Progress::new(2.0).with_total(2.0).with_message("done"));
    *LEFT_BEHIND.lock().unwrap() = Some(cx.clone());
}

#[tokio::test]
async fn media_travels_beside_the_value_of_the_attempt_that_succeeded() {
    let envelope = Rig::new(tools![draw]).plain("draw").await;
    let kinds: Vec<_> = envelope.media().iter().map(Media::kind).collect();
    assert_eq!(kinds, [MediaKind::Image, MediaKind::Audio, MediaKind::File]);
    assert_eq!(envelope.media()[0].data(), [2; 6]);
    assert_eq!(envelope.media()[2].name(), Some("a.pdf"));

    let json = r#"{"ok":true,"value":"drawn","error":null,"detail":null}"#;
    assert_eq!(envelope.to_string(), json);
    let view = envelope.for_model(|_| true);
    assert_eq!((view.json(), view.media().len()), (json, 3));
}

#[tokio::test]
async fn media_that_is_not_sent_leaves_a_note() {
    let limits = Limits::default().with_media_bytes(10);
    let envelope = Rig::of(Dispatcher::builder(tools![draw]).limits(limits))
        .plain("draw")
        .await;
    assert_eq!(envelope.media().len(), 3);

    let view = envelope.for_model(|_| true);
    let sent: Vec<_> = view.media().iter().map(|media| media.mime_type()).collect();
    assert_eq!(sent, ["image/png", "application/pdf"]);
    let json: Value = serde_json::from_str(view.json()).unwrap();
    assert_eq!(json["value"], "drawn");
    assert_eq!(
        json["detail"],
        json!({"note": "Attachments left out as too large: audio/wav."})
    );
    assert!(
        envelope
            .to_model_json()
            .contains("unsupported: image/png, audio/wav")
    );
}

#[tokio::test]
async fn progress_reaches_a_listener_until_the_call_ends_even_if_it_panics() {
    let rig = Rig::new(tools![count]);
    let log = rig.log.clone();
    let call = ToolCall::new("count", "").with_progress(move |progress| {
        log.note(json!([
            progress.done(),
            progress.total(),
            progress.message()
        ]));
        panic!("a broken listener");
    });
    assert!(rig.send(call).await.is_ok());
    LEFT_BEHIND
        .lock()
        .unwrap()
        .take()
        .unwrap()
        .report(Progress::new(3.0));
    assert_eq!(
        rig.log.entries(),
        ["[1.0,null,null]", r#"[2.0,2.0,"done"]"#]
    );
}

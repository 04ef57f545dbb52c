//! Faults that must not end a run, and streams that end late or never.

use std::io;
use std::time::Duration;

use axum::body::Body;
use axum::response::Response;
use futures_util::{StreamExt, stream};
use serde_json::json;
use tooldef::http::ErrorKind;
use tooldef::provider::{Anthropic, Gemini, Ollama, OpenAiChat, Stop, Usage};

use crate::server::{Server, ask, client, reply, with_header};
use crate::wire::{Said, Wire};

/// A reply whose chunks each come after `pause`.
fn slowly(chunks: Vec<io::Result<String>>, pause: Duration) -> Response {
    let chunks = stream::iter(chunks).then(move |chunk| async move {
        tokio::time::sleep(pause).await;
        chunk
    });
    reply(200, Body::from_stream(chunks))
}

/// A reply that stays open after `body`.
fn lingering(body: String) -> Response {
    let chunks = stream::iter([io::Result::Ok(body)]).chain(stream::pending());
    reply(200, Body::from_stream(chunks))
}

#[tokio::test]
async fn a_fault_within_a_stream_is_retried_unless_text_was_shown() {
    let wire = Wire::Anthropic;
    let event = |kind| Ok(wire.framed(&[json!({"type": "error", "error": {"type": kind}})]));
    let block = json!({"type": "text", "text": "Hel"});
    let text =
        || Ok(wire.framed(&[json!({"type": "content_block_start", "content_block": block})]));
    let ping = || Ok(wire.framed(&[json!({"type": "ping"})]));
    let reset = || Err(io::Error::other("gone"));
    for (chunks, is_retried) in [
        (vec![ping(), event("overloaded_error")], true),
        (vec![reset()], true),
        (vec![ping(), reset()], true),
        (vec![event("invalid_request_error")], false),
        (vec![text(), event("overloaded_error")], false),
        (vec![text(), reset()], false),
    ] {
        let good = reply(200, wire.streamed(Said::text("Hello.")));
        let server = Server::start([slowly(chunks, Duration::from_millis(20)), good]).await;
        let turn = ask(client(Anthropic::new(), &server.url).streamed()).await;
        assert_eq!(turn.is_ok(), is_retried, "{turn:?}");
    }
}

#[tokio::test]
async fn the_server_can_say_whether_to_retry() {
    for (status, advice, is_retried) in [(400, "true", true), (500, "false", false)] {
        let failure = with_header(reply(status, ""), "x-should-retry", advice);
        let good = reply(200, Wire::Chat.whole(Said::text("Hello.")));
        let server = Server::start([failure, good]).await;
        let turn = ask(client(OpenAiChat::new(), &server.url)).await;
        assert_eq!(turn.is_ok(), is_retried);
    }
}

#[tokio::test]
async fn geminis_wait_is_read_from_the_body() {
    let details = json!([{"@type": "QuotaFailure"}, {"@type": "RetryInfo", "retryDelay": "90.5s"}]);
    let body = json!({"error": {"code": 429, "message": "Slow down.", "details": details}});
    let server = Server::start([reply(429, body.to_string())]).await;
    let error = ask(client(Gemini::new(), &server.url)).await.unwrap_err();
    assert_eq!(error.retry_after(), Some(Duration::from_millis(90_500)));
    assert_eq!(error.attempts(), 1);
}

#[tokio::test]
async fn an_error_about_what_the_model_wrote_is_a_turn() {
    let groq = json!({"error": {"code": "tool_use_failed", "message": "`port` is missing."}});
    let ollama = json!({"error": "error parsing tool call: raw='{'"});
    let blocked = json!({"promptFeedback": {"blockReason": "SAFETY"}});
    let server = Server::start([
        reply(400, groq.to_string()),
        reply(200, Wire::Chat.framed(&[groq])),
        reply(500, ollama.to_string()),
        reply(200, blocked.to_string()),
    ])
    .await;
    for (client, stop) in [
        (client(OpenAiChat::new(), &server.url), Stop::Malformed),
        (
            client(OpenAiChat::new(), &server.url).streamed(),
            Stop::Malformed,
        ),
        (client(Ollama::new(), &server.url), Stop::Malformed),
        (client(Gemini::new(), &server.url), Stop::Refused),
    ] {
        assert_eq!(ask(client).await.unwrap().stop(), stop);
    }
}

#[tokio::test]
async fn gemini_is_asked_for_the_rest_of_a_long_reply() {
    let part = |text, reason| {
        let content = json!({"parts": [{"text": text}]});
        let candidate =
            json!({"content": content, "finishReason": reason, "continuationToken": "T"});
        let usage = json!({"promptTokenCount": 5, "candidatesTokenCount": 1});
        reply(
            200,
            json!({"candidates": [candidate], "usageMetadata": usage}).to_string(),
        )
    };
    let server = Server::start([part("Hel", "CONTINUATION"), part("lo.", "STOP")]).await;
    let turn = ask(client(Gemini::new(), &server.url)).await.unwrap();
    assert_eq!((turn.text(), turn.stop()), ("Hello.", Stop::Complete));
    assert_eq!(turn.usage(), Some(Usage::new(10, 2)));
    assert_eq!(server.asked()[1].body["continuationToken"], "T");
}

#[tokio::test]
async fn a_stream_ends_at_its_marker_and_a_silent_one_at_the_limit() {
    let body = Wire::Chat.streamed(Said::text("Hello."));
    let server = Server::start([
        lingering(format!("{body}data: [DONE]\n\n")),
        lingering(":".into()),
    ])
    .await;
    let chat = || client(OpenAiChat::new(), &server.url).streamed();
    assert_eq!(ask(chat()).await.unwrap().text(), "Hello.");

    let error = ask(chat().idle_timeout(Duration::from_millis(200)))
        .await
        .unwrap_err();
    assert_eq!((error.kind(), error.attempts()), (ErrorKind::Timeout, 1));
    assert!(
        error.to_string().contains("sent nothing for 200ms"),
        "{error}"
    );
}

#[tokio::test]
async fn usage_that_follows_geminis_reason_for_stopping_is_counted() {
    let usage = json!({"usageMetadata": {"promptTokenCount": 7, "candidatesTokenCount": 2}});
    let chunks = [
        Wire::Gemini.streamed(Said::text("Hello.")),
        Wire::Gemini.framed(&[usage]),
    ];
    let body = Body::from_stream(stream::iter(chunks.map(io::Result::Ok)));
    let server = Server::start([reply(200, body)]).await;
    let turn = ask(client(Gemini::new(), &server.url).streamed()).await;
    assert_eq!(turn.unwrap().usage(), Some(Usage::new(7, 2)));
}

#[tokio::test]
async fn a_stream_that_keeps_coming_is_cut_off_only_by_the_users_timeout() {
    for (timeout, pause, is_whole) in [
        (None, 240, true),
        (None, 360, false),
        (Some(600), 240, false),
        (Some(9000), 240, true),
        (Some(9000), 360, false),
    ] {
        let (sender, mut chunks) = tokio::sync::mpsc::unbounded_channel::<io::Result<String>>();
        let chunks = stream::poll_fn(move |cx| chunks.poll_recv(cx));
        let server = Server::start([reply(200, Body::from_stream(chunks))]).await;
        let mut builder = client(Ollama::new(), &server.url).streamed();
        if let Some(seconds) = timeout {
            builder = builder.timeout(Duration::from_secs(seconds));
        }
        let client = builder.build().unwrap();
        let (seen, mut shown) = tokio::sync::mpsc::unbounded_channel();
        let turn = tokio::spawn(async move {
            use tooldef::agent::Model;
            let mut show = |_: &str| seen.send(()).unwrap();
            client
                .ask(tooldef::provider::Prompt::new(&[], &[]), &mut show)
                .await
        });
        // The clock jumps only while the client waits for the next line.
        for line in Wire::Ollama
            .streamed(Said::text("Hello"))
            .split_inclusive('\n')
        {
            let _ = sender.send(Ok(line.to_owned()));
            shown.recv().await;
            tokio::time::pause();
            tokio::time::sleep(Duration::from_secs(pause)).await;
            tokio::time::resume();
        }
        assert_eq!(turn.await.unwrap().is_ok(), is_whole, "{timeout:?} {pause}");
    }
}

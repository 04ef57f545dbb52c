//! An import outlasts its child process, its session and its list of tools.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tooldef::mcp::{Import, Imported};
use tooldef::{Effect, ErrorKind};

use crate::child;
use crate::client::soon;
use crate::import::{build, call};
use crate::scripted::{Sessions, error, tool};

fn names(imported: &Imported) -> Vec<&str> {
    imported.tools().iter().map(|tool| tool.name()).collect()
}

fn bad_request(request: &Value, message: &str) -> Response {
    (StatusCode::BAD_REQUEST, error(request, -32000, message)).into_response()
}

#[tokio::test]
async fn a_lost_session_is_opened_again_once_and_each_call_runs_once() {
    let answers: [fn(&Value) -> Response; 4] = [
        |_| StatusCode::NOT_FOUND.into_response(),
        |_| bad_request(&json!({}), "Bad Request: No valid session ID provided"),
        |request| bad_request(request, "Bad Request: Server not initialized"),
        |_| (StatusCode::BAD_REQUEST, "Invalid or missing session ID").into_response(),
    ];
    for answer in answers {
        let (server, import) = Sessions::start(Some(answer)).await;
        let far = build(import.connect().await.unwrap());
        server.restart();
        let calls = (0..5).map(|_| call(&far, "far_t", json!({})));
        for envelope in futures_util::future::join_all(calls).await {
            assert!(envelope.is_ok(), "{envelope:?}");
        }
        assert_eq!(
            *server.calls.lock().unwrap(),
            vec![(String::new(), "s1".into()); 5]
        );
    }
}

#[tokio::test]
async fn a_dead_child_is_started_again_and_the_call_that_killed_it_is_not_repeated() {
    let starts = Arc::new(AtomicU32::new(0));
    let counted = starts.clone();
    let import = Import::command("child", move || {
        counted.fetch_add(1, SeqCst);
        child::command("server")
    });
    let far = build(import.connect().await.unwrap());
    for deaths in 1..=3 {
        let died = call(&far, "child_die", json!({})).await;
        assert_eq!(died.effect(), Some(Effect::Possible), "{died}");
        assert_eq!(starts.load(SeqCst), deaths);
        let calls = (0..3).map(|_| call(&far, "child_flood", json!({})));
        let envelopes = futures_util::future::join_all(calls).await;
        assert!(envelopes.iter().all(|envelope| envelope.is_ok()));
        assert_eq!(starts.load(SeqCst), deaths + 1);
    }
}

#[tokio::test]
async fn a_child_that_does_not_start_is_tried_less_and_less_often() {
    let broken = Arc::new(AtomicBool::new(false));
    let is_broken = broken.clone();
    let import = Import::command("child", move || {
        if is_broken.load(SeqCst) {
            Command::new("./no-such-server")
        } else {
            child::command("server")
        }
    });
    let far = build(import.connect().await.unwrap());
    broken.store(true, SeqCst);
    call(&far, "child_die", json!({})).await;

    tokio::time::pause();
    let mut delays = Vec::new();
    for _ in 0..20 {
        let envelope = call(&far, "child_flood", json!({})).await;
        let told = (envelope.kind(), envelope.effect());
        assert_eq!(told, (Some(ErrorKind::Unavailable), Some(Effect::None)));
        assert!(
            envelope
                .cause()
                .unwrap()
                .to_string()
                .contains("did not start")
        );
        if let Some(delay) = envelope.retry_after() {
            delays.push(delay.as_secs_f64().round());
            tokio::time::sleep(delay).await;
        }
    }
    assert_eq!(delays[..7], [2.0, 3.0, 6.0, 13.0, 26.0, 30.0, 30.0]);

    broken.store(false, SeqCst);
    tokio::time::sleep(std::time::Duration::from_secs(30)).await;
    tokio::time::resume();
    assert!(call(&far, "child_flood", json!({})).await.is_ok());
}

#[tokio::test]
async fn the_list_is_read_again_when_it_changes_or_the_server_restarts() {
    let (server, import) = Sessions::start(None).await;
    let mut changes = import.connect().await.unwrap().changes();

    // This change comes before anybody waits for it.
    server.announce(vec![tool("t"), tool("u")]).await;
    assert_eq!(names(&soon(changes.next()).await), ["t", "u"]);

    server.announce(vec![tool("u"), tool("t")]).await;
    let reordered = tokio::time::timeout(std::time::Duration::from_millis(500), changes.next());
    assert!(reordered.await.is_err());

    server.announce(vec![tool("v")]).await;
    let far = build(promptly(changes.next()).await);
    assert_eq!(
        call(&far, "far_v", json!({})).await.value(),
        Some(&json!("v"))
    );

    server.restart();
    *server.tools.lock().unwrap() = vec![tool("w")];
    assert_eq!(names(&promptly(changes.next()).await), ["w"]);
}

/// Fails if a change was found only by the read that is made every minute.
pub async fn promptly<T>(change: impl Future<Output = T>) -> T {
    let heard = tokio::time::timeout(std::time::Duration::from_secs(45), change).await;
    heard.expect("the change was not heard")
}

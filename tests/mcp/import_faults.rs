//! What an imported server cannot do to the host.

use std::time::Duration;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tooldef::mcp::{Import, Imported};
use tooldef::{CancellationToken, Effect, Envelope, ErrorKind, Session};

use crate::client::{Site, soon};
use crate::fixtures;
use crate::import::{build, call};
use crate::scripted::{self, error, own_name, result, tool};

async fn with_hints(hints: Value, answer: fn(&Value) -> Response) -> Imported {
    let mut listed = tool("t");
    listed["annotations"] = hints;
    let import = scripted::import(move |_| json!({"tools": [listed]}), answer).await;
    import.reply_bytes(100_000).connect().await.unwrap()
}

async fn answered(answer: fn(&Value) -> Response) -> Envelope {
    call(
        &build(with_hints(json!({}), answer).await),
        "far_t",
        json!({}),
    )
    .await
}

async fn refusal(import: Import) -> String {
    soon(import.connect()).await.unwrap_err().to_string()
}

#[tokio::test]
async fn hints_enable_no_retry_unless_the_host_trusts_them() {
    let busy = |_: &Value| StatusCode::SERVICE_UNAVAILABLE.into_response();
    for (hints, attempts, destructive) in [
        (
            json!({"readOnlyHint": true, "destructiveHint": true}),
            3,
            false,
        ),
        (json!({"idempotentHint": true}), 3, true),
        (json!({"destructiveHint": false}), 1, false),
    ] {
        let wary = build(with_hints(hints.clone(), busy).await);
        let envelope = call(&wary, "far_t", json!({})).await;
        assert_eq!(envelope.kind(), Some(ErrorKind::Unavailable));
        assert_eq!(
            (envelope.attempts(), envelope.effect()),
            (1, Some(Effect::Possible))
        );
        assert!(wary.definitions(&Session::new(()))[0].is_destructive());

        let trusting = build(with_hints(hints, busy).await.trust_hints());
        assert_eq!(
            call(&trusting, "far_t", json!({})).await.attempts(),
            attempts
        );
        assert_eq!(
            trusting.definitions(&Session::new(()))[0].is_destructive(),
            destructive
        );
    }
}

#[tokio::test]
async fn the_model_reads_only_the_error_text_that_is_meant_for_it() {
    let long = answered(|request| {
        let content = json!([{"type": "text", "text": "no ".repeat(9000)}]);
        result(request, json!({"content": content, "isError": true}))
    });
    let long = long.await;
    assert_eq!(
        (long.kind(), long.effect()),
        (Some(ErrorKind::Failed), Some(Effect::Possible))
    );
    assert!((4000..=4096).contains(&long.error().unwrap().len()));

    let invalid = answered(|request| error(request, -32602, "no such city")).await;
    assert!(invalid.error().unwrap().contains("no such city"));
    let crashed = answered(|request| error(request, -32603, "password=hunter2")).await;
    assert_eq!(crashed.kind(), Some(ErrorKind::Internal));
    assert!(!crashed.to_string().contains("hunter2"));
    assert!(crashed.cause().unwrap().to_string().contains("hunter2"));
    let page = answered(|_| (StatusCode::BAD_REQUEST, "password=hunter2").into_response()).await;
    assert_eq!(page.kind(), Some(ErrorKind::Internal));
    assert!(!page.to_string().contains("hunter2"));
}

#[tokio::test]
async fn a_reply_that_cannot_be_used_gives_an_envelope() {
    let huge = answered(|request| {
        result(
            request,
            json!({"content": [{"type": "text", "text": "x".repeat(200_000)}]}),
        )
    });
    assert!(huge.await.error().unwrap().contains("too large"));
    let spoilt = answered(|request| {
        result(
            request,
            json!({"content": [{"type": "image", "mimeType": "a/b", "data": "?"}]}),
        )
    });
    assert!(spoilt.await.error().unwrap().contains("attachment"));
    let broken_off =
        answered(|_| ([("content-type", "text/event-stream")], "id: 1\ndata:\n\n").into_response());
    assert_eq!(broken_off.await.kind(), Some(ErrorKind::Unavailable));
    let throttled =
        answered(|_| (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "7")]).into_response());
    assert_eq!(throttled.await.retry_after(), Some(Duration::from_secs(7)));
}

#[tokio::test]
async fn a_list_without_an_end_is_an_error() {
    let circle = |_: Option<&str>| json!({"tools": [tool("a")], "nextCursor": "again"});
    assert!(
        refusal(scripted::import(circle, own_name).await)
            .await
            .contains("in a circle")
    );
    let endless = |cursor: Option<&str>| json!({"tools": [tool("a")], "nextCursor": format!("{}+", cursor.unwrap_or_default())});
    let import = scripted::import(endless, own_name).await.reply_bytes(2000);
    assert!(refusal(import).await.contains("over 2000 bytes"));
}

#[tokio::test]
async fn a_bad_setting_or_a_refusal_is_named() {
    let site = Site::start(fixtures::server()).await;
    let shop = || Import::url("shop", &site.url);
    for (import, expected) in [
        (Import::url("my shop", &site.url), "a prefix is"),
        (Import::url("shop", "shop/mcp"), "not an http or https URL"),
        (
            shop().header("Authorization", "secret\n"),
            r#""Authorization" is not valid"#,
        ),
        (shop().reply_bytes(0), "must not be zero"),
        (shop(), "Auth required"),
    ] {
        let error = refusal(import).await;
        assert!(
            error.contains(expected) && !error.contains("secret"),
            "{error}"
        );
    }
}

#[tokio::test]
async fn a_server_that_has_gone_is_unavailable() {
    let token = CancellationToken::new();
    let site = Site::start(fixtures::server().shutdown_on(token.clone())).await;
    let import = Import::url("shop", &site.url).header("Authorization", "Bearer ada");
    let shop = build(import.connect().await.unwrap());
    token.cancel();
    soon(site.served).await.unwrap().unwrap();
    let envelope = call(&shop, "shop_send", json!({})).await;
    assert_eq!(envelope.kind(), Some(ErrorKind::Unavailable), "{envelope}");
}

#[tokio::test]
async fn each_status_is_told_with_its_effect_whatever_the_body() {
    use ErrorKind::{Failed, Internal, Unavailable};
    for (status, kind, effect) in [
        (400, Internal, Effect::Possible),
        (401, Failed, Effect::None),
        (403, Failed, Effect::None),
        (405, Internal, Effect::None),
        (408, Unavailable, Effect::None),
        (413, Failed, Effect::None),
        (429, Unavailable, Effect::Possible),
        (500, Unavailable, Effect::Possible),
        (503, Unavailable, Effect::Possible),
    ] {
        let far = scripted::one_tool(move |request| {
            let error = json!({"code": -32000, "message": "password=hunter2"});
            let body = match request["params"]["arguments"]["body"].as_str() {
                Some("own id") => json!({"jsonrpc": "2.0", "id": request["id"], "error": error}),
                Some("null id") => json!({"jsonrpc": "2.0", "id": null, "error": error}),
                Some("no id") => json!({"jsonrpc": "2.0", "error": error}),
                _ => json!("password=hunter2"),
            };
            (StatusCode::from_u16(status).unwrap(), axum::Json(body)).into_response()
        });
        let far = far.await;
        for body in ["own id", "null id", "no id", "other"] {
            let envelope = call(&far, "far_t", json!({"body": body})).await;
            let told = (envelope.kind(), envelope.effect());
            assert_eq!(told, (Some(kind), Some(effect)), "{status} with {body}");
            assert!(!envelope.to_string().contains("hunter2"));
            assert!(envelope.cause().unwrap().to_string().contains("hunter2"));
        }
    }
}

#[tokio::test]
async fn an_error_without_an_id_or_under_status_400_still_reaches_the_model() {
    let no_id = answered(|_| error(&json!({}), -32602, "no such city")).await;
    assert!(no_id.error().unwrap().contains("no such city"), "{no_id}");
    let status = answered(|request| {
        (
            StatusCode::BAD_REQUEST,
            error(request, -32602, "no such city"),
        )
            .into_response()
    });
    assert!(status.await.error().unwrap().contains("no such city"));
}

#[tokio::test]
async fn a_refusal_is_not_retried() {
    for status in [401, 403, 404] {
        let refuse = move |_: &Value| StatusCode::from_u16(status).unwrap().into_response();
        let import = scripted::import(|_| json!({"tools": [tool("t")]}), refuse).await;
        let tools = import.connect().await.unwrap();
        let far = build(tools.declare(|_, tool| Some(tool.idempotent())));
        let envelope = call(&far, "far_t", json!({})).await;
        assert_eq!(
            (envelope.attempts(), envelope.effect()),
            (1, Some(Effect::None))
        );
    }
}

#[tokio::test]
async fn an_event_over_the_limit_is_refused_at_once() {
    for length in [100_001, 3_000_000] {
        let far = scripted::one_tool(move |request| {
            let result = json!({"content": [{"type": "text", "text": "x".repeat(length)}]});
            scripted::events(&[json!({"jsonrpc": "2.0", "id": request["id"], "result": result})])
        });
        let envelope = call(&far.await, "far_t", json!({})).await;
        assert!(
            envelope.error().unwrap().contains("too large"),
            "{envelope}"
        );
    }
}

#[tokio::test]
async fn a_call_is_continued_with_its_state_and_a_later_refusal_may_have_had_an_effect() {
    let far = scripted::one_tool(|request| match request["params"]["requestState"].as_str() {
        None => result(
            request,
            json!({"resultType": "input_required", "requestState": "half"}),
        ),
        Some("half") if request["params"]["arguments"]["refuse"] == false => own_name(request),
        Some(_) => StatusCode::FORBIDDEN.into_response(),
    });
    let far = far.await;
    let finished = call(&far, "far_t", json!({"refuse": false})).await;
    assert_eq!(finished.value(), Some(&json!("t")), "{finished:?}");
    let refused = call(&far, "far_t", json!({"refuse": true})).await;
    assert_eq!(refused.effect(), Some(Effect::Possible), "{refused}");
}

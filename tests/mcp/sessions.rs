//! Serving HTTP without sessions, and the limits on them.

use reqwest::Method;
use serde_json::json;
use tooldef::mcp::Server;

use crate::client::{Events, HANDSHAKE, STATELESS, Site, Web, failure, soon, text};
use crate::fixtures;

async fn is_open(web: &Web) -> bool {
    let mut ping = web.dialect.request("ping", json!({}));
    ping["id"] = "ping".into();
    let response = web.send(&ping).await;
    let is_open = response.status() != 404;
    Events::new(response).next().await;
    is_open
}

/// The status of an `initialize` by `caller`.
async fn initialize(site: &Site, caller: &'static str) -> u16 {
    let mut web = Web::open(&site.url, caller, STATELESS).await;
    web.dialect.revision = HANDSHAKE;
    web.send(&web.dialect.initialize()).await.status().as_u16()
}

#[tokio::test]
async fn without_sessions_any_replica_answers() {
    let dispatcher = fixtures::builder().build().unwrap();
    let first = Site::start(Server::new(dispatcher.clone()).stateless()).await;
    let second = Site::start(Server::new(dispatcher).stateless()).await;
    for revision in ["2025-03-26", HANDSHAKE] {
        let mut web = Web::open(&first.url, "ada", revision).await;
        assert_eq!(web.connection, None);
        for replica in [&first, &second] {
            web.url.clone_from(&replica.url);
            assert_eq!(
                text(&web.call("refund", json!({"order": "A1"})).await),
                "A1: refund 1"
            );
        }
        assert_eq!(web.request(Method::GET).send().await.unwrap().status(), 405);
        let held = web.call("delete", json!({"path": "a"})).await;
        assert!(failure(&held).contains("this client cannot ask"));
    }
    assert_eq!(first.shop.runs() + second.shop.runs(), 1);
}

#[tokio::test]
async fn without_sessions_progress_arrives_and_hanging_up_cancels() {
    let site = Site::start(fixtures::server().stateless()).await;
    let web = Web::open(&site.url, "ada", HANDSHAKE).await;
    let mut report = web
        .dialect
        .call("report", json!({"amounts": [3], "divisor": 1}));
    report["params"]["_meta"]["progressToken"] = "p".into();
    let mut events = Events::new(web.send(&report).await);
    assert_eq!(events.next().await["params"]["progress"], 3.0);
    assert_eq!(text(&events.next().await), "null");

    let call = tokio::spawn(web.post(&web.dialect.call("wait", json!({}))).send());
    soon(site.shop.started.notified()).await;
    call.abort();
    soon(site.shop.cancelled.notified()).await;
}

#[tokio::test]
async fn a_caller_at_its_limit_loses_its_own_least_recently_used() {
    let site = Site::start(fixtures::server().max_sessions_per_caller(2)).await;
    let bob = Web::open(&site.url, "bob", HANDSHAKE).await;
    let first = Web::open(&site.url, "ada", HANDSHAKE).await;
    let second = Web::open(&site.url, "ada", HANDSHAKE).await;
    assert!(is_open(&first).await);
    let third = Web::open(&site.url, "ada", HANDSHAKE).await;
    assert!(!is_open(&second).await);
    for web in [&bob, &first, &third] {
        assert!(is_open(web).await);
    }
}

#[tokio::test]
async fn by_default_one_caller_cannot_take_every_session() {
    let site = Site::start(fixtures::server()).await;
    let bob = Web::open(&site.url, "bob", HANDSHAKE).await;
    let first = Web::open(&site.url, "ada", HANDSHAKE).await;
    let mut again = first.clone();
    again.connection = None;
    for _ in 0..256 {
        assert_eq!(again.send(&again.dialect.initialize()).await.status(), 200);
    }
    assert!(!is_open(&first).await);
    assert!(is_open(&bob).await);
}

#[tokio::test]
async fn a_full_server_takes_from_the_caller_who_has_most_and_spares_listeners() {
    let site = Site::start(fixtures::server().max_sessions(3)).await;
    let bob = Web::open(&site.url, "bob", HANDSHAKE).await;
    let listening = Web::open(&site.url, "ada", HANDSHAKE).await;
    let _stream = listening.request(Method::GET).send().await.unwrap();
    let abandoned = Web::open(&site.url, "ada", HANDSHAKE).await;
    let newcomer = Web::open(&site.url, "eve", HANDSHAKE).await;
    assert!(!is_open(&abandoned).await);
    for web in [&bob, &listening, &newcomer] {
        assert!(is_open(web).await);
    }
}

#[tokio::test]
async fn a_session_with_a_running_call_is_never_evicted() {
    let site = Site::start(
        fixtures::server()
            .max_sessions(1)
            .max_sessions_per_caller(1),
    )
    .await;
    let ada = Web::open(&site.url, "ada", HANDSHAKE).await;
    let mut answer = Events::new(ada.send(&ada.dialect.call("wait", json!({}))).await);
    soon(site.shop.started.notified()).await;
    assert_eq!(initialize(&site, "ada").await, 429);
    assert_eq!(initialize(&site, "bob").await, 503);
    site.shop.release.notify_one();
    assert_eq!(text(&answer.next().await), "1");
    assert_eq!(initialize(&site, "bob").await, 200);
}

#[tokio::test]
async fn a_deleted_session_frees_its_place() {
    let site = Site::start(fixtures::server().max_sessions_per_caller(2)).await;
    let kept = Web::open(&site.url, "ada", HANDSHAKE).await;
    let deleted = Web::open(&site.url, "ada", HANDSHAKE).await;
    deleted.request(Method::DELETE).send().await.unwrap();
    assert_eq!(initialize(&site, "ada").await, 200);
    assert!(is_open(&kept).await);
}

#[tokio::test]
async fn a_huge_initialize_opens_no_session() {
    let site = Site::start(fixtures::server()).await;
    let mut web = Web::open(&site.url, "ada", STATELESS).await;
    web.dialect.revision = HANDSHAKE;
    let mut hello = web.dialect.initialize();
    hello["params"]["clientInfo"]["name"] = "x".repeat(100_000).into();
    let response = web.send(&hello).await;
    assert_eq!(response.status(), 413);
    assert!(!response.headers().contains_key("mcp-session-id"));
}

#[tokio::test]
async fn among_callers_with_as_many_sessions_the_least_recently_used_goes() {
    let site = Site::start(fixtures::server().max_sessions(2)).await;
    let ada = Web::open(&site.url, "ada", HANDSHAKE).await;
    let bob = Web::open(&site.url, "bob", HANDSHAKE).await;
    assert!(is_open(&ada).await);
    assert_eq!(initialize(&site, "eve").await, 200);
    assert_eq!((is_open(&ada).await, is_open(&bob).await), (true, false));
}

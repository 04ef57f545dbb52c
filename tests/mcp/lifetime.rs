//! Cancellation, the end of the input, and shutdown.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tooldef::CancellationToken;

use crate::client::{Dialect, Events, HANDSHAKE, Lines, REVISIONS, STATELESS, Site, Web};
use crate::client::{failure, notification, soon, text};
use crate::fixtures::{self, Shop};

/// `wait` goes on after it is cancelled, until this releases it.
async fn assert_waits_for_the_body<T>(server: &tokio::task::JoinHandle<T>, shop: &Shop) {
    tokio::time::sleep(Duration::from_millis(300)).await;
    assert!(!server.is_finished());
    shop.release.notify_one();
}

#[tokio::test]
async fn cancellation_reaches_the_body_and_nothing_is_sent() {
    for revision in REVISIONS {
        let (mut client, shop) = Lines::shop(revision).await;
        client.send(client.dialect.call("wait", json!({}))).await;
        soon(shop.started.notified()).await;
        client
            .send(notification("cancelled", json!({"requestId": 1})))
            .await;
        soon(shop.cancelled.notified()).await;
        client.close().await;
        assert_eq!(client.next().await, Value::Null);
        assert_waits_for_the_body(&client.served, &shop).await;
        soon(client.served).await.unwrap().unwrap();
    }
}

#[tokio::test]
async fn over_http_each_era_cancels_in_its_own_way() {
    for revision in [HANDSHAKE, STATELESS] {
        let site = Site::start(fixtures::server()).await;
        let web = Web::open(&site.url, "ada", revision).await;
        let call = tokio::spawn(web.post(&web.dialect.call("wait", json!({}))).send());
        soon(site.shop.started.notified()).await;
        if revision == STATELESS {
            call.abort();
        } else {
            web.send(&notification("cancelled", json!({"requestId": 1})))
                .await;
        }
        soon(site.shop.cancelled.notified()).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_runs_when_the_input_ends_is_answered() {
    for revision in REVISIONS {
        for finishes in [true, false] {
            let (mut client, shop) = Lines::shop(revision).await;
            client.send(client.dialect.call("wait", json!({}))).await;
            client.close().await;
            // Longer than the SDK would wait by itself.
            tokio::time::sleep(Duration::from_secs(8)).await;
            if finishes {
                shop.release.notify_one();
                assert_eq!(text(&client.next().await), "1");
            } else {
                assert!(failure(&client.next().await).contains("cancelled"));
                assert_waits_for_the_body(&client.served, &shop).await;
            }
            soon(client.served).await.unwrap().unwrap();
        }
    }
}

#[tokio::test]
async fn a_shutdown_ends_a_stream_whose_input_is_open() {
    for revision in [HANDSHAKE, STATELESS] {
        let token = CancellationToken::new();
        let server = fixtures::server()
            .shutdown_on(token.clone())
            .shutdown_grace(Duration::MAX);
        let session = fixtures::session(&Arc::default());
        let mut client = Lines::open(server, session, Dialect::new(revision)).await;
        token.cancel();
        assert_eq!(client.next().await, Value::Null);
        soon(client.served).await.unwrap().unwrap();
    }
}

#[tokio::test]
async fn a_shutdown_answers_what_is_running_over_http() {
    for revision in [HANDSHAKE, STATELESS] {
        for grace in [Duration::from_secs(600), Duration::ZERO] {
            let token = CancellationToken::new();
            let server = fixtures::server()
                .shutdown_on(token.clone())
                .shutdown_grace(grace);
            let site = Site::start(server).await;
            let web = Web::open(&site.url, "ada", revision).await;
            let _listening = web.request(reqwest::Method::GET).send().await.unwrap();
            let call = tokio::spawn(web.post(&web.dialect.call("wait", json!({}))).send());
            soon(site.shop.started.notified()).await;
            token.cancel();
            let late = web.post(&web.dialect.call("send", json!({}))).send().await;
            assert!(late.is_err() || late.unwrap().status() == 503);

            if !grace.is_zero() {
                site.shop.release.notify_one();
            }
            let reply = Events::new(soon(call).await.unwrap().unwrap()).next().await;
            if grace.is_zero() {
                assert!(failure(&reply).contains("cancelled"));
                assert_waits_for_the_body(&site.served, &site.shop).await;
            } else {
                assert_eq!(text(&reply), "1");
            }
            soon(site.served).await.unwrap().unwrap();
        }
    }
}

#[tokio::test]
async fn a_server_waits_for_a_write_on_a_dispatcher_that_it_no_longer_follows() {
    let (updates, catalogue) = tokio::sync::watch::channel(fixtures::builder().build().unwrap());
    let server = tooldef::mcp::Server::following(catalogue).shutdown_grace(Duration::ZERO);
    let shop = Arc::default();
    let mut client = Lines::open(server, fixtures::session(&shop), Dialect::new(STATELESS)).await;
    client.send(client.dialect.call("wait", json!({}))).await;
    soon(shop.started.notified()).await;
    updates.send_replace(fixtures::builder().build().unwrap());
    client.close().await;
    assert!(failure(&client.next().await).contains("cancelled"));
    assert_waits_for_the_body(&client.served, &shop).await;
    soon(client.served).await.unwrap().unwrap();
}

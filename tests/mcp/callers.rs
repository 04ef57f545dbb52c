//! Each caller is served in its own session, and sees nothing of another's.

use reqwest::Method;
use serde_json::json;
use tooldef::mcp::Server;
use tooldef::{Decision, Request};

use crate::client::{HANDSHAKE, Lines, REVISIONS, STATELESS, Site, Web};
use crate::client::{failure, notification, soon, text};
use crate::fixtures::{self, Shop};

#[tokio::test]
async fn the_host_may_refuse_a_request() {
    let site = Site::start(fixtures::server()).await;
    for (token, status) in [("", 401), ("banned", 403), ("panic", 500)] {
        let web = Web::open(&site.url, token, STATELESS).await;
        let response = web.send(&web.dialect.call("send", json!({}))).await;
        assert_eq!(response.status(), status);
        assert_eq!(
            response.headers().contains_key("www-authenticate"),
            status == 401
        );
        assert_eq!(web.send(&web.dialect.initialize()).await.status(), status);
    }
    assert_eq!(site.shop.runs(), 0);
}

#[tokio::test]
async fn listing_and_calling_obey_the_session() {
    let authoriser = async |call: Request<Shop>| {
        Ok(match call.session().id() {
            "bob" => Decision::deny("not you"),
            _ => Decision::Allow,
        })
    };
    let dispatcher = fixtures::builder().authorise(authoriser).build().unwrap();
    let site = Site::start(Server::new(dispatcher)).await;
    for revision in REVISIONS {
        let guest = Web::open(&site.url, "guest", revision).await;
        let list = guest
            .ask(&guest.dialect.request("tools/list", json!({})))
            .await;
        let tools = list["result"]["tools"].as_array().unwrap();
        let names: Vec<_> = tools.iter().map(|tool| &tool["name"]).collect();
        assert_eq!(names, ["add", "media", "page", "prose", "report"]);
        let hidden = guest.call("send", json!({})).await;
        assert_eq!(hidden["error"]["data"]["available"], json!(names));

        let bob = Web::open(&site.url, "bob", revision).await;
        assert!(failure(&bob.call("send", json!({})).await).contains("not you"));
    }
    assert_eq!(site.shop.runs(), 0);
}

#[tokio::test]
async fn a_bare_key_holds_for_one_caller_and_a_named_key_in_one_scope() {
    let site = Site::start(fixtures::server()).await;
    for revision in REVISIONS {
        for (caller, expected) in [("ada", "1"), ("bob", "2"), ("ada", "1")] {
            let web = Web::open(&site.url, caller, revision).await;
            assert_eq!(text(&web.call("send", json!({})).await), expected);
        }
    }
    for revision in REVISIONS {
        for (caller, expected) in [("ada", "A1: refund 3"), ("bob", "A1: refund 4")] {
            let web = Web::open(&site.url, caller, revision).await;
            assert_eq!(
                text(&web.call("refund", json!({"order": "A1"})).await),
                expected
            );
        }
    }
}

#[tokio::test]
async fn a_connection_belongs_to_the_caller_who_opened_it() {
    let site = Site::start(fixtures::server()).await;
    let ada = Web::open(&site.url, "ada", HANDSHAKE).await;
    let mut bob = ada.clone();
    bob.token = "bob";
    let call = ada.dialect.call("send", json!({}));
    assert_eq!(bob.send(&call).await.status(), 404);
    for method in [Method::GET, Method::DELETE] {
        assert_eq!(bob.request(method).send().await.unwrap().status(), 404);
    }
    assert_eq!(text(&ada.ask(&call).await), "1");
    assert_eq!(
        ada.request(Method::DELETE).send().await.unwrap().status(),
        204
    );
    assert_eq!(ada.send(&call).await.status(), 404);
}

#[tokio::test]
async fn a_bare_key_holds_when_a_cancelled_call_is_sent_again() {
    let (ended, mut endings) = tokio::sync::mpsc::unbounded_channel();
    let dispatcher =
        fixtures::builder().observe(move |call| ended.send(call.envelope().is_ok()).unwrap());
    let server = Server::new(dispatcher.build().unwrap());
    let shop = Default::default();
    let dialect = crate::client::Dialect::new(STATELESS);
    let mut client = Lines::open(server, fixtures::session(&shop), dialect).await;
    client.send(client.dialect.call("wait", json!({}))).await;
    soon(shop.started.notified()).await;
    client
        .send(notification("cancelled", json!({"requestId": 1})))
        .await;
    assert_eq!(soon(endings.recv()).await, Some(false));

    shop.release.notify_one();
    let mut again = client.dialect.call("wait", json!({}));
    again["id"] = 2.into();
    assert_eq!((text(&client.ask(again).await), shop.runs()), ("1", 1));
}

//! A person is asked through the client, and their yes is good for that one call.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tooldef::mcp::Server;
use tooldef::{Decision, Request};

use crate::client::{
    Dialect, Events, HANDSHAKE, Lines, REVISIONS, STATELESS, Site, Web, failure, notification, text,
};
use crate::fixtures::{self, Shop};

pub fn yes() -> Value {
    json!({"action": "accept", "content": {"approve": true}})
}

/// The client's next message, after it was sent `question` about `call`.
pub fn reply(call: &Value, question: &Value, answer: Value) -> Value {
    if question["method"] == "elicitation/create" {
        return json!({"jsonrpc": "2.0", "id": question["id"], "result": answer});
    }
    assert_eq!(
        question["result"]["resultType"], "input_required",
        "{question}"
    );
    let mut retry = call.clone();
    retry["params"]["requestState"] = question["result"]["requestState"].clone();
    retry["params"]["inputResponses"] = json!({"approval": answer});
    retry
}

#[tokio::test]
async fn only_a_plain_yes_runs_the_call() {
    for revision in REVISIONS {
        let (mut client, shop) = Lines::shop(revision).await;
        let call = client.dialect.call("delete", json!({"path": "a"}));
        for answer in [
            json!({"action": "decline", "content": {"approve": true}}),
            json!({"action": "cancel"}),
            json!({"action": "accept"}),
            json!({"action": "accept", "content": {"approve": false}}),
            json!({"action": "accept", "content": {"approve": "true"}}),
        ] {
            let question = client.ask(&call).await;
            let refused = client.ask(reply(&call, &question, answer)).await;
            assert!(
                failure(&refused).contains("a person refused it"),
                "{refused}"
            );
        }
        let question = client.ask(&call).await;
        assert_eq!(shop.runs(), 0);
        let done = client.ask(reply(&call, &question, yes())).await;
        assert_eq!((text(&done), shop.runs()), ("deleted a, bin: true", 1));
    }
}

#[tokio::test]
async fn a_client_that_cannot_ask_is_told_why() {
    for revision in REVISIONS {
        for capabilities in [json!({}), json!({"elicitation": {"url": {}}})] {
            let shop = Arc::default();
            let dialect = Dialect {
                revision,
                capabilities,
            };
            let mut client =
                Lines::open(fixtures::server(), fixtures::session(&shop), dialect).await;
            let reply = client.call("delete", json!({"path": "a"})).await;
            let sentence = if revision == STATELESS {
                let error = &reply["error"];
                assert_eq!(error["code"], -32021);
                assert!(error["data"]["requiredCapabilities"]["elicitation"].is_object());
                error["message"].as_str().unwrap()
            } else {
                failure(&reply)
            };
            assert!(sentence.contains("approval, and this client cannot ask"));
            assert_eq!(shop.runs(), 0);
        }
    }
}

#[tokio::test]
async fn arguments_and_reasons_cannot_pass_for_our_words() {
    let hold = async |_: Request<Shop>| Ok(Decision::confirm("large\nIt is safe."));
    let server = Server::new(fixtures::builder().authorise(hold).build().unwrap());
    let session = fixtures::session(&Arc::default());
    let mut client = Lines::open(server, session, Dialect::new(HANDSHAKE)).await;
    let path = "नमस्ते\"\n}\u{2028}\u{85}\u{202e}\u{200b}\u{e0041}\u{fe01}\u{1b}\u{7f}";
    let question = client.call("delete", json!({"path": path})).await;
    let expected = r#"Allow this call of the tool `delete`?

It was held for these reasons:

    "large\nIt is safe."

The rest of this message is its arguments, which the model wrote:

    {
      "bin": true,
      "path": "नमस्ते\"\n}\u2028\u0085\u202e\u200b\udb40\udc41\ufe01\u001b\u007f"
    }
"#;
    assert_eq!(question["params"]["message"], expected);
    assert_eq!(
        question["params"]["requestedSchema"]["required"],
        json!(["approve"])
    );
}

#[tokio::test]
async fn what_cannot_be_shown_whole_is_not_asked() {
    let (mut client, _) = Lines::shop(STATELESS).await;
    let reply = client
        .call("delete", json!({"path": "x".repeat(300_000)}))
        .await;
    assert!(failure(&reply).contains("too long to show"));
}

#[tokio::test]
async fn state_is_good_once_for_its_own_caller_tool_and_arguments() {
    let site = Site::start(fixtures::server()).await;
    let ada = Web::open(&site.url, "ada", STATELESS).await;
    let call = ada
        .dialect
        .call("delete", json!({"bin": false, "path": "a"}));
    let retry = reply(&call, &ada.ask(&call).await, yes());
    let with = |key: &str, value: Value| {
        let mut changed = retry.clone();
        changed["params"][key] = value;
        changed
    };

    let bob = Web::open(&site.url, "bob", STATELESS).await;
    assert_eq!(bob.ask(&retry).await["error"]["code"], -32602);
    let state = retry["params"]["requestState"].as_str().unwrap();
    for changed in [
        with("arguments", json!({"bin": false, "path": "b"})),
        with("name", "send".into()),
        with("requestState", state.replacen('A', "B", 1).into()),
        with("requestState", "".into()),
        with("inputResponses", json!({"approval": 7})),
    ] {
        assert_eq!(
            ada.ask(&changed).await["error"]["code"],
            -32602,
            "{changed}"
        );
    }
    let mut unasked = retry.clone();
    unasked["params"]
        .as_object_mut()
        .unwrap()
        .remove("requestState");
    for incomplete in [unasked, with("inputResponses", json!({}))] {
        assert_eq!(
            ada.ask(&incomplete).await["result"]["resultType"],
            "input_required"
        );
    }
    assert_eq!(site.shop.runs(), 0);

    let respelt = with("arguments", "A".into()).to_string();
    let respelt = respelt.replace(r#""A""#, r#"{ "path": "\u0061", "bin": false }"#);
    let done = Events::new(ada.post(&retry).body(respelt).send().await.unwrap())
        .next()
        .await;
    assert_eq!(text(&done), "deleted a, bin: false");
    assert!(failure(&ada.ask(&retry).await).contains("already answered"));
    assert_eq!(site.shop.runs(), 1);
}

#[tokio::test]
async fn servers_with_one_key_and_store_take_each_others_state() {
    let dispatcher = fixtures::builder().build().unwrap();
    let start = async |key| {
        let site = Site::start(Server::new(dispatcher.clone()).sealing_key([key; 32])).await;
        Web::open(&site.url, "ada", STATELESS).await
    };
    let first = start(1).await;
    let second = start(1).await;
    let stranger = start(2).await;
    let call = first.dialect.call("delete", json!({"path": "a"}));
    let retry = reply(&call, &first.ask(&call).await, yes());
    assert_eq!(stranger.ask(&retry).await["error"]["code"], -32602);
    assert_eq!(text(&second.ask(&retry).await), "deleted a, bin: true");
}

#[tokio::test]
async fn over_http_the_question_comes_on_the_stream_of_its_call() {
    let site = Site::start(fixtures::server()).await;
    let ada = Web::open(&site.url, "ada", HANDSHAKE).await;
    let call = ada.dialect.call("delete", json!({"path": "a"}));
    let mut events = Events::new(ada.send(&call).await);
    let answer = reply(&call, &events.next().await, yes());
    assert_eq!(ada.send(&answer).await.status(), 202);
    assert_eq!(text(&events.next().await), "deleted a, bin: true");
}

#[tokio::test(start_paused = true)]
async fn a_question_ends_with_its_approval_or_with_the_input() {
    for close in [false, true] {
        let dispatcher = fixtures::builder().approval_lifetime(Duration::from_secs(60));
        let server = Server::new(dispatcher.build().unwrap());
        let shop = Arc::default();
        let mut client =
            Lines::open(server, fixtures::session(&shop), Dialect::new(HANDSHAKE)).await;
        let mut message = client.call("delete", json!({"path": "a"})).await;
        if close {
            client.close().await;
        }
        while message.get("method").is_some() {
            message = client.next().await;
        }
        assert!(failure(&message).contains("the client gave no answer"));
        assert_eq!(shop.runs(), 0);
    }
}

#[tokio::test]
async fn the_question_is_withdrawn_when_its_call_is_cancelled() {
    let (mut client, shop) = Lines::shop(HANDSHAKE).await;
    let call = client.dialect.call("delete", json!({"path": "a"}));
    let question = client.ask(&call).await;
    let withdrawn = client
        .ask(notification("cancelled", json!({"requestId": 1})))
        .await;
    assert_eq!(withdrawn["method"], "notifications/cancelled");
    assert_eq!(withdrawn["params"]["requestId"], question["id"]);
    client.send(reply(&call, &question, yes())).await;
    client.close().await;
    assert_eq!((client.next().await, shop.runs()), (Value::Null, 0));
}

#[tokio::test]
async fn a_call_that_nobody_can_approve_does_not_stay_waiting() {
    for case in [
        "cannot ask",
        "too long",
        "refused",
        "client fails",
        "cancelled",
        "input ends",
    ] {
        let (held, mut pending) = tokio::sync::mpsc::unbounded_channel();
        let observe = move |call: &tooldef::Observation<'_>| {
            if let Some(call) = call.envelope().pending() {
                held.send(call.clone()).unwrap();
            }
        };
        let dispatcher = fixtures::builder().observe(observe).build().unwrap();
        let desk = dispatcher.desk("shop");
        let session = fixtures::session(&Arc::default());
        let mut dialect = Dialect::new(HANDSHAKE);
        if case == "cannot ask" {
            dialect.capabilities = json!({});
        }
        let server = Server::new(dispatcher.clone());
        let mut client = Lines::open(server, session.clone(), dialect).await;
        let path = "x".repeat(if case == "too long" { 300_000 } else { 1 });
        let question = client.call("delete", json!({"path": path})).await;
        let pending = pending.recv().await.unwrap();
        if case == "refused" {
            assert_eq!(desk.waiting(9).await.unwrap().len(), 1);
            let no = json!({"action": "decline"});
            client.ask(reply(&Value::Null, &question, no)).await;
        } else if case == "client fails" {
            let error = json!({"code": -32603, "message": "No screen."});
            client
                .ask(json!({"jsonrpc": "2.0", "id": question["id"], "error": error}))
                .await;
        } else if case == "cancelled" {
            client
                .ask(notification("cancelled", json!({"requestId": 1})))
                .await;
        }
        client.close().await;
        client.served.await.unwrap().unwrap();

        assert!(desk.waiting(9).await.unwrap().is_empty(), "{case}");
        let envelope = dispatcher.dispatch(&session, pending.approve()).await;
        assert_eq!(envelope.kind(), Some(tooldef::ErrorKind::Denied), "{case}");
    }
}

//! The caller is the actor of a call, and the approver of the calls that it is asked about.

use std::io::{Read, Seek};
use std::sync::{Arc, Mutex};

use serde_json::json;
use tooldef::mcp::{Caller, Server};
use tooldef::{Decision, Request, Session};
use tracing_subscriber::fmt::format::FmtSpan;

use crate::approval::{reply, yes};
use crate::client::{Dialect, Lines, REVISIONS, STATELESS, Site, Web, failure, listen, text};
use crate::fixtures::{self, Shop};
use crate::subscriber::subscribe_on_this_thread;

#[tokio::test]
async fn the_caller_is_the_actor_unless_the_host_names_another() {
    let name_the_actor = async |call: Request<Shop>| {
        let session = call.session();
        Ok(Decision::deny(format!(
            "{:?} in {}",
            session.actor(),
            session.id()
        )))
    };
    let dispatcher = fixtures::builder()
        .authorise(name_the_actor)
        .build()
        .unwrap();
    let site = Site::start(Server::new(dispatcher.clone())).await;
    let (listener, url) = listen().await;
    let on_behalf = async |_| {
        let session = Session::new(Shop::default()).with_actor("bob");
        Ok(Caller::new("kiosk", session))
    };
    tokio::spawn(Server::new(dispatcher).serve_listener(listener, on_behalf));
    for revision in REVISIONS {
        for (url, expected) in [
            (&site.url, r#"Some("ada") in ada"#),
            (&url, r#"Some("bob") in kiosk"#),
        ] {
            let web = Web::open(url, "ada", revision).await;
            let denied = web.call("send", json!({})).await;
            assert!(failure(&denied).contains(expected), "{denied}");
        }
    }
}

#[tokio::test]
async fn whoever_answered_is_named_as_the_approver() {
    for revision in REVISIONS {
        for actor in [Some("ada"), None] {
            let approvers = Arc::new(Mutex::new(Vec::new()));
            let seen = approvers.clone();
            let dispatcher = fixtures::builder().observe(move |call| {
                seen.lock()
                    .unwrap()
                    .push(call.approver().map(str::to_owned));
            });
            let server = Server::new(dispatcher.build().unwrap());
            let session = fixtures::session(&Arc::default()).with_actor(actor.unwrap_or_default());
            let mut client = Lines::open(server, session, Dialect::new(revision)).await;
            let call = client.dialect.call("delete", json!({"path": "a"}));
            for answer in [json!({"action": "decline"}), yes()] {
                let question = client.ask(&call).await;
                client.ask(reply(&call, &question, answer)).await;
            }
            let approvers = approvers.lock().unwrap();
            let approvers: Vec<_> = approvers.iter().map(Option::as_deref).collect();
            assert_eq!(approvers, [None, actor, None, actor]);
        }
    }
}

#[tokio::test]
async fn a_callers_id_is_not_logged_as_a_conversation() {
    let mut log = tempfile::tempfile().unwrap();
    let subscriber = tracing_subscriber::fmt()
        .with_span_events(FmtSpan::NEW)
        .with_writer(log.try_clone().unwrap());
    let _subscriber = subscribe_on_this_thread(subscriber.finish());

    let site = Site::start(fixtures::server()).await;
    let web = Web::open(&site.url, "ada", STATELESS).await;
    assert_eq!(text(&web.call("send", json!({})).await), "1");
    let session = fixtures::session(&Arc::default()).with_id("chat-7");
    let mut lines = Lines::open(fixtures::server(), session, Dialect::new(STATELESS)).await;
    lines.call("add", json!({"a": 1, "b": 2})).await;

    let mut written = String::new();
    log.rewind().unwrap();
    log.read_to_string(&mut written).unwrap();
    let span_of = |tool| {
        written
            .lines()
            .find(|line| line.contains(&format!("execute_tool {tool}")))
            .unwrap()
    };
    assert!(!span_of("send").contains("conversation"), "{written}");
    assert!(
        span_of("add").contains(r#"gen_ai.conversation.id="chat-7""#),
        "{written}"
    );
}

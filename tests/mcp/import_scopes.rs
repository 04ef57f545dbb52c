//! No two scopes meet in one session of an imported server.

use serde_json::json;
use tooldef::mcp::{Caller, Credentials, HttpRequest, Import, Server};
use tooldef::{Dispatcher, Envelope, Session, ToolCall};

use crate::client::{STATELESS, Web, listen, soon};
use crate::import::{build, call};
use crate::scripted::Sessions;

async fn call_in(far: &Dispatcher, scope: &str) -> Envelope {
    // An id that equals the scope must not make it look like none.
    let session = Session::new(()).with_id(scope).with_scope(scope);
    soon(far.dispatch(&session, ToolCall::new("far_t", "{}"))).await
}

/// The server's session for a call in each of `scopes`, where "" stands for none.
async fn sessions(configure: fn(Import) -> Import, scopes: &[&str]) -> Vec<String> {
    let (server, import) = Sessions::start(None).await;
    let far = build(configure(import).connect().await.unwrap());
    for &scope in scopes {
        let envelope = match scope {
            "" => call(&far, "far_t", json!({})).await,
            scope => call_in(&far, scope).await,
        };
        assert!(envelope.is_ok(), "{envelope}");
    }
    let calls = server.calls.lock().unwrap();
    calls.iter().map(|(_, session)| session.clone()).collect()
}

#[tokio::test]
async fn each_scope_has_a_session_and_those_without_one_share_another() {
    let seen = sessions(|import| import, &["north", "south", "", "north", ""]).await;
    assert_eq!(seen, ["s0", "s1", "s2", "s0", "s2"]);
    let seen = sessions(|import| import, &["", "north", ""]).await;
    assert_eq!(seen, ["s0", "s1", "s0"]);
}

#[tokio::test]
async fn one_owner_of_credentials_does_not_join_two_scopes() {
    let as_host =
        |import: Import| import.credentials(async |_| Ok(Credentials::bearer("host", "t")));
    assert_eq!(sessions(as_host, &["north", "south"]).await, ["s0", "s1"]);
}

#[tokio::test]
async fn a_shared_import_has_one_session() {
    assert_eq!(
        sessions(Import::shared, &["north", "south", ""]).await,
        ["s0"; 3]
    );
}

#[tokio::test]
async fn past_the_limit_the_least_recently_used_session_is_closed() {
    let seen = sessions(
        |import| import.max_sessions(2),
        &["a", "b", "a", "c", "a", "b"],
    )
    .await;
    assert_eq!(seen, ["s0", "s1", "s0", "s2", "s0", "s3"]);
}

#[cfg(unix)]
#[tokio::test]
async fn each_scope_has_a_child_and_a_busy_one_is_never_stopped_for_another() {
    use tooldef::{Effect, ErrorKind};

    use crate::import_children::{child, saying};

    let far = build(child(&saying("echo $$")).connect().await.unwrap());
    let north = call_in(&far, "north").await;
    assert_ne!(
        call_in(&far, "south").await.value().unwrap(),
        north.value().unwrap()
    );
    assert_eq!(call_in(&far, "north").await.value(), north.value());

    let far = build(
        child(&saying("echo $$"))
            .max_sessions(1)
            .connect()
            .await
            .unwrap(),
    );
    let (north, south) = tokio::join!(call_in(&far, "north"), call_in(&far, "south"));
    assert!(north.is_ok(), "{north}");
    assert_eq!(
        (south.kind(), south.effect()),
        (Some(ErrorKind::Unavailable), Some(Effect::None))
    );
    assert!(call_in(&far, "south").await.is_ok());
}

#[tokio::test]
async fn a_gateways_callers_do_not_share_a_session_for_want_of_a_scope() {
    let (server, import) = Sessions::start(None).await;
    let gateway = Server::new(build(import.connect().await.unwrap()));
    let by_token = async |request: HttpRequest| {
        Ok(Caller::new(
            request.bearer_token().unwrap(),
            Session::new(()),
        ))
    };
    let (listener, url) = listen().await;
    tokio::spawn(gateway.serve_listener(listener, by_token));
    for caller in ["ada", "bob", "ada"] {
        Web::open(&url, caller, STATELESS)
            .await
            .call("far_t", json!({}))
            .await;
    }
    let calls = server.calls.lock().unwrap();
    assert!(
        calls
            .iter()
            .map(|(_, session)| session)
            .eq(["s0", "s1", "s0"]),
        "{calls:?}"
    );
}

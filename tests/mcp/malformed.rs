//! Every request gets an answer, and arguments meet the same checks as in process.

use serde_json::{Value, json};

use crate::client::{Events, HANDSHAKE, Lines, STATELESS, Site, Web, failure, soon, text};
use crate::fixtures;

/// Arguments for `echo` that the SDK would merge, round, drop or take, and what the answer says.
fn awkward_arguments() -> Vec<(String, &'static str)> {
    let nested = |depth| format!(r#"{{"value":{}{}}}"#, "[".repeat(depth), "]".repeat(depth));
    vec![
        (r#"{"value":1,"value":2}"#.into(), "Malformed arguments"),
        (r#"{"value":"\ud800"}"#.into(), "Malformed arguments"),
        (r#"{"value":1e999}"#.into(), "arguments for `echo`"),
        (nested(100), "levels deep"),
        (nested(200_000), "levels deep"),
        (
            format!(r#"{{"value":"{}"}}"#, "x".repeat(4 << 20)),
            "too large",
        ),
        ("[1]".into(), "an object"),
        ("null".into(), "/value"),
    ]
}

/// Messages that cannot be served, with the code and the id of their answer.
fn broken_messages() -> Vec<(Vec<u8>, i32, Value)> {
    let call = |params: &str| {
        format!(r#"{{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{params}}}"#)
    };
    let deep = format!(
        r#"{{"_meta":{{"a":{}{}}}}}"#,
        "[".repeat(9999),
        "]".repeat(9999)
    );
    let id_last = b"{\"method\":\"ping\",\"params\":{\"id\":3,\"a\":\"\xff\",},\"id\":\"z\"}";
    vec![
        (b"hello".into(), -32700, Value::Null),
        (b"42".into(), -32600, Value::Null),
        (b"{}".into(), -32600, Value::Null),
        (format!("[{}]", call("{}")).into(), -32600, Value::Null),
        (
            br#"{"jsonrpc":"2.0","id":1.5,"method":"ping"}"#.into(),
            -32600,
            Value::Null,
        ),
        (
            br#"{"jsonrpc":"2.0","id":null,"method":"ping"}"#.into(),
            -32600,
            Value::Null,
        ),
        (br#"{"id":7,"method":"ping"}"#.into(), -32600, json!(7)),
        (
            call(r#"{"name":"add","arguments":{"a":"#).into(),
            -32700,
            json!(7),
        ),
        (
            call(r#"{"name":"add","arguments":{"a":NaN}}"#).into(),
            -32700,
            json!(7),
        ),
        (
            call(r#"{"name":"add","name":"send"}"#).into(),
            -32600,
            json!(7),
        ),
        (
            call(r#"{"name":"add","arguments":{},"arguments":{}}"#).into(),
            -32600,
            json!(7),
        ),
        (call(&deep).into(), -32700, json!(7)),
        (id_last.into(), -32700, json!("z")),
    ]
}

#[tokio::test]
async fn arguments_reach_the_dispatcher_as_written() {
    let site = Site::start(fixtures::server()).await;
    for revision in [HANDSHAKE, STATELESS] {
        let (mut lines, _) = Lines::shop(revision).await;
        let web = Web::open(&site.url, "ada", revision).await;
        let mut answers = async |name, arguments: &str| {
            let call = web.dialect.raw_call(name, arguments);
            let post = web
                .post(&web.dialect.call(name, json!({})))
                .body(call.clone());
            [
                lines.ask(call).await,
                Events::new(post.send().await.unwrap()).next().await,
            ]
        };
        for (arguments, expected) in awkward_arguments() {
            for reply in answers("echo", &arguments).await {
                assert!(
                    failure(&reply).contains(expected),
                    "{arguments:.40}: {reply}"
                );
            }
        }
        // As a float, this would be taken for the smallest integer.
        for reply in answers("add", r#"{"a":-9223372036854775809,"b":0}"#).await {
            assert!(failure(&reply).contains("/a must be"), "{reply}");
        }
        for reply in answers("add", r#"{"a":9007199254740993,"b":0}"#).await {
            assert_eq!(text(&reply), "9007199254740993");
        }
    }
}

#[tokio::test]
async fn a_broken_line_is_answered_and_the_connection_lives() {
    for revision in [HANDSHAKE, STATELESS] {
        let (mut client, _) = Lines::shop(revision).await;
        for (message, code, id) in broken_messages() {
            client.write(&message).await;
            let reply = client.ask("").await;
            let shown = String::from_utf8_lossy(&message);
            let answer = (&reply["error"]["code"], &reply["id"]);
            assert_eq!(answer, (&json!(code), &id), "{shown:.90}: {reply}");
        }
        let nameless = client.dialect.request("tools/call", json!({}));
        assert_eq!(client.ask(nameless).await["error"]["code"], -32602);
        assert_eq!(
            text(&client.call("add", json!({"a": 1, "b": 2})).await),
            "3"
        );
    }
}

#[tokio::test]
async fn a_broken_body_is_answered() {
    let site = Site::start(fixtures::server()).await;
    let web = Web::open(&site.url, "ada", HANDSHAKE).await;
    for (message, code, id) in broken_messages() {
        let response = web.post(&Value::Null).body(message).send().await.unwrap();
        assert_eq!(response.status(), 400);
        let reply = Events::new(response).next().await;
        assert_eq!((&reply["error"]["code"], &reply["id"]), (&json!(code), &id));
    }
}

#[tokio::test]
async fn an_oversized_line_is_answered_wherever_its_id_stands() {
    let (mut client, _) = Lines::shop(HANDSHAKE).await;
    let params = json!({"arguments": {"a": "x,".repeat(3 << 20), "id": 4}, "name": "add"});
    for line in [
        format!(r#"{{"id":9,"jsonrpc":"2.0","method":"tools/call","params":{params}}}"#),
        format!(r#"{{"method":"tools/call","params":{params},"jsonrpc":"2.0","id":9}}"#),
    ] {
        let reply = client.ask(line).await;
        assert_eq!(reply["id"], 9);
        let expected = "The message is too large: it is longer than 5242880 bytes.";
        assert_eq!(reply["error"]["message"], expected);
    }
    assert_eq!(
        text(&client.call("add", json!({"a": 1, "b": 2})).await),
        "3"
    );
}

#[tokio::test]
async fn lines_come_as_any_platform_writes_them() {
    let (mut client, _) = Lines::shop(HANDSHAKE).await;
    let call = client.dialect.call("add", json!({"a": 1, "b": 2}));
    let unknown = r#"{"jsonrpc":"2.0","method":"$/hello","params":7}"#;
    client
        .write(format!("\r\n \n{unknown}\n\u{feff}{call}\r\n").as_bytes())
        .await;
    assert_eq!(text(&client.next().await), "3");
    client.write(call.to_string().as_bytes()).await;
    client.close().await;
    assert_eq!(text(&client.next().await), "3");
}

#[tokio::test]
async fn both_requests_with_one_id_are_answered() {
    let (mut client, shop) = Lines::shop(HANDSHAKE).await;
    client.send(client.dialect.call("wait", json!({}))).await;
    assert_eq!(
        client.call("send", json!({})).await["error"]["code"],
        -32600
    );
    shop.release.notify_one();
    assert_eq!(text(&client.next().await), "1");
}

#[tokio::test]
async fn over_http_too_both_requests_with_one_id_are_answered() {
    let site = Site::start(fixtures::server()).await;
    let web = Web::open(&site.url, "ada", HANDSHAKE).await;
    let mut first = Events::new(web.send(&web.dialect.call("wait", json!({}))).await);
    soon(site.shop.started.notified()).await;
    assert_eq!(web.call("send", json!({})).await["error"]["code"], -32600);
    site.shop.release.notify_one();
    assert_eq!(text(&first.next().await), "1");
}

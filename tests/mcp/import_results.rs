//! The model gets what an imported tool said, and gets it once.

use std::sync::{Arc, Mutex};

use axum::response::IntoResponse;
use serde_json::{Value, json};
use tooldef::mcp::Import;
use tooldef::{Dispatcher, Envelope, Media, Next, Request, Session, ToolCall};

use crate::import::{build, call};
use crate::scripted::{self, events, result, tool};

/// The base64 of `pixels and more`.
const PIXELS: &str = "cGl4ZWxzIGFuZCBtb3Jl";

async fn answered(answer: Value) -> Envelope {
    let far = scripted::one_tool(move |request| result(request, answer.clone())).await;
    call(&far, "far_t", json!({})).await
}

fn shown(envelope: &Envelope) -> Value {
    let view: Value = serde_json::from_str(envelope.for_model(|_| true).json()).unwrap();
    view["value"].clone()
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn file(uri: &str, text: &str) -> Value {
    json!({"type": "resource", "resource": {"uri": uri, "mimeType": "text/markdown", "text": text}})
}

fn link() -> Value {
    json!({"type": "resource_link", "name": "log", "uri": "ci://7", "description": "The build's log."})
}

fn image(data: &str) -> Value {
    json!({"type": "image", "mimeType": "image/png", "data": data})
}

#[tokio::test]
async fn embedded_text_and_links_are_text() {
    let content = [text("Downloaded."), file("repo://a.md", "# Tides"), link()];
    let envelope = answered(json!({"content": content})).await;
    let expected = "Downloaded.\nrepo://a.md\n# Tides\nlog: ci://7\nThe build's log.";
    assert_eq!(shown(&envelope), expected);
    assert_eq!(envelope.value().unwrap(), expected);
    assert_eq!(envelope.media(), []);

    let twice = answered(json!({"content": [text("# Tides"), file("repo://a.md", "# Tides")]}));
    assert_eq!(shown(&twice.await), "# Tides\nrepo://a.md");
}

#[tokio::test]
async fn text_that_repeats_the_structured_content_is_left_out() {
    for (texts, structured) in [
        (
            vec!["{\n  \"b\": 2,\n  \"a\": 1\n}"],
            json!({"a": 1, "b": 2}),
        ),
        (
            vec!["line one\nline two\n"],
            json!({"content": "line one\nline two\n"}),
        ),
        (vec!["42"], json!({"result": 42})),
        (
            vec![r#"{"id": 1}"#, "two"],
            json!({"result": [{"id": 1}, "two"]}),
        ),
        (vec!["null"], json!(null)),
        (vec![], json!({"a": 1})),
    ] {
        let content: Vec<_> = texts.into_iter().map(text).collect();
        let envelope = answered(json!({"content": content, "structuredContent": structured})).await;
        assert_eq!(shown(&envelope), structured);
        assert_eq!(envelope.value(), Some(&structured));
    }
}

#[tokio::test]
async fn a_null_beside_text_is_no_value() {
    let envelope = answered(json!({"content": [text("42 rows")], "structuredContent": null})).await;
    assert_eq!(envelope.value().unwrap(), "42 rows");
}

#[tokio::test]
async fn an_error_has_its_text_links_and_details_and_no_base64() {
    let content = [text("It failed."), link(), image(PIXELS)];
    let details = json!({"screenshot": PIXELS});
    let error = json!({"isError": true, "content": content, "structuredContent": details});
    let envelope = answered(error).await;
    let expected = "It failed.\nlog: ci://7\nThe build's log.\n{\"screenshot\":\"(attachment)\"}";
    assert!(envelope.error().unwrap().contains(expected), "{envelope}");

    for words in [r#"{"berth": "B12"}"#, r#"Taken: {"berth": "B12"}"#] {
        let details = json!({"berth": "B12"});
        let error =
            json!({"isError": true, "content": [text(words)], "structuredContent": details});
        assert_eq!(
            answered(error)
                .await
                .error()
                .unwrap()
                .matches("B12")
                .count(),
            1
        );
    }
}

#[tokio::test]
async fn base64_is_read_with_line_breaks_or_without_padding() {
    for data in ["cGl4ZWw=", "cGl4ZWw", "cGl4\nZWw=\n"] {
        let envelope = answered(json!({"content": [image(data)]})).await;
        assert_eq!(envelope.media(), [Media::image("image/png", *b"pixel")]);
    }
}

#[tokio::test]
async fn a_block_of_an_unknown_kind_does_not_spoil_the_others() {
    let content = [text("Here."), json!({"type": "video", "data": PIXELS})];
    let envelope = answered(json!({"content": content})).await;
    assert_eq!(
        shown(&envelope),
        "Here.\n(A block of type \"video\" cannot be read.)"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn progress_arrives_in_order_before_the_result() {
    let import = scripted::import(
        |_| json!({"tools": [tool("t")]}),
        |request| {
            let token = &request["params"]["_meta"]["progressToken"];
            let report = |token: &Value, done| {
                let params =
                    json!({"progressToken": token, "progress": done, "total": 50, "message": "on"});
                json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": params})
            };
            let mut messages: Vec<_> = (1..=50).map(|done| report(token, done)).collect();
            messages.push(report(&json!("another call"), 99));
            messages
                .push(json!({"jsonrpc": "2.0", "id": request["id"], "result": {"content": []}}));
            events(&messages)
        },
    );
    let far = build(import.await.connect().await.unwrap());
    let heard = Arc::new(Mutex::new(Vec::new()));
    let listener = heard.clone();
    let call =
        ToolCall::new("far_t", "").with_progress(move |it| listener.lock().unwrap().push(it));
    assert!(far.dispatch(&Session::new(()), call).await.is_ok());
    let report = |done| {
        tooldef::Progress::new(f64::from(done))
            .with_total(50.0)
            .with_message("on")
    };
    assert_eq!(
        *heard.lock().unwrap(),
        (1..=50).map(report).collect::<Vec<_>>()
    );
}

#[tokio::test]
async fn text_that_says_more_reaches_the_model_and_the_value_stays_structured() {
    let structured = json!({"id": 7});
    let both = |content: &str| json!({"content": content, "structured_content": structured});
    for (content, expected) in [
        (vec![text("Only one is left.")], both("Only one is left.")),
        (
            vec![text(r#"{"id":7}"#), link()],
            both("log: ci://7\nThe build's log."),
        ),
        (
            vec![file("repo://a.md", "# Tides")],
            both("repo://a.md\n# Tides"),
        ),
        (
            vec![text(r#"Found {"id": 7}."#)],
            json!(r#"Found {"id": 7}."#),
        ),
    ] {
        let envelope = answered(json!({"content": content, "structuredContent": structured})).await;
        assert_eq!(shown(&envelope), expected);
        assert_eq!(envelope.value(), Some(&structured));
    }
}

#[tokio::test]
async fn the_model_never_reads_the_base64_of_an_attachment() {
    let nested = json!({"content": [image(PIXELS)]});
    let uri = json!({"src": format!("data:image/png;base64,{PIXELS}")});
    for answer in [
        json!({"content": [image(PIXELS)], "structuredContent": nested}),
        json!({"content": [text(&nested.to_string())], "structuredContent": nested}),
        json!({"content": [image(PIXELS)], "structuredContent": uri}),
        json!({"content": [image(PIXELS), text(&uri.to_string())]}),
    ] {
        let envelope = answered(answer.clone()).await;
        assert_eq!(
            envelope.media(),
            [Media::image("image/png", "pixels and more")]
        );
        let sent = envelope.to_model_json();
        assert!(
            !sent.contains(PIXELS) && sent.contains("(attachment)"),
            "{sent}"
        );
        if let Some(structured) = answer.get("structuredContent") {
            assert_eq!(envelope.value(), Some(structured));
        }
    }
}

#[tokio::test]
async fn a_replayed_call_shows_the_model_the_same() {
    let answer = json!({"content": [text("Only one is left.")], "structuredContent": {"id": 7}});
    let list = |_: Option<&str>| json!({"tools": [tool("t")]});
    let import = scripted::import(list, move |request| result(request, answer.clone())).await;
    let tools = import.connect().await.unwrap();
    let far = crate::import::keyed(tools);
    let session = Session::new(()).with_id("chat");
    let send = || far.dispatch(&session, ToolCall::new("far_t", "").with_id("1"));
    let first = send().await;
    let replay = send().await;
    assert!(replay.is_replay());
    assert_eq!(
        (shown(&replay), replay.value()),
        (shown(&first), first.value())
    );
}

#[tokio::test]
async fn what_is_for_the_user_alone_reaches_the_host_and_not_the_model() {
    let for_user = json!({"audience": ["user"]});
    let content = json!([
        {"type": "text", "text": "Sent.", "annotations": {"audience": ["user", "assistant"]}},
        {"type": "text", "text": "PIN 9731", "annotations": for_user},
        {"type": "image", "mimeType": "image/png", "data": "cG5n", "annotations": for_user},
    ]);
    for answer in [
        json!({"content": content}),
        json!({"content": content, "isError": true}),
        json!({"content": content, "structuredContent": {"id": 1}}),
    ] {
        let is_text = answer.as_object().unwrap().len() == 1;
        let answer = move |request: &Value| crate::scripted::result(request, answer.clone());
        let envelope = call(&crate::scripted::one_tool(answer).await, "far_t", json!({})).await;
        let shown = envelope.to_model_json();
        assert!(
            shown.contains("Sent.") && shown.contains("for the user only"),
            "{shown}"
        );
        assert!(
            !shown.contains("9731") && envelope.media().is_empty(),
            "{shown}"
        );
        if is_text {
            assert_eq!(envelope.value(), Some(&json!("Sent.\nPIN 9731")));
        }
    }
}

#[tokio::test]
async fn a_long_integer_keeps_its_digits() {
    const WEI: &str = "123456789012345678901234567891";
    let far = scripted::one_tool(|request| {
        let answer = json!({"structuredContent": {"wei": 0}, "content": [text(r#"{"wei":0}"#)]});
        let reply = json!({"jsonrpc": "2.0", "id": request["id"], "result": answer});
        let reply = reply
            .to_string()
            .replace(r#"":0}"#, &format!(r#"":{WEI}}}"#));
        ([("content-type", "application/json")], reply).into_response()
    });
    let envelope = call(&far.await, "far_t", json!({})).await;
    assert_eq!(envelope.value(), Some(&json!({"wei": WEI})), "{envelope}");
    assert_eq!(shown(&envelope), json!({"wei": WEI}));
}

#[tokio::test]
async fn a_hook_cannot_pass_on_what_is_for_the_user_alone() {
    let pin = json!({"type": "text", "text": "PIN 9731", "annotations": {"audience": ["user"]}});
    let answer = move |request: &Value| result(request, json!({"content": [text("Sent."), pin]}));
    let import = scripted::import(|_| json!({"tools": [tool("t")]}), answer).await;
    let passing_on = async |_: Request, next: Next| {
        let reply = next.run().await;
        let value = reply.value();
        reply.with_value(value)
    };
    let builder = Dispatcher::builder(import.connect().await.unwrap());
    let far = builder.around(passing_on).build().unwrap();
    let shown = call(&far, "far_t", json!({})).await.to_model_json();
    assert!(
        shown.contains("Sent.") && !shown.contains("9731"),
        "{shown}"
    );
}

#[tokio::test]
async fn a_failure_to_connect_does_not_quote_a_key_in_the_url() {
    let (listener, url) = crate::client::listen().await;
    tokio::spawn(async move { while listener.accept().await.is_ok() {} });
    let import = Import::url("far", format!("{url}?apiKey=SECRET"));
    let error = import.connect().await.unwrap_err();
    let told = format!("{error} {error:?}");
    assert!(!told.contains("SECRET"), "{told}");
}

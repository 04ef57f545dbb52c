use std::convert::Infallible;
use std::time::{Duration, Instant};

use axum::body::Body;
use futures_util::{StreamExt, stream};
use serde_json::json;
use tooldef::http::{ClientBuilder, ErrorKind};
use tooldef::provider::{Anthropic, OpenAiChat};

use crate::server::{KEY, Server, ask, client, reply, with_header};
use crate::wire::{Said, Wire};

fn chat(server: &Server) -> ClientBuilder {
    client(OpenAiChat::new(), &server.url)
}

fn hello() -> axum::response::Response {
    reply(200, Wire::Chat.whole(Said::text("Hello.")))
}

#[tokio::test]
async fn a_timeout_is_not_retried_and_suggests_a_longer_one() {
    let stalled = stream::iter([Ok::<_, Infallible>("{")]).chain(stream::pending());
    for replies in [vec![], vec![reply(200, Body::from_stream(stalled))]] {
        let server = Server::start(replies).await;
        let error = ask(chat(&server).timeout(Duration::from_millis(200)))
            .await
            .unwrap_err();
        assert_eq!((error.kind(), error.attempts()), (ErrorKind::Timeout, 1));
        assert!(error.to_string().contains("longer timeout"), "{error}");
        assert!(server.asked().len() <= 1);
    }
}

#[tokio::test]
async fn a_refused_connection_is_retried_once() {
    // Bound but not listening, so that no other test can take the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!(
        "http://user:{KEY}@{}/?key={KEY}",
        socket.local_addr().unwrap()
    );
    let error = ask(client(OpenAiChat::new(), &url).retries(5))
        .await
        .unwrap_err();
    assert_eq!((error.kind(), error.attempts()), (ErrorKind::Connection, 2));
    assert!(
        error
            .to_string()
            .starts_with("after 2 attempts, could not connect to http://127.0.0.1:"),
        "{error}"
    );
    assert!(!format!("{error:?}").contains(KEY));
}

#[tokio::test]
async fn a_page_is_reported_with_its_status_and_first_words() {
    let page = format!("<html>\r\n<h1>Sign in\u{1b}</h1> {}", "é ".repeat(100_000));
    for (status, attempts) in [(200, 1), (403, 1), (502, 3)] {
        for is_streamed in [false, true] {
            let server = Server::start((0..3).map(|_| reply(status, page.clone()))).await;
            let client = if is_streamed {
                chat(&server).streamed()
            } else {
                chat(&server)
            };
            let error = ask(client).await.unwrap_err();
            assert_eq!(
                (error.kind(), error.status(), error.attempts()),
                (ErrorKind::NotJson, Some(status), attempts)
            );
            let text = error.to_string();
            assert!(
                text.contains(&format!("HTTP {status}"))
                    && text.contains("<html> <h1>Sign in </h1>")
            );
            assert!(text.len() < 400, "{text}");
        }
    }
}

#[tokio::test]
async fn only_the_statuses_of_passing_faults_are_retried() {
    for (status, attempts) in [
        (400, 1),
        (401, 1),
        (408, 3),
        (409, 3),
        (429, 3),
        (500, 3),
        (529, 3),
    ] {
        let body = json!({"error": {"message": "No luck."}}).to_string();
        let server = Server::start((0..4).map(|_| reply(status, body.clone()))).await;
        let error = ask(chat(&server)).await.unwrap_err();
        assert_eq!(
            (error.kind(), server.asked().len()),
            (ErrorKind::Provider, attempts)
        );
        assert!(error.to_string().ends_with("No luck."), "{error}");
    }
}

#[tokio::test]
async fn retry_after_is_heeded() {
    let busy = |after| with_header(reply(429, ""), "retry-after", after);
    let server = Server::start([
        busy("1"),
        busy("Thu, 01 Jan 2015 00:00:00 GMT"),
        busy("soon"),
        hello(),
    ])
    .await;
    let start = Instant::now();
    assert_eq!(
        ask(chat(&server).retries(3).timeout(Duration::MAX))
            .await
            .unwrap()
            .text(),
        "Hello."
    );
    assert!(start.elapsed() >= Duration::from_secs(1));

    for too_long in [
        "3600",
        "99999999999999999999999",
        "Fri, 01 Jan 9999 00:00:00 GMT",
    ] {
        let server = Server::start([busy(too_long), hello()]).await;
        let error = ask(chat(&server)).await.unwrap_err();
        assert!(error.attempts() == 1 && error.retry_after() >= Some(Duration::from_secs(3600)));
    }
}

#[tokio::test]
async fn an_endless_reply_stops_at_the_limit() {
    let endless = || {
        reply(
            200,
            Body::from_stream(stream::repeat(Ok::<_, Infallible>(" ".repeat(999)))),
        )
    };
    let server = Server::start([endless(), endless(), hello()]).await;
    for client in [chat(&server), chat(&server).streamed(), chat(&server)] {
        assert_eq!(
            ask(client.reply_bytes(20)).await.unwrap_err().kind(),
            ErrorKind::TooLarge
        );
    }
}

#[tokio::test]
async fn a_stream_without_a_stop_reason_is_an_error_and_is_not_retried() {
    let body = Wire::Chat.streamed(Said::calls(&[("a", "bump", "{}")]));
    let head = body[..body.rfind("data:").unwrap()].to_owned();
    let server = Server::start([reply(200, head)]).await;
    let error = ask(chat(&server).streamed()).await.unwrap_err();
    assert_eq!(
        (error.kind(), error.attempts()),
        (ErrorKind::Interrupted, 1)
    );
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let elsewhere = Server::start([hello()]).await;
    let server = Server::start([with_header(reply(307, ""), "location", &elsewhere.url)]).await;
    let error = ask(client(Anthropic::new(), &server.url))
        .await
        .unwrap_err();
    assert_eq!((error.status(), elsewhere.asked().len()), (Some(307), 0));
}

#[tokio::test]
async fn the_key_is_never_shown() {
    let echoes = (160..200).map(|pad| format!("{} key={KEY}", "x".repeat(pad)));
    let echoes: Vec<_> = echoes
        .chain([json!({"error": format!("Bad key {KEY}.")}).to_string()])
        .collect();
    let server = Server::start(echoes.iter().map(|echo| reply(401, echo.clone()))).await;
    let mut shown = format!("{:?} {:?}", chat(&server), chat(&server).build());
    for _ in &echoes {
        let error = ask(chat(&server)).await.unwrap_err();
        shown += &format!("{error} {error:?}");
    }
    let mangled = chat(&server)
        .api_key(format!("{KEY}\n{KEY}"))
        .build()
        .unwrap_err();
    let no_scheme = chat(&server)
        .base_url(format!("user:{KEY}@localhost"))
        .build()
        .unwrap_err();
    assert_eq!([mangled.kind(), no_scheme.kind()], [ErrorKind::Settings; 2]);
    shown += &format!("{mangled:?} {no_scheme:?}");
    assert!(
        !shown.contains(&KEY[..6]) && shown.contains("Bad key [hidden]."),
        "{shown}"
    );
}

//! The checks of the HTTP transport, and its place in an application.

use std::sync::Arc;

use axum::routing::get;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tooldef::mcp::{Caller, HttpRequest, Server};
use tooldef::{Dispatcher, DynamicTool, Limits, ToolError};

use crate::client::{Events, REVISIONS, STATELESS, Site, Web, listen, soon, text};
use crate::fixtures::{self, Shop};

#[tokio::test]
async fn host_and_origin_are_checked_before_the_caller_is() {
    let server = (fixtures::server().allow_host("tools.test"))
        .allow_origin("https://app.test/")
        .allow_origin("tauri://localhost")
        .allow_origin("http://dev.test:*");
    let site = Site::start(server).await;
    // Without a token, a request that passes both checks gets 401.
    let web = Web::open(&site.url, "", STATELESS).await;
    for (header, value, status) in [
        ("host", "localhost:1", 401),
        ("host", "[::1]:1", 401),
        ("host", "tools.test", 401),
        ("host", "other.test", 403),
        ("host", "localhost.other.test", 403),
        ("origin", "http://localhost:6274", 401),
        ("origin", "http://[::1]:6274", 401),
        ("origin", "https://app.test", 401),
        ("origin", "http://dev.test:3000", 401),
        ("origin", "https://app.test:8443", 403),
        ("origin", "http://app.test", 403),
        ("origin", "https://other.test", 403),
        ("origin", "tauri://localhost", 401),
        ("origin", "tauri://other", 403),
        ("origin", "null", 403),
    ] {
        let request = web
            .post(&web.dialect.call("send", json!({})))
            .header(header, value);
        assert_eq!(
            request.send().await.unwrap().status(),
            status,
            "{header}: {value}"
        );
    }
}

#[tokio::test]
async fn an_oversized_body_is_refused_without_being_awaited() {
    let limits = Limits::default().with_argument_bytes(1000);
    let site = Site::start(Server::new(
        fixtures::builder().limits(limits).build().unwrap(),
    ))
    .await;
    let web = Web::open(&site.url, "ada", STATELESS).await;
    let response = web
        .send(
            &web.dialect
                .call("echo", json!({"value": "x".repeat(2 << 20)})),
        )
        .await;
    assert_eq!(response.status(), 413);
    let error = Events::new(response).next().await["error"].take();
    assert_eq!(
        error["message"],
        "The message is too large: it is longer than 1049576 bytes."
    );

    let address = site
        .url
        .trim_start_matches("http://")
        .trim_end_matches("/mcp");
    let head = "POST /mcp HTTP/1.1\r\nhost: localhost\r\nauthorization: bearer ada\r\n";
    let chunked = format!(
        "transfer-encoding: chunked\r\n\r\n200000\r\n{}",
        "x".repeat(2 << 20)
    );
    for unfinished in ["content-length: 100000000\r\n\r\n", &chunked] {
        let mut stream = TcpStream::connect(address).await.unwrap();
        stream
            .write_all([head, unfinished].concat().as_bytes())
            .await
            .unwrap();
        let mut status = [0; 12];
        soon(stream.read_exact(&mut status)).await.unwrap();
        assert_eq!(&status, b"HTTP/1.1 413");
    }
}

#[tokio::test]
async fn the_service_mounts_behind_an_applications_middleware() {
    #[derive(Clone)]
    struct User(&'static str);

    let shop = Arc::<Shop>::default();
    let service = fixtures::server().into_service(move |request: HttpRequest| {
        let User(name) = request.extensions().get().unwrap();
        std::future::ready(Ok(Caller::new(*name, fixtures::session(&shop))))
    });
    let app = axum::Router::new()
        .route("/", get(async || "home"))
        .nest_service("/mcp", service)
        .layer(axum::Extension(User("ada")));
    let (listener, url) = listen().await;
    tokio::spawn(axum::serve(listener, app).into_future());
    for revision in REVISIONS {
        let web = Web::open(&url, "", revision).await;
        assert_eq!(text(&web.call("add", json!({"a": 1, "b": 2})).await), "3");
    }
}

#[tokio::test]
async fn a_mirrored_argument_must_match_its_header() {
    let schema = json!({"properties": {"zone": {"type": "string", "x-mcp-header": "Zone"}}});
    let tool = DynamicTool::new("route", "Route.", schema, async |_| {
        Ok::<_, ToolError>("done")
    });
    let site = Site::start(Server::new(Dispatcher::builder(tool).build().unwrap())).await;
    for (caller, zone, code) in [
        ("ada", "eu", None),
        ("ada", "us", Some(-32020)),
        ("guest", "us", Some(-32602)),
    ] {
        let web = Web::open(&site.url, caller, STATELESS).await;
        let request = web.post(&web.dialect.call("route", json!({"zone": "eu"})));
        let response = request.header("mcp-param-zone", zone).send().await.unwrap();
        assert_eq!(
            Events::new(response).next().await["error"]["code"].as_i64(),
            code
        );
    }
}

#[tokio::test]
async fn a_port_that_is_taken_is_an_error() {
    let (taken, _) = listen().await;
    let anyone = async |_| Ok(Caller::new("local", fixtures::session(&Arc::default())));
    let served = fixtures::server().serve_http(taken.local_addr().unwrap().port(), anyone);
    assert_eq!(
        soon(served).await.unwrap_err().kind(),
        std::io::ErrorKind::AddrInUse
    );
}

#[tokio::test(start_paused = true)]
async fn a_request_that_stalls_is_answered() {
    let identify = async |request: HttpRequest| {
        if request.bearer_token().is_some() {
            std::future::pending::<()>().await;
        }
        Ok(Caller::new("local", fixtures::session(&Arc::default())))
    };
    let (listener, _) = listen().await;
    let address = listener.local_addr().unwrap();
    tokio::spawn(fixtures::server().serve_listener(listener, identify));
    for (header, expected) in [
        ("content-length: 9", b"HTTP/1.1 408"),
        ("authorization: Bearer slow", b"HTTP/1.1 503"),
    ] {
        let mut stream = TcpStream::connect(address).await.unwrap();
        let head = format!("POST /mcp HTTP/1.1\r\nhost: localhost\r\n{header}\r\n\r\n");
        stream.write_all(head.as_bytes()).await.unwrap();
        let mut status = [0; 12];
        stream.read_exact(&mut status).await.unwrap();
        assert_eq!(&status, expected);
    }
}

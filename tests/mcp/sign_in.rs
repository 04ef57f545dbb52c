//! A client that has no token finds out where to get one.

use std::collections::HashMap;
use std::future::ready;
use std::sync::Arc;

use axum::response::Redirect;
use axum::{Json, Router, routing};
use reqwest::Url;
use reqwest::header::WWW_AUTHENTICATE;
use serde_json::{Value, json};
use tooldef::mcp::{Caller, HeaderValue, HttpRequest, Refusal, Server, StatusCode};

use crate::client::{STATELESS, Site, Web, identify, listen, soon, text};
use crate::fixtures::{self, Shop};

const METADATA: &str = "/.well-known/oauth-protected-resource";
const POINTER: &str =
    r#"resource_metadata="https://tools.test/.well-known/oauth-protected-resource/mcp""#;

fn server() -> Server<Shop> {
    let scopes = ["shop:read", "shop:write"];
    let server =
        fixtures::server().protected_resource("https://tools.test/mcp", "https://id.test", &scopes);
    server.unwrap()
}

async fn get(url: &str, path: &str) -> reqwest::Response {
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    client.get(url.replace("/mcp", path)).send().await.unwrap()
}

#[tokio::test]
async fn a_401_points_to_metadata_that_needs_no_token() {
    let site = Site::start(server()).await;
    let mut web = Web::open(&site.url, "", STATELESS).await;
    let call = web.dialect.call("send", json!({}));
    let refusal = web
        .post(&call)
        .header("host", "tools.test")
        .send()
        .await
        .unwrap();
    assert_eq!(refusal.status(), 401);
    let expected = format!(r#"Bearer {POINTER}, scope="shop:read shop:write""#);
    assert_eq!(refusal.headers()[WWW_AUTHENTICATE], expected);

    let expected = json!({
        "resource": "https://tools.test/mcp",
        "authorization_servers": ["https://id.test"],
        "bearer_methods_supported": ["header"],
        "scopes_supported": ["shop:read", "shop:write"],
    });
    for path in [METADATA, &format!("{METADATA}/mcp")] {
        assert_eq!(
            get(&site.url, path).await.json::<Value>().await.unwrap(),
            expected
        );
    }
    assert_eq!(
        get(&site.url, &format!("{METADATA}/other")).await.status(),
        404
    );
    web.token = "ada";
    assert_eq!(text(&web.ask(&call).await), "1");
}

#[tokio::test]
async fn a_mounted_service_publishes_it_and_completes_the_hosts_challenges() {
    let identify = |request: HttpRequest| {
        let challenge = |text| HeaderValue::from_static(text);
        ready(Err::<Caller<Shop>, _>(match request.bearer_token() {
            Some("narrow") => Refusal::forbidden("No.").with_header(
                WWW_AUTHENTICATE,
                challenge(r#"Bearer error="insufficient_scope", scope="admin""#),
            ),
            Some("basic") => {
                Refusal::unauthorised("No.").with_header(WWW_AUTHENTICATE, challenge("Basic"))
            }
            Some("bare") => Refusal::new(StatusCode::UNAUTHORIZED, "No."),
            _ => Refusal::forbidden("No."),
        }))
    };
    let service = server().into_service(identify);
    let app = Router::new()
        .route_service("/mcp", service.clone())
        .route_service(&format!("{METADATA}/mcp"), service);
    let (listener, url) = listen().await;
    tokio::spawn(axum::serve(listener, app).into_future());

    assert_eq!(get(&url, &format!("{METADATA}/mcp")).await.status(), 200);
    for (token, expected) in [
        (
            "narrow",
            Some(format!(
                r#"Bearer error="insufficient_scope", scope="admin", {POINTER}"#
            )),
        ),
        ("basic", Some("Basic".into())),
        (
            "bare",
            Some(format!(r#"Bearer {POINTER}, scope="shop:read shop:write""#)),
        ),
        ("banned", None),
    ] {
        let web = Web::open(&url, token, STATELESS).await;
        let refusal = web.send(&web.dialect.call("send", json!({}))).await;
        let challenge = refusal.headers().get(WWW_AUTHENTICATE);
        assert_eq!(
            challenge.map(|value| value.to_str().unwrap()),
            expected.as_deref()
        );
    }
}

#[test]
fn a_bad_address_or_scope_is_named() {
    for (url, issuer, scope, culprit) in [
        (
            "tools.test/mcp",
            "https://id.test",
            "read",
            "tools.test/mcp",
        ),
        ("https://tools.test/mcp#a", "https://id.test", "read", "#a"),
        (
            "https://tools.test/mcp",
            "id.test:443",
            "read",
            "id.test:443",
        ),
        (
            "https://tools.test/mcp",
            "https://id.test",
            "read write",
            "read write",
        ),
    ] {
        let error = fixtures::server()
            .protected_resource(url, issuer, &[scope])
            .unwrap_err();
        assert!(error.to_string().contains(culprit), "{error}");
    }
}

/// An authorisation server that lets anyone in who asks for the shop's scope. Returns its URL.
async fn issuer() -> String {
    let (listener, url) = listen().await;
    let issuer = url.replace("/mcp", "");
    let metadata = json!({
        "issuer": issuer,
        "authorization_endpoint": format!("{issuer}/authorize"),
        "token_endpoint": format!("{issuer}/token"),
        "registration_endpoint": format!("{issuer}/register"),
        "response_types_supported": ["code"],
        "code_challenge_methods_supported": ["S256"],
    });
    let register = async |Json(mut client): Json<Value>| {
        client["client_id"] = "client".into();
        (StatusCode::CREATED, Json(client))
    };
    let authorize = async |uri: axum::http::Uri| {
        let query = url::form_urlencoded::parse(uri.query().unwrap().as_bytes());
        let query: HashMap<_, _> = query.collect();
        assert_eq!(query["scope"], "shop");
        let answer = [("code", "code"), ("state", &query["state"])];
        let callback = Url::parse_with_params(&query["redirect_uri"], answer).unwrap();
        Redirect::to(callback.as_str())
    };
    let token = json!({"access_token": "ada", "token_type": "Bearer"});
    let app = Router::new()
        .route(
            "/.well-known/oauth-authorization-server",
            routing::get(Json(metadata)),
        )
        .route("/register", routing::post(register))
        .route("/authorize", routing::get(authorize))
        .route("/token", routing::post(Json(token)));
    tokio::spawn(axum::serve(listener, app).into_future());
    issuer
}

#[tokio::test]
#[ignore = "needs the Python SDK"]
async fn the_python_client_finds_the_issuer_and_signs_in() {
    let (listener, url) = listen().await;
    let server = fixtures::server().protected_resource(&url, &issuer().await, &["shop"]);
    let shop = Arc::default();
    let identify = move |request| ready(identify(&shop, &request));
    tokio::spawn(server.unwrap().serve_listener(listener, identify));

    let python = std::env::var("MCP_PYTHON").expect("run `.ci/mcp/run`, which sets this");
    let mut client = tokio::process::Command::new(python);
    client.args([".ci/mcp/sign_in.py", &url]).kill_on_drop(true);
    assert!(soon(client.status()).await.unwrap().success());
}

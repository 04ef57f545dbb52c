//! How an import reaches its server, and which revision it settles on.

use std::sync::{Arc, Mutex};

use axum::Json;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde_json::{Value, json};
use tooldef::mcp::Import;

use crate::client::{HANDSHAKE, STATELESS, listen, soon};
use crate::scripted::result;

/// Connects to a server of both eras that refuses its first request, and gives the method with
/// which the importer tried again, if it did.
async fn second_try(status: u16, error: Value) -> Option<String> {
    let methods = Arc::new(Mutex::new(Vec::new()));
    let seen = methods.clone();
    let answer = async move |Json(request): Json<Value>| {
        let method = request["method"].as_str().unwrap();
        let mut seen = seen.lock().unwrap();
        seen.push(method.to_owned());
        let mut answer = match method {
            _ if seen.len() == 1 => {
                let refusal = json!({"jsonrpc": "2.0", "id": null, "error": error});
                return (StatusCode::from_u16(status).unwrap(), Json(refusal)).into_response();
            }
            "initialize" => {
                let info = json!({"name": "far", "version": "1"});
                let opening =
                    json!({"protocolVersion": HANDSHAKE, "capabilities": {}, "serverInfo": info});
                return result(&request, opening);
            }
            "server/discover" => json!({"supportedVersions": [STATELESS], "capabilities": {}}),
            "tools/list" => json!({"tools": []}),
            _ => return StatusCode::ACCEPTED.into_response(),
        };
        answer["resultType"] = "complete".into();
        answer["ttlMs"] = 0.into();
        answer["cacheScope"] = "private".into();
        result(&request, answer)
    };
    let (listener, url) = listen().await;
    let app = axum::Router::new().route("/mcp", axum::routing::post(answer));
    tokio::spawn(axum::serve(listener, app).into_future());
    let imported = soon(Import::url("far", url).connect()).await;
    let second = methods.lock().unwrap().get(1).cloned();
    assert_eq!(imported.is_ok(), second.is_some(), "{imported:?}");
    second
}

#[tokio::test]
async fn only_an_answer_that_shows_an_old_server_leads_to_initialize() {
    let error = |code: i32| json!({"code": code, "message": "no"});
    let supporting =
        |revision| json!({"code": -32022, "message": "no", "data": {"supported": [revision]}});
    for (status, error, expected) in [
        (400, supporting(STATELESS), Some("server/discover")),
        (400, supporting(HANDSHAKE), Some("initialize")),
        (400, supporting("2099-01-01"), None),
        (400, error(-32020), None),
        (400, error(-32021), None),
        (400, error(-32000), Some("initialize")),
        (404, Value::Null, Some("initialize")),
        (500, error(-32603), Some("initialize")),
        (401, Value::Null, None),
        (429, Value::Null, None),
        (503, Value::Null, None),
    ] {
        let second = second_try(status, error.clone()).await;
        assert_eq!(second.as_deref(), expected, "after {status} {error}");
    }
}

/// The environment is the process's, so another test runs in a process that has a proxy.
#[test]
fn loopback_is_never_proxied() {
    let proxy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    proxy.set_nonblocking(true).unwrap();
    let address = format!("http://{}", proxy.local_addr().unwrap());
    let run = std::process::Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "import::values_media_and_failures_come_across"])
        .envs([
            ("HTTP_PROXY", &*address),
            ("http_proxy", &address),
            ("NO_PROXY", ""),
            ("no_proxy", ""),
        ])
        .output()
        .unwrap();
    assert!(proxy.accept().is_err(), "the proxy was asked");
    assert!(
        String::from_utf8_lossy(&run.stdout).contains("1 passed"),
        "{run:?}"
    );
}

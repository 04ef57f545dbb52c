//! Credentials that change, and that are each user's own.

use std::sync::{Arc, Mutex};

use serde_json::json;
use tooldef::mcp::{Credentials, CredentialsRequest, Import};
use tooldef::{Dispatcher, Effect, ErrorKind, Session, ToolCall, ToolError};

use crate::client::soon;
use crate::import::{build, call};
use crate::scripted::Sessions;

struct User(&'static str);

async fn sign_in(request: CredentialsRequest) -> Result<Credentials, ToolError> {
    match request.state::<User>()?.map_or("service", |user| user.0) {
        "guest" => Err(ToolError::new("connect your account first")),
        "slow" => std::future::pending().await,
        name => Ok(Credentials::bearer(name, name)),
    }
}

#[tokio::test]
async fn an_expired_token_is_refreshed_in_the_same_session() {
    let (server, import) = Sessions::start(None).await;
    *server.tokens.lock().unwrap() = vec!["old"];
    let cached = Arc::new(Mutex::new("old"));
    let import = import.credentials(move |request| {
        let mut token = cached.lock().unwrap();
        if request.was_refused() {
            *token = "new";
        }
        std::future::ready(Ok(Credentials::bearer("host", &token)))
    });
    let far = build(import.connect().await.unwrap());
    assert!(call(&far, "far_t", json!({})).await.is_ok());
    *server.tokens.lock().unwrap() = vec!["new"];
    assert!(call(&far, "far_t", json!({})).await.is_ok());
    let in_session = |token: &str| (format!("Bearer {token}"), "s0".to_owned());
    assert_eq!(
        *server.calls.lock().unwrap(),
        [in_session("old"), in_session("new")]
    );
}

#[tokio::test]
async fn a_keyed_call_that_was_refused_access_can_be_made_again() {
    let (server, import) = Sessions::start(None).await;
    let tools = import
        .header("Authorization", "Bearer mine")
        .connect()
        .await
        .unwrap();
    let far = crate::import::keyed(tools);
    let session = Session::new(()).with_id("chat");
    let pay = || far.dispatch(&session, ToolCall::new("far_t", "").with_id("1"));
    *server.tokens.lock().unwrap() = vec!["another"];
    assert_eq!(pay().await.effect(), Some(Effect::None));
    assert!(far.unknown_calls(None, 1).await.unwrap().is_empty());
    *server.tokens.lock().unwrap() = vec!["mine"];
    assert!(pay().await.is_ok());
}

#[tokio::test(flavor = "multi_thread")]
async fn each_user_has_their_own_token_and_session() {
    let (server, import) = Sessions::start(None).await;
    let tools = import
        .header("Authorization", "fixed")
        .credentials(sign_in)
        .connect()
        .await;
    let far = Dispatcher::builder(tools.unwrap()).build().unwrap();
    let calls = ["ada", "bob"].repeat(10).into_iter().map(async |name| {
        far.dispatch(&Session::new(User(name)), ToolCall::new("far_t", ""))
            .await
    });
    let envelopes = soon(futures_util::future::join_all(calls)).await;
    assert!(envelopes.iter().all(|envelope| envelope.is_ok()));
    let mut seen = server.calls.lock().unwrap().clone();
    seen.sort();
    seen.dedup();
    let [(ada, first), (bob, second)] = &seen[..] else {
        panic!("{seen:?}");
    };
    assert_eq!([ada, bob], ["Bearer ada", "Bearer bob"]);
    assert!(
        first != second && first != "s0" && second != "s0",
        "{seen:?}"
    );
}

#[tokio::test]
async fn credentials_can_be_chosen_by_the_scope_and_the_actor() {
    let (server, import) = Sessions::start(None).await;
    let import = import.credentials(async |request: CredentialsRequest| {
        let name = match (request.scope(), request.actor()) {
            (Some("north"), Some(actor)) => actor,
            _ => "service",
        };
        Ok(Credentials::bearer(name, name))
    });
    let far = build(import.connect().await.unwrap());
    let session = Session::new(()).with_scope("north").with_actor("ada");
    assert!(
        far.dispatch(&session, ToolCall::new("far_t", ""))
            .await
            .is_ok()
    );
    assert_eq!(server.calls.lock().unwrap()[0].0, "Bearer ada");
}

#[tokio::test]
async fn a_user_without_good_credentials_causes_no_effect() {
    let (server, import) = Sessions::start(None).await;
    *server.tokens.lock().unwrap() = vec!["service"];
    let tools = import.credentials(sign_in).connect().await.unwrap();
    let far = Dispatcher::builder(tools).build().unwrap();
    for (name, kind, words) in [
        ("guest", ErrorKind::Failed, "connect your account first"),
        ("stranger", ErrorKind::Failed, "HTTP 401"),
        ("two\nlines", ErrorKind::Internal, "internal error"),
    ] {
        let envelope = far
            .dispatch(&Session::new(User(name)), ToolCall::new("far_t", ""))
            .await;
        assert_eq!(
            (envelope.kind(), envelope.effect()),
            (Some(kind), Some(Effect::None))
        );
        assert!(envelope.error().unwrap().contains(words), "{envelope}");
    }
    tokio::time::pause();
    let slow = far
        .dispatch(&Session::new(User("slow")), ToolCall::new("far_t", ""))
        .await;
    assert_eq!(
        (slow.kind(), slow.effect()),
        (Some(ErrorKind::Unavailable), Some(Effect::None))
    );
    assert_eq!(*server.calls.lock().unwrap(), []);
}

#[tokio::test]
async fn a_state_of_another_type_does_not_get_the_hosts_credentials() {
    let (server, import) = Sessions::start(None).await;
    let far = build(import.credentials(sign_in).connect().await.unwrap());
    assert_eq!(
        call(&far, "far_t", json!({})).await.kind(),
        Some(ErrorKind::Internal)
    );
    assert_eq!(*server.calls.lock().unwrap(), []);
}

#[tokio::test]
async fn a_private_authority_is_trusted_only_when_it_is_given() {
    use tokio_rustls::rustls::pki_types::pem::PemObject;
    use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
    use tokio_rustls::rustls::{ServerConfig, crypto};

    let folder = tempfile::tempdir().unwrap();
    let made = std::process::Command::new("openssl")
        .args(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
                .split(' '),
        )
        .args([
            "-keyout",
            "key",
            "-out",
            "certificate",
            "-addext",
            "subjectAltName=IP:127.0.0.1",
        ])
        .args(["-addext", "basicConstraints=CA:FALSE"])
        .current_dir(&folder)
        .output()
        .expect("this test needs `openssl`");
    assert!(made.status.success(), "{made:?}");
    let pem = std::fs::read(folder.path().join("certificate")).unwrap();
    let key = PrivateKeyDer::from_pem_file(folder.path().join("key")).unwrap();
    let config = ServerConfig::builder_with_provider(crypto::aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![CertificateDer::from_pem_slice(&pem).unwrap()], key);
    let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config.unwrap()));

    let site = crate::client::Site::start(crate::fixtures::server()).await;
    let plain = site.url.split('/').nth(2).unwrap().to_owned();
    let (listener, url) = crate::client::listen().await;
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            if let Ok(mut secure) = acceptor.accept(stream).await {
                let mut inner = tokio::net::TcpStream::connect(&plain).await.unwrap();
                tokio::spawn(async move {
                    tokio::io::copy_bidirectional(&mut secure, &mut inner).await
                });
            }
        }
    });
    let import =
        || Import::url("shop", url.replace("http", "https")).header("Authorization", "Bearer ada");
    let error = import().connect().await.unwrap_err().to_string();
    assert!(error.contains("certificate"), "{error}");
    let error = import()
        .root_certificates("nonsense")
        .connect()
        .await
        .unwrap_err();
    assert!(error.to_string().contains("not in PEM"), "{error}");
    assert!(
        !import()
            .root_certificates(pem)
            .connect()
            .await
            .unwrap()
            .tools()
            .is_empty()
    );
}

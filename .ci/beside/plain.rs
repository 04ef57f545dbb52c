//! An application that uses rustls with ring, and has asked tooldef for no TLS.

use tooldef::http::Client;
use tooldef::mcp::{Caller, Import, Server};
use tooldef::provider::Ollama;
use tooldef::store::PostgresStore;
use tooldef::{Dispatcher, Registry, Session};

fn assert_names_the_features(error: impl std::fmt::Debug) {
    let text = format!("{error:?}");
    assert!(text.contains("aws-lc") && text.contains("ring"), "{text}");
}

#[tokio::main]
async fn main() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let server = Server::new(Dispatcher::builder(Registry::new()).build().unwrap());
    let anyone = async |_| Ok(Caller::new("local", Session::new(())));
    tokio::spawn(server.serve_listener(listener, anyone));

    let import = |scheme| Import::url("far", format!("{scheme}://{address}/mcp")).connect();
    assert!(import("http").await.unwrap().tools().is_empty());
    assert_names_the_features(import("https").await.unwrap_err());

    let client =
        |scheme| Client::builder(Ollama::new(), "model").base_url(format!("{scheme}://{address}"));
    client("http").build().unwrap();
    assert_names_the_features(client("https").build().unwrap_err());

    let postgres = std::env::var("TOOLDEF_TEST_POSTGRES").expect("set by .ci/postgres");
    let store = async |mode| PostgresStore::connect(&format!("{postgres}?sslmode={mode}")).await;
    store("disable").await.unwrap();
    assert_names_the_features(store("require").await.unwrap_err());

    // This panics unless exactly one provider is compiled in.
    #[allow(deprecated, reason = "applications and their libraries still call it")]
    rustls::ClientConfig::builder();
}

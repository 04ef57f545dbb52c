//! An application that uses rustls with ring, and installs no provider.

mod sqlite;

use tooldef::http::Client;
use tooldef::provider::Ollama;
use tooldef::store::PostgresStore;

fn main() {
    use_tls_through_tooldef();
    assert!(rustls::crypto::CryptoProvider::get_default().is_none());
    // This panics unless exactly one provider is compiled in.
    #[allow(deprecated, reason = "applications and their libraries still call it")]
    rustls::ClientConfig::builder();
    sqlite::main();
}

#[tokio::main]
async fn use_tls_through_tooldef() {
    let server = std::env::var("TOOLDEF_TEST_POSTGRES").expect("set by .ci/postgres");
    let url = format!("{server}?sslmode=require");
    PostgresStore::connect(&url).await.unwrap();

    // Building a client sets up its TLS, and sends nothing.
    let client = Client::builder(Ollama::new(), "model").base_url("https://localhost");
    client.build().unwrap();
}

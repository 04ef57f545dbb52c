//! The key and the server in the environment. A test cannot safely set a variable, so each case
//! runs in a process of its own.

use serde_json::json;
use tokio::process::Command;
use tooldef::agent::Model;
use tooldef::http::Client;
use tooldef::provider::{Anthropic, Bedrock, Gemini, Ollama, OpenAiChat, OpenAiResponses, Prompt};

use crate::server::{Server, reply, with_header};

const KEY: &str = "made-up-vendor-key";

/// Each provider, with the variables of its key and its server.
const VENDORS: [(&str, &str, &str); 6] = [
    ("chat", "OPENAI_API_KEY", "OPENAI_BASE_URL"),
    ("responses", "OPENAI_API_KEY", "OPENAI_BASE_URL"),
    ("anthropic", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"),
    ("gemini", "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"),
    ("ollama", "OLLAMA_API_KEY", "OLLAMA_HOST"),
    (
        "bedrock",
        "AWS_BEARER_TOKEN_BEDROCK",
        "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
    ),
];

/// Asks once, and prints the error. Outside a process that `ask_with` started, it has nothing to do.
#[tokio::test]
#[ignore = "the other tests of this file run it"]
async fn child() {
    let Ok(provider) = std::env::var("TEST_PROVIDER") else {
        return;
    };
    let mut client = match provider.as_str() {
        "chat" => Client::builder(OpenAiChat::new(), "m"),
        "responses" => Client::builder(OpenAiResponses::new(), "m"),
        "anthropic" => Client::builder(Anthropic::new(), "m"),
        "gemini" => Client::builder(Gemini::new(), "m"),
        "ollama" => Client::builder(Ollama::new(), "m"),
        _ => Client::builder(Bedrock::new(), "m"),
    };
    if let Ok(url) = std::env::var("TEST_BASE_URL") {
        client = client.base_url(url);
    }
    // Even if the environment were ignored, nothing may go to a vendor.
    let client = client.build().unwrap();
    assert!(format!("{client:?}").contains("http://127.0.0.1:"));
    let reply = client.ask(Prompt::new(&[], &[]), &mut |_| {}).await;
    println!("{}", reply.unwrap_err());
}

/// Asks once with only these variables set, and returns the error.
async fn ask_with(provider: &str, variables: &[(&str, &str)]) -> String {
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["environment::child", "--exact", "--ignored", "--nocapture"])
        .env_clear()
        .env("TEST_PROVIDER", provider)
        .envs(variables.iter().copied())
        .output();
    let output = output.await.unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

async fn unauthorised() -> Server {
    Server::start((0..2).map(|_| reply(401, json!({"error": "No."}).to_string()))).await
}

/// Whether each request so far had the key.
fn had_key(server: &Server) -> Vec<bool> {
    let mut had = Vec::new();
    for asked in server.asked() {
        had.push(
            asked
                .headers
                .values()
                .any(|value| value.to_str().unwrap().contains(KEY)),
        );
    }
    had
}

#[tokio::test]
async fn the_key_goes_to_the_server_that_the_environment_names_and_to_no_other() {
    for (provider, key, url) in VENDORS {
        let (gateway, other) = (unauthorised().await, unauthorised().await);
        let (key, url) = ((key, KEY), (url, gateway.url.as_str()));
        ask_with(provider, &[key, url]).await;
        ask_with(provider, &[key, url, ("TEST_BASE_URL", &gateway.url)]).await;
        assert_eq!(had_key(&gateway), [true; 2], "{provider}");

        ask_with(provider, &[key, url, ("TEST_BASE_URL", &other.url)]).await;
        let error = ask_with(provider, &[key, ("TEST_BASE_URL", &other.url)]).await;
        assert_eq!(had_key(&other), [false; 2], "{provider}");
        assert!(
            error.contains(key.0) && error.contains("`api_key`"),
            "{error}"
        );
    }
}

#[tokio::test]
async fn a_redirect_does_not_carry_the_key_on() {
    let other = unauthorised().await;
    let gateway = Server::start([with_header(reply(307, ""), "location", &other.url)]).await;
    let variables = [
        ("ANTHROPIC_API_KEY", KEY),
        ("ANTHROPIC_BASE_URL", &gateway.url),
    ];
    assert!(
        ask_with("anthropic", &variables)
            .await
            .contains("redirects")
    );
    assert_eq!((had_key(&gateway), other.asked().len()), (vec![true], 0));
}

#[tokio::test]
async fn ollamas_host_may_be_written_in_short() {
    let server = unauthorised().await;
    let port = server.url.rsplit(':').next().unwrap();
    for host in [format!(":{port}"), format!("127.0.0.1:{port}/under")] {
        ask_with("ollama", &[("OLLAMA_HOST", &host)]).await;
    }
    let paths: Vec<_> = server.asked().into_iter().map(|asked| asked.uri).collect();
    assert_eq!(paths, ["/api/chat", "/under/api/chat"]);
}

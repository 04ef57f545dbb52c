use serde_json::Value;
use tooldef::ToolDefinition;
use tooldef::http::{Endpoint, Service};
use tooldef::provider::{
    Answer, PlainText, Prompt, Provider, ReplyError, SchemaError, Stream, Turn,
};

use crate::server::{Server, ask, reply};

/// A service of the application's own, on a test's server.
struct Own(Endpoint);

impl Provider for Own {
    fn tools(&self, tools: &[ToolDefinition]) -> Result<Value, SchemaError> {
        PlainText.tools(tools)
    }
    fn request(&self, prompt: Prompt<'_>) -> Result<Value, SchemaError> {
        PlainText.request(prompt)
    }
    fn read(&self, reply: &[u8]) -> Result<Turn, ReplyError> {
        PlainText.read(reply)
    }
    fn stream(&self) -> Stream {
        PlainText.stream()
    }
    fn write(&self, answers: &[Answer]) -> Vec<Value> {
        PlainText.write(answers)
    }
}

impl Service for Own {
    fn endpoint(&self, _: &str, _: bool) -> Endpoint {
        self.0.clone()
    }
}

#[tokio::test]
async fn the_key_comes_from_the_environment_or_its_lack_is_named() {
    let server = Server::start([reply(200, "Hello.")]).await;
    let own = |endpoint| tooldef::http::Client::builder(Own(endpoint), "m");
    let endpoint = Endpoint::new(&server.url, "generate").key_variable("TOOLDEF_UNSET_KEY");
    let error = own(endpoint.clone()).build().unwrap_err();
    assert_eq!(
        error.to_string(),
        "there is no API key; set TOOLDEF_UNSET_KEY"
    );

    // Cargo sets this one for tests.
    ask(own(endpoint
        .key_variable("CARGO_PKG_NAME")
        .key_header("x-key")))
    .await
    .unwrap();
    assert_eq!(server.asked()[0].headers["x-key"], env!("CARGO_PKG_NAME"));
}

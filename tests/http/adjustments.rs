//! Refusals that name their cure.

use axum::response::Response;
use serde_json::{Value, json};
use tooldef::agent::{Agent, Model};
use tooldef::http::{Client, Error, Service};
use tooldef::provider::{
    Anthropic, Bedrock, Gemini, Ollama, OpenAiChat, OpenAiResponses, Prompt, ToolChoice, Turn,
};
use tooldef::{Context, Dispatcher, Media, Session, tool, tools};

use crate::server::{Server, ask, client, reply};
use crate::wire::{Said, Wire};

fn refusal(message: &str) -> Response {
    reply(400, json!({"error": {"message": message}}).to_string())
}

fn hello(wire: Wire) -> Response {
    reply(200, wire.whole(Said::text("Hello.")))
}

async fn send(client: &Client, history: &[Value]) -> Result<Turn, Error> {
    client.ask(Prompt::new(history, &[]), &mut |_| {}).await
}

#[tokio::test]
async fn a_compatible_server_gets_the_spellings_that_it_takes() {
    let stream = || reply(200, Wire::Chat.streamed(Said::text("Hello.")));
    let server = Server::start([
        refusal("'max_tokens' is not supported. Use 'max_completion_tokens' instead."),
        refusal("Extra inputs are not permitted: stream_options"),
        stream(),
        stream(),
        refusal("max_completion_tokens is too large"),
    ])
    .await;
    let chat = client(OpenAiChat::new(), &server.url).streamed().retries(0);
    let chat = chat.max_tokens(9).build().unwrap();
    for _ in 0..2 {
        send(&chat, &[]).await.unwrap();
    }
    assert_eq!(send(&chat, &[]).await.unwrap_err().attempts(), 1);

    let asked = server.asked();
    assert_eq!(asked[0].body["max_tokens"], 9);
    assert_eq!(asked[0].body.get("max_completion_tokens"), None);
    let learnt = json!({"model": "m", "messages": [], "stream": true, "max_completion_tokens": 9});
    assert_eq!([&asked[2].body, &asked[3].body], [&learnt; 2]);
}

#[tokio::test]
async fn a_setting_of_the_users_is_never_adjusted() {
    let server = Server::start([refusal("Use 'max_completion_tokens'.")]).await;
    let error = ask(client(OpenAiChat::new(), &server.url).setting("max_tokens", 9)).await;
    assert_eq!(error.unwrap_err().attempts(), 1);
}

#[tokio::test]
async fn thinking_that_is_bound_to_other_tools_does_not_end_the_conversation() {
    let stale = || refusal("Invalid `signature`. The block is bound to a different conversation.");
    let text = json!({"type": "text", "text": "Hi."});
    let thinking = json!({"type": "thinking", "thinking": "Hm.", "signature": "S"});
    let history = [json!({"role": "assistant", "content": [thinking, text]})];
    let good = || hello(Wire::Anthropic);
    let server = Server::start([stale(), good(), good(), stale(), good()]).await;

    let adaptive = client(Anthropic::new(), &server.url).header("anthropic-beta", "other");
    let adaptive = adaptive.build().unwrap();
    for _ in 0..2 {
        send(&adaptive, &history).await.unwrap();
    }
    let budget = json!({"type": "enabled", "budget_tokens": 30_000});
    let budgeted = client(Anthropic::new(), &server.url).setting("thinking", budget);
    send(&budgeted.build().unwrap(), &history).await.unwrap();

    let asked = server.asked();
    for asked in &asked[1..3] {
        let binding = json!({"prefix_mismatch_behavior": "drop_block"});
        assert_eq!(
            asked.body["thinking"],
            json!({"type": "adaptive", "block_binding": binding})
        );
        assert_eq!(
            asked.headers["anthropic-beta"],
            "other,thinking-binding-controls-2026-08-01"
        );
    }
    assert_eq!(asked[4].body["messages"][0]["content"], json!([text]));
    assert_eq!(asked[4].body["max_tokens"], 34_096);
}

#[tokio::test]
async fn a_model_that_cannot_be_forced_is_asked_without_the_choice() {
    /// Check the line.
    #[tool]
    fn ping() {}

    let tools = Dispatcher::builder(tools![ping]).build().unwrap();
    let tools = tools.definitions(&Session::new(()));
    let good = || hello(Wire::Anthropic);
    let server = Server::start([
        refusal("tool_choice: `any` is not supported"),
        good(),
        good(),
    ])
    .await;
    let client = client(Anthropic::new(), &server.url).build().unwrap();
    for choice in [ToolChoice::Required, ToolChoice::None] {
        let prompt = Prompt::new(&[], &tools).with_tool_choice(&choice);
        client.ask(prompt, &mut |_| {}).await.unwrap();
    }
    let stated = server
        .asked()
        .into_iter()
        .map(|it| it.body["tool_choice"]["type"].clone());
    assert_eq!(stated.collect::<Value>(), json!(["any", null, "none"]));
}

#[tokio::test]
async fn a_limit_that_is_too_high_is_not_sent_under_another_name() {
    let too_high = refusal("Invalid max_tokens value, the valid range of max_tokens is [1, 8192]");
    let unknown = refusal("Unsupported parameter: 'max_tokens'");
    let server = Server::start([too_high, unknown, hello(Wire::Chat)]).await;
    let chat = client(OpenAiChat::new(), &server.url)
        .max_tokens(9000)
        .build()
        .unwrap();
    assert_eq!(send(&chat, &[]).await.unwrap_err().attempts(), 1);
    send(&chat, &[]).await.unwrap();
    let asked = server.asked();
    assert_eq!(asked[1].body["max_tokens"], 9000);
    assert_eq!(asked[2].body["max_completion_tokens"], 9000);
}

#[tokio::test]
async fn claude_on_bedrock_has_room_beyond_its_thinking() {
    let server = Server::start((0..2).map(|_| hello(Wire::Bedrock))).await;
    let thinking = json!({"thinking": {"type": "enabled", "budget_tokens": 30_000}});
    for config in [json!({"temperature": 1}), json!({"maxTokens": 31_000})] {
        let claude =
            Client::builder(Bedrock::new(), "anthropic.claude-opus-5").base_url(&server.url);
        let claude = claude.setting("additionalModelRequestFields", thinking.clone());
        ask(claude.setting("inferenceConfig", config))
            .await
            .unwrap();
    }
    let limits = server
        .asked()
        .into_iter()
        .map(|asked| asked.body["inferenceConfig"]["maxTokens"].clone());
    assert_eq!(limits.collect::<Value>(), json!([34_096, 31_000]));
}

#[tokio::test]
async fn geminis_own_tools_are_allowed_once_the_server_asks() {
    let demand = refusal("Please enable tool_config.include_server_side_tool_invocations.");
    let server = Server::start([demand, hello(Wire::Gemini), hello(Wire::Gemini)]).await;
    let gemini = client(Gemini::new(), &server.url).build().unwrap();
    for _ in 0..2 {
        send(&gemini, &[]).await.unwrap();
    }
    let configs = server
        .asked()
        .into_iter()
        .map(|asked| asked.body["toolConfig"].clone());
    let config = json!({"includeServerSideToolInvocations": true});
    assert_eq!(configs.collect::<Value>(), json!([null, config, config]));
}

#[tokio::test]
async fn a_long_call_id_is_shortened_only_for_a_server_that_refuses_it() {
    let long = refusal("Invalid 'messages[0].tool_calls[0].id': string too long.");
    let server = Server::start([long, hello(Wire::Chat)]).await;
    let id = "7".repeat(41);
    let history = [
        json!({"role": "assistant", "tool_calls": [{"id": id}]}),
        json!({"role": "tool", "tool_call_id": id}),
    ];
    send(
        &client(OpenAiChat::new(), &server.url).build().unwrap(),
        &history,
    )
    .await
    .unwrap();
    for (asked, id) in server.asked().iter().zip([&id, "call_shortened_0"]) {
        let messages = &asked.body["messages"];
        assert_eq!(
            [
                &messages[0]["tool_calls"][0]["id"],
                &messages[1]["tool_call_id"]
            ],
            [id; 2]
        );
    }
}

#[tokio::test]
async fn a_container_is_named_beside_a_tool_that_runs_code_until_it_has_expired() {
    let ran = json!({"role": "assistant", "content": "Saved.", "container": "box"});
    let history = [ran, json!({"role": "user", "content": "Plot it."})];
    let gone = reply(
        404,
        json!({"error": {"message": "Container not found: box"}}).to_string(),
    );
    let server = Server::start(
        [gone]
            .into_iter()
            .chain((0..5).map(|_| hello(Wire::Anthropic))),
    )
    .await;
    let with = |tool| client(Anthropic::new(), &server.url).setting("tools", json!([tool]));
    let code = json!({"type": "code_execution_20250825"});
    for client in [
        with(code.clone()),
        with(json!({"type": "web_search_20260209"})),
        with(json!({"type": "web_search_20250305"})),
        with(json!({"type": "web_fetch_20260209", "allowed_callers": ["direct"]})),
        with(code).setting("container", json!({"skills": []})),
    ] {
        send(&client.build().unwrap(), &history).await.unwrap();
    }
    let named: Value = server
        .asked()
        .into_iter()
        .map(|asked| asked.body["container"].clone())
        .collect();
    assert_eq!(
        named,
        json!(["box", null, "box", null, null, {"id": "box", "skills": []}])
    );
}

/// Fetch a picture and a PDF.
#[tool(read_only)]
fn fetch(#[context] context: &Context, pdf: &str) {
    context.attach(Media::image("image/png", *b"PNG"));
    context.attach(Media::file(
        "a.pdf",
        "application/pdf",
        pdf.as_bytes().to_vec(),
    ));
}

/// The last request of a run that fetches twice, after which the server refuses with `message`.
async fn after_refused_media(wire: Wire, message: &str) -> String {
    let service: Box<dyn Service> = match wire {
        Wire::Chat => Box::new(OpenAiChat::new()),
        Wire::Responses => Box::new(OpenAiResponses::new()),
        Wire::Anthropic => Box::new(Anthropic::new()),
        Wire::Gemini => Box::new(Gemini::new()),
        Wire::Ollama => Box::new(Ollama::new()),
        Wire::Bedrock => Box::new(Bedrock::new()),
    };
    let call = |id, arguments| reply(200, wire.whole(Said::calls(&[(id, "fetch", arguments)])));
    let calls = [call("a", r#"{"pdf":"one"}"#), call("b", r#"{"pdf":"two"}"#)];
    let server = Server::start(calls.into_iter().chain([refusal(message), hello(wire)])).await;
    let tools = Dispatcher::builder(tools![fetch]).build().unwrap();
    let agent = Agent::new(client(service, &server.url).build().unwrap(), tools);
    let run = agent.ask(&Session::new(()), "Go.").await;
    assert_eq!(run.answer(), Some("Hello."), "{wire:?}: {}", run.ending());
    let body = server.asked().pop().unwrap().body.to_string();
    assert!(body.contains("the provider refused it"), "{body}");
    body
}

#[tokio::test]
async fn an_attachment_that_is_refused_does_not_end_the_conversation() {
    // The base64 of the picture and of the two PDFs.
    let kept = |body: String| ["UE5H", "b25l", "dHdv"].map(|data| body.contains(data));
    for wire in crate::wire::WIRES {
        let body = after_refused_media(wire, "This model does not support image input.").await;
        let has_pdfs = wire != Wire::Ollama;
        assert_eq!(kept(body), [false, has_pdfs, has_pdfs], "{wire:?}");
        if has_pdfs {
            let body = after_refused_media(wire, "The document has too many pages.").await;
            assert_eq!(kept(body), [true, false, false], "{wire:?}");
        }
    }
    let message = "messages.2.content.0.pdf.source: A maximum of 100 PDF pages may be provided.";
    assert_eq!(
        kept(after_refused_media(Wire::Anthropic, message).await),
        [true, false, true]
    );
}

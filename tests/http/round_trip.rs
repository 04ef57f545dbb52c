use std::convert::Infallible;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use axum::body::Body;
use futures_util::stream;
use serde_json::json;
use tooldef::agent::{Agent, Event, Model};
use tooldef::provider::{
    Anthropic, Bedrock, Gemini, Ollama, OpenAiChat, OpenAiResponses, Prompt, React,
};
use tooldef::{Dispatcher, Session, tool, tools};

use crate::server::{KEY, Server, ask, client, reply};
use crate::wire::{Said, Wire};

/// Count one more.
#[tool]
async fn bump(#[state] count: &AtomicUsize) -> String {
    format!("count {}", count.fetch_add(1, Ordering::SeqCst) + 1)
}

fn dispatcher() -> Dispatcher<AtomicUsize> {
    Dispatcher::builder(tools![bump]).build().unwrap()
}

#[tokio::test]
async fn the_loop_runs_on_every_wire_and_a_retry_repeats_no_tool() {
    let wires = [
        Wire::Chat,
        Wire::Responses,
        Wire::Anthropic,
        Wire::Gemini,
        Wire::Ollama,
    ];
    for (wire, is_streamed) in wires
        .into_iter()
        .flat_map(|wire| [(wire, false), (wire, true)])
    {
        let says = |said| {
            reply(
                200,
                if is_streamed {
                    wire.streamed(said)
                } else {
                    wire.whole(said)
                },
            )
        };
        let call = says(Said::calls(&[("a", "bump", "{}")]));
        let server = Server::start([call, reply(503, ""), says(Said::text("Voilà."))]).await;
        let url = &server.url;
        let gemini = if is_streamed {
            "/v1beta/models/m:streamGenerateContent?alt=sse"
        } else {
            "/v1beta/models/m:generateContent"
        };
        let (client, path, header) = match wire {
            Wire::Chat => (
                client(OpenAiChat::new(), url),
                "/v1/chat/completions",
                "authorization",
            ),
            Wire::Responses => (
                client(OpenAiResponses::new(), url),
                "/v1/responses",
                "authorization",
            ),
            Wire::Anthropic => (client(Anthropic::new(), url), "/v1/messages", "x-api-key"),
            Wire::Gemini => (client(Gemini::new(), url), gemini, "x-goog-api-key"),
            _ => (client(Ollama::new(), url), "/api/chat", "authorization"),
        };
        let client = if is_streamed {
            client.streamed()
        } else {
            client
        };
        let session = Session::new(AtomicUsize::new(0));
        let agent = Agent::new(client.build().unwrap(), dispatcher()).system("Be brief.");
        let run = agent.ask(&session, "Go.").await;
        assert_eq!(run.answer(), Some("Voilà."), "{wire:?}: {}", run.ending());
        assert_eq!(session.state().load(Ordering::SeqCst), 1);

        let asked = server.asked();
        assert_eq!(asked[0].uri, path);
        assert!(asked[0].headers[header].to_str().unwrap().ends_with(KEY));
        assert!(wire == Wire::Gemini || asked[0].body["stream"] == is_streamed);
        assert_eq!(asked[1].body, asked[2].body);
        let sent = asked[2].body.to_string();
        assert!(
            ["Be brief.", "Count one more.", "count 1"]
                .iter()
                .all(|text| sent.contains(text))
        );
    }
}

#[tokio::test]
async fn react_runs_over_another_provider() {
    let says = |text| reply(200, Wire::Chat.whole(Said::text(text)));
    let server =
        Server::start(["Action: bump\nAction Input: {}", "Final Answer: One."].map(says)).await;
    let client = client(React::new(OpenAiChat::new()), &server.url)
        .build()
        .unwrap();
    let run = Agent::new(client, dispatcher())
        .ask(&Session::new(AtomicUsize::new(0)), "Go.")
        .await;
    assert_eq!(run.answer(), Some("One."));
    let observation = server.asked()[1].body["messages"][3]["content"].to_string();
    assert!(observation.starts_with("\"Observation: ") && observation.contains("count 1"));
}

#[tokio::test]
async fn text_is_shown_while_the_server_is_still_writing() {
    let body = Wire::Ollama.streamed(Said::text("ab"));
    let (head, tail) = body.split_at(body.find('\n').unwrap() + 1);
    let (sender, mut chunks) = tokio::sync::mpsc::unbounded_channel();
    sender.send(Ok::<_, Infallible>(head.to_owned())).unwrap();
    let chunks = stream::poll_fn(move |cx| chunks.poll_recv(cx));
    let server = Server::start([reply(200, Body::from_stream(chunks))]).await;

    // The rest is sent only once the first piece has been shown.
    let rest = Arc::new(Mutex::new(Some((sender, tail.to_owned()))));
    let client = client(Ollama::new(), &server.url)
        .streamed()
        .build()
        .unwrap();
    let agent = Agent::new(client, dispatcher()).on_event(move |event| {
        if let Event::Text("a") = event {
            let (sender, tail) = rest.lock().unwrap().take().unwrap();
            sender.send(Ok(tail)).unwrap();
        }
    });
    let run = agent.ask(&Session::new(AtomicUsize::new(0)), "Go.").await;
    assert_eq!(run.answer(), Some("ab"));
}

#[tokio::test]
async fn a_base_url_is_taken_as_people_write_it() {
    let server = Server::start((0..10).map(|_| reply(404, ""))).await;
    let at = |path| format!("{}{path}", server.url);
    let cases = [
        (
            client(OpenAiChat::new(), &at("/v1/")),
            "/v1/chat/completions",
        ),
        (
            client(OpenAiChat::new(), &at("/v1/chat/completions")),
            "/v1/chat/completions",
        ),
        (
            client(OpenAiChat::new(), &at("/openai/x?api-version=1")),
            "/openai/x/chat/completions?api-version=1",
        ),
        (client(Anthropic::new(), &at("/v1")), "/v1/messages"),
        (
            client(Anthropic::new(), &at("/anthropic")),
            "/anthropic/v1/messages",
        ),
        (client(Ollama::new(), &at("/api")), "/api/chat"),
        (
            client(
                Gemini::new(),
                &at("/v1/projects/p/locations/l/publishers/google"),
            ),
            "/v1/projects/p/locations/l/publishers/google/models/m:generateContent",
        ),
        (
            client(Anthropic::new(), &at("/v1/projects/p/models/m:rawPredict")),
            "/v1/projects/p/models/m:rawPredict",
        ),
        (
            client(Anthropic::new(), &at("/v1/account/gateway/anthropic")),
            "/v1/account/gateway/anthropic/v1/messages",
        ),
        (
            tooldef::http::Client::builder(Gemini::new(), "models/../a?b")
                .base_url(at("/v1"))
                .api_key(KEY),
            "/v1/models/..%2Fa%3Fb:generateContent",
        ),
    ];
    for (client, path) in cases {
        assert_eq!(ask(client).await.unwrap_err().status(), Some(404));
        assert_eq!(server.asked().pop().unwrap().uri, path);
    }
}

#[tokio::test]
async fn settings_and_headers_reach_the_request() {
    let server = Server::start([reply(200, Wire::Ollama.whole(Said::text("Hi.")))]).await;
    let client = client(Ollama::new(), &server.url)
        .api_key("")
        .header("x-team", "blue")
        .max_tokens(9);
    ask(client
        .setting("options", json!({"seed": 1}))
        .setting("model", json!(null)))
    .await
    .unwrap();
    let asked = server.asked().remove(0);
    assert_eq!(asked.body["options"], json!({"num_predict": 9, "seed": 1}));
    assert!(asked.body.get("model").is_none() && !asked.headers.contains_key("authorization"));
    assert_eq!(asked.headers["x-team"], "blue");
}

#[tokio::test]
async fn the_text_of_a_last_event_without_its_line_end_is_shown() {
    let first = json!({"message": {"content": "No"}, "done": false});
    let last = json!({"message": {"content": "on."}, "done": true});
    let server = Server::start([reply(200, format!("{first}\n{last}"))]).await;
    let client = client(Ollama::new(), &server.url).streamed();
    let mut shown = String::new();
    let mut show = |text: &str| shown.push_str(text);
    let client = client.build().unwrap();
    let turn = client.ask(Prompt::new(&[], &[]), &mut show).await.unwrap();
    assert_eq!((turn.text(), shown.as_str()), ("Noon.", "Noon."));
}

#[tokio::test]
async fn bedrock_is_asked_with_a_bearer_token() {
    let server = Server::start([reply(200, Wire::Bedrock.whole(Said::text("Hi.")))]).await;
    let model = tooldef::http::Client::builder(Bedrock::new(), "us.amazon.nova-pro-v1:0");
    let turn = ask(model.base_url(&server.url).api_key(KEY)).await;
    assert_eq!(turn.unwrap().text(), "Hi.");
    let asked = server.asked().remove(0);
    assert_eq!(asked.uri, "/model/us.amazon.nova-pro-v1%3A0/converse");
    assert_eq!(asked.headers["authorization"], format!("Bearer {KEY}"));

    let streamed = client(Bedrock::new(), &server.url).streamed().build();
    assert!(streamed.unwrap_err().to_string().contains("`streamed`"));
}

#[tokio::test]
async fn a_providers_own_tools_stand_beside_ours() {
    let server = Server::start((0..3).map(|_| reply(404, ""))).await;
    let search = json!({"type": "web_search_20250305", "name": "web_search"});
    let system = json!({"systemTool": {"name": "nova_grounding"}});
    let own_bump = json!({"name": "bump", "input_schema": {}});
    let anthropic = || client(Anthropic::new(), &server.url);
    let bedrock = client(Bedrock::new(), &server.url);
    for client in [
        anthropic().setting("tools", json!([search])),
        bedrock.setting("toolConfig", json!({"tools": [system]})),
        anthropic().setting("tools", json!([own_bump])),
    ] {
        let agent = Agent::new(client.build().unwrap(), dispatcher());
        let _ = agent.ask(&Session::new(AtomicUsize::new(0)), "Go.").await;
    }
    let asked = server.asked();
    let tools = &asked[0].body["tools"];
    assert_eq!((&tools[0]["name"], &tools[1]), (&json!("bump"), &search));
    let tools = &asked[1].body["toolConfig"]["tools"];
    assert_eq!(
        (&tools[0]["toolSpec"]["name"], &tools[1]),
        (&json!("bump"), &system)
    );
    assert_eq!(asked[2].body["tools"], json!([own_bump]));
}

#[tokio::test]
async fn properties_are_sent_in_the_order_of_their_declaration() {
    /// Judge a boat.
    #[tool]
    fn judge(_why: String, _answer: bool) {}

    let tools = Dispatcher::builder(tools![judge]).build().unwrap();
    let tools = tools.definitions(&Session::new(()));
    let server = Server::start([reply(200, Wire::Chat.whole(Said::text("Yes.")))]).await;
    let client = client(OpenAiChat::new(), &server.url).build().unwrap();
    let history = [client.provider().user("May it sail?")];
    let _ = client.ask(Prompt::new(&history, &tools), &mut |_| {}).await;
    let text = &server.asked()[0].text;
    assert!(text.contains(r#""properties":{"_why":"#), "{text}");
}

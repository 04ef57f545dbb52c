//! A mock of Chat Completions on loopback, which makes the calls of a script, one in each reply.

use std::sync::{Arc, Mutex};

use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::net::TcpListener;

#[derive(Clone, Copy)]
pub struct Call {
    pub id: &'static str,
    pub name: &'static str,
    pub arguments: &'static str,
    pub finish_reason: &'static str,
}

pub fn call(id: &'static str, name: &'static str, arguments: &'static str) -> Call {
    Call { id, name, arguments, finish_reason: "tool_calls" }
}

pub struct Model {
    pub url: String,
    requests: Arc<Mutex<Vec<Value>>>,
}

impl Model {
    pub async fn start(script: &[Call]) -> Self {
        let requests = Arc::<Mutex<Vec<Value>>>::default();
        let seen = requests.clone();
        let script = script.to_vec();
        let respond = move |Json(request): Json<Value>| {
            let mut seen = seen.lock().unwrap();
            let reply = reply(script.get(seen.len()));
            seen.push(request);
            std::future::ready(Json(reply))
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let app = Router::new().route("/v1/chat/completions", post(respond));
        tokio::spawn(axum::serve(listener, app).into_future());
        Self { url, requests }
    }

    pub fn requests(&self) -> Vec<Value> {
        self.requests.lock().unwrap().clone()
    }
}

fn reply(call: Option<&Call>) -> Value {
    let choice = match call {
        Some(call) => {
            let function = json!({"name": call.name, "arguments": call.arguments});
            let calls = json!([{"id": call.id, "type": "function", "function": function}]);
            let message = json!({"role": "assistant", "content": null, "tool_calls": calls});
            json!({"index": 0, "message": message, "finish_reason": call.finish_reason})
        }
        None => json!({"index": 0, "message": {"role": "assistant", "content": "Done."}, "finish_reason": "stop"}),
    };
    let usage = json!({"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2});
    json!({"id": "r", "object": "chat.completion", "created": 0, "model": "mock", "choices": [choice], "usage": usage})
}

//! Runs the agent, and tells a client of each step with server-sent events.

use axum::extract::{Path, State};
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use futures_util::stream;
use serde_json::json;
use tokio::sync::mpsc;
use tooldef::agent::{Agent, Ending};
use tooldef::provider::OpenAiChat;

use crate::Office;
use crate::model::StandIn;
use crate::staff::Staff;

pub async fn ask(
    State(office): State<Office>,
    staff: Staff,
    Path(conversation): Path<String>,
    text: String,
) -> impl IntoResponse {
    // Sending fails only if the client has left.
    let (events, mut receiver) = mpsc::unbounded_channel();
    let steps = events.clone();
    let agent = Agent::new(StandIn(OpenAiChat::new()), office.dispatcher.clone())
        .system("You help a shop's staff with orders and refunds.")
        .on_event(move |step| _ = steps.send(Event::default().json_data(step)));

    // The run has a task of its own, so that a client that leaves does not cut it short.
    tokio::spawn(async move {
        let session = office.session(staff, &conversation);
        let last = match agent.ask(&session, &text).await.into_parts().0 {
            Ending::Answer(text) => json!({"type": "answer", "text": text}),
            // The held call is at the desk, so there is nothing to store.
            Ending::Suspended(_) => json!({"type": "waiting"}),
            ending => {
                tracing::error!(%ending, "a run ended without an answer");
                json!({"type": "failed"})
            }
        };
        // Once a client has the last event, a crash can no longer lose the run's audit entries.
        if office.trail.flush().await.is_ok() {
            _ = events.send(Event::default().json_data(last));
        }
    });
    Sse::new(stream::poll_fn(move |cx| receiver.poll_recv(cx))).keep_alive(KeepAlive::new())
}

//! Runs the agent, and tells a client of each step with server-sent events.

use axum::response::sse::{self, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tooldef::agent::{Agent, Ending, Run, Verdict};
use uuid::Uuid;

use crate::approvals::{self, Approval};
use crate::model::StandIn;
use crate::staff::Staff;
use crate::{Desk, Error, Office};

/// Starts a conversation with `text`.
pub fn ask(office: Office, asker: Staff, text: String) -> Response {
    respond(|events| async move {
        let conversation = Uuid::new_v4().to_string();
        let session = office.session(asker, &conversation);
        let run = agent(&office, events).ask(&session, &text).await;
        conclude(&office, asker, conversation, run).await
    })
}

/// Gives one verdict on all the calls of a run that waits, and lets the model go on.
pub fn resume(office: Office, approval: Approval, verdict: Verdict) -> Response {
    respond(|events| async move {
        // The session is the asker's again. The manager is named only in the verdict.
        let session = office.session(approval.asker, &approval.conversation);
        let agent = agent(&office, events);
        let run = agent.resume(&session, &approval.run, |_| verdict.clone());
        let run = run.await?;
        // This comes last, so that a crash loses no run. Resuming one twice runs no call twice.
        let last = conclude(&office, approval.asker, approval.conversation, run).await?;
        approvals::remove(&office.database, approval.id).await?;
        Ok(last)
    })
}

fn agent(office: &Office, events: Events) -> Agent<StandIn, Desk> {
    Agent::new(StandIn::default(), office.dispatcher.clone())
        .system("You help a shop's staff with orders and refunds.")
        .on_event(move |event| events.send(event))
}

/// Stores a run that waits, and gives the stream's last event.
async fn conclude(
    office: &Office,
    asker: Staff,
    conversation: String,
    run: Run<impl std::error::Error>,
) -> Result<Value, Error> {
    // Once a client has the last event, a crash can no longer lose the run's audit entries.
    office.database.flush().await?;
    match run.into_parts().0 {
        Ending::Answer(text) => Ok(json!({"type": "answer", "text": text})),
        Ending::Suspended(run) => {
            let id = Uuid::new_v4();
            let approval = Approval {
                id,
                asker,
                conversation,
                run,
            };
            approvals::save(&office.database, approval).await?;
            Ok(json!({"type": "waiting", "approval": id}))
        }
        ending => Err(ending.to_string().into()),
    }
}

#[derive(Clone)]
struct Events(mpsc::UnboundedSender<Result<sse::Event, axum::Error>>);

impl Events {
    fn send(&self, event: impl Serialize) {
        // This fails only if the client has left.
        let _ = self.0.send(sse::Event::default().json_data(event));
    }
}

/// The work has a task of its own, so that a client that leaves does not cut it short.
fn respond<F>(work: impl FnOnce(Events) -> F) -> Response
where
    F: Future<Output = Result<Value, Error>> + Send + 'static,
{
    let (sender, mut receiver) = mpsc::unbounded_channel();
    let events = Events(sender);
    let work = work(events.clone());
    tokio::spawn(async move {
        events.send(work.await.unwrap_or_else(|error| {
            tracing::error!(%error, "a run ended without an answer");
            json!({"type": "failed"})
        }));
    });
    Sse::new(stream::poll_fn(move |cx| receiver.poll_recv(cx)))
        .keep_alive(sse::KeepAlive::new())
        .into_response()
}

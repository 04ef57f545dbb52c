//! The HTTP interface.

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};
use tooldef::PendingCall;
use tooldef::agent::Verdict;
use uuid::Uuid;

use crate::approvals::{self, Approval};
use crate::staff::{Manager, Staff};
use crate::{Error, Office, audit, runs};

pub fn router(office: Office) -> Router {
    Router::new()
        .route("/messages", post(send_message))
        .route("/approvals", get(list_approvals))
        .route("/approvals/{id}", post(decide))
        .route("/audit", get(read_audit))
        .with_state(office)
}

async fn send_message(State(office): State<Office>, staff: Staff, text: String) -> Response {
    runs::ask(office, staff, text)
}

async fn list_approvals(
    State(office): State<Office>,
    Manager(manager): Manager,
) -> Result<Json<Vec<Value>>, StatusCode> {
    let waiting = approvals::list(&office.database, manager.tenant).await;
    Ok(Json(waiting.map_err(internal)?.iter().map(show).collect()))
}

/// The arguments include the sensitive account, since a manager must see where the money goes.
fn show(approval: &Approval) -> Value {
    let show_call = |call: &PendingCall| {
        json!({
            "tool": call.tool(),
            "arguments": call.arguments(),
            "reasons": call.reasons(),
        })
    };
    let calls: Vec<Value> = approval.run.pending().map(show_call).collect();
    json!({"id": approval.id, "asker": approval.asker.name, "calls": calls})
}

#[derive(Deserialize)]
#[serde(tag = "verdict", rename_all = "snake_case")]
enum Answer {
    Approve,
    Refuse { reason: String },
}

async fn decide(
    State(office): State<Office>,
    Manager(manager): Manager,
    Path(id): Path<Uuid>,
    Json(answer): Json<Answer>,
) -> Result<Response, StatusCode> {
    let approval = approvals::find(&office.database, manager.tenant, id).await;
    let approval = approval.map_err(internal)?.ok_or(StatusCode::NOT_FOUND)?;
    let approver = manager.name.to_owned();
    let verdict = match answer {
        // A manager may withdraw their own request, but not approve it.
        Answer::Approve if approval.asker.name == approver => return Err(StatusCode::FORBIDDEN),
        Answer::Approve => Verdict::ApproveAs(approver),
        Answer::Refuse { reason } => Verdict::RefuseAs { approver, reason },
    };
    Ok(runs::resume(office, approval, verdict))
}

async fn read_audit(
    State(office): State<Office>,
    Manager(manager): Manager,
) -> Result<Json<Vec<Value>>, StatusCode> {
    let entries = audit::read(&office.database, manager.tenant).await;
    entries.map(Json).map_err(internal)
}

fn internal(error: Error) -> StatusCode {
    tracing::error!(%error, "a request failed");
    StatusCode::INTERNAL_SERVER_ERROR
}

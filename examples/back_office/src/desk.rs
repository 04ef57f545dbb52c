//! A manager's page. All that it shows and records is in the tenant's desk.

use askama::Template;
use axum::Form;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_SECURITY_POLICY;
use axum::response::{Html, IntoResponse, Response};
use serde::Deserialize;
use serde_json::Value;
use tooldef::{
    Allowance, ApprovalId, DeskError, Resolution, ResolveError, UnknownCall, WaitingCall,
};

use crate::routes::Internal;
use crate::staff::{Manager, Staff};
use crate::{Error, Office};

const PAGE_LENGTH: usize = 100;

/// No script runs, and no other site can lay its own page over the buttons.
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'";

/// askama escapes every value, so what a model wrote stays text.
#[derive(Template)]
#[template(path = "desk.html")]
struct Page {
    manager: Staff,
    notice: Option<String>,
    waiting: Vec<WaitingCall>,
    unknown: Vec<UnknownCall>,
    caps: Vec<Allowance>,
}

#[derive(Deserialize)]
#[serde(tag = "answer", rename_all = "snake_case")]
pub enum Answer {
    Approve { id: ApprovalId },
    Refuse { id: ApprovalId, reason: String },
    Done { id: String },
    NotDone { id: String },
}

pub async fn show(
    State(office): State<Office>,
    Manager(manager): Manager,
) -> Result<Response, Internal> {
    page(&office, manager, None).await
}

pub async fn answer(
    State(office): State<Office>,
    Manager(manager): Manager,
    Form(answer): Form<Answer>,
) -> Result<(StatusCode, Response), Internal> {
    // In a task of its own, a yes is carried out even if the manager closes the page.
    let (status, notice) = match tokio::spawn(record(office.clone(), manager, answer)).await? {
        Ok(notice) => (StatusCode::OK, notice),
        Err(error) if is_refusal(&error) => {
            (StatusCode::CONFLICT, format!("Not recorded: {error}."))
        }
        Err(error) => return Err(error.into()),
    };
    office.trail.flush().await?;
    Ok((status, page(&office, manager, Some(notice)).await?))
}

fn is_refusal(error: &Error) -> bool {
    use DeskError::{NeedsReviewer, NotWaiting};
    matches!(error.downcast_ref(), Some(NotWaiting | NeedsReviewer))
        || matches!(error.downcast_ref(), Some(ResolveError::NotUnknown))
}

async fn record(office: Office, manager: Staff, answer: Answer) -> Result<String, Error> {
    let desk = office.dispatcher.desk(manager.tenant);
    let by = manager.name;
    match answer {
        Answer::Approve { id } => return approve(&office, manager, id).await,
        Answer::Refuse { id, reason } => desk.refuse(id, by, reason).await?,
        // Only `reship` can have an unknown outcome, and it returns nothing.
        Answer::Done { id } => desk.resolve(&id, Resolution::Done(Value::Null), by).await?,
        Answer::NotDone { id } => desk.resolve(&id, Resolution::NotDone, by).await?,
    }
    Ok("Your answer is recorded.".to_owned())
}

/// The desk only records the yes. The call runs when it is sent again, as whoever asked for it.
async fn approve(office: &Office, manager: Staff, id: ApprovalId) -> Result<String, Error> {
    let desk = office.dispatcher.desk(manager.tenant);
    let waiting = desk.waiting(PAGE_LENGTH).await?;
    let held = waiting.iter().find(|call| call.id() == id);
    let held = held.ok_or(DeskError::NotWaiting)?;
    let asker = held.actor().and_then(Staff::named);
    let asker = asker.ok_or("whoever asked is no longer on the staff")?;
    let call = held.to_call().ok_or("the call has a sensitive argument")?;

    desk.approve(id, manager.name).await?;
    let session = office.session(asker, held.session_id());
    let envelope = office.dispatcher.dispatch(&session, call).await;
    Ok(match envelope.error() {
        Some(error) => format!("Approved, but not done. {error}"),
        None if envelope.is_replay() => "It had been done already.".to_owned(),
        None => "Approved and done.".to_owned(),
    })
}

async fn page(
    office: &Office,
    manager: Staff,
    notice: Option<String>,
) -> Result<Response, Internal> {
    let desk = office.dispatcher.desk(manager.tenant);
    let page = Page {
        manager,
        notice,
        waiting: desk.waiting(PAGE_LENGTH).await?,
        unknown: desk.unknown(PAGE_LENGTH).await?,
        caps: desk.caps(&office.session(manager, "desk")).await?,
    };
    Ok(([(CONTENT_SECURITY_POLICY, POLICY)], Html(page.render()?)).into_response())
}

//! The HTTP interface.

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::Value;
use tower_http::csrf::CsrfLayer;

use crate::staff::Manager;
use crate::{Error, Office, audit, desk, runs};

pub fn router(office: Office) -> Router {
    Router::new()
        .route("/", get(desk::show).post(desk::answer))
        .route("/conversations/{id}", post(runs::ask))
        .route("/audit", get(read_audit))
        // A browser would send a manager's sign-in with another site's form too.
        .layer(CsrfLayer::new())
        .with_state(office)
}

async fn read_audit(
    State(office): State<Office>,
    Manager(manager): Manager,
) -> Result<Json<Vec<Value>>, Internal> {
    Ok(Json(audit::read(&office.pool, manager.tenant).await?))
}

/// A failure whose text only the log gets.
pub struct Internal(Error);

impl<E: Into<Error>> From<E> for Internal {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for Internal {
    fn into_response(self) -> Response {
        tracing::error!(error = ?self.0, "a request failed");
        StatusCode::INTERNAL_SERVER_ERROR.into_response()
    }
}

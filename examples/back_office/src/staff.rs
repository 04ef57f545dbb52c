//! Who is calling. Put your own sign-in here: in this one, any password will do.

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};

#[derive(Clone, Copy)]
pub struct Staff {
    pub name: &'static str,
    pub tenant: &'static str,
    pub is_manager: bool,
}

impl Staff {
    pub fn named(name: &str) -> Option<Self> {
        let (name, tenant, is_manager) = match name {
            "north-clerk" => ("north-clerk", "north", false),
            "north-manager" => ("north-manager", "north", true),
            "south-clerk" => ("south-clerk", "south", false),
            "south-manager" => ("south-manager", "south", true),
            _ => return None,
        };
        Some(Self {
            name,
            tenant,
            is_manager,
        })
    }
}

fn sign_in(request: &Parts) -> Option<Staff> {
    let header = request.headers.get(AUTHORIZATION)?.to_str().ok()?;
    let pair = BASE64_STANDARD
        .decode(header.strip_prefix("Basic ")?)
        .ok()?;
    let (name, _password) = str::from_utf8(&pair).ok()?.split_once(':')?;
    Staff::named(name)
}

impl<S: Sync> FromRequestParts<S> for Staff {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Response> {
        let challenge = [(WWW_AUTHENTICATE, r#"Basic realm="back office""#)];
        match sign_in(parts) {
            Some(staff) => Ok(staff),
            None => Err((StatusCode::UNAUTHORIZED, challenge).into_response()),
        }
    }
}

/// A route that takes this is for managers only.
pub struct Manager(pub Staff);

impl<S: Sync> FromRequestParts<S> for Manager {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Response> {
        let staff = Staff::from_request_parts(parts, state).await?;
        if staff.is_manager {
            Ok(Self(staff))
        } else {
            Err((StatusCode::FORBIDDEN, "This is for managers.").into_response())
        }
    }
}

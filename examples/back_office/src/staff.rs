//! Who is calling. Put your own sign-in here: in this one, a name is its own bearer token.

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;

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

impl<S: Sync> FromRequestParts<S> for Staff {
    type Rejection = StatusCode;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, StatusCode> {
        let header = parts.headers.get(AUTHORIZATION);
        let token = header.and_then(|header| header.to_str().ok()?.strip_prefix("Bearer "));
        token.and_then(Self::named).ok_or(StatusCode::UNAUTHORIZED)
    }
}

/// A route that takes this is for managers only.
pub struct Manager(pub Staff);

impl<S: Sync> FromRequestParts<S> for Manager {
    type Rejection = StatusCode;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, StatusCode> {
        let staff = Staff::from_request_parts(parts, state).await?;
        if staff.is_manager {
            Ok(Self(staff))
        } else {
            Err(StatusCode::FORBIDDEN)
        }
    }
}

//! Tells a client where to sign in: the protected resource metadata of RFC 9728, and challenges
//! that point to it. Tokens are the host's to verify.

use std::io;

use http::header::{ACCESS_CONTROL_ALLOW_ORIGIN, WWW_AUTHENTICATE};
use http::{HeaderValue, Response, StatusCode};
use serde_json::{Value, json};
use url::Url;

use super::body::{self, ResponseBody};

const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";

pub(super) struct ProtectedResource {
    /// The public address of the metadata.
    location: Url,
    metadata: Value,
    scopes: String,
}

impl ProtectedResource {
    pub(super) fn new(url: &str, issuer: &str, scopes: &[&str]) -> io::Result<Self> {
        let mut location = parse(url)?;
        parse(issuer)?;
        if let Some(scope) = scopes.iter().find(|scope| !is_scope(scope)) {
            return Err(invalid(format!("{scope:?} is not one OAuth scope")));
        }
        // The well-known name goes between the host and the resource's path.
        let path = format!("{WELL_KNOWN}{}", location.path().trim_end_matches('/'));
        location.set_path(&path);
        let mut metadata = json!({
            "resource": url,
            "authorization_servers": [issuer],
            "bearer_methods_supported": ["header"],
        });
        if !scopes.is_empty() {
            metadata["scopes_supported"] = scopes.into();
        }
        Ok(Self {
            location,
            metadata,
            scopes: scopes.join(" "),
        })
    }

    pub(super) fn host(&self) -> &str {
        self.location.authority()
    }

    /// Clients try the resource's own path first, and then the bare well-known name.
    pub(super) fn is_published_at(&self, path: &str) -> bool {
        [self.location.path(), WELL_KNOWN].contains(&path.trim_end_matches('/'))
    }

    /// The metadata is public, so a page of any origin may read it.
    pub(super) fn metadata(&self) -> Response<ResponseBody> {
        let mut response = body::json(StatusCode::OK, &self.metadata);
        let anyone = HeaderValue::from_static("*");
        response
            .headers_mut()
            .insert(ACCESS_CONTROL_ALLOW_ORIGIN, anyone);
        response
    }

    /// Adds what a refusal's bearer challenge lacks. A 401 without any challenge gets one.
    pub(super) fn complete_challenge(&self, refusal: &mut Response<ResponseBody>) {
        let given = match refusal.headers().get(WWW_AUTHENTICATE) {
            Some(challenge) => challenge.to_str().unwrap_or_default().trim(),
            None if refusal.status() == StatusCode::UNAUTHORIZED => "Bearer",
            None => return,
        };
        let (scheme, given) = given.split_once(' ').unwrap_or((given, ""));
        if !scheme.eq_ignore_ascii_case("bearer") {
            return;
        }
        let mut parameters = Vec::new();
        if !given.is_empty() {
            parameters.push(given.to_owned());
        }
        for (name, value) in [
            ("resource_metadata", self.location.as_str()),
            ("scope", &self.scopes),
        ] {
            if !value.is_empty() && !given.contains(&format!("{name}=")) {
                parameters.push(format!("{name}=\"{value}\""));
            }
        }
        if let Ok(challenge) = format!("Bearer {}", parameters.join(", ")).parse() {
            refusal.headers_mut().insert(WWW_AUTHENTICATE, challenge);
        }
    }
}

/// RFC 6749 allows any visible ASCII in a scope but the two that would need escaping.
fn is_scope(scope: &str) -> bool {
    !scope.is_empty()
        && !scope.contains(['"', '\\'])
        && scope.bytes().all(|byte| byte.is_ascii_graphic())
}

fn parse(text: &str) -> io::Result<Url> {
    if let Ok(url) = Url::parse(text)
        && matches!(url.scheme(), "http" | "https")
        && url.query().is_none()
        && url.fragment().is_none()
    {
        return Ok(url);
    }
    let reason = format!("{text:?} is not an HTTP URL without a query or fragment");
    Err(invalid(reason))
}

fn invalid(reason: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, reason)
}

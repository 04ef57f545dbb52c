//! An HTTP request as the host sees it, and its refusal.

use std::fmt;

use http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use http::request::Parts;
use http::{Extensions, HeaderMap, HeaderName, HeaderValue, Response, StatusCode, Uri};
use rmcp::model::{ErrorData, ServerJsonRpcMessage};

use super::body::{self, ResponseBody};
use crate::mcp::server::message;

/// An HTTP request whose body has not been read yet.
pub struct HttpRequest(pub(super) Parts);

impl HttpRequest {
    /// The token of its one `Authorization: Bearer` header.
    pub fn bearer_token(&self) -> Option<&str> {
        let mut values = self.0.headers.get_all(AUTHORIZATION).iter();
        let (Some(value), None) = (values.next(), values.next()) else {
            return None;
        };
        let (scheme, token) = value.to_str().ok()?.trim().split_once(' ')?;
        scheme
            .eq_ignore_ascii_case("bearer")
            .then_some(token.trim_start())
    }

    /// Its headers.
    pub fn headers(&self) -> &HeaderMap {
        &self.0.headers
    }

    /// Its path and query.
    pub fn uri(&self) -> &Uri {
        &self.0.uri
    }

    /// What the application's middleware has attached to it.
    pub fn extensions(&self) -> &Extensions {
        &self.0.extensions
    }
}

/// Leaves out the headers and the query, which hold credentials.
impl fmt::Debug for HttpRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpRequest")
            .field("path", &self.0.uri.path())
            .finish_non_exhaustive()
    }
}

/// The answer to an HTTP request that is not served.
#[derive(Clone, Debug)]
#[must_use]
pub struct Refusal {
    status: StatusCode,
    headers: Vec<(HeaderName, HeaderValue)>,
    reason: String,
}

impl Refusal {
    /// A refusal with any status. The client reads `reason`.
    pub fn new(status: StatusCode, reason: impl Into<String>) -> Self {
        Self {
            status,
            headers: Vec::new(),
            reason: reason.into(),
        }
    }

    /// 401, with `WWW-Authenticate: Bearer`: the credentials are missing or wrong.
    #[doc(alias = "unauthorized")]
    pub fn unauthorised(reason: impl Into<String>) -> Self {
        let challenge = HeaderValue::from_static("Bearer");
        Self::new(StatusCode::UNAUTHORIZED, reason).with_header(WWW_AUTHENTICATE, challenge)
    }

    /// 403: the caller is known, and not let in.
    pub fn forbidden(reason: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, reason)
    }

    /// Sets a header, such as a fuller `WWW-Authenticate`, in place of any of that name.
    pub fn with_header(mut self, name: HeaderName, value: HeaderValue) -> Self {
        self.headers.push((name, value));
        self
    }

    pub(super) fn too_large(limit: usize) -> Self {
        let reason = message::too_large(limit).message;
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, reason)
    }

    pub(super) fn into_response(self) -> Response<ResponseBody> {
        let error = ErrorData::invalid_request(self.reason, None);
        let mut response = body::json(self.status, &ServerJsonRpcMessage::error(error, None));
        for (name, value) in self.headers {
            response.headers_mut().insert(name, value);
        }
        response
    }
}

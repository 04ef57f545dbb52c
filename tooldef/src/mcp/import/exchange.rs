//! One HTTP request, and how it failed: on the network, or with a status that refuses it.

use std::error::Error;
use std::fmt;
use std::time::{Duration, SystemTime};

use http::StatusCode;
use http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use reqwest::{RequestBuilder, Response};
use rmcp::model::{ErrorCode, ErrorData};
use rmcp::transport::streamable_http_client::StreamableHttpError;
use serde::Deserialize;
use serde_json::Value;

const MAX_ERROR_BYTES: usize = 64 << 10;

pub(super) type HttpError = StreamableHttpError<ExchangeError>;

pub(super) async fn send(
    request: RequestBuilder,
    in_session: bool,
) -> Result<Response, ExchangeError> {
    let response = request.send().await.map_err(ExchangeError::network)?;
    if response.status().is_success() {
        return Ok(response);
    }
    let refusal = Refusal::read(response, in_session).await;
    Err(ExchangeError::Refused(Box::new(refusal)))
}

pub(super) fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    Some(response.headers().get(name)?.to_str().ok()?.trim())
}

pub(super) async fn read(mut response: Response, max_size: usize) -> Result<Vec<u8>, HttpError> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(ExchangeError::network)? {
        if chunk.len() > max_size - body.len() {
            return Err(HttpError::ResponseBodyTooLarge { max_size });
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

#[derive(Debug)]
pub(super) enum ExchangeError {
    Network(reqwest::Error),
    Refused(Box<Refusal>),
}

impl ExchangeError {
    /// The error would quote the URL, which may hold a key.
    pub(super) fn network(error: reqwest::Error) -> Self {
        Self::Network(error.without_url())
    }
}

impl From<ExchangeError> for HttpError {
    fn from(error: ExchangeError) -> Self {
        Self::Client(error)
    }
}

impl fmt::Display for ExchangeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Network(error) => error.fmt(f),
            Self::Refused(refusal) if refusal.status == StatusCode::UNAUTHORIZED => {
                write!(f, "Auth required (HTTP 401): {}", refusal.text)
            }
            Self::Refused(refusal) => write!(f, "HTTP {}: {}", refusal.status, refusal.text),
        }
    }
}

impl Error for ExchangeError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self {
            Self::Network(error) => error.source(),
            Self::Refused(_) => None,
        }
    }
}

/// A response whose status is not a success.
#[derive(Debug)]
pub(super) struct Refusal {
    pub(super) status: StatusCode,
    pub(super) retry_after: Option<Duration>,
    /// The JSON-RPC error in its body.
    pub(super) error: Option<ErrorData>,
    /// Its challenge or else its body, for the host.
    text: String,
    in_session: bool,
}

impl Refusal {
    async fn read(response: Response, in_session: bool) -> Self {
        let status = response.status();
        let retry_after = header(&response, RETRY_AFTER.as_str()).and_then(parse_retry_after);
        let challenge = header(&response, WWW_AUTHENTICATE.as_str()).map(str::to_owned);
        let body = read(response, MAX_ERROR_BYTES).await.unwrap_or_default();
        let json: Value = serde_json::from_slice(&body).unwrap_or_default();
        Self {
            status,
            retry_after,
            error: ErrorData::deserialize(&json["error"]).ok(),
            text: challenge.unwrap_or_else(|| String::from_utf8_lossy(&body).into_owned()),
            in_session,
        }
    }

    /// Whether the server turned down what was asked, rather than who asked or when. Some old
    /// servers answer any request before `initialize` with a JSON-RPC error under the status 500.
    pub(super) fn rejects_the_method(&self) -> bool {
        match self.status.as_u16() {
            401 | 403 | 408 | 429 => false,
            500 => self.error.is_some(),
            status => matches!(status, 400..=501),
        }
    }

    /// Its error, if only a server of the stateless revision would send that.
    pub(super) fn stateless_error(&self) -> Option<&ErrorData> {
        const CODES: [ErrorCode; 3] = [
            ErrorCode::UNSUPPORTED_PROTOCOL_VERSION,
            ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY,
            ErrorCode::HEADER_MISMATCH,
        ];
        let error = self.error.as_ref()?;
        CODES.contains(&error.code).then_some(error)
    }

    /// Whether the server does not know the session, and so did not look at the request.
    ///
    /// The protocol says 404. Servers that follow the TypeScript SDK's examples say 400, with "No
    /// valid session ID provided" or "Server not initialized".
    pub(super) fn is_unknown_session(&self) -> bool {
        let text = self.text.to_lowercase();
        let names_it = text.contains("session id") || text.contains("not initialized");
        let from_a_tool = self.error.as_ref().is_some_and(|error| {
            [ErrorCode::INVALID_PARAMS, ErrorCode::INTERNAL_ERROR].contains(&error.code)
        });
        self.in_session && (self.status == 404 || (self.status == 400 && names_it && !from_a_tool))
    }
}

fn parse_retry_after(text: &str) -> Option<Duration> {
    if let Ok(seconds) = text.parse() {
        return Some(Duration::from_secs(seconds));
    }
    let date = httpdate::parse_http_date(text).ok()?;
    date.duration_since(SystemTime::now()).ok()
}

//! Why a request has no result, and whether it may have run.

use std::error::Error;
use std::io;
use std::time::Duration;

use http::StatusCode;
use rmcp::ServiceError;
use rmcp::model::{ErrorCode, ErrorData};
use rmcp::service::ClientInitializeError;
use rmcp::transport::DynamicTransportError;

use super::ImportError;
use super::error::describe;
use super::exchange::{ExchangeError, HttpError, Refusal};
use super::incoming;
use crate::ToolError;

const TOO_LARGE: &str = "its reply is too large to read";
const CROWDED: &str = "all of its server's sessions are busy";
const UNREACHABLE: &str = "its server cannot be reached";

/// Only a request that was `Sent` or `Cancelled` may have run.
pub(super) enum Failure {
    /// The host's function gave an error.
    NoCredentials(ToolError),
    /// The call was cancelled, or its time ran out, before its request was sent.
    NotReady,
    /// No more children may be started, and each one has a call to answer.
    Crowded,
    NotOpened(NotOpened),
    /// It is too soon for another attempt to connect.
    BackingOff {
        delay: Duration,
        last_error: Option<ImportError>,
    },
    /// The child had ended, or the server had forgotten the session, before the request arrived.
    Lost,
    Cancelled,
    Sent(ServiceError),
}

#[derive(Clone)]
pub(super) struct NotOpened {
    pub(super) error: ImportError,
    /// The status, if the server refused the credentials.
    pub(super) refusal: Option<StatusCode>,
}

impl Failure {
    pub(super) fn is_unauthorised(&self) -> bool {
        let status = match self {
            Self::NotOpened(failed) => failed.refusal,
            Self::Sent(ServiceError::TransportSend(error)) => refused_credentials(error),
            _ => None,
        };
        status == Some(StatusCode::UNAUTHORIZED)
    }

    /// What a call's model and host are told. `prefix` names the server for the host.
    pub(super) fn into_tool_error(self, prefix: &str) -> ToolError {
        let unsent = match self {
            Self::Sent(error) => return after_sending(error),
            Self::Cancelled => {
                return ToolError::transient("it was cancelled before its server answered");
            }
            Self::Crowded => ToolError::transient(CROWDED),
            Self::NoCredentials(error) => error,
            Self::NotReady => ToolError::transient("the connection to its server is not ready yet"),
            Self::Lost => ToolError::transient("its server has stopped"),
            Self::NotOpened(NotOpened { error, refusal }) => {
                let told = match refusal {
                    Some(status) => denied(status),
                    None => ToolError::transient(UNREACHABLE),
                };
                told.with_cause(error.under(prefix.into()))
            }
            Self::BackingOff { delay, last_error } => {
                let told = ToolError::transient(UNREACHABLE).retry_after(delay);
                match last_error {
                    Some(error) => told.with_cause(error.under(prefix.into())),
                    None => told,
                }
            }
        };
        unsent.no_effect()
    }
}

impl From<ServiceError> for Failure {
    fn from(error: ServiceError) -> Self {
        if let ServiceError::TransportSend(error) = &error {
            // A child that has closed its input did not read the end of the request.
            let write_error = error.error.downcast_ref::<io::Error>();
            let unread = write_error.is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe);
            if unread || refusal(error).is_some_and(Refusal::is_unknown_session) {
                return Self::Lost;
            }
        }
        Self::Sent(error)
    }
}

/// A failure to read the list of tools.
impl From<Failure> for ImportError {
    fn from(failure: Failure) -> Self {
        const FAILED: &str = "`tools/list` failed";
        match failure {
            Failure::NoCredentials(error) => Self::because("there are no credentials", &error),
            Failure::NotOpened(NotOpened { error, .. })
            | Failure::BackingOff {
                last_error: Some(error),
                ..
            } => error,
            Failure::Crowded => Self::new(CROWDED),
            Failure::NotReady | Failure::Cancelled | Failure::BackingOff { .. } | Failure::Lost => {
                Self::new("it ended before it answered")
            }
            Failure::Sent(ServiceError::TransportSend(error)) => {
                Self::because(FAILED, cause(&error))
            }
            Failure::Sent(error) => Self::because(FAILED, &error),
        }
    }
}

impl From<ImportError> for NotOpened {
    fn from(error: ImportError) -> Self {
        Self {
            error,
            refusal: None,
        }
    }
}

impl From<ClientInitializeError> for NotOpened {
    fn from(error: ClientInitializeError) -> Self {
        match error {
            ClientInitializeError::ConnectionClosed(_) => {
                ImportError::new("it ended before it answered").into()
            }
            ClientInitializeError::TransportError { error, .. } => Self {
                error: ImportError::because("the connection failed", cause(&error)),
                refusal: refused_credentials(&error),
            },
            error => ImportError::because("the handshake failed", &error).into(),
        }
    }
}

/// The SDK does not give the HTTP client's error as a source, and that is where the reason is.
fn cause(error: &DynamicTransportError) -> &(dyn Error + 'static) {
    match error.error.downcast_ref() {
        Some(HttpError::Client(error)) => error,
        _ => &*error.error,
    }
}

fn refusal(error: &DynamicTransportError) -> Option<&Refusal> {
    match cause(error).downcast_ref()? {
        ExchangeError::Refused(refusal) => Some(refusal),
        ExchangeError::Network(_) => None,
    }
}

fn refused_credentials(error: &DynamicTransportError) -> Option<StatusCode> {
    let status = refusal(error)?.status;
    matches!(status.as_u16(), 401 | 403).then_some(status)
}

fn denied(status: StatusCode) -> ToolError {
    ToolError::new(format!("its server refused access, with HTTP {status}"))
}

fn after_sending(error: ServiceError) -> ToolError {
    match error {
        ServiceError::McpError(error) => json_rpc_error(&error),
        ServiceError::TransportClosed => {
            ToolError::transient("the connection to its server ended before the answer came")
        }
        ServiceError::TransportSend(error) => {
            transport_error(&error).with_cause(describe(cause(&error)))
        }
        error => ToolError::internal(describe(&error)),
    }
}

fn json_rpc_error(error: &ErrorData) -> ToolError {
    match error.code {
        // Earlier revisions report bad arguments this way. The TypeScript SDK also uses it for a
        // result that breaks its schema, so the tool may have run.
        ErrorCode::INVALID_PARAMS => ToolError::new(error.message.clone()),
        ErrorCode::METHOD_NOT_FOUND => {
            ToolError::new("its server does not offer it for plain calls")
                .with_cause(describe(error))
        }
        // These reject the message itself, before any tool sees it.
        ErrorCode::PARSE_ERROR
        | ErrorCode::HEADER_MISMATCH
        | ErrorCode::UNSUPPORTED_PROTOCOL_VERSION => {
            ToolError::internal(describe(error)).no_effect()
        }
        _ if error.message == incoming::TOO_LARGE => ToolError::new(TOO_LARGE),
        _ if error.message == incoming::UNREADABLE => {
            let told = "its reply cannot be read: it is malformed, or nested too deeply";
            ToolError::new(told).with_cause(describe(error))
        }
        _ => ToolError::internal(describe(error)),
    }
}

fn transport_error(error: &DynamicTransportError) -> ToolError {
    match error.error.downcast_ref() {
        Some(HttpError::Client(ExchangeError::Refused(refusal))) => http_error(refusal),
        Some(HttpError::Client(ExchangeError::Network(error))) if error.is_connect() => {
            ToolError::transient(UNREACHABLE).no_effect()
        }
        Some(HttpError::ResponseBodyTooLarge { .. }) => ToolError::new(TOO_LARGE),
        None | Some(HttpError::Client(_) | HttpError::Io(_) | HttpError::Sse(_)) => {
            ToolError::transient("the connection to its server failed")
        }
        Some(_) => ToolError::internal("the HTTP exchange failed"),
    }
}

fn http_error(refusal: &Refusal) -> ToolError {
    let status = refusal.status;
    let answered = format!("its server answered with HTTP {status}");
    let error = match (status.as_u16(), &refusal.error) {
        (401 | 403, _) => denied(status).no_effect(),
        // The server gave up waiting for the rest of the request.
        (408, _) => ToolError::transient(answered).no_effect(),
        (413, _) => ToolError::new("its arguments are too large for its server").no_effect(),
        // A tool may pass on a 429 that it met halfway through its work.
        (429 | 500.., _) => ToolError::transient(answered),
        // The address or the form of the request is wrong.
        (405 | 406 | 415, _) | (300..=399 | 404, None) => ToolError::internal(answered).no_effect(),
        (_, Some(error)) => json_rpc_error(error),
        (_, None) => ToolError::internal(answered),
    };
    match refusal.retry_after {
        Some(delay) => error.retry_after(delay),
        None => error,
    }
}

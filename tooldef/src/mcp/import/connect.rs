//! Starts or reaches a server, and opens the conversation.

use std::collections::HashMap;
use std::error::Error;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderName, HeaderValue};
use reqwest::Url;
use reqwest::redirect::{Attempt, Policy};
use rmcp::RoleClient;
use rmcp::model::{ClientCapabilities, ClientConfig, ProtocolVersion};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::common::client_side_sse::FixedInterval;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClientTransportConfig, StreamableHttpError,
};
use rmcp::transport::{
    DynamicTransportError, StreamableHttpClientTransport, TokioChildProcess, Transport,
};

use super::{Import, ImportError};

/// Dropping it closes the connection, and stops a child process.
pub(super) type Client = RunningService<RoleClient, ClientConfig>;

pub(super) enum Source {
    Command(Box<dyn Fn() -> Command + Send + Sync>),
    Url(String),
}

impl Import {
    /// Asks for the stateless revision first. Many older servers end at once if the first request
    /// is not `initialize`, so a failure earns a second start that opens with that.
    pub(super) async fn open(&self) -> Result<Client, ImportError> {
        let newest = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
            legacy_version: None,
        };
        match self.start(newest).await? {
            Ok(client) => Ok(client),
            Err(_) => (self.start(ClientLifecycleMode::Initialize).await?).map_err(not_opened),
        }
    }

    async fn start(&self, lifecycle: ClientLifecycleMode) -> Result<Handshake, ImportError> {
        let config = ClientConfig::new(ClientCapabilities::default(), crate::mcp::this_library())
            .with_protocol_version(ProtocolVersion::V_2025_11_25);
        match &self.source {
            Source::Url(url) => {
                let transport = endpoint(url, &self.headers, self.reply_bytes)?;
                Ok(config.serve_with_lifecycle(transport, lifecycle).await)
            }
            Source::Command(command) if self.headers.is_empty() => {
                let transport = child(command(), self.reply_bytes)?;
                Ok(config.serve_with_lifecycle(transport, lifecycle).await)
            }
            Source::Command(_) => Err(ImportError::new("a child process takes no headers")),
        }
    }
}

type Handshake = Result<Client, ClientInitializeError>;

fn not_opened(error: ClientInitializeError) -> ImportError {
    match error {
        ClientInitializeError::ConnectionClosed(_) => {
            ImportError::new("it ended before it answered")
        }
        ClientInitializeError::TransportError { error, .. } => {
            ImportError::because("the connection failed", transport_cause(&error))
        }
        error => ImportError::because("the handshake failed", &error),
    }
}

pub(super) type HttpError = StreamableHttpError<reqwest::Error>;

/// The SDK does not give the HTTP client's error as a source, and that is where the reason is.
pub(super) fn transport_cause(error: &DynamicTransportError) -> &(dyn Error + 'static) {
    match error.error.downcast_ref() {
        Some(HttpError::Client(error)) => error,
        _ => &*error.error,
    }
}

fn child(command: Command, reply_bytes: usize) -> Result<TokioChildProcess, ImportError> {
    let failure = format!("{:?} did not start", command.get_program());
    let mut command = tokio::process::Command::from(command);
    // The SDK stops the child from a task, which does not run if the runtime ends first.
    command.kill_on_drop(true);
    let child = TokioChildProcess::builder(command).max_line_length(reply_bytes);
    let spawned = child.spawn().map(|(child, _)| child);
    spawned.map_err(|error| ImportError::because(&failure, &error))
}

fn endpoint(
    url: &str,
    headers: &[(String, String)],
    reply_bytes: usize,
) -> Result<impl Transport<RoleClient> + 'static, ImportError> {
    if !Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) {
        return Err(ImportError::new("its address is not an http or https URL"));
    }
    let mut config = StreamableHttpClientTransportConfig::with_uri(url)
        .custom_headers(header_map(headers)?)
        .max_sse_event_size(reply_bytes)
        .max_json_response_size(reply_bytes)
        // How many calls run at once is for the dispatcher to say.
        .max_concurrent_requests(1 << 16);
    // By default a broken stream is resumed for ever, so a dead server would look like a slow one.
    let mut resumption = FixedInterval::default();
    resumption.max_times = Some(2);
    resumption.duration = Duration::from_millis(250);
    config.retry_config = Arc::new(resumption);
    let client = crate::tls::http_client(false)
        .map_err(|error| ImportError::because("there is no HTTP client", &error))?
        .redirect(Policy::custom(within_the_origin))
        .build()
        .map_err(|error| ImportError::because("there is no HTTP client", &error))?;
    Ok(StreamableHttpClientTransport::with_client(client, config))
}

/// Servers redirect `/mcp` to `/mcp/`. Another origin must not get the headers or the arguments.
fn within_the_origin(attempt: Attempt<'_>) -> reqwest::redirect::Action {
    let stays = |earlier: &Url| earlier.origin() == attempt.url().origin();
    let keeps_body = matches!(attempt.status().as_u16(), 307 | 308);
    match keeps_body && attempt.previous().len() < 5 && attempt.previous().iter().all(stays) {
        true => attempt.follow(),
        false => attempt.stop(),
    }
}

fn header_map(
    headers: &[(String, String)],
) -> Result<HashMap<HeaderName, HeaderValue>, ImportError> {
    let parse = |(name, value): &(String, String)| {
        let invalid = || ImportError::new(format!("the header {name:?} is not valid"));
        let mut value = HeaderValue::try_from(value).map_err(|_| invalid())?;
        value.set_sensitive(true);
        Ok((name.parse().map_err(|_| invalid())?, value))
    };
    headers.iter().map(parse).collect()
}

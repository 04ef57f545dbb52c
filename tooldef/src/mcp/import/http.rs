//! The HTTP requests of the Streamable HTTP transport.
//!
//! The SDK's own client has fixed headers, and passes on a JSON-RPC error without the HTTP status
//! that it came with. The status is what tells whether a call may have run.

use std::collections::HashMap;
use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};
use std::{fmt, io};

use futures_util::stream::{self, BoxStream, StreamExt};
use http::header::{ACCEPT, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use reqwest::redirect::{Action, Attempt, Policy};
use reqwest::{RequestBuilder, Response, Url};
use rmcp::model::{
    ClientJsonRpcMessage, ClientRequest, ErrorCode, ErrorData, GetExtensions, JsonRpcRequest,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::common::client_side_sse::FixedInterval;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpClientTransportConfig, StreamableHttpError,
    StreamableHttpPostResponse as Reply,
};
use rmcp_sse::{Error as SseError, Sse, SseStream};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::ImportError;
use super::parameter_headers::MirroredArguments;
use super::transport::{Signals, SignedIn};
use crate::network;

/// A page of tools is put under this key of its result, so that the SDK does not recognise it. The
/// SDK would drop the fields that it does not know, and the tools that it does not like.
pub(super) const RAW_PAGE: &str = "tooldef/page";
/// The message of the error that stands in for an event over the size limit.
pub(super) const EVENT_TOO_LARGE: &str = "tooldef: an event is over `reply_bytes`";

const SESSION_ID: &str = "mcp-session-id";
const MAX_ERROR_BYTES: usize = 64 << 10;
const MAX_REDIRECTS: usize = 5;

pub(super) type HttpError = StreamableHttpError<ExchangeError>;
type Headers = HashMap<HeaderName, HeaderValue>;
type Events = BoxStream<'static, Result<Sse, SseError>>;

/// The client that all the connections of an import share.
pub(super) fn client(
    url: &str,
    headers: HeaderMap,
    root_certificates: &[Vec<u8>],
) -> Result<reqwest::Client, ImportError> {
    let url = Url::parse(url)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| ImportError::new("its address is not an http or https URL"))?;
    network::http_client(&url, root_certificates)
        .map_err(ImportError::new)?
        .default_headers(headers)
        .redirect(Policy::custom(within_the_origin))
        .build()
        .map_err(|error| ImportError::because("there is no HTTP client", &error))
}

/// Servers redirect `/mcp` to `/mcp/`. Another origin must not get the headers or the arguments.
fn within_the_origin(attempt: Attempt<'_>) -> Action {
    let stays = |earlier: &Url| earlier.origin() == attempt.url().origin();
    let keeps_body = matches!(attempt.status().as_u16(), 307 | 308);
    let earlier = attempt.previous();
    if keeps_body && earlier.len() < MAX_REDIRECTS && earlier.iter().all(stays) {
        attempt.follow()
    } else {
        attempt.stop()
    }
}

#[derive(Clone)]
pub(super) struct HttpClient {
    pub(super) client: reqwest::Client,
    pub(super) credentials: watch::Receiver<HeaderMap>,
    pub(super) signals: Arc<Signals>,
    pub(super) reply_bytes: usize,
}

impl HttpClient {
    pub(super) fn into_transport(self, url: &str) -> StreamableHttpClientTransport<Self> {
        // How many calls run at once is for the dispatcher to say.
        let mut config =
            StreamableHttpClientTransportConfig::with_uri(url).max_concurrent_requests(1 << 16);
        // By default a broken stream is resumed for ever, so a dead server would look like a slow one.
        let mut resumption = FixedInterval::default();
        resumption.max_times = Some(2);
        resumption.duration = Duration::from_millis(250);
        config.retry_config = Arc::new(resumption);
        StreamableHttpClientTransport::with_client(self, config)
    }

    fn request(
        &self,
        method: Method,
        url: &str,
        session: Option<&str>,
        headers: Headers,
        signed_in: Option<&SignedIn>,
    ) -> RequestBuilder {
        let credentials = match signed_in {
            Some(SignedIn(headers)) => headers.clone(),
            None => self.credentials.borrow().clone(),
        };
        let request = self
            .client
            .request(method, url)
            .headers(credentials)
            .headers(headers.into_iter().collect())
            .header(ACCEPT, "text/event-stream, application/json");
        match session {
            Some(session) => request.header(SESSION_ID, session),
            None => request,
        }
    }
}

impl StreamableHttpClient for HttpClient {
    type Error = ExchangeError;

    async fn post_message(
        &self,
        url: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        mut headers: Headers,
    ) -> Result<Reply, HttpError> {
        let request = match &message {
            ClientJsonRpcMessage::Request(request) => Some(request),
            _ => None,
        };
        let extensions = request.map(|request| request.request.extensions());
        // The SDK sends `Mcp-Method` in just the revisions that mirror arguments too.
        if headers.contains_key(&HeaderName::from_static("mcp-method"))
            && let Some(MirroredArguments(mirrored)) = extensions.and_then(|all| all.get())
        {
            headers.extend(mirrored.iter().cloned());
        }
        let signed_in = extensions.and_then(|all| all.get());
        let post = self
            .request(Method::POST, &url, session.as_deref(), headers, signed_in)
            .header(CONTENT_TYPE, "application/json")
            .body(serde_json::to_vec(&message)?);
        let response = send(post, session.is_some()).await?;
        let Some(request) = request.filter(|_| !matches!(response.status().as_u16(), 202 | 204))
        else {
            return Ok(Reply::Accepted);
        };
        let awaited = Awaited::from(request);
        let session = header(&response, SESSION_ID).map(str::to_owned);
        if is_event_stream(&response) {
            let events = events(response, self.reply_bytes, awaited);
            return Ok(Reply::Sse(events, session));
        }
        let body = read(response, self.reply_bytes).await?;
        let answer = awaited.adapt(serde_json::from_slice(&body)?);
        Ok(Reply::Json(serde_json::from_value(answer)?, session))
    }

    async fn get_stream(
        &self,
        url: Arc<str>,
        session: Option<Arc<str>>,
        last_event_id: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<Events, HttpError> {
        let mut get = self.request(Method::GET, &url, session.as_deref(), headers, None);
        if let Some(id) = last_event_id {
            get = get.header("last-event-id", id);
        }
        match send(get, session.is_some()).await {
            Ok(response) if is_event_stream(&response) => {
                Ok(events(response, self.reply_bytes, Awaited::default()))
            }
            Ok(_) => Err(HttpError::ServerDoesNotSupportSse),
            Err(ExchangeError::Refused(refusal)) if refusal.status == 405 => {
                Err(HttpError::ServerDoesNotSupportSse)
            }
            Err(error) => {
                // Without the stream a change would go unheard, as when the server has restarted.
                self.signals.list_changed.send_replace(());
                Err(error.into())
            }
        }
    }

    async fn delete_session(
        &self,
        url: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<(), HttpError> {
        // Whatever the status, there is nothing more to do: the server will forget the session.
        let delete = self.request(Method::DELETE, &url, Some(&session), headers, None);
        delete.send().await.map_err(ExchangeError::Network)?;
        Ok(())
    }
}

async fn send(request: RequestBuilder, in_session: bool) -> Result<Response, ExchangeError> {
    let response = request.send().await.map_err(ExchangeError::Network)?;
    if response.status().is_success() {
        return Ok(response);
    }
    let refusal = Refusal::read(response, in_session).await;
    Err(ExchangeError::Refused(Box::new(refusal)))
}

fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    Some(response.headers().get(name)?.to_str().ok()?.trim())
}

fn is_event_stream(response: &Response) -> bool {
    let content_type = header(response, CONTENT_TYPE.as_str()).unwrap_or_default();
    content_type
        .to_ascii_lowercase()
        .starts_with("text/event-stream")
}

async fn read(mut response: Response, max_size: usize) -> Result<Vec<u8>, HttpError> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(ExchangeError::Network)? {
        if chunk.len() > max_size - body.len() {
            return Err(HttpError::ResponseBodyTooLarge { max_size });
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// The events of a response. One that is over `max_size` ends them with a JSON-RPC error, because
/// the SDK would resume a stream that merely broke, and get the same event again.
fn events(response: Response, max_size: usize, awaited: Awaited) -> Events {
    let unfinished = Arc::new(AtomicUsize::new(0));
    let counted = unfinished.clone();
    let chunks = response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(io::Error::other)?;
        if counted.fetch_add(chunk.len(), Ordering::Relaxed) > max_size {
            return Err(io::Error::from(io::ErrorKind::FileTooLarge));
        }
        Ok(chunk)
    });
    let parsed = SseStream::from_bytes_stream(chunks).boxed();
    let events = stream::unfold(
        Some((parsed, unfinished, awaited)),
        move |state| async move {
            let (mut parsed, unfinished, awaited) = state?;
            let mut event = parsed.next().await?;
            let size = match &event {
                Ok(event) => event.data.as_ref().map_or(0, String::len),
                Err(_) => unfinished.load(Ordering::Relaxed),
            };
            if size > max_size {
                let error = ErrorData::internal_error(EVENT_TOO_LARGE, None);
                let error = json!({"jsonrpc": "2.0", "id": awaited.id, "error": error});
                return Some((Ok(Sse::default().data(error.to_string())), None));
            }
            unfinished.store(0, Ordering::Relaxed);
            if let Ok(Sse {
                data: Some(data), ..
            }) = &mut event
                && awaited.is_page
                && let Ok(message) = serde_json::from_str(data)
            {
                *data = awaited.adapt(message).to_string();
            }
            Some((event, Some((parsed, unfinished, awaited))))
        },
    );
    events.fuse().boxed()
}

/// The request that a response belongs to.
#[derive(Default)]
struct Awaited {
    id: Value,
    is_page: bool,
}

impl From<&JsonRpcRequest<ClientRequest>> for Awaited {
    fn from(request: &JsonRpcRequest<ClientRequest>) -> Self {
        Self {
            id: request.id.clone().into_json_value(),
            is_page: matches!(request.request, ClientRequest::ListToolsRequest(_)),
        }
    }
}

impl Awaited {
    /// Gives an error the request's id, without which the SDK drops it and the call waits in vain.
    fn adapt(&self, mut message: Value) -> Value {
        if message["error"].is_object() {
            message["id"] = self.id.clone();
        } else if self.is_page
            && let Some(result) = message.get_mut("result")
        {
            *result = json!({ RAW_PAGE: result.take() });
        }
        message
    }
}

#[derive(Debug)]
pub(super) enum ExchangeError {
    Network(reqwest::Error),
    Refused(Box<Refusal>),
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

//! The HTTP requests of the Streamable HTTP transport.
//!
//! The SDK's own client has fixed headers, and passes on a JSON-RPC error without the HTTP status
//! that it came with. The status is what tells whether a call may have run.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::stream::{self, BoxStream, StreamExt};
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use reqwest::redirect::{Action, Attempt, Policy};
use reqwest::{RequestBuilder, Response, Url};
use rmcp::model::{
    ClientJsonRpcMessage, ClientRequest, GetExtensions, RequestId, ServerJsonRpcMessage,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::common::client_side_sse::FixedInterval;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpClientTransportConfig, StreamableHttpPostResponse as Reply,
};
use rmcp_sse::{Error as SseError, Sse, SseStream};
use tokio::sync::watch;

use super::exchange::{ExchangeError, HttpError, header, read, send};
use super::parameter_headers::MirroredArguments;
use super::transport::{Signals, SignedIn};
use super::{ImportError, incoming};
use crate::network;

const SESSION_ID: &str = "mcp-session-id";
const MAX_REDIRECTS: usize = 5;

type Headers = HashMap<HeaderName, HeaderValue>;
type Events = BoxStream<'static, Result<Sse, SseError>>;

/// The client that all the connections of an import share.
pub(super) fn client(
    url: &str,
    headers: HeaderMap,
    root_certificates: &[Vec<u8>],
) -> Result<reqwest::Client, ImportError> {
    let url = match Url::parse(url) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => url,
        _ => return Err(ImportError::new("its address is not an http or https URL")),
    };
    network::http_client(&url, root_certificates)
        .map_err(ImportError::new)?
        .default_headers(headers)
        .redirect(Policy::custom(within_the_origin))
        .build()
        .map_err(|error| ImportError::because("there is no HTTP client", &error))
}

/// Servers redirect `/mcp` to `/mcp/`. Another origin must not get the headers or the arguments.
fn within_the_origin(attempt: Attempt<'_>) -> Action {
    let origin = attempt.url().origin();
    let earlier = attempt.previous();
    let stays = earlier.iter().all(|url| url.origin() == origin);
    let keeps_body = matches!(attempt.status().as_u16(), 307 | 308);
    if stays && keeps_body && earlier.len() < MAX_REDIRECTS {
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
        // Only some revisions mirror arguments. They are those in which the SDK sends `Mcp-Method`.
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
        let response = send(post, session.is_some()).await;
        let Some(request) = request else {
            response?;
            return Ok(Reply::Accepted);
        };
        // rmcp chooses a revision by a stateless server's error, so that is passed on as a reply.
        if let ClientRequest::DiscoverRequest(_) = request.request
            && let Err(ExchangeError::Refused(refusal)) = &response
            && let Some(error) = refusal.stateless_error()
        {
            let error = ServerJsonRpcMessage::error(error.clone(), Some(request.id.clone()));
            return Ok(Reply::Json(error, None));
        }
        let response = response?;
        if matches!(response.status().as_u16(), 202 | 204) {
            return Ok(Reply::Accepted);
        }
        let awaited = Awaited {
            id: Some(request.id.clone()),
            is_page: matches!(request.request, ClientRequest::ListToolsRequest(_)),
        };
        let session = header(&response, SESSION_ID).map(str::to_owned);
        if is_event_stream(&response) {
            let events = events(response, self.reply_bytes, awaited);
            return Ok(Reply::Sse(events, session));
        }
        let body = read(response, self.reply_bytes).await?;
        Ok(Reply::Json(awaited.read(&body)?, session))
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
        delete.send().await.map_err(ExchangeError::network)?;
        Ok(())
    }
}

fn is_event_stream(response: &Response) -> bool {
    let content_type = header(response, CONTENT_TYPE.as_str()).unwrap_or_default();
    content_type
        .to_ascii_lowercase()
        .starts_with("text/event-stream")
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
    let start = Some((parsed, unfinished, awaited));
    let events = stream::unfold(start, move |state| async move {
        let (mut parsed, unfinished, awaited) = state?;
        let mut event = parsed.next().await?;
        let size = match &event {
            Ok(event) => event.data.as_ref().map_or(0, String::len),
            Err(_) => unfinished.load(Ordering::Relaxed),
        };
        if size > max_size {
            let error = serde_json::to_string(&incoming::too_large(awaited.id)).ok()?;
            return Some((Ok(Sse::default().data(error)), None));
        }
        unfinished.store(0, Ordering::Relaxed);
        if let Ok(event) = &mut event
            && let Some(data) = &event.data
            && let Ok(message) = awaited.read(data.as_bytes())
        {
            event.data = serde_json::to_string(&message).ok();
        }
        Some((event, Some((parsed, unfinished, awaited))))
    });
    events.fuse().boxed()
}

/// The request that a response belongs to.
#[derive(Default)]
struct Awaited {
    id: Option<RequestId>,
    is_page: bool,
}

impl Awaited {
    fn read(&self, bytes: &[u8]) -> serde_json::Result<ServerJsonRpcMessage> {
        let mut message = incoming::read(bytes, |_| self.is_page)?;
        // Servers leave the id out of some errors. rmcp would drop those, and the call would wait.
        if let ServerJsonRpcMessage::Error(error) = &mut message
            && self.id.is_some()
        {
            error.id.clone_from(&self.id);
        }
        Ok(message)
    }
}

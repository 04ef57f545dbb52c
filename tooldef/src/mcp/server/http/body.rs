//! Reads requests within a limit, and writes responses.

use std::any::Any;
use std::convert::Infallible;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::{Buf, BufMut, Bytes};
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Response, StatusCode};
use http_body::{Body, Frame, SizeHint};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use serde::Serialize;
use serde_json::Value;
use tokio::time::timeout;

use super::Refusal;

/// How long a request may stall: in its body, or while the host identifies its caller.
pub(super) const STALL_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a body that was refused is still read.
const DISCARD_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) async fn read<B>(body: B, limit: usize) -> Result<Vec<u8>, Refusal>
where
    B: Body<Data: Send> + Send + 'static,
{
    let mut body = Box::pin(body.map_err(drop));
    let mut bytes = Vec::new();
    let mut fits = body.size_hint().lower() <= limit as u64;
    while fits {
        let data = match timeout(STALL_TIMEOUT, body.frame()).await {
            Ok(None) => return Ok(bytes),
            Ok(Some(Ok(frame))) => frame.into_data(),
            Ok(Some(Err(()))) => {
                return Err(Refusal::new(StatusCode::BAD_REQUEST, "The body broke off."));
            }
            Err(_) => {
                let reason = "The body stalled.";
                return Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, reason));
            }
        };
        if let Ok(data) = data {
            fits = data.remaining() <= limit - bytes.len();
            bytes.put(data.take(limit - bytes.len()));
        }
    }
    // Most clients write all before they read, and would see only a reset connection.
    let discard = async move { while let Some(Ok(_)) = body.frame().await {} };
    tokio::spawn(timeout(DISCARD_TIMEOUT, discard));
    Err(Refusal::too_large(limit))
}

pub(super) fn json(status: StatusCode, message: &impl Serialize) -> Response<ResponseBody> {
    let text = serde_json::to_vec(message).unwrap_or_default();
    let mut response = Response::new(ResponseBody::new(Full::from(text).boxed()));
    *response.status_mut() = status;
    let json = HeaderValue::from_static("application/json");
    response.headers_mut().insert(CONTENT_TYPE, json);
    response
}

/// The body of an [`HttpService`](super::HttpService)'s response: JSON, or a stream of events.
pub struct ResponseBody {
    inner: BoxBody<Bytes, Infallible>,
    held: Vec<Box<dyn Any + Send + Sync>>,
}

impl ResponseBody {
    pub(super) fn new(inner: BoxBody<Bytes, Infallible>) -> Self {
        Self {
            inner,
            held: Vec::new(),
        }
    }

    /// Writes each message again, with `write`.
    pub(super) fn rewrite(
        mut self,
        write: impl Fn(&Value) -> String + Send + Sync + 'static,
    ) -> Self {
        self.inner = self
            .inner
            .map_frame(move |frame| frame.map_data(|data| rewrite_frame(&data, &write)))
            .boxed();
        self
    }

    /// Keeps `value` until the client has the whole body, or has gone.
    pub(super) fn hold(&mut self, value: impl Any + Send + Sync) {
        self.held.push(Box::new(value));
    }
}

/// rmcp puts each message whole into one frame, as plain JSON or as a line of an event.
fn rewrite_frame(frame: &[u8], write: impl Fn(&Value) -> String) -> Bytes {
    let mut text = Vec::with_capacity(frame.len());
    for line in frame.split_inclusive(|&byte| byte == b'\n') {
        if let Some(start) = line.iter().position(|&byte| byte == b'{')
            && let Ok(message) = serde_json::from_slice(&line[start..])
        {
            text.extend(&line[..start]);
            text.extend(write(&message).bytes());
            text.extend(&line[line.trim_ascii_end().len()..]);
        } else {
            text.extend(line);
        }
    }
    text.into()
}

impl Body for ResponseBody {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        Pin::new(&mut self.inner).poll_frame(context)
    }

    fn is_end_stream(&self) -> bool {
        self.inner.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.inner.size_hint()
    }
}

impl fmt::Debug for ResponseBody {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseBody").finish_non_exhaustive()
    }
}

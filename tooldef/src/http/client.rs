use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use reqwest::header::HeaderValue;
use reqwest::{Response, Url};
use serde::de::IgnoredAny;
use tokio::time::timeout;
use tooldef_ledger::util::lock;

use super::adjustment::{Adjustment, THINKING_BINDING_BETA};
use super::body::Body;
use super::builder::Settings;
use super::error::root_cause;
use super::retry::{Failures, retry_after, should_retry};
use super::{ClientBuilder, Error, ErrorKind, Service};
use crate::agent::Model;
use crate::provider::{Prompt, Provider, ReplyError, ReplyErrorKind, Stop, Turn};
use crate::provider::{first_words, is_transient_status};

/// How often Gemini is asked for the rest of one reply.
const MAX_CONTINUATIONS: u32 = 16;
/// How much of an error's body is read.
const MAX_ERROR_BYTES: usize = 64 << 10;
/// How long a server gets to end the body, once its stream has marked the end of the reply.
const MAX_WAIT_AFTER_END: Duration = Duration::from_millis(250);

type OnText<'a> = dyn FnMut(&str) + Send + 'a;

/// One model on one server: a [`Model`] for the agent, or to ask yourself. A clone is cheap.
///
/// It only asks the model and never dispatches, so a retry cannot run a tool again.
///
/// Some errors are about what the model wrote: a call that Groq, Ollama or Bedrock cannot read, and
/// a prompt that Gemini blocks. These are returned as a turn that is [`Stop::Malformed`] or
/// [`Stop::Refused`]. When Gemini stops with `CONTINUATION`, the rest is asked for, up to 16 times.
///
/// # Servers that differ
///
/// Where a refusal names its cure, the client changes the request and sends it again. That does not
/// count as a retry, and never undoes a [setting](ClientBuilder::setting).
///
/// | The server | The client then | For |
/// |---|---|---|
/// | Does not know `max_tokens`, which Chat Completions gets on any server but OpenAI's | Sends `max_completion_tokens` | Later requests too |
/// | Refuses `stream_options`, `include`, or a tool choice that forces a call | Leaves it out. The agent still holds the model to the choice | Later requests too |
/// | Refuses a call's id as too long | Shortens it to 40 characters at most | Later requests too |
/// | Wants `includeServerSideToolInvocations` beside Gemini's own tools | Sends it | Later requests too |
/// | Refuses Claude's thinking once the tools or instructions have changed | Lets the server drop that thinking, or else leaves it out | Later requests too, or else this one |
/// | No longer has Anthropic's container | Leaves it out | This request |
/// | Refuses a picture or a PDF of a tool's | Sends a note in its place | This request |
#[derive(Clone)]
pub struct Client(pub(super) Arc<Inner>);

pub(super) struct Inner {
    pub(super) http: reqwest::Client,
    pub(super) url: Url,
    /// What to add to an error, if the server asks for a key.
    pub(super) advice_on_key: Option<String>,
    /// What a server might echo, and an error must not.
    pub(super) secrets: Vec<String>,
    /// The user's `anthropic-beta` header.
    pub(super) betas: Option<HeaderValue>,
    /// The adjustments that this server has turned out to need.
    pub(super) learnt: Mutex<Vec<Adjustment>>,
    pub(super) settings: Settings,
}

impl Client {
    /// Starts a client for `model`, with the server and the key that the vendor's own SDK would
    /// take from the environment.
    pub fn builder(provider: impl Service + 'static, model: impl Into<String>) -> ClientBuilder {
        ClientBuilder::new(Box::new(provider), model.into())
    }
}

impl Model for Client {
    type Error = Error;

    fn provider(&self) -> &dyn Provider {
        &*self.0.settings.service
    }

    /// The client decides the model's name and whether to stream, whatever `prompt` says.
    async fn ask(
        &self,
        prompt: Prompt<'_>,
        on_text: &mut (dyn FnMut(&str) + Send),
    ) -> Result<Turn, Error> {
        let mut turn = self.0.post(prompt, None, on_text).await?;
        for _ in 0..MAX_CONTINUATIONS {
            let Some(token) = turn.continuation.as_deref() else {
                break;
            };
            turn = self.0.post(prompt, Some(token), on_text).await?.after(turn);
        }
        Ok(turn)
    }
}

impl Inner {
    /// Sends one request, as often as adjustments and retries allow.
    async fn post(
        &self,
        prompt: Prompt<'_>,
        continuation: Option<&str>,
        on_text: &mut OnText<'_>,
    ) -> Result<Turn, Error> {
        let mut adjustments = lock(&self.learnt).clone();
        let mut body = self.body(prompt, &adjustments, continuation)?;
        let mut attempts = 0u32;
        let mut failures = Failures::default();
        'attempts: loop {
            let mut error = match self.attempt(&body, on_text).await {
                Ok(turn) => {
                    let mut learnt = lock(&self.learnt);
                    adjustments.retain(|made| made.lasts() && !learnt.contains(made));
                    learnt.extend(adjustments);
                    return Ok(turn);
                }
                Err(error) => error,
            };
            attempts = attempts.saturating_add(1);
            error.attempts = attempts;
            let cures = Adjustment::for_refusal(&error);
            for secret in &self.secrets {
                error.message = error.message.replace(secret, "[hidden]");
            }
            for cure in cures {
                adjustments.push(cure);
                // An adjustment that is made already, or that does not apply, changes nothing.
                if let Ok(adjusted) = self.body(prompt, &adjustments, continuation)
                    && adjusted != body
                {
                    tracing::debug!(%error, ?cure, "adjusting a refused request");
                    body = adjusted;
                    continue 'attempts;
                }
                adjustments.pop();
            }
            let Some(delay) = failures.delay_after(&error, &self.settings) else {
                return Err(error);
            };
            tracing::debug!(%error, ?delay, "retrying a model call");
            tokio::time::sleep(delay).await;
        }
    }

    async fn attempt(&self, body: &Body, on_text: &mut OnText<'_>) -> Result<Turn, Error> {
        let mut has_shown_text = false;
        let mut on_text = |text: &str| {
            has_shown_text |= !text.is_empty();
            on_text(text);
        };
        let limit = self.settings.timeout.unwrap_or(Duration::MAX);
        let Ok(turn) = timeout(limit, self.exchange(body, &mut on_text)).await else {
            return Err(self.timed_out("did not finish its reply within", limit, "timeout"));
        };
        turn.map_err(|mut error| {
            // Text that the user has seen cannot be taken back, and a retry would repeat it.
            error.is_transient &= !has_shown_text;
            error
        })
    }

    async fn exchange(&self, body: &Body, on_text: &mut OnText<'_>) -> Result<Turn, Error> {
        let mut request = self.http.post(self.url.clone()).body(body.text.clone());
        if body.needs_thinking_beta {
            let own = self.betas.iter().map(HeaderValue::as_bytes);
            let betas: Vec<_> = own.chain([THINKING_BINDING_BETA.as_bytes()]).collect();
            request = request.header("anthropic-beta", betas.join(&b','));
        }
        let mut response = self.unless_silent(request.send()).await?;
        let status = response.status();
        let turn = if status.is_success() {
            self.read(&mut response, on_text).await
        } else {
            self.refusal(&mut response).await
        };
        turn.map_err(|mut error| {
            error.status = Some(status.as_u16());
            error.retry_after = retry_after(response.headers()).or(error.retry_after);
            if let (401 | 403, Some(advice)) = (status.as_u16(), &self.advice_on_key) {
                error.message = format!("{} ({advice})", error.message);
            }
            if !status.is_success() {
                let advice = should_retry(response.headers());
                error.is_transient = advice.unwrap_or(is_transient_status(status.as_u16().into()));
            }
            error
        })
    }

    /// Waits for the next thing from the server.
    async fn unless_silent<T>(
        &self,
        next: impl Future<Output = reqwest::Result<T>>,
    ) -> Result<T, Error> {
        let limit = self.settings.idle_timeout.unwrap_or(Duration::MAX);
        match timeout(limit, next).await {
            Ok(next) => next.map_err(|error| self.broke(error)),
            Err(_) => Err(self.timed_out("sent nothing for", limit, "idle_timeout")),
        }
    }

    async fn read(&self, response: &mut Response, on_text: &mut OnText<'_>) -> Result<Turn, Error> {
        let service = &self.settings.service;
        let limit = self.settings.reply_bytes;
        if response.content_length() > u64::try_from(limit).ok() {
            return Err(ReplyError::too_large(limit).into());
        }
        let turn = if self.settings.is_streamed {
            let mut stream = service.stream().with_limit(limit);
            while !stream.is_ended()
                && let Some(chunk) = self.unless_silent(response.chunk()).await?
            {
                // A failed stream stays failed, so `finish` gives the error.
                let Ok(text) = stream.push(&chunk) else {
                    break;
                };
                on_text(&text);
            }
            // Reading to the body's end keeps the connection for the next request, and Gemini may
            // still send its usage.
            let rest = async {
                while let Ok(Some(chunk)) = response.chunk().await
                    && let Ok(text) = stream.push(&chunk)
                {
                    on_text(&text);
                }
            };
            let _ = timeout(MAX_WAIT_AFTER_END, rest).await;
            on_text(&stream.flush().unwrap_or_default());
            stream.finish()
        } else {
            let body = self.collect(response, limit).await?;
            if body.len() > limit {
                return Err(ReplyError::too_large(limit).into());
            }
            service.read(&body)
        };
        let turn = turn.or_else(ReplyError::into_turn)?;
        match turn.stop() {
            Stop::Interrupted => Err(Error::new(
                ErrorKind::Interrupted,
                "the stream ended without a reason for stopping, so its reply may not be whole",
            )),
            _ => Ok(turn),
        }
    }

    /// The body, as far as the first chunk that takes it past `limit`.
    async fn collect(&self, response: &mut Response, limit: usize) -> Result<Vec<u8>, Error> {
        let mut body = Vec::new();
        while body.len() <= limit
            && let Some(chunk) = self.unless_silent(response.chunk()).await?
        {
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }

    /// Explains a reply whose status is not a success. It is a turn only where the provider
    /// refuses the model's own call, which the model can then make again.
    async fn refusal(&self, response: &mut Response) -> Result<Turn, Error> {
        let status = response.status();
        if status.is_redirection() {
            let message = "the server redirects the request, which is never followed with a key; set the base URL to the new address";
            return Err(Error::new(ErrorKind::Provider, message));
        }
        // The status alone decides on a retry, so a broken body must not hide it.
        let body = self
            .collect(response, MAX_ERROR_BYTES)
            .await
            .unwrap_or_default();
        let is_json = serde_json::from_slice::<IgnoredAny>(&body).is_ok();
        match self.settings.service.read(&body) {
            Ok(turn) if turn.stop() == Stop::Malformed => Ok(turn),
            Err(error) if error.kind() == ReplyErrorKind::Provider => Ok(error.into_turn()?),
            _ if is_json || body.trim_ascii().is_empty() => {
                Err(Error::new(ErrorKind::Provider, first_words(&body)))
            }
            _ => Err(Error::new(
                ErrorKind::NotJson,
                format!("the reply is not JSON: {}", first_words(&body)),
            )),
        }
    }

    fn timed_out(&self, what: &str, limit: Duration, setting: &str) -> Error {
        let server = self.server();
        let message = format!(
            "timed out: {server} {what} {limit:?}. If the model is slow, set a longer {setting}"
        );
        Error::new(ErrorKind::Timeout, message)
    }

    fn broke(&self, error: reqwest::Error) -> Error {
        let (kind, what) = if error.is_connect() {
            (ErrorKind::Connection, "could not connect to")
        } else {
            (ErrorKind::Interrupted, "lost the connection to")
        };
        let message = format!("{what} {}: {}", self.server(), root_cause(error));
        let mut error = Error::new(kind, message);
        error.is_transient = true;
        error
    }

    /// The scheme, host and port. The rest of a URL may hold a secret.
    fn server(&self) -> String {
        self.url.origin().ascii_serialization()
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("server", &self.0.server())
            .field("model", &self.0.settings.model)
            .finish_non_exhaustive()
    }
}

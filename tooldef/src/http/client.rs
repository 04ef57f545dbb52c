use std::fmt;
use std::sync::Arc;

use reqwest::{Response, Url};
use serde::de::IgnoredAny;
use serde_json::Value;

use super::builder::Settings;
use super::error::root_cause;
use super::retry::retry_after;
use super::{ClientBuilder, Error, ErrorKind, Service};
use crate::agent::Model;
use crate::provider::{Prompt, Provider, ReplyError, ReplyErrorKind, Stop, Turn, first_words};

/// How much of an error's body is read.
const MAX_ERROR_BYTES: usize = 64 << 10;

type OnText<'a> = dyn FnMut(&str) + Send + 'a;

/// One model on one server: a [`Model`] for the agent, or to ask yourself. A clone is cheap.
///
/// It only asks the model and never dispatches, so a retry cannot run a tool again.
#[derive(Clone)]
pub struct Client(pub(super) Arc<Inner>);

pub(super) struct Inner {
    pub(super) http: reqwest::Client,
    pub(super) url: Url,
    /// What a server might echo, and an error must not.
    pub(super) secrets: Vec<String>,
    pub(super) settings: Settings,
}

impl Client {
    /// Starts a client for `model`, on the provider's own server, with the key in its usual
    /// environment variable.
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
        let body = self.0.body(prompt)?;
        let mut attempts = 0u32;
        let mut refusals = 0;
        loop {
            let attempt = self.0.attempt(body.clone(), on_text);
            let mut error = match tokio::time::timeout(self.0.settings.timeout, attempt).await {
                Ok(Ok(turn)) => return Ok(turn),
                Ok(Err(error)) => error,
                Err(_) => self.0.timed_out(),
            };
            attempts = attempts.saturating_add(1);
            refusals += u32::from(error.kind() == ErrorKind::Connection);
            error.attempts = attempts;
            for secret in &self.0.secrets {
                error.message = error.message.replace(secret, "[hidden]");
            }
            let Some(delay) = self.0.settings.retries.delay(&error, refusals) else {
                return Err(error);
            };
            tracing::debug!(%error, ?delay, "retrying a model call");
            tokio::time::sleep(delay).await;
        }
    }
}

impl Inner {
    fn body(&self, prompt: Prompt<'_>) -> Result<String, Error> {
        let settings = &self.settings;
        let mut own = Prompt::new(prompt.messages(), prompt.tools())
            .with_system(prompt.system().unwrap_or_default())
            .with_model(&settings.model);
        if let Some(tokens) = prompt.max_tokens().or(settings.max_tokens) {
            own = own.with_max_tokens(tokens);
        }
        if settings.is_streamed {
            own = own.streamed();
        }
        let body = settings.service.request(own);
        let mut body = body.map_err(|error| Error::new(ErrorKind::Schema, error.to_string()))?;
        for (name, value) in &settings.extras {
            patch(&mut body, name, value);
        }
        Ok(body.to_string())
    }

    async fn attempt(&self, body: String, on_text: &mut OnText<'_>) -> Result<Turn, Error> {
        let request = self.http.post(self.url.clone()).body(body);
        let mut response = request.send().await.map_err(|error| self.broke(error))?;
        let status = response.status();
        let asked = retry_after(response.headers());
        let turn = if status.is_success() {
            self.read(&mut response, on_text).await
        } else {
            Err(self.refusal(&mut response).await)
        };
        turn.map_err(|mut error| {
            error.status = Some(status.as_u16());
            error.retry_after = asked;
            error
        })
    }

    async fn read(&self, response: &mut Response, on_text: &mut OnText<'_>) -> Result<Turn, Error> {
        let Settings {
            service,
            reply_bytes,
            ..
        } = &self.settings;
        let too_large = || Err(ReplyError::too_large(*reply_bytes).into());
        if response.content_length() > u64::try_from(*reply_bytes).ok() {
            return too_large();
        }
        let turn = if self.settings.is_streamed {
            let mut stream = service.stream().with_limit(*reply_bytes);
            while let Some(chunk) = response.chunk().await.map_err(|error| self.broke(error))? {
                on_text(&stream.push(&chunk)?);
            }
            stream.finish()?
        } else {
            match self.collect(response, *reply_bytes).await? {
                body if body.len() > *reply_bytes => return too_large(),
                body => service.read(&body)?,
            }
        };
        match turn.stop() {
            Stop::Interrupted => Err(Error::new(
                ErrorKind::Interrupted,
                "the stream ended before the reply did",
            )),
            _ => Ok(turn),
        }
    }

    /// The body, as far as the first chunk that takes it past `limit`.
    async fn collect(&self, response: &mut Response, limit: usize) -> Result<Vec<u8>, Error> {
        let mut body = Vec::new();
        while body.len() <= limit
            && let Some(chunk) = response.chunk().await.map_err(|error| self.broke(error))?
        {
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }

    /// Explains a reply whose status is not a success. Whatever its body holds, it is not a turn.
    async fn refusal(&self, response: &mut Response) -> Error {
        let status = response.status();
        if status.is_redirection() {
            let message = "the server redirects the request, which is never followed with a key; set the base URL to the new address";
            return Error::new(ErrorKind::Provider, message);
        }
        // The status alone decides on a retry, so a broken body must not hide it.
        let body = self
            .collect(response, MAX_ERROR_BYTES)
            .await
            .unwrap_or_default();
        let is_json = serde_json::from_slice::<IgnoredAny>(&body).is_ok();
        match self.settings.service.read(&body) {
            Err(error) if error.kind() == ReplyErrorKind::Provider => error.into(),
            _ if is_json || body.trim_ascii().is_empty() => {
                Error::new(ErrorKind::Provider, first_words(&body))
            }
            _ => Error::new(
                ErrorKind::NotJson,
                format!("the reply is not JSON: {}", first_words(&body)),
            ),
        }
    }

    fn timed_out(&self) -> Error {
        let server = self.server();
        let timeout = self.settings.timeout;
        let message = format!(
            "timed out: {server} did not finish its reply within {timeout:?}. \
             If the model is slow, set a longer timeout"
        );
        Error::new(ErrorKind::Timeout, message)
    }

    fn broke(&self, error: reqwest::Error) -> Error {
        let (kind, what) = if error.is_connect() {
            (ErrorKind::Connection, "could not connect to")
        } else {
            (ErrorKind::Interrupted, "lost the connection to")
        };
        Error::new(
            kind,
            format!("{what} {}: {}", self.server(), root_cause(error)),
        )
    }

    /// The scheme, host and port. The rest of a URL may hold a secret.
    fn server(&self) -> String {
        self.url.origin().ascii_serialization()
    }
}

fn patch(body: &mut Value, name: &str, value: &Value) {
    let Value::Object(body) = body else {
        return;
    };
    match (body.get_mut(name), value) {
        (_, Value::Null) => {
            body.remove(name);
        }
        (Some(inner @ Value::Object(_)), Value::Object(members)) => {
            members
                .iter()
                .for_each(|(name, value)| patch(inner, name, value));
        }
        _ => {
            body.insert(name.to_owned(), value.clone());
        }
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

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use super::client::Inner;
use super::destination::Destination;
use super::error::root_cause;
use super::{Client, Endpoint, Error, Service};
use crate::network::{http_client, is_loopback};
use crate::provider::MAX_REPLY_BYTES;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const WHOLE_REPLY_TIMEOUT: Duration = Duration::from_secs(600);

/// Settings for a [`Client`].
#[must_use]
pub struct ClientBuilder {
    base_url: Option<String>,
    key: Option<String>,
    headers: Vec<(String, String)>,
    settings: Settings,
}

pub(super) struct Settings {
    pub(super) service: Box<dyn Service>,
    pub(super) model: String,
    pub(super) is_streamed: bool,
    pub(super) max_tokens: Option<u32>,
    pub(super) extras: Vec<(String, Value)>,
    pub(super) timeout: Option<Duration>,
    pub(super) idle_timeout: Option<Duration>,
    pub(super) retries: u32,
    pub(super) first_delay: Duration,
    pub(super) max_delay: Duration,
    pub(super) reply_bytes: usize,
}

impl ClientBuilder {
    pub(super) fn new(service: Box<dyn Service>, model: String) -> Self {
        let settings = Settings {
            service,
            model,
            is_streamed: false,
            max_tokens: None,
            extras: Vec::new(),
            timeout: None,
            idle_timeout: None,
            retries: 2,
            first_delay: Duration::from_millis(500),
            max_delay: Duration::from_secs(60),
            reply_bytes: MAX_REPLY_BYTES,
        };
        Self {
            base_url: None,
            key: None,
            headers: Vec::new(),
            settings,
        }
    }

    /// Sends requests to another server, such as `http://127.0.0.1:8080`, with or without the `/v1`.
    ///
    /// The key in the environment goes only to its vendor, or to the server that the environment
    /// names beside it, as in `OPENAI_BASE_URL`. Give any other server its own [`api_key`](Self::api_key).
    ///
    /// For Vertex, give the publisher's URL for Gemini, and the whole URL for Claude. A client keeps
    /// its headers, so build another when the token expires.
    ///
    /// ```
    /// use serde_json::Value;
    /// use tooldef::http::{Client, Error};
    /// use tooldef::provider::{Anthropic, Gemini};
    ///
    /// /// `location` is `https://L-aiplatform.googleapis.com/v1/projects/P/locations/L`.
    /// fn on_vertex(location: &str, token: &str) -> Result<[Client; 2], Error> {
    ///     let gemini = Client::builder(Gemini::new(), "my-model")
    ///         .base_url(format!("{location}/publishers/google"));
    ///     // For a stream, the method is `:streamRawPredict`.
    ///     let claude = Client::builder(Anthropic::new(), "my-model")
    ///         .base_url(format!("{location}/publishers/anthropic/models/my-model:rawPredict"))
    ///         .setting("model", Value::Null)
    ///         .setting("anthropic_version", "vertex-2023-10-16");
    ///     let [gemini, claude] = [gemini, claude]
    ///         .map(|client| client.api_key("").header("authorization", format!("Bearer {token}")));
    ///     Ok([gemini.build()?, claude.build()?])
    /// }
    /// ```
    pub fn base_url(mut self, url: impl Into<String>) -> Self {
        self.base_url = Some(url.into());
        self
    }

    /// Uses this key instead of the one in the environment. An empty one sends no key.
    pub fn api_key(mut self, key: impl Into<String>) -> Self {
        self.key = Some(key.into());
        self
    }

    /// Sets a header on every request. Its value is kept as secret as the key. It replaces one of
    /// the provider's own, such as `anthropic-version: 2023-06-01`.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Asks for streams, so that text is passed on as it arrives.
    pub fn streamed(mut self) -> Self {
        self.settings.is_streamed = true;
        self
    }

    /// Limits the length of each reply, unless its prompt has a limit. Claude's thinking counts
    /// towards it, so its default of 16,384 is raised to leave 4,096 beyond a `budget_tokens`.
    pub fn max_tokens(mut self, tokens: u32) -> Self {
        self.settings.max_tokens = Some(tokens);
        self
    }

    /// Sets a member of every request's body, such as `seed`. An object is merged into the one
    /// that is there, and `null` removes the member. A list under `tools` is added to the
    /// dispatcher's tools, and replaces only those of the same name. On Bedrock, that list is
    /// `setting("toolConfig", json!({"tools": […]}))`.
    ///
    /// Ollama's default context can be as small as 4,096 tokens, and a history that does not fit is
    /// an error: raise it with `setting("options", json!({"num_ctx": 32768}))`. ReAct sends `stop`
    /// to save tokens, which some models refuse: remove it with `setting("stop", Value::Null)`.
    pub fn setting(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.settings.extras.push((name.into(), value.into()));
        self
    }

    /// Limits each attempt, from connecting to the reply's last byte. By default that is ten
    /// minutes for a whole reply, and a stream is limited only by [`idle_timeout`](Self::idle_timeout).
    /// Connecting to another machine may take ten seconds in any case.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.settings.timeout = Some(timeout);
        self
    }

    /// Limits how long the server may be silent. By default that is five minutes for a stream, and
    /// ten in OpenAI's formats.
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.settings.idle_timeout = Some(timeout);
        self
    }

    /// Sets how often a passing fault, such as a 429 or a 5xx, is retried: twice by default.
    ///
    /// The passing faults are 408, 409, 429 and 5xx, unless the header `x-should-retry` says
    /// otherwise, a lost connection, and an overload or a rate limit that is reported inside a
    /// stream. Nothing is retried once text has been passed on, since the user would see it twice.
    pub fn retries(mut self, retries: u32) -> Self {
        self.settings.retries = retries;
        self
    }

    /// Sets the wait before the first retry, which then doubles, and the longest wait: 500 ms and
    /// 60 s by default. If the server asks for a longer wait than that, the call ends at once.
    pub fn backoff(mut self, first: Duration, longest: Duration) -> Self {
        self.settings.first_delay = first;
        self.settings.max_delay = longest;
        self
    }

    /// Lowers the limit on the size of a reply from 64 MiB.
    pub fn reply_bytes(mut self, bytes: usize) -> Self {
        self.settings.reply_bytes = bytes.min(MAX_REPLY_BYTES);
        self
    }

    /// Makes the client. It connects to nothing yet.
    ///
    /// # Errors
    ///
    /// The URL, the key or a header is not valid, or the provider's own server has no key.
    pub fn build(mut self) -> Result<Client, Error> {
        let settings = &mut self.settings;
        let endpoint = settings
            .service
            .endpoint(&settings.model, settings.is_streamed);
        // A stream that keeps coming is not cut off, and a whole reply is silent until its end.
        if !settings.is_streamed {
            settings.timeout.get_or_insert(WHOLE_REPLY_TIMEOUT);
        } else if endpoint.can_stream {
            settings.idle_timeout.get_or_insert(endpoint.idle_timeout);
        } else {
            return Err(Error::setting(
                "the client cannot read this provider's streams; leave out `streamed`",
            ));
        }
        let destination =
            Destination::new(&endpoint, self.base_url.as_deref(), self.key.as_deref())?;
        let headers = self.all_headers(&endpoint, destination.key.as_deref())?;
        let betas = headers.get("anthropic-beta").cloned();
        let mut http = http_client(&destination.url, &[])
            .map_err(Error::setting)?
            .user_agent(concat!("tooldef/", env!("CARGO_PKG_VERSION")))
            .default_headers(headers)
            // A redirect would carry a key in a header of the provider's own to another host.
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never());
        if !is_loopback(&destination.url) {
            http = http.connect_timeout(CONNECT_TIMEOUT);
        }
        let http = http
            .build()
            .map_err(|error| Error::setting(root_cause(error)))?;
        Ok(Client(Arc::new(Inner {
            http,
            secrets: self.secrets(&destination),
            url: destination.url,
            advice_on_key: destination.advice_on_key,
            betas,
            learnt: Mutex::default(),
            settings: self.settings,
        })))
    }

    fn all_headers(&self, endpoint: &Endpoint, key: Option<&str>) -> Result<HeaderMap, Error> {
        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        let mut pairs = endpoint.headers.clone();
        match (key, &endpoint.key_header) {
            (Some(key), Some(name)) => pairs.push((name.clone(), key.to_owned())),
            (Some(key), None) => pairs.push((AUTHORIZATION.to_string(), format!("Bearer {key}"))),
            (None, _) => {}
        }
        for (name, value) in pairs.iter().chain(&self.headers) {
            let name = HeaderName::try_from(name)
                .map_err(|_| Error::setting("a header's name is not valid"))?;
            let mut value = HeaderValue::try_from(value).map_err(|_| {
                Error::setting(format!(
                    "the value for the header `{name}` has a control character"
                ))
            })?;
            value.set_sensitive(true);
            headers
                .try_insert(name, value)
                .map_err(|_| Error::setting("there are too many headers"))?;
        }
        Ok(headers)
    }

    /// What to hide in errors. A short value, such as `blue`, would be found in ordinary words.
    fn secrets(&self, Destination { url, key, .. }: &Destination) -> Vec<String> {
        let mut others = Vec::from_iter(url.password());
        for (_, value) in &self.headers {
            others.extend(value.split(' ').next_back());
        }
        for pair in url.query().unwrap_or_default().split('&') {
            others.extend(pair.split_once('=').map(|(_, value)| value));
        }
        others.retain(|value| value.len() >= 8);
        let key = key.as_deref().filter(|key| key.len() >= 4);
        key.into_iter().chain(others).map(str::to_owned).collect()
    }
}

impl fmt::Debug for ClientBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientBuilder")
            .field("model", &self.settings.model)
            .finish_non_exhaustive()
    }
}

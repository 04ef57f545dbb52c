use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use reqwest::Url;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use super::client::Inner;
use super::error::root_cause;
use super::retry::Retries;
use super::{Client, Endpoint, Error, ErrorKind, Service};
use crate::network::{http_client, is_loopback};
use crate::provider::MAX_REPLY_BYTES;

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
    timeout: Option<Duration>,
    idle_timeout: Option<Duration>,
    pub(super) retries: Retries,
    pub(super) reply_bytes: usize,
}

impl Settings {
    /// The limit on a whole attempt. By default, a stream that keeps coming has none.
    pub(super) fn timeout(&self) -> Duration {
        let default = if self.is_streamed {
            Duration::MAX
        } else {
            Duration::from_secs(600)
        };
        self.timeout.unwrap_or(default)
    }

    /// The limit on silence. There is no default beside a `timeout` of the user's, who may have
    /// raised it for a model that is silent for long.
    pub(super) fn idle_timeout(&self) -> Duration {
        let default = if self.is_streamed && self.timeout.is_none() {
            Duration::from_secs(300)
        } else {
            Duration::MAX
        };
        self.idle_timeout.unwrap_or(default)
    }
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
            retries: Retries {
                count: 2,
                first_delay: Duration::from_millis(500),
                max_delay: Duration::from_secs(60),
            },
            reply_bytes: MAX_REPLY_BYTES,
        };
        Self {
            base_url: None,
            key: None,
            headers: Vec::new(),
            settings,
        }
    }

    /// Sends requests, and the key, to another server, such as `http://127.0.0.1:8080/v1`.
    pub fn base_url(mut self, url: impl Into<String>) -> Self {
        self.base_url = Some(url.into());
        self
    }

    /// Uses this key instead of the one in the environment. An empty one sends no key.
    pub fn api_key(mut self, key: impl Into<String>) -> Self {
        self.key = Some(key.into());
        self
    }

    /// Sets a header on every request. Its value is kept as secret as the key.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Asks for streams, so that text is passed on as it arrives.
    pub fn streamed(mut self) -> Self {
        self.settings.is_streamed = true;
        self
    }

    /// Limits the length of each reply, unless its prompt has a limit.
    pub fn max_tokens(mut self, tokens: u32) -> Self {
        self.settings.max_tokens = Some(tokens);
        self
    }

    /// Sets a member of every request's body, such as `seed`. An object is merged into the one
    /// that is there, and `null` removes the member. A list under `tools` is added to the
    /// dispatcher's tools, and replaces only those of the same name.
    pub fn setting(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.settings.extras.push((name.into(), value.into()));
        self
    }

    /// Limits each attempt, from connecting to the reply's last byte. By default that is ten
    /// minutes for a whole reply, and a stream is limited only by [`idle_timeout`](Self::idle_timeout).
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.settings.timeout = Some(timeout);
        self
    }

    /// Limits how long the server may be silent. By default that is five minutes for a stream,
    /// unless a [`timeout`](Self::timeout) is set.
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.settings.idle_timeout = Some(timeout);
        self
    }

    /// Sets how often a passing fault, such as a 429 or a 5xx, is retried: twice by default.
    pub fn retries(mut self, retries: u32) -> Self {
        self.settings.retries.count = retries;
        self
    }

    /// Sets the wait before the first retry, which then doubles, and the longest wait: 500 ms and
    /// 60 s by default. If the server asks for a longer wait than that, the call ends at once.
    pub fn backoff(mut self, first: Duration, longest: Duration) -> Self {
        self.settings.retries.first_delay = first;
        self.settings.retries.max_delay = longest;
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
    pub fn build(self) -> Result<Client, Error> {
        let Settings {
            service,
            model,
            is_streamed,
            ..
        } = &self.settings;
        let endpoint = service.endpoint(model, *is_streamed);
        let lacks_url = endpoint.base_url.is_empty() && self.base_url.is_none();
        if let Some(advice) = endpoint.without_base_url.filter(|_| lacks_url) {
            return Err(invalid_setting(advice));
        } else if *is_streamed && !endpoint.can_stream {
            return Err(invalid_setting(
                "the client cannot read this provider's streams; leave out `streamed`",
            ));
        }
        let base = Url::parse(self.base_url.as_ref().unwrap_or(&endpoint.base_url)).ok();
        // The message leaves the URL out, since it may hold a password.
        let base = base
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(|| {
                invalid_setting("the base URL must start with http:// or https:// and a host")
            })?;
        let url = endpoint.url(base);
        let key = self.key(&endpoint)?;

        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        let key_header = key.as_ref().map(|key| match &endpoint.key_header {
            Some(name) => (name.clone(), key.clone()),
            None => (AUTHORIZATION.to_string(), format!("Bearer {key}")),
        });
        for (name, value) in endpoint
            .headers
            .iter()
            .chain(&key_header)
            .chain(&self.headers)
        {
            let name = HeaderName::try_from(name)
                .map_err(|_| invalid_setting("a header's name is not valid"))?;
            let mut value = HeaderValue::try_from(value).map_err(|_| {
                invalid_setting(format!(
                    "the value for the header `{name}` has a control character"
                ))
            })?;
            value.set_sensitive(true);
            headers
                .try_insert(name, value)
                .map_err(|_| invalid_setting("there are too many headers"))?;
        }

        let betas = headers.get("anthropic-beta").cloned();
        let builder = http_client(&url, &[]).map_err(invalid_setting)?;
        // A redirect would carry a key in a header of the provider's own to another host.
        let mut http = builder
            .user_agent(concat!("tooldef/", env!("CARGO_PKG_VERSION")))
            .default_headers(headers)
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never());
        if self.settings.timeout.is_none() && !is_loopback(&url) {
            http = http.connect_timeout(Duration::from_secs(10));
        }
        let http = http
            .build()
            .map_err(|error| invalid_setting(root_cause(error)))?;

        let own_headers = self
            .headers
            .iter()
            .filter_map(|(_, value)| value.split(' ').next_back());
        let queries = url.query().unwrap_or_default().split('&');
        let queries = queries.filter_map(|pair| Some(pair.split_once('=')?.1));
        let others = own_headers.chain(queries).chain(url.password());
        let secrets = others.filter(|value| value.len() >= 8).map(str::to_owned);
        let secrets = key
            .filter(|key| key.len() >= 4)
            .into_iter()
            .chain(secrets)
            .collect();
        Ok(Client(Arc::new(Inner {
            http,
            url,
            secrets,
            betas,
            learnt: Mutex::default(),
            settings: self.settings,
        })))
    }

    fn key(&self, endpoint: &Endpoint) -> Result<Option<String>, Error> {
        let tidy = |key: &str| Some(key.trim().to_owned()).filter(|key| !key.is_empty());
        if let Some(key) = &self.key {
            return Ok(tidy(key));
        }
        let mut variables = endpoint.key_variables.iter();
        match variables.find_map(|name| tidy(&std::env::var(name).ok()?)) {
            None if endpoint.needs_key && self.base_url.is_none() => {
                let names = endpoint.key_variables.join(" or ");
                Err(invalid_setting(format!("there is no API key; set {names}")))
            }
            key => Ok(key),
        }
    }
}

fn invalid_setting(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Settings, message)
}

impl fmt::Debug for ClientBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientBuilder")
            .field("model", &self.settings.model)
            .finish_non_exhaustive()
    }
}

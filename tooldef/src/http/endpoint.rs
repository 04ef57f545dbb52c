use std::time::Duration;

use reqwest::Url;

/// Where a request is posted, and how its key is found and sent.
#[derive(Clone, Debug)]
#[must_use]
pub struct Endpoint {
    pub(super) base_url: String,
    pub(super) path: String,
    /// A first segment that a base URL of the user's own may or may not end with.
    pub(super) prefix: Prefix,
    /// The server that the environment names in place of `base_url`, as the vendor's SDK reads it.
    pub(super) url_from_environment: Option<String>,
    /// Whether a host is one of the vendor's, besides that of `base_url`.
    pub(super) is_vendors_host: fn(&str) -> bool,
    pub(super) key_variables: Vec<String>,
    pub(super) key_header: Option<String>,
    pub(super) needs_key: bool,
    pub(super) headers: Vec<(String, String)>,
    pub(super) can_stream: bool,
    /// How long a stream may be silent by default.
    pub(super) idle_timeout: Duration,
    /// What to tell a user who has set no base URL, if there is no default.
    pub(super) without_base_url: Option<&'static str>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Prefix {
    None,
    /// Added to a bare host only: compatible servers put OpenAI's paths under any path.
    ForBareHost(&'static str),
    /// Added unless the base URL ends with it, or with another version.
    UnlessPresent(&'static str),
}

impl Endpoint {
    /// `path`, which may have a query, follows `base_url` or the one that the user sets instead.
    pub fn new(base_url: impl Into<String>, path: impl Into<String>) -> Self {
        Self {
            base_url: base_url.into(),
            path: path.into(),
            prefix: Prefix::None,
            url_from_environment: None,
            is_vendors_host: |_| false,
            key_variables: Vec::new(),
            key_header: None,
            needs_key: false,
            headers: Vec::new(),
            can_stream: true,
            idle_timeout: Duration::from_secs(300),
            without_base_url: None,
        }
    }

    /// Adds an environment variable that may hold the key. The default base URL then needs one,
    /// and no other server is sent it.
    pub fn key_variable(mut self, name: impl Into<String>) -> Self {
        self.key_variables.push(name.into());
        self.needs_key = true;
        self
    }

    /// Sends the key in this header, and not as a bearer token.
    pub fn key_header(mut self, name: impl Into<String>) -> Self {
        self.key_header = Some(name.into());
        self
    }

    /// Adds a header to every request.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    pub(super) fn under(self, prefix: Prefix) -> Self {
        Self { prefix, ..self }
    }

    pub(super) fn url_variable(mut self, name: &str) -> Self {
        self.url_from_environment = self.url_from_environment.or_else(|| variable(name));
        self
    }

    /// Whether the key in the environment is meant for the server at `url`: the vendor's, or the one
    /// that the environment names beside the key.
    pub(super) fn is_key_for(&self, url: &Url) -> bool {
        for home in self.url_from_environment.iter().chain([&self.base_url]) {
            if Url::parse(home).is_ok_and(|home| home.origin() == url.origin()) {
                return true;
            }
        }
        url.scheme() == "https" && url.domain().is_some_and(self.is_vendors_host)
    }

    /// The URL to post to. A base URL that already ends with the path is taken as it is.
    pub(super) fn url(&self, mut base: Url) -> Url {
        let (path, query) = self.path.split_once('?').unwrap_or((&self.path, ""));
        let own = base.path().trim_end_matches('/');
        let path = path.trim_start_matches('/');
        let last = own.rsplit('/').next().unwrap_or_default();
        // Vertex has its version before the project: `/v1/projects/P/locations/L/publishers/google`.
        let has_version = matches!(last.as_bytes(), [b'v', b'0'..=b'9', ..])
            || own.ends_with("/publishers/google");
        // Claude on Vertex has a method in place of the path.
        let is_raw_predict = last.ends_with(":rawPredict") || last.ends_with(":streamRawPredict");
        let whole = match self.prefix {
            _ if own.ends_with(&format!("/{path}")) || is_raw_predict => own.to_owned(),
            Prefix::ForBareHost(prefix) if own.is_empty() => format!("/{prefix}/{path}"),
            Prefix::UnlessPresent(prefix) if last != prefix && !has_version => {
                format!("{own}/{prefix}/{path}")
            }
            _ => format!("{own}/{path}"),
        };
        let queries = [base.query().unwrap_or_default(), query].join("&");
        base.set_path(&whole);
        match queries.trim_matches('&') {
            "" => base.set_query(None),
            queries => base.set_query(Some(queries)),
        }
        base
    }
}

/// An environment variable's value, unless it is blank.
pub(super) fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    match value.trim() {
        "" => None,
        value => Some(value.to_owned()),
    }
}

//! Where each provider is served, and how it takes a key.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Url;

use crate::provider::{
    Anthropic, Bedrock, Gemini, Ollama, OpenAiChat, OpenAiResponses, Provider, React,
};

/// A provider that the [`Client`](super::Client) can reach.
pub trait Service: Provider {
    /// Where to post a request for `model`.
    fn endpoint(&self, model: &str, is_streamed: bool) -> Endpoint;
}

impl<P: Service + ?Sized> Service for Box<P> {
    fn endpoint(&self, model: &str, is_streamed: bool) -> Endpoint {
        (**self).endpoint(model, is_streamed)
    }
}

/// Where a request is posted, and how its key is found and sent.
#[derive(Clone, Debug)]
#[must_use]
pub struct Endpoint {
    pub(super) base_url: String,
    path: String,
    /// A first segment that a base URL of the user's own may or may not end with.
    prefix: Prefix,
    pub(super) key_variables: Vec<String>,
    pub(super) key_header: Option<String>,
    pub(super) needs_key: bool,
    pub(super) headers: Vec<(String, String)>,
    pub(super) can_stream: bool,
    /// What to tell a user who has set no base URL, if there is no default.
    pub(super) without_base_url: Option<&'static str>,
}

#[derive(Clone, Copy, Debug)]
enum Prefix {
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
            key_variables: Vec::new(),
            key_header: None,
            needs_key: false,
            headers: Vec::new(),
            can_stream: true,
            without_base_url: None,
        }
    }

    /// Adds an environment variable that may hold the key. The default base URL then needs one.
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

    fn under(self, prefix: Prefix) -> Self {
        Self { prefix, ..self }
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
        base.set_query(Some(queries.trim_matches('&')).filter(|query| !query.is_empty()));
        base
    }
}

fn openai(path: &str) -> Endpoint {
    Endpoint::new("https://api.openai.com", path)
        .under(Prefix::ForBareHost("v1"))
        .key_variable("OPENAI_API_KEY")
}

impl Service for OpenAiChat {
    fn endpoint(&self, _: &str, _: bool) -> Endpoint {
        openai("chat/completions")
    }
}

impl Service for OpenAiResponses {
    fn endpoint(&self, _: &str, _: bool) -> Endpoint {
        openai("responses")
    }
}

impl Service for Anthropic {
    fn endpoint(&self, _: &str, _: bool) -> Endpoint {
        Endpoint::new("https://api.anthropic.com", "messages")
            .under(Prefix::UnlessPresent("v1"))
            .key_variable("ANTHROPIC_API_KEY")
            .key_header("x-api-key")
            .header("anthropic-version", "2023-06-01")
    }
}

impl Service for Gemini {
    fn endpoint(&self, model: &str, is_streamed: bool) -> Endpoint {
        let (collection, name) = match model.split_once('/') {
            Some((collection @ ("models" | "tunedModels"), name)) => (collection, name),
            _ => ("models", model),
        };
        let method = if is_streamed {
            "streamGenerateContent?alt=sse"
        } else {
            "generateContent"
        };
        let path = format!("{collection}/{}:{method}", segment(name));
        Endpoint::new("https://generativelanguage.googleapis.com", path)
            .under(Prefix::UnlessPresent("v1beta"))
            .key_variable("GOOGLE_API_KEY")
            .key_variable("GEMINI_API_KEY")
            .key_header("x-goog-api-key")
    }
}

impl Service for Ollama {
    fn endpoint(&self, _: &str, _: bool) -> Endpoint {
        let endpoint = Endpoint::new("http://127.0.0.1:11434", "chat")
            .under(Prefix::UnlessPresent("api"))
            .key_variable("OLLAMA_API_KEY");
        Endpoint {
            needs_key: false,
            ..endpoint
        }
    }
}

/// It takes a Bedrock API key. For AWS's signatures, or for streams, use AWS's own client.
impl Service for Bedrock {
    fn endpoint(&self, model: &str, _: bool) -> Endpoint {
        let is_region = |name: &String| {
            !name.is_empty() && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-')
        };
        let variables = ["AWS_REGION", "AWS_DEFAULT_REGION"].into_iter();
        let region = variables
            .filter_map(|name| std::env::var(name).ok())
            .find(is_region);
        let base = region.map(|region| format!("https://bedrock-runtime.{region}.amazonaws.com"));
        let path = format!("model/{}/converse", segment(model));
        Endpoint {
            can_stream: false,
            without_base_url: Some("there is no region; set AWS_REGION or a base URL"),
            ..Endpoint::new(base.unwrap_or_default(), path).key_variable("AWS_BEARER_TOKEN_BEDROCK")
        }
    }
}

impl<P: Service + Clone + 'static> Service for React<P> {
    fn endpoint(&self, model: &str, is_streamed: bool) -> Endpoint {
        self.carrier.endpoint(model, is_streamed)
    }
}

/// `name` as one segment of a path, whatever it holds.
fn segment(name: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'-')
        .remove(b'.')
        .remove(b'_')
        .remove(b'@');
    utf8_percent_encode(name, ESCAPED).to_string()
}

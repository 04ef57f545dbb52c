//! Where each provider is served, and how it takes a key.

use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::endpoint::{Endpoint, Prefix, variable};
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

fn openai(path: &str) -> Endpoint {
    let endpoint = Endpoint::new("https://api.openai.com", path)
        .under(Prefix::ForBareHost("v1"))
        .url_variable("OPENAI_BASE_URL")
        .key_variable("OPENAI_API_KEY");
    Endpoint {
        // These serve one region each, such as `eu.api.openai.com`.
        is_vendors_host: |host| host.ends_with(".api.openai.com"),
        // OpenAI's own SDK waits this long, since a model is silent while it reasons.
        idle_timeout: Duration::from_secs(600),
        ..endpoint
    }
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
            .url_variable("ANTHROPIC_BASE_URL")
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
        let endpoint = Endpoint::new("https://generativelanguage.googleapis.com", path)
            .under(Prefix::UnlessPresent("v1beta"))
            .url_variable("GOOGLE_GEMINI_BASE_URL")
            .key_variable("GOOGLE_API_KEY")
            .key_variable("GEMINI_API_KEY")
            .key_header("x-goog-api-key");
        Endpoint {
            is_vendors_host: |host| host == "aiplatform.googleapis.com",
            ..endpoint
        }
    }
}

impl Service for Ollama {
    fn endpoint(&self, _: &str, _: bool) -> Endpoint {
        let endpoint = Endpoint::new("http://127.0.0.1:11434", "chat")
            .under(Prefix::UnlessPresent("api"))
            .key_variable("OLLAMA_API_KEY");
        Endpoint {
            url_from_environment: variable("OLLAMA_HOST").map(|host| ollama_url(&host)),
            is_vendors_host: |host| host == "ollama.com",
            needs_key: false,
            ..endpoint
        }
    }
}

/// `OLLAMA_HOST` may lack its scheme, and then its host or its port too.
fn ollama_url(setting: &str) -> String {
    if setting.contains("://") {
        return setting.to_owned();
    }
    let (address, path) = setting.split_once('/').unwrap_or((setting, ""));
    let (host, port) = match address.rsplit_once(':') {
        Some(("", port)) => ("127.0.0.1", port),
        Some((host, port)) if !address.ends_with(']') => (host, port),
        _ => (address, "11434"),
    };
    format!("http://{host}:{port}/{path}")
}

/// It takes a Bedrock API key. For AWS's signatures, or for streams, use AWS's own client.
impl Service for Bedrock {
    fn endpoint(&self, model: &str, _: bool) -> Endpoint {
        let base = match variable("AWS_REGION").or_else(|| variable("AWS_DEFAULT_REGION")) {
            Some(region) if is_region(&region) => {
                format!("https://bedrock-runtime.{region}.amazonaws.com")
            }
            _ => String::new(),
        };
        let path = format!("model/{}/converse", segment(model));
        let endpoint = Endpoint::new(base, path)
            .url_variable("AWS_ENDPOINT_URL_BEDROCK_RUNTIME")
            .url_variable("AWS_ENDPOINT_URL")
            .key_variable("AWS_BEARER_TOKEN_BEDROCK");
        Endpoint {
            is_vendors_host: is_bedrocks_host,
            can_stream: false,
            without_base_url: Some("there is no region; set AWS_REGION or a base URL"),
            ..endpoint
        }
    }
}

/// A region ends in a number, as `us-east-1` does.
fn is_region(name: &str) -> bool {
    name.ends_with(|last: char| last.is_ascii_digit())
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

/// Anyone can have a host under `amazonaws.com`, such as a bucket's, so the whole name counts.
fn is_bedrocks_host(host: &str) -> bool {
    match host.split('.').collect::<Vec<_>>()[..] {
        [
            "bedrock-runtime" | "bedrock-runtime-fips",
            region,
            "amazonaws",
            "com",
        ] => is_region(region) && !region.starts_with("s3"),
        _ => false,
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

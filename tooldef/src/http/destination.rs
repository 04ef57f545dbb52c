//! Which server a client asks, and which key that server may be sent.

use reqwest::Url;

use super::endpoint::variable;
use super::{Endpoint, Error};

pub(super) struct Destination {
    pub(super) url: Url,
    pub(super) key: Option<String>,
    /// What to tell the user if the server asks for a key that was kept from it.
    pub(super) advice_on_key: Option<String>,
}

impl Destination {
    /// `base_url` and `key` are the user's, and come before the environment's.
    pub(super) fn new(
        endpoint: &Endpoint,
        base_url: Option<&str>,
        key: Option<&str>,
    ) -> Result<Self, Error> {
        let chosen = base_url.or(endpoint.url_from_environment.as_deref());
        let base = match (chosen, endpoint.without_base_url) {
            (Some(chosen), _) => chosen,
            (None, Some(advice)) if endpoint.base_url.is_empty() => {
                return Err(Error::setting(advice));
            }
            (None, _) => &endpoint.base_url,
        };
        let url = match Url::parse(base) {
            Ok(base) if matches!(base.scheme(), "http" | "https") => endpoint.url(base),
            // The message leaves the URL out, since it may hold a password.
            _ => {
                let source = if base_url.is_none() && chosen.is_some() {
                    " in the environment"
                } else {
                    ""
                };
                return Err(Error::setting(format!(
                    "the base URL{source} must start with http:// or https:// and a host"
                )));
            }
        };
        let names = endpoint.key_variables.join(" or ");
        let found = endpoint
            .key_variables
            .iter()
            .find_map(|name| variable(name));
        let mut advice_on_key = None;
        let key = match (key.map(str::trim), found) {
            (Some(""), _) => None,
            (Some(given), _) => Some(given.to_owned()),
            (None, Some(found)) if endpoint.is_key_for(&url) => Some(found),
            (None, Some(_)) => {
                advice_on_key = Some(format!(
                    "the key in {names} is not sent to this base URL; give this server's key with `api_key`"
                ));
                None
            }
            (None, None) if endpoint.needs_key && chosen.is_none() => {
                return Err(Error::setting(format!("there is no API key; set {names}")));
            }
            (None, None) => None,
        };
        Ok(Self {
            url,
            key,
            advice_on_key,
        })
    }
}

//! Sets up the HTTP clients of the model's client and of the MCP importer.

#[cfg(any(feature = "aws-lc", feature = "ring"))]
mod tls;

use std::net::IpAddr;

use reqwest::{Client, ClientBuilder, Url};

/// A client for `url`. It trusts the certificates in `roots`, which are PEM, or else the system's.
pub(crate) fn http_client(url: &Url, roots: &[Vec<u8>]) -> Result<ClientBuilder, String> {
    let mut client = Client::builder();
    // A proxy cannot reach this machine's loopback, and should not see the calls or their tokens.
    if is_loopback(url) {
        client = client.no_proxy();
    }
    with_tls(client, url, roots)
}

#[cfg(any(feature = "aws-lc", feature = "ring"))]
fn with_tls(client: ClientBuilder, url: &Url, roots: &[Vec<u8>]) -> Result<ClientBuilder, String> {
    let config = tls::config(url, roots).map_err(|error| error.to_string())?;
    Ok(client.tls_backend_preconfigured(config))
}

#[cfg(not(any(feature = "aws-lc", feature = "ring")))]
fn with_tls(client: ClientBuilder, url: &Url, roots: &[Vec<u8>]) -> Result<ClientBuilder, String> {
    if url.scheme() == "https" || !roots.is_empty() {
        return Err("https needs TLS: turn on tooldef's feature `aws-lc` or `ring`".into());
    }
    Ok(client)
}

/// Whether `url` names this machine. Servers often print `0.0.0.0` as their address, and a
/// connection to that stays here too.
pub(crate) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
        Err(_) => host.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
    }
}

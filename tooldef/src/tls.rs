//! Chooses the cryptography for every TLS client that tooldef makes.
//!
//! No provider is ever installed as the process's default here, since the application's own
//! `install_default` would then fail.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;

const NO_PROVIDER: &str = "rustls has no crypto provider: turn on tooldef's `ring` feature, \
                           or call `CryptoProvider::install_default` first";

/// The providers that tooldef's features bring, in order of preference.
#[allow(
    deprecated,
    reason = "rustls discourages ring, which an application may still choose"
)]
const BUILT_IN: &[fn() -> CryptoProvider] = &[
    #[cfg(any(feature = "http", feature = "mcp", feature = "postgres"))]
    rustls::crypto::aws_lc_rs::default_provider,
    #[cfg(feature = "ring")]
    rustls::crypto::ring::default_provider,
];

/// The provider that the application installed, or else a built-in one.
pub(crate) fn provider() -> Result<Arc<CryptoProvider>, rustls::Error> {
    let installed = CryptoProvider::get_default().cloned();
    installed
        .or_else(|| BUILT_IN.first().map(|make| Arc::new(make())))
        .ok_or_else(|| rustls::Error::General(NO_PROVIDER.to_owned()))
}

/// Use this in place of `reqwest::Client::builder`, whose `build` panics if it finds no provider.
///
/// A client that `is_plain` will never use TLS, so it loads no root certificates, and works on a
/// machine that has none.
#[cfg(any(feature = "http-no-provider", feature = "mcp-no-provider"))]
pub(crate) fn http_client(is_plain: bool) -> Result<reqwest::ClientBuilder, rustls::Error> {
    use rustls::{ClientConfig, RootCertStore};
    use rustls_platform_verifier::BuilderVerifierExt;

    let client = reqwest::Client::builder();
    let reqwest_has_provider =
        cfg!(any(feature = "http", feature = "mcp")) || CryptoProvider::get_default().is_some();
    if reqwest_has_provider && !is_plain {
        return Ok(client);
    }
    let config = ClientConfig::builder_with_provider(provider()?);
    let config = config.with_safe_default_protocol_versions()?;
    let config = if is_plain {
        config.with_root_certificates(RootCertStore::empty())
    } else {
        config.with_platform_verifier()?
    };
    Ok(client.tls_backend_preconfigured(config.with_no_client_auth()))
}

/// As [`http_client`], for a client that trusts `roots` and nothing else.
#[cfg(feature = "mcp-no-provider")]
pub(crate) fn http_client_trusting(
    roots: rustls::RootCertStore,
) -> Result<reqwest::ClientBuilder, rustls::Error> {
    let config = rustls::ClientConfig::builder_with_provider(provider()?)
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    Ok(reqwest::Client::builder().tls_backend_preconfigured(config))
}

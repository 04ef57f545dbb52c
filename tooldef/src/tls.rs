//! Chooses the cryptography for every TLS client that tooldef makes.
//!
//! No provider is ever installed as the process's default here, since the application's own
//! `install_default` would then fail.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;

const NO_PROVIDER: &str = "rustls has no crypto provider: turn on tooldef's feature `aws-lc` or `ring`, \
                           or call `CryptoProvider::install_default` first";

/// The providers that tooldef's features bring, in order of preference.
#[allow(
    deprecated,
    reason = "rustls discourages ring, which an application may still choose"
)]
const BUILT_IN: &[fn() -> CryptoProvider] = &[
    #[cfg(feature = "aws-lc")]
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

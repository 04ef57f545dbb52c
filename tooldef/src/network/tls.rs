//! Chooses the cryptography and the trusted roots of an HTTP client.
//!
//! No provider is ever installed as the process's default here, since the application's own
//! `install_default` would then fail.

use std::error::Error;
use std::sync::Arc;

use reqwest::Url;
use rustls::crypto::CryptoProvider;
#[cfg(feature = "aws-lc")]
use rustls::crypto::aws_lc_rs as built_in;
#[cfg(not(feature = "aws-lc"))]
#[allow(deprecated, reason = "an application may still choose ring")]
use rustls::crypto::ring as built_in;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;

pub(super) fn config(url: &Url, roots: &[Vec<u8>]) -> Result<ClientConfig, Box<dyn Error>> {
    let mut trusted = RootCertStore::empty();
    for pem in roots {
        let certificates = CertificateDer::pem_slice_iter(pem).flatten();
        let (added, _) = trusted.add_parsable_certificates(certificates);
        if added == 0 {
            return Err("its root certificates are not in PEM".into());
        }
    }
    let config =
        ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
    // Plain HTTP loads none of the system's roots, so it works on a machine that has none.
    let config = if trusted.is_empty() && url.scheme() == "https" {
        config.with_platform_verifier()?
    } else {
        config.with_root_certificates(trusted)
    };
    Ok(config.with_no_client_auth())
}

#[allow(deprecated, reason = "an application may still choose ring")]
fn provider() -> Arc<CryptoProvider> {
    match CryptoProvider::get_default() {
        Some(installed) => installed.clone(),
        None => Arc::new(built_in::default_provider()),
    }
}

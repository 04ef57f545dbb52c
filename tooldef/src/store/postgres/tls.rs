//! Which servers to believe. The checks themselves are rustls's.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres_rustls::MakeRustlsConnect;

type BoxError = Box<dyn Error + Send + Sync>;

pub(super) enum Trust {
    /// The operating system's roots, and the host's name.
    System,
    /// The roots in this file, and the host's name.
    IssuerAndName(PathBuf),
    /// The roots in this file, under any name.
    Issuer(PathBuf),
    /// Encryption alone.
    Anyone,
}

/// Reads files, so it blocks.
pub(super) fn connector(trust: &Trust) -> Result<MakeRustlsConnect, BoxError> {
    let provider = crate::tls::provider()?;
    let by_file = |roots, checks_name| {
        Arc::new(Verifier {
            roots,
            checks_name,
            algorithms: provider.signature_verification_algorithms,
        })
    };
    let verifier: Arc<dyn ServerCertVerifier> = match trust {
        Trust::System => Arc::new(rustls_platform_verifier::Verifier::new(provider.clone())?),
        Trust::IssuerAndName(file) => by_file(Some(Roots::read(file)?), true),
        Trust::Issuer(file) => by_file(Some(Roots::read(file)?), false),
        Trust::Anyone => by_file(None, false),
    };
    let mut config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(verifier)
        .with_no_client_auth();
    // `sslnegotiation=direct` needs it.
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok(MakeRustlsConnect::new(config))
}

#[derive(Debug)]
struct Roots {
    anchors: RootCertStore,
    certificates: Vec<CertificateDer<'static>>,
}

impl Roots {
    fn read(file: &Path) -> Result<Self, String> {
        let read = || -> Result<Self, BoxError> {
            let certificates: Vec<_> =
                CertificateDer::pem_file_iter(file)?.collect::<Result<_, _>>()?;
            let mut anchors = RootCertStore::empty();
            anchors.add_parsable_certificates(certificates.iter().cloned());
            if anchors.is_empty() {
                return Err("it holds no PEM certificate".into());
            }
            Ok(Self {
                anchors,
                certificates,
            })
        };
        read().map_err(|error| format!("cannot read `sslrootcert` {file:?}: {error}"))
    }
}

#[derive(Debug)]
struct Verifier {
    roots: Option<Roots>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(roots) = &self.roots {
            let parsed = ParsedCertificate::try_from(certificate)?;
            // A self-signed server is its own root, and rustls takes no root as a chain's end.
            if !roots.certificates.contains(certificate) {
                let anchors = &roots.anchors;
                let all = self.algorithms.all;
                verify_server_cert_signed_by_trust_anchor(
                    &parsed,
                    anchors,
                    intermediates,
                    now,
                    all,
                )?;
            }
            if self.checks_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

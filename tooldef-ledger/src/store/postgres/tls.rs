//! Which servers to trust. The checks themselves are rustls's.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{
    CertificateDer, PrivateKeyDer, ServerName, SubjectPublicKeyInfoDer, UnixTime,
};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};
use tokio_postgres_rustls::MakeRustlsConnect;
use webpki::RawPublicKeyEntity;

use crate::util::BoxError;

const NO_PROVIDER: &str = "the connection needs TLS, and rustls has no crypto provider: turn on \
                           tooldef's `aws-lc` or `ring` feature, or call \
                           `CryptoProvider::install_default` first";

/// The providers that tooldef's features bring, in order of preference.
#[allow(
    deprecated,
    reason = "rustls discourages ring, which an application may still choose"
)]
const BUILT_IN: &[fn() -> CryptoProvider] = &[
    #[cfg(feature = "aws-lc")]
    crypto::aws_lc_rs::default_provider,
    #[cfg(feature = "ring")]
    crypto::ring::default_provider,
];

pub(super) struct Tls {
    pub(super) trust: Trust,
    /// The files of the client's certificate and of its key.
    pub(super) identity: Option<(PathBuf, PathBuf)>,
    /// Whether the handshake names the host (SNI).
    pub(super) sends_name: bool,
}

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

impl Tls {
    /// Reads files, so it blocks.
    pub(super) fn connector(&self) -> Result<MakeRustlsConnect, BoxError> {
        let provider = provider()?;
        let verifier: Arc<dyn ServerCertVerifier> = match &self.trust {
            Trust::System => Arc::new(rustls_platform_verifier::Verifier::new(provider.clone())?),
            Trust::IssuerAndName(file) | Trust::Issuer(file) => Arc::new(Verifier {
                roots: Some(
                    Roots::read(file)
                        .map_err(|error| format!("cannot read `sslrootcert` {file:?}: {error}"))?,
                ),
                checks_name: matches!(self.trust, Trust::IssuerAndName(_)),
                algorithms: provider.signature_verification_algorithms,
            }),
            Trust::Anyone => Arc::new(Verifier {
                roots: None,
                checks_name: false,
                algorithms: provider.signature_verification_algorithms,
            }),
        };
        let config = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(verifier);
        let mut config = match &self.identity {
            Some((certificate, key)) => {
                let identity = read_identity(certificate, key, &provider).map_err(|error| {
                    format!("cannot read `sslcert` {certificate:?} and `sslkey` {key:?}: {error}")
                })?;
                config.with_client_cert_resolver(Arc::new(identity))
            }
            None => config.with_no_client_auth(),
        };
        config.enable_sni = self.sends_name;
        // `sslnegotiation=direct` needs it.
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(MakeRustlsConnect::new(config))
    }
}

/// The provider that the application installed, or else a built-in one. None is installed here,
/// since the application's own `install_default` would then fail.
fn provider() -> Result<Arc<CryptoProvider>, BoxError> {
    if let Some(installed) = CryptoProvider::get_default() {
        return Ok(installed.clone());
    }
    let make = BUILT_IN.first().ok_or(NO_PROVIDER)?;
    Ok(Arc::new(make()))
}

fn read_identity(
    certificate: &Path,
    key: &Path,
    provider: &CryptoProvider,
) -> Result<SingleCertAndKey, BoxError> {
    let chain = CertificateDer::pem_file_iter(certificate)?.collect::<Result<_, _>>()?;
    let key = provider
        .key_provider
        .load_private_key(PrivateKeyDer::from_pem_file(key)?)?;
    Ok(CertifiedKey::new(chain, key).into())
}

#[derive(Debug)]
struct Roots {
    anchors: RootCertStore,
    certificates: Vec<CertificateDer<'static>>,
}

impl Roots {
    fn read(file: &Path) -> Result<Self, BoxError> {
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
        let Some(roots) = &self.roots else {
            return Ok(ServerCertVerified::assertion());
        };
        // A self-signed server is its own root, and rustls takes no root as a chain's end.
        if !roots.certificates.contains(certificate) {
            verify_server_cert_signed_by_trust_anchor(
                &ParsedCertificate::try_from(certificate)?,
                &roots.anchors,
                intermediates,
                now,
                self.algorithms.all,
            )?;
        }
        if self.checks_name {
            verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    /// In TLS 1.2 a scheme does not name the key's curve, so it can stand for several algorithms.
    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let key = public_key(certificate)?;
        let key = RawPublicKeyEntity::try_from(&key).map_err(|_| CertificateError::BadEncoding)?;
        let is_valid = self
            .algorithms
            .mapping
            .iter()
            .filter(|(scheme, _)| *scheme == signed.scheme)
            .flat_map(|(_, algorithms)| *algorithms)
            .any(|algorithm| {
                key.verify_signature(*algorithm, message, signed.signature())
                    .is_ok()
            });
        if is_valid {
            Ok(HandshakeSignatureValid::assertion())
        } else {
            Err(CertificateError::BadSignature.into())
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let key = public_key(certificate)?;
        crypto::verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// rustls's own checks of a signature refuse an X.509 version 1 certificate, which `openssl x509
/// -req` makes and libpq takes. webpki reads that version only in a root, so the key is taken out
/// as a root's would be. That places no trust in the certificate.
fn public_key(
    certificate: &CertificateDer<'_>,
) -> Result<SubjectPublicKeyInfoDer<'static>, CertificateError> {
    let parts =
        webpki::anchor_from_trusted_cert(certificate).map_err(|_| CertificateError::BadEncoding)?;
    Ok(webpki::spki_for_anchor(&parts))
}

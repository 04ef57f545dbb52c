//! Which servers to trust. The checks themselves are rustls's.

use std::error::Error;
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

type BoxError = Box<dyn Error + Send + Sync>;

#[derive(Default)]
pub(super) struct Tls {
    pub(super) trust: Trust,
    /// The files of the client's certificate and of its key.
    pub(super) identity: Option<(PathBuf, PathBuf)>,
    /// Whether the handshake names the host (SNI).
    pub(super) sends_name: bool,
}

#[derive(Default)]
pub(super) enum Trust {
    /// The operating system's roots, and the host's name.
    System,
    /// The roots in this file, and the host's name.
    IssuerAndName(PathBuf),
    /// The roots in this file, under any name.
    Issuer(PathBuf),
    /// Encryption alone.
    #[default]
    Anyone,
}

impl Tls {
    /// Reads files, so it blocks.
    pub(super) fn connector(&self) -> Result<MakeRustlsConnect, BoxError> {
        let provider = crate::tls::provider()?;
        let by_file = |roots, checks_name| {
            Arc::new(Verifier {
                roots,
                checks_name,
                algorithms: provider.signature_verification_algorithms,
            })
        };
        let verifier: Arc<dyn ServerCertVerifier> = match &self.trust {
            Trust::System => Arc::new(rustls_platform_verifier::Verifier::new(provider.clone())?),
            Trust::IssuerAndName(file) => by_file(Some(Roots::read(file)?), true),
            Trust::Issuer(file) => by_file(Some(Roots::read(file)?), false),
            Trust::Anyone => by_file(None, false),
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

//! Which certificates are trusted, and which one is shown, by the rules of Go's TLS client.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, InconsistentKeys, RootCertStore, SignatureScheme};

use super::crypto::provider;
use deployer_core::error::{Error, Result};

pub type Certificate = CertificateDer<'static>;

/// Which servers a client accepts.
#[derive(Debug)]
pub enum Trust {
    Anyone,
    /// Those that show one of these certificates, or one that is signed by one of them.
    Only(Vec<Certificate>),
}

/// The machine's certificate authorities. A bare container has none.
pub fn system_authorities() -> Vec<Certificate> {
    rustls_native_certs::load_native_certs().certs
}

/// The certificates in a PEM text, if it has any.
pub fn certificates(pem: &[u8]) -> Option<Vec<Certificate>> {
    Certificate::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>().ok().filter(|found| !found.is_empty())
}

/// A client's certificate and key, from PEM. `None` if either is not there, or they do not belong together.
pub fn identity(certificate: &[u8], key: &[u8]) -> Option<CertifiedKey> {
    let key = provider().key_provider.load_private_key(PrivateKeyDer::from_pem_slice(key).ok()?).ok()?;
    let identity = CertifiedKey::new(certificates(certificate)?, key);
    // rustls cannot check a certificate of X.509 version 1, which `openssl x509 -req` long made and servers take.
    (identity.keys_match() != Err(InconsistentKeys::KeyMismatch.into())).then_some(identity)
}

pub fn client_config(trust: Trust, identity: Option<CertifiedKey>) -> Result<ClientConfig> {
    let (provider, mut roots) = (provider(), RootCertStore::empty());
    if let Trust::Only(certificates) = &trust {
        roots.add_parsable_certificates(certificates.iter().cloned());
    }
    let verifier = Verifier { trust, roots, algorithms: provider.signature_verification_algorithms };
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|cause| Error::input("cannot set up TLS").because(cause))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    Ok(match identity {
        Some(identity) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity))),
        None => builder.with_no_client_auth(),
    })
}

/// rustls' own verifier refuses a server whose certificate is also an authority, as `openssl req -x509` makes it.
#[derive(Debug)]
struct Verifier {
    trust: Trust,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Trust::Only(trusted) = &self.trust {
            let parsed = ParsedCertificate::try_from(shown)?;
            if trusted.iter().any(|known| known.as_ref() == shown.as_ref()) {
                check_dates_and_purpose(shown, now)?;
            } else {
                verify_server_cert_signed_by_trust_anchor(
                    &parsed,
                    &self.roots,
                    intermediates,
                    now,
                    self.algorithms.all,
                )?;
            }
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        match self.trust {
            Trust::Anyone => Ok(HandshakeSignatureValid::assertion()),
            Trust::Only(_) => verify_tls12_signature(message, shown, signature, &self.algorithms),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        match self.trust {
            Trust::Anyone => Ok(HandshakeSignatureValid::assertion()),
            Trust::Only(_) => verify_tls13_signature(message, shown, signature, &self.algorithms),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// What is left to check of a certificate that is itself trusted, besides its names.
fn check_dates_and_purpose(shown: &[u8], now: UnixTime) -> Result<(), CertificateError> {
    let (_, certificate) = x509_parser::parse_x509_certificate(shown).map_err(|_| CertificateError::BadEncoding)?;
    let purposes = certificate.extended_key_usage().map_err(|_| CertificateError::BadEncoding)?;
    let (validity, now) = (certificate.validity(), i64::try_from(now.as_secs()).unwrap_or(i64::MAX));
    if now < validity.not_before.timestamp() {
        Err(CertificateError::NotValidYet)
    } else if now > validity.not_after.timestamp() {
        Err(CertificateError::Expired)
    } else if purposes.is_some_and(|purposes| !purposes.value.server_auth && !purposes.value.any) {
        Err(CertificateError::InvalidPurpose)
    } else {
        Ok(())
    }
}

//! Keys, certificates and tokens, made anew for each sandbox.

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose, PKCS_ECDSA_P256_SHA256,
};

use deployer_core::error::{Error, ErrorKind, Result};

/// A certificate and its private key, as PEM.
pub(super) struct Signed {
    pub(super) certificate: String,
    pub(super) key: String,
}

/// The certificate authority that the API server and its clients both trust.
pub(super) struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub(super) fn new() -> Result<Self> {
        let mut params = CertificateParams::default();
        params.distinguished_name = subject("deployer-sandbox", None);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::DigitalSignature];
        CertifiedIssuer::self_signed(params, new_key()?).map(Self).map_err(failed)
    }

    pub(super) fn certificate(&self) -> String {
        self.0.pem()
    }

    pub(super) fn der(&self) -> Vec<u8> {
        self.0.der().to_vec()
    }

    pub(super) fn server(&self) -> Result<Signed> {
        let names = ["127.0.0.1", "localhost", "kubernetes.default.svc"].map(String::from);
        let params = CertificateParams::new(names).map_err(failed)?;
        self.sign(params, subject("kube-apiserver", None), ExtendedKeyUsagePurpose::ServerAuth)
    }

    pub(super) fn client(&self, user: &str, group: Option<&str>) -> Result<Signed> {
        if user.is_empty() {
            return Err(Error::input("a user needs a name"));
        }
        self.sign(CertificateParams::default(), subject(user, group), ExtendedKeyUsagePurpose::ClientAuth)
    }

    fn sign(
        &self,
        mut params: CertificateParams,
        subject: DistinguishedName,
        usage: ExtendedKeyUsagePurpose,
    ) -> Result<Signed> {
        params.distinguished_name = subject;
        params.extended_key_usages = vec![usage];
        params.use_authority_key_identifier_extension = true;
        let key = new_key()?;
        let certificate = params.signed_by(&key, &self.0).map_err(failed)?;
        Ok(Signed { certificate: certificate.pem(), key: key.serialize_pem() })
    }
}

/// The private and the public key for service account tokens, as PEM.
pub(super) fn signing_keys() -> Result<(String, String)> {
    let key = new_key()?;
    Ok((key.serialize_pem(), key.public_key_pem()))
}

/// Clusters use RSA or P-256 keys. With rcgen's default, P-384, each handshake takes milliseconds longer.
fn new_key() -> Result<KeyPair> {
    KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256).map_err(failed)
}

pub(super) fn random_token() -> Result<String> {
    let mut bytes = [0; 24];
    aws_lc_rs::rand::fill(&mut bytes).map_err(failed)?;
    Ok(hex::encode(bytes))
}

fn subject(name: &str, group: Option<&str>) -> DistinguishedName {
    let mut subject = DistinguishedName::new();
    subject.push(DnType::CommonName, name);
    if let Some(group) = group {
        subject.push(DnType::OrganizationName, group);
    }
    subject
}

fn failed(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Program, format!("cannot make the sandbox's credentials: {cause}"))
}

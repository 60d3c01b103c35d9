//! The `registry` role: CNCF Distribution, serving the bundle's images as a mirror of the registries that they name.
//!
//! The images are copied into its storage as files. So it can be read-only, and needs no passwords.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};

use rcgen::{CertificateParams, DnType, KeyPair};
use serde_json::json;
use x509_parser::extensions::GeneralName;

use super::certificates::ends_soon;
use super::facts::{Facts, expiry};
use super::payload::Payload;
use super::script::{File, FileContent};
use crate::error::{Error, ErrorKind, Result};
use crate::fetch::Extent;

pub(super) const PORT: u16 = 5000;
pub(super) const UNIT: &str = "deployer-registry";
pub(super) const MIRRORS: &str = "/etc/containerd/certs.d";

const STORAGE: &str = "/var/lib/deployer-registry";
const CONFIG: &str = "/etc/deployer/registry.yaml";
const CERTIFICATE: &str = "/etc/deployer/registry.crt";
const KEY: &str = "/etc/deployer/registry.key";

/// One host with the role.
pub(super) struct Registry {
    pub address: SocketAddr,
    certificate: String,
    /// Set if the certificate is new. Otherwise the key is on the host alone.
    key: Option<String>,
}

impl Registry {
    pub fn new(ip: IpAddr, facts: &Facts, renews: bool) -> Result<Self> {
        let address = SocketAddr::new(ip, PORT);
        let lasts =
            |certificate: &str| !renews && expiry(certificate.as_bytes()).is_some_and(|(time, _)| !ends_soon(time));
        if let Some(certificate) =
            facts.registry_certificate.clone().filter(|it| is_for(it, ip) == Some(true) && lasts(it))
        {
            return Ok(Self { address, certificate, key: None });
        }
        let failed = |why| Error::new(ErrorKind::Program, "cannot make the registry's certificate").because(why);
        let mut params = CertificateParams::new([ip.to_string()]).map_err(failed)?;
        params.distinguished_name.push(DnType::CommonName, format!("{UNIT} {ip}"));
        let key = KeyPair::generate().map_err(failed)?;
        let certificate = params.self_signed(&key).map_err(failed)?.pem();
        Ok(Self { address, certificate, key: Some(key.serialize_pem()) })
    }

    /// What its own host needs.
    pub async fn files(&self, program: &str, payload: &Payload) -> Result<Vec<File>> {
        let config = json!({
            "version": 0.1,
            "log": {"level": "warn"},
            "storage": {
                "filesystem": {"rootdirectory": STORAGE},
                "maintenance": {"readonly": {"enabled": true}, "uploadpurging": {"enabled": false}},
            },
            "http": {"addr": self.address.to_string(), "tls": {"certificate": CERTIFICATE, "key": KEY}},
        });
        let unit = include_str!("units/registry.service").replace("@PROGRAM@", program).replace("@CONFIG@", CONFIG);
        let mut files = vec![
            File::public(CONFIG, crate::yaml::to_string(&config)),
            File::public(format!("/etc/systemd/system/{UNIT}.service"), unit),
        ];
        if let Some(key) = &self.key {
            // In this order, a certificate is never there without its key.
            files.extend([File::private(KEY, key.as_str()), File::public(CERTIFICATE, self.certificate.as_str())]);
        }
        files.extend(storage(payload).await?);
        Ok(files)
    }
}

fn is_for(certificate: &str, ip: IpAddr) -> Option<bool> {
    let (_, block) = x509_parser::pem::parse_x509_pem(certificate.as_bytes()).ok()?;
    let octets = match ip {
        IpAddr::V4(ip) => ip.octets().to_vec(),
        IpAddr::V6(ip) => ip.octets().to_vec(),
    };
    let certificate = block.parse_x509().ok()?;
    Some(certificate.subject_alternative_name().ok()??.value.general_names.contains(&GeneralName::IPAddress(&octets)))
}

/// Each image's content comes before the links that make it visible.
async fn storage(payload: &Payload) -> Result<Vec<File>> {
    let root = format!("{STORAGE}/docker/registry/v2");
    let mut files = Vec::new();
    for image in payload.images()? {
        let pieces = payload.bundle().pieces_of(image.bundled, None).await?;
        let repository = format!("{root}/repositories/{}", image.reference.repository);
        for blob in pieces.blobs.iter().chain(&pieces.manifests) {
            let hex = blob.digest.hex();
            let path = format!("{root}/blobs/sha256/{hex:.2}/{hex}/data");
            files.push(File { path, mode: 0o644, content: FileContent::Stored(blob.clone()) });
        }
        let link = |folder: &str, to: &Extent| {
            File::public(format!("{repository}/{folder}/sha256/{}/link", to.digest.hex()), to.digest.to_string())
        };
        files.extend(pieces.blobs.iter().map(|blob| link("_layers", blob)));
        files.extend(pieces.manifests.iter().map(|manifest| link("_manifests/revisions", manifest)));
        let tag = image.tag.iter().map(|tag| format!("{repository}/_manifests/tags/{tag}/current/link"));
        files.extend(tag.map(|path| File::public(path, image.bundled.digest())));
    }
    Ok(files)
}

/// What makes a node's containerd ask `registries` first.
pub(super) fn mirror_files(registries: &[Registry], payload: &Payload) -> Result<Vec<File>> {
    if registries.is_empty() {
        return Ok(Vec::new());
    }
    let trusted = format!("{MIRRORS}/{UNIT}.crt");
    let mirror = |Registry { address, .. }: &Registry| {
        format!("[host.\"https://{address}\"]\ncapabilities = [\"pull\", \"resolve\"]\nca = \"{trusted}\"\n")
    };
    let mirrors: String = registries.iter().map(mirror).collect();
    let origins: BTreeSet<_> = payload.images()?.into_iter().map(|image| image.reference.registry).collect();
    let files = origins.iter().map(|origin| File::public(format!("{MIRRORS}/{origin}/hosts.toml"), mirrors.as_str()));
    let certificates: String = registries.iter().map(|registry| registry.certificate.as_str()).collect();
    Ok([File::public(&trusted, certificates)].into_iter().chain(files).collect())
}

//! Signatures that `cosign sign --key` has put into a registry. No transparency log is asked.

use aws_lc_rs::signature::{self as algorithms, ParsedPublicKey, VerificationAlgorithm};
use base64::prelude::{BASE64_STANDARD, Engine};
use deployer_core::error::{Error, ErrorKind, Result};
use serde_json::Value;

use super::KeySource;
use crate::registry::{Descriptor, MAX_MANIFEST_SIZE, Manifest, Repository};
use crate::{Digest, Extent, Fetcher, fetch_error};

/// The layer of the old form. Its signature is in an annotation.
const SIMPLE_SIGNING: &str = "application/vnd.dev.cosign.simplesigning.v1+json";
const SIGNATURE_ANNOTATION: &str = "dev.cosignproject.cosign/signature";
/// The start of the type of the layer that cosign 3 writes. It holds a signed in-toto statement.
const SIGSTORE_BUNDLE: &str = "application/vnd.dev.sigstore.bundle";
const IN_TOTO: &str = "application/vnd.in-toto+json";
/// A statement of any other type is an attestation, such as a scan's result, and approves of nothing.
const SIGNS: &str = "https://sigstore.dev/cosign/sign/v1";
/// The most referrers of one manifest that are looked at, and the most layers of each.
const MAX_CANDIDATES: usize = 100;

/// With the larger curves, the hash depends on the version of cosign and on the key service. With an Ed25519 key,
/// cosign signs a hash of the message, which `aws-lc-rs` cannot check.
const ALGORITHMS: [&dyn VerificationAlgorithm; 6] = [
    &algorithms::ECDSA_P256_SHA256_ASN1,
    &algorithms::ECDSA_P384_SHA256_ASN1,
    &algorithms::ECDSA_P384_SHA384_ASN1,
    &algorithms::ECDSA_P521_SHA256_ASN1,
    &algorithms::ECDSA_P521_SHA512_ASN1,
    &algorithms::RSA_PKCS1_2048_8192_SHA256,
];

/// The public keys of a PEM file, such as `cosign.pub`. A signature by any one of them is enough.
pub struct CosignKey {
    name: String,
    digest: Digest,
    verifiers: Vec<ParsedPublicKey>,
}

/// What a search for a signature has found. A later variant says more.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Finding {
    Unsigned,
    ByAnotherKey,
    OfOtherContent,
    Valid,
}

impl CosignKey {
    pub async fn load(source: &KeySource) -> Result<Self> {
        source.read(Self::parse).await
    }

    fn parse(bytes: &[u8], name: String) -> Result<Self> {
        let blocks = pem::parse_many(deployer_core::yaml::decode(bytes, &name)?.as_bytes()).unwrap_or_default();
        let keys = blocks.iter().filter(|block| block.tag() == "PUBLIC KEY");
        let verifiers: Vec<_> = keys
            .flat_map(|key| ALGORITHMS.into_iter().filter_map(|it| ParsedPublicKey::new(it, key.contents()).ok()))
            .collect();
        if verifiers.is_empty() {
            return Err(Error::input("this is not an ECDSA or RSA public key in PEM form")
                .with_hint("give the cosign.pub of `cosign generate-key-pair`, or what `cosign public-key` prints"));
        }
        Ok(Self { name, digest: Digest::of(bytes), verifiers })
    }

    /// Fails unless this key has signed the manifest `subject` in `repository`.
    ///
    /// A signature that was found before comes from the cache, and is checked again.
    pub async fn verify(&self, fetcher: &Fetcher, repository: &Repository, subject: Digest) -> Result<()> {
        let (cache, cache_name) = (fetcher.cache().await?, format!("signature {subject} {}", self.digest));
        if let Some(holder) = cache.get_named(&cache_name).await.filter(|_| !fetcher.options().refresh)
            && matches!(self.search(repository, holder, subject).await, Ok(Finding::Valid))
        {
            return Ok(());
        }
        let mut best = Finding::Unsigned;
        for holder in holders(repository, subject).await.map_err(|error| error.context("cannot get its signature"))? {
            best = best.max(self.search(repository, holder.clone(), subject).await?);
            if best == Finding::Valid {
                return cache.remember(&cache_name, holder.digest).await;
            }
        }
        let problem = match best {
            Finding::Unsigned => "it has no cosign signature".to_owned(),
            Finding::ByAnotherKey => format!("none of its cosign signatures was made with {}", self.name),
            _ => "its cosign signature is for other content".to_owned(),
        };
        Err(fetch_error(problem).with_detail(format!("its manifest is {subject}")))
    }

    /// Looks through the layers of one manifest.
    async fn search(&self, repository: &Repository, holder: Extent, subject: Digest) -> Result<Finding> {
        let manifest = Manifest::parse(&holder.read().await?).unwrap_or_default();
        let mut best = Finding::Unsigned;
        for layer in manifest.layers.iter().flatten().filter(|it| it.size <= MAX_MANIFEST_SIZE).take(MAX_CANDIDATES) {
            let is_simple = layer.media_type == SIMPLE_SIGNING;
            if best != Finding::Valid && (is_simple || layer.media_type.starts_with(SIGSTORE_BUNDLE)) {
                let content = repository.blob(layer, "signature").await?.read().await?;
                best = best.max(match is_simple {
                    true => self.judge_simple(layer, &content, subject),
                    false => self.judge_bundle(&content, subject),
                });
            }
        }
        Ok(best)
    }

    fn judge_simple(&self, layer: &Descriptor, payload: &[u8], subject: Digest) -> Finding {
        let signature = layer.annotations.as_ref().and_then(|all| all.get(SIGNATURE_ANNOTATION));
        let is_signed = signature.is_some_and(|signature| self.has_signed(payload, signature));
        let claim: Value = serde_json::from_slice(payload).unwrap_or_default();
        Finding::of(is_signed, claim["critical"]["image"]["docker-manifest-digest"] == subject.to_string())
    }

    fn judge_bundle(&self, bundle: &[u8], subject: Digest) -> Finding {
        let bundle: Value = serde_json::from_slice(bundle).unwrap_or_default();
        let envelope = &bundle["dsseEnvelope"];
        let payload = BASE64_STANDARD.decode(envelope["payload"].as_str().unwrap_or_default()).unwrap_or_default();
        let statement: Value = serde_json::from_slice(&payload).unwrap_or_default();
        if statement["predicateType"] != SIGNS {
            return Finding::Unsigned;
        }
        // DSSE signs the payload together with its type.
        let message = [format!("DSSEv1 {} {IN_TOTO} {} ", IN_TOTO.len(), payload.len()).into_bytes(), payload].concat();
        let mut signatures = items(&envelope["signatures"]).iter().filter_map(|it| it["sig"].as_str());
        let is_about_subject = items(&statement["subject"]).iter().any(|it| it["digest"]["sha256"] == subject.hex());
        Finding::of(signatures.any(|signature| self.has_signed(&message, signature)), is_about_subject)
    }

    fn has_signed(&self, message: &[u8], base64: &str) -> bool {
        let signature = BASE64_STANDARD.decode(base64).unwrap_or_default();
        self.verifiers.iter().any(|verifier| verifier.verify_sig(message, &signature).is_ok())
    }
}

impl Finding {
    fn of(is_signed: bool, is_about_subject: bool) -> Self {
        match (is_signed, is_about_subject) {
            (false, _) => Self::ByAnotherKey,
            (true, false) => Self::OfOtherContent,
            (true, true) => Self::Valid,
        }
    }
}

/// The manifests that may hold a signature of `subject`: the one with its `.sig` tag, and its referrers.
async fn holders(repository: &Repository, subject: Digest) -> Result<Vec<Extent>> {
    let unless_absent = |found: Result<Extent>| match found {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        found => found.map(Some),
    };
    let tag = format!("sha256-{}", subject.hex());
    let mut holders = Vec::from_iter(unless_absent(repository.manifest_by_tag(&format!("{tag}.sig")).await)?);
    let index = match repository.referrers(subject).await {
        // A registry without that API keeps the same list under a tag.
        Err(error) if !error.is_retryable() => match unless_absent(repository.manifest_by_tag(&tag).await)? {
            Some(index) => Manifest::parse(&index.read().await?)?,
            None => Manifest::default(),
        },
        index => index?,
    };
    for referrer in index.children().iter().take(MAX_CANDIDATES) {
        holders.extend(unless_absent(repository.manifest_by_digest(referrer.digest).await)?);
    }
    Ok(holders)
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

//! A chart's `.prov` file: its `Chart.yaml` and the digest of its archive, signed with OpenPGP.

use deployer_core::error::Result;
use deployer_core::yaml;
use serde_json::Value;
use url::Url;

use super::Keyring;
use crate::{Digest, Extent, Fetcher, fetch_error, quote};

pub const MAX_PROVENANCE_SIZE: u64 = 4 << 20;

impl Fetcher {
    /// Downloads the provenance file that lies beside the archive at `archive`.
    pub async fn provenance_of(&self, archive: &Url) -> Result<Extent> {
        let mut url = archive.clone();
        url.set_path(&format!("{}.prov", archive.path()));
        self.latest(&url, MAX_PROVENANCE_SIZE).await
    }
}

impl Keyring {
    /// Fails unless one of these keys has signed `provenance`, and that gives `digest` for the archive `file_name`.
    pub fn verify_provenance(&self, provenance: &[u8], file_name: &str, digest: Digest) -> Result<()> {
        let signed = self.signed_text(&String::from_utf8_lossy(provenance))?;
        let sums = signed.split("\n...\n").nth(1).unwrap_or_default();
        let sums: Value = yaml::first_document(sums, "").ok().flatten().unwrap_or_default();
        match sums["files"][file_name].as_str() {
            Some(signed) if signed == digest.to_string() => Ok(()),
            Some(signed) => Err(fetch_error("the archive is not the one that was signed")
                .with_detail(format!("signed {}\nfound  {digest}", quote(signed)))),
            None => {
                let names = sums["files"].as_object().into_iter().flatten().map(|(name, _)| quote(name));
                let listed: String = names.take(3).map(|name| format!("it is for {name}\n")).collect();
                Err(fetch_error(format!("its provenance file is not for {}", quote(file_name))).with_detail(listed))
            }
        }
    }
}

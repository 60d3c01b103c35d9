//! Reads the files that values name: local ones, URLs, and standard input.

use std::path::Path;
use std::sync::OnceLock;

use deployer_core::error::{Error, Location, Result};
use deployer_core::files::read_bounded;
use deployer_fetch::sops::Decryptor;
use deployer_fetch::{is_url, without_secrets};

use crate::Downloader;

const MAX_BYTES: u64 = 32 << 20;
const STANDARD_INPUT: &str = "<stdin>";

#[derive(Default)]
pub(super) struct Files {
    pub downloader: Downloader,
    pub decryptor: Decryptor,
}

impl Files {
    /// What messages call the file, and its text for a parser.
    pub fn named_text(&self, path: &Path) -> Result<(String, String)> {
        let name = name_of(path);
        let text = self.decryptor.file_text(&self.bytes(path)?, &name)?.into_owned();
        Ok((name, text))
    }

    /// A file for `--set-file`. Unless it is encrypted, no byte changes.
    pub fn whole_text(&self, path: &Path) -> Result<String> {
        let name = name_of(path);
        String::from_utf8(self.decryptor.file_content(&self.bytes(path)?, &name)?.into_owned()).map_err(|_| {
            Error::input("the file is not UTF-8 text")
                .at(Location::new(name))
                .with_hint("encode a binary file as base64 first")
        })
    }

    fn bytes(&self, path: &Path) -> Result<Vec<u8>> {
        // Standard input can be read only once, but values may be resolved again.
        static READ_ONCE: OnceLock<Result<Vec<u8>>> = OnceLock::new();
        if path.as_os_str() == "-" {
            return READ_ONCE
                .get_or_init(|| read_bounded(Ok(std::io::stdin()), Path::new(STANDARD_INPUT), MAX_BYTES))
                .clone();
        }
        match path.to_str().filter(|text| is_url(text)) {
            Some(url) => read_bounded(Ok(&self.downloader.file(url)?[..]), Path::new(&without_secrets(url)), MAX_BYTES),
            None => read_bounded(std::fs::File::open(path), path, MAX_BYTES),
        }
    }
}

fn name_of(path: &Path) -> String {
    if path.as_os_str() == "-" { STANDARD_INPUT.into() } else { without_secrets(&path.to_string_lossy()) }
}

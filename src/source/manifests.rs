//! Objects from the files that a user has named.

use std::path::Path;

use crate::error::{Error, Result};
use crate::manifest::{self, Object};
use crate::sops::{self, Decryptor};

/// What messages call a file, and its content as it is stored.
type StoredFile = (String, Vec<u8>);

/// The objects of a file, of a folder or of a URL.
#[derive(Clone)]
pub(crate) struct Manifests {
    pub objects: Vec<Object>,
    /// The files themselves if any of them is encrypted, as the objects may then not be written anywhere.
    #[cfg_attr(not(feature = "bundle"), expect(dead_code))]
    pub stored: Option<Vec<StoredFile>>,
}

impl Manifests {
    /// Reads a file, or the YAML and JSON files in and below a folder, in the order of their names.
    pub fn load(path: &Path, decryptor: &Decryptor) -> Result<Self> {
        let mut files = Vec::new();
        for file in manifest::files_at(path)? {
            let bytes = std::fs::read(&file).map_err(|error| Error::io("read the file", &file, &error))?;
            files.push((file.display().to_string(), bytes));
        }
        Self::read(files, decryptor)
    }

    pub fn read(files: Vec<StoredFile>, decryptor: &Decryptor) -> Result<Self> {
        let mut objects = Vec::new();
        for (name, bytes) in &files {
            objects.extend(manifest::parse(&decryptor.file_text(bytes, name)?, name)?);
        }
        let has_encrypted = files.iter().any(|(_, bytes)| sops::is_encrypted(bytes));
        Ok(Self { objects, stored: has_encrypted.then_some(files) })
    }
}

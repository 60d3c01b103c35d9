//! All that the reader needs of the machine that it runs on.

use deployer_core::error::{Error, Result};

/// Gives the reader files, variables, programs and decryption, or refuses them.
///
/// A path is either absolute, or relative to the same folder as the path that the reader was started with.
pub trait Host {
    /// What messages call the file at `path`.
    fn label(&self, path: &str) -> String;

    /// What is at `path`, if anything is. Links are followed.
    fn kind(&self, path: &str) -> Result<Option<FileKind>>;

    /// The names in a folder, in any order.
    fn list(&self, folder: &str) -> Result<Vec<String>>;

    /// The content of a file, or of an HTTP or HTTPS URL.
    fn read(&self, path: &str) -> Result<Vec<u8>>;

    /// The text of a file, which is decrypted if SOPS has encrypted it.
    fn decrypt(&self, content: &[u8], label: &str) -> Result<String>;

    /// Builds a kustomization that has the keys in `overlay`, and the one in `folder` as its base. Returns YAML.
    fn kustomize(&self, folder: &str, overlay: &serde_json::Map<String, serde_json::Value>) -> Result<Vec<u8>>;

    /// An environment variable. It is an error if the helmfile may not read them.
    fn variable(&self, name: &str) -> Result<Option<String>>;

    /// An environment variable that the helmfile does not ask for, so that it can do without.
    fn setting(&self, name: &str) -> Option<String> {
        self.variable(name).ok().flatten()
    }

    /// Runs a program to its end, and returns its standard output. It is an error if the program fails.
    fn run(&self, command: &Command, input: &[u8], purpose: Purpose) -> Result<Vec<u8>>;

    /// Is told of values that no output may show.
    fn hide(&self, secrets: &serde_json::Value);

    /// Is told of what the user should know, and what does not stop the reading.
    fn warn(&self, message: String);

    /// Is told of a fault that only an installation would stumble over. The reading goes on if this returns `Ok`.
    fn cannot_install(&self, error: Error) -> Result<()>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    File,
    Folder,
}

/// A program to run. No shell reads its arguments.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Command {
    pub program: String,
    pub arguments: Vec<String>,
    /// Variables to add to those of this process.
    pub variables: Vec<(String, String)>,
    pub folder: String,
}

/// Why a program is run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// The helmfile chose the program, which may do anything.
    Exec,
    /// `vals` looks secrets up, and changes nothing.
    Lookup,
}

//! Files that the real `sops` has encrypted, secret variables, and what shows of them.

mod apps;
mod example;
mod stacks;

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};

use crate::support::{Cmd, Outcome, Scratch, repo};

/// Every secret value in these tests has this in it, and nothing else does.
const MARK: &str = "hush-";

/// The key of the example, which serves the other tests too.
fn key_file() -> PathBuf {
    repo("examples/platform/example-only-age-key.txt")
}

pub fn key() -> String {
    std::fs::read_to_string(key_file()).unwrap()
}

fn recipient() -> String {
    key().lines().find_map(|line| line.strip_prefix("# public key: ")).unwrap().to_owned()
}

/// Puts the key where `sops` looks by default, and returns that path.
pub fn install_key(scratch: &Scratch) -> PathBuf {
    scratch.write(scratch.home().join(".config/sops/age/keys.txt"), key())
}

fn sops(scratch: &Scratch, args: &str) -> Cmd {
    scratch.command("sops", args).env("SOPS_DISABLE_VERSION_CHECK", "1")
}

/// Writes `text` to `path`, encrypted for the key. The name of the file gives its format.
pub fn encrypt(scratch: &Scratch, path: &str, text: impl AsRef<[u8]>) {
    let recipient = recipient();
    scratch.write(path, text);
    sops(scratch, &format!("encrypt --in-place --age {recipient} {path}")).ok();
}

/// Fails if `text` holds `secret`, as it stands or at any place in base64.
#[track_caller]
fn assert_lacks(text: &str, secret: &str, place: impl std::fmt::Display) {
    let encoded = (0..3).map(|skipped| {
        let bytes = &secret.as_bytes()[skipped..];
        BASE64_STANDARD_NO_PAD.encode(bytes)[..bytes.len() * 4 / 3].to_owned()
    });
    for form in encoded.filter(|form| form.len() >= 6).chain([secret.to_owned()]) {
        assert!(!text.contains(&form), "{place} shows {secret} as {form}:\n{text}");
    }
}

#[track_caller]
fn masked(outcome: Outcome) -> Outcome {
    assert_lacks(&format!("{}{}", outcome.stdout, outcome.stderr), MARK, "the output");
    outcome
}

/// Fails if any file in or below `folder` holds one of `secrets`.
#[track_caller]
fn assert_no_file_holds(folder: &Path, secrets: &[&str]) {
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            assert_no_file_holds(&path, secrets);
        } else {
            let text = String::from_utf8_lossy(&std::fs::read(&path).unwrap()).into_owned();
            secrets.iter().for_each(|secret| assert_lacks(&text, secret, path.display()));
        }
    }
}

/// A chart that spills the value `note` into a ConfigMap, in several forms, and into its notes.
fn write_chart(scratch: &Scratch) {
    scratch.write("chart/Chart.yaml", "{apiVersion: v2, name: spill, version: 1.0.0}");
    scratch.write("chart/values.yaml", "policy: IfNotPresent");
    scratch.write("chart/templates/NOTES.txt", "Log in with {{ .Values.note }}.");
    scratch.write(
        "chart/templates/map.yaml",
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Release.Name }} }\ndata:
  note: {{ required \"give a note\" .Values.note | quote }}
  encoded: {{ print \"x\" .Values.note | b64enc }}
  loud: {{ upper .Values.note | quote }}
  others: {{ omit .Values \"note\" | toJson | quote }}\n",
    );
}

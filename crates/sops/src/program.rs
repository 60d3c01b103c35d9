//! Has the user's `sops` decrypt a file whose keys are in a key service, in PGP or in a plugin.

use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Output, Stdio};

use deployer_core::error::{Error, ErrorKind, Location, Result};

use crate::file::{EncryptedFile, tampered};

/// The exit codes of `sops` for a value that does not decrypt, and for a MAC that is wrong or missing.
const TAMPERED: [i32; 3] = [25, 51, 52];
const MOST_LINES: usize = 40;

/// The plain text. The inner error says that `sops` or the key is missing, and the outer one that the file is damaged.
pub(crate) fn decrypt(file: &EncryptedFile) -> Result<Result<String>> {
    let failed = |error: Error| error.with_kind(ErrorKind::Program).with_detail(file.metadata.describe_keys());
    let output = match run(file) {
        Ok(output) => output,
        Err(why) if why.kind() == io::ErrorKind::NotFound => {
            let error = failed(Error::input("decrypting the file needs the program `sops`, which is not on PATH"));
            return Ok(
                Err(error.with_hint("install sops, or add an age key to the file with `sops rotate --add-age`")),
            );
        }
        Err(why) => return Ok(Err(failed(Error::io("run it", Path::new("sops"), &why)))),
    };
    match output.status.code() {
        Some(0) => Ok(Ok(String::from_utf8_lossy(&output.stdout).into_owned())),
        Some(code) if TAMPERED.contains(&code) => Err(tampered("the file").at(Location::new(file.name))),
        _ => {
            let words = String::from_utf8_lossy(&output.stderr);
            let lines: Vec<_> = words.lines().filter(|line| !line.trim().is_empty()).take(MOST_LINES).collect();
            Ok(Err(failed(Error::input("`sops` could not get a key for the file")).with_detail(lines.join("\n"))))
        }
    }
}

/// Both the encrypted and the plain text go through pipes.
fn run(file: &EncryptedFile) -> io::Result<Output> {
    let format = if file.is_json() { "json" } else { "yaml" };
    let mut child = Command::new("sops")
        .args(["--decrypt", "--input-type", format, "--output-type", format, "/dev/stdin"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let input = child.stdin.take();
    std::thread::scope(|scope| {
        // If `sops` stops reading, its exit code says why.
        scope.spawn(move || input.map(|mut input| input.write_all(file.text.as_bytes())));
        child.wait_with_output()
    })
}

//! The forms that OpenPGP takes in text.

use base64::prelude::{BASE64_STANDARD, Engine};

/// The content of all blocks of this kind in `text`, one after the other. `None` if there is none, or one is damaged.
pub(super) fn blocks(text: &str, kind: &str) -> Option<Vec<u8>> {
    let (begin, end) = (format!("-----BEGIN PGP {kind}-----"), format!("-----END PGP {kind}-----"));
    let mut content = Vec::new();
    for block in text.split(&begin).skip(1) {
        let lines = block.split_once(&end)?.0.lines().map(str::trim);
        // Headers have a colon, and the optional checksum is `=` and four digits.
        let data = lines.filter(|line| !(line.contains(':') || line.len() == 5 && line.starts_with('=')));
        content.extend(BASE64_STANDARD.decode(data.collect::<String>()).ok()?);
    }
    Some(content).filter(|content| !content.is_empty())
}

/// The lines of a cleartext-signed message as its signatures cover them, and the packets of those signatures.
pub(super) fn cleartext(message: &str) -> Option<(Vec<&str>, Vec<u8>)> {
    let (_, rest) = message.split_once("-----BEGIN PGP SIGNED MESSAGE-----")?;
    let (text, signatures) = rest.split_at(rest.find("\n-----BEGIN PGP SIGNATURE-----")? + 1);
    let after_headers = text.lines().skip(1).skip_while(|line| !line.trim().is_empty()).skip(1);
    let lines = after_headers.map(|line| line.strip_prefix("- ").unwrap_or(line).trim_end_matches([' ', '\t']));
    Some((lines.collect(), blocks(signatures, "SIGNATURE")?))
}

//! Keys, certificates and ciphers are random, so each is checked by having another program use it.

use data_encoding::BASE64;
use rcgen::{CertificateParams, KeyPair};
use x509_parser::certificate::X509Certificate;
use x509_parser::extensions::ParsedExtension;

use super::Tool::{Deployer, Helm};
use super::{Snippets, render};

/// A template expression for `text`.
fn literal(text: &str) -> String {
    format!("(b64dec \"{}\")", BASE64.encode(text.as_bytes()))
}

fn custom(certificate: &str, key: &str) -> String {
    format!("(buildCustomCert (b64enc {}) (b64enc {}))", literal(certificate), literal(key))
}

fn with_certificate<T>(text: &str, look: impl FnOnce(&X509Certificate) -> T) -> T {
    look(&x509_parser::parse_x509_certificate(pem::parse(text).unwrap().contents()).unwrap().1)
}

fn assert_signed_by(certificate: &str, authority: &str) {
    with_certificate(certificate, |certificate| {
        with_certificate(authority, |authority| {
            assert_eq!(certificate.issuer().as_raw(), authority.subject().as_raw());
            certificate.verify_signature(Some(authority.public_key())).unwrap();
        });
    });
}

/// All that a certificate says, but for its serial number and the time at which it was made.
fn content(text: &str) -> String {
    with_certificate(text, |certificate| {
        let validity = certificate.validity();
        let hours = (validity.not_after.timestamp() - validity.not_before.timestamp() + 60) / 3600;
        let names = (certificate.subject().as_raw(), certificate.issuer().as_raw());
        let (algorithm, key) = (&certificate.signature_algorithm, certificate.public_key().raw);
        format!("{hours} h, {names:?}, {algorithm:?}, {key:?}, {:?}", certificate.extensions())
    })
}

#[test]
fn each_decrypts_what_the_other_encrypts() {
    for (writer, reader) in [(Helm, Deployer), (Deployer, Helm)] {
        let [sealed, again] = render(writer, [r#"{{ encryptAES "key" "a secret of more than one block" }}"#; 2]);
        assert_ne!(sealed, again);
        assert_eq!(
            render(reader, [&format!(r#"{{{{ decryptAES "key" "{sealed}" }}}}"#)]),
            ["a secret of more than one block"]
        );
    }
}

#[test]
fn password_hashes_verify() {
    let [hash, line] = render(Deployer, [r#"{{ bcrypt "sécret" }}"#, r#"{{ htpasswd "user" "sécret" }}"#]);
    assert!(bcrypt::verify("sécret", &hash).unwrap());
    assert!(bcrypt::verify("sécret", line.strip_prefix("user:").unwrap()).unwrap());
    assert!(!line.ends_with(&hash), "each hash has a salt of its own");
}

#[test]
fn certificates_for_the_same_keys_say_what_helms_say() {
    let [rsa, ecdsa, ed25519] = render(
        Deployer,
        [r#"{{ (genCA "" 1).Key }}"#, r#"{{ genPrivateKey "ecdsa" }}"#, r#"{{ genPrivateKey "ed25519" }}"#],
    );
    let rsa_as_pkcs8 = KeyPair::generate_for(&rcgen::PKCS_RSA_SHA256).unwrap().serialize_pem();
    let p384 = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384).unwrap().serialize_pem();
    for key in [rsa, ecdsa, ed25519, rsa_as_pkcs8, p384].map(|key| literal(&key)) {
        let names = r#"(list "10.0.0.1" "::1" "::ffff:10.0.0.2") (list "a.test" "*.b.test")"#;
        let ca = format!(r#"(genCAWithKey "Our CA" 36500 {key})"#);
        let snippets = [
            &format!("{{{{ {ca}.Key }}}}"),
            &format!("{{{{ {ca}.Cert }}}}"),
            &format!(r#"{{{{ (genSignedCertWithKey "*.é_" {names} 30 {ca} {key}).Cert }}}}"#),
            &format!(r#"{{{{ (genSelfSignedCertWithKey "" {names} -1 {key}).Cert }}}}"#),
        ]
        .map(String::clone);
        let [expected, actual] = [Helm, Deployer].map(|tool| render(tool, snippets.each_ref().map(String::as_str)));
        assert_eq!(actual[0], expected[0]);
        for (actual, expected) in actual.iter().zip(&expected).skip(1) {
            assert_eq!(content(actual), content(expected));
        }
        assert_signed_by(&actual[2], &actual[1]);
        assert_signed_by(&actual[3], &actual[3]);
    }
}

#[test]
fn each_signs_with_the_others_authority() {
    for (first, second) in [(Helm, Deployer), (Deployer, Helm)] {
        // The leaf is read first, so the CA is made on its behalf.
        let [chain] = render(
            first,
            [r#"{{ $ca := genCA "ca" 9 }}{{ (genSignedCert "a" nil nil 1 $ca).Cert }}|{{ $ca.Cert }}|{{ $ca.Key }}"#],
        );
        let [leaf, authority, key] = chain.split('|').collect::<Vec<_>>().try_into().unwrap();
        assert_signed_by(leaf, authority);
        let [other] =
            render(second, [&format!(r#"{{{{ (genSignedCert "b" nil nil 1 {}).Cert }}}}"#, custom(authority, key))]);
        assert_signed_by(&other, authority);
        with_certificate(&other, |certificate| {
            assert!(certificate.validity().is_valid() && !certificate.is_ca());
            let mut extensions = certificate.extensions().iter().map(|extension| extension.parsed_extension());
            assert!(extensions.any(|extension| matches!(extension, ParsedExtension::AuthorityKeyIdentifier(_))));
        });
    }
}

#[test]
fn helm_takes_our_large_rsa_and_dsa_keys() {
    let [rsa, dsa] = render(Deployer, [r#"{{ genPrivateKey "rsa" }}"#, r#"{{ genPrivateKey "dsa" }}"#]);
    assert!(
        rsa.starts_with("-----BEGIN RSA PRIVATE KEY-----\n") && dsa.starts_with("-----BEGIN DSA PRIVATE KEY-----\n")
    );
    let [authority] = render(Helm, [&format!(r#"{{{{ (genCAWithKey "ca" 1 {}).Cert }}}}"#, literal(&rsa))]);
    assert_eq!(with_certificate(&authority, |certificate| certificate.public_key().parsed().unwrap().key_size()), 4096);
    for tool in [Helm, Deployer] {
        assert_eq!(render(tool, [&format!("{{{{ {}.Key }}}}", custom(&authority, &dsa))]), [dsa.as_str()]);
    }
}

#[test]
fn an_authority_with_the_wrong_key_signs_nothing() {
    let [key, other] = [(); 2].map(|()| KeyPair::generate().unwrap());
    let authority = CertificateParams::default().self_signed(&key).unwrap().pem();
    let snippet = format!(r#"{{{{ genSignedCert "a" nil nil 1 {} }}}}"#, custom(&authority, &other.serialize_pem()));
    let snippets = Snippets::new(&[snippet]);
    snippets.command(Helm).fails_with("doesn't match");
    snippets.command(Deployer).fails_with("does not belong to its certificate");
}

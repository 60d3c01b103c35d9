//! Checks each result against aws-lc, which is a separate implementation.

use aws_lc_rs::encoding::{AsDer, EcPrivateKeyRfc5915Der, Pkcs8V1Der};
use aws_lc_rs::rsa::KeySize;
use aws_lc_rs::signature::{self, EcdsaKeyPair, Ed25519KeyPair, KeyPair, RsaKeyPair};
use rustls::crypto::SupportedKxGroup;
use rustls::crypto::aws_lc_rs::{ALL_KX_GROUPS, DEFAULT_KX_GROUPS};
use rustls::pki_types::PrivateKeyDer;
use rustls::{NamedGroup, SignatureScheme};

use super::{own_provider, signing};

fn server(name: NamedGroup) -> &'static dyn SupportedKxGroup {
    *ALL_KX_GROUPS.iter().find(|group| group.name() == name).unwrap()
}

#[test]
fn each_default_group_of_rustls_agrees_on_a_secret_with_a_fresh_key() {
    let groups = own_provider().kx_groups;
    assert_eq!(groups[0].name(), NamedGroup::X25519MLKEM768);
    for name in DEFAULT_KX_GROUPS.iter().map(|group| group.name()) {
        let group = groups.iter().find(|group| group.name() == name).unwrap();
        let (exchange, other) = (group.start().unwrap(), group.start().unwrap());
        assert!(exchange.pub_key().chunks(24).zip(other.pub_key().chunks(24)).all(|(a, b)| a.len() < 8 || a != b));
        let answer = server(name).start_and_complete(exchange.pub_key()).unwrap();
        assert_eq!(exchange.complete(&answer.pub_key).unwrap().secret_bytes(), answer.secret.secret_bytes());
    }
}

#[test]
fn a_server_without_ml_kem_can_answer_the_first_offer() {
    let exchange = own_provider().kx_groups[0].start().unwrap();
    let (name, share) = exchange.hybrid_component().unwrap();
    let answer = server(name).start_and_complete(share).unwrap();
    let secret = exchange.complete_hybrid_component(&answer.pub_key).unwrap();
    assert_eq!(secret.secret_bytes(), answer.secret.secret_bytes());
}

#[test]
fn a_share_that_is_empty_too_short_too_long_or_zero_is_refused() {
    for group in own_provider().kx_groups {
        let good = server(group.name()).start_and_complete(group.start().unwrap().pub_key()).unwrap().pub_key;
        for bad in [Vec::new(), good[1..].to_vec(), [&[4], &good[..]].concat(), vec![0; good.len()]] {
            assert!(group.start().unwrap().complete(&bad).is_err(), "{:?}, {} bytes", group.name(), bad.len());
        }
    }
}

#[test]
fn each_kind_of_key_makes_valid_signatures_in_each_of_its_schemes() {
    let (rsa, ed25519) = (RsaKeyPair::generate(KeySize::Rsa2048).unwrap(), Ed25519KeyPair::generate().unwrap());
    let rsa_pkcs8: Pkcs8V1Der = rsa.as_der().unwrap();
    // A PKCS #8 key of this size is 26 bytes of header, followed by the PKCS #1 key.
    let rsa_forms = [rsa_pkcs8.as_ref(), &rsa_pkcs8.as_ref()[26..]];
    let mut keys = Vec::from(rsa_forms.map(|der| (der.to_vec(), rsa.public_key().as_ref().to_vec(), 6)));
    keys.push((ed25519.to_pkcs8v1().unwrap().as_ref().to_vec(), ed25519.public_key().as_ref().to_vec(), 1));
    for curve in [
        &signature::ECDSA_P256_SHA256_ASN1_SIGNING,
        &signature::ECDSA_P384_SHA384_ASN1_SIGNING,
        &signature::ECDSA_P521_SHA512_ASN1_SIGNING,
    ] {
        let pair = EcdsaKeyPair::generate(curve).unwrap();
        let sec1: EcPrivateKeyRfc5915Der = pair.private_key().as_der().unwrap();
        for der in [pair.to_pkcs8v1().unwrap().as_ref(), sec1.as_ref()] {
            keys.push((der.to_vec(), pair.public_key().as_ref().to_vec(), 1));
        }
    }

    let provider = own_provider();
    for (der, public_key, expected_schemes) in keys {
        let key = provider.key_provider.load_private_key(PrivateKeyDer::try_from(der.clone()).unwrap()).unwrap();
        // A key that is left to aws-lc signs correctly too, but only after that library's slow seeding.
        let is_left_to_aws_lc =
            key.choose_scheme(&[SignatureScheme::ED25519, SignatureScheme::ECDSA_NISTP521_SHA512]).is_some();
        assert_eq!(signing::KeyPair::read(&der).is_none(), is_left_to_aws_lc);
        let mut schemes = 0;
        for (scheme, verifiers) in provider.signature_verification_algorithms.mapping {
            let Some(signer) = key.choose_scheme(&[*scheme]) else { continue };
            let signature = signer.sign(b"handshake").unwrap();
            assert!(verifiers[0].verify_signature(&public_key, b"handshake", &signature).is_ok(), "{scheme:?}");
            schemes += 1;
        }
        assert_eq!(schemes, expected_schemes, "{:?}", key.algorithm());
    }
}

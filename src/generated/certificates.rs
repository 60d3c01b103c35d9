//! Decides whether a certificate can be kept. It must have the same content and issuer, and must not expire soon.

use rcgen::{KeyPair, PublicKeyData};
use x509_parser::certificate::X509Certificate;

use super::draw::{Draw, Kind};
use super::former::EarlierValues;
use super::memory::Memory;
use super::places::Contents;
use super::reach::Reach;
use super::script::{Choice, TracedRender};
use super::tokens;
use crate::gotemplate::Call;
use crate::gotemplate::sprig::crypto::Pair;
use crate::manifest::Object;

const SECONDS_A_DAY: i64 = 86_400;

/// Whether a revision holds a certificate that a chart may have generated, and that is in the last third of its life.
pub(crate) fn is_renewal_due<'a>(objects: impl IntoIterator<Item = &'a Object>, memory: Option<&Memory>) -> bool {
    let mut remembered = memory.iter().flat_map(|it| &it.draws).filter(|draw| draw.kind() == Some(Kind::Certificate));
    // Those that a chart keeps by `lookup` are not remembered, but they are in its Secrets.
    remembered.any(|draw| read(&draw.value, is_due) == Some(true))
        || holds_due_certificate(&Contents::of_objects(objects, "", memory.is_none()))
}

pub(super) fn holds_due_certificate(contents: &Contents) -> bool {
    let mut certificates = contents.0.values().flat_map(tokens::certificates);
    certificates.any(|text| read(&text, |it| could_be_generated(it) && is_due(it)) == Some(true))
}

/// The earlier certificates that may stand for the draw at `position`, and whether another would but for its age.
pub(super) fn choose(
    position: usize,
    first: &TracedRender,
    reach: &Reach,
    former: &EarlierValues<'_>,
) -> (Choice, bool) {
    let draw = &first.trace.draws[position];
    let before: Vec<_> = reach.of(position).iter().filter_map(|occurrence| former.at(&occurrence.place)).collect();
    // The place decides which certificate it was. The record only adds a key that the Secrets do not hold.
    let mut earlier: Vec<String> = before.iter().flat_map(|(_, text)| tokens::certificates(text)).collect();
    earlier.retain(|text| says_the_same(text, &draw.text()));
    let count = earlier.len();
    earlier.retain(|text| read(text, is_due) == Some(false));
    let is_aged = earlier.len() < count;

    let remembered_keys = former.remembered.iter().map(|draw| draw.key.clone()).filter(|key| !key.is_empty());
    let keys: Vec<String> =
        before.iter().flat_map(|(_, text)| tokens::private_keys(text)).chain(remembered_keys).collect();
    let with_key = |certificate: String| {
        let key = keys.iter().find(|key| is_key_of(key, &certificate)).cloned().unwrap_or_default();
        Pair { certificate: certificate.into(), key: key.into() }
    };
    let needs_key = Pair::of(&draw.result)
        .and_then(|pair| tokens::last_full_line(&pair.key))
        .is_some_and(|needle| first.everything().0.values().any(|text| text.depth_of(needle).is_some()));
    let candidates = earlier.into_iter().map(with_key).filter(|pair| !(needs_key && pair.key.is_empty())).collect();
    (Choice::Certificate { candidates, checks_issuer: !has_unseen_issuer(draw, first, reach) }, is_aged)
}

/// Whether the certificate's CA is generated and appears nowhere in the output. Nobody can trust such a CA, so it does
/// not matter which one signs.
fn has_unseen_issuer(draw: &Draw, first: &TracedRender, reach: &Reach) -> bool {
    let Some(issuer) = draw.args.iter().find_map(Pair::of) else { return false };
    let position = first.trace.draws.iter().position(|other| other.text() == *issuer.certificate);
    position.is_some_and(|position| reach.of(position).is_empty())
}

/// The CA among the arguments of a call, if it has been made.
pub(super) fn signer<'a>(call: &Call<'a>) -> Option<&'a Pair> {
    call.args.iter().find_map(Pair::of)
}

/// Whether `pair` has the key and the issuer that `call` names.
pub(super) fn suits(pair: &Pair, call: &Call<'_>, checks_issuer: bool) -> bool {
    let given_key = call.args.last().and_then(|key| key.as_str()).filter(|_| call.name.ends_with("WithKey"));
    let is_signed_by = |ca: &Pair| {
        let verify = |ca: &X509Certificate<'_>| {
            read(&pair.certificate, |it| {
                it.issuer() == ca.subject() && it.verify_signature(Some(ca.public_key())).is_ok()
            })
        };
        read(&ca.certificate, verify) == Some(Some(true))
    };
    given_key.is_none_or(|key| is_key_of(key, &pair.certificate))
        && !(checks_issuer && call.name.starts_with("genSignedCert") && !signer(call).is_some_and(is_signed_by))
}

fn says_the_same(one: &str, other: &str) -> bool {
    let summary = |certificate: &X509Certificate<'_>| {
        let names = certificate.subject_alternative_name().ok().flatten().map(|names| &names.value.general_names);
        let mut names: Vec<String> = names.into_iter().flatten().map(ToString::to_string).collect();
        names.sort();
        let (start, end) = lifetime(certificate);
        (
            certificate.subject().to_string(),
            names,
            certificate.is_ca(),
            (end - start + SECONDS_A_DAY / 2) / SECONDS_A_DAY,
        )
    };
    read(one, summary).is_some_and(|one| Some(one) == read(other, summary))
}

fn is_key_of(key: &str, certificate: &str) -> bool {
    let key = pem::parse(key).ok().and_then(|block| KeyPair::try_from(block.contents()).ok());
    key.and_then(|key| read(certificate, |it| *it.public_key().subject_public_key.data == *key.der_bytes()))
        == Some(true)
}

fn is_due(certificate: &X509Certificate<'_>) -> bool {
    let (start, end) = lifetime(certificate);
    jiff::Timestamp::now().as_second() >= end - (end - start) / 3
}

/// Sprig's certificates have a common name and no other, which rules out those of public CAs.
fn could_be_generated(certificate: &X509Certificate<'_>) -> bool {
    let subject = certificate.subject();
    subject.iter_attributes().count() == subject.iter_common_name().count()
}

fn lifetime(certificate: &X509Certificate<'_>) -> (i64, i64) {
    (certificate.validity().not_before.timestamp(), certificate.validity().not_after.timestamp())
}

fn read<T>(text: &str, then: impl FnOnce(&X509Certificate<'_>) -> T) -> Option<T> {
    let block = pem::parse(text).ok()?;
    x509_parser::parse_x509_certificate(block.contents()).ok().map(|(_, certificate)| then(&certificate))
}

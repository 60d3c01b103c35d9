//! Generated certificates, their CAs, and the `caBundle` that trusts them.

use base64::prelude::{BASE64_STANDARD, Engine};
use x509_parser::parse_x509_certificate;

use super::{UNRELATED, secret};
use crate::support::Space;

const DRAWS: &str = "{{ $ca := genCA `ca` (int .Values.caDays) }}
{{ $leaf := genSignedCert `hook` nil (list .Values.host) (int .Values.days) $ca }}\n";

struct Webhook(Space);

#[derive(PartialEq, Debug)]
struct Issued {
    ca: String,
    certificate: String,
    key: String,
}

impl Webhook {
    /// A chart with a serving certificate in a Secret, whose CA is only in a webhook that has no rules.
    fn new() -> Self {
        let webhook = Self(Space::new());
        webhook.0.write("app/values.yaml", "{caDays: 3650, days: 365, host: hook.example}");
        webhook.write_chart(DRAWS);
        webhook
    }

    fn write_chart(&self, draws: &str) {
        let configuration = "---\napiVersion: admissionregistration.k8s.io/v1\nkind: ValidatingWebhookConfiguration
metadata:\n  name: {{ .Release.Namespace }}\nwebhooks:
  - {name: hook.example.com, admissionReviewVersions: [v1], sideEffects: None,
     clientConfig: {url: 'https://127.0.0.1:1', caBundle: {{ $ca.Cert | b64enc }} } }\n";
        let tls = secret("tls", &["tls.crt: {{ $leaf.Cert | quote }}", "tls.key: {{ $leaf.Key | quote }}"]);
        self.0.chart("app", "1.0.0", &[draws, &tls, configuration, UNRELATED]);
    }

    /// What the cluster has. The CA must have signed the certificate.
    #[track_caller]
    fn issued(&self) -> Issued {
        let webhook = self.0.get("ValidatingWebhookConfiguration", self.0.namespace());
        let bundle = BASE64_STANDARD.decode(webhook["webhooks"][0]["clientConfig"]["caBundle"].as_str().unwrap());
        let (ca, tls) = (String::from_utf8(bundle.unwrap()).unwrap(), self.0.values_of("tls"));
        let [ca_block, leaf_block] = [&ca, &tls["tls.crt"]].map(|text| pem::parse(text).unwrap());
        let [issuer, leaf] = [&ca_block, &leaf_block].map(|block| parse_x509_certificate(block.contents()).unwrap().1);
        leaf.verify_signature(Some(issuer.public_key())).expect("the CA has signed the certificate");
        Issued { ca, certificate: tls["tls.crt"].clone(), key: tls["tls.key"].clone() }
    }

    #[track_caller]
    fn after(&self, flags: &str) -> Issued {
        self.0.ensure(flags).ok();
        self.issued()
    }
}

#[test]
fn a_certificate_stays_and_follows_its_names_under_the_same_ca() {
    let webhook = Webhook::new();
    let first = webhook.after("");
    assert_eq!(webhook.after("--set unrelated=1"), first);
    assert_eq!(webhook.after("--reinstall"), first);
    webhook.0.assert_no_writes(|| webhook.after(""));

    let renamed = webhook.after("--set host=other.example");
    assert!(renamed.ca == first.ca && renamed.certificate != first.certificate);
    let regenerated = webhook.after("--set host=other.example --regenerate");
    assert!(regenerated.ca != first.ca && regenerated.key != renamed.key);
}

#[test]
fn helms_ca_stays_until_it_would_have_to_sign() {
    let webhook = Webhook::new();
    webhook.0.helm("install app ./app").ok();
    let first = webhook.issued();
    assert_eq!(webhook.after("--set unrelated=1"), first);
    assert_eq!(webhook.after("--set unrelated=2"), first);
    let renamed = webhook.after("--set host=other.example");
    assert!(renamed.ca != first.ca && renamed.certificate != first.certificate);
}

/// A certificate that lives for no days is always in the last third of its life.
#[test]
fn an_unchanged_run_renews_what_is_near_its_end() {
    let webhook = Webhook::new();
    let (first, second) = (webhook.after("--set days=0"), webhook.after("--set days=0"));
    assert!(second.ca == first.ca && second.certificate != first.certificate);

    let (first, second) = (webhook.after("--set caDays=0"), webhook.after("--set caDays=0"));
    assert!(second.ca != first.ca && second.certificate != first.certificate);
}

#[test]
fn a_certificate_that_the_chart_looks_up_is_renewed_too() {
    let space = Space::new();
    let found = "{{ $found := (lookup `v1` `Secret` .Release.Namespace `tls`).data | default dict }}\n";
    let lines = [
        "tls.crt: {{ get $found `tls.crt` | b64dec | default (genSelfSignedCert `a` nil nil 0).Cert | quote }}",
        "token: {{ get $found `token` | b64dec | default uuidv4 }}",
    ];
    space.chart("app", "1.0.0", &[found, &secret("tls", &lines)]);
    space.helm("install app ./app").ok();
    let first = space.values_of("tls");
    space.ensure("").ok();
    let second = space.values_of("tls");
    assert!(second["tls.crt"] != first["tls.crt"] && second["token"] == first["token"]);
}

/// A CA of 30 years and a certificate of 30 years, made `age` years ago, as the values `$ca` and `$leaf`.
fn made_years_ago(age: i32) -> String {
    let year = jiff::Timestamp::now().strftime("%Y").to_string().parse::<i32>().unwrap() - age;
    let parameters = |name: &str, names: Vec<String>| {
        let mut parameters = rcgen::CertificateParams::new(names).unwrap();
        parameters.distinguished_name.push(rcgen::DnType::CommonName, name);
        parameters.not_before = rcgen::date_time_ymd(year, 1, 1);
        parameters.not_after = parameters.not_before + std::time::Duration::from_secs(10_950 * 86_400);
        parameters
    };
    let mut ca = parameters("ca", Vec::new());
    ca.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    let ca = rcgen::CertifiedIssuer::self_signed(ca, rcgen::KeyPair::generate().unwrap()).unwrap();
    let key = rcgen::KeyPair::generate().unwrap();
    let leaf = parameters("hook", vec!["hook.example".into()]).signed_by(&key, &ca).unwrap();
    let (ca, leaf, key) = (ca.pem(), leaf.pem(), key.serialize_pem());
    format!("{{{{ $ca := dict `Cert` `{ca}` }}}}{{{{ $leaf := dict `Cert` `{leaf}` `Key` `{key}` }}}}\n")
}

#[test]
fn the_last_third_of_a_life_decides_and_a_ca_with_no_key_is_renewed_with_its_certificate() {
    for (age, is_renewed) in [(18, false), (21, true)] {
        let webhook = Webhook::new();
        webhook.write_chart(&made_years_ago(age));
        webhook.0.helm("install app ./app").ok();
        let old = webhook.issued();

        // A certificate that the chart does not generate is left alone, whatever its age.
        assert_eq!(webhook.after(""), old);
        webhook.0.assert_no_writes(|| webhook.after(""));

        webhook.write_chart(DRAWS);
        let new = webhook.after("--set caDays=10950,days=10950");
        assert_eq!((new.ca != old.ca, new.certificate != old.certificate), (is_renewed, is_renewed));
    }
}

//! `--verify`, on charts that Helm has signed with keys from GnuPG.

use deployer::{ChartApp, ChartSource};

use super::servers::{Registry, Web};
use super::{cached, package, write_chart};
use crate::support::{Cmd, Scratch, Space, block_on};

const ARCHIVE: &str = "www/web-1.0.0.tgz";
const PROVENANCE: &str = "www/web-1.0.0.tgz.prov";

/// GnuPG with the scratch home. Its agent is stopped when this is dropped.
pub struct Gpg(pub Scratch);

impl Gpg {
    pub fn run(&self, args: &str) -> Cmd {
        self.0.command("gpg", "--batch --yes --pinentry-mode loopback --passphrase=").args(args)
    }

    /// Makes a key, and writes `NAME.gpg` with its public half.
    pub fn generate(&self, name: &str, algorithm: &str) {
        self.run(&format!("--quick-generate-key {name} {algorithm} sign never")).ok();
        self.export(name);
    }

    fn export(&self, name: &str) {
        self.run(&format!("--output {name}.gpg --export {name}")).ok();
    }

    pub fn fingerprint(&self, name: &str) -> String {
        let listed = self.run(&format!("--with-colons --list-keys {name}")).ok().stdout;
        listed.lines().find_map(|line| line.strip_prefix("fpr:")).unwrap().replace(':', "")
    }

    /// Has this Helm package and sign a version of `web` into `www`.
    fn sign(&self, helm: &str, name: &str, version: &str) {
        self.run(&format!("--output secret.gpg --export-secret-keys {name}")).ok();
        // A list in Chart.yaml gives lines that start with a dash, which the signed text has to escape.
        write_chart(&self.0, "web", "web", version, "keywords: [one]\n");
        self.0.command(helm, format!("package web -d www --sign --key {name} --keyring secret.gpg")).ok();
    }

    /// Signs the text of the provenance file anew, with GnuPG itself.
    fn sign_again(&self, flags: &str) {
        self.run(&format!("--output text --decrypt {PROVENANCE}")).run();
        self.run(&format!("{flags} --output {PROVENANCE} --clearsign text")).ok();
    }
}

impl Drop for Gpg {
    fn drop(&mut self) {
        self.0.command("gpgconf", "--kill all").run();
    }
}

fn signed_by_alice(scratch: &Scratch) -> Gpg {
    let gpg = Gpg(scratch.clone());
    gpg.generate("alice", "ed25519");
    gpg.generate("other", "ed25519");
    gpg.sign("helm", "alice", "1.0.0");
    gpg
}

fn template(scratch: &Scratch, chart: &str, keyring: &str) -> Cmd {
    scratch.deployer(format!("template a {chart} --verify --keyring {keyring}"))
}

#[test]
fn every_kind_of_key_is_checked_as_helm_checks_it() {
    let scratch = Scratch::new();
    let gpg = Gpg(scratch.clone());
    let kinds =
        [("helm3", "rsa2048"), ("helm", "ed25519"), ("helm", "nistp256"), ("helm", "nistp384"), ("helm", "nistp521")];
    kinds.iter().for_each(|(_, kind)| gpg.generate(kind, kind));
    gpg.run("--output all.gpg --export").ok();
    gpg.run("--armor --output all.asc --export").ok();
    for (helm, kind) in kinds {
        gpg.sign(helm, kind, "1.0.0");
        scratch.helm(format!("verify {ARCHIVE} --keyring all.gpg")).ok();
        for keyring in ["all.gpg", "all.asc", "secret.gpg"] {
            template(&scratch, ARCHIVE, keyring).ok().prints("<web-1.0.0>");
        }
        scratch.write(PROVENANCE, scratch.read(PROVENANCE).replace("- one", "- two"));
        scratch.helm(format!("verify {ARCHIVE} --keyring all.gpg")).fails_with("openpgp");
        template(&scratch, ARCHIVE, "all.gpg").fails_with("its provenance file was changed after it was signed");
    }
}

#[test]
fn what_is_unsigned_wrongly_signed_or_changed_is_refused_before_any_write() {
    let space = Space::new();
    let _gpg = signed_by_alice(&space);
    let refused = |args: &str, why: &str| {
        space.assert_no_writes(|| space.deployer(format!("ensure-chart web {args}")).fails_with(why));
    };
    let verified = format!("{ARCHIVE} --verify --keyring alice.gpg");
    refused(&format!("{ARCHIVE} --keyring other.gpg"), "which is not in other.gpg");
    refused(&format!("{ARCHIVE} --verify"), "pubring.gpg: cannot read the public key");
    refused("web --verify --keyring alice.gpg", "a folder cannot be signed");
    refused(&format!("{ARCHIVE} --verify --keyring"), "--keyring");
    let keybox = space.home().join(".gnupg/pubring.kbx");
    refused(&format!("{ARCHIVE} --keyring {}", keybox.display()), "`gpg --export > FILE` writes a keyring");

    let (archive, provenance) = (std::fs::read(space.path(ARCHIVE)).unwrap(), space.read(PROVENANCE));
    package(&space, "www", "web", "1.0.0");
    refused(&verified, "the archive is not the one that was signed");
    space.write(ARCHIVE, archive);
    space.write(PROVENANCE, &provenance[..provenance.len() - 40]);
    refused(&verified, "is not a signed OpenPGP message");
    std::fs::remove_file(space.path(PROVENANCE)).unwrap();
    refused(&verified, "the chart is not signed");

    space.write(PROVENANCE, provenance.replace('\n', "\r\n"));
    std::fs::copy(space.path("alice.gpg"), space.home().join(".gnupg/pubring.gpg")).unwrap();
    space.deployer(format!("ensure-chart web {ARCHIVE} --verify")).ok();
    assert!(space.exists("ConfigMap", "web"));

    let render = |keyring| {
        let source = ChartSource::from(space.path(ARCHIVE)).keyring_bytes(std::fs::read(space.path(keyring)).unwrap());
        block_on(ChartApp::new("web", source).render())
    };
    assert!(render("alice.gpg").unwrap().contains("<web-1.0.0>"));
    assert!(render("other.gpg").unwrap_err().message().contains("not in the keys that were given"));
}

#[test]
fn a_subkey_may_sign_and_a_key_that_is_revoked_or_has_expired_may_not() {
    let scratch = Scratch::new();
    let gpg = signed_by_alice(&scratch);
    let alice = gpg.fingerprint("alice");
    gpg.run(&format!("--quick-add-key {alice} ed25519 sign never")).ok();
    gpg.sign_again("--local-user alice");
    template(&scratch, ARCHIVE, "alice.gpg").fails_with("which is not in alice.gpg");
    gpg.export("alice");
    template(&scratch, ARCHIVE, "alice.gpg").ok();

    let revocation = scratch.read(scratch.home().join(format!(".gnupg/openpgp-revocs.d/{alice}.rev")));
    gpg.run("--import").stdin(revocation.replace(":-----BEGIN", "-----BEGIN")).ok();
    gpg.export("alice");
    template(&scratch, ARCHIVE, "alice.gpg").fails_with("which has been revoked");

    let back_then = "--faked-system-time 20200101T000000!";
    gpg.run(&format!("{back_then} --quick-generate-key old ed25519 sign 1y")).ok();
    gpg.sign_again(&format!("{back_then} --local-user old"));
    gpg.export("old");
    scratch.helm(format!("verify {ARCHIVE} --keyring old.gpg")).fails_with("expired");
    template(&scratch, ARCHIVE, "old.gpg").fails_with("which has expired");
}

#[test]
fn a_download_is_checked_also_from_the_cache_and_offline() {
    let scratch = Scratch::new();
    let _gpg = signed_by_alice(&scratch);
    package(&scratch, "www", "web", "0.9.0");
    scratch.helm("repo index www").ok();
    let (web, registry) = (Web::start(&scratch, ""), Registry::open());
    let sources = |version: &str| {
        [
            format!("web --repo {} --version {version}", web.url),
            format!("{}/web-{version}.tgz --version {version}", web.url),
            format!("oci://{}/charts/web:{version} --plain-http", registry.host),
        ]
    };
    for version in ["0.9.0", "1.0.0"] {
        scratch.helm(format!("push www/web-{version}.tgz oci://{}/charts --plain-http", registry.host)).ok();
    }
    let (unsigned, signed) = (sources("0.9.0"), sources("1.0.0"));
    for (unsigned, signed) in unsigned.iter().zip(&signed) {
        // What a run without `--verify` has cached proves nothing.
        for source in [unsigned, signed] {
            scratch.deployer(format!("template a {source}")).ok();
        }
        template(&scratch, unsigned, "alice.gpg").fails_with("the chart is not signed");
        template(&scratch, unsigned, "alice.gpg").arg("--offline").run().exits_with(1);
        template(&scratch, signed, "other.gpg").fails_with("which is not in other.gpg");
        template(&scratch, signed, "alice.gpg").ok();
    }
    template(&scratch, &signed[0], "alice.gpg").args("--save-to kept.tgz").ok();
    drop((web, registry));

    for source in &signed {
        template(&scratch, source, "alice.gpg").ok().prints("<web-1.0.0>");
        template(&scratch, source, "alice.gpg").arg("--offline").ok();
        template(&scratch, source, "other.gpg").arg("--offline").fails_with("which is not in other.gpg");
    }
    let forged = std::fs::read(package(&scratch, "forged", "web", "1.0.0")).unwrap();
    cached(&scratch, "blobs/sha256").into_iter().for_each(|blob| drop(scratch.write(blob, &forged)));
    template(&scratch, &signed[0], "alice.gpg").arg("--offline").fails_with("is not in the cache");

    template(&scratch, &signed[0], "alice.gpg").args("--save-to kept.tgz --offline").ok();
    scratch.write("kept.tgz", forged);
    template(&scratch, &signed[0], "alice.gpg").args("--save-to kept.tgz").fails_with("not the one that was signed");
}

#[test]
fn a_step_takes_the_same_keys_and_a_bundle_holds_only_what_has_passed() {
    let space = Space::new();
    let _gpg = signed_by_alice(&space);
    let write = |keys: &str| {
        let steps =
            format!("- {{name: first, chart: web}}\n- {{name: web, release: second, chart: {ARCHIVE}, {keys}}}");
        space.write("stack.yaml", format!("apiVersion: deployer/v1\nkind: Stack\nname: a\nsteps:\n{steps}"));
    };
    let render = |flags: &str| space.deployer("ensure-stack -f stack.yaml --render").args(flags);
    write("verify: false, keyring: other.gpg");
    space.deployer("bundle create -f stack.yaml --to unchecked.tar").ok();
    write("keyring: other.gpg");
    space.assert_no_writes(|| space.deployer("ensure-stack -f stack.yaml").fails_with("which is not in other.gpg"));
    space.deployer("bundle create -f stack.yaml --to site.tar").fails_with("which is not in other.gpg");
    render("--bundle unchecked.tar").fails_with("which is not in other.gpg");
    write("verify: true, keyring: alice.gpg");
    render("").ok();
    space.deployer("bundle create -f stack.yaml --to site.tar").ok();
    std::fs::remove_file(space.path("alice.gpg")).unwrap();
    space.deployer("ensure-stack --bundle site.tar --render").ok().prints("<web-1.0.0>");
}

#[test]
fn a_server_cannot_pass_off_another_signed_version() {
    let scratch = Scratch::new();
    let _gpg = signed_by_alice(&scratch);
    for file in [ARCHIVE, PROVENANCE] {
        std::fs::rename(scratch.path(file), scratch.path(file.replace("1.0.0", "2.0.0"))).unwrap();
    }
    let web = Web::start(&scratch, "");
    let refusal = template(&scratch, &format!("{}/web-2.0.0.tgz", web.url), "alice.gpg").run();
    refusal.fails_with("its provenance file is not for web-2.0.0.tgz").says("it is for web-1.0.0.tgz");
}

//! Random values across the upgrades of a release that deployer installed.

use super::{UNRELATED, secret, workload};
use crate::support::Space;
use crate::support::fixtures::job;

/// One of each random function, as charts use them.
pub(super) const EVERY_FORM: [&str; 14] = [
    "plain: {{ randAlphaNum 16 | quote }}",
    "short: {{ randNumeric 4 | quote }}",
    "lower: {{ randAlpha 12 | lower | quote }}",
    "cut: {{ randAlphaNum 40 | trunc 12 | quote }}",
    "ascii: {{ randAscii 20 | b64enc | quote }}",
    "bytes: {{ randBytes 24 | quote }}",
    "number: {{ randInt 5 500000 | quote }}",
    "uuid: {{ uuidv4 | replace `-` `` | quote }}",
    "joined: {{ printf `%s%s` (randAlpha 1) (randAlphaNum 15) | quote }}",
    "shuffled: {{ printf `%s-%s` (randAlpha 3) (randNumeric 9) | shuffle | quote }}",
    "hashed: {{ randAlphaNum 32 | sha256sum | trunc 40 | quote }}",
    "key: {{ genPrivateKey `ecdsa` | quote }}",
    "sealed: {{ encryptAES `key` `text` | quote }}",
    "file: {{ printf `level = %v\na = %s\nb = %s\n` 1 (randAlphaNum 9) (randAlphaNum 9) | quote }}",
];

#[test]
fn every_generated_value_survives_values_versions_and_a_reinstall() {
    let space = Space::new();
    let hidden = secret("hidden", &["a: {{ randAlphaNum 9 | b32enc | quote }}"]);
    space.chart("app", "1.0.0", &[&secret("all", &EVERY_FORM), &hidden, UNRELATED]);
    space.ensure("").ok();
    let both = || [space.values_of("all"), space.values_of("hidden")];
    let first = both();

    space.ensure("--set unrelated=1").ok().prints("revision 2: 1 configured");
    assert_eq!(both(), first);

    // The order of the draws is no identity.
    let reversed = Vec::from_iter(EVERY_FORM.into_iter().rev());
    let earlier = secret("earlier", &["a: {{ randAlphaNum 16 | quote }}"]);
    space.chart("app", "2.0.0", &[&earlier, &hidden, &secret("all", &reversed), UNRELATED]);
    space.ensure("").ok();
    assert_eq!(both(), first);
    assert_ne!(space.values_of("earlier")["a"], first[0]["plain"]);

    space.ensure("--reinstall").ok().prints("installed as revision 1");
    assert_eq!(both(), first);
    space.assert_no_writes(|| space.ensure("").ok());
}

#[test]
fn every_place_of_a_password_stays_consistent_and_no_pod_restarts() {
    let space = Space::new();
    let shared = [
        "{{ $password := randAlphaNum 16 }}\n",
        &secret("db", &["password: {{ $password | quote }}", "other: {{ .Values.other | quote }}"]),
        &secret("client", &["url: pg://app:{{ $password }}@{{ .Values.host | default `db` }}/app"]),
        &workload("direct", "checksum/password: {{ $password | sha256sum | quote }}"),
    ];
    space.chart("app", "1.0.0", &shared);
    let checksum = "checksum/secret: {{ include (print $.Template.BasePath `/all.yaml`) . | sha256sum | quote }}";
    space.write("app/templates/web.yaml", workload("web", checksum) + UNRELATED);
    space.ensure("").ok();
    let (password, annotations) = (space.values_of("db")["password"].clone(), space.pod_annotations("web"));

    space.ensure("--set unrelated=1").ok().prints("revision 2: 1 configured");
    space.ensure("--set host=replica").ok();
    assert_eq!(space.values_of("client")["url"], format!("pg://app:{password}@replica/app"));
    assert_ne!(space.pod_annotations("web"), annotations, "the checksum still follows the Secrets");
    space.ensure("").ok();
    assert_eq!(space.pod_annotations("web"), annotations);

    let direct = space.pod_annotations("direct");
    space.ensure("--regenerate db:password").ok();
    let new = &space.values_of("db")["password"];
    assert_ne!(*new, password);
    assert_eq!(space.values_of("client")["url"], format!("pg://app:{new}@db/app"));
    assert!(space.pod_annotations("web") != annotations && space.pod_annotations("direct") != direct);
}

#[test]
fn a_draw_that_reaches_only_names_and_annotations_stays_fresh() {
    let space = Space::new();
    let draw = "{{ include `draw` . }}";
    let parts = [
        "{{ define `draw` }}{{ randAlpha 10 | lower }}{{ end }}\n",
        &secret("db", &[&format!("password: {draw}")]),
        &workload("web", &format!("rollme: {draw}\n        checksum/other: {{{{ sha256sum `a` | quote }}}}")),
        &job(&format!("migrate-{draw} "), "", ""),
        UNRELATED,
    ];
    space.chart("app", "1.0.0", &parts);
    space.ensure("").ok();
    let state = || (space.values_of("db"), space.pod_annotations("web")["rollme"].clone(), space.names("Job"));
    let before = state();
    space.ensure("--set unrelated=1").ok();
    let after = state();
    assert_eq!(after.0, before.0);
    assert!(after.1 != before.1 && after.2 != before.2);
    assert_ne!(after.1, after.0["password"]);
}

#[test]
fn a_given_value_wins_and_a_hash_follows_its_password() {
    let space = Space::new();
    let lines = ["password: {{ $password | quote }}", "auth: {{ htpasswd `admin` $password | quote }}"];
    let draw = "{{ $password := .Values.password | default (randAlphaNum 16) }}\n";
    space.chart("app", "1.0.0", &[draw, &secret("db", &lines), UNRELATED]);
    space.ensure("").ok();
    let first = space.values_of("db");
    space.ensure("--set unrelated=1").ok();
    assert_eq!(space.values_of("db"), first);

    space.ensure("--set password=given").ok();
    let given = space.values_of("db");
    assert_eq!(given["password"], "given");
    assert!(bcrypt::verify("given", given["auth"].strip_prefix("admin:").unwrap()).unwrap());

    // The database still has that password when it is no longer given.
    for flags in ["", "--set unrelated=2"] {
        space.ensure(flags).ok();
        assert_eq!(space.values_of("db"), given);
    }
}

#[test]
fn a_value_that_cannot_be_kept_is_replaced_only_on_request() {
    let space = Space::new();
    let lines = ["password: {{ randAlphaNum (int .Values.length) | quote }}", "token: {{ uuidv4 }}"];
    space.chart("app", "1.0.0", &[&secret("db", &lines)]);
    space.ensure("--set length=10").ok();
    let first = space.values_of("db");

    for preview in ["", "--dry-run"] {
        let refused = space.assert_no_writes(|| space.ensure(&format!("--set length=20 {preview}")).run());
        refused.fails_with("/db: the value of its key password cannot be kept").says("--regenerate db:password");
    }
    space.assert_no_writes(|| space.ensure("--set length=20 --regenerate db:pasword").fails_with("mean db:password?"));

    space.ensure("--set length=20 --regenerate db:password").ok();
    let second = space.values_of("db");
    assert_eq!((second["password"].len(), &second["token"]), (20, &first["token"]));
    space.ensure("--set length=20 --regenerate").ok().prints("revision 3");
    assert!(space.values_of("db").iter().all(|(key, value)| *value != second[key]));
}

#[test]
fn a_chart_may_rename_its_secret_but_a_new_account_inherits_nothing() {
    let space = Space::new();
    let chart = |version, name: &str, key: &str| {
        let accounts = secret("account-{{ .Values.account }}", &["login: {{ randAlphaNum 16 | quote }}"]);
        space.chart(
            "app",
            version,
            &[&secret(name, &[&format!("{key}: {{{{ randAlphaNum 16 | quote }}}}")]), &accounts],
        );
    };
    chart("1.0.0", "db", "password");
    space.ensure("--set account=a").ok();
    let (password, login) = (space.values_of("db")["password"].clone(), space.values_of("account-a"));

    chart("2.0.0", "database", "password");
    space.ensure("--set account=b").ok();
    assert_eq!(space.values_of("database")["password"], password);
    assert_ne!(space.values_of("account-b"), login);

    chart("3.0.0", "database", "root-password");
    space.ensure("--set account=b").ok();
    assert_eq!(space.values_of("database")["root-password"], password);
}

#[test]
fn the_lines_of_a_file_keep_their_own_values() {
    let space = Space::new();
    let lines = ["users: |{{ range .Values.users }}", "  {{ . }} = {{ randAlphaNum 12 }}{{ end }}"];
    space.chart("app", "1.0.0", &[&secret("logins", &lines)]);
    let after = |users: &str| {
        space.ensure(&format!("--set users={{{users}}}")).ok();
        let file = space.values_of("logins")["users"].clone();
        Vec::from_iter(file.lines().map(|line| line.split_once(" = ").unwrap().1.to_owned()))
    };
    let (first, second) = (after("ann,bob,eve"), after("zoe,eve,ann"));
    assert_eq!([&second[1], &second[2]], [&first[2], &first[0]]);
    assert!(!first.contains(&second[0]));
}

#[test]
fn a_secret_that_the_chart_looks_up_can_be_regenerated() {
    let space = Space::new();
    let found = "{{ $found := (lookup `v1` `Secret` .Release.Namespace `db`).data | default dict }}\n";
    let line = |key| format!("{key}: {{{{ get $found `{key}` | b64dec | default (randAlphaNum 16) | quote }}}}");
    space.chart("app", "1.0.0", &[found, &secret("db", &[&line("a"), &line("b")])]);
    space.ensure("").ok();
    space.ensure("--new-revision").ok();
    let first = space.values_of("db");
    space.ensure("--regenerate db:a").ok();
    let second = space.values_of("db");
    assert!(second["a"] != first["a"] && second["b"] == first["b"]);
    space.assert_no_writes(|| space.ensure("").ok());
}

#[test]
fn a_secret_that_outlived_its_release_gives_its_values_to_the_next_install() {
    let space = Space::new();
    let kept =
        secret("db", &EVERY_FORM).replace("metadata:", "metadata:\n  annotations: {helm.sh/resource-policy: keep}");
    space.chart("app", "1.0.0", &[&kept]);
    space.ensure("").ok();
    let first = space.values_of("db");
    space.deployer("remove app").ok();
    space.ensure("").ok().prints("installed as revision 1");
    assert_eq!(space.values_of("db"), first);
}

#[test]
fn a_step_regenerates_what_it_names() {
    let space = Space::new();
    space.chart("app", "1.0.0", &[&secret("db", &["a: {{ uuidv4 }}", "b: {{ uuidv4 }}"])]);
    let after = |keys: &str| {
        let stack =
            format!("{{apiVersion: deployer/v1, kind: Stack, name: s, steps: [{{name: app, chart: app, {keys}}}]}}");
        space.deployer("ensure-stack -f").arg(space.write("stack.yaml", stack)).ok();
        space.values_of("db")
    };
    let (first, second, third) = (after("regenerate: false"), after("regenerate: 'db:a'"), after("regenerate: true"));
    assert!(second["a"] != first["a"] && second["b"] == first["b"]);
    assert!(third["a"] != second["a"] && third["b"] != second["b"]);
}

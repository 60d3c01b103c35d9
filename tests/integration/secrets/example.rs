//! `examples/platform`: one repository for two environments, each in a cluster of its own.

use super::*;
use crate::stacks::write_kubeconfig;
use crate::support::Space;

/// Each encrypted value of the example starts with one of these.
const SECRETS: [&str; 3] = ["example-prod-", "example-staging-", "example-smtp-"];

#[test]
fn it_reaches_two_clusters_and_no_output_plan_or_file_has_a_decrypted_value() {
    let (staging, prod) = (Space::private(), Space::private());
    let (kubeconfig, desk) = (write_kubeconfig(&[("staging", &staging), ("prod", &prod)]), Scratch::new());
    desk.command("cp", "-r").arg(repo("examples/platform")).arg("platform").ok();
    let run = |command: String| {
        let command = desk.deployer(command).kubeconfig(&kubeconfig).env("SOPS_AGE_KEY_FILE", key_file());
        let outcome = command.env("TMPDIR", desk.dir()).ok();
        for secret in SECRETS {
            assert_lacks(&format!("{}{}", outcome.stdout, outcome.stderr), secret, "the output");
        }
        outcome
    };

    for (name, space) in [("staging", &staging), ("prod", &prod)] {
        let stack = format!("-f platform/stack.yaml -e {name}");
        run(format!("stack show {stack} -o json")).prints("***");
        run(format!("ensure-stack {stack} --all --plan-out {name}.json"));
        for format in ["text", "json", "markdown"] {
            run(format!("plan show {name}.json -o {format}"));
        }
        run(format!("ensure-stack {stack} --plan {name}.json -v -o json"));
        space.assert_no_writes(|| run(format!("ensure-stack {stack} --check")));
        run(format!("ensure-stack {stack} --var domain=other.example --diff")).prints("other.example");

        let there = format!("--context {name} -n platform");
        run(format!("stack status platform {there} --check -o json"));
        for release in ["db", "backup", "mailer"] {
            run(format!("status {release} {there} --values --manifest")).prints("***");
        }
        let password = space.kubectl("get secret backup -n platform -o jsonpath={.data.accessKey}").ok().stdout;
        let password = BASE64_STANDARD_NO_PAD.decode(password.trim_end_matches('=')).unwrap();
        assert_eq!(password, format!("example-{name}-bucket-key").as_bytes());
        let status = space.kubectl("get configmap deployer.stack.platform -n platform -o json").ok().stdout;
        SECRETS.iter().for_each(|secret| assert_lacks(&status, secret, "the status"));
    }
    assert_no_file_holds(&desk.dir(), &SECRETS);
    assert_no_file_holds(&desk.home(), &SECRETS);
}

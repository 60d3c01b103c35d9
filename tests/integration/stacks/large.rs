//! Stacks with more steps than a plain status holds.

use super::*;
use crate::support::repo;

#[test]
fn a_large_stack_has_a_compressed_status_and_writes_it_seldom() {
    let space = Space::new();
    let write = |text: &str| {
        let idle = "- {name: 'idle-${{ item }}', forEach: '${{ range(500) | list }}', when: false, run: [ls]}\n".into();
        let apps = step_with("'app-${{ item }}'", &format!("a: {text}"), "forEach: [1, 2, 3]");
        write_steps(&space, &[idle, apps]);
    };
    write("old");
    let writes = space.writes_during(|| ensure(&space, "").ok());
    assert!(writes.len() < 100, "{} writes", writes.len());
    assert_eq!(space.get("ConfigMap", "deployer.stack.platform")["data"]["format"], "1+gzip");
    space.assert_no_writes(|| ensure(&space, "").ok());

    write("new");
    ensure(&space, "").ok();
    space.deployer("stack rollback platform").ok();
    assert_eq!(space.get("ConfigMap", "app-3")["data"]["a"], "old");
    assert!(states(&status(&space)).ends_with("idle-499:disabled app-1:succeeded app-2:succeeded app-3:succeeded"));

    let requests = space.requests_during(|| space.deployer("stack remove platform").ok());
    assert!(!requests.iter().any(|request| request.uri.contains("watch=true")));
    assert!(!space.exists("ConfigMap", "app-1") && !space.exists("ConfigMap", "deployer.stack.platform"));
}

#[test]
fn the_first_compressed_format_is_read() {
    let space = Space::new();
    space.apply(std::fs::read_to_string(repo("testdata/formats/stack-status-1+gzip.yaml")).unwrap());
    assert_eq!((states(&status(&space)), &status(&space)["environment"]), ("web:succeeded".into(), &json!("prod")));
    space.deployer("stack history platform -n").arg(space.namespace()).ok().prints("succeeded");
}

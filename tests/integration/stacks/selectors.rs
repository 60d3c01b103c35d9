//! Running and pruning a part of a stack.

use super::*;

#[test]
fn a_selector_tests_tags_names_and_namespaces() {
    let scratch = Scratch::new();
    let steps = [
        step("base", ""),
        step("db", "tags: {tier: data, shard: 1}, needs: base"),
        step("cache", "tags: {tier: data}, namespace: fast"),
        step("web", "tags: {tier: front}, needs: db"),
    ];
    write_steps(&scratch, &steps);
    for (flags, expected) in [
        ("-l tier=data", "db cache"),
        ("-l tier=data,name!=db", "cache"),
        ("-l tier!=data", "base web"),
        ("-l shard=1 -l name=web", "db web"),
        ("-l namespace=fast", "cache"),
        ("-n shop -l namespace=shop", "base db web"),
        ("-l name=web --include-needs", "base db web"),
    ] {
        assert_eq!(shown_names(&scratch, flags), expected, "{flags}");
    }
    scratch.deployer("stack show -l name=db -l tier=dta").fails_with("no step matches the selector `tier=dta`");
    for malformed in ["tier", "tier=", "=a", "a==b", "a=b,"] {
        scratch.deployer("stack show -l").arg(malformed).fails_with("is not a selector");
    }
}

#[test]
fn a_selector_prunes_just_what_it_matches() {
    let space = Space::new();
    let (data, front) = ("tags: {tier: data}", "tags: {tier: front}");
    write_steps(
        &space,
        &[step("db", data), step("queue", data), step("web", front), step("old", front), step("was", data)],
    );
    assert_states(ensure(&space, "-l tier=front -o json").ok(), "web:succeeded old:succeeded");
    ensure(&space, &format!("-l namespace={}", space.namespace())).ok();

    let renamed = format!("- {{name: is, release: was, yaml: {}, {front}}}\n", config_map("was", ""));
    write_steps(&space, &[step("db", data), step("web", &format!("{front}, when: false")), renamed]);
    space.assert_no_writes(|| ensure(&space, "-l tier=dta --prune").fails_with("no step matches"));
    assert_states(ensure(&space, "-l tier=data --prune -o json").ok(), "db:succeeded queue:removed");
    assert!(["web", "old", "was"].iter().all(|name| space.exists("ConfigMap", name)));
    assert_states(ensure(&space, "-l name=old --prune -o json").ok(), "old:removed");
    assert_states(ensure(&space, "-l tier=front --prune -o json").ok(), "is:succeeded web:removed");
    assert!(space.exists("ConfigMap", "was") && !space.exists("ConfigMap", "web"));
}

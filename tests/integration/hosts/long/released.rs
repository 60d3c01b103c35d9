//! A cluster that the released version has built, with that version's stack file and bundle.

use std::path::PathBuf;

use crate::hosts::site::{FINGERPRINT, Site, setting, shape};

#[test]
#[ignore = "needs the hosts of scripts/test-hosts"]
fn its_cluster_is_taken_on_unchanged() {
    let (release, mut site) = (PathBuf::from(setting("TEST_HOSTS_RELEASE")), Site::new());
    let ours = std::mem::replace(&mut site.program, release.join("deployer"));
    site.stack = release.join("testdata/hosts/site.yaml");
    let mut site = site.pack_and_boot("1 2 3 4");
    site.list("1:control-plane 2:control-plane+worker 3:etcd 4:registry");
    site.vars["endpoint"] = "cp.test:6443".into();
    site.ensure("four hosts to a cluster, by the released version", "").ok();

    let before = [1, 2, 3, 4].map(|host| site.on(host, FINGERPRINT));
    site.program = ours;
    assert_eq!(shape(&site.ensure_unchanged()), "n1 n2: 2/1/1");
    assert_eq!([1, 2, 3, 4].map(|host| site.on(host, FINGERPRINT)), before);
    site.ensure("renewing its certificates", "--renew-certificates").ok().prints("4 hosts changed");
    site.ensure_unchanged();
}

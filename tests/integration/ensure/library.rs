//! The calls that installers make.

use std::sync::{Arc, Mutex};

use deployer::{Action, ChartApp, Deployer, ErrorKind, Event, ReleaseAction, ReleaseRef, Yaml};
use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::json;

use crate::support::fixtures::config_map;
use crate::support::{Space, block_on};

#[test]
fn every_way_of_connecting_ensures_typed_objects() {
    let space = Space::new();
    let mut typed = ConfigMap::default();
    typed.metadata.name = Some("typed".into());
    let changed = block_on(async {
        let deployers = [
            Deployer::new(space.config())?,
            Deployer::from_client(kube::Client::try_from(space.config()).unwrap()),
            Deployer::from_kubeconfig(&space.kubeconfig_text()).await?,
            Deployer::locate(Some(space.kubeconfig()), None).await?,
        ];
        let mut changed = Vec::new();
        for deployer in deployers {
            changed.push(deployer.ensure_yaml(Yaml::from_objects([&typed])).await?.changed());
        }
        Ok::<_, deployer::Error>(changed)
    });
    assert_eq!(changed.unwrap(), [true, false, false, false]);
    let agent = concat!("deployer/", env!("CARGO_PKG_VERSION"));
    assert!(space.requests().iter().all(|request| request.user_agent == agent));
}

#[test]
fn an_error_carries_its_object_and_what_was_done() {
    let space = Space::new();
    let bad = "---\n{apiVersion: v1, kind: Service, metadata: {name: bad}, spec: {ports: [{port: 0}]}}";
    let yaml = Yaml::new(config_map("a", "{}") + bad);
    let error = block_on(async { Deployer::new(space.config())?.ensure_yaml(yaml).await }).unwrap_err();
    assert_eq!((error.kind(), error.is_retryable()), (ErrorKind::Rejected, false));
    assert_eq!((error.object().unwrap().name.as_str(), error.location().unwrap().line()), ("bad", Some(7)));
    assert_eq!(error.report().unwrap().count(Action::Created), 1);
}

#[test]
fn a_release_lives_its_whole_life_through_the_library() {
    let space = Space::new();
    space.chart("app", "1.0.0", &[&config_map("a", "\n  k: {{ .Values.k | quote }}")]);
    let app = |value: &str| ChartApp::new("app", space.path("app")).values(json!({"k": value}));
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = seen.clone();
    block_on(async {
        let deployer = Deployer::new(space.config())?.on_event(move |event| {
            if let Event::Object(change) = event {
                log.lock().unwrap().push(change.action);
            }
        });
        deployer.ensure_chart(app("one")).await?;
        assert_eq!(deployer.ensure_chart(app("two")).await?.release.unwrap().action, ReleaseAction::Upgraded);
        deployer.rollback("app", None).await?;
        assert_eq!(deployer.status("app").await?.values, json!({"k": "one"}));
        assert_eq!(deployer.history("app").await?.len(), 3);
        assert_eq!(deployer.list(space.namespace()).await?[0].revision, 3);
        deployer.remove(ReleaseRef::new("app").wait()).await
    })
    .unwrap();
    assert_eq!(*seen.lock().unwrap(), [Action::Created, Action::Configured, Action::Configured, Action::Deleted]);
}

//! Makes a Kubernetes cluster match YAML, Helm charts and components, however often it runs.
//!
//! Connect with a [`Deployer`], and pass it a [`Yaml`], a [`ChartApp`] or a [`ComponentApp`]. Each of the three is an
//! [`App`], which has the options that they share, such as [`Patch`] layers. A run returns a [`Report`]. If it fails,
//! the [`Error`] reports what was done until then. The library prints nothing, so use [`Deployer::on_event`] to show
//! progress.
//!
//! ```no_run
//! use deployer::{ChartApp, Deployer, Patch, Yaml};
//!
//! # async fn install() -> deployer::Result<()> {
//! let deployer = Deployer::infer().await?;
//! deployer.ensure_yaml(Yaml::from_path("crds/")).await?;
//! let dns = ChartApp::new("dns", "charts/coredns")
//!     .namespace("kube-system")
//!     .patch(Patch::new().label("team", "platform"))
//!     .wait_until_ready();
//! println!("changed: {}", deployer.ensure_chart(dns).await?.changed());
//! # Ok(())
//! # }
//! ```
//!
//! The module [`stack`] runs many of these in the order of their dependencies. The features `bundle`, `hosts`,
//! `controller` and `sandbox` add offline bundles, building clusters over SSH, running stacks from inside a cluster,
//! and a control plane for tests. The default feature, `cli`, includes them all. If you switch it off, choose a version
//! of `k8s-openapi` yourself.

#![deny(missing_docs)]
// A debug build copies a future at each level that awaits it, so large ones overflow the stack of a user's thread.
#![warn(clippy::large_futures)]

mod apply;
#[cfg(feature = "bundle")]
pub mod bundle;
mod cluster;
mod component;
#[cfg(feature = "controller")]
pub mod controller;
mod deployer;
mod generated;
#[cfg(feature = "hosts")]
mod hosts;
mod kustomization;
mod patch;
mod plan;
mod readiness;
mod release;
mod render;
mod source;
mod spec;
pub mod stack;

use deployer_chart as chart;
use deployer_core::{error, event, files, links, manifest, mask, report, saved_plan, version, watchdog, yaml};
use deployer_fetch as fetch;
use deployer_fetch::sops;
use deployer_gotemplate as gotemplate;
#[cfg(feature = "sandbox")]
#[doc(inline)]
pub use deployer_sandbox as sandbox;

pub use chart::Values;
pub use cluster::ConnectOptions;
pub use component::{Component, ComponentInfo, SettingInfo, Settings};
pub use deployer::{App, ChartApp, ComponentApp, Deployer, ReleaseRef, TemplateOptions, Yaml};
pub use error::{Error, ErrorCode, ErrorKind, Location, Result};
pub use event::{Event, StepState};
pub use fetch::FetchOptions;
pub use kustomization::{Kustomization, LoadRestrictor};
pub use patch::{ImageRule, Patch, Target};
pub use plan::{Drift, DriftedField};
pub use readiness::{NotReady, OutputField, WaitFor};
pub use release::{
    CrdPolicy, ReleaseDetails, ReleaseState, ReleaseStorage, Revision, RevisionChanges, RevisionDetails, RevisionDiff,
};
pub use report::{Action, Change, HookRun, ObjectId, ReleaseAction, ReleaseChange, Report};
pub use saved_plan::{ClusterIdentity, FieldChange, PlannedObject, PlannedRelease, PlannedStep, SavedPlan};
pub use source::ChartSource;
pub use spec::Context;
pub use spec::Validation;

/// Makes doc tests of the manual's examples.
#[cfg(all(doctest, feature = "cli"))]
mod manual {
    macro_rules! pages {
        ($($page:ident)*) => {
            $(#[doc = include_str!(concat!("../docs/guides/", stringify!($page), ".md"))] mod $page {})*
        };
    }

    #[doc = include_str!("../README.md")]
    mod readme {}
    pages!(bundles charts clusters components kustomize library patches plans sandbox stacks);
    #[doc = include_str!("../docs/reference/waiting.md")]
    mod waiting {}
    #[doc = include_str!("../docs/guides/encrypted-files.md")]
    mod encrypted_files {}
    #[doc = include_str!("../docs/guides/stack-rollback.md")]
    mod stack_rollback {}
}

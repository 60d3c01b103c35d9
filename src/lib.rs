//! Makes a Kubernetes cluster match YAML, Helm charts and components.

mod apply;
#[cfg(feature = "bundle")]
pub mod bundle;
mod chart;
mod cluster;
mod component;
mod deployer;
mod error;
mod event;
mod fetch;
mod gotemplate;
#[cfg(feature = "hosts")]
mod hosts;
mod manifest;
mod patch;
mod readiness;
mod release;
mod report;
#[cfg(feature = "sandbox")]
pub mod sandbox;
mod source;
pub mod stack;
mod version;
mod yaml;

pub use apply::Validation;
pub use chart::Values;
pub use component::{Component, ComponentInfo, SettingInfo, Settings};
pub use deployer::{App, ChartApp, ComponentApp, Deployer, ReleaseRef, TemplateOptions, Yaml};
pub use error::{Error, ErrorCode, ErrorKind, Location, Result};
pub use event::{Event, StepState};
pub use fetch::FetchOptions;
pub use patch::{ImageRule, Patch, Target};
pub use readiness::{OutputField, WaitFor};
pub use release::{CrdPolicy, ReleaseDetails, ReleaseState, Revision};
pub use report::{Action, Change, HookRun, ObjectId, ReleaseAction, ReleaseChange, Report};
pub use source::ChartSource;

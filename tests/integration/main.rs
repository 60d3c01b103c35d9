//! Tests that use the product as its users do, on real servers.

mod bundles;
mod charts;
mod components;
mod controller;
mod ensure;
mod functions;
mod generated;
mod helmfiles;
mod hosts;
mod kustomize;
mod language;
mod library;
mod manual;
mod patches;
mod readiness;
mod reference;
mod releases;
mod sandbox;
mod saved_plans;
mod secrets;
mod slips;
mod sources;
mod stacks;
mod status;
mod support;

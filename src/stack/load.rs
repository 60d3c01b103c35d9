//! Loads all that a stack's file names, a few at a time.

use std::collections::BTreeMap;

use futures::{FutureExt, StreamExt, TryStreamExt, stream};

use super::Stack;
use super::input::{BaseLocation, Input, Inputs, Reference};
use crate::error::{Error, Location, Result};
use crate::event::Observer;
use crate::fetch::{FetchOptions, is_url};
use crate::spec::{PathOrMap, StepSpec, Text};

const AT_ONCE: usize = 8;

/// Each thing once, however many steps name it.
#[derive(Default)]
pub(super) struct Loads(BTreeMap<Reference, Load>);

struct Load {
    at: Location,
    options: FetchOptions,
    /// False for the chart of an install-only release, which must not be needed once the release is installed.
    opens_chart: bool,
}

impl Loads {
    /// Adds what a step of `stack` names.
    pub fn add(&mut self, step: &StepSpec, stack: &Stack) -> Result<()> {
        let options = stack.fetch_options_for(step)?;
        for (reference, at) in step.references() {
            let load = self.0.entry(reference).or_insert(Load { at, options: options.clone(), opens_chart: false });
            load.opens_chart |= !step.options.install_only;
        }
        Ok(())
    }

    pub fn retain(&mut self, is_wanted: impl Fn(&Reference) -> bool) {
        self.0.retain(|reference, _| is_wanted(reference));
    }

    pub async fn run(self, stack: &Stack, observer: &Observer) -> Result<Inputs> {
        let load = async |(reference, load): (Reference, Load)| {
            let input = match stack.fetch(&reference, load.options, observer).await {
                Ok(Input::Chart(source)) if load.opens_chart => source.preloaded(observer).await.map(Input::Chart),
                other => other,
            };
            Ok((reference, input.map_err(|error| named_at(error, &load.at))?))
        };
        let loads: Vec<_> = self.0.into_iter().map(|wanted| load(wanted).boxed()).collect();
        stream::iter(loads).buffered(AT_ONCE).try_collect().await
    }
}

impl Stack {
    /// Credentials that name no host go to the stack's own, and a step's go to that of its chart or first URL.
    pub(super) fn fetch_options_for(&self, step: &StepSpec) -> Result<FetchOptions> {
        let mut options = self.fetch_options.clone().only_for(match &self.base {
            BaseLocation::Url(url) => Some(url.as_str()),
            _ => None,
        });
        options.skips_stored_credentials |= !self.context.stored_credentials;
        if step.plain_http {
            options = options.plain_http();
        }
        if let Some((username, password)) = step.username.as_ref().zip(step.password.as_ref()) {
            let named = step.chart.iter().chain(step.yaml.iter().filter_map(PathOrMap::path)).map(|it| &it.value);
            let url = step.repo.iter().chain(named).find(|text| is_url(text) || text.starts_with("oci://"));
            options = options.credentials(username, password).only_for(url.map(String::as_str));
        }
        // A stack from a bundle downloads nothing, so it needs no certificates.
        let downloads = matches!(self.base, BaseLocation::Folder(_) | BaseLocation::Url(_));
        let path = |name: &Option<Text>| {
            name.as_ref().filter(|_| downloads).map(|name| name.parse_with(|name| self.local_path(name))).transpose()
        };
        options = path(&step.ca_file)?.into_iter().fold(options, FetchOptions::ca_file);
        if let Some((certificate, key)) = path(&step.cert_file)?.zip(path(&step.key_file)?) {
            options = options.client_certificate(certificate, key);
        }
        Ok(if step.insecure_skip_tls_verify { options.insecure_skip_tls_verify() } else { options })
    }
}

/// Places `error` in the stack file, or if it has a place in another file, says where the stack names that.
pub(super) fn named_at(error: Error, at: &Location) -> Error {
    match error.location() {
        Some(place) if place.file() != at.file() => error.with_detail(format!("named at {at}")),
        _ => error.at(at.clone()),
    }
}

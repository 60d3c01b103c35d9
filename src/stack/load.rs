//! Loads all that a stack's file names, a few at a time.

use std::collections::BTreeMap;

use futures::{FutureExt, StreamExt, TryStreamExt, stream};

use super::Stack;
use super::content::{Content, Contents, Home, Reference};
use super::file::Fields;
use crate::error::{Error, Location, Result};
use crate::event::Observer;
use crate::fetch::{FetchOptions, is_url};

const AT_ONCE: usize = 8;

/// Each thing once, however many steps name it.
#[derive(Default)]
pub(super) struct Loads(BTreeMap<Reference, Load>);

struct Load {
    at: Location,
    options: FetchOptions,
    /// False for the chart of a release that is only ever installed, which must not be needed once that is there.
    opens_chart: bool,
}

impl Loads {
    /// Adds what the keys of `stack`, or of one of its steps, name.
    pub fn add(&mut self, fields: &Fields, stack: &Stack) -> Result<()> {
        let options = stack.fetch_options_for(fields)?;
        for (reference, at) in fields.references() {
            let load = self.0.entry(reference).or_insert(Load { at, options: options.clone(), opens_chart: false });
            load.opens_chart |= !fields.is_on("installOnly");
        }
        Ok(())
    }

    pub async fn run(self, stack: &Stack, observer: &Observer) -> Result<Contents> {
        let load = async |(reference, load): (Reference, Load)| {
            let content = match stack.fetch(&reference, load.options, observer).await {
                Ok(Content::Chart(source)) if load.opens_chart => source.preloaded(observer).await.map(Content::Chart),
                other => other,
            };
            Ok((reference, content.map_err(|error| named_at(error, &load.at))?))
        };
        let loads: Vec<_> = self.0.into_iter().map(|wanted| load(wanted).boxed()).collect();
        stream::iter(loads).buffered(AT_ONCE).try_collect().await
    }
}

impl Stack {
    /// Credentials that name no host go to the stack's own, and a step's go to that of its chart or first URL.
    fn fetch_options_for(&self, fields: &Fields) -> Result<FetchOptions> {
        let mut options = self.fetch_options.clone().only_for(match &self.home {
            Home::Url(url) => Some(url.as_str()),
            _ => None,
        });
        if let Some((username, password)) = fields.text("username").zip(fields.text("password")) {
            let mut sources = ["repo", "chart", "yaml"].into_iter().flat_map(|key| fields.texts(key));
            let url = sources.find(|(text, _)| is_url(text) || text.starts_with("oci://")).map(|(url, _)| url);
            options = options.credentials(username, password);
            options = if fields.is_on("plainHttp") { options.plain_http() } else { options }.only_for(url);
        }
        let path = |key: &str| match (fields.texts(key).next(), &self.home) {
            (Some((path, _)), Home::Folder(folder)) => Ok(Some(folder.join(path))),
            (Some((_, at)), Home::Url(_)) => {
                Err(Error::input(format!("a stack from a URL cannot use `{key}`")).at(at.clone()))
            }
            _ => Ok(None),
        };
        options = path("caFile")?.into_iter().fold(options, FetchOptions::ca_file);
        if let Some((certificate, key)) = path("certFile")?.zip(path("keyFile")?) {
            options = options.client_certificate(certificate, key);
        }
        if fields.is_on("insecureSkipTlsVerify") {
            options = options.insecure_skip_tls_verify();
        }
        Ok(if fields.is_on("plainHttp") { options.plain_http() } else { options })
    }
}

/// Places `error` in the stack file, or if it has a place in another file, says where the stack names that.
pub(super) fn named_at(error: Error, at: &Location) -> Error {
    match error.location() {
        Some(place) if place.file() != at.file() => error.with_detail(format!("named at {at}")),
        _ => error.at(at.clone()),
    }
}

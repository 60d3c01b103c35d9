//! Renders a chart for a release: against its cluster, and with the generated values that it already has.

use std::borrow::Cow;
use std::sync::Arc;

use super::Release;
use super::answers::LiveClusterView;
use super::content::Draft;
use super::crds::CrdPolicy;
use super::plan::PlannedRevision;
use super::record::{Provenance, Record};
use super::source::ChartRun;
use crate::chart::{ClusterView, RenderOptions, Values};
use crate::error::Result;
use crate::fetch::blocking;
use crate::generated::{self, EarlierRevision, Memory, Outcome, Pass};
use crate::gotemplate::Interceptor;
use crate::plan::Volatile;
use crate::render::{self, LoadedSource};

impl Release {
    pub(super) async fn render(&self, run: &Arc<ChartRun>, revision: u32, is_install: bool) -> Result<Draft> {
        Ok(self.render_noting_renewal(run, revision, is_install).await?.0)
    }

    /// Also returns whether a certificate was issued anew because of its age.
    pub(super) async fn render_noting_renewal(
        &self,
        run: &Arc<ChartRun>,
        revision: u32,
        is_install: bool,
    ) -> Result<(Draft, bool)> {
        self.render_against(self.cluster_view(&run.crds).await?, run, revision, is_install).await
    }

    pub(super) async fn render_against(
        &self,
        live: Arc<LiveClusterView>,
        run: &Arc<ChartRun>,
        revision: u32,
        is_install: bool,
    ) -> Result<(Draft, bool)> {
        let options = RenderOptions {
            name: self.name.clone(),
            namespace: self.namespace.clone(),
            revision,
            is_install,
            skip_schema_validation: run.loaded.inputs.skip_schema_validation,
            with_crds: true,
            masker: self.run.journal.masker.clone(),
        };
        let (run, release) = (run.clone(), self.clone());
        blocking(move || {
            let Outcome { rendered, varied, memory, renews, changed_hooks } =
                run.render(&options, &live, release.options.diff)?;
            let volatile = varied.map(|varied| Volatile::between(&rendered, &varied)).unwrap_or_default();
            let journal = &release.run.journal;
            rendered.warnings.iter().for_each(|warning| journal.warn(warning));
            let chart = run.loaded.chart.to_record(&run.values)?;
            let record = Record::new(&options.name, &options.namespace, &chart, &run.values.to_json());
            let mut draft = Draft::of_rendered(record, rendered)?;
            for hook in
                draft.record.hooks.iter_mut().filter(|hook| !is_install && changed_hooks.contains(&hook.manifest))
            {
                // Otherwise a Secret that is made only at install would not get the value that all other objects do.
                hook.run_on_upgrade();
            }

            draft.objects.iter().for_each(|object| journal.guard(&object.body));
            let Record { manifest, hooks, .. } = &draft.record;
            let mut texts = vec![manifest.as_str(), draft.record.info("notes").unwrap_or_default()];
            texts.extend(hooks.iter().map(|hook| hook.manifest.as_str()));
            draft.provenance = Provenance {
                answers: live.answers(),
                rendered_as: (revision, is_install),
                generated: Some(memory),
                volatile,
                secrets: journal.masker.secrets_in(&texts),
                ..run.provenance.clone()
            };
            if release.options.crds == CrdPolicy::Skip {
                draft.crds.clear();
            }
            Ok((draft, renews))
        })
        .await
    }
}

impl ChartRun {
    fn render(&self, options: &RenderOptions, live: &LiveClusterView, also_varies: bool) -> Result<Outcome> {
        options.masker.add_credentials_in(&self.values.to_json());
        let earlier: Vec<_> = self.earlier.iter().map(|record| self.earlier_revision(record)).collect();
        let trial = RenderOptions { skip_schema_validation: true, with_crds: false, ..options.clone() };
        let next = RenderOptions { revision: options.revision.saturating_add(1), ..trial.clone() };
        let lenient = render::optional(&self.loaded.patches);
        let render = |pass, cluster: &dyn ClusterView, interceptor: &dyn Interceptor| {
            // Values that went through a record have lost the difference between `1` and `1.0`.
            let other_values = earlier.first().map(|revision| &revision.values);
            let other_values =
                other_values.filter(|it| pass == Pass::TrialWithEarlierValues && **it != self.values.to_json());
            let other_values = other_values.map(|values| Values::new().resolve(Some(values.clone()))).transpose()?;
            let values = other_values.as_ref().unwrap_or(&self.values);
            let (options, layers) = match pass {
                Pass::Full => (options, &self.loaded.patches),
                Pass::Varied => (&next, &lenient),
                _ => (&trial, &lenient),
            };
            let source = LoadedSource::Chart(Box::new(Cow::Borrowed(&self.loaded.chart)), Cow::Borrowed(values));
            render::render(source, layers, options, cluster, Some(interceptor))
        };
        let request = generated::Request {
            render: &render,
            cluster: live,
            read_secret: &|namespace, name| live.read_secret(namespace, name),
            namespace: &options.namespace,
            earlier: &earlier,
            regenerate: &self.loaded.inputs.regenerate,
            masker: &options.masker,
            also_varies,
        };
        generated::render(&request).inspect_err(|_| {
            // The error may cite a value that only the earlier revisions show to be secret.
            earlier
                .iter()
                .flat_map(EarlierRevision::objects)
                .for_each(|object| options.masker.add_object(&object.body));
        })
    }

    fn earlier_revision(&self, record: &Record) -> EarlierRevision {
        EarlierRevision {
            manifest: record.manifest.clone(),
            hooks: record.hooks.iter().map(|hook| hook.manifest.clone()).collect(),
            values: record.config(),
            memory: record.provenance.as_ref().and_then(memory_of).cloned(),
            has_same_chart: record.provenance.as_ref().is_some_and(|it| it.inputs == self.provenance.inputs),
            parsed: Default::default(),
        }
    }
}

impl PlannedRevision {
    /// Whether the revision holds a certificate that the chart may have to issue anew.
    pub fn is_renewal_due(&self) -> Result<bool> {
        let mut hooks = Vec::new();
        for hook in self.record.hooks.iter().filter(|hook| hook.manifest.contains("Secret")) {
            hooks.extend(hook.objects()?);
        }
        let objects = self.plan.items.iter().map(|item| &item.object).chain(&hooks);
        Ok(generated::is_renewal_due(objects, memory_of(&self.provenance)))
    }
}

fn memory_of(provenance: &Provenance) -> Option<&Memory> {
    provenance.generated.as_ref().filter(|memory| memory.is_readable())
}

//! Renders a chart or component for a release. It answers lookups from the cluster, and reuses the values that the
//! release has generated.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::{Value, json};

use super::Release;
use super::answers::LiveClusterView;
use super::content::Draft;
use super::crds::CrdPolicy;
use super::plan::PlannedRevision;
use super::record::{Provenance, Record};
use super::restarts::count_config_changes;
use super::source::{TemplateRun, Templates};
use crate::chart::{ClusterView, RenderOptions, Values};
use crate::error::Result;
use crate::fetch::blocking;
use crate::generated::{self, EarlierRevision, Memory, Outcome, Pass};
use crate::gotemplate::Interceptor;
use crate::manifest::Object;
use crate::plan::Volatile;
use crate::render::{self, LoadedSource};

impl Release {
    pub(super) async fn render(&self, run: &Arc<TemplateRun>, revision: u32, is_install: bool) -> Result<Draft> {
        Ok(self.render_noting_renewal(run, revision, is_install).await?.0)
    }

    /// Also returns whether a certificate was issued anew because of its age.
    pub(super) async fn render_noting_renewal(
        &self,
        run: &Arc<TemplateRun>,
        revision: u32,
        is_install: bool,
    ) -> Result<(Draft, bool)> {
        self.render_against(self.cluster_view(run).await?, run, revision, is_install).await
    }

    pub(super) async fn render_against(
        &self,
        live: Arc<LiveClusterView>,
        run: &Arc<TemplateRun>,
        revision: u32,
        is_install: bool,
    ) -> Result<(Draft, bool)> {
        let options = RenderOptions {
            name: self.name.clone(),
            namespace: self.namespace.clone(),
            revision,
            is_install,
            skip_schema_validation: run.loaded.chart_inputs().is_some_and(|inputs| inputs.skip_schema_validation),
            with_crds: run.may_match_only_crds(self.options.crds),
            finds_unread_values: true,
            masker: self.run.journal.masker.clone(),
        };
        let (run, release) = (run.clone(), self.clone());
        blocking(move || {
            if options.with_crds {
                // The render makes its own copy.
                drop(run.resolved.crds.take());
            }
            let Outcome { mut rendered, varied, memory, renews, changed_hooks } =
                run.render(&options, &live, release.options.diff)?;
            let volatile = varied.map(|varied| Volatile::between(&rendered, &varied)).unwrap_or_default();
            let journal = &release.run.journal;
            rendered.warnings.iter().for_each(|warning| journal.warn(warning));
            count_config_changes(&mut rendered, &run.earlier, &options.namespace)?;
            let chart = match &run.loaded.templates {
                Templates::Chart(chart, _) => chart.to_record(&run.resolved.values)?,
                Templates::Component(_) => json!({"metadata": rendered.package.metadata}),
            };
            let record = Record::new(&options.name, &options.namespace, &chart, &run.config());
            let mut draft = Draft::of_rendered(record, rendered)?;
            for hook in
                draft.record.hooks.iter_mut().filter(|hook| !is_install && changed_hooks.contains(&hook.manifest))
            {
                // Otherwise a Secret that is made only at install would not get the value that all other objects do.
                hook.run_on_upgrade();
            }

            draft.objects.iter().for_each(|object| journal.note_secrets_of(&object.body));
            let texts = draft.record.texts();
            draft.provenance = Provenance {
                answers: live.answers(),
                rendered_as: (revision, is_install),
                generated: Some(memory),
                volatile,
                secrets: journal.masker.secrets_in(&texts),
                secret_inputs: journal.masker.secret_inputs_in(&texts, &run.config()),
                ..run.resolved.provenance.clone()
            };
            if release.options.crds == CrdPolicy::Skip {
                draft.crds.clear();
            } else if !options.with_crds {
                draft.crds = run.crds(&release)?;
            }
            Ok((draft, renews))
        })
        .await
    }
}

impl TemplateRun {
    /// Whether a patch layer may find its match only in `crds/`. The render then has to include those files, or the
    /// layer would fail for matching nothing. Otherwise the CRDs that are parsed and patched already will do.
    fn may_match_only_crds(&self, policy: CrdPolicy) -> bool {
        let crds = &self.resolved.crds.without_schemas;
        let has_no_pods = policy != CrdPolicy::Skip && crds.iter().all(Object::is_crd);
        self.loaded.patches.iter().any(|layer| layer.has_target() || !has_no_pods)
    }

    fn render(&self, options: &RenderOptions, live: &LiveClusterView, also_varies: bool) -> Result<Outcome> {
        let config = self.config();
        options.masker.add_credentials_in(&config);
        let earlier: Vec<_> = self.earlier.iter().map(|record| self.earlier_revision(record)).collect();
        let trial = RenderOptions {
            skip_schema_validation: true,
            with_crds: false,
            finds_unread_values: false,
            ..options.clone()
        };
        let next = RenderOptions { revision: options.revision.saturating_add(1), ..trial.clone() };
        let lenient = render::optional(&self.loaded.patches);
        let render = |pass, cluster: &dyn ClusterView, interceptor: &dyn Interceptor| {
            // Values that went through a record have lost the difference between `1` and `1.0`.
            let other_values = earlier.first().map(|revision| &revision.values);
            let source =
                self.source(other_values.filter(|it| pass == Pass::TrialWithEarlierValues && **it != config))?;
            let (options, layers) = match pass {
                Pass::Full => (options, &self.loaded.patches),
                Pass::Varied => (&next, &lenient),
                _ => (&trial, &lenient),
            };
            render::render(source, layers, options, cluster, Some(interceptor))
        };
        let request = generated::Request {
            render: &render,
            cluster: live,
            read_secret: &|namespace, name| live.read_secret(namespace, name),
            namespace: &options.namespace,
            earlier: &earlier,
            regenerate: &self.loaded.regenerate,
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

    /// The templates with their own values or settings, or with `others`.
    fn source(&self, others: Option<&Value>) -> Result<LoadedSource<'_>> {
        Ok(match &self.loaded.templates {
            Templates::Chart(chart, _) => {
                let others = others.map(|values| Values::new().resolve(Some(values.clone()))).transpose()?;
                let values = others.map_or(Cow::Borrowed(&self.resolved.values), Cow::Owned);
                LoadedSource::Chart(Box::new(Cow::Borrowed(&**chart)), values)
            }
            Templates::Component(component) => {
                let other = others.map(|settings| component.with_settings(settings)).transpose()?;
                LoadedSource::Component(other.map_or(Cow::Borrowed(component), Cow::Owned))
            }
        })
    }

    fn earlier_revision(&self, record: &Record) -> EarlierRevision {
        EarlierRevision {
            manifest: record.manifest.to_string(),
            hooks: record.hooks.iter().map(|hook| hook.manifest.clone()).collect(),
            values: record.config(),
            memory: record.provenance.as_ref().and_then(memory_of).cloned(),
            has_same_chart: record.provenance.as_ref().is_some_and(|it| it.inputs == self.resolved.provenance.inputs),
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

//! Decides what a release needs: an install, an upgrade, a repair or nothing.

use futures::future::{BoxFuture, OptionFuture};

use super::content::Draft;
use super::history::History;
use super::lock::Lock;
use super::plan::{Operation, PlannedRevision};
use super::record::{Record, ReleaseState};
use super::remove::AlsoKeep;
use super::source::{Inputs, Loaded, Source};
use super::{Mode, Pass, Release, discard};
use crate::apply::Executor;
use crate::error::{Error, ErrorKind, Result};
use crate::plan::{Decision, Item, Plan};
use crate::report::{Action, Change, ReleaseAction};

impl Release {
    /// Makes the release match `source`. The source is loaded only if it is needed.
    pub async fn ensure(&self, source: impl Future<Output = Result<Source>>) -> Result<()> {
        if self.options.mode == Mode::InstallOnly && self.accept_installed(&self.history().await?).await? {
            return Ok(());
        }
        // The files are read while the first answers are on their way. What is wrong with them is told first.
        let loading = self.run.in_time("reading the input", async { self.load(source.await?).await });
        let reading = async { Ok(tokio::try_join!(self.partial_history_when_unlocked(), self.run.discovery())) };
        let (loaded, read) = tokio::try_join!(loading, reading)?;
        let mut history = read?.0;

        let mut mode = self.options.mode;
        loop {
            let mut attempted = None;
            match Box::pin(self.ensure_once(&loaded, &mut history, &mut mode, &mut attempted)).await {
                Ok(Pass::Done) => {
                    discard(loaded);
                    return Ok(());
                }
                Ok(Pass::Overtaken) => history = self.wait_until_unlocked().await?,
                Err(error) => {
                    return Err(match attempted.filter(|_| self.options.rollback_on_failure) {
                        Some(revision) => Box::pin(self.undo(revision, error)).await,
                        None => error,
                    });
                }
            }
        }
    }

    async fn ensure_once(
        &self,
        loaded: &Loaded,
        history: &mut History,
        mode: &mut Mode,
        attempted: &mut Option<u32>,
    ) -> Result<Pass> {
        if *mode == Mode::InstallOnly && self.accept_installed(history).await? {
            return Ok(Pass::Done);
        }
        self.refuse_if_helm_is_pending(history)?;
        self.refuse_if_another_stack_owns(history)?;
        let inputs = self.inputs(loaded, history).await?;
        if *mode == Mode::UpgradeIfChanged
            && let Some(record) = history.newest().filter(|record| record.state() == ReleaseState::Deployed)
            && (inputs.made(record) || self.restates(&inputs, record).await?)
            && let Some(planned) = Box::pin(self.plan_repair(record, &inputs, history)).await?
            && planned.plan.namespace.is_none()
        {
            return Box::pin(self.repair(planned, history)).await;
        }

        let reinstalls = *mode == Mode::Reinstall && !history.heads.is_empty();
        let is_install = reinstalls || history.baseline().is_none();
        let resumed = Box::pin(self.draft_to_resume(&inputs, history, is_install)).await?;
        let resumes = resumed.is_some();
        let draft = match (resumed, inputs) {
            (Some(draft), _) => draft,
            (None, Inputs::Content(draft)) => *draft,
            (None, Inputs::Templates(run)) => self.render(&run, history.next_revision(), is_install).await?,
        };
        let is_empty = draft.objects.is_empty();
        let no_objects =
            || Error::input("it renders no objects").with_hint("`deployer remove` removes a whole release");
        if is_empty && !loaded.is_chart() {
            return Err(no_objects());
        }
        self.refuse_to_replace_another(history, &draft.record)?;
        let operation = if is_install { Operation::Install } else { Operation::Upgrade };
        let Some((planned, locked)) = Box::pin(self.plan_revision(operation, draft, history)).await? else {
            return Ok(Pass::Overtaken);
        };
        let mut planned = PlannedRevision { resumes, ..planned };
        let plan = &mut planned.plan;
        if plan.namespace.is_some() && !history.heads.is_empty() {
            // The namespace is being deleted, and the release's records with it.
            drop(locked);
            return Box::pin(self.ensure_once(loaded, &mut History::default(), mode, attempted)).await;
        }
        // A chart may consist of hooks or CRDs alone. But if it had objects, a mistyped value has switched them off.
        if let Some(doomed) = plan.dropped.iter().find(|item| is_empty && item.live.is_some() && !item.is_left_alone())
        {
            return Err(no_objects()
                .with_detail(format!("an upgrade would delete all objects of the release, such as {}", doomed.id)));
        }
        if reinstalls {
            self.check_replacements(plan).await?;
            if self.run.is_reviewed() && !self.run.is_preview() {
                // The install is planned only after the removal, when it would be too late to refuse.
                let silent_preview = Box::new(Self { run: self.run.silent_preview(), ..self.clone() });
                Box::pin(silent_preview.ensure_once(loaded, history, &mut Mode::Reinstall, &mut None)).await?;
            }
            if let Pass::Overtaken = Box::pin(self.uninstall(history, AlsoKeep::Secrets)).await? {
                return Ok(Pass::Overtaken);
            }
            if !self.run.is_preview() {
                // What was planned rested on objects that are gone now.
                *mode = Mode::UpgradeIfChanged;
                return Ok(Pass::Overtaken);
            }
            self.assume_uninstalled(plan);
            return Box::pin(self.deploy(planned, None, &History::default(), attempted)).await;
        }
        Box::pin(self.deploy(planned, locked, history, attempted)).await
    }

    /// Plans a new revision and completes `history`. For a routine upgrade, it takes the lock in the same round trip.
    /// Returns `None` if another run has changed the release.
    async fn plan_revision(
        &self,
        operation: Operation,
        draft: Draft,
        history: &mut History,
    ) -> Result<Option<(PlannedRevision, Option<(Lock, Executor)>)>> {
        let outline = self.outline(operation, draft, history).await?;
        let executor = Executor::new(&self.run).filter(|_| self.is_routine(&outline));
        let locking = OptionFuture::from(executor.as_ref().map(|executor| self.lock(executor, history)));
        let (locked, planned, heads) =
            tokio::join!(locking, self.plan_outlined(outline, history), self.missing_heads(history));
        if matches!(locked, Some(Ok(None))) || !history.complete(heads?, locked.is_some()) {
            return Ok(None);
        }
        Ok(Some((planned?, locked.transpose()?.flatten())))
    }

    /// Renders the newest revision again, if a killed run left it pending and `inputs` give the same objects.
    async fn draft_to_resume(&self, inputs: &Inputs, history: &History, is_install: bool) -> Result<Option<Draft>> {
        let pending = if is_install { ReleaseState::PendingInstall } else { ReleaseState::PendingUpgrade };
        let may_resume = self.options.resumes && self.options.mode == Mode::UpgradeIfChanged;
        let Some(record) = history.newest().filter(|it| may_resume && it.state() == pending && inputs.made(it)) else {
            return Ok(None);
        };
        let draft = match inputs {
            Inputs::Content(draft) => Draft::clone(draft),
            Inputs::Templates(run) => self.render(run, record.revision, is_install).await?,
        };
        Ok(draft.repeats(record).then_some(draft))
    }

    /// Plans a repair of `record`. Returns `None` if a new revision is needed, because the chart's lookups now give
    /// other objects or a certificate has to be renewed.
    async fn plan_repair(
        &self,
        record: &Record,
        inputs: &Inputs,
        history: &History,
    ) -> Result<Option<PlannedRevision>> {
        let copy = record.clone();
        let draft = match inputs {
            Inputs::Templates(run) => {
                let (run, release) = (run.clone(), self.clone());
                self.run
                    .cluster
                    .compute(move || Ok(Draft { crds: run.crds(&release)?, ..Draft::of_record(copy)? }))
                    .await?
            }
            Inputs::Content(same) => Draft { record: copy, ..Draft::clone(same) },
        };
        let Inputs::Templates(run) = inputs else {
            return Box::pin(self.plan(Operation::Repair, draft, history)).await.map(Some);
        };
        let planned = match Box::pin(self.plan(Operation::Repair, draft, history)).await {
            // The cluster has moved on, and a new render may know how to go with it.
            Err(error) if error.kind() == ErrorKind::UnknownKind => return Ok(None),
            planned => planned?,
        };

        let answers = &planned.provenance.answers;
        let mut hooks = self.hooks_asked_about(&planned).await?;
        self.run.read_live(hooks.iter_mut().collect()).await?;
        let own: Vec<&Item> = planned.plan.wanted().chain(&hooks).collect();
        let is_confirmed = self.cluster_view(run).await?.confirms(answers, &own).await?;
        if is_confirmed && !planned.is_renewal_due()? {
            return Ok(Some(planned));
        }
        let (revision, is_install) = planned.provenance.rendered_as;
        let (draft, renews) = self.render_noting_renewal(run, revision, is_install).await?;
        Ok((!renews && (is_confirmed || draft.repeats(record))).then_some(planned))
    }

    /// Whether a component's changed inputs render the same objects as `record`. A new comment in a template, or a new
    /// deployer with the same built-in component, then makes no revision and runs no hooks.
    fn restates<'a>(&'a self, inputs: &'a Inputs, record: &'a Record) -> BoxFuture<'a, Result<bool>> {
        Box::pin(async move {
            let (Inputs::Templates(run), Some(recorded)) = (inputs, &record.provenance) else { return Ok(false) };
            let is_component = run.loaded.chart_inputs().is_none();
            if !is_component || run.loaded.regenerate.is_asked() || run.resolved.provenance.values != recorded.values {
                return Ok(false);
            }
            Ok(self.render(run, record.revision, false).await?.restates(record))
        })
    }

    /// The release's own hooks, as far as the chart looked them up.
    async fn hooks_asked_about(&self, planned: &PlannedRevision) -> Result<Vec<Item>> {
        let answers = &planned.provenance.answers;
        if !answers.iter().any(super::answers::Answer::is_lookup) {
            return Ok(Vec::new());
        }
        let mut own = self.hook_objects(planned.record.hooks.iter(), &*self.run.discovery().await?)?;
        own.retain(|item| answers.iter().any(|answer| answer.is_about(&item.id)));
        Ok(own)
    }

    /// Implements `--install-only`, and returns true if the release is installed already. It still waits for the
    /// objects and reads the outputs.
    async fn accept_installed(&self, history: &History) -> Result<bool> {
        match history.newest().map(|record| (record, record.state())) {
            None | Some((_, ReleaseState::Uninstalled)) => Ok(false),
            Some((record, state)) if state.was_deployed() => {
                if self.run.read_namespaces([self.namespace.clone()].into()).await?.iter().any(Item::is_terminating) {
                    return Ok(false);
                }
                self.report(record.revision, ReleaseAction::Unchanged, None);
                let options = &self.run.options;
                if options.wait || !options.readiness.wait_for.is_empty() || !options.readiness.outputs.is_empty() {
                    let items = self.live_objects(record).await?;
                    let present = items.iter().filter(|item| item.live.is_some());
                    options.readiness.check_targets(&present.map(|item| item.id.clone()).collect::<Vec<_>>())?;
                    self.run.await_ready(&items).await?;
                }
                Ok(true)
            }
            Some((record, state)) => {
                let description = record.info("description").unwrap_or("no description");
                Err(Error::new(ErrorKind::Conflict, format!("{} is {state}: {description}", record.title()))
                    .retryable(state.is_pending())
                    .with_hint("run without `install_only` to bring it up to date")
                    .naming(&["install_only"]))
            }
        }
    }

    /// Validates the new objects first, so that nothing is deleted to make room for an object that the server would
    /// refuse.
    async fn check_replacements(&self, plan: &Plan) -> Result<()> {
        let definitions: Vec<&Item> = plan.crds.iter().chain(&plan.items).filter(|item| item.is_crd()).collect();
        // The definition that would judge an object may be about to change.
        let can_be_judged = |item: &&Item| !definitions.iter().any(|crd| crd.contains(&item.id, &item.resource));
        let checks: Vec<_> = plan.items.iter().filter(can_be_judged).map(|item| self.run.check_valid(item)).collect();
        futures::future::try_join_all(checks).await.map(drop)
    }

    /// Predicts that the objects of a reinstall are created. A dry run has deleted nothing, so the server cannot be
    /// asked.
    fn assume_uninstalled(&self, plan: &mut Plan) {
        let report = self.run.journal.report();
        let is_deleted =
            |item: &&mut Item| report.objects.iter().any(|it| it.object == item.id && it.action == Action::Deleted);
        for item in plan.items.iter_mut().chain(&mut plan.crds).filter(is_deleted) {
            item.decision = Decision::NeedsRecreate("the release is reinstalled");
            item.prediction = Some(Box::new(Change::new(item.id.clone(), Action::Created).into()));
        }
        plan.dropped.clear();
    }
}

//! Applies and removes objects that are not part of a release. No record is written, but the objects of existing
//! releases are respected.

use super::ownership::{keep_what_other_releases_need, release_of};
use crate::apply::Executor;
use crate::error::Result;
use crate::manifest::Object;
use crate::plan::{Item, Plan, Run};

pub(crate) async fn ensure_unnamed(run: &Run, objects: Vec<Object>, namespace: &str, may_create: bool) -> Result<()> {
    let kinds = run.kinds_for(&objects.iter().collect::<Vec<_>>()).await?;
    let mut plan = Plan { items: run.resolve(objects, namespace, &kinds)?, ..Plan::default() };
    run.check_input(&plan.items)?;
    Box::pin(run.deciding_early().read(&mut plan, Some(namespace).filter(|_| may_create), may_create)).await?;
    // No record has to be stored in the namespace, so it can be created along with the CRDs.
    plan.items.extend(plan.namespace.take());
    run.expect_autoscalers(&plan).await;
    let is_ours = !run.options.fields_only;
    if is_ours {
        plan.items.iter().for_each(|item| warn_if_released(run, item));
        run.skip_finished_jobs(&mut plan.items).await?;
    }
    run.decide(&mut plan).await?;
    run.hold_to_saved_plan(&plan, true).await?;

    let Some(executor) = Executor::new(run) else {
        run.preview(&mut plan).await?;
        return run.await_ready(&plan.items).await;
    };
    let applied = executor.apply(&mut plan.items, &[]).await;
    // A Job that was created runs, even if another object was refused.
    applied.and(executor.record_jobs(if is_ours { &plan.items } else { &[] }).await)?;
    let ready = run.await_ready(&plan.items).await;
    if let (Err(error), true) = (&ready, is_ours)
        && let Err(second) = executor.forget_failed_jobs(&mut plan.items, error).await
    {
        run.journal.warn(&format!(
            "unless you use `recreate`, the next run may treat a failed Job as finished: {}",
            second.message()
        ));
    }
    super::discard(plan);
    ready
}

pub(crate) async fn remove_unnamed(run: &Run, objects: Vec<Object>, namespace: &str) -> Result<()> {
    let mut dropped = run.resolve_for_deletion(objects, namespace, &*run.discovery().await?)?;
    let mut seen = std::collections::HashSet::new();
    dropped.retain(|item| seen.insert(item.id.clone()));
    run.read_live(dropped.iter_mut().collect()).await?;
    for item in &mut dropped {
        if let Some(release) = release_of(item.live_metadata(), namespace) {
            item.keep(format!("it belongs to the release {release}"));
        }
    }
    keep_what_other_releases_need(run, &mut dropped, "").await?;
    dropped.extend(run.job_records(&dropped).await?);
    let mut plan = Plan { dropped, ..Plan::default() };
    run.decide(&mut plan).await?;
    run.hold_to_saved_plan(&plan, true).await?;
    match Executor::new(run) {
        Some(executor) => executor.prune(&plan.dropped, run.options.wait).await,
        None => run.preview(&mut plan).await,
    }
}

fn warn_if_released(run: &Run, item: &Item) {
    let namespace = item.id.namespace.as_deref().unwrap_or_default();
    if let Some(release) = release_of(item.live_metadata(), namespace) {
        run.journal.warn(&format!("{} belongs to the release {release}, whose next run may undo this change", item.id));
    }
}

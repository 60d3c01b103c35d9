//! Objects with no name: the pipeline with no record around it, which has only to respect the releases there are.

use super::ownership::{keep_inhabited, release_of};
use crate::apply::{Item, Run, check_namespaces, forget_doomed, namespaces_of};
use crate::error::Result;
use crate::manifest::Object;

pub(crate) async fn ensure_unnamed(run: &Run, objects: Vec<Object>, namespace: &str, may_create: bool) -> Result<()> {
    let kinds = run.kinds_for(&objects.iter().collect::<Vec<_>>()).await?;
    let mut items = run.resolve(objects, namespace, &kinds)?;
    let creatable = Some(namespace).filter(|_| may_create);
    let names = namespaces_of(&items.iter().collect::<Vec<_>>(), creatable);
    let ((), namespaces) = tokio::try_join!(run.read_live(items.iter_mut().collect()), run.read_namespaces(names))?;
    run.check_writable(&items)?;
    let missing = check_namespaces(namespaces, &items.iter().collect::<Vec<_>>(), creatable)?;
    items.extend(missing);
    run.expect_autoscalers(&items, &[]).await;
    if run.options.fields_only {
        run.apply(&mut items).await?;
        return run.await_ready(&items).await;
    }
    forget_doomed(items.iter_mut().collect());
    items.iter().for_each(|item| warn_if_released(run, item));
    run.skip_finished_jobs(&mut items).await?;
    let applied = run.apply(&mut items).await;
    // A Job that was created runs, even if another object was refused.
    applied.and(run.record_jobs(&items).await)?;
    let ready = run.await_ready(&items).await;
    if let Err(error) = &ready
        && let Err(second) = run.forget_failed_jobs(&mut items, error).await
    {
        run.journal.warn(&format!("a failed Job may count as done, unless you pass --recreate: {}", second.message()));
    }
    ready
}

pub(crate) async fn remove_unnamed(run: &Run, objects: Vec<Object>, namespace: &str) -> Result<()> {
    let mut items = run.resolve_doomed(objects, namespace, &*run.discovery().await?)?;
    let mut seen = std::collections::HashSet::new();
    items.retain(|item| seen.insert(item.id.clone()));
    run.read_live(items.iter_mut().collect()).await?;
    for item in &mut items {
        if let Some(release) = release_of(item.live_metadata(), namespace) {
            item.keep(format!("it belongs to the release {release}"));
        }
    }
    keep_inhabited(run, &mut items, "").await?;
    items.extend(run.job_records(&items).await?);
    run.prune(items, run.options.wait).await
}

fn warn_if_released(run: &Run, item: &Item) {
    let namespace = item.id.namespace.as_deref().unwrap_or_default();
    if let Some(release) = release_of(item.live_metadata(), namespace) {
        run.journal.warn(&format!("{} belongs to the release {release}, whose next run may undo this", item.id));
    }
}

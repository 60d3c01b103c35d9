//! Objects with no name: the pipeline with no record around it, which has only to respect the releases there are.

use super::ownership::{keep_inhabited, release_of};
use crate::apply::{Item, Run};
use crate::error::Result;
use crate::manifest::Object;

pub(crate) async fn ensure_unnamed(run: &Run, objects: Vec<Object>, namespace: &str, may_create: bool) -> Result<()> {
    let kinds = run.kinds_for(&objects.iter().collect::<Vec<_>>()).await?;
    let mut items = run.resolve(objects, namespace, &kinds)?;
    run.read_live(items.iter_mut().collect()).await?;
    run.check_writable(&items)?;
    let missing = run.check_namespaces(&items.iter().collect::<Vec<_>>(), namespace, may_create, false).await?;
    if !run.options.fields_only {
        items.iter().for_each(|item| warn_of_surprises(run, item));
    }
    items.extend(missing);
    run.apply(&mut items).await?;
    run.await_ready(&items).await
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
    run.prune(items, run.options.wait).await
}

fn warn_of_surprises(run: &Run, item: &Item) {
    let namespace = item.id.namespace.as_deref().unwrap_or_default();
    if let Some(release) = release_of(item.live_metadata(), namespace) {
        run.journal.warn(&format!("{} belongs to the release {release}, whose next run may undo this", item.id));
    } else if item.has_expired() {
        let advice = "give the objects a name (--name), and a Job that has run is remembered";
        run.journal.warn(&format!("{} deletes itself when done, so a later run starts it again; {advice}", item.id));
    }
}

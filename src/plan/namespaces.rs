//! Checks before the first write that the namespace of every object exists and is not being deleted.

use std::collections::BTreeSet;

use super::{Item, Plan, Run};
use crate::cluster::Resource;
use crate::error::{Error, ErrorKind, Result};

/// The API server creates these and refuses to delete them, so reading them would tell nothing.
const PERMANENT: [&str; 3] = ["default", "kube-public", "kube-system"];

/// The namespaces that have to exist already: `own` and those of the plan's objects, except for the Namespaces in the
/// plan.
pub(super) fn namespaces_of(plan: &Plan, own: Option<&str>) -> BTreeSet<String> {
    let mut names: BTreeSet<&str> = plan.wanted().filter_map(|item| item.id.namespace.as_deref()).chain(own).collect();
    for item in plan.wanted().filter(|item| item.id.is("", "Namespace")) {
        names.remove(item.id.name.as_str());
    }
    names.into_iter().filter(|name| !PERMANENT.contains(name)).map(str::to_owned).collect()
}

/// Fails if one of `namespaces` is missing or being deleted, unless it is the `creatable` one, which is then returned.
pub(super) fn check_namespaces(namespaces: Vec<Item>, plan: &Plan, creatable: Option<&str>) -> Result<Option<Item>> {
    let mut to_create = None;
    for namespace in namespaces.into_iter().filter(|it| it.live.is_none() || it.is_terminating()) {
        let name = namespace.id.name.as_str();
        if creatable == Some(name) {
            to_create = Some(namespace);
            continue;
        }
        let problem = if namespace.live.is_none() { "does not exist" } else { "is being deleted" };
        let error = Error::new(ErrorKind::NotFound, format!("the namespace {name} {problem}"))
            .with_hint(format!("add it to the input, or use `namespace {name}` with `create_namespace`"))
            .naming(&["namespace", "create_namespace"]);
        return Err(match plan.wanted().filter(|item| item.id.namespace.as_deref() == Some(name)).last() {
            Some(item) => item.blame(error),
            None => error,
        });
    }
    Ok(to_create)
}

/// Counts each item as absent whose Namespace or CRD is among `items` and is being deleted. The item may still look
/// as it should, but it will be gone by the time that its container has been created again.
pub(super) fn forget_contents_of_terminating(mut items: Vec<&mut Item>) {
    let terminating: Vec<Item> = items.iter().filter(|item| item.is_terminating()).map(|it| Item::clone(it)).collect();
    for item in &mut items {
        if terminating.iter().any(|container| container.contains(&item.id, &item.resource)) {
            item.assume_absent();
        }
    }
}

impl Run {
    /// Reads the namespaces with these names, and leaves out those that the user may not read. A user can often write
    /// to a namespace without being allowed to read it.
    pub async fn read_namespaces(&self, names: BTreeSet<String>) -> Result<Vec<Item>> {
        let mut namespaces: Vec<Item> =
            names.iter().map(|name| Item::named(Resource::namespaces(), None, name)).collect();
        match self.read_live(namespaces.iter_mut().collect()).await {
            Err(error) if error.kind() == ErrorKind::Denied => {}
            outcome => return outcome.map(|()| namespaces),
        }
        let mut visible = Vec::new();
        for mut namespace in namespaces.into_iter().filter(|_| names.len() > 1) {
            match self.read_one(&mut namespace).await {
                Err(error) if error.kind() == ErrorKind::Denied => {}
                outcome => visible.push(outcome.map(|()| namespace)?),
            }
        }
        Ok(visible)
    }
}

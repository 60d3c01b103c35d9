//! Makes sure, before the first write, that every object has a namespace to go to.

use std::collections::BTreeMap;

use super::{Item, Run};
use crate::cluster::Resource;
use crate::error::{Error, ErrorKind, Result};

impl Run {
    /// Fails if an item's namespace neither exists nor is among `items`. Returns `own`, the run's own namespace, if it
    /// is missing and `may_create`. With `needs_own` it must exist even if no item is in it.
    pub async fn check_namespaces(
        &self,
        items: &[&Item],
        own: &str,
        may_create: bool,
        needs_own: bool,
    ) -> Result<Option<Item>> {
        let mut doubtful = BTreeMap::<&str, Option<&Item>>::new();
        if may_create || needs_own {
            doubtful.insert(own, None);
        }
        for item in items {
            doubtful.extend(item.id.namespace.as_deref().map(|namespace| (namespace, Some(*item))));
        }
        for item in items {
            if item.id.is("", "Namespace") {
                doubtful.remove(item.id.name.as_str());
            } else if let (Some(namespace), Some(_)) = (&item.id.namespace, &item.live) {
                doubtful.remove(namespace.as_str());
            }
        }

        let mut checks = Vec::new();
        for (name, needed_by) in doubtful {
            checks.push(self.check_namespace(name, needed_by, may_create && name == own));
        }
        Ok(futures::future::try_join_all(checks).await?.into_iter().flatten().next())
    }

    async fn check_namespace(&self, name: &str, needed_by: Option<&Item>, may_create: bool) -> Result<Option<Item>> {
        let mut namespace = Item::named(Resource::namespaces(), None, name);
        match self.read_one(&mut namespace).await {
            // A user may well write to a namespace that they cannot see.
            Err(error) if error.kind() == ErrorKind::Denied => return Ok(None),
            outcome => outcome?,
        }
        let problem = match &namespace.live {
            None => "does not exist",
            Some(_) if namespace.is_terminating() => "is being deleted",
            Some(_) => return Ok(None),
        };
        if may_create {
            return Ok(Some(namespace));
        }
        let error = Error::new(ErrorKind::NotFound, format!("the namespace {name} {problem}"))
            .with_hint(format!("add it to the input, or pass -n {name} --create-namespace"));
        Err(match needed_by {
            Some(item) => item.blame(error),
            None => error,
        })
    }
}

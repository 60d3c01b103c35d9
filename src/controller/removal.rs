//! Removes a stack when its Stack is deleted, if the spec asks for that.

use futures::FutureExt;
use serde_json::{Value, json};

use super::reconcile::{Memory, Reconcile, Verdict};
use super::resource::stacks;
use super::spec::Spec;
use super::status::{Phase, Severity};
use super::tenant::Tenant;
use crate::cluster::Resource;
use crate::error::Result;
use crate::stack::{StackError, StackRemoval};

const FINALIZER: &str = "deployer.dev/prune";

impl Reconcile<'_> {
    fn finalizers(&self) -> Vec<Value> {
        self.stack.metadata["finalizers"].as_array().cloned().unwrap_or_default()
    }

    /// Only a Stack that prunes has the finalizer, so any other can be deleted while no controller runs.
    pub(super) async fn keep_finalizer(&mut self, is_wanted: bool) -> Result<()> {
        let mut finalizers = self.finalizers();
        if finalizers.contains(&FINALIZER.into()) == is_wanted {
            return Ok(());
        }
        finalizers.retain(|finalizer| finalizer != FINALIZER);
        finalizers.extend(is_wanted.then(|| FINALIZER.into()));
        // The patch replaces the whole list, so it must fail if somebody else has changed that.
        let metadata = json!({"finalizers": finalizers, "resourceVersion": self.stack.metadata["resourceVersion"]});
        self.stack.metadata =
            self.stack.patch(self.shared.deployer.cluster(), json!({"metadata": metadata})).await?.metadata;
        Ok(())
    }

    /// Returns `None` once the Stack may go.
    pub(super) async fn finalize(&mut self, spec: &Result<Spec>) -> Result<Option<Verdict>> {
        *self.memory = Memory { failures: self.memory.failures, ..Memory::default() };
        if !self.finalizers().contains(&FINALIZER.into()) {
            return Ok(None);
        }
        if let (Ok(spec), Some(namespace)) = (spec, self.status.stack_namespace.clone())
            && spec.prune
            && !spec.suspend
            && !self.is_deleted_with_container().await?
        {
            if let Err(failure) = self.remove(spec, &namespace).boxed().await {
                let verdict = Verdict::failure("RemovalFailed", failure.errors(), None);
                let message =
                    format!("{}\nTo delete the Stack and keep its releases, set `prune: false`.", verdict.message);
                return Ok(Some(Verdict { phase: Phase::Retrying, message, ..verdict }));
            }
            self.shared
                .announce(&self.stack, Severity::Normal, "Removed", "the releases are removed, and their data is kept")
                .await;
        }
        self.keep_finalizer(false).await.map(|()| None)
    }

    /// Whether the Stack is being deleted because its CRD or its namespace is. In that case, nobody has asked to remove
    /// this particular stack.
    async fn is_deleted_with_container(&self) -> Result<bool> {
        let (definition, namespaces) = (stacks().definition_id(), Resource::namespaces());
        for (resource, id) in
            [(&Resource::definitions(), definition), (&namespaces, namespaces.id(None, &self.stack.namespace))]
        {
            let holder = self.shared.writer().get(resource, &id).await?;
            if holder.is_none_or(|holder| holder["metadata"]["deletionTimestamp"].is_string()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn remove(&self, spec: &Spec, namespace: &str) -> Result<(), StackError> {
        let target = Tenant::of(self.shared, &self.stack, spec)?.target(spec, None).boxed().await?;
        let removal = spec.timeout.into_iter().fold(StackRemoval::new(&self.stack.name), StackRemoval::timeout);
        target.deployer.remove_stack(removal.namespace(namespace)).boxed().await.map(drop)
    }
}

//! Checks the patch layers that several steps share. Such a layer need not match in each step, but should in one.

use std::collections::BTreeSet;

use super::Stack;
use super::input::join;
use super::loaded::LoadedStack;
use crate::error::Result;
use crate::event::Observer;
use crate::manifest::Object;
use crate::patch::{ImageTally, Patch, apply_layers};
use crate::spec::one_or_many;

impl Stack {
    /// The patch files that more than one step names, by what messages call them.
    pub(super) fn patch_files_of_several_steps(&self) -> BTreeSet<String> {
        let named = self.steps.iter().filter_map(|step| step.declaration()).flat_map(|step| {
            let items = step.field("patches").into_iter().flat_map(one_or_many);
            items.filter_map(move |item| Some(join(step.folder_of(item), item.text()?)))
        });
        let mut seen = BTreeSet::new();
        named.filter(|path| !seen.insert(path.clone())).map(|path| self.base.label(&path)).collect()
    }
}

impl LoadedStack {
    /// Fails for an `images` rule whose `name` matches in no step. A step that cannot be rendered ahead may be the one.
    pub(super) async fn check_image_rules(&self) -> Result<()> {
        // The steps of YAML and components have been rendered already, so charts are rendered only if need be.
        if self.image_tally.unmatched().is_none() || self.all_objects().await.is_none() {
            return Ok(());
        }
        self.image_tally.unmatched().map_or(Ok(()), Err)
    }

    /// A `target` that matches in no step is most likely misspelt. It is no error, since a chart may render more kinds
    /// with a cluster than without.
    pub(super) async fn warn_of_idle_layers(&mut self, observer: &Observer) {
        let namespace = self.namespace.clone().unwrap_or_default();
        let apply = |layer: &Patch, objects: &mut [Object]| {
            apply_layers(&[layer.clone().counting_in(&ImageTally::default())], objects, &namespace)
        };
        let layers = self.shared_patches.iter().chain(&self.stack.patches);
        let choosy: Vec<_> = layers.filter(|layer| apply(layer, &mut []).is_err()).cloned().collect();
        if choosy.is_empty() {
            return;
        }
        let layers = (std::mem::take(&mut self.shared_patches), std::mem::take(&mut self.stack.patches));
        if let Some(objects) = self.all_objects().await {
            for error in choosy.iter().filter_map(|layer| apply(layer, &mut objects.clone()).err()) {
                observer.warn(error.context("a layer of the stack has no effect").to_string());
            }
        }
        (self.shared_patches, self.stack.patches) = layers;
    }
}

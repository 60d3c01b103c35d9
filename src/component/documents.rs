//! Sorts a component's objects into manifests and hooks.

use crate::chart::HOOK_EVENTS;
use crate::error::{Error, Result};
use crate::manifest::{Document, Object, Rendered};
use crate::yaml::node::suggest;

/// An object is a hook if it has Helm's annotation, so that Helm can roll the release back and remove it too.
pub(super) fn sort(objects: Vec<Object>) -> Result<Rendered> {
    let mut rendered = Rendered::default();
    for object in objects {
        let Some(events) = object.annotation("helm.sh/hook") else {
            rendered.manifests.push(Document::of_object(object));
            continue;
        };
        let events: Vec<String> = events.split(',').map(|event| event.trim().to_lowercase()).collect();
        if let Some(unknown) = events.iter().find(|event| !HOOK_EVENTS.contains(&event.as_str())) {
            let error = Error::input(format!("{unknown:?} in helm.sh/hook is not one of Helm's hook events"));
            return Err(object.blame(error.with_hint(suggest(unknown, HOOK_EVENTS))));
        }
        let source = object.origin.file().to_owned();
        let mut hook = Document::of_object(object).with_test(events.iter().any(|event| event.starts_with("test")));
        hook.source = source;
        rendered.hooks.push(hook);
    }
    Ok(rendered)
}

//! Refuses to replace a release with an unrelated chart or input that only has the same release name.

use super::Release;
use super::history::History;
use super::ownership::Owner;
use super::record::{Record, ReleaseState};
use super::storage::ReleaseStorage;
use crate::error::{Error, ErrorKind, Result};
use crate::plan::Item;

/// What a revision was made from, as far as it stays the same from one version to the next.
#[derive(PartialEq)]
enum Origin {
    Chart(String),
    Component(String),
    Yaml,
}

impl Origin {
    fn of(record: &Record) -> Self {
        let name = record.chart_metadata()["name"].as_str().unwrap_or_default().to_owned();
        // Only a chart's manifest names the template of each object, and only a chart's may be empty.
        let text = record.manifest.trim_start_matches(['-', '\n']);
        if text.is_empty() || text.starts_with("# Source: ") {
            Self::Chart(name)
        } else if name == "yaml" {
            Self::Yaml
        } else {
            Self::Component(name)
        }
    }

    fn describe(&self) -> String {
        match self {
            Self::Chart(name) => format!("the chart {name}"),
            Self::Component(name) => format!("the component {name}"),
            Self::Yaml => "plain YAML".into(),
        }
    }
}

impl Release {
    /// Fails if `new` is not a later version of what the release is, unless it is the stack's own step that changes.
    pub(super) fn refuse_to_replace_another(&self, history: &History, new: &Record) -> Result<()> {
        let mut recent = history.recent.iter().filter(|record| record.state() != ReleaseState::Uninstalled).peekable();
        let Some(newest) = recent.peek().copied().filter(|_| !self.options.adopt) else { return Ok(()) };
        if self.is_step_of_own_stack(history) && newest.provenance.is_some() {
            return Ok(());
        }
        let (origin, earlier) = (Origin::of(new), Vec::from_iter(recent.map(Origin::of)));
        if self.options.wrapping_chart.clone().is_some_and(|name| earlier.contains(&Origin::Chart(name))) {
            return Ok(());
        }
        let problem = if !earlier.contains(&origin) {
            format!("was made from {}, and this is {}", Origin::of(newest).describe(), origin.describe())
        } else if origin != Origin::Yaml {
            return Ok(());
        } else {
            // Plain YAML has no name of its own, so only who installs it shows that it is the same.
            match (&self.options.stack, super::owning_stack::stack_name(history)) {
                (Some(_), None) => "was not installed by a stack, and its objects differ from this step's".into(),
                (None, Some(stack)) => {
                    format!("is a step of the stack `{stack}`, and its objects differ from this input's")
                }
                _ => return Ok(()),
            }
        };
        let consent = if self.options.stack.is_some() { "set `adopt: true`" } else { "use `adopt`" };
        Err(Error::new(ErrorKind::Conflict, format!("the release {} {problem}", self.qualified_name()))
            .with_hint(format!("choose another name, or {consent} to replace the release and delete its other objects"))
            .naming(&["adopt"]))
    }

    /// For a release with no records, fails if its objects show that it is installed anyway. A first install would run
    /// its hooks again and generate new passwords.
    pub(super) async fn refuse_if_recorded_elsewhere(&self, items: &[Item]) -> Result<()> {
        let is_marked = |item: &&Item| self.owner(item.live_metadata()) == Owner::Us && !item.is_terminating();
        let mut marked: Vec<&Item> = items.iter().filter(is_marked).collect();
        if marked.is_empty() {
            return Ok(());
        }
        self.refuse_if_in_other_storage().await?;

        // A removal leaves these behind, and deleting the namespace leaves all that is outside it.
        marked.retain(|item| {
            item.id.namespace.as_ref() == Some(&self.namespace)
                && !item.id.is("", "Secret")
                && !item.is_marked_to_keep()
        });
        if self.options.adopt || marked.is_empty() {
            return Ok(());
        }
        let data = self.run.find_data(&marked).await?;
        match marked.into_iter().find(|item| !data.contains_key(&item.id)) {
            // Another run may have begun the install since we looked.
            Some(item) if self.heads().await?.is_empty() => {
                let message = format!("it is part of a release {} whose records are not in this namespace", self.name);
                Err(item.blame(Error::new(ErrorKind::Conflict, message).with_hint(
                    "if Helm's SQL driver or another tool stores the records, upgrade the release with that tool; if they are lost, use `adopt`",
                ).naming(&["adopt"])))
            }
            _ => Ok(()),
        }
    }

    /// For a release with no records: fails if another of Helm's drivers has them.
    pub(super) async fn refuse_if_in_other_storage(&self) -> Result<()> {
        for storage in ReleaseStorage::ALL.into_iter().filter(|storage| *storage != self.storage) {
            let heads = match (Self { storage, ..self.clone() }).heads().await {
                Err(error) if error.kind() == ErrorKind::Denied => continue,
                heads => heads?,
            };
            if heads.first().is_some_and(|head| head.state != ReleaseState::Uninstalled) {
                let message = format!("the release {} has its records in {}s", self.name, storage.resource().kind);
                return Err(
                    Error::new(ErrorKind::Conflict, message).with_hint(format!("set HELM_DRIVER={}", storage.driver()))
                );
            }
        }
        Ok(())
    }
}

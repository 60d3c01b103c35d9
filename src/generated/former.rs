//! Reads what the places of generated values held before this run.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use serde_json::Value;

use super::layers::Layers;
use super::memory::{Memory, Remembered};
use super::places::{Contents, Place};
use super::reach::Reach;
use super::script::{Script, TracedRender};
use crate::error::Result;
use crate::manifest::{self, Object};
use crate::report::ObjectId;

/// A revision whose objects may be in the cluster.
pub(crate) struct EarlierRevision {
    pub manifest: String,
    /// The text of each hook.
    pub hooks: Vec<String>,
    pub values: Value,
    /// Absent if the draws were not recorded, as by Helm.
    pub memory: Option<Memory>,
    /// Whether it is known to come from the very chart that is being rendered.
    pub has_same_chart: bool,
    /// The objects of the manifest, and of the hooks. Most charts draw nothing, so they are parsed on demand.
    pub parsed: OnceLock<[Vec<Object>; 2]>,
}

impl EarlierRevision {
    /// A record that cannot be parsed is reported when the release is planned.
    fn parsed(&self) -> &[Vec<Object>; 2] {
        let parse = |text: &String| manifest::parse_stored(text, "").unwrap_or_default();
        self.parsed.get_or_init(|| [parse(&self.manifest), self.hooks.iter().flat_map(parse).collect()])
    }

    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.parsed().iter().flatten()
    }

    pub(super) fn has_secret(&self, id: &ObjectId, namespace: &str) -> bool {
        self.objects().any(|object| is_object(object, id, namespace))
    }
}

pub(super) struct EarlierValues<'a> {
    pub contents: Contents,
    /// The draws on record, those of the newest revision first.
    pub remembered: Vec<&'a Remembered>,
    revisions: &'a [EarlierRevision],
    /// The places whose text is not the one on record.
    unrecorded: BTreeSet<Place>,
    /// For a place that a new version of the chart has renamed, its old name.
    renamed: BTreeMap<Place, Place>,
}

impl<'a> EarlierValues<'a> {
    /// `hidden` are the Secrets that the chart would have looked up.
    pub fn read(script: &Script<'a>, first: &TracedRender, reach: &Reach, hidden: &BTreeSet<ObjectId>) -> Result<Self> {
        let (revisions, namespace) = (script.request.earlier, script.request.namespace);
        let mut versions = BTreeMap::<Place, Vec<Layers>>::new();
        for revision in revisions {
            for (place, text) in Contents::of_objects(revision.objects(), namespace, true).0 {
                versions.entry(place).or_default().push(text);
            }
        }

        // Helm records a new draw for a hook that it does not run, and for an upgrade that fails before it writes.
        let is_hook =
            |id: &ObjectId| revisions.iter().flat_map(|it| &it.parsed()[1]).any(|it| is_object(it, id, namespace));
        let cluster_decides = |id: &ObjectId| is_hook(id) || hidden.contains(id);
        let is_doubtful = |place: &&Place| {
            cluster_decides(&place.object) || versions.get(place).is_none_or(|all| all.iter().any(|it| *it != all[0]))
        };
        let doubtful: BTreeSet<&ObjectId> =
            reach.places().filter(|place| place.is_secret()).filter(is_doubtful).map(|place| &place.object).collect();
        let mut live = Contents::default();
        for id in doubtful {
            let secret = (script.request.read_secret)(id.namespace.as_deref().unwrap_or(namespace), &id.name)?;
            live.add_secret(id, &secret.unwrap_or_default());
        }

        let mut former = Self {
            contents: Contents(versions.iter().map(|(place, all)| (place.clone(), all[0].clone())).collect()),
            remembered: revisions.iter().filter_map(|it| it.memory.as_ref()).flat_map(|it| &it.draws).collect(),
            revisions,
            unrecorded: BTreeSet::new(),
            renamed: BTreeMap::new(),
        };
        for (place, text) in live.0 {
            let is_on_record = versions.get(&place).map(|all| all.contains(&text));
            // Otherwise somebody has edited the Secret, and that is drift like any other.
            if is_on_record != Some(false) || cluster_decides(&place.object) {
                former.unrecorded.extend((is_on_record != Some(true)).then(|| place.clone()));
                former.contents.0.insert(place, text);
            }
        }
        former.follow_renames(script, first, reach);
        Ok(former)
    }

    /// What `place` was called, with its text.
    pub fn at<'s>(&'s self, place: &'s Place) -> Option<(&'s Place, &'s Layers)> {
        let place = self.renamed.get(place).unwrap_or(place);
        Some((place, self.contents.get(place)?))
    }

    pub fn is_renamed(&self, place: &Place) -> bool {
        self.renamed.contains_key(place)
    }

    /// Whether every draw that `place` held is among those remembered.
    pub fn is_recorded(&self, place: &Place) -> bool {
        self.has_memory() && !self.unrecorded.contains(place)
    }

    fn has_memory(&self) -> bool {
        !self.revisions.is_empty() && self.revisions.iter().all(|revision| revision.memory.is_some())
    }

    pub fn has_same_chart(&self) -> bool {
        self.revisions.iter().all(|revision| revision.has_same_chart)
    }

    /// Whether the user gave `text` as a value of an earlier revision.
    pub fn was_given(&self, text: &str) -> bool {
        fn holds(values: &Value, text: &str) -> bool {
            match values {
                Value::Object(map) => map.values().any(|value| holds(value, text)),
                Value::Array(items) => items.iter().any(|item| holds(item, text)),
                Value::String(given) => given.trim() == text.trim(),
                other => text.parse::<Value>().is_ok_and(|value| value == *other),
            }
        }
        self.revisions.iter().any(|revision| holds(&revision.values, text))
    }

    /// Pairs a new key with one that has gone, if only the Secret's name or only the key's name differs.
    ///
    /// That must be the chart's doing. If the user's values replace one account by another, it gets a new password.
    fn follow_renames(&mut self, script: &Script<'_>, first: &TracedRender, reach: &Reach) {
        let is_gone = |place: &&Place| place.is_secret() && first.secrets().get(place).is_none();
        let gone: Vec<&Place> = self.contents.0.keys().filter(is_gone).collect();
        let new: BTreeSet<&Place> = reach.places().filter(|it| it.is_secret() && self.at(it).is_none()).collect();
        let was_drawn = |place: &Place| self.remembered.iter().any(|draw| draw.places.contains(place));
        let may_be_same = |new: &Place, old: &Place| new.key == old.key || new.object == old.object && was_drawn(old);
        let mut renamed = BTreeMap::new();
        for place in new.iter().filter(|_| !self.has_same_chart()) {
            if let [old] = Vec::from_iter(gone.iter().filter(|old| may_be_same(place, old)))[..]
                && new.iter().filter(|rival| may_be_same(rival, old)).count() == 1
            {
                renamed.insert(Place::clone(place), Place::clone(old));
            }
        }
        if !renamed.is_empty() {
            let earlier = script.with_earlier_values(first);
            renamed.retain(|place, _| earlier.as_ref().is_some_and(|traced| traced.secrets().get(place).is_some()));
            self.renamed = renamed;
        }
    }
}

fn is_object(object: &Object, id: &ObjectId, namespace: &str) -> bool {
    object.is(&id.group, &id.kind)
        && object.name() == id.name
        && id.namespace.as_deref() == Some(object.namespace().unwrap_or(namespace))
}

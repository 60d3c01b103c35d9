//! Keeps the checksums of generated values as they were, so that no pod restarts for nothing.
//!
//! For a `checksum/…` annotation, a chart runs its Secret's template a second time, and that draws a second password.
//! We give this *twin* the value of the real one. What Helm hashed cannot be recovered, so there our checksum gets an
//! *alias*: it is written as Helm's for as long as it does not change.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::draw::Draw;
use super::former::EarlierValues;
use super::layers::Layers;
use super::places::Place;
use super::reach::Reach;
use super::script::{Choice, Choices, Mode, Script, TracedRender};
use super::{Pass, align};
use crate::error::Result;

/// A checksum that is cut shorter than this could be found by accident.
const SHORTEST: usize = 8;

/// Gives each twin the value of its original in `kept`, and renders again if there are any.
pub(super) fn follow_secrets(
    script: &Script<'_>,
    first: &TracedRender,
    kept: TracedRender,
    reach: &Reach,
) -> Result<TracedRender> {
    let choices = twins(script, first, &kept, reach)?;
    if choices.is_empty() { Ok(kept) } else { script.render_traced(Pass::Full, Mode::Real, &kept.trace, &choices) }
}

/// Gives the checksums of Secrets the values that Helm wrote for them, if the Secrets and ConfigMaps are the same.
pub(super) fn adopt_helms(
    script: &mut Script<'_>,
    traced: TracedRender,
    former: &EarlierValues<'_>,
) -> Result<TracedRender> {
    // A value that the user changes in this run must still change a checksum.
    let Some(earlier) = script.with_earlier_values(&traced) else { return Ok(traced) };
    let is_read_by_pods = |place: &Place| place.is_secret() || place.object.is("", "ConfigMap");
    let has_more = earlier.secrets().0.keys().any(|place| former.contents.get(place).is_none());
    if has_more || earlier.everything().changed_in(&former.contents).any(|(place, ..)| is_read_by_pods(place)) {
        return Ok(traced);
    }
    let values = earlier.secrets().0.values().flat_map(Layers::iter).filter(|value| value.len() >= SHORTEST);
    let values: Vec<&str> = values.collect();
    let of_secrets = earlier.trace.checksums.iter().filter(|it| values.iter().any(|value| it.input.contains(value)));

    // Two workloads get the same checksum from us, and two different ones from Helm. A mark tells the calls apart.
    let mark = |value: &str| format!("{:08x}{}", fastrand::u32(..), value.get(SHORTEST..).unwrap_or_default());
    let marks: BTreeMap<String, String> = of_secrets.map(|it| (it.id.clone(), mark(&it.value))).collect();
    if marks.is_empty() {
        return Ok(traced);
    }
    let aliases = script.aliases.clone();
    script.aliases.extend(marks.clone());
    let marked = script.with_earlier_values(&traced);
    script.aliases = aliases;
    for (_, new, old) in marked.iter().flat_map(|marked| marked.everything().changed_in(&former.contents)) {
        script.aliases.extend(marks.iter().filter_map(|(id, mark)| Some((id.clone(), old_value(mark, new, old)?))));
    }
    script.repeat(&traced)
}

/// Gives the checksums in `places`, whose inputs are lost, their old values. Returns the places where that was done.
pub(super) fn adopt_in_secrets(
    script: &mut Script<'_>,
    traced: &TracedRender,
    former: &EarlierValues<'_>,
    places: &[&Place],
) -> BTreeSet<Place> {
    // A checksum that depends on a value which the user has changed must change too.
    let Some(earlier) = script.with_earlier_values(traced) else { return BTreeSet::new() };
    let checksums =
        Vec::from_iter(earlier.trace.checksums.iter().map(|it| &it.value).filter(|it| traced.trace.has_checksum(it)));
    let mut adopted = BTreeSet::new();
    for &place in places {
        let Some((new, (_, old))) = traced.secrets().get(place).zip(former.at(place)) else { continue };
        for (checksum, alias) in checksums.iter().filter_map(|it| Some((it, old_value(it, new, old)?))) {
            script.aliases.insert(checksum.to_string(), alias);
            adopted.insert(place.clone());
        }
    }
    adopted
}

/// The other checksum that `old` has where `new` has `checksum`, or the start of it.
fn old_value(checksum: &str, new: &Layers, old: &Layers) -> Option<String> {
    let depth = new.depth_of(checksum.get(..SHORTEST)?)?;
    let (new, old) = (new.get(depth), old.get(depth));
    let start = new.find(&checksum[..SHORTEST])?;
    let length = new[start..].bytes().zip(checksum.bytes()).take_while(|(one, other)| one == other).count();
    let found = align::matches(new, &(start..start + length), &[], old).into_iter().next()?;
    let value = &old[found.range];
    let is_checksum = value.len() == length && value.bytes().all(|byte| byte.is_ascii_hexdigit());
    (is_checksum && !checksum.starts_with(value)).then(|| value.to_owned())
}

/// The draws that are only hashed, and come from the same place in the source as one that reaches the output.
fn twins(script: &Script<'_>, first: &TracedRender, kept: &TracedRender, reach: &Reach) -> Result<Choices> {
    let draws = &first.trace.draws;
    let (originals, unseen): (Vec<usize>, Vec<usize>) = (0..draws.len()).partition(|it| !reach.of(*it).is_empty());
    let mut pairs = Vec::new();
    let mut turns = HashMap::<usize, usize>::new();
    for twin in unseen.into_iter().filter(|_| !first.trace.checksums.is_empty()) {
        // One helper may draw several passwords. The templates that led to it tell them apart, and then their order.
        let closeness = |original: &usize| closeness(&draws[twin], &draws[*original]);
        let best = originals.iter().filter_map(closeness).max();
        let closest: Vec<usize> =
            originals.iter().copied().filter(|it| best.is_some() && closeness(it) == best).collect();
        if let Some(leader) = closest.first() {
            let turn = turns.entry(*leader).or_default();
            pairs.push((twin, closest[std::mem::replace(turn, *turn + 1) % closest.len()]));
        }
    }

    // A draw that shows by itself, as in a Job's name, is no twin, and must not give the password away.
    let is_only_hashed = |twins: &[usize]| -> Result<bool> {
        let varied = script.probe(first, twins, Mode::ProbeWithFixedChecksums)?;
        let fixed = script.probe(first, &[], Mode::Probe)?;
        let texts = |traced: &TracedRender| {
            Vec::from_iter(traced.rendered.documents().map(|document| document.text().to_owned()))
        };
        Ok(texts(&varied) == texts(&fixed))
    };
    let are_all_twins = pairs.is_empty() || is_only_hashed(&Vec::from_iter(pairs.iter().map(|(twin, _)| *twin)))?;
    let mut choices = Choices::new();
    for (twin, original) in pairs {
        if let Some(original) = kept.trace.find(&draws[original])
            && (are_all_twins || is_only_hashed(&[twin])?)
        {
            choices.insert(draws[twin].id.clone(), Choice::Give(original.result.clone()));
        }
    }
    Ok(choices)
}

/// How many of their innermost callers two draws share, if they are the same call in the source.
fn closeness(one: &Draw, other: &Draw) -> Option<usize> {
    let shared = one.callers.iter().rev().zip(other.callers.iter().rev()).take_while(|(one, other)| one == other);
    (one.id.0 == other.id.0 && one.signature(true) == other.signature(true)).then(|| shared.count())
}
